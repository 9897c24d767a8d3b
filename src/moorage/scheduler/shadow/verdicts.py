"""What the other scheduler decided, read from two copies of a binding, and whether a decision of ours is the same."""

from collections.abc import Mapping
from typing import NamedTuple

from moorage.api import applied
from moorage.api.binding import Binding
from moorage.api.placement import Strategy
from moorage.decision.decide import Decision
from moorage.framework.outcomes import NoClusterFit

_SUCCESS = "Success"


class Verdict(NamedTuple):
    """How a scheduler left a binding."""

    targets: Mapping[str, int]
    reason: str
    """Empty if the write does not show it."""

    @classmethod
    def of(cls, binding: Binding, decision: Decision | None) -> "Verdict":
        """`decision` is None when the binding needs none."""
        targets = binding.targets if decision is None or decision.targets is None else decision.targets
        return cls(targets, decision.failure.reason if decision and decision.failure else _SUCCESS)


def of_spec_write(old: Binding, new: Binding) -> Verdict | None:
    """None if the step from `old` to `new` is no scheduler's write of targets."""
    if (old.targets == new.targets and applied_placement(old) == applied_placement(new)) or _is_taking_back(old, new):
        return None
    is_empty_by_design = new.is_counted and new.replicas == 0
    return Verdict(new.targets, _SUCCESS if new.targets else "" if is_empty_by_design else NoClusterFit.reason)


def of_status_write(old: Binding, new: Binding, *, follows_spec_write: bool) -> Verdict | None:
    """None unless the step tells of a decision that left the spec alone."""
    if new.scheduled is None or new.generation != old.generation:
        return None
    if follows_spec_write and new.scheduled.reason in (_SUCCESS, NoClusterFit.reason):
        return None
    if not new.is_scheduled:
        is_new = old.scheduled is None or old.scheduled.reason != new.scheduled.reason
        return Verdict(new.targets, new.scheduled.reason) if is_new else None
    kept = new.last_scheduled_time != old.last_scheduled_time and new.observed_generation == new.generation
    return Verdict(new.targets, _SUCCESS) if kept else None


def agree(binding: Binding, decision: Decision | None, theirs: Verdict) -> bool:
    ours = Verdict.of(binding, decision)
    if theirs.reason not in ("", ours.reason):
        return False
    attempt = decision.attempts[-1] if decision and not decision.failure else None
    if attempt is None or (weights := attempt.trace.rounded_weights) is None:
        return ours.targets == theirs.targets
    # Karmada 1.15 leaves it to chance which of several equal clusters gets a spare replica.
    rows, held = attempt.cycle.fleet.rows, {} if binding.is_fresh else binding.targets

    def shares(targets: Mapping[str, int]) -> list[tuple[float, int, int, str]]:
        weight = {name: float(weights[rows[name]]) if name in rows else 0 for name in targets}
        return sorted(
            (weight[name], held.get(name, 0), targets[name], "" if weight[name] else name) for name in targets
        )

    return shares(ours.targets) == shares(theirs.targets)


def applied_placement(binding: Binding) -> str | None:
    return binding.annotations.get(applied.ANNOTATION)


def _is_taking_back(old: Binding, new: Binding) -> bool:
    """A descheduler's write, which leaves replicas for the scheduler to place again."""
    if not new.targets or not new.is_counted or (new.placement and new.placement.strategy) is Strategy.DUPLICATED:
        return False
    only_fewer = all(replicas <= old.targets.get(name, -1) for name, replicas in new.targets.items())
    return only_fewer and applied_placement(old) == applied_placement(new) and sum(new.targets.values()) < new.replicas
