"""Workloads and policies to bindings, as Karmada's resource detector makes and updates them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from moorage.api import binding as binding_api
from moorage.api.counting.reading import Reading, Unreadable
from moorage.api.merge import merge_patch
from moorage.api.resources import Component, ReplicaRequirements
from moorage.api.versions import Version
from moorage.preview.derive import policies
from moorage.preview.derive.autoscalers import Autoscalers
from moorage.preview.derive.omissions import Omissions
from moorage.preview.derive.policies import Candidate, Policy
from moorage.preview.derive.rebalancers import Rebalancers
from moorage.preview.input import kinds
from moorage.preview.input.inventory import Inventory
from moorage.preview.input.manifests import Findings, Identity, Manifest
from moorage.preview.interpret.interpreters import Interpreters
from moorage.schema import quantity
from moorage.schema.trees import Object, mapping_at

_FROM_POLICY = (
    "placement",
    "schedulerName",
    "propagateDeps",
    "failover",
    "conflictResolution",
    "preserveResourcesOnDeletion",
)
_RESERVED_NAMESPACES = ("karmada-system", "karmada-cluster")
_RESERVED_PREFIXES = ("karmada-es-", "kube-")
_NEVER_PROPAGATED = {"coordination.k8s.io", "events.k8s.io"} | {
    f"{name}.karmada.io"
    for name in ("cluster", "policy", "work", "config", "networking", "autoscaling", "remedy", "apps")
}
_SIZE = {"replicas": int, "replicaRequirements": ReplicaRequirements | None, "components": list[Component]}


@dataclass(slots=True)
class Derivation:
    bindings: list[Manifest] = field(default_factory=list)
    """Those of the input, brought up to date, and then the new ones."""
    unbound: dict[Identity, str] = field(default_factory=dict)
    """Why an object has no binding."""
    templates: dict[Identity, Manifest] = field(default_factory=dict)
    """By binding, as are the rest."""
    dependencies: dict[Identity, set[Identity]] = field(default_factory=dict)
    uncounted: set[Identity] = field(default_factory=set)
    changed: set[Identity] = field(default_factory=set)
    """Those that are new, or whose workload or placement the input may change."""


def derive(
    inventory: Inventory, interpreters: Interpreters, gates: frozenset[str], karmada: Version, findings: Findings
) -> Derivation:
    """`gates` stand for those of Karmada's controller manager, which has the same names for them."""
    return _Detector(inventory, interpreters, gates, karmada, findings).run()


class _Unbound(Exception):
    """Karmada would make no binding for the object."""


class _MaybeUnbound(_Unbound):
    """Unless the control plane has something that the input lacks."""


class _Detector:
    def __init__(
        self,
        inventory: Inventory,
        interpreters: Interpreters,
        gates: frozenset[str],
        karmada: Version,
        findings: Findings,
    ) -> None:
        self._interpreters, self._gates, self._findings = interpreters, gates, findings
        self._templates = {each.identity: each for each in inventory.templates}
        self._bindings = {each.identity: each for each in inventory.bindings}
        self._policies = policies.Policies(inventory.policies, karmada, findings)
        self._autoscalers, self._omissions = Autoscalers(inventory, findings), Omissions(findings)
        self._omissions.of_controls(inventory)
        self._rebalancers = Rebalancers(inventory, findings)
        self._matched: set[Policy] = set()
        self._result = Derivation(uncounted=self._omissions.bindings)

    def run(self) -> Derivation:
        for template in self._templates.values():
            try:
                self._bind(template, self._interpreters.read(template.body))
            except Unreadable as error:
                for path, message in error.faults:
                    self._findings.refuse(template.finding(message, path))
            except _Unbound as reason:
                self._result.unbound[template.identity] = str(reason)
                if isinstance(reason, _MaybeUnbound):
                    self._findings.notices.append(template.unknown(f"{reason}, so it is not placed"))
                elif self._interpreters.may_run_pods(template.body):
                    say = template.unknown if template.may_change else template.finding
                    self._findings.notices.append(say(f"{reason}, so it is not placed"))
        for identity, binding in self._bindings.items() if self._policies.by_identity or self._autoscalers else ():
            if identity not in self._result.templates:
                self._bindings[identity] = self._autoscaled(self._follow_policy(binding), is_applied=False)
        self._omissions.close()
        for policy in self._policies.by_identity.values():
            if policy not in self._matched and not (policy.manifest.is_stored or policy.manifest.is_as_in_base):
                self._notice(policy.manifest, "selects nothing in the input")
        self._result.bindings = self._rebalancers.applied(self._bindings.values())
        return self._result

    def _bind(self, template: Manifest, reading: Reading | None) -> None:
        _check_propagated(template)
        _, kind, namespace, name = template.identity
        key = binding_api.Key(namespace, f"{name}-{kind}".lower().replace(":", "."))
        identity = Identity(kinds.WORK_GROUP, key.kind, *key)
        existing = self._bindings.get(identity)
        if owner := self._result.templates.get(identity):
            group = owner.identity.group or "core"
            raise _Unbound(f"its binding would have the same name as that of {owner.identity} in group {group}")
        candidate = Candidate.of_template(template)
        policy = self._choose(candidate, existing or template)
        if not policy and not existing:
            raise _Unbound("no policy selects it")
        # An autoscaler may have changed its count since. If the change leaves it alone, so does the plan.
        is_left_alone = existing is not None and template.is_as_in_base
        size = _size(reading, existing) if reading and not is_left_alone else {}
        is_resized = not existing or bool(size)
        if policy and existing and not is_resized and self._waits(policy, existing, template):
            policy = None
        spec = {"resource": _resource(template, existing)} | size
        if policy:
            spec |= self._from_policy(policy, existing) | self._gated(
                policy, candidate.labels or {}, namespace, existing
            )
        binding = _updated(existing or _blank(identity, template), spec, policy)
        binding = self._autoscaled(binding, is_applied=not is_left_alone)
        self._result.templates[identity], self._bindings[identity] = template, binding
        is_as_before = template.is_as_in_base and not (policy and policy.manifest.may_change)
        if not is_as_before and (not existing or template.may_change or _is_out_of_step(template, existing, binding)):
            self._result.changed.add(identity)
            self._say_omissions(identity, template, reading, is_resized=is_resized)
        follows = binding.body["spec"].get("propagateDeps") and "PropagateDeps" in self._gates
        if (needed := self._interpreters.dependencies(template) if follows else set()) is not None:
            self._result.dependencies[identity] = needed

    def _say_omissions(
        self, binding: Identity, template: Manifest, reading: Reading | None, *, is_resized: bool
    ) -> None:
        if reading:
            self._omissions.of_workload(binding, template, reading, is_resized=is_resized)
        else:
            self._omissions.of_kind(binding, template, self._interpreters.why_uncounted(template.body))

    def _autoscaled(self, binding: Manifest, *, is_applied: bool) -> Manifest:
        replicas = mapping_at(binding.body, "spec").get("replicas")
        if not self._autoscalers or not isinstance(replicas, int):
            return binding
        raised = self._autoscalers.raised(Candidate.of_binding(binding), replicas, is_applied=is_applied)
        return _updated(binding, {"replicas": raised}, None)

    def _follow_policy(self, binding: Manifest) -> Manifest:
        """Bring a binding whose workload is not in the input up to date with the policy that claims it."""
        if policies.claimant(mapping_at(binding.metadata, "annotations")) not in self._policies.by_identity:
            return binding
        policy = self._choose(candidate := Candidate.of_binding(binding), binding)
        if not policy or self._waits(policy, binding, None):
            return binding
        try:
            updated = _updated(binding, self._from_policy(policy, binding), policy)
        except _Unbound as reason:
            self._findings.notices.append(binding.unknown(f"{reason}, so it keeps its placement"))
            return binding
        if _placement(updated) != _placement(binding) and not mapping_at(binding.body, "spec").keys() & _SIZE.keys():
            of_kind = {"apiVersion": candidate.api_version, "kind": candidate.kind}
            if not self._interpreters.counts(of_kind):
                self._omissions.of_kind(binding.identity, binding, self._interpreters.why_uncounted(of_kind))
        return updated

    def _choose(self, candidate: Candidate, marked: Manifest) -> Policy | None:
        """The best policy, unless another has claimed the object and still selects it."""
        matching = self._policies.matching(candidate)
        self._matched.update(matching)
        claimant = policies.claimant(mapping_at(marked.metadata, "annotations"))
        holder = self._policies.by_identity.get(claimant) if claimant else None
        best = matching[0] if matching else None
        if not holder:
            return best
        labels_may_match = candidate.labels is None and self._policies.may_select_by_labels(holder, candidate)
        if holder not in matching and not labels_may_match:
            if not best:
                self._notice(marked, f"{holder.identity} no longer selects it; Karmada leaves it where it runs")
            return best
        self._matched.add(holder)
        if not best or best.precedence <= holder.precedence:
            return holder
        if best.spec["preemption"] == "Always" and "PropagationPolicyPreemption" in self._gates:
            return best
        if not best.manifest.is_stored:
            needs = "preemption: Always and the PropagationPolicyPreemption gate"
            self._notice(marked, f"stays with {holder.identity}; {best.identity} needs {needs} to take it over")
        return holder

    def _waits(self, policy: Policy, binding: Manifest, template: Manifest | None) -> bool:
        """Whether the policy is lazy: its changes reach a binding only with a change to the workload, of any field."""
        if policy.spec.get("activationPreference") != "Lazy" or (template and template.surely_changes):
            return False
        if _placement(binding) == policy.spec["placement"]:
            return True
        if template and template.may_change:
            message = (
                f"if this changes it at all, the Lazy {policy.identity} gives it a new placement, which is not shown"
            )
            self._findings.notices.append(
                template.unknown(f"{message}; to tell, put its stored form first in the input")
            )
            self._result.uncounted.add(binding.identity)
        else:
            self._notice(binding, f"keeps its placement until its workload changes, since {policy.identity} is Lazy")
        return True

    def _from_policy(self, policy: Policy, existing: Manifest | None) -> Object:
        # A stored policy's overrides are on its control plane, from which the input may not have them.
        for name in () if policy.manifest.is_stored else policy.spec.get("dependentOverrides", ()):
            kind = kinds.OVERRIDES[not policy.identity.namespace]
            if (needed := Identity(kinds.POLICY_GROUP, kind, policy.identity.namespace, name)) not in self._templates:
                raise _MaybeUnbound(
                    f"{policy.identity} waits for the override policy {name}, and the input has no {needed}"
                )
        spec = {key: policy.spec.get(key) for key in _FROM_POLICY}
        spec["propagateDeps"] = spec["propagateDeps"] or None
        # Only a queueing controller suspends scheduling; a policy can suspend only dispatching.
        held = mapping_at(existing.body, "spec", "suspension").get("scheduling") if existing else None
        spec["suspension"] = merge_patch(policy.spec.get("suspension"), {"scheduling": held}) or None
        return spec

    def _gated(self, policy: Policy, labels: Mapping[str, str], namespace: str, existing: Manifest | None) -> Object:
        spec: Object = {}
        if namespace and "PriorityBasedScheduling" in self._gates:
            spec["schedulePriority"] = self._priority(policy, existing)
        if namespace and "WorkloadAffinity" in self._gates:
            terms = mapping_at(policy.spec, "placement", "workloadAffinity")
            keys = {side: mapping_at(terms, side).get("groupByLabelKey", "") for side in ("affinity", "antiAffinity")}
            groups = {f"{side}Group": f"{key}={labels[key]}" for side, key in keys.items() if key in labels}
            spec["workloadAffinityGroups"] = groups or None
        return spec

    def _priority(self, policy: Policy, existing: Manifest | None) -> Object | None:
        if not (name := mapping_at(policy.spec, "schedulePriority").get("priorityClassName")):
            return None
        priority_class = self._templates.get(Identity("scheduling.k8s.io", "PriorityClass", "", name))
        if priority_class:
            return {"priority": priority_class.body.get("value", 0)}
        if existing and (kept := mapping_at(existing.body, "spec", "schedulePriority")):
            return kept
        message = f"the PriorityClass {name} is not in the input, so its workloads are decided without a priority"
        self._findings.notices.append(policy.manifest.unknown(message, ("spec", "schedulePriority")))
        return None

    def _notice(self, manifest: Manifest, message: str) -> None:
        self._findings.notices.append(manifest.finding(message))


def _check_propagated(template: Manifest) -> None:
    group, kind, namespace, name = template.identity
    scope = name if (group, kind) == ("", "Namespace") else namespace
    if scope in _RESERVED_NAMESPACES or scope.startswith(_RESERVED_PREFIXES):
        raise _Unbound(f"Karmada propagates nothing from the namespace {scope}")
    if group in _NEVER_PROPAGATED or (group, kind) == ("", "Event"):
        raise _Unbound("Karmada does not propagate this kind")
    if controller := mapping_at(template.metadata, "labels").get("resourcetemplate.karmada.io/claimed-by"):
        raise _Unbound(f"it is claimed by {controller}")


def _blank(identity: Identity, template: Manifest) -> Manifest:
    metadata = {"name": identity.name} | ({"namespace": identity.namespace} if identity.namespace else {})
    body = {"apiVersion": binding_api.API_VERSION, "kind": identity.kind, "metadata": metadata}
    return Manifest(body, identity, template.origin)


def _resource(template: Manifest, existing: Manifest | None) -> Object:
    _, kind, namespace, name = template.identity
    known = {"apiVersion": template.body["apiVersion"], "kind": kind, "namespace": namespace, "name": name}
    known |= {key: template.metadata.get(key) for key in ("uid", "resourceVersion")}
    stored = mapping_at(existing.body, "spec", "resource") if existing else {}
    return stored | {key: value for key, value in known.items() if value}


def _size(reading: Reading, existing: Manifest | None) -> Object:
    """The fields of a binding that its workload's pods decide, without those that it has under another spelling."""
    size = reading.as_spec()
    if not existing:
        return size
    if not reading.states_replicas:
        del size["replicas"]
    stored = mapping_at(existing.body, "spec")
    return {
        key: value
        for key, value in _changes(existing, size).items()
        if not _mean_the_same(value, stored.get(key), _SIZE[key])
    }


def _mean_the_same(one: object, other: object, kind: Any) -> bool:
    try:
        first, second = (each and msgspec.convert(each, kind, dec_hook=quantity.decode_hook) for each in (one, other))
    except msgspec.ValidationError:
        return False
    return bool(first == second)


def _is_out_of_step(template: Manifest, existing: Manifest, updated: Manifest) -> bool:
    """Whether a stored workload gets a new placement, or states another count than its binding has."""
    stated, bound = (mapping_at(each.body, "spec").get("replicas") for each in (template, existing))
    return _placement(existing) != _placement(updated) or (None not in (stated, bound) and stated != bound)


def _placement(binding: Manifest) -> Object:
    return mapping_at(binding.body, "spec", "placement")


def _changes(binding: Manifest, spec: Object) -> Object:
    current = mapping_at(binding.body, "spec")
    return {key: value for key, value in spec.items() if current.get(key) != value}


def _updated(binding: Manifest, spec: Object, policy: Policy | None) -> Manifest:
    """The binding with these fields of its spec replaced whole; None removes one."""
    body, metadata = dict(binding.body), binding.metadata
    if policy and policies.claimant(mapping_at(metadata, "annotations")) != policy.identity:
        body["metadata"] = metadata = merge_patch(merge_patch(metadata, policies.NO_CLAIM), policy.claim())
    if changes := _changes(binding, spec):
        body["spec"] = {key: value for key, value in (mapping_at(body, "spec") | changes).items() if value is not None}
        generation = metadata.get("generation")
        body["metadata"] = metadata | {"generation": generation + 1 if isinstance(generation, int) else 1}
    return Manifest(body, binding.identity, binding.origin)
