"""Which propagation policy claims an object."""

import collections
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from moorage.api import selectors
from moorage.api.versions import Version
from moorage.preview.derive import policy_rules
from moorage.preview.input import kinds
from moorage.preview.input.manifests import Findings, Identity, Manifest
from moorage.schema.trees import Object, mapping_at

BY_NAME, BY_LABELS, BY_KIND = 3, 2, 1
_NAMESPACED = "propagationpolicy.karmada.io"
_CLUSTER_WIDE = "clusterpropagationpolicy.karmada.io"
# Null patches that take every policy's claim off a binding.
NO_CLAIM = {
    "labels": dict.fromkeys((f"{_NAMESPACED}/permanent-id", f"{_CLUSTER_WIDE}/permanent-id")),
    "annotations": dict.fromkeys((f"{_NAMESPACED}/namespace", f"{_NAMESPACED}/name", f"{_CLUSTER_WIDE}/name")),
}


class Candidate(NamedTuple):
    """An object as a selector sees it. `labels` is None when only its binding is in the input."""

    api_version: str
    kind: str
    namespace: str
    name: str
    labels: Mapping[str, str] | None

    @classmethod
    def of_template(cls, template: Manifest) -> "Candidate":
        labels = {key: value or "" for key, value in mapping_at(template.metadata, "labels").items()}
        return cls(template.body["apiVersion"], *template.identity[1:], labels)

    @classmethod
    def of_binding(cls, binding: Manifest) -> "Candidate":
        resource = mapping_at(binding.body, "spec", "resource")
        api_version, kind, name = (str(resource.get(key)) for key in ("apiVersion", "kind", "name"))
        return cls(api_version, kind, binding.identity.namespace, name, None)


@dataclass(frozen=True, slots=True, eq=False)
class Policy:
    manifest: Manifest
    spec: Object
    """With its defaults."""

    @property
    def identity(self) -> Identity:
        return self.manifest.identity

    @property
    def precedence(self) -> tuple[bool, int]:
        """A PropagationPolicy is above every ClusterPropagationPolicy; then priority counts."""
        return bool(self.identity.namespace), self.spec["priority"]

    def claim(self) -> Object:
        """The labels and annotations with which it marks a binding."""
        namespace, name = self.identity.namespace, self.identity.name
        prefix = _NAMESPACED if namespace else _CLUSTER_WIDE
        permanent_id = mapping_at(self.manifest.metadata, "labels").get(f"{prefix}/permanent-id")
        return {
            "labels": {f"{prefix}/permanent-id": permanent_id or "not-yet-assigned"},
            "annotations": {f"{prefix}/name": name} | ({f"{prefix}/namespace": namespace} if namespace else {}),
        }


class _Selector(NamedTuple):
    policy: Policy
    rank: int
    labels: tuple[selectors.Requirement, ...]


def claimant(annotations: Mapping[str, str]) -> Identity | None:
    """The policy that has marked an object or a binding."""
    if name := annotations.get(f"{_NAMESPACED}/name"):
        return Identity(kinds.POLICY_GROUP, "PropagationPolicy", annotations.get(f"{_NAMESPACED}/namespace", ""), name)
    if name := annotations.get(f"{_CLUSTER_WIDE}/name"):
        return Identity(kinds.POLICY_GROUP, "ClusterPropagationPolicy", "", name)
    return None


class Policies:
    """The policies that Karmada would accept, indexed so that matching an object does not visit them all."""

    def __init__(self, manifests: Iterable[Manifest], karmada: Version, findings: Findings) -> None:
        self.by_identity: dict[Identity, Policy] = {}
        # By apiVersion, kind and namespace; then by a name, one required label, or None for the rest.
        self._selectors: dict[tuple[str, str, str], dict[object, list[_Selector]]] = collections.defaultdict(dict)
        self._by_labels: set[tuple[Identity, str, str, str]] = set()
        for manifest in manifests:
            spec = policy_rules.admit(manifest, karmada, findings)
            if spec is not None and not manifest.metadata.get("deletionTimestamp"):
                self.by_identity[manifest.identity] = policy = Policy(manifest, spec)
                for index, selector in enumerate(spec["resourceSelectors"]):
                    # A PropagationPolicy is never asked about the objects of another namespace.
                    if manifest.identity.namespace in ("", selector["namespace"]):
                        self._add(policy, selector, index, findings)

    def matching(self, candidate: Candidate) -> list[Policy]:
        """The policies that select the object, the winner first."""
        ranked = sorted(self._matches(candidate), key=_precedence)
        return list(dict.fromkeys(selector.policy for selector in ranked))

    def may_select_by_labels(self, policy: Policy, candidate: Candidate) -> bool:
        scopes = ("", candidate.namespace)
        return any((policy.identity, candidate.api_version, candidate.kind, at) in self._by_labels for at in scopes)

    def _add(self, policy: Policy, selector: Object, index: int, findings: Findings) -> None:
        scope = (selector["apiVersion"], selector["kind"], selector["namespace"])
        key: object = selector.get("name") or None
        entry = _Selector(policy, BY_NAME if key else BY_KIND, ())
        if not key and "labelSelector" in selector:
            labels = label_selector(selector["labelSelector"])
            if fault := labels.fault():
                path = ("spec", "resourceSelectors", index, "labelSelector")
                findings.notices.append(policy.manifest.finding(f"matches nothing: {fault}", path))
                return
            self._by_labels.add((policy.identity, *scope))
            entry = _Selector(policy, BY_LABELS, labels.requirements)
            # The least used label, since many policies of a team may share one such as env=prod.
            listed = self._selectors[scope]
            key = min(labels.match_labels.items(), key=lambda label: len(listed.get(label, ())), default=None)
        self._selectors[scope].setdefault(key, []).append(entry)

    def _matches(self, candidate: Candidate) -> Iterator[_Selector]:
        labels = candidate.labels
        for namespace in {"", candidate.namespace}:
            listed = self._selectors.get((candidate.api_version, candidate.kind, namespace), {})
            for key in (None, candidate.name, *(labels or {}).items()) if listed else ():
                for selector in listed.get(key, ()):
                    if labels is None and selector.labels:
                        continue
                    if all(each.holds_for((labels or {}).get(each.key)) for each in selector.labels):
                        yield selector


def _precedence(selector: _Selector) -> tuple[bool, int, int, str]:
    is_namespaced, priority = selector.policy.precedence
    return not is_namespaced, -priority, -selector.rank, selector.policy.identity.name


def label_selector(written: Object) -> selectors.LabelSelector:
    expressions = [
        {key: value for key, value in expression.items() if value is not None}
        for expression in written.get("matchExpressions", ())
    ]
    return msgspec.convert(written | {"matchExpressions": expressions}, selectors.LabelSelector)
