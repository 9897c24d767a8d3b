"""Runs the scheduler's own decisions over some bindings, one after another, and counts what they move.

Nothing is reserved or bound. Unless a round `counts_room`, capacity counts as it does for the scheduler: from the
clusters' status, less assumptions under the overcommit gate. One that does runs on an overlay, in which each decision
sees what the earlier ones moved.
"""

import asyncio
import collections
import dataclasses
import datetime
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, MutableMapping
from typing import Protocol

import msgspec

from moorage.api import move as records
from moorage.api import spread
from moorage.api.binding import Binding, Key
from moorage.api.placement import Strategy
from moorage.decision import need, patches, rules, settled
from moorage.decision.decide import Decision, MoveWrite
from moorage.decision.decider import Contend, Decider
from moorage.decision.sharing.state import QUOTA_EXCEEDED
from moorage.fleet import division, supposed
from moorage.framework.answers import Answers
from moorage.framework.failures import Failure
from moorage.framework.hooks import Question
from moorage.framework.run import Restriction
from moorage.moves import goals
from moorage.moves import progress as move_progress
from moorage.moves.steps import Step
from moorage.preview.input.manifests import Finding, some
from moorage.preview.plan import dependencies, draining, loads, wording
from moorage.preview.plan.loads import Running
from moorage.preview.plan.quotas import Quotas
from moorage.preview.plan.results import Planned
from moorage.preview.plan.scenario import Scenario
from moorage.preview.plan.state import Entry
from moorage.safety import threats
from moorage.writes import claims

_ASKED_AT_ONCE = 32
_MOST_RETRIES = 4
_TOLD = (threats.WOULD_LOSE, threats.LOSS_ACCEPTED, spread.UNMET)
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


Progress = Callable[[int, int], None]


def no_progress(_done: int, _total: int) -> None:
    pass


class Round:
    """`decider` holds the bindings of `entries`, and both change as the round goes on."""

    def __init__(
        self,
        decider: Decider,
        entries: MutableMapping[Key, Entry],
        quotas: Quotas,
        now: datetime.datetime,
        *,
        counts_room: bool,
        relabelled: frozenset[Key] = frozenset(),
        contend: Contend = "evict",
    ) -> None:
        self.decider, self.entries, self.quotas = decider, entries, quotas
        self._now, self._counts_room, self._relabelled = now, counts_room, relabelled
        self._contend: Contend = contend
        self.shifts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        """How much more of each resource is used on each cluster."""
        self.notices: dict[Hashable, Finding] = {}
        self._scenario = Scenario()
        self._room_releases = 0
        """How often capacity has been given back on a cluster that can use it."""
        self._answers: dict[Key, Answers] = {}
        self._has_waited = False
        self._counted: dict[Key, Running] = {}
        """What the shifts have of each binding, where that is no longer what it runs now."""
        self._pending: dict[Key, Entry] = {}
        self._preemptors: dict[Key, Key] = {}
        self._of_drain: dict[Key, draining.Verdict] = {}

    def fork(self) -> "Round":
        """A round that goes on from here, and leaves this one as it is but for its notices."""
        other = Round(self.decider.overlay(), dict(self.entries), self.quotas.copy(), self._now, counts_room=True)
        other.notices = self.notices
        return other

    def suppose(self, scenario: Scenario, among: Iterable[Key]) -> list[Entry]:
        """Make a what-if's changes to the clusters, and to these bindings."""
        self._scenario, clusters = scenario, self.decider.clusters
        among, drained = list(among), [name for name, how in scenario.out.items() if how == "drained"]
        for key in among if drained else ():
            if (verdict := draining.judge(self.entries[key].binding, drained, self.decider.check)).words:
                self._of_drain[key] = verdict
        if drained:
            self.decider.rules -= {rules.BEND}  # A drain waits, where a failover makes do.
        for name in scenario.out:
            # Whatever the plugins and tolerations, nothing is placed on a cluster that is being deleted.
            clusters.put(msgspec.structs.replace(clusters.clusters[name], terminating=True))
        staying = {key: each.staying for key, each in self._of_drain.items()}
        return [self._store(scenario.apply(self.entries[key], self._now, staying.get(key, ()))) for key in among]

    def settle(self, outcomes: Iterable[Planned]) -> None:
        """Take these outcomes as what runs, and count shifts from there."""
        for outcome in outcomes:
            self._store(outcome.entry.applied(outcome.written(self._now)))
        self.shifts = collections.defaultdict(collections.Counter)
        self._counted.clear()
        self._preemptors.clear()

    @property
    def _releases(self) -> int:
        return self._room_releases + self.quotas.releases

    def _store(self, entry: Entry) -> Entry:
        self.entries[entry.binding.key] = entry
        self.decider.bindings.put(entry.binding)
        self.decider.bindings.forget_intent(entry.binding.key)
        return entry

    async def decide(
        self, entries: Iterable[Entry], explainer: Observer | None = None, progress: Progress = no_progress
    ) -> dict[Key, Planned]:
        entries = sorted(entries, key=self._queue_order)
        outcomes: dict[Key, Planned] = {}
        releases = self._releases
        # Otherwise one decision changes nothing that the next is asked about, and none undoes an earlier one.
        is_plain = not self._counts_room and not self.decider.sharing
        if self.decider.sharing:
            self.decider.sharing.recover()
        for done, entry in enumerate(self._in_turn(entries)):
            progress(min(done, len(entries)), len(entries))
            key = entry.binding.key
            if self._has_waited and not self._answers and is_plain and self._decides(entry):
                await self._ask_ahead((entries[at] for at in range(done, len(entries))), explainer)
            outcomes[key] = await self._decide(entry, explainer)
            if explainer and explainer.only == key and is_plain and outcomes[key].is_final:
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
        if not (sharing := self.decider.sharing):
            yield from entries
            return
        pending = self._pending = {entry.binding.key: entry for entry in entries}
        while pending:
            yield from map(pending.pop, [key for key in pending if not sharing.line.get(key)])
            for waiter in sharing.line.in_order(sharing.rank, lambda waiter: waiter.key in pending):
                yield pending.pop(waiter.key)

    def _queue_order(self, entry: Entry) -> tuple[float, ...]:
        profile = self.decider.profiles.get(entry.binding.scheduler_name)
        return profile.queue_order(entry.binding) if profile else ()

    def _need(self, entry: Entry) -> need.Need:
        found = self.decider.assess(entry.binding)
        is_evicted = found in (need.Need.SETTLED, need.Need.REPLICAS_CHANGED, need.Need.FOLLOWS_FLEET)
        return need.Need.TARGET_LEAVING if is_evicted and self._scenario.evicts(entry) else found

    def _decides(self, entry: Entry) -> bool:
        return self.decider.serves(entry.binding) and self._need(entry).decides

    async def _ask_ahead(self, coming: Iterable[Entry], explainer: Observer | None) -> None:
        """Gather async hooks' answers for the next bindings at once. Nothing changes meanwhile, so a plan repeats."""
        bindings = [entry.binding for entry in itertools.islice(filter(self._decides, coming), _ASKED_AT_ONCE)]
        self._answers = {binding.key: Answers() for binding in bindings}
        self._has_waited = False
        await asyncio.gather(*(self._run(binding, self._answers[binding.key], explainer) for binding in bindings))

    async def _run(self, binding: Binding, given: Answers, explainer: Observer | None) -> Decision:
        tracing = explainer is not None and explainer.follows(binding.key)
        return await self.decider.decide(binding, tracing=tracing, ask=self._ask, given=given)

    async def _step(self, binding: Binding, given: Answers, explainer: Observer | None) -> Step:
        async def decide(
            binding: Binding, *, restriction: Restriction | None = None, with_capacity: bool = False
        ) -> Decision:
            return await self.decider.decide(
                binding,
                tracing=explainer is not None and explainer.follows(binding.key),
                ask=self._ask,
                given=None if restriction or with_capacity else given,
                restriction=restriction,
                with_capacity=with_capacity,
                contend=self._contend,
            )

        # However old the input is, a move in it has not run out of time.
        move = records.under_way(binding)
        return await goals.next_step(self.decider, binding, lambda: move.since if move else self._now, decide)

    async def _ask(self, question: Question) -> None:
        self._has_waited = True
        await question.ask()

    async def _decide(self, entry: Entry, explainer: Observer | None) -> Planned:
        binding, found, decision = entry.binding, self._need(entry), None
        if self.decider.serves(binding):
            doubt = settled.Doubt.PLUGINS if binding.key in self._relabelled else settled.Doubt.LABELS
            found = await settled.recheck(self.decider, binding, found, doubt, self._ask)
        drain = self._of_drain.get(binding.key, draining.Verdict())
        if drain.staying:
            outcome = Planned(entry, "its cluster is drained" if drain.failure else drain.words)
            outcome = (
                dataclasses.replace(outcome, obstacles=[drain.words], stranded=drain.failure)
                if drain.failure
                else outcome
            )
        elif self.quotas.limits(binding) and (refusal := self.quotas.charge(binding, binding.targets)):
            # Karmada's own update of the binding is refused, so the scheduler never sees it.
            outcome = dataclasses.replace(_over_quota(entry, "its requests change", refusal), keeps_its_pods=True)
        elif not self.decider.serves(binding) or found in (need.Need.DELETING, need.Need.NO_PLACEMENT):
            outcome = self._ignore(entry, self._why_ignored(binding, found))
        elif found is need.Need.FINISHED:
            outcome = Planned(entry, found.value)
        elif not found.decides:
            outcome = Planned(entry, found.value, patches.Report.of_settled(binding, self.decider.clusters.current()))
        else:
            given = self._answers.pop(binding.key, Answers())
            step = await self._step(binding, given, explainer)
            decision, outcome = step.decided, self._with_claim(_planned(entry, found.value, step), step.decision)
            if self.quotas.limits(binding) and (refusal := self.quotas.charge(binding, outcome.after)):
                outcome = _over_quota(entry, found.value, refusal)
            elif drain.words:
                outcome = dataclasses.replace(outcome, loses=drain.words)
            self._say_what_is_known(outcome)
        if explainer and explainer.follows(binding.key):
            await explainer.look_at(outcome, decision, self.decider)
        if decision and entry.is_derived and not binding.resource.uid:
            await self._check_for_tie(decision, given)
        self._count(outcome)
        return outcome

    def _say_what_is_known(self, outcome: Planned) -> None:
        binding = outcome.binding
        if outcome.loses:
            self.notices["loses", binding.key] = Finding(outcome.loses, subject=str(binding.key))
        is_unseen = binding.workload_version and self.decider.workloads.of(binding).is_absent
        if is_unseen and self.decider.holds and binding.targets.keys() - outcome.after.keys():
            self.notices["absent"] = Finding(
                "some that leave a cluster are not in the input. The scheduler holds those that have volumes",
                subject="Workloads",
            )

    def _with_claim(self, outcome: Planned, decision: Decision) -> Planned:
        """A preemption is shown by where it ends."""
        sharing, claim, binding = self.decider.sharing, decision.claim, outcome.binding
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
            self._pending[key] = victim = self._store(self.entries[key].patched(patch))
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
        if found is need.Need.NO_PLACEMENT and dependencies.required_by(self.entries[binding.key]):
            return "it goes where the workloads that need it go"
        if found in (need.Need.DELETING, need.Need.NO_PLACEMENT):
            return str(found.value)
        if binding.scheduler_name not in self.decider.profiles:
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
                self.notices[binding.key] = finding
                return

    def _count(self, outcome: Planned, *, frees_room: bool = False) -> None:
        """Let the loads and the later decisions know of an outcome."""
        decider, binding = self.decider, outcome.binding
        old = self._counted.get(binding.key) or outcome.ran
        new = self._counted[binding.key] = outcome.runs
        # An assumption cannot give capacity back. But estimators see real nodes, and learn of moves in no other way.
        moves_pods = self._counts_room and not decider.has_estimators
        if outcome.decided is not None and moves_pods:
            decider.bindings.intend(binding.key, outcome.decided)
        elif outcome.decided is not None and self._counts_room:
            decider.suppose(binding, outcome.decided)
        elif outcome.decided is not None:
            decider.assume(binding, outcome.decided, is_partial=outcome.failure is not None)
        clusters = decider.clusters.clusters
        for name, leaving, coming in loads.pod_changes(old, new, clusters):
            self.shifts[name].update(supposed.net_demand(leaving, coming))
            if not (cluster := clusters.get(name)) or cluster.terminating:
                continue
            if new.copies and name in new.targets:
                for doubt in new.copies.doubts(new.binding, cluster, new.targets[name]):
                    self.notices[doubt.subject, doubt.field, doubt.message] = doubt
            if (moves_pods or frees_room) and (leaving or coming):
                self._room_releases += bool(leaving)
                decider.clusters.put(supposed.with_pods_moved(cluster, leaving, coming))


def _over_quota(entry: Entry, cause: str, refusal: str) -> Planned:
    return Planned(entry, cause, patches.Report(Failure(QUOTA_EXCEEDED, refusal)), obstacles=[refusal])


def _planned(entry: Entry, cause: str, step: Step) -> Planned:
    """A move is shown by where it ends."""
    decision, move, report = step.decision, step.move, step.report or patches.Report()
    obstacles = _obstacles(step.decided or decision) or ([report.failure.message] if report.failure else [])
    targets, write, how = decision.targets, decision.move, step.warning[1] if step.warning else ""
    if move and move.goal is not None:
        targets = move.goal
        if move.state == "Moving":
            write = MoveWrite({**decision.annotations, records.MOVE: None, records.REQUEST: None})
            report = patches.Report(report.failure, move.term, stamp=True)
    if move and not how:
        how = move_progress.manner(entry.binding, move)
    notices = step.decided.notices if step.decided else ()
    loses = " ".join(each.message for each in notices if each.reason in _TOLD)
    return Planned(
        entry,
        cause,
        report,
        targets,
        obstacles,
        components=decision.components,
        move=how,
        move_write=write,
        loses=loses,
    )


def _obstacles(decision: Decision) -> list[str]:
    """A sentence for each affinity term that failed; nothing for a success."""
    if decision.failure is None:
        return []
    if not decision.attempts or not decision.attempts[-1].failure:
        return [decision.failure.message]
    remark = decision.failure.remark
    sentences = [
        (f"Term {each.cycle.term.name}: " if each.cycle.term else "") + each.failure.plain(with_best_cluster=True)
        for each in decision.attempts
        if each.failure
    ]
    return [*sentences, *([remark] if remark else [])]
