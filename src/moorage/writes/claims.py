"""Stores a claim and evicts its victims, in an order that is safe to stop after any write.

The claim comes first, so that no other binding can take a victim's room. If a leader ends after only some of the
evictions, the next finds the claim short of room, and chooses the rest anew.
"""

import contextlib
import datetime
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from moorage.admission.post_filter import ClaimWrite
from moorage.admission.trials import Eviction
from moorage.api import applied, history, jobs, move
from moorage.api import sharing as records
from moorage.api.binding import Binding, Key
from moorage.api.resources import plus
from moorage.decision import patches
from moorage.decision.commit import Superseded
from moorage.decision.decide import Decision
from moorage.decision.decider import Decider
from moorage.framework import outcomes
from moorage.framework.failures import Failure
from moorage.writes.guarded import BindingWriter, WriteFailed

# The task keeps the victim out of the cluster until Karmada has deleted its copy there, which takes moments.
_TASK_SECONDS = 10


class Claimed(NamedTuple):
    evicted: Sequence[Eviction] = ()
    refusal: Failure | None = None
    """Why the claim, or an eviction, was not stored."""
    spared: Sequence[tuple[Binding, str]] = ()
    """The victims that the API server would not let go, each with its words. Others have to be chosen."""


async def write_claim(decider: Decider, decision: Decision, writer: BindingWriter) -> Claimed:
    """Call it straight after the decision. Raises `Superseded` if the binding has changed."""
    binding, claim, admission = decision.binding, decision.claim, decider.admission
    if claim is None or admission is None or not claim.changes(binding):
        return Claimed()
    # So that no other decision counts on the same room or the same victims.
    admission.intend(binding.key, claim.record)
    for each in claim.evictions:
        key = each.binding.key
        before, admission.being_evicted[key] = admission.usage.get(key), {}
        decider.bindings.intend(key, each.targets)
        after = admission.usage.get(key)
        admission.being_evicted[key] = plus(before.total if before else {}, after.total if after else {}, -1)
    evicted, pending = list[Eviction](), {each.binding.key for each in claim.evictions}

    def settle(victim: Key) -> None:
        """From then on it may be another preemptor's."""
        pending.remove(victim)
        del admission.being_evicted[victim]
        decider.bindings.forget_intent(victim)
        decider.bindings.on_change(victim)

    try:
        if claim.targets is not None:
            await writer.rehearse(binding, {"spec": {"clusters": patches.clusters(binding, claim.targets)}})
        if spared := [each async for each in _refused(claim.evictions, binding, writer)]:
            for each, _ in spared:
                admission.refused(each.binding.key, is_of_all=not any(each.targets.values()))
            return Claimed(spared=[(each.binding, why) for each, why in spared])
        await _store(binding, claim, writer)
        for service, intent in claim.moves:
            with contextlib.suppress(Superseded):
                await _ask_to_move(service, intent, writer)
        for each in claim.evictions:
            # One that has changed is spared. If the rest are too few, the next pass chooses others.
            with contextlib.suppress(Superseded):
                stored = await _evict(each, binding, writer)
                evicted.append(each)
                settle(stored.key)
                await _report(stored, binding, writer, decider.clock.date())
    except WriteFailed as error:
        return Claimed(evicted, outcomes.failure_of(error))
    finally:
        for victim in list(pending):
            settle(victim)
        admission.forget_intent(binding.key)
        if evicted:
            admission.recover([binding.key])
            admission.on_release()
    return Claimed(evicted)


def justification(preemptor: Binding, victim: Binding, queue: str = "") -> str:
    if victim.priority < preemptor.priority:
        return f"has priority {preemptor.priority}"
    return f"takes back the guarantee or share of {f'queue {queue}' if queue else 'its queue'}"


def eviction_patch(victim: Binding, eviction: Eviction, preemptor: Binding) -> patches.Patch:
    left = [name for name in victim.targets if name not in eviction.targets and name not in victim.evicting]
    tasks = [patches.stopping_task(name, records.PREEMPTED) | {"gracePeriodSeconds": _TASK_SECONDS} for name in left]
    spec: patches.Patch = {"clusters": patches.clusters(victim, eviction.targets)}
    if tasks:
        spec[patches.TASKS] = [*patches.eviction_tasks(victim), *tasks]
    annotations = records.annotations(victim, eviction.targets, str(preemptor.key))
    if move.needs_attention(victim):
        # A move would put the replicas straight back. Without the applied placement, it is decided anew.
        annotations |= dict.fromkeys((move.MOVE, move.REQUEST, applied.ANNOTATION))
    return {"metadata": {"annotations": annotations}, "spec": spec}


async def _refused(
    evictions: Sequence[Eviction], preemptor: Binding, writer: BindingWriter
) -> AsyncIterator[tuple[Eviction, str]]:
    """Karmada's webhook refuses even a reduction that leaves a namespace above its quota."""
    for each in evictions:
        try:
            await writer.rehearse(each.binding, eviction_patch(each.binding, each, preemptor))
        except WriteFailed as error:
            if error.refusal.status in (400, 403, 422):
                yield each, str(error)
            elif error.refusal.status != 404:
                raise


async def _store(decided: Binding, claim: ClaimWrite, writer: BindingWriter) -> None:
    def make_patch(latest: Binding) -> patches.Patch | None:
        if (latest.generation, latest.deleting) != (decided.generation, decided.deleting):
            raise Superseded
        text = claim.record.encode() if claim.record else None
        return (
            None
            if latest.annotations.get(records.CLAIM) == text
            else {"metadata": {"annotations": {records.CLAIM: text}}}
        )

    await writer.write("spec", decided, make_patch)


async def _ask_to_move(chosen: Binding, intent: move.Intent, writer: BindingWriter) -> None:
    def make_patch(latest: Binding) -> patches.Patch:
        if (latest.generation, latest.deleting) != (chosen.generation, chosen.deleting) or move.needs_attention(latest):
            raise Superseded
        request = move.Request(api_version="moorage/v1alpha1", intent=intent, generation=latest.generation + 1)
        return {"metadata": {"annotations": {move.REQUEST: request.encode()}}}

    await writer.write("spec", chosen, make_patch)


async def _evict(eviction: Eviction, preemptor: Binding, writer: BindingWriter) -> Binding:
    chosen = eviction.binding

    def make_patch(latest: Binding) -> patches.Patch:
        has_changed = (latest.generation, latest.deleting) != (chosen.generation, chosen.deleting)
        if has_changed or jobs.finished_in(latest) or move.of(latest) != move.of(chosen):
            raise Superseded
        return eviction_patch(latest, eviction, preemptor)

    cause = f"preempted by {preemptor.key}, which {justification(preemptor, chosen)}"
    return await writer.write("spec", chosen, make_patch, history.Why(history.SCHEDULER, records.PREEMPTED, cause))


async def _report(evicted: Binding, preemptor: Binding, writer: BindingWriter, now: datetime.datetime) -> None:
    """At once, since its own next decision may be a long way down the queue."""
    report = patches.Report(Failure(records.PREEMPTED, f"Preempted by {preemptor.key}."))

    def make_patch(latest: Binding) -> patches.Patch | None:
        if latest.targets != evicted.targets or not latest.is_scheduled:
            return None
        return patches.status_patch(latest, report, generation=evicted.generation, now=now)

    with contextlib.suppress(WriteFailed):
        await writer.write("status", evicted, make_patch)
