"""Cluster affinity: the test of a cluster that placements, affinity terms and weight rules share."""

import functools
from collections.abc import Sequence

import msgspec

from moorage.api import selectors, versions
from moorage.api.cluster import Cluster


class FieldSelector(msgspec.Struct, frozen=True, rename="camel"):
    """Requirements on a cluster's `provider`, `region` and `zone`."""

    match_expressions: tuple[selectors.Requirement, ...] = ()


class Affinity(msgspec.Struct, frozen=True, rename="camel", dict=True):
    """Which clusters are meant. Every part that is present must hold; an invalid selector matches nothing."""

    label_selector: selectors.LabelSelector | None = None
    field_selector: FieldSelector | None = None
    cluster_names: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    @functools.cached_property
    def label_requirements(self) -> tuple[selectors.Requirement, ...]:
        return self.label_selector.requirements if self.label_selector else ()

    @property
    def field_requirements(self) -> tuple[selectors.Requirement, ...]:
        return self.field_selector.match_expressions if self.field_selector else ()

    @functools.cached_property
    def cache_key(self) -> bytes:
        """Equal for affinities that are written the same."""
        return msgspec.json.encode((self.label_selector, self.field_selector, self.cluster_names, self.exclude))

    @functools.cached_property
    def fault(self) -> str | None:
        """What is invalid about a selector, if anything."""
        if self.label_selector and (fault := self.label_selector.fault()):
            return f"labelSelector is invalid: {fault}"
        for requirement in self.field_requirements:
            # Karmada does not validate zone expressions.
            if requirement.key != "zone" and (fault := requirement.fault(comparisons=True)):
                return f"fieldSelector is invalid: {fault}"
        return None

    def matches(self, cluster: Cluster, karmada: versions.Version = versions.DEFAULT) -> bool:
        return not self.unmet(cluster, karmada)

    def mismatch(self, cluster: Cluster, karmada: versions.Version = versions.DEFAULT) -> str | None:
        """The first part that the cluster fails, in words."""
        return "; ".join(self.unmet(cluster, karmada)) or None

    def unmet(self, cluster: Cluster, karmada: versions.Version = versions.DEFAULT) -> tuple[str, ...]:
        """What the cluster has, if that is worth saying, and last the rule that it fails. Empty if it matches."""
        if self.fault:
            return (self.fault,)
        if cluster.name in self.exclude:
            return ("is excluded by name",)
        if self.cluster_names and cluster.name not in self.cluster_names:
            return ("is not in clusterNames",)
        for requirement in self.label_requirements:
            value = cluster.labels.get(requirement.key)
            if not requirement.holds_for(value):
                has = f"no label {requirement.key}" if value is None else f"label {requirement.key}={value}"
                return f"has {has}", f"needs {requirement}"
        for requirement in self.field_requirements:
            values = field_values(cluster, requirement.key)
            if not field_holds(requirement, values, karmada):
                has = f"{requirement.key} {', '.join(values)}" if values else f"no {requirement.key}"
                return f"has {has}", f"needs {requirement}"
        return ()


def field_values(cluster: Cluster, field: str) -> tuple[str, ...]:
    """The cluster's provider, region or zones; nothing for any other field."""
    if field == "zone":
        return cluster.zones
    value = cluster.provider if field == "provider" else cluster.region if field == "region" else ""
    return (value,) if value else ()


def field_holds(requirement: selectors.Requirement, values: Sequence[str], karmada: versions.Version) -> bool:
    if requirement.key != "zone":
        return requirement.holds_for(values[0] if values else None)
    if needs_every_zone(requirement, karmada):
        return bool(values) and all(zone in requirement.values for zone in values)
    listed = any(zone in requirement.values for zone in values)
    verdicts = {"In": listed, "NotIn": not listed, "Exists": bool(values), "DoesNotExist": not values}
    return verdicts.get(requirement.operator, False)


def needs_every_zone(requirement: selectors.Requirement, karmada: versions.Version) -> bool:
    return karmada < versions.ONE_ZONE_SUFFICES and (requirement.key, requirement.operator) == ("zone", "In")
