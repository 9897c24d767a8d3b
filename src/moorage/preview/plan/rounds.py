"""Takes the scheduler's own steps for some bindings, one after another, and applies them.

Capacity counts as it does for the scheduler: the summaries, less what is assumed. In a what-if the members also follow
each step at once, so that the next decision sees the room that it has freed.
"""

import asyncio
import collections
import dataclasses
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, MutableMapping, Sequence
from typing import Protocol

import msgspec

from moorage.admission.relocation import Relocation
from moorage.admission.trials import Contend
from moorage.api import jobs, move
from moorage.api.binding import Binding, Key
from moorage.decision import need, patches, rules, settled
from moorage.decision.decide import Decision
from moorage.decision.decider import Decider
from moorage.framework.answers import Answers
from moorage.framework.failures import Failure
from moorage.framework.hooks import Question
from moorage.moves.draining import TAINT
from moorage.moves.steps import Step
from moorage.preview.derive.copies import Pods
from moorage.preview.input.manifests import Finding, some
from moorage.preview.plan import dependencies, draining, loads, nodes, ties, wording
from moorage.preview.plan.deletions import Deletion
from moorage.preview.plan.loads import Running
from moorage.preview.plan.outcomes import of_step, over_quota
from moorage.preview.plan.quotas import Quotas
from moorage.preview.plan.results import Planned
from moorage.preview.plan.scenario import Scenario
from moorage.preview.plan.state import Entry
from moorage.state import supposed
from moorage.step import deciding
from moorage.step.applying import NO_WRITES, Writes
from moorage.writes import claims

_ASKED_AT_ONCE = 32
_MOST_RETRIES = 4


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
        *,
        relabelled: frozenset[Key] = frozenset(),
        contend: Contend = "evict",
    ) -> None:
        self.decider, self.entries, self.quotas = decider, entries, quotas
        self._now, self._relabelled, self._is_what_if = decider.clock.date().replace(microsecond=0), relabelled, False
        self._unreported: list[tuple[str, Pods, Pods, int]] = []
        """By cluster, what no summary shows yet: the pods that have left and come, and how many need new nodes."""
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
        self._room_wanted: tuple[Key, Sequence[Relocation]] | None = None
        self._of_drain: dict[Key, draining.Verdict] = {}
        self._undrained: dict[Key, Entry] = {}
        """Each binding that a drain moves, as it stays if it has nowhere to go."""

    def fork(self) -> "Round":
        """A round that goes on from here, and leaves this one as it is but for its notices."""
        other = Round(self.decider.snapshot(), dict(self.entries), self.quotas.copy())
        other.notices = self.notices
        return other

    def release(self, deletions: Iterable[Deletion]) -> None:
        """Free the room and the quota of what is deleted, before anything is decided."""
        for deletion in deletions:
            if (binding := deletion.binding) is None:
                continue
            self.quotas.release(binding)
            # A Job that has ended holds nothing.
            for name in (deletion.freed.keys() & self.decider.clusters.clusters) - jobs.finished_in(binding):
                self.shifts[name].update(supposed.net_demand(pods := binding.pods(binding.targets[name]), ()))
                self.decider.state.move_pods(name, pods, ())

    def suppose(self, scenario: Scenario, among: Iterable[Key]) -> list[Entry]:
        """Make a what-if's changes to the clusters, and to these bindings."""
        self._scenario, self._is_what_if, clusters = scenario, True, self.decider.clusters
        if self.decider.reserve:
            self.decider.reserve.catch_up()  # It tells a failover by the targets that it has seen go.
        among, drained = list(among), [name for name, how in scenario.out.items() if how == "drained"]
        for cluster in map(clusters.clusters.__getitem__, drained):
            clusters.put(msgspec.structs.replace(cluster, taints=(*cluster.taints, TAINT)))
        for key in among if drained else ():
            if (verdict := draining.judge(self.entries[key].binding, drained, self.decider)).words:
                self._of_drain[key] = verdict
            lost = scenario.out.keys() & self.entries[key].running.targets
            if lost and lost <= set(drained):
                self._undrained[key] = scenario.apply(self.entries[key], self._now, drained)
        if drained:
            self.decider.rules -= {rules.BEND}  # A drain waits, where a failover makes do.
        for name in scenario.out:
            # Whatever the plugins and tolerations, nothing is placed on a cluster that is being deleted.
            clusters.put(msgspec.structs.replace(clusters.clusters[name], terminating=True))
        staying = {key: each.staying for key, each in self._of_drain.items()}
        return [self._store(scenario.apply(self.entries[key], self._now, staying.get(key, ()))) for key in among]

    def settle(self, outcomes: Iterable[Planned]) -> None:
        """Take these outcomes as what runs, with summaries that show them, and count shifts from there."""
        state, has_estimators = self.decider.state, self.decider.has_estimators
        for name, leaving, coming, growing in () if has_estimators else self._unreported:
            state.move_pods(name, leaving, coming, growing=growing)
        self._unreported.clear()
        for outcome in outcomes:
            state.ledger.forget(outcome.binding.key)
            if has_estimators and outcome.decided is not None:
                state.assume(outcome.binding, outcome.decided, growing=outcome.writes.growing)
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
        # Then no decision frees room or undoes an earlier one.
        is_plain = not self._is_what_if and not self.decider.admission
        if self.decider.admission:
            self.decider.admission.recover()
        for done, entry in enumerate(self._in_turn(entries)):
            progress(min(done, len(entries)), len(entries))
            key = entry.binding.key
            if self._has_waited and not self._answers and is_plain and self._decides(entry):
                await self._ask_ahead((entries[at] for at in range(done, len(entries))), explainer)
            outcomes[key] = await self._decide(entry, explainer)
            outcomes |= await self._make_room(explainer)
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
                outcomes |= await self._make_room(explainer)
        for key, entry in self._undrained.items():
            if (outcome := outcomes.get(key)) and outcome.report and outcome.failure:
                stays = Planned(self._store(entry), outcome.cause, NO_WRITES, outcome.obstacles, outcome.failure)
                outcomes[key] = stays
                self._count(stays)
        return outcomes

    async def ask(self, key: Key, intent: move.Intent, explainer: Observer | None = None) -> Planned | None:
        """A move to proposed targets, as it ends. None if the scheduler refuses them, and then nothing has changed."""
        entry = self.entries[key]
        request = move.Request(
            api_version="moorage/v1alpha1", intent=intent, generation=entry.binding.generation + 1, opted_in=True
        )
        asked = self._store(entry.patched({"metadata": {"annotations": {move.REQUEST: request.encode()}}}))
        was_what_if, self._is_what_if = self._is_what_if, True
        outcome = await self._decide(asked, explainer)
        self._is_what_if = was_what_if
        if outcome.after == intent.targets:
            return dataclasses.replace(outcome, cause=intent.message)
        self._store(entry)
        return None

    async def _make_room(self, explainer: Observer | None) -> dict[Key, Planned]:
        """Make the moves that the last decision has asked for, and decide its binding again."""
        made: dict[Key, Planned] = {}
        while self._room_wanted and self.decider.admission:
            (waiter, moves), self._room_wanted = self._room_wanted, None
            for binding, intent in moves:
                self._pending.pop(binding.key, None)
                if outcome := await self.ask(binding.key, intent, explainer):
                    made[binding.key] = outcome
                else:
                    self.decider.admission.refused(binding.key, is_of_all=True)
            self.decider.admission.intend(waiter, None)
            made[waiter] = await self._decide(self.entries[waiter], explainer)
        return made

    def _in_turn(self, entries: list[Entry]) -> Iterator[Entry]:
        """With queues or preemption, those that lack replicas come last and in their own order; victims come again."""
        if not (admission := self.decider.admission):
            yield from entries
            return
        pending = self._pending = {entry.binding.key: entry for entry in entries}
        while pending:
            yield from map(pending.pop, [key for key in pending if not admission.pending.get(key)])
            for waiter in admission.pending.in_order(admission.rank, lambda waiter: waiter.key in pending):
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
        await asyncio.gather(
            *(
                self.decider.decide(
                    each, tracing=_follows(explainer, each), ask=self._ask, given=self._answers[each.key]
                )
                for each in bindings
            )
        )

    async def _ask(self, question: Question) -> None:
        self._has_waited = True
        await question.ask()

    async def _decide(self, entry: Entry, explainer: Observer | None) -> Planned:
        binding, decision, given = entry.binding, None, self._answers.pop(entry.binding.key, Answers())
        if (outcome := self._without_the_scheduler(entry)) is None:
            doubt = settled.Doubt.PLUGINS if binding.key in self._relabelled else settled.Doubt.LABELS
            options = deciding.Options(
                self._ask,
                doubt,
                self._need(entry),
                is_preview=True,
                tracing=_follows(explainer, binding),
                contend=self._contend,
                given=given,
            )
            found, step = await deciding.next_step(self.decider, binding, options)
            decision, outcome = step.decided, self._apply(entry, found, step)
        if explainer and explainer.follows(binding.key):
            await explainer.look_at(outcome, decision, self.decider)
        is_unborn = entry.is_derived and not binding.resource.uid
        if decision and is_unborn and (tie := await ties.find(self.decider, decision, given)):
            self.notices[binding.key] = tie
        self._count(outcome)
        return outcome

    def _without_the_scheduler(self, entry: Entry) -> Planned | None:
        """The outcome of a binding that the scheduler gets no say in."""
        binding, drain = entry.binding, self._of_drain.get(entry.binding.key, draining.Verdict())
        if drain.staying and drain.failure:
            return Planned(entry, "its cluster is drained", obstacles=[drain.words], stranded=drain.failure)
        if drain.staying:
            return Planned(entry, drain.words)
        if self.quotas.limits(binding) and (refusal := self.quotas.charge(binding, binding.targets)):
            # Karmada's own update of the binding is refused, so the scheduler never sees it.
            return dataclasses.replace(over_quota(entry, "its requests change", refusal), keeps_its_pods=True)
        found = self.decider.assess(binding) if binding.deleting or binding.placement is None else None
        if found in (need.Need.DELETING, need.Need.NO_PLACEMENT) or not self.decider.serves(binding):
            return self._ignore(entry, self._why_ignored(binding, found))
        return None

    def _apply(self, entry: Entry, found: need.Need, step: Step) -> Planned:
        binding = entry.binding
        if found is need.Need.FINISHED:
            return Planned(entry, found.value)
        outcome = of_step(entry, found.value, step, Writes.in_the_end(self.decider, step))
        if not found.decides:
            return outcome
        outcome = self._with_claim(outcome, step.decision)
        if self.quotas.limits(binding) and (refusal := self.quotas.charge(binding, outcome.after)):
            outcome = over_quota(entry, found.value, refusal)
        elif drain := self._of_drain.get(binding.key):
            outcome = dataclasses.replace(outcome, loses=drain.words)
        self._say_what_is_known(outcome)
        self.notices |= nodes.notices(self.decider, step.decided or step.decision, outcome.after)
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
        admission, claim, binding = self.decider.admission, decision.claim, outcome.binding
        if preemptor := self._preemptors.get(binding.key):
            outcome = dataclasses.replace(
                outcome, cause="it is preempted", preemption=f"It is preempted by {preemptor}."
            )
        if not (admission and claim):
            return outcome
        admission.intend(binding.key, claim.record)
        self._room_wanted = (binding.key, claim.moves) if claim.moves else None
        if not claim.evictions or claim.targets is None:
            return outcome
        for each in claim.evictions:
            key, patch = each.binding.key, claims.eviction_patch(each.binding, each, binding)
            patch["spec"].pop(patches.TASKS, None)
            self._pending[key] = victim = self._store(self.entries[key].patched(patch))
            self._preemptors[key] = binding.key
            self._count(Planned(victim, ""), is_victim=True)
        victims = [f"{each.binding.key} on {wording.targets(each.lost)}" for each in claim.evictions]
        preemption = " ".join(filter(None, (outcome.preemption, f"It preempts {some(victims, 5)}.")))
        return dataclasses.replace(outcome, obstacles=(), preemption=preemption)

    def _ignore(self, entry: Entry, cause: str) -> Planned:
        if not self._scenario.evicts(entry) or entry.binding.deleting:
            return Planned(entry, cause)
        message = f"It loses clusters and this scheduler does not replace them: {cause}."
        return Planned(entry, cause, obstacles=[message], stranded=Failure("NotScheduled", message))

    def _why_ignored(self, binding: Binding, found: need.Need | None) -> str:
        if found is need.Need.NO_PLACEMENT and dependencies.required_by(self.entries[binding.key]):
            return "it goes where the workloads that need it go"
        if found and found in (need.Need.DELETING, need.Need.NO_PLACEMENT):
            return str(found.value)
        if binding.scheduler_name not in self.decider.profiles:
            return f"it names the scheduler {binding.scheduler_name}"
        return "its scheduling is suspended" if binding.suspended else "it has no policy's permanent-id label"

    def _count(self, outcome: Planned, *, is_victim: bool = False) -> None:
        """Let the loads and the later decisions know of an outcome."""
        decider, binding, writes = self.decider, outcome.binding, outcome.writes
        old = self._counted.get(binding.key) or outcome.ran
        new = self._counted[binding.key] = outcome.runs
        # Estimators see real nodes, and learn of a what-if's moves only by assumptions.
        moves_pods = self._is_what_if and not decider.has_estimators
        # While targets count as being written, their binding cannot be a victim.
        targets = None if writes.targets == binding.targets else writes.targets
        if targets is not None and moves_pods:
            decider.bindings.intend(binding.key, targets)
        elif targets is not None and self._is_what_if:
            decider.state.suppose(binding, targets, writes.growing)
        elif targets is not None:
            is_partial = writes.report is not None and writes.report.is_partial
            decider.assume(binding, targets, move=writes.move, is_partial=is_partial, growing=writes.growing)
        clusters = decider.clusters.clusters
        for name, leaving, coming in loads.pod_changes(old, new, clusters):
            self.shifts[name].update(supposed.net_demand(leaving, coming))
            if not (cluster := clusters.get(name)) or cluster.terminating:
                continue
            if new.copies and name in new.targets:
                for doubt in new.copies.doubts(new.binding, cluster, new.targets[name]):
                    self.notices[doubt.subject, doubt.field, doubt.message] = doubt
            if not (leaving or coming):
                continue
            growing = writes.growing.get(name, 0) * (1 if binding.is_counted else sum(each.replicas for each in coming))
            if moves_pods or is_victim:
                self._room_releases += bool(leaving)
                # A victim's gap is for its preemptor. As a node of the model, the victim itself would fit it again.
                decider.state.move_pods(name, leaving, coming, leaves_gaps=not is_victim, growing=growing)
            else:
                self._unreported.append((name, leaving, coming, growing))


def _follows(explainer: Observer | None, binding: Binding) -> bool:
    return explainer is not None and explainer.follows(binding.key)
