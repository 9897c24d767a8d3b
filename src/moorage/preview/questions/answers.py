"""A plan with the answers to all that was asked about it, and the conditions of `--fail-on`."""

from collections.abc import Sequence
from dataclasses import dataclass

from moorage.decision.violations import Violation
from moorage.preview.plan.results import Fate, Plan
from moorage.preview.questions.costs import Costs
from moorage.preview.questions.headroom import Headroom
from moorage.preview.questions.losses import Sweep
from moorage.preview.questions.regressions import Regressions


@dataclass(slots=True)
class Answers:
    """None stands for a question that was not asked."""

    plan: Plan
    fail_on: Sequence[str] = ()
    regressions: Regressions | None = None
    violations: Sequence[Violation] | None = None
    sweep: Sweep | None = None
    headroom: Headroom | None = None
    costs: Costs | None = None

    @property
    def failed_on(self) -> list[str]:
        """A loss that is not survived fails the plan, unless nothing is to."""
        plan = self.plan
        holds = {
            "unschedulable": plan.by_fate[Fate.UNPLACED],
            "moves": any(outcome.moves for outcome in plan.outcomes) or any(each.freed for each in plan.deletions),
            "overload": plan.overloaded,
            "unknown": plan.unknowns,
            "regressions": self.regressions,
            "violations": self.violations,
        }
        loss = ["loss"] if self.fail_on and self.sweep and self.sweep.failed else []
        return [condition for condition in self.fail_on if holds[condition]] + loss
