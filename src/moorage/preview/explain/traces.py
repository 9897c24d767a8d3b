"""Reads one attempt's trace into rows and sentences. It reports what the plugins answered, and decides nothing."""

import functools
from collections.abc import Iterator, Mapping

import numpy as np

from moorage import placing
from moorage.api.cluster import Cluster
from moorage.api.placement import Placement, Strategy
from moorage.decision.rules import NODE_POOLS
from moorage.decision.violations import CAPACITY
from moorage.framework import refusals
from moorage.framework.bounds import UNLIMITED
from moorage.framework.candidates import Candidates
from moorage.framework.cycle import Cycle
from moorage.framework.outcomes import NO_OPINION
from moorage.framework.pipeline import Attempt
from moorage.preview.explain.explanation import Assignment, ClusterRow, Room, Score, Term, Verdict
from moorage.preview.plan import pools, wording
from moorage.state.arrays import Ints, Mask

_VERDICTS = ("placed", "selected", "feasible", "refused")


def read(attempt: Attempt, out: Mapping[str, str]) -> Term:
    """`out` names the clusters that a what-if has taken away."""
    cycle, trace = attempt.cycle, attempt.trace
    rows = [*_Survivors(attempt).rows(), *_refused(attempt, out)]
    for row in rows if attempt.run.counts_pools else ():
        if cycle.fleet.pools and (cluster := cycle.fleet.get(row.name)):
            row.pools = list(pools.of(cluster, cycle.fleet.pools.choosy.on(row.name)))
    return Term(
        name=cycle.term.name if cycle.term else None,
        outcome="failed" if attempt.failure else "placed",
        message=attempt.failure.message if attempt.failure else wording.targets(attempt.targets or {}),
        obstacle=attempt.failure.plain(with_best_cluster=False) if attempt.failure else "",
        clusters=sorted(rows, key=lambda row: _VERDICTS.index(row.verdict)),
        selection=_selection(attempt),
        division=_division(attempt),
        assignments=[Assignment(plugin=hook.plugin_name, targets=dict(targets)) for hook, targets in trace.assignments],
        notes=[*trace.notes, *(f"warning {notice.reason}: {notice.message}" for notice in trace.notices)],
    )


def _refused(attempt: Attempt, out: Mapping[str, str]) -> Iterator[ClusterRow]:
    fleet, held = attempt.cycle.fleet, attempt.cycle.binding.targets
    affinities = attempt.cycle.affinities
    for plugin, refusal, dropped in refusals.first(attempt.run, attempt.cycle):
        general = refusal.reason.removeprefix("cluster(s) ")
        is_by_affinity = bool(affinities) and np.array_equal(refusal.clusters, unmatched(attempt.cycle))
        for cluster in fleet.at(dropped):
            rule = affinities[-1].unmet(cluster, fleet.karmada)[-1] if is_by_affinity else general
            yield ClusterRow(
                name=cluster.name,
                verdict="refused",
                filter=plugin,
                reason=refusals.reason_for(refusal, cluster),
                rule=rule,
                held=held.get(cluster.name),
            )
    for cluster in fleet:
        if cluster.terminating:
            reason = f"{out[cluster.name]} in this what-if" if cluster.name in out else "is being deleted"
            yield ClusterRow(name=cluster.name, verdict="refused", reason=reason, held=held.get(cluster.name))


def unmatched(cycle: Cycle) -> Mask:
    """The clusters that match none of the affinities in force."""
    mask = np.full(len(cycle.fleet), bool(cycle.affinities))
    for affinity in cycle.affinities:
        mask &= ~cycle.fleet.matching(affinity)
    return mask


class _Survivors:
    """The clusters that passed every filter."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._cycle, self._trace = attempt, attempt.cycle, attempt.trace
        self._targets = attempt.targets or {}
        assigners = (hook for hook, _ in reversed(attempt.trace.assignments))
        self._other_assigner = next((hook.plugin_name for hook in assigners if not hook.is_karmadas), None)
        is_weighted = self._cycle.binding.is_counted and self._cycle.placement.strategy is Strategy.STATIC_WEIGHT
        selected = attempt.selected
        self._weights = placing.static_weights(self._cycle, selected) if is_weighted and selected else None
        self._adds_nothing = not self._cycle.binding.is_fresh and all(
            replicas <= self._cycle.binding.targets.get(name, 0) for name, replicas in self._targets.items()
        )
        self._last_tier = self._cycle.tier[self._cycle.fleet.named(self._targets)].max(initial=0)

    def rows(self) -> Iterator[ClusterRow]:
        cycle = self._cycle
        if not cycle.feasible.any():
            return
        ranked = Candidates(cycle, ranked=cycle.feasible)
        for rank, (row, cluster) in enumerate(zip(ranked.rows.tolist(), ranked.clusters, strict=True), start=1):
            verdict, reason = self._verdict(cluster, row)
            yield ClusterRow(
                name=cluster.name,
                verdict=verdict,
                reason=reason,
                held=cycle.binding.targets.get(cluster.name),
                replicas=self._targets.get(cluster.name),
                rank=rank,
                score=int(cycle.score[row]),
                scores=[
                    Score(plugin=hook.plugin_name, score=int(values[row]), weight=hook.weight)
                    for hook, values in self._trace.scores
                ],
                room=self._room(cluster, row),
            )

    @functools.cached_property
    def _obtainable(self) -> Ints:
        return self._cycle.obtainable

    def _room(self, cluster: Cluster, row: int) -> Room | None:
        answers = {plugin: int(estimate.replicas[row]) for plugin, estimate in self._trace.estimates}
        answers = {plugin: answer for plugin, answer in answers.items() if answer != NO_OPINION}
        for bound in (CAPACITY, NODE_POOLS):
            if answers.get(bound, 0) >= min((n for name, n in answers.items() if name != bound), default=UNLIMITED):
                answers.pop(bound, None)  # It only sets an upper bound, which is no news until it is reached.
        if not answers:
            return None
        limit = self._cycle.limit(cluster)
        existing = self._attempt.run.existing
        free = int((self._cycle.free if existing is None else existing)[row])
        return Room(
            replicas=free,
            obtainable=int(self._cycle.free[row] + self._obtainable[row]) - free,
            estimator=min(answers, key=answers.__getitem__),
            resource=limit.resource,
            detail=limit.detail,
            answers=answers,
        )

    def _verdict(self, cluster: Cluster, row: int) -> tuple[Verdict, str]:
        selected = self._attempt.selected
        if selected is None and cluster.name in self._targets:
            return "placed", "the goal of its move"
        if selected is None:
            return "feasible", "not in the goal of its move" if self._targets else ""
        if not selected.mask[row]:
            return "feasible", self._why_not_selected(cluster, selected)
        if cluster.name in self._targets:
            tier = int(self._cycle.tier[row])
            weight = "" if self._weights is None else f"weight {self._weights[row]}"
            return "placed", weight or (f"overflow tier {tier}" if tier else "")
        return "selected", "" if self._attempt.failure else self._why_none(row)

    def _why_not_selected(self, cluster: Cluster, selected: Candidates) -> str:
        if (selector := self._trace.selector) and not selector.is_karmadas:
            return f"by {selector.plugin_name}"
        its_region = self._cycle.fleet.by_field("region").get(cluster.region)
        if self._cycle.placement.spread_by("region") and (its_region is None or not selected.mask[its_region].any()):
            return "region not chosen"
        return "outranked"

    def _why_none(self, row: int) -> str:
        cycle = self._cycle
        if self._other_assigner:
            return f"given none by {self._other_assigner}"
        if not cycle.binding.replicas:
            return "no replicas"
        if cycle.is_bounded and not cycle.room[row]:
            return "no room" if cycle.most[row] else "limited to 0"
        if self._weights is not None:
            return f"weight {self._weights[row]}, rounds to 0" if self._weights[row] else "no weight"
        if cycle.tier[row] > self._last_tier:
            return "overflow not needed"
        if not cycle.free[row] and not cycle.held[row]:
            return "no room"
        if self._adds_nothing and not cycle.held[row]:
            return "nothing to add"
        if cycle.preference is not None and cycle.preference[row] < cycle.preference[cycle.feasible].max():
            return "others score higher"
        return "not needed" if cycle.placement.strategy is Strategy.AGGREGATED else "share rounds to 0"


def _selection(attempt: Attempt) -> str:
    if attempt.selected is None or attempt.trace.selector is None:
        return ""
    feasible, selected = int(attempt.cycle.feasible.sum()), len(attempt.selected)
    passed = wording.count(feasible, "cluster")
    sentence = f"{passed} passed the filters, and {attempt.trace.selector.plugin_name} selected {selected:,}"
    constraints = _constraints(attempt.cycle.placement)
    return f"{sentence}; the policy spreads over {constraints}." if constraints else f"{sentence}."


def _constraints(placement: Placement) -> str:
    phrases = []
    for each in placement.spread_constraints:
        least, most, noun = each.min_groups, each.max_groups, each.field or f"{each.label} value"
        bounds = "" if least == most else f"{least} to " if most else "at least "
        phrases.append(bounds + wording.count(most or least, noun))
    return " and ".join(phrases)


def _division(attempt: Attempt) -> str:
    binding, strategy = attempt.cycle.binding, attempt.cycle.placement.strategy
    how = wording.STRATEGIES[strategy if binding.is_counted else Strategy.DUPLICATED]
    return " ".join(
        f"{hook.plugin_name} {'changed that to' if number else 'gave'} {wording.targets(targets)}"
        + (f": {how}." if hook.is_karmadas else ".")
        for number, (hook, targets) in enumerate(attempt.trace.assignments)
    )
