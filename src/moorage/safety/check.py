"""What a change of targets would lose. Every write that removes a target or replicas asks here first.

What is in a cluster that has left the fleet is lost already, and the replicas of a scale-down are the user's to take.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from moorage.api import jobs, losses, move, natures, reports, sharing
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.losses import Loss
from moorage.api.natures import Nature
from moorage.framework.workloads import Known, WorkloadStore
from moorage.safety import budgets, overlap
from moorage.safety.acceptance import Acceptance
from moorage.safety.threats import Threat
from moorage.state.division import surplus

_DEPENDENCIES = "resourcebinding.karmada.io/dependencies"

Counts = Mapping[str, int]


class Cause(NamedTuple):
    by: str = ""
    """A strategy of the descheduler, or `Preempted`. Nothing for what a policy, a label or a scaling asks."""
    is_edit: bool = False
    """Its placement was changed, or a reschedule was asked for."""
    is_surged: bool = True
    """Replicas that can overlap are moved safely."""
    opted_in: bool = False
    """Its kind is among the `additionalKinds`."""


PREEMPTION = Cause(sharing.PREEMPTED)


@dataclasses.dataclass(slots=True)
class Check:
    workloads: WorkloadStore
    acceptance: Acceptance
    clusters: Mapping[str, Cluster]
    in_namespace: Callable[[str], Iterable[Binding]]

    def threats(self, binding: Binding, after: Counts, cause: Cause) -> list[Threat]:
        """Those that are accepted too."""
        before = self.present(binding)
        removed = [name for name in before if name not in after]
        scaled = _scaled_down(binding, after)
        taken = [name for name in surplus(before, after) if name not in scaled] if binding.is_counted else removed
        if not (removed or taken or _starts_afresh(before, after)):
            return []
        known = self.workloads.of(binding)
        concerned = sorted({*removed, *taken}) or sorted(before)
        found = [Threat(loss, concerned, why) for loss, why in self._data(binding, known, concerned)]
        if cause.by == PREEMPTION.by:
            found += self._over_budget(binding, after, taken)
        else:
            found += _running_work(binding, known, taken)
            found += self._availability(binding, known, after, taken, cause)
        accepted = self._accepted(binding, known, cause) if found else frozenset()
        fault = losses.parse(known.facts.may_lose)[1]
        remark = f"; in its annotation, {fault}" if fault else ""
        return [each._replace(is_accepted=each.loss in accepted, why=each.why + remark) for each in found]

    def present(self, binding: Binding) -> dict[str, int]:
        """Its targets in the clusters that stay in the fleet. One that is down still has its data."""
        clusters = self.clusters
        return {name: n for name, n in binding.targets.items() if name in clusters and not clusters[name].terminating}

    def keeps_data(self, binding: Binding, cause: Cause) -> bool:
        """Whether a target has to stay, if only with no replicas."""
        known = self.workloads.of(binding)
        at_stake = {loss for loss, _ in self._data(binding, known, list(binding.targets))}
        return bool(at_stake and at_stake - self._accepted(binding, known, cause))

    def with_idle_targets(self, binding: Binding, after: Counts, cause: Cause) -> Counts:
        """A target with data that is scaled to nothing stays. Only a drain is there to remove one."""
        before = self.present(binding)
        is_paused = not binding.replicas and binding.resource in reports.ALWAYS_COUNTING
        scaled = _scaled_down(binding, after) if binding.is_counted else ()
        idle = [
            name for name, count in before.items() if is_paused or name in scaled or (binding.is_counted and not count)
        ]
        if cause.by == move.DRAIN:
            idle = [name for name in idle if not move.is_draining(self.clusters[name])]
        if not (idle and self.keeps_data(binding, cause)):
            return after
        # Given further clusters while it has no replicas, it could start again in one of those.
        return dict.fromkeys(idle, 0) if is_paused else {**after, **{name: after.get(name, 0) for name in idle}}

    def may_be_copied(self, binding: Binding, after: Counts) -> bool:
        """Whether it has no replicas and no data, so that it can go to new clusters while it is held in old ones."""
        nature, known = natures.of(binding.resource), self.workloads.of(binding)
        if binding.is_workload or nature in (Nature.VOLUME, Nature.SERVICE, Nature.JOB):
            return False
        kept = (name for name in self.present(binding) if name not in after)
        if nature is Nature.CRON and any(reports.is_up(self.clusters[name]) for name in kept):
            return False  # Each of its runs would happen twice.
        return nature is Nature.CONTAINER or not _volumes(binding, known)

    def spare(self, binding: Binding) -> Counts:
        """The most that a preemption may take in each cluster, in the units of `sharing.counts`."""
        known, held = self.workloads.of(binding), sharing.counts(binding, binding.targets)
        # Evicting one that has no pods, or whose members keep their own count, frees nothing.
        if known.why_unknown or known.facts.is_suspended or known.facts.has_fixed_count:
            return {}
        if self.keeps_data(binding, PREEMPTION):
            return {}
        found = self.workloads.budgets(binding)
        if found == {} or Loss.AVAILABILITY in self._accepted(binding, known, PREEMPTION):
            return held
        return (
            {name: min(budgets.spare(binding, name, each) for each in found.values()) for name in held} if found else {}
        )

    def _accepted(self, binding: Binding, known: Known, cause: Cause) -> frozenset[Loss]:
        accepted = losses.parse(known.facts.may_lose)[0] | self.acceptance.of(binding.resource)
        if cause.by != move.DRAIN:
            return accepted
        if cause.opted_in and natures.of(binding.resource) in (Nature.VOLUME, Nature.CONTAINER):
            return frozenset(Loss)
        drained = filter(move.is_draining, map(self.clusters.__getitem__, self.present(binding)))
        by_drains = [losses.parse(each.annotations.get(losses.MAY_LOSE, ""))[0] for each in drained]
        return accepted | frozenset.intersection(*by_drains) if by_drains else accepted

    def _data(self, binding: Binding, known: Known, clusters: Sequence[str]) -> Iterator[tuple[Loss, str]]:
        nature, resource = natures.of(binding.resource), binding.resource
        if nature is Nature.VOLUME:
            yield Loss.VOLUMES, f"it is a {resource.kind}"
        elif nature is Nature.CONTAINER:
            yield Loss.CONTENTS, f"all that a {resource.kind} holds goes with it"
            inside = self.in_namespace(resource.name) if resource.kind == "Namespace" else ()
            there = (each for each in inside if not each.targets.keys().isdisjoint(clusters))
            if holder := next((each for each in there if self.keeps_data(each, Cause())), None):
                yield Loss.VOLUMES, f"{holder.key} keeps data in it"
        elif nature is Nature.UNKNOWN:
            unread = f"; its annotations are unknown: {known.why_unknown}" if known.why_unknown else ""
            yield Loss.CONTENTS, f"a {resource.kind} may own volumes or other objects{unread}"
        elif nature.runs_pods and (why := _volumes(binding, known)):
            yield Loss.VOLUMES, why

    def _availability(
        self, binding: Binding, known: Known, after: Counts, taken: Sequence[str], cause: Cause
    ) -> Iterator[Threat]:
        serves = natures.of(binding.resource) is Nature.SERVICE or (binding.is_workload and not binding.is_job)
        up = [name for name in taken if reports.is_up(self.clusters[name])] if serves and cause.is_surged else []
        if not (serving := [name for name in up if reports.may_serve(binding, name)]):
            return
        why = overlap.obstacle(binding, known.facts, opted_in=cause.opted_in)
        if known.facts.has_fixed_count and why:
            yield Threat(Loss.AVAILABILITY, serving, why)
        elif larger := [name for name in serving if _runs_more_than_given(binding, name)]:
            yield Threat(Loss.AVAILABILITY, larger, "more replicas run there than it was given, as under an override")
        elif why and (cause.by or not cause.is_edit) and not self._has_a_whole_copy(binding, after):
            yield Threat(Loss.AVAILABILITY, serving, f"it would stop before it starts again, as {why}")

    def _has_a_whole_copy(self, binding: Binding, after: Counts) -> bool:
        """Whether nothing has to start, since it only leaves a cluster, and runs in full in another."""
        if not binding.is_counted or not binding.replicas or surplus(after, binding.targets):
            return False
        ready = reports.ready(binding, self.clusters)
        return any(min(count, ready.get(name, 0)) >= binding.replicas for name, count in after.items())

    def _over_budget(self, binding: Binding, after: Counts, taken: Sequence[str]) -> Iterator[Threat]:
        found = self.workloads.budgets(binding)
        if found is None:
            yield Threat(Loss.AVAILABILITY, taken, "the PodDisruptionBudgets cannot be read")
            return
        lost = surplus(sharing.counts(binding, binding.targets), sharing.counts(binding, after))
        for name, budget in found.items():
            if over := [each for each in taken if lost.get(each, 0) > budgets.spare(binding, each, budget)]:
                yield Threat(Loss.AVAILABILITY, over, f"the PodDisruptionBudget {name} allows less")


def _scaled_down(binding: Binding, after: Counts) -> Counts:
    """The replicas that go only because the user wants fewer."""
    fewer = surplus(binding.targets, after)
    if sharing.is_duplicated(binding):
        return {name: count for name, count in fewer.items() if after.get(name, 0) >= binding.replicas}
    return fewer if sum(after.values()) >= binding.replicas and not surplus(after, binding.targets) else {}


def _starts_afresh(before: Counts, after: Counts) -> bool:
    """Whether all its replicas would be in clusters that it has never been in, while its old targets lie idle."""
    return bool(before) and any(after.values()) and not any(map(after.get, before))


def _volumes(binding: Binding, known: Known) -> str:
    """Why it counts as having volumes, if it does."""
    dependencies = binding.annotations.get(_DEPENDENCIES) if binding.propagates_dependencies else ""
    if known.facts.has_volumes or '"PersistentVolumeClaim"' in (dependencies or ""):
        return "it has a PersistentVolumeClaim"
    if known.why_unknown:
        return f"it may have a claim: {known.why_unknown}"
    if known.is_absent and (binding.resource.kind == "StatefulSet" or dependencies is None):
        return f"it may have a claim, and the {binding.resource.kind} is not there to tell"
    return ""


def _running_work(binding: Binding, known: Known, taken: Sequence[str]) -> Iterator[Threat]:
    if binding.is_job and taken and not (known.facts.is_suspended or jobs.is_finished(binding)):
        yield Threat(Loss.RUNNING_WORK, taken, "it has not finished, and would start over")
    elif natures.of(binding.resource) is Nature.CRON:
        members = reports.by_cluster(binding)
        # One that has never run has no status at all.
        if busy := [name for name in taken if name not in members or members[name].active or not members[name].applied]:
            yield Threat(Loss.RUNNING_WORK, busy, "what it has started there has not been seen to finish")


def _runs_more_than_given(binding: Binding, cluster: str) -> bool:
    """During a move, that is only a report that lags behind the last step."""
    member = reports.by_cluster(binding).get(cluster)
    ready = (member and member.ready_replicas) or 0
    is_steady = reports.serves(member, ready) and member is not None and member.updated_replicas in (None, ready)
    return ready > binding.targets[cluster] and is_steady and binding.is_counted and not move.under_way(binding)
