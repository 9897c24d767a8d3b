"""Runs the scheduler's own decisions over a state, one binding after another, as it would after a start.

Nothing is reserved or bound. Without a what-if, capacity counts as it does for the scheduler: from the clusters'
status, less assumptions under the overcommit gate. A what-if runs on an overlay, in which each decision sees what
the earlier ones moved.
"""

import asyncio
import collections
import dataclasses
import datetime
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Protocol

import msgspec

from moorage.api import move as records
from moorage.api.binding import Binding, Key
from moorage.api.placement import Strategy
from moorage.decision import need, patches
from moorage.decision.decide import Decision, MoveWrite
from moorage.decision.decider import Decider
from moorage.fleet import division, supposed
from moorage.framework.answers import Answers
from moorage.framework.failures import Failure
from moorage.framework.hooks import Question
from moorage.framework.run import Restriction
from moorage.moves import goals
from moorage.moves import progress as move_progress
from moorage.moves.steps import Step
from moorage.preview.input.manifests import Finding, Findings
from moorage.preview.plan import labels, loads, queues, wording
from moorage.preview.plan import state as states
from moorage.preview.plan.lookup import some
from moorage.preview.plan.results import Plan, Planned
from moorage.preview.plan.scenario import Scenario
from moorage.preview.plan.state import Entry, State
from moorage.writes import claims

_ASKED_AT_ONCE = 32
_MOST_RETRIES = 4
# No UID at all breaks ties one way; this one breaks them the other way.
_OPPOSITE_UID = next(uid for uid in "01" if division.ties_favour_greater_name(uid))
# A plugin's order of ties has no opposite. These all break a tie of two alike once in 256 times.
_SOME_UIDS = "01234567"


class Observer(Protocol):
    """Looks at bindings as they are decided, which is the only time when the fleet is as their decision saw it."""

    only: Key | None
    """The one binding that it follows; None for all."""

    def follows(self, key: Key) -> bool: ...

    async def look_at(self, outcome: Planned, decision: Decision | None, decider: Decider) -> None: ...


class Planner:
    def __init__(
        self,
        state: State,
        scenario: Scenario,
        decider: Decider,
        *,
        explainer: Observer | None = None,
        progress: Callable[[int, int], None] = lambda _done, _total: None,
    ) -> None:
        self._state, self._scenario, self._decider = state, scenario, decider
        self._explainer, self._progress = explainer, progress
        self._is_what_if = bool(scenario.summary)
        self._shifts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        self._releases = 0
        """How often capacity has been given back on a cluster that can use it."""
        self._answers: dict[Key, Answers] = {}
        self._has_waited = False
        self._ties: dict[Key, Finding] = {}
        self._counted: dict[Key, tuple[Binding, Mapping[str, int]]] = {}
        """What the loads have of each binding, where that is no longer what it runs now."""
        self._pending: dict[Key, Entry] = {}
        self._entries: dict[Key, Entry] = dict(state.entries)
        self._preemptors: dict[Key, Key] = {}

    async def run(self, findings: Findings, now: datetime.datetime) -> Plan:
        decider, scenario, entries = self._decider, self._scenario, dict(self._state.entries)
        self._now = now
        for cluster in self._state.clusters.values():
            decider.clusters.put(cluster)
        if decider.sharing:
            decider.sharing.now, decider.sharing.skips_delays = now.timestamp, True
            for entry in entries.values():
                decider.bindings.put(entry.running)
        used_before = queues.uses(decider.sharing)
        for entry in entries.values():
            decider.bindings.put(entry.binding)
        decider.metadata.objects, decider.metadata.why_absent = dict(self._state.metadata), labels.WHY_ABSENT
        await decider.start()
        placed_first = 0
        if self._is_what_if:
            self._decider = decider = decider.overlay()
            placed_first = await self._place_new(entries, now)
            used_before = queues.uses(decider.sharing)
        clusters = dict(decider.clusters.clusters)
        if self._is_what_if:
            for name in scenario.out:
                # Whatever the plugins and tolerations, nothing is placed on a cluster that is being deleted.
                decider.clusters.put(msgspec.structs.replace(clusters[name], terminating=True))
            entries = {key: self._store(scenario.apply(entry, now)) for key, entry in entries.items()}
        outcomes = await self._decide_all(list(entries.values()), self._explainer)
        in_order = [outcomes[key] for key in entries if key in outcomes]
        before: collections.Counter[str] = collections.Counter()
        after: collections.Counter[str] = collections.Counter()
        for outcome in in_order:
            before.update(outcome.before)
            after.update(outcome.after)
        by_cluster = []
        for name, cluster in clusters.items():
            usage = loads.usage(cluster, self._shifts[name], is_out=name in scenario.out)
            by_cluster.append(loads.Load(cluster, scenario.out.get(name, ""), before[name], after[name], usage))
        notices = [*findings.notices, *self._ties.values()]
        return Plan(
            in_order, by_cluster, scenario, placed_first, notices, now, queues.loads(decider.sharing, used_before)
        )

    async def _place_new(self, entries: dict[Key, Entry], now: datetime.datetime) -> int:
        """Give a what-if something to move, by first placing the bindings that have never been decided."""
        new = [entry for entry in entries.values() if not entry.binding.targets and entry.binding.scheduled is None]
        outcomes = (await self._decide_all(new, None)).values()
        placed = [outcome for outcome in outcomes if outcome.after and not outcome.before]
        for outcome in (each for each in outcomes if each.after or each.before):
            binding = states.decode_binding(body := outcome.written(now))
            entries[binding.key] = self._store(Entry(body, binding, binding, outcome.entry.is_derived))
        self._shifts.clear()
        self._counted.clear()
        self._preemptors.clear()
        return len(placed)

    def _store(self, entry: Entry) -> Entry:
        self._entries[entry.binding.key] = entry
        self._decider.bindings.put(entry.binding)
        self._decider.bindings.forget_intent(entry.binding.key)
        return entry

    async def _decide_all(self, entries: list[Entry], explainer: Observer | None) -> dict[Key, Planned]:
        entries.sort(key=self._queue_order)
        outcomes: dict[Key, Planned] = {}
        releases = self._releases
        # Otherwise one decision changes nothing that the next is asked about, and none undoes an earlier one.
        is_plain = not self._is_what_if and not self._decider.sharing
        if self._decider.sharing:
            self._decider.sharing.recover()
        for done, entry in enumerate(self._in_turn(entries)):
            self._progress(min(done, len(entries)), len(entries))
            key = entry.binding.key
            if self._has_waited and not self._answers and is_plain and self._decides(entry):
                await self._ask_ahead((entries[at] for at in range(done, len(entries))), explainer)
            outcomes[key] = await self._decide(entry, explainer)
            if explainer and explainer.only == key and is_plain:
                break
        # The scheduler wakes a waiting binding when a cluster reports more room.
        for _ in range(_MOST_RETRIES):
            if releases == self._releases:
                break
            releases = self._releases
            failed = [
                each.entry
                for each in outcomes.values()
                # One that is partly placed would find its own new pods in the way.
                if each.report and each.failure and not each.failure.is_fault and not each.report.is_partial
            ]
            for entry in self._in_turn(failed):
                outcomes[entry.binding.key] = await self._decide(entry, explainer)
        return outcomes

    def _in_turn(self, entries: list[Entry]) -> Iterator[Entry]:
        """With queues or preemption, those that lack replicas come last and in their own order; victims come again."""
        if not (sharing := self._decider.sharing):
            yield from entries
            return
        pending = self._pending = {entry.binding.key: entry for entry in entries}
        while pending:
            yield from map(pending.pop, [key for key in pending if not sharing.line.get(key)])
            for waiter in sharing.line.in_order(sharing.rank, lambda waiter: waiter.key in pending):
                yield pending.pop(waiter.key)

    def _queue_order(self, entry: Entry) -> tuple[float, ...]:
        profile = self._decider.profiles.get(entry.binding.scheduler_name)
        return profile.queue_order(entry.binding) if profile else ()

    def _need(self, entry: Entry) -> need.Need:
        found = self._decider.assess(entry.binding)
        is_evicted = found in (need.Need.SETTLED, need.Need.REPLICAS_CHANGED, need.Need.FOLLOWS_FLEET)
        return need.Need.TARGET_LEAVING if is_evicted and self._scenario.evicts(entry) else found

    def _decides(self, entry: Entry) -> bool:
        return self._decider.serves(entry.binding) and self._need(entry).decides

    async def _ask_ahead(self, coming: Iterable[Entry], explainer: Observer | None) -> None:
        """Gather async hooks' answers for the next bindings at once. Nothing changes meanwhile, so a plan repeats."""
        bindings = [entry.binding for entry in itertools.islice(filter(self._decides, coming), _ASKED_AT_ONCE)]
        self._answers = {binding.key: Answers() for binding in bindings}
        self._has_waited = False
        await asyncio.gather(*(self._run(binding, self._answers[binding.key], explainer) for binding in bindings))

    async def _run(self, binding: Binding, given: Answers, explainer: Observer | None) -> Decision:
        tracing = explainer is not None and explainer.follows(binding.key)
        return await self._decider.decide(binding, tracing=tracing, ask=self._ask, given=given)

    async def _step(self, binding: Binding, given: Answers, explainer: Observer | None) -> Step:
        async def decide(
            binding: Binding, *, restriction: Restriction | None = None, with_capacity: bool = False
        ) -> Decision:
            return await self._decider.decide(
                binding,
                tracing=explainer is not None and explainer.follows(binding.key),
                ask=self._ask,
                given=None if restriction or with_capacity else given,
                restriction=restriction,
                with_capacity=with_capacity,
                contend="evict",
            )

        # However old the input is, a move in it has not run out of time.
        move = records.under_way(binding)
        return await goals.next_step(self._decider, binding, lambda: move.since if move else self._now, decide)

    async def _ask(self, question: Question) -> None:
        self._has_waited = True
        await question.ask()

    async def _decide(self, entry: Entry, explainer: Observer | None) -> Planned:
        binding, found, decision = entry.binding, self._need(entry), None
        if found is need.Need.SETTLED and self._decider.serves(binding):
            was_woken = binding.key in self._state.relabelled
            found = await self._decider.recheck(binding, was_woken=was_woken, ask=self._ask)
        if not self._decider.serves(binding) or found in (need.Need.DELETING, need.Need.NO_PLACEMENT):
            outcome = self._ignore(entry, self._why_ignored(binding, found))
        elif found is need.Need.FINISHED:
            outcome = Planned(entry, found.value)
        elif not found.decides:
            outcome = Planned(entry, found.value, patches.Report.of_settled(binding, self._decider.clusters.current()))
        else:
            given = self._answers.pop(binding.key, Answers())
            step = await self._step(binding, given, explainer)
            decision, outcome = step.decided, self._with_claim(_planned(entry, found.value, step), step.decision)
        if explainer and explainer.follows(binding.key):
            await explainer.look_at(outcome, decision, self._decider)
        if decision and entry.is_derived and not binding.resource.uid:
            await self._check_for_tie(decision, given)
        self._count(outcome)
        return outcome

    def _with_claim(self, outcome: Planned, decision: Decision) -> Planned:
        """A preemption is shown by where it ends."""
        sharing, claim, binding = self._decider.sharing, decision.claim, outcome.binding
        if preemptor := self._preemptors.get(binding.key):
            outcome = dataclasses.replace(
                outcome, cause="it is preempted", preemption=f"It is preempted by {preemptor}."
            )
        if not (sharing and claim):
            return outcome
        sharing.intend(binding.key, claim.record)
        if not claim.evictions or claim.targets is None:
            return outcome
        for each in claim.evictions:
            key, patch = each.binding.key, claims.eviction_patch(each.binding, each, binding)
            patch["spec"].pop(patches.TASKS, None)
            self._pending[key] = victim = self._store(self._entries[key].patched(patch))
            self._preemptors[key] = binding.key
            self._count(Planned(victim, ""), frees_room=True)
        victims = [f"{each.binding.key} on {wording.targets(each.lost)}" for each in claim.evictions]
        preemption = " ".join(filter(None, (outcome.preemption, f"It preempts {some(victims, 5)}.")))
        report = patches.Report(term=claim.term, stamp=True)
        return dataclasses.replace(outcome, report=report, decided=claim.targets, obstacles=(), preemption=preemption)

    def _ignore(self, entry: Entry, cause: str) -> Planned:
        if not self._scenario.evicts(entry) or entry.binding.deleting:
            return Planned(entry, cause)
        message = f"It loses clusters and this scheduler does not replace them: {cause}."
        return Planned(entry, cause, obstacles=[message], stranded=Failure("NotScheduled", message))

    def _why_ignored(self, binding: Binding, found: need.Need) -> str:
        if found in (need.Need.DELETING, need.Need.NO_PLACEMENT):
            return str(found.value)
        if binding.scheduler_name not in self._decider.profiles:
            return f"it names the scheduler {binding.scheduler_name}"
        return "its scheduling is suspended" if binding.suspended else "it has no policy's permanent-id label"

    async def _check_for_tie(self, decision: Decision, given: Answers) -> None:
        binding = decision.binding
        if decision.failure or not binding.placement or binding.placement.strategy is Strategy.DUPLICATED:
            return
        for uid in (_OPPOSITE_UID,) if decision.attempts[-1].run.tie_order is None else _SOME_UIDS:
            resource = msgspec.structs.replace(binding.resource, uid=uid)
            other = await self._run(msgspec.structs.replace(binding, resource=resource), given, None)
            if other.targets and other.targets != decision.targets:
                message = "a tie depends on the workload's UID, which does not exist yet; it may instead start on"
                finding = Finding(f"{message} {wording.targets(other.targets)}", subject=str(binding.key))
                self._ties[binding.key] = finding
                return

    def _count(self, outcome: Planned, *, frees_room: bool = False) -> None:
        """Let the loads and the later decisions know of an outcome."""
        decider, binding, running = self._decider, outcome.binding, outcome.entry.running
        old, old_targets = self._counted.get(binding.key, (running, running.targets))
        self._counted[binding.key] = binding, outcome.after
        # An assumption cannot give capacity back. But estimators see real nodes, and learn of moves in no other way.
        moves_pods = self._is_what_if and not decider.has_estimators
        if outcome.decided is not None and moves_pods:
            decider.bindings.intend(binding.key, outcome.decided)
        elif outcome.decided is not None and self._is_what_if:
            decider.suppose(binding, outcome.decided)
        elif outcome.decided is not None:
            decider.assume(binding, outcome.decided, is_partial=outcome.failure is not None)
        for name, leaving, coming in loads.pod_changes(old, old_targets, binding, outcome.after):
            self._shifts[name].update(supposed.net_demand(leaving, coming))
            if (
                (moves_pods or frees_room)
                and (cluster := decider.clusters.clusters.get(name))
                and not cluster.terminating
            ):
                self._releases += bool(leaving)
                decider.clusters.put(supposed.with_pods_moved(cluster, leaving, coming))


def _planned(entry: Entry, cause: str, step: Step) -> Planned:
    """A move is shown by where it ends."""
    decision, move, report = step.decision, step.move, step.report or patches.Report()
    obstacles = _obstacles(step.decided or decision) or ([report.failure.message] if report.failure else [])
    targets, write, how = decision.targets, decision.move, step.warning[1] if step.warning else ""
    if move and move.goal is not None:
        targets = move.goal
        if move.state == "Moving":
            write = MoveWrite({records.MOVE: None, records.REQUEST: None})
            report = patches.Report(report.failure, move.term, stamp=True)
    if move and not how:
        how = move_progress.manner(entry.binding, move)
    return Planned(entry, cause, report, targets, obstacles, components=decision.components, move=how, move_write=write)


def _obstacles(decision: Decision) -> list[str]:
    """A sentence for each affinity term that failed; nothing for a success."""
    if decision.failure is None:
        return []
    remark = decision.failure.remark
    sentences = [
        (f"Term {each.cycle.term.name}: " if each.cycle.term else "") + each.failure.plain(with_best_cluster=True)
        for each in decision.attempts
        if each.failure
    ]
    return [*sentences, *([remark] if remark else [])] if sentences else [decision.failure.message]
