"""Workloads and policies to bindings, as Karmada's resource detector makes and updates them."""

import collections
from collections.abc import Mapping
from dataclasses import dataclass

from moorage.api import binding as binding_api
from moorage.api.merge import merge_patch
from moorage.api.versions import Version
from moorage.preview.derive import policies, workloads
from moorage.preview.derive.policies import Candidate, Policy
from moorage.preview.input import kinds
from moorage.preview.input.inventory import Inventory
from moorage.preview.input.manifests import Finding, Findings, Identity, Manifest, Object, mapping_at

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
_OVERRIDE_KINDS = ("OverridePolicy", "ClusterOverridePolicy")


@dataclass(frozen=True, slots=True)
class Derivation:
    bindings: list[Manifest]
    """Those of the input, brought up to date, and then the new ones."""
    unbound: dict[Identity, str]
    """Why an object has no binding."""


def derive(inventory: Inventory, gates: frozenset[str], karmada: Version, findings: Findings) -> Derivation:
    """`gates` stand for those of Karmada's controller manager, which has the same names for them."""
    return _Detector(inventory, gates, karmada, findings).run()


class _Unbound(Exception):
    """Karmada would make no binding for the object."""


class _Detector:
    def __init__(self, inventory: Inventory, gates: frozenset[str], karmada: Version, findings: Findings) -> None:
        self._gates, self._karmada, self._findings = gates, karmada, findings
        self._templates = {each.identity: each for each in inventory.templates}
        self._bindings = {each.identity: each for each in inventory.bindings}
        self._policies = policies.Policies(inventory.policies, karmada, findings)
        self._owners: dict[Identity, Identity] = {}
        self._matched: set[Policy] = set()
        self._uncounted: dict[str, list[Manifest]] = collections.defaultdict(list)

    def run(self) -> Derivation:
        unbound = {}
        for template in self._templates.values():
            if workloads.is_counted(template, self._karmada) and not workloads.is_valid(template, self._findings):
                continue
            try:
                self._bind(template)
            except _Unbound as reason:
                unbound[template.identity] = str(reason)
                if workloads.may_run_pods(template):
                    self._notice(template, f"{reason}, so it is not placed")
        if self._policies.by_identity:
            for identity, binding in self._bindings.items():
                if identity not in self._owners:
                    self._bindings[identity] = self._follow_policy(binding)
        self._closing_notices()
        return Derivation(list(self._bindings.values()), unbound)

    def _bind(self, template: Manifest) -> None:
        _check_propagated(template)
        _, kind, namespace, name = template.identity
        key = binding_api.Key(namespace, f"{name}-{kind}".lower().replace(":", "."))
        identity = Identity(kinds.WORK_GROUP, key.kind, *key)
        existing = self._bindings.get(identity)
        if owner := self._owners.get(identity):
            raise _Unbound(f"its binding would have the same name as that of {owner} in group {owner.group or 'core'}")
        labels = {key: value or "" for key, value in mapping_at(template.metadata, "labels").items()}
        candidate = Candidate(template.body["apiVersion"], kind, namespace, name, labels)
        policy = self._choose(candidate, existing or template)
        if not policy and not existing:
            raise _Unbound("no policy selects it")
        spec = self._from_template(template, existing)
        if policy and existing and _changes(existing, spec) == {} and self._waits(policy, existing):
            policy = None
        if policy:
            spec |= self._from_policy(policy, existing) | self._gated(policy, labels, namespace, existing)
        if not workloads.is_counted(template, self._karmada) and not existing:
            self._uncounted[f"{template.body['apiVersion']} {kind}"].append(template)
        self._owners[identity] = template.identity
        self._bindings[identity] = _updated(existing or _blank(identity, template), spec, policy)

    def _follow_policy(self, binding: Manifest) -> Manifest:
        """Bring a binding whose workload is not in the input up to date with the policy that claims it."""
        resource = mapping_at(binding.body, "spec", "resource")
        if policies.claimant(mapping_at(binding.metadata, "annotations")) not in self._policies.by_identity:
            return binding
        api_version, kind, name = (str(resource.get(key)) for key in ("apiVersion", "kind", "name"))
        policy = self._choose(Candidate(api_version, kind, binding.identity.namespace, name, None), binding)
        if not policy or self._waits(policy, binding):
            return binding
        try:
            return _updated(binding, self._from_policy(policy, binding), policy)
        except _Unbound as reason:
            self._notice(binding, f"{reason}, so it keeps its placement")
            return binding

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

    def _waits(self, policy: Policy, binding: Manifest) -> bool:
        """Whether the policy is lazy: its changes reach a binding only when the workload changes too."""
        if policy.spec.get("activationPreference") != "Lazy":
            return False
        if _changes(binding, {"placement": policy.spec["placement"]}):
            self._notice(binding, f"keeps its placement until its workload changes, since {policy.identity} is Lazy")
        return True

    def _from_template(self, template: Manifest, existing: Manifest | None) -> Object:
        _, kind, namespace, name = template.identity
        known = {"apiVersion": template.body["apiVersion"], "kind": kind, "namespace": namespace, "name": name}
        known |= {key: template.metadata.get(key) for key in ("uid", "resourceVersion")}
        stored = mapping_at(existing.body, "spec", "resource") if existing else {}
        spec: Object = {"resource": stored | {key: value for key, value in known.items() if value}}
        if workloads.is_counted(template, self._karmada):
            for_quota = "ResourceQuotaEstimate" in self._gates
            spec["replicaRequirements"] = workloads.requirements(template, for_quota=for_quota)
            if not existing or workloads.states_replicas(template):
                spec["replicas"] = workloads.replicas(template) or None
        return spec

    def _from_policy(self, policy: Policy, existing: Manifest | None) -> Object:
        # A stored policy's overrides are on its control plane, which we have not listed.
        for name in () if policy.manifest.is_stored else policy.spec.get("dependentOverrides", ()):
            places = zip(_OVERRIDE_KINDS, (policy.identity.namespace, ""), strict=True)
            if not any(Identity(kinds.POLICY_GROUP, kind, at, name) in self._templates for kind, at in places):
                raise _Unbound(f"{policy.identity} waits for the override policy {name}, which is not in the input")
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
        if not priority_class and existing:
            return mapping_at(existing.body, "spec", "schedulePriority") or None
        if not priority_class:
            raise _Unbound(f"{policy.identity} needs the PriorityClass {name}, which is not in the input")
        return {"priority": priority_class.body.get("value", 0)}

    def _closing_notices(self) -> None:
        for kind, templates in self._uncounted.items():
            first, others = templates[0], f" (and {len(templates) - 1} more of its kind)" * (len(templates) > 1)
            if workloads.may_have_interpreter(first):
                advice = "; if Karmada has an interpreter for it, add its binding to the input"
            elif workloads.may_run_pods(first):
                advice = ""
            else:
                continue
            self._notice(first, f"{kind} has no known replica count, so it goes whole to each cluster{others}{advice}")
        for policy in self._policies.by_identity.values():
            if policy not in self._matched and not policy.manifest.is_stored:
                self._notice(policy.manifest, "selects nothing in the input")

    def _notice(self, manifest: Manifest, message: str) -> None:
        self._findings.notices.append(Finding(message, manifest.origin, str(manifest.identity)))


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
