"""What becomes of a binding that lacks replicas and found no room: its claim, its victims, and what it is told."""

import dataclasses
import datetime
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from moorage.admission import relocation
from moorage.admission.relocation import Relocation
from moorage.admission.trials import Context, Eviction, TermTrials, evictions
from moorage.api import sharing as records
from moorage.api.binding import Binding, Key
from moorage.api.resources import demand
from moorage.framework import outcomes, results
from moorage.framework.failures import Failure
from moorage.framework.pipeline import Attempt
from moorage.framework.profile import Profile
from moorage.framework.sharing import Hold, Preempt, Relocate

# After victims have gone in vain, this long passes before more are evicted from the same cluster.
_TRIED_FOR = datetime.timedelta(hours=1)
_NAMED = 3
_LOOK_AT_MOVES_SECONDS = 10.0


class ClaimWrite(NamedTuple):
    record: records.Claim | None
    """None if nothing is to be held."""
    targets: Mapping[str, int] | None = None
    """What the binding is expected to get. None if the claim holds nothing new."""
    term: str | None = None
    evictions: Sequence[Eviction] = ()
    again_in: float | None = None
    moves: Sequence[Relocation] = ()

    def changes(self, binding: Binding) -> bool:
        stored = binding.annotations.get(records.CLAIM)
        return bool(self.evictions or self.moves) or stored != (self.record.encode() if self.record else None)


def contend(context: Context, profile: Profile, attempts: Sequence[Attempt]) -> ClaimWrite:
    """Raises `Pending`, and the `SchedulingError` of a hook that fails."""
    binding, now = attempts[0].cycle.binding, datetime.datetime.fromtimestamp(context.admission.now(), datetime.UTC)
    earlier = _as_of(now, context.admission.believed_claim(binding))
    trials = [TermTrials(context, each, closed=earlier.tried) for each in attempts]
    stored = context.admission.state.bindings.stored
    is_making_room = any(relocation.is_under_way(stored.get(Key.parse(each)), binding) for each in earlier.moving)
    if is_making_room and any(_would_do(earlier.replicas, each) for each in trials):
        return ClaimWrite(earlier, again_in=_LOOK_AT_MOVES_SECONDS)
    earlier = replace(earlier, moving=())
    # Keep the claim, to avoid evicting twice.
    kept = (
        ClaimWrite(earlier, again_in=(earlier.until - now).total_seconds())
        if earlier.victims and earlier.until
        else None
    )
    if kept and (suited := next((each for each in trials if _would_do(earlier.replicas, each)), None)):
        # By the summaries alone: nodes cannot show room that victims have yet to leave.
        if all(
            name in suited.clusters and suited.by_summary(name) >= count for name, count in earlier.replicas.items()
        ):
            return kept
        if context.admission.is_overtaken(context.waiter, earlier):
            kept = None
    elif kept:
        # The evictions count as in vain, unless the binding has been scaled since.
        is_same = sum(earlier.replicas.values()) == records.lacking(binding) or records.is_duplicated(binding)
        earlier, kept = _in_vain(earlier, now) if is_same else replace(earlier, victims=()), None
        trials = [TermTrials(context, each, closed=earlier.tried) for each in attempts]
    plain = replace(earlier, victims=(), is_gathering=False, until=earlier.until if earlier.tried else None)
    for hook in profile.hooks["postFilter"]:
        for attempt, trial in zip(attempts, trials, strict=True):
            term = attempt.cycle.term.name if attempt.cycle.term else None
            result = profile.caller.call(hook, attempt.run, attempt.cycle, results.contention, trial)
            if isinstance(result, Hold) and kept:
                return kept._replace(again_in=result.again_in or kept.again_in)
            if isinstance(result, Hold) and (replicas := records.added(binding, result.targets)):
                record = replace(plain, replicas=replicas, waits_for=result.waits_for, is_gathering=not result.again_in)
                is_new = replicas != earlier.replicas
                return ClaimWrite(record, result.targets if is_new else None, term, again_in=result.again_in)
            if isinstance(result, Relocate) and (write := _relocate(context, binding, trial, result, plain)):
                return kept or write._replace(term=term)
            if isinstance(result, Preempt) and (write := _preempt(context, binding, trial, result, earlier, now)):
                return write._replace(term=term)
    return kept or ClaimWrite(replace(plain, replicas={}, waits_for="") if earlier.tried else None)


def worded(failure: Failure, binding: Binding, context: Context, claim: ClaimWrite | None) -> Failure:
    """Any lack of room gets the reason `Unschedulable`, so that waiting bindings are easy to find."""
    is_for_room = any(each.is_for_room for each in (failure, *failure.others))
    record, queue = claim.record if claim else context.admission.believed_claim(binding), context.waiter.queue.name
    waits_for = (record and record.waits_for) or ("room" if failure.shortage else "")
    remarks = [f"Preempted by {preemptor}."] if (preemptor := records.preempted_by(binding)) else []
    if failure.shortage and not (record and record.waits_for) and not context.admission.line.could_fit(context.waiter):
        remarks.append("It is too large for the clusters that it may use, even if they were empty.")
    elif queue or (record and record.waits_for):
        where, what = f" in queue {queue}" if queue else "", f" for {waits_for}" if waits_for else ""
        remarks.append(f"Waits{where}{what}.")
    reason = outcomes.Unschedulable.reason if is_for_room else failure.reason
    return dataclasses.replace(failure, reason=reason, remark=" ".join(remarks))


def _as_of(now: datetime.datetime, record: records.Claim | None) -> records.Claim:
    if record is None:
        return records.Claim(api_version="moorage/v1alpha1", since=now.replace(microsecond=0))
    if record.until is None or now < record.until:
        return record
    return _in_vain(record, now) if record.victims else replace(record, tried=(), until=None)


def _in_vain(record: records.Claim, now: datetime.datetime) -> records.Claim:
    tried = tuple(sorted({*record.tried, *record.replicas}))
    return replace(record, victims=(), tried=tried, until=(now + _TRIED_FOR).replace(microsecond=0))


def _would_do(replicas: Mapping[str, int], trials: TermTrials) -> bool:
    """Whether the binding would be placed if it had this room."""
    return trials.place(room={name: replicas.get(name, 0) for name in trials.clusters}) is not None


def _relocate(
    context: Context, binding: Binding, trials: TermTrials, wish: Relocate, plain: records.Claim
) -> ClaimWrite | None:
    """The scheduler judges each move like any other that is proposed to it."""
    if not (trials.may_evict and wish.moves and all(context.admission.may_move(each) for each, _ in wish.moves)):
        return None
    names = [str(each.key) for each, _ in wish.moves]
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    waits_for = f"services to move out of its way: {', '.join(names[:_NAMED])}{more}"
    record = replace(plain, replicas=records.added(binding, wish.targets), waits_for=waits_for, moving=tuple(names))
    moves = [relocation.request(each, targets, binding) for each, targets in wish.moves]
    return ClaimWrite(record, wish.targets, again_in=_LOOK_AT_MOVES_SECONDS, moves=moves)


def _preempt(
    context: Context,
    binding: Binding,
    trials: TermTrials,
    wish: Preempt,
    earlier: records.Claim,
    now: datetime.datetime,
) -> ClaimWrite | None:
    """Whatever a plugin asks for, nothing is evicted unless that is safe and the binding then fits."""
    for each in wish.victims:
        held = context.admission.usage.get(each.binding.key)
        part = held and held.parts.get(each.cluster)
        if not (part and part.is_evictable and part.binding.targets == each.binding.targets):
            return None
    victims = [replace(each, binding=context.admission.stored(each.binding.key)) for each in wish.victims]
    is_itself = any(each.binding.key == binding.key for each in victims)
    if is_itself or not trials.may_evict or (targets := trials.place(victims)) is None:
        return None
    if not all(context.admission.may_evict(*each) for each in evictions(victims, with_surge=False)):
        return None
    evicted, timeout = evictions(victims), min(wish.timeout, records.LONGEST_CLAIM_SECONDS)
    parts = [
        records.Evicted(*each.binding.key, name, each.targets.get(name, 0), demand(each.binding.pods(replicas)))
        for each in evicted
        for name, replicas in each.lost.items()
    ]
    names = list(dict.fromkeys(f"{each.namespace}/{each.name}" for each in (*parts, *earlier.victims)))
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    record = replace(
        earlier,
        replicas=records.added(binding, targets),
        waits_for=f"its victims to leave: {', '.join(names[:_NAMED])}{more}",
        victims=(*earlier.victims, *parts),
        is_gathering=False,
        until=(now + datetime.timedelta(seconds=timeout + 1)).replace(microsecond=0),
    )
    return ClaimWrite(record, targets, evictions=evicted, again_in=timeout + 1)
