"""Makes a plan: what the scheduler would do with a state after a start, and the answers to further questions."""

import collections
import datetime
from collections.abc import Mapping, Sequence

from moorage.api.cluster import Cluster, with_inventory
from moorage.decision.decider import Decider
from moorage.optimize.saving import Prices
from moorage.preview.input.manifests import Finding, Findings
from moorage.preview.plan import (
    conditions,
    deletions,
    dependencies,
    in_members,
    loads,
    nodes,
    optimizing,
    queues,
    workloads,
)
from moorage.preview.plan.loads import Load
from moorage.preview.plan.quotas import Quotas
from moorage.preview.plan.results import Plan, Planned
from moorage.preview.plan.rounds import Observer, Progress, Round, no_progress
from moorage.preview.plan.scenario import Scenario
from moorage.preview.plan.state import State


async def start(decider: Decider, state: State, now: datetime.datetime) -> queues.Uses:
    """Put a state into a new decider. Returns what the queues use before the input is applied."""
    decider.preview_at(now)
    for name, cluster in state.clusters.items():
        if decider.estimators:
            decider.estimators.put_cluster(name, cluster.sync_mode)
    declared = {name: each.pools for name, each in state.clusters.items()}
    seen = await decider.estimators.inventories(declared) if decider.estimators and decider.sees_nodes else {}
    for name, cluster in state.clusters.items():
        decider.clusters.put(with_inventory(cluster, found) if (found := seen.get(name)) else cluster)
    workloads.store_of(state.workloads_before, workloads.store_of(state.workloads, decider.workloads))
    deleted = [each.binding for each in state.deletions if each.binding]
    if decider.admission:
        for binding in (*(entry.running for entry in state.entries.values()), *deleted):
            decider.bindings.put(binding)
        for record in state.recent:
            decider.admission.past.load(record)
    used_before = queues.uses(decider.admission)
    for reference in state.workloads_before.objects.keys() & state.workloads.objects.keys():
        decider.workloads.set(reference, state.workloads.objects[reference])
    for binding in deleted:
        decider.bindings.remove(binding.key)
    for entry in state.entries.values():
        decider.bindings.put(entry.binding)
    await decider.start()
    return used_before


class Planner:
    def __init__(
        self,
        state: State,
        scenario: Scenario,
        decider: Decider,
        *,
        explainer: Observer | None = None,
        progress: Progress = no_progress,
        prices: Prices | None = None,
    ) -> None:
        self._prices = prices or {}
        self._state, self._scenario, self._decider = state, scenario, decider
        self._explainer, self._progress = explainer, progress

    async def run(self, findings: Findings, now: datetime.datetime) -> Plan:
        state, scenario = self._state, self._scenario
        used_before = await start(self._decider, state, now)
        decider = self._decider
        deleted = [deletions.judged(each, decider.check) for each in state.deletions]
        running = [*(each.running for each in state.entries.values()), *filter(None, (it.binding for it in deleted))]
        quotas, clusters = Quotas(state.quotas, running), dict(decider.clusters.clusters)
        round_ = self.round = Round(decider, dict(state.entries), quotas, relabelled=state.relabelled)
        round_.release(deleted)
        placed_first = 0
        if scenario.summary:
            placed_first = await self._place_new()
            used_before, clusters = queues.uses(decider.admission), dict(decider.clusters.clusters)
        entries = round_.suppose(scenario, state.entries) if scenario.summary else state.entries.values()
        outcomes = await round_.decide(entries, self._explainer, self._progress)
        optimization = None
        if scenario.optimize:
            optimization = await optimizing.run(round_, scenario.optimize, self._prices, outcomes, self._explainer)
        in_order = [outcomes[key] for key in state.entries if key in outcomes]
        notices = [*findings.notices, *round_.notices.values(), *conditions.notices(in_order, state, scenario, decider)]
        notices += map(Finding, queues.warnings(decider.admission, clusters.values()))
        notices += nodes.faults(state.clusters.values() if decider.sees_nodes else ())
        if decider.reserve and not decider.reserve.losses:
            notices.append(Finding(f"--survive: no cluster has a {decider.reserve.terms.survive}, so no room is kept"))
        followers = dependencies.find(state, outcomes)
        notices += in_members.notices(state, in_order, followers)
        return Plan(
            in_order,
            self._loads(clusters, in_order),
            scenario,
            placed_first,
            notices,
            now,
            queues.loads(decider.admission, used_before),
            followers,
            deleted,
            optimization,
        )

    async def _place_new(self) -> int:
        """Give a what-if something to move, by first placing the bindings that have never been decided."""
        entries = self._state.entries.values()
        new = [entry for entry in entries if not entry.binding.targets and entry.binding.scheduled is None]
        outcomes = (await self.round.decide(new, progress=self._progress)).values()
        self.round.settle(each for each in outcomes if each.after or each.before)
        return sum(bool(each.after and not each.before) for each in outcomes)

    def _loads(self, clusters: Mapping[str, Cluster], outcomes: Sequence[Planned]) -> list[Load]:
        before: collections.Counter[str] = collections.Counter()
        after: collections.Counter[str] = collections.Counter()
        for deletion in () if self._scenario.summary else self._state.deletions:
            before.update(deletion.freed)
        for outcome in outcomes:
            before.update(outcome.ran.replicas(clusters))
            after.update(outcome.runs.replicas(clusters))
        out, shifts = self._scenario.out, self.round.shifts
        return [
            Load(
                cluster,
                out.get(name, ""),
                before[name],
                after[name],
                loads.usage(cluster, shifts[name], is_out=name in out, grows=self._decider.sees_nodes),
            )
            for name, cluster in clusters.items()
        ]
