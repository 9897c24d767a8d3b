"""What becomes of a decision that would lose something: another that loses nothing, or the targets that it has."""

import dataclasses
from collections.abc import Callable
from typing import Protocol

from moorage import placing
from moorage.api import applied, natures, sharing
from moorage.api.binding import Binding
from moorage.api.kinds import Kinds
from moorage.decision import shrinking
from moorage.decision.decide import Decision, MoveWrite
from moorage.framework.failures import Failure
from moorage.framework.outcomes import Unschedulable
from moorage.framework.pipeline import Attempt
from moorage.framework.run import Restriction
from moorage.safety import threats
from moorage.safety.check import Cause, Check, Counts
from moorage.state.division import by_name, surplus

# The placement is not recorded as applied, so that it is still owed.
_STILL_OWED = MoveWrite({}, applies_placement=False)


def cause_of(binding: Binding, attempt: Attempt, restriction: Restriction | None = None) -> Cause:
    if restriction:
        return Cause(restriction.by, opted_in=restriction.opted_in)
    rules = attempt.run.move_rules
    return Cause(
        is_edit=binding.is_fresh or applied.differs(binding),
        is_surged=rules is not None,
        opted_in=rules is not None and binding.resource in Kinds(*rules.additional_kinds),
    )


def may_take_away(decision: Decision) -> bool:
    """Quick, since most decisions only add."""
    binding, after = decision.binding, decision.targets
    if after is None or not binding.targets:
        return False
    if any(after.get(name, -1) < count for name, count in binding.targets.items()):
        return True
    has_replicas = binding.is_counted or natures.of(binding.resource) is natures.Nature.SERVICE
    return has_replicas and not all(binding.targets.values())


class Decide(Protocol):
    def __call__(self, *, restriction: Restriction) -> Decision: ...


@dataclasses.dataclass(slots=True)
class Holder:
    check: Check
    decide_again: Decide
    admits: Callable[[Binding, Counts], bool]
    """Whether its queue has room for these targets."""

    def checked(self, decision: Decision, restriction: Restriction | None) -> Decision:
        """Raises `Pending`."""
        binding, present = decision.binding, self.check.present(decision.binding)
        if decision.failure and not decision.partial:
            if not present:
                return decision
            remark = f"It stays in {placing.some(sorted(present))}. {decision.failure.remark}".strip()
            return self._held(decision, dataclasses.replace(decision.failure, remark=remark), {})
        cause = cause_of(binding, decision.attempts[-1], restriction)
        decision = self._judged(decision, cause)
        if not (why := threats.why_held(decision.threats)):
            return decision if cause.by else self._unless_outgrown(decision)
        failure = Failure(threats.WOULD_LOSE, why)
        if cause.by or decision.partial:
            return dataclasses.replace(decision, targets=None, failure=decision.failure or failure, partial=None)

        other = self._staying(decision, cause, restriction or Restriction({}))
        if other and other.failure and other.failure.is_for_room:
            failure = dataclasses.replace(other.failure, remark=f"It cannot grow where it is, and does not move. {why}")
        elif other and not other.failure and not threats.refused((other := self._judged(other, cause)).threats):
            return dataclasses.replace(other, threats=decision.threats)
        after = decision.targets or {}
        may_spread = binding.evicting or present != binding.targets or self.check.may_be_copied(binding, after)
        wanted = {name: n for name, n in after.items() if may_spread or name in present}
        return self._held(decision, failure, wanted)

    def _judged(self, decision: Decision, cause: Cause) -> Decision:
        targets = self.check.with_idle_targets(decision.binding, decision.targets or {}, cause)
        found = self.check.threats(decision.binding, targets, cause)
        return dataclasses.replace(decision, targets=targets, threats=found)

    def _staying(self, decision: Decision, cause: Cause, given: Restriction) -> Decision | None:
        """The decision if it may not leave its clusters. None if that would pass over what an edit asks for."""
        binding, present = decision.binding, self.check.present(decision.binding)
        if (fewer := _at_most_its_replicas(binding, self.check)) != present:
            running = {name: count for name, count in fewer.items() if count}
            is_all = not (cause.is_edit or sharing.is_duplicated(binding))
            return dataclasses.replace(decision, targets=running) if is_all else None
        if binding.is_counted and not any(present.values()):
            others = dict.fromkeys(self.check.clusters.keys() - present.keys(), (0, "does not have its data"))
            return self.decide_again(restriction=given._replace(caps={**given.caps, **others}))
        if cause.is_edit and binding.is_counted and decision.attempts[-1].cycle.placement.static_weights:
            return None
        keeps = {name: count for name, count in present.items() if count or not binding.is_counted}
        return self.decide_again(restriction=given._replace(keeps=keeps))

    def _unless_outgrown(self, decision: Decision) -> Decision:
        """That a copy cannot grow is no reason to end it, unless another takes its place."""
        binding, cycle, after = decision.binding, decision.attempts[-1].cycle, decision.targets or {}
        if not (sharing.is_duplicated(binding) and binding.is_counted):
            return decision
        present, short = self.check.present(binding), {each.name for each in cycle.fleet.at(cycle.short_of_room)}
        outgrown = [name for name, n in present.items() if name in short - after.keys() and 0 < n < binding.replicas]
        if not outgrown or (cycle.placement.spread_constraints and len(after) >= len(present)):
            return decision
        message = f"There is no room for {binding.replicas} replica(s) in {placing.some(outgrown)}, where it runs on."
        failure = Failure(Unschedulable.reason, message)
        return self._held(dataclasses.replace(decision, threats=()), failure, after if binding.evicting else {})

    def _held(self, decision: Decision, failure: Failure, wanted: Counts) -> Decision:
        """It keeps every target. It still follows a scale-down, and gets of the `wanted` targets what only adds."""
        binding = decision.binding
        kept = _at_most_its_replicas(binding, self.check)
        more = surplus(wanted, kept) if binding.is_counted else {name: 0 for name in wanted if name not in kept}
        if binding.is_counted and not sharing.is_duplicated(binding):
            lacking = binding.replicas - sum(kept.values())
            more = more if lacking >= sum(more.values()) else by_name(lacking, more) if lacking else {}
        targets = kept | {name: kept.get(name, 0) + n for name, n in more.items() if n or not binding.is_counted}
        if targets != kept and not self.admits(binding, targets):
            targets = kept
        is_same = targets == binding.targets
        return dataclasses.replace(
            decision,
            targets=None if is_same else targets,
            failure=failure,
            term=None,
            move=None if is_same else _STILL_OWED,
            partial=decision.attempts[-1] if targets != kept else None,
        )


def _at_most_its_replicas(binding: Binding, check: Check) -> dict[str, int]:
    present = check.present(binding)
    if not binding.is_counted:
        return dict.fromkeys(present, 0)
    if sharing.is_duplicated(binding):
        return {name: min(count, binding.replicas) for name, count in present.items()}
    return shrinking.to(binding.replicas, present, binding, check.clusters)
