"""What a plan makes worse than a plan of the stored state alone."""

from collections.abc import Sequence
from typing import NamedTuple

from moorage.preview.plan.loads import Load
from moorage.preview.plan.queues import QueueLoad
from moorage.preview.plan.results import Fate, Plan, Planned


class Regressions(NamedTuple):
    unplaced: Sequence[Planned] = ()
    overloaded: Sequence[Load] = ()
    over_limit: Sequence[QueueLoad] = ()

    def __bool__(self) -> bool:
        return bool(self.unplaced or self.overloaded or self.over_limit)


def suspects(plan: Plan) -> bool:
    return bool(plan.by_fate[Fate.UNPLACED]) or any(map(_exceeded, plan.loads)) or any(map(_over, plan.queues))


def find(plan: Plan, stored: Plan) -> Regressions:
    outcomes = {each.binding.key: each for each in stored.outcomes}
    loads = {each.cluster.name: each for each in stored.loads}
    over = {each.name: _over(each) for each in stored.queues}
    return Regressions(
        [each for each in plan.by_fate[Fate.UNPLACED] if _is_worse(each, outcomes.get(each.binding.key))],
        [each for each in plan.loads if _is_fuller(each, loads.get(each.cluster.name))],
        [it for it in plan.queues if any(n > over.get(it.name, {}).get(name, 0) for name, n in _over(it).items())],
    )


def _is_worse(outcome: Planned, stored: Planned | None) -> bool:
    if stored is None:
        return True
    was_waiting = stored.binding.scheduled is not None and not stored.binding.is_scheduled
    # A plugin that is broken in both plans must not excuse everything.
    fails_anyway = stored.failure is not None and not stored.failure.is_fault
    kept = stored.after if stored.failure else stored.before
    loses = len(outcome.after) < len(kept) or sum(outcome.after.values()) < sum(kept.values())
    return loses or not (was_waiting or fails_anyway)


def _exceeded(load: Load) -> list[str]:
    return [resource for resource, usage in load.usage.items() if usage.excess > 0]


def _is_fuller(load: Load, stored: Load | None) -> bool:
    for resource in _exceeded(load):
        now, before = load.usage[resource], stored.usage.get(resource) if stored else None
        if not before or now.excess > before.excess:
            return True
    return False


def _over(load: QueueLoad) -> dict[str, int]:
    """How far a queue is above its limit."""
    return {name: more for name, most in load.queue.limit.items() if (more := load.after.get(name, 0) - most) > 0}
