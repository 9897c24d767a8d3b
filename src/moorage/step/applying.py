"""Applies a step's writes to a binding in memory, with the patches that the scheduler would send."""

import dataclasses
import datetime
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from moorage.api import move as records
from moorage.api.binding import Binding
from moorage.api.frozen import FrozenDict
from moorage.api.merge import merge_patch
from moorage.api.resources import Component
from moorage.decision import commit, patches
from moorage.decision.decide import Decision, MoveWrite
from moorage.decision.decider import Decider
from moorage.moves.steps import Step


class Writes(NamedTuple):
    """Unlike a step, it keeps nothing of the decision's working alive."""

    report: patches.Report | None = None
    targets: Mapping[str, int] | None = None
    components: Sequence[Component] | None = None
    move: MoveWrite | None = None
    annotations: Mapping[str, str | None] | None = None
    growing: Mapping[str, int] = FrozenDict()

    @classmethod
    def of(cls, decider: Decider, decision: Decision, report: patches.Report | None) -> "Writes":
        targets = decision.targets
        is_written = decider.admission and targets is not None and patches.changes_spec(decision)
        annotations = commit.annotations_for_queues(decider, decision, targets or {}) if is_written else None
        return cls(report, targets, decision.components, decision.move, annotations, decision.growing or FrozenDict())

    @classmethod
    def in_the_end(cls, decider: Decider, step: Step) -> "Writes":
        """Once the move that the step begins has arrived, or its victims have gone."""
        decision, move, report = step.decision, step.move, step.report
        if decision.claim and decision.claim.evictions and decision.claim.targets is not None:
            report = patches.Report(term=decision.claim.term, stamp=True)
            decision = dataclasses.replace(decision, targets=decision.claim.targets, failure=None)
        elif move and move.goal is not None:
            decision = dataclasses.replace(decision, targets=move.goal)
            if move.state == "Moving":
                ended = MoveWrite({**decision.annotations, records.MOVE: None, records.REQUEST: None})
                decision = dataclasses.replace(decision, move=ended)
                report = patches.Report(report.failure if report else None, move.term, stamp=True)
        return cls.of(decider, decision, report)

    def applied(self, body: Mapping[str, Any], binding: Binding, now: datetime.datetime) -> Any:
        """`body` is the whole of `binding`."""
        generation = binding.generation
        if self.targets is not None and (
            patch := patches.spec_patch(binding, self.targets, self.components, self.annotations, self.move)
        ):
            generation += "spec" in patch
            body = merge_patch(merge_patch(body, patch), {"metadata": {"generation": generation or None}})
        if self.report and (patch := patches.status_patch(binding, self.report, generation=generation, now=now)):
            body = merge_patch(body, patch)
        return body


NO_WRITES = Writes()
