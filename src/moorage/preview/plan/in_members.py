"""What would go wrong inside a member, although Karmada places it: a missing object, a quota, an autoscaler.

Each is told only if the input has a part in it, so that an old fault does not fail every later change.
"""

import collections
from collections.abc import Iterator, Mapping, Sequence

from moorage import placing
from moorage.api import resources
from moorage.api.counting import pods
from moorage.api.devices import claims_in
from moorage.api.resources import demand, plus
from moorage.preview.input import kinds
from moorage.preview.input.manifests import Finding, Identity, Manifest, some
from moorage.preview.plan.identities import workload_identity
from moorage.preview.plan.results import Dependency, Planned
from moorage.preview.plan.state import State
from moorage.schema import quantity
from moorage.schema.documents import FieldPath
from moorage.schema.trees import Object, listed, mapping_at

_LEAST_REPLICAS = {
    ("autoscaling", "HorizontalPodAutoscaler"): "minReplicas",
    ("keda.sh", "ScaledObject"): "minReplicaCount",
}


def notices(state: State, outcomes: Sequence[Planned], followers: Sequence[Dependency]) -> list[Finding]:
    if not state.objects:
        return []
    members = _Members(state, outcomes, followers)
    return [*members.missing_objects(), *members.quotas(), *members.autoscalers()]


class _Members:
    def __init__(self, state: State, outcomes: Sequence[Planned], followers: Sequence[Dependency]) -> None:
        self._state, self._placed = state, {workload_identity(each.binding): each for each in outcomes}
        self._clusters = {identity: set(each.after) for identity, each in self._placed.items()}
        self._clusters |= {each.identity: set(each.after) for each in followers}
        self._following = {each.identity for each in followers if each.needed_by}
        self._deleted = {each.identity for each in state.deletions}
        self._in_namespace = collections.defaultdict(list)
        for each in outcomes:
            self._in_namespace[each.binding.namespace].append(each)

    def missing_objects(self) -> Iterator[Finding]:
        for identity, outcome in self._placed.items():
            workload = self._state.objects.get(identity)
            running = {name for name, count in outcome.after.items() if count or not outcome.binding.is_counted}
            if workload and running:
                for needed in _needs(workload):
                    if fault := self._lack(identity, needed, running):
                        yield workload.unknown(fault)

    def _lack(self, workload: Identity, needed: Identity, running: set[str]) -> str:
        if needed in self._deleted:
            return f"its pods need {needed}, which is deleted"
        is_known = needed in self._state.objects or needed in self._placed
        if not (is_known and (self._is_touched(workload) or self._is_touched(needed))):
            return ""
        cure = "send that to every cluster" if needed.group else "set propagateDeps in its policy"
        if lacking := sorted(running - self._clusters.get(needed, set())):
            return f"its pods cannot start in {some(lacking)} without {needed}; {cure}"
        own = self._placed.get(needed)
        spread = own.binding.placement.spread_constraints if own and own.binding.placement else ()
        if own and not own.before and needed not in self._following and any(each.max_groups for each in spread):
            return f"its pods need {needed}, which is placed by itself and may land elsewhere; {cure}"
        return ""

    def quotas(self) -> Iterator[Finding]:
        for identity, quota in self._state.objects.items():
            spec = mapping_at(quota.body, "spec")
            if identity[:2] == ("", "ResourceQuota"):
                for cluster in sorted(self._clusters.get(identity, ())):
                    yield from self._against(quota, ("spec", "hard"), mapping_at(spec, "hard"), cluster)
            elif identity[:2] == (kinds.POLICY_GROUP, kinds.QUOTA):
                for at, each in enumerate(map(mapping_at, listed(spec.get("staticAssignments")))):
                    path = "spec", "staticAssignments", at, "hard"
                    yield from self._against(quota, path, mapping_at(each, "hard"), str(each.get("clusterName")))

    def autoscalers(self) -> Iterator[Finding]:
        for identity, scaler in self._state.objects.items():
            if not (field := _LEAST_REPLICAS.get(identity[:2])):
                continue
            target, least = (
                mapping_at(scaler.body, "spec", "scaleTargetRef"),
                mapping_at(scaler.body, "spec").get(field),
            )
            group, kind = (
                kinds.group_of(str(target.get("apiVersion", "apps/v1"))),
                str(target.get("kind", "Deployment")),
            )
            workload = Identity(group, kind, identity.namespace, str(target.get("name")))
            if (outcome := self._placed.get(workload)) and type(least) is int:
                raised = sorted(it for it in self._clusters.get(identity, ()) if 0 < outcome.after.get(it, 0) < least)
                if raised and (self._is_touched(identity) or (self._is_touched(workload) and _grows(outcome))):
                    message = f"raises {workload} to {least} replicas in {some(raised)}, which is not counted"
                    yield scaler.unknown(message, ("spec", field))

    def _against(self, quota: Manifest, path: FieldPath, hard: Object, cluster: str) -> Iterator[Finding]:
        near = self._in_namespace[quota.identity.namespace]
        before, after = (
            demand(pod for each in runs for pod in each.pods(cluster, self._state.clusters))
            for runs in ([each.ran for each in near], [each.runs for each in near])
        )
        grown, limits = {name for name, more in plus(after, before, -1).items() if more > 0}, _limits(hard)
        is_touched = any(self._is_touched(workload_identity(each.binding)) for each in near)
        for name, most in limits.items():
            if after.get(name, 0) > most and (quota.may_change or (is_touched and name in grown)):
                has, needs = (placing.amounts({name: each}) for each in (most, after[name]))
                message = (
                    f"allows {has} in {cluster}, where the namespace would request {needs}; some pods cannot start"
                )
                yield quota.unknown(message, path)
        if quota.may_change and (others := [key for key in hard if key.startswith("limits.")]):
            yield quota.unknown(f"{some(others)} are not counted", path)

    def _is_touched(self, identity: Identity) -> bool:
        if outcome := self._placed.get(identity):
            return outcome.binding.key in self._state.changed or outcome.moves
        return identity in self._state.objects and self._state.objects[identity].may_change


def _grows(outcome: Planned) -> bool:
    return bool(outcome.after.keys() - outcome.before.keys()) or outcome.binding.pods(1) != outcome.entry.running.pods(
        1
    )


def _needs(workload: Manifest) -> list[Identity]:
    namespace, specs = workload.identity.namespace, pods.specs_within(workload.body)
    named = {each for pod in specs for each in pods.references(pod, with_optional=False)}
    found = {Identity("", kind, namespace, name) for kind, name in named}
    for claim in claims_in(workload.body.get("spec")) if specs else ():
        kind = "ResourceClaim" if claim.is_shared else "ResourceClaimTemplate"
        found.add(Identity("resource.k8s.io", kind, namespace, claim.name))
    return sorted(found)


def _limits(hard: Object) -> Mapping[str, int]:
    """Of what pods request."""
    found = {}
    for key, value in hard.items():
        name = "pods" if key == "count/pods" else key.removeprefix("requests.")
        if name == "pods" or (resources.is_node_resource(name) and not name.startswith(("count/", "limits."))):
            try:
                found[name] = quantity.amount(name, quantity.Quantity(value).nanos)
            except ValueError:
                continue  # The API server refuses it.
    return found
