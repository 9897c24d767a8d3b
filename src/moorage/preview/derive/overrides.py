"""The rules of override policies that can change how many pods a cluster runs, or what they request."""

import collections
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from moorage.api.affinity import Affinity
from moorage.api.merge import merge_patch
from moorage.preview.derive import policies, policy_rules
from moorage.preview.derive.policies import Candidate
from moorage.preview.input import kinds
from moorage.preview.input.manifests import Findings, Identity, Manifest
from moorage.schema.decoding import fields
from moorage.schema.documents import FieldPath
from moorage.schema.trees import Object, mapping_at

_PATCH = fields({"path": str, "operator": ("add", "remove", "replace"), "value": Any}, ("path", "operator"))
_OTHERS = ("imageOverrider", "commandOverrider", "argsOverrider", "labelsOverrider", "annotationsOverrider")
_OVERRIDERS = fields({"plaintext": [_PATCH], "fieldOverrider": list} | dict.fromkeys(_OTHERS, list))
_RULE = {"targetCluster": policy_rules.AFFINITY, "overriders": _OVERRIDERS}
_SPEC = fields({"resourceSelectors": policy_rules.SELECTORS, "overrideRules": [fields(_RULE)], **_RULE})
_POLICY = fields({"spec": _SPEC}, ("spec",), complete=False)


@dataclass(frozen=True, slots=True)
class Rule:
    """Equal to another that does the same to the same clusters."""

    clusters: Affinity
    patch: Sequence[Object]
    """A JSON patch."""
    policy: Manifest = field(compare=False)
    path: FieldPath = field(compare=False)
    surely_applies: bool = True
    """False if it selects by labels, and the workload's are not known."""


class Overrides:
    def __init__(self, manifests: Iterable[Manifest], findings: Findings) -> None:
        self._by_namespace: dict[str, list[tuple[Manifest, list[Rule]]]] = collections.defaultdict(list)
        for manifest in manifests:
            if findings.accepts(manifest, _POLICY) and (rules := list(_rules(manifest))):
                self._by_namespace[manifest.identity.namespace].append((manifest, rules))

    def __bool__(self) -> bool:
        return bool(self._by_namespace)

    def rules_for(self, workload: Candidate) -> list[Rule]:
        """In the order in which they are applied: cluster-wide ones first, then the looser selector, then by name."""
        is_custom = kinds.is_custom(kinds.group_of(workload.api_version))
        ranked: list[tuple[tuple[bool, int, Identity], Rule]] = []
        for namespace in {"", workload.namespace}:
            for policy, rules in self._by_namespace.get(namespace, ()):
                selectors = policy.body["spec"].get("resourceSelectors")
                ranks = {_rank(each, workload) for each in selectors} - {0} if selectors else {policies.BY_KIND}
                is_sure = workload.labels is not None or ranks != {policies.BY_LABELS}
                for rule in rules if ranks else ():
                    if patch := [each for each in rule.patch if may_change_pods(each["path"], is_custom=is_custom)]:
                        order = bool(namespace), max(ranks), policy.identity
                        ranked.append((order, Rule(rule.clusters, patch, policy, rule.path, is_sure)))
        return [rule for _, rule in sorted(ranked, key=lambda each: each[0])]


def may_change_pods(pointer: str, *, is_custom: bool) -> bool:
    """Other patches are left out. They may need the defaults that an API server adds, and would fail without them."""
    steps = pointer.split("/")[1:]
    if steps[:1] != ["spec"] or "metadata" in steps:
        return False
    for at, step in enumerate(steps):
        if step in ("containers", "initContainers"):
            return steps[at + 2 : at + 3] in ([], ["resources"])
    return (
        is_custom or "overhead" in steps or steps[-1] in ("spec", "template", "replicas", "parallelism", "completions")
    )


def only_what_counts(policy: Object) -> Object:
    """The policy without the overriders that a plan does not read, whose values may be secret."""

    def reduced(rule: Object) -> Object:
        patches = mapping_at(rule, "overriders").get("plaintext") or ()
        kept = [each for each in patches if may_change_pods(each["path"], is_custom=True)]
        return rule | {"overriders": {"plaintext": kept} if kept else {}}

    spec = reduced(mapping_at(policy, "spec"))
    return policy | {
        "spec": spec | ({"overrideRules": [*map(reduced, rules)]} if (rules := spec.get("overrideRules")) else {})
    }


def _rules(policy: Manifest) -> Iterator[Rule]:
    spec = policy.body["spec"]
    listed: list[tuple[FieldPath, Object]] = [
        (("spec", "overrideRules", at), rule) for at, rule in enumerate(spec.get("overrideRules") or ())
    ]
    for path, rule in listed or [(("spec",), spec)]:
        written = mapping_at(rule, "overriders").get("plaintext") or ()
        if patch := [{"op": each["operator"], "path": each["path"], "value": each.get("value")} for each in written]:
            yield Rule(msgspec.convert(_without_nulls(rule.get("targetCluster") or {}), Affinity), patch, policy, path)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [*map(_without_nulls, value)] if isinstance(value, list) else value


def _rank(selector: Object, workload: Candidate) -> int:
    """0 if it does not select the workload."""
    is_in_scope = selector.get("namespace") in (None, "", workload.namespace)
    if (selector["apiVersion"], selector["kind"]) != workload[:2] or not is_in_scope:
        return 0
    if name := selector.get("name"):
        return policies.BY_NAME if name == workload.name else 0
    if selector.get("labelSelector") is None:
        return policies.BY_KIND
    labels = policies.label_selector(merge_patch({}, selector["labelSelector"]))
    return policies.BY_LABELS * (not labels.fault() and (workload.labels is None or labels.matches(workload.labels)))
