"""The defaults that Karmada's API server and webhook give a propagation policy, and what they refuse."""

import copy
from collections.abc import Iterator
from typing import Any

import msgspec

from moorage.api import applied, selectors, versions
from moorage.api.merge import merge_patch
from moorage.preview.input.manifests import Findings, Manifest
from moorage.schema import decoding
from moorage.schema.decoding import fields
from moorage.schema.documents import FieldPath
from moorage.schema.faults import Fault
from moorage.schema.trees import Object, mapping_at

_EXPRESSIONS = [fields({"key": str, "operator": str, "values": [str]}, ("key", "operator"))]
_LABEL_SELECTOR = fields({"matchLabels": dict[str, str | None], "matchExpressions": _EXPRESSIONS})
_AFFINITY = {
    "labelSelector": _LABEL_SELECTOR,
    "fieldSelector": fields({"matchExpressions": _EXPRESSIONS}),
    "clusterNames": [str],
    "exclude": [str],
}
_TERM = {"affinityName": str, **_AFFINITY}
_OVERFLOW = fields(_TERM, ("affinityName",))
AFFINITY = fields(_AFFINITY)
_GROUP_BY = fields({"groupByLabelKey": str}, ("groupByLabelKey",))
_WEIGHT = fields({"targetCluster": AFFINITY, "weight": int}, ("targetCluster", "weight"))
_SPREAD_FIELDS = ("cluster", "region", "zone", "provider")
_PLACEMENT = {
    "clusterAffinity": AFFINITY,
    "clusterAffinities": [fields({**_TERM, "overflowAffinities": [_OVERFLOW]}, ("affinityName",))],
    "clusterTolerations": [
        fields({"key": str, "operator": str, "value": str, "effect": str, "tolerationSeconds": int})
    ],
    "spreadConstraints": [
        fields({"spreadByField": _SPREAD_FIELDS, "spreadByLabel": str, "minGroups": int, "maxGroups": int})
    ],
    "replicaScheduling": fields(
        {
            "replicaSchedulingType": ("Duplicated", "Divided"),
            "replicaDivisionPreference": ("Aggregated", "Weighted"),
            "weightPreference": fields({"staticWeightList": [_WEIGHT], "dynamicWeight": ("AvailableReplicas",)}),
        }
    ),
    "workloadAffinity": fields({"affinity": _GROUP_BY, "antiAffinity": _GROUP_BY}),
}
_STATE_RULE = fields({"aliasLabelName": str, "jsonPath": str}, ("aliasLabelName", "jsonPath"))
_STATE = fields({"rules": [_STATE_RULE]})
_APPLICATION_FAILOVER = {
    "decisionConditions": fields({"tolerationSeconds": int}),
    "gracePeriodSeconds": int,
    "purgeMode": ("Directly", "Gracefully", "Never", "Immediately", "Graciously"),
    "statePreservation": _STATE,
}
_SELECTOR = {"apiVersion": str, "kind": str, "namespace": str, "name": str, "labelSelector": _LABEL_SELECTOR}
SELECTORS = [fields(_SELECTOR, ("apiVersion", "kind"))]
_PRIORITY = {"priorityClassName": str, "priorityClassSource": ("KubePriorityClass",)}
_SPEC = {
    "activationPreference": ("Lazy",),
    "association": bool,
    "conflictResolution": ("Abort", "Overwrite"),
    "dependentOverrides": [str],
    "failover": fields(
        {
            "application": fields(_APPLICATION_FAILOVER, ("decisionConditions",)),
            "cluster": fields({"purgeMode": ("Directly", "Gracefully"), "statePreservation": _STATE}),
        }
    ),
    "placement": fields(_PLACEMENT),
    "preemption": ("Always", "Never"),
    "preserveResourcesOnDeletion": bool,
    "priority": int,
    "propagateDeps": bool,
    "resourceSelectors": SELECTORS,
    "schedulePriority": fields(_PRIORITY, tuple(_PRIORITY)),
    "schedulerName": str,
    "suspension": fields({"dispatching": bool, "dispatchingOnClusters": fields({"clusterNames": [str]})}),
}
_POLICY = fields({"spec": fields(_SPEC, ("resourceSelectors",))}, ("spec",), complete=False)
_SPEC_DEFAULTS = {
    "priority": 0,
    "preemption": "Never",
    "schedulerName": "default-scheduler",
    "conflictResolution": "Abort",
    "placement": {},
}
_GRACEFUL = ("Gracefully", "Graciously")
_RENAMED_PURGE_MODES = {"Immediately": "Directly", "Graciously": "Gracefully"}
_LONGEST_TERM_NAME = 32

Refusals = Iterator[tuple[FieldPath, str]]


def admit(policy: Manifest, karmada: versions.Version, findings: Findings) -> Object | None:
    """The spec as Karmada would store it, or None when it would refuse the policy."""
    faults, unknown = decoding.check(policy.body, _POLICY)
    spec: Object = {}
    if not faults:
        spec = _with_defaults(policy.body["spec"], policy.identity.namespace)
        unknown = [*unknown, *_prune(spec["placement"], karmada)]
        # The webhook sees only what changes, so a stored policy stays in force whatever its rules are today.
        refusals = [*_refusals(spec), *_version_refusals(spec, policy, karmada)] if policy.may_change else []
        refusals += _edit_refusals(spec, policy)
        faults = [Fault(("spec", *path), message) for path, message in refusals]
    pruned = f"unknown to Karmada v{min(karmada, versions.NEWEST)}, so it plays no part here"
    findings.notices += (policy.finding(pruned, path) for path in unknown)
    for path, message in faults:
        findings.refuse(policy.finding(message, path))
    return None if faults else spec


def _prune(placement: Object, karmada: versions.Version) -> Iterator[FieldPath]:
    """Drop the fields that are newer than this version, as its API server would."""
    if karmada < versions.WORKLOAD_AFFINITY and placement.pop("workloadAffinity", None) is not None:
        yield "spec", "placement", "workloadAffinity"
    for index, term in enumerate(placement.get("clusterAffinities", ())):
        if karmada < versions.OVERFLOW and term.pop("overflowAffinities", None):
            yield "spec", "placement", "clusterAffinities", index, "overflowAffinities"


def _version_refusals(spec: Object, policy: Manifest, karmada: versions.Version) -> Refusals:
    """The rules that came with some version."""
    namespace = policy.identity.namespace
    for index, selector in enumerate(spec["resourceSelectors"]):
        if namespace and selector["namespace"] != namespace and karmada >= versions.SELECTORS_IN_OWN_NAMESPACE:
            yield ("resourceSelectors", index, "namespace"), f"must be the policy's own namespace, {namespace}"
    for index, toleration in enumerate(spec["placement"].get("clusterTolerations", ())):
        if toleration.get("operator") in ("Lt", "Gt") and karmada >= versions.NO_NUMERIC_TOLERATIONS:
            yield ("placement", "clusterTolerations", index, "operator"), "must be Exists or Equal"
    mode = mapping_at(spec, "failover", "application").get("purgeMode")
    if mode in _RENAMED_PURGE_MODES and karmada >= versions.NO_OLD_PURGE_MODES:
        yield ("failover", "application", "purgeMode"), f"{mode} is gone; write {_RENAMED_PURGE_MODES[mode]}"


def _edit_refusals(spec: Object, policy: Manifest) -> Refusals:
    stored = mapping_at(policy.edited_from, "spec").get("schedulerName") or _SPEC_DEFAULTS["schedulerName"]
    if policy.edited_from and (spec["schedulerName"] or _SPEC_DEFAULTS["schedulerName"]) != stored:
        yield ("schedulerName",), f"cannot be changed from {stored}; delete the policy and create it again"


def _with_defaults(written: Object, namespace: str) -> Object:
    spec: Object = copy.deepcopy(_SPEC_DEFAULTS | merge_patch({}, written))
    # Karmada's round trip through its own types drops empty lists and strings, as the annotation does.
    spec["placement"] = placement = msgspec.json.decode(applied.render(msgspec.json.encode(spec["placement"])))
    if (scheduling := placement.get("replicaScheduling")) is not None:  # noqa: SIM102
        if scheduling.setdefault("replicaSchedulingType", "Divided") == "Divided":
            scheduling.setdefault("replicaDivisionPreference", "Weighted")
    for constraint in placement.get("spreadConstraints", ()):
        constraint.setdefault("minGroups", 1)
        if "spreadByLabel" not in constraint:
            constraint.setdefault("spreadByField", "cluster")
    spec["resourceSelectors"] = [merge_patch({}, selector) for selector in spec["resourceSelectors"]]
    for selector in spec["resourceSelectors"]:
        selector["namespace"] = selector.get("namespace") or namespace
        if (selector["apiVersion"], selector["kind"]) == ("multicluster.x-k8s.io/v1alpha1", "ServiceImport"):
            spec["propagateDeps"] = True
    failover = mapping_at(spec, "failover")
    if "cluster" in failover:
        failover["cluster"].setdefault("purgeMode", "Gracefully")
    if application := failover.get("application"):
        application["decisionConditions"].setdefault("tolerationSeconds", 300)
        if application.setdefault("purgeMode", "Gracefully") in _GRACEFUL:
            application.setdefault("gracePeriodSeconds", 600)
    return spec


def _refusals(spec: Object) -> Refusals:
    for index, selector in enumerate(spec["resourceSelectors"]):
        if spec["preemption"] == "Always" and not selector.get("name"):
            yield ("resourceSelectors", index, "name"), "is required when preemption is Always"
    suspension = mapping_at(spec, "suspension")
    if suspension.get("dispatching") and mapping_at(suspension, "dispatchingOnClusters").get("clusterNames"):
        yield ("suspension",), "dispatching and dispatchingOnClusters cannot be used together"
    if "application" in mapping_at(spec, "failover") and not spec.get("propagateDeps"):
        yield ("propagateDeps",), "must be true when failover.application is set"
    yield from _under("failover", _failover_refusals(mapping_at(spec, "failover")))
    for rule in (_affinity_refusals, _spread_refusals, _other_placement_refusals):
        yield from _under("placement", rule(spec["placement"]))


def _under(key: str, refusals: Refusals) -> Refusals:
    return (((key, *path), message) for path, message in refusals)


def _failover_refusals(failover: Object) -> Refusals:
    if application := failover.get("application"):
        if application["decisionConditions"]["tolerationSeconds"] < 0:
            yield ("application", "decisionConditions", "tolerationSeconds"), "must not be negative"
        if "gracePeriodSeconds" in application and application["purgeMode"] not in _GRACEFUL:
            yield ("application", "gracePeriodSeconds"), "only applies when purgeMode is Gracefully"
        elif application.get("gracePeriodSeconds", 1) <= 0:
            yield ("application", "gracePeriodSeconds"), "must be above 0"
    for scope in ("application", "cluster"):
        for index, rule in enumerate(mapping_at(failover, scope, "statePreservation").get("rules", ())):
            path = (scope, "statePreservation", "rules", index, "aliasLabelName")
            yield from _label_key_refusals(rule["aliasLabelName"], path)


def _affinity_refusals(placement: Object) -> Refusals:
    if "clusterAffinity" in placement and "clusterAffinities" in placement:
        yield ("clusterAffinities",), "cannot be used together with clusterAffinity"
    yield from _field_selector_refusals(mapping_at(placement, "clusterAffinity"), ("clusterAffinity",))
    term_names: set[str] = set()
    for index, term in enumerate(placement.get("clusterAffinities", ())):
        yield from _term_refusals(term, ("clusterAffinities", index), term_names)
        if "overflowAffinities" not in term:
            continue
        path = ("clusterAffinities", index, "overflowAffinities")
        if not _divides_by_capacity(mapping_at(placement, "replicaScheduling")):
            yield path, "needs Aggregated division or a dynamic weight"
        if not term.keys() & _AFFINITY.keys():
            yield path, "needs the term itself to select some clusters"
        overflow_names = {term["affinityName"]}
        for position, overflow in enumerate(term["overflowAffinities"]):
            yield from _term_refusals(overflow, (*path, position), overflow_names)


def _divides_by_capacity(scheduling: Object) -> bool:
    return scheduling.get("replicaSchedulingType") == "Divided" and (
        scheduling["replicaDivisionPreference"] == "Aggregated"
        or "dynamicWeight" in mapping_at(scheduling, "weightPreference")
    )


def _term_refusals(term: Object, path: FieldPath, names: set[str]) -> Refusals:
    name = term["affinityName"]
    if name in names:
        yield (*path, "affinityName"), f"{name!r} is already the name of another term"
    names.add(name)
    if len(name) > _LONGEST_TERM_NAME:
        yield (*path, "affinityName"), f"is longer than {_LONGEST_TERM_NAME} characters"
    yield from _label_key_refusals(name, (*path, "affinityName"))
    yield from _field_selector_refusals(term, path)


def _field_selector_refusals(affinity: Object, path: FieldPath) -> Refusals:
    for index, expression in enumerate(mapping_at(affinity, "fieldSelector").get("matchExpressions", ())):
        for key, allowed in (("key", ("provider", "region", "zone")), ("operator", ("In", "NotIn"))):
            if expression[key] not in allowed:
                message = f"must be {' or '.join(allowed)}, not {expression[key][:60]!r}"
                yield (*path, "fieldSelector", "matchExpressions", index, key), message


def _spread_refusals(placement: Object) -> Refusals:
    seen: list[str] = []
    for index, constraint in enumerate(placement.get("spreadConstraints", ())):
        path = ("spreadConstraints", index)
        if "spreadByField" in constraint and "spreadByLabel" in constraint:
            yield path, "spreadByField and spreadByLabel cannot be used together"
        for bound in ("minGroups", "maxGroups"):
            if constraint.get(bound, 0) < 0:
                yield (*path, bound), "must not be negative"
        if 0 < constraint.get("maxGroups", 0) < constraint["minGroups"]:
            yield (*path, "maxGroups"), "must not be less than minGroups"
        if field := constraint.get("spreadByField"):
            if field in seen:
                yield (*path, "spreadByField"), f"there is already a constraint by {field}"
            seen.append(field)
    if seen and "cluster" not in seen:
        yield ("spreadConstraints",), f"a constraint by {seen[0]} needs one with spreadByField: cluster beside it"


def _other_placement_refusals(placement: Object) -> Refusals:
    weights = ("replicaScheduling", "weightPreference")
    for index, rule in enumerate(mapping_at(placement, *weights).get("staticWeightList", ())):
        if rule["weight"] < 1:
            yield (*weights, "staticWeightList", index, "weight"), "must be at least 1"
    groups = mapping_at(placement, "workloadAffinity")
    keys = {side: groups[side]["groupByLabelKey"] for side in ("affinity", "antiAffinity") if side in groups}
    for side, key in keys.items():
        yield from _label_key_refusals(key, ("workloadAffinity", side, "groupByLabelKey"))
    if len(set(keys.values())) < len(keys):
        yield ("workloadAffinity",), "affinity and antiAffinity cannot use the same groupByLabelKey"


def _label_key_refusals(key: Any, path: FieldPath) -> Refusals:
    if not selectors.is_qualified_name(key):
        yield path, f"{key!r} is not a valid label key: letters, digits, '-', '_' and '.' only"
