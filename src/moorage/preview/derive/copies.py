"""The pods that a workload really runs on a cluster, where they are not the ones that its binding states.

Karmada decides by the binding alone. Overrides show only in a cluster's load.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field

import jsonpatch
import jsonpointer
import msgspec

from moorage.api import versions
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.counting import counter
from moorage.api.counting import pods as pod_specs
from moorage.api.counting.reading import Reading, Unreadable
from moorage.api.metadata import Kind
from moorage.api.resources import Component, ReplicaRequirements
from moorage.framework import recounting
from moorage.preview.derive import overrides
from moorage.preview.derive.detector import Derivation
from moorage.preview.derive.overrides import Rule
from moorage.preview.derive.policies import Candidate
from moorage.preview.input import kinds
from moorage.preview.input.inventory import Inventory
from moorage.preview.input.manifests import Finding, Findings, Identity, Manifest
from moorage.preview.interpret.interpreters import Interpreters
from moorage.schema import quantity
from moorage.schema.trees import Object, mapping_at

Pods = Sequence[Component]
_STOOD_IN_FOR = ("Deployment", "ReplicaSet", "StatefulSet")


@dataclass(eq=False)
class Copies:
    workload: str
    template: Object | None
    """None if it is not in the input, and nothing can stand in for it."""
    rules: Sequence[Rule]
    interpreters: Interpreters
    karmada: versions.Version
    is_guessed: bool = False
    """The template is not the workload's own."""
    _effects: dict[tuple[int, ...], tuple[Pods, Pods]] = field(default_factory=dict)
    _failures: dict[tuple[int, ...], Finding] = field(default_factory=dict)

    def pods(self, binding: Binding, cluster: Cluster, replicas: int) -> Pods:
        stated = binding.pods(replicas)
        if self.template is None:
            return stated
        key = self._key(binding, cluster, replicas)
        if key not in self._effects:
            self._effects[key] = self._effect(self.template, key)
        plain, overridden = self._effects[key]
        if not binding.is_workload:
            return overridden
        if plain == overridden:
            return stated
        before, bound = ({each.name: each for each in parts} for parts in (plain, stated))
        return [_changed(bound.get(each.name), before.get(each.name), each) for each in overridden]

    def doubts(self, binding: Binding, cluster: Cluster, replicas: int) -> list[Finding]:
        """Why `pods` may be wrong."""
        self.pods(binding, cluster, replicas)
        message = f"may change the pods of {self.workload}; add that workload to the input to count it"
        guesses = [
            rule.policy.unknown(message, rule.path)
            for rule in (self.rules if self.is_guessed else ())
            if rule.clusters.matches(cluster, self.karmada) and not self._is_exact_for_stand_in(rule)
        ]
        failure = self._failures.get(self._key(binding, cluster, replicas))
        return guesses or ([failure] if failure else [])

    def _is_exact_for_stand_in(self, rule: Rule) -> bool:
        only_replicas = all(each["path"] == "/spec/replicas" for each in rule.patch)
        return self.template is not None and rule.surely_applies and only_replicas

    def _key(self, binding: Binding, cluster: Cluster, replicas: int) -> tuple[int, ...]:
        """The cluster's replica count, or -1 for none; then the rules that apply there."""
        applying = (
            at
            for at, rule in enumerate(self.rules)
            if rule.surely_applies and rule.clusters.matches(cluster, self.karmada)
        )
        return replicas if binding.is_counted else -1, *applying

    def _effect(self, body: Object, key: tuple[int, ...]) -> tuple[Pods, Pods]:
        """The pods without the rules, and with them."""
        replicas, rules = key[0], [self.rules[at] for at in key[1:]]
        plain: Pods = ()
        rule = rules[0] if rules else None
        try:
            body = self.interpreters.with_replicas(body, replicas) if replicas >= 0 and rules else body
            plain, body = self._read(body), _as_served(body)
            for rule in rules:
                body = jsonpatch.apply_patch(body, copy.deepcopy(list(rule.patch)), in_place=True)
            return plain, self._read(body) if rules else plain
        except Unreadable as error:
            problem = str(error.faults[0])
        except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError):
            problem = "a path of its plaintext leads nowhere"
        if rule:
            message = f"cannot be applied to {self.workload}, which Karmada then would not deliver: {problem}"
            self._failures[key] = rule.policy.unknown(message, rule.path)
        return plain, plain

    def _read(self, body: Object) -> Pods:
        if (count := counter.count(Kind(body["apiVersion"], body["kind"]), body)) and count.pods and not count.base:
            return recounting.whole(count)
        reading = self.interpreters.read(body) or Reading()
        whole = [{"replicas": reading.replicas, "replicaRequirements": reading.requirements}]
        parts = reading.components or whole * bool(reading.replicas or reading.requirements)
        return msgspec.convert(parts, list[Component], dec_hook=quantity.decode_hook)


def by_binding(
    inventory: Inventory,
    derivation: Derivation,
    interpreters: Interpreters,
    karmada: versions.Version,
    findings: Findings,
) -> dict[Identity, tuple[Copies, Copies]]:
    """Before the input's edits and after them; one object twice if they do not touch it."""
    policies = inventory.of_kind(kinds.POLICY_GROUP, *kinds.OVERRIDES)
    current = overrides.Overrides(policies, findings)
    stored = overrides.Overrides(filter(None, (each.as_stored() for each in policies)), Findings())
    found = {}
    for binding in derivation.bindings if current or stored else ():
        template = derivation.templates.get(binding.identity)
        before = _of(binding, template and (template.as_stored() or template), stored, interpreters, karmada)
        after = _of(binding, template, current, interpreters, karmada)
        if before.rules or after.rules:
            is_same = (before.rules, before.template) == (after.rules, after.template)
            found[binding.identity] = after if is_same else before, after
    return found


def _of(
    binding: Manifest,
    template: Manifest | None,
    known: overrides.Overrides,
    interpreters: Interpreters,
    karmada: versions.Version,
) -> Copies:
    workload = Candidate.of_template(template) if template else Candidate.of_binding(binding)
    name, rules = str(Identity("", *workload[1:4])), known.rules_for(workload)
    if template:
        return Copies(name, template.body, rules, interpreters, karmada)
    spec = mapping_at(binding.body, "spec")
    if not (spec.get("replicas") or spec.get("components")):
        rules = []
    body = _stand_in(workload, mapping_at(spec, "replicaRequirements", "resourceRequest"))
    return Copies(name, body, rules, interpreters, karmada, is_guessed=True)


def _stand_in(workload: Candidate, requests: Object) -> Object | None:
    """For a workload of which only the binding is known: one container that has all its requests."""
    if workload.api_version != "apps/v1" or workload.kind not in _STOOD_IN_FOR:
        return None
    pod = {"containers": [{"resources": {"requests": requests, "limits": requests}}]}
    spec = {"replicas": 1, "template": {"spec": pod}}
    return {"apiVersion": workload.api_version, "kind": workload.kind, "metadata": {}, "spec": spec}


def _as_served(body: Object) -> Object:
    """A copy that shares nothing, in which every container has the `resources` that an API server gives it."""
    served: Object = msgspec.json.decode(msgspec.json.encode(body))
    for pod in pod_specs.specs_within(served):
        for container in pod["containers"]:
            if isinstance(container, dict):
                container["resources"] = container.get("resources") or {}
    return served


def _changed(stated: Component | None, plain: Component | None, overridden: Component) -> Component:
    """What the binding states, with what the rules change. The binding may be older or newer than the template."""
    if not stated or not plain:
        return overridden
    old, new, requests = (
        dict(each.requirements.requests if each.requirements else {}) for each in (plain, overridden, stated)
    )
    requests = {name: each for name, each in requests.items() if old.get(name) == new.get(name)}
    requests |= {name: each for name, each in new.items() if old.get(name) != each}
    replicas = stated.replicas if plain.replicas == overridden.replicas else overridden.replicas
    return Component(overridden.name, replicas, ReplicaRequirements(requests))
