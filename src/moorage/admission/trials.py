"""What a `post_filter` hook can find out: how much room victims would leave, and what the decision would then be."""

import contextlib
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from moorage.admission import relocation
from moorage.admission.admission import Admission
from moorage.admission.layouts import Layouts, Seen
from moorage.admission.pending import Waiter
from moorage.api import move
from moorage.api import sharing as records
from moorage.api.binding import Binding, Key
from moorage.api.cluster import Cluster
from moorage.api.resources import Component, demand, plus
from moorage.framework import obtaining, outcomes
from moorage.framework.answers import Answers
from moorage.framework.bounds import UNLIMITED
from moorage.framework.handle import Estimators
from moorage.framework.pipeline import Attempt, Pipeline
from moorage.framework.run import Supposition
from moorage.framework.sharing import Amounts, Relocate, Victim
from moorage.state import gaps
from moorage.state.arrays import Ints

Suppose = Callable[[Mapping[Key, Mapping[str, int]]], contextlib.AbstractContextManager[object]]
Contend = Literal["no", "hold", "evict"]
"""How far the postFilter plugins may go for a binding that finds no room."""

_PLENTY = UNLIMITED - 1
_MOST_WASTE = 4
_WORK_FOR_A_VICTIM, _WORK_FOR_ROOM = 4, 15


class Eviction(NamedTuple):
    binding: Binding
    targets: Mapping[str, int]
    """What it is left with."""

    @property
    def lost(self) -> dict[str, int]:
        kept = records.counts(self.binding, self.targets)
        held = records.counts(self.binding, self.binding.targets)
        return {name: lost for name, count in held.items() if (lost := count - kept.get(name, 0))}


def evictions(victims: Sequence[Victim], *, with_surge: bool = True) -> list[Eviction]:
    """One for each binding. An eviction ends a move, so the replicas that were starting for it go too."""
    left: dict[Key, tuple[Binding, dict[str, int]]] = {}
    for each in victims:
        _, targets = left.setdefault(each.binding.key, (each.binding, dict(each.binding.targets)))
        if each.is_job:
            targets.clear()
        elif each.is_divisible and targets.get(each.cluster, 0) > each.replicas:
            targets[each.cluster] -= each.replicas
        else:
            targets.pop(each.cluster, None)
    for binding, targets in left.values():
        if with_surge and binding.is_counted and (moving := move.under_way(binding)):
            relied_on = move.relied_on(binding, moving)
            targets |= {name: min(count, relied_on.get(name, 0)) for name, count in targets.items()}
    return [Eviction(*each) for each in left.values()]


class Context(NamedTuple):
    """What the trials of all affinity terms share."""

    admission: Admission
    waiter: Waiter
    pipeline: Pipeline
    answers: Answers
    suppose: Suppose
    may_evict: bool
    allows: Callable[[Mapping[str, int]], bool]
    """Whether the binding could be given these targets without a loss."""
    estimators: Estimators | None


class _Estimates(NamedTuple):
    by_models: Ints
    by_estimators: Ints
    fixed: Ints
    """What no victim changes, such as a quota in the member, or another plugin's estimate."""
    obtainable: Ints


class TermTrials:
    """Implements `framework.sharing.Trials`. A method that needs an async hook's answer raises `Pending`."""

    def __init__(self, context: Context, failed: Attempt, *, closed: Collection[str]) -> None:
        """Nothing is evicted in the `closed` clusters."""
        cycle, self._suited_earlier = failed.cycle, failed.run.suited_earlier
        self._context, self._cycle, self._admission = context, cycle, context.admission
        self._binding, self._fleet = cycle.binding, cycle.fleet
        self._is_set = cycle.counts_sets or not cycle.binding.is_counted
        self._pods = cycle.binding.components if self._is_set else cycle.binding.pods(1)
        self._each = demand(self._pods)
        self._free: dict[str, Amounts] = {}
        self._idle_room: dict[str, int] = {}
        self._follows: dict[Key, bool] = {}
        self._blocked = set(closed)
        self.may_evict = context.may_evict
        self._grows = failed.run.counts_pools and not failed.run.is_put_off
        estimators = context.estimators if failed.run.counts_pools else None
        self._layouts = Layouts(
            self._binding, self._pods, self._admission.state, self._fleet, context.answers, estimators
        )

    @property
    def priorities(self) -> Sequence[int]:
        return self._admission.usage.priorities

    @property
    def claim(self) -> Mapping[str, int]:
        own = self._admission.claims.get(self._binding.key)
        return dict(own.record.replicas) if own else {}

    @property
    def holds(self) -> Mapping[str, Sequence[Amounts]]:
        return {name: [amounts for amounts, _ in each] for name, each in self._holds.items()}

    @functools.cached_property
    def clusters(self) -> Sequence[str]:
        probe = self._with_plenty
        # Victims may still cure an Unschedulable from after the filters, such as a queue's limit.
        if probe.failure and (
            probe.failure.point == "preFilter" or probe.failure.reason != outcomes.Unschedulable.reason
        ):
            return ()
        return tuple(each.name for each in self._fleet.at(probe.run.feasible) if each.ready)

    def running(self, cluster: str) -> Collection[Victim]:
        running = self._admission.usage.running(cluster)
        self._context.pipeline.work.done += _WORK_FOR_A_VICTIM * len(running)
        return running

    def free(self, cluster: str) -> Amounts:
        if cluster not in self._free:
            summary = self._cluster(cluster).summary
            assumed = demand(pod for each in self._fleet.assumed(cluster) for pod in each.split()[0])
            coming = plus(self._admission.state.overstated(cluster), assumed, -1)
            free = {name: summary.left(name) + coming.get(name, 0) for name in self._each}
            for amounts, is_stronger in self._holds.get(cluster, ()):
                short = {name: min(-free[name], n) for name, n in amounts.items() if free.get(name, 0) < 0}
                if is_stronger and short:
                    self._blocked.add(cluster)  # Its victims' room would go to that binding.
                elif not is_stronger:
                    free |= {name: free[name] + amount for name, amount in short.items()}
            self._free[cluster] = free
        return dict(self._free[cluster])

    def room(self, cluster: str, victims: Sequence[Victim] = ()) -> int:
        if not victims and cluster in self._idle_room:
            return self._idle_room[cluster]
        self._context.pipeline.work.done += _WORK_FOR_ROOM + len(victims)
        self.free(cluster)  # It finds out whether the cluster is blocked.
        victims = () if cluster in self._blocked else victims
        room = self._existing_room(cluster, victims)
        if self._grows:
            room = min(room + int(self._estimates.obtainable[self._fleet.rows[cluster]]), _PLENTY)
        if room:
            room = min(room, int(self._estimates.fixed[self._fleet.rows[cluster]]))
        if not victims:
            self._idle_room[cluster] = room
        return room

    def sees_nodes(self, cluster: str) -> bool:
        return self._layouts.can_see(cluster)

    def fewest(self, cluster: str, victims: Sequence[Victim], replicas: int) -> Sequence[Victim] | None:
        obtainable = int(self._estimates.obtainable[self._fleet.rows[cluster]]) if self._grows else 0
        seen = self._seen(cluster)
        return seen.fewest(victims, max(1, replicas - obtainable)) if seen else None

    def place(
        self, victims: Sequence[Victim] = (), *, room: Mapping[str, int] | None = None
    ) -> Mapping[str, int] | None:
        free, rows = np.zeros(len(self._fleet), np.int64), self._fleet.rows
        for name in self.clusters:
            if room is None:
                free[rows[name]] = self.room(name, [each for each in victims if each.cluster == name])
            else:
                free[rows[name]] = min(room[name], _PLENTY) if name in room else self.by_summary(name)
        after = {each.binding.key: each.targets for each in evictions(victims)}
        with self._context.suppose(after):
            targets = self._attempt(free).targets
        return targets if targets is not None and self._context.allows(targets) else None

    def relocation(self, may_move: Callable[[Victim], bool]) -> Relocate | None:
        return relocation.Finder(self._admission, self, self._fleet, self._context.waiter.need).find(may_move)

    def by_summary(self, cluster: str) -> int:
        probe, row = self._with_plenty, self._fleet.rows[cluster]
        obtainable = int(obtaining.offer(probe.run, probe.cycle).pods[row]) if self._grows else 0
        return min(self._fit(self.free(cluster)) + obtainable, _PLENTY)

    def _existing_room(self, cluster: str, victims: Sequence[Victim]) -> int:
        free = self.free(cluster)
        if not self._fit(_after(free, victims)):
            return 0
        is_being_left = bool(self._admission.state.leaving.departures(cluster))
        if (victims or is_being_left) and (seen := self._seen(cluster)):
            work, counted = self._context.pipeline.work, int(self._estimates.by_estimators[self._fleet.rows[cluster]])
            if not is_being_left and counted < records.lacking(self._binding) <= seen.room((), work):
                return min(self._fit(free), counted)  # Its nodes have the room, so no victim is in the way.
            return min(self._fit(_after(free, victims)), seen.room(victims, work))
        victims = [each for each in victims if self._may_follow(each.binding, cluster)]
        if not (room := self._fit(_after(free, victims))):
            return 0
        row, (by_models, by_estimators, *_) = self._fleet.rows[cluster], self._estimates
        if by_estimators[row] < room and not self._may_be_full(cluster, free):
            # Something else is in the way, such as a quota in the member, and no victim changes that.
            room = int(by_estimators[row])
        fitting = int(min(by_models[row], by_estimators[row]))
        if victims and gaps.has_several_nodes(found := self._cluster(cluster)):
            # Nothing is evicted on the strength of room that may lie in pieces.
            is_modelled = found.model_nodes is not None and self._each.keys() - {"pods"} <= found.modelled_resources
            is_sure = by_estimators[row] < UNLIMITED or (is_modelled and not found.pools and by_models[row] < UNLIMITED)
            fitting = min(
                fitting, self._fit(free), fitting if is_sure else gaps.sure_to_fit_now(found, self._pods, free)
            )
        return min(room, self._on_nodes(cluster, fitting, free, victims)) if fitting < room else room

    def _seen(self, cluster: str) -> Seen | None:
        usage, priority = self._admission.usage, self._binding.priority

        def promising() -> list[str]:
            lowest = {
                name: min((it.priority for it in usage.running(name)), default=priority) for name in self.clusters
            }
            return sorted((name for name in lowest if usage.running(name)), key=lowest.__getitem__)

        return self._layouts.of(cluster, promising)

    def _may_follow(self, victim: Binding, cluster: str) -> bool:
        """Whether it is sure that the binding's pods can use the victim's nodes."""
        if victim.key not in self._follows:
            self._follows[victim.key] = gaps.may_follow(self._pods, victim.pods(1))
        return self._follows[victim.key] or gaps.may_follow_in(self._cluster(cluster), self._pods, victim.pods(1))

    def _cluster(self, name: str) -> Cluster:
        cluster = self._fleet.get(name)
        if cluster is None:
            raise ValueError(f"{name!r} is no cluster")
        return cluster

    def _fit(self, free: Amounts) -> int:
        return max(0, min([free[name] // amount for name, amount in self._each.items()] + [_PLENTY]))

    def _may_be_full(self, cluster: str, free: Amounts) -> bool:
        """Whether what is free is too little, or could lie on its nodes in pieces that are too small."""
        need, nodes = self._context.waiter.need, self._cluster(cluster).summary.nodes
        largest = {name: max(pod.amounts.get(name, 1) for pod in self._pods) for name in need}
        return any(free[name] < amount + nodes * (largest[name] - 1) for name, amount in need.items())

    def _on_nodes(self, cluster: str, fitting: int, free: Amounts, victims: Sequence[Victim]) -> int:
        """`fitting` is what the nodes can take now."""
        gone: list[Component] = [pod for each in victims for pod in each.binding.pods(each.replicas)]
        admission, lacking = self._admission, records.lacking(self._binding)
        if all(cluster not in each.by_cluster or each.waiter.key == self._binding.key for each in admission.claims):
            gone += [pod for each in admission.state.leaving.departures(cluster) for pod in each.pods]
        need = self._context.waiter.need
        scarce = [name for name in need if free[name] < need[name]] or [name for name in need if name != "pods"]
        found, everyone = self._cluster(cluster), len(gone)
        gone = [
            each
            for each in gone
            if gaps.may_follow(self._pods, [each]) or gaps.may_follow_in(found, self._pods, [each])
        ]
        if found.summary.nodes == 1 and self._fit(free) <= fitting and len(gone) == everyone:
            return _PLENTY
        scarce += gaps.may_run_short(found, gone, self._pods, scarce, lacking)
        # Over more nodes, the gaps may be spread so thin that many times as many victims would be needed.
        nodes = count if (count := gaps.nodes_for(found, self._pods)) <= _MOST_WASTE * lacking else 0
        return fitting + gaps.sure_to_fit(gone, self._pods, scarce, nodes)

    def _attempt(self, free: Ints) -> Attempt:
        cycle, context = self._cycle, self._context
        supposed = Supposition(free, free.tobytes())
        return context.pipeline.attempt(
            cycle.binding,
            cycle.placement,
            cycle.term,
            cycle.fleet,
            context.answers,
            thorough=True,
            supposed=supposed,
            suited_earlier=self._suited_earlier,
        )

    @functools.cached_property
    def _with_plenty(self) -> Attempt:
        return self._attempt(np.full(len(self._fleet), _PLENTY))

    @functools.cached_property
    def _holds(self) -> Mapping[str, Sequence[tuple[Amounts, bool]]]:
        """Each with whether it would go before this binding even if that had victims."""
        claims, waiter, found = self._admission.claims, self._context.waiter, dict[str, list[tuple[Amounts, bool]]]()
        passed = claims.passed_by(waiter)
        for record, other, by_cluster in claims:
            for name, workload in () if record.victims else passed.get(other.key, by_cluster).items():
                is_stronger = claims.is_outranked(waiter, other, has_victims=True)
                found.setdefault(name, []).append((demand(workload.components), is_stronger))
        return found

    @functools.cached_property
    def _estimates(self) -> _Estimates:
        probe, found = self._with_plenty, _Estimates(*np.full((4, len(self._fleet)), UNLIMITED))
        probe.run.estimate(probe.run, probe.cycle)
        hooks = {hook.plugin_name: hook for hook in self._context.pipeline.estimates.hooks}
        uses_models = "CustomizedClusterResourceModeling" in probe.run.gates
        for name, estimate in probe.trace.estimates:
            ceiling = estimate.replicas if estimate.ceiling is None else estimate.ceiling
            np.minimum(found.fixed, ceiling, out=found.fixed, where=np.not_equal(ceiling, outcomes.NO_OPINION))
            answered = estimate.replicas != outcomes.NO_OPINION
            if hooks[name].is_karmadas and not hooks[name].is_async:
                # Without a model it is the summary's count, which `room` works out anew.
                answered &= self._fleet.where(lambda each: uses_models and each.model_nodes is not None)
            if estimate.ceiling is not None:
                column = found.by_estimators if hooks[name].is_async else found.by_models
                np.minimum(column, estimate.replicas, out=column, where=answered)
        return found._replace(obtainable=obtaining.within_ceilings(probe.run, probe.cycle)) if self._grows else found


def _after(free: Amounts, victims: Sequence[Victim]) -> Amounts:
    return {name: amount + sum(each.amounts.get(name, 0) for each in victims) for name, amount in free.items()}
