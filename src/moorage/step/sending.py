"""Sends a step's writes: its claim and evictions, then its targets. The caller writes the status."""

import contextlib
import dataclasses
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from moorage.api.binding import Binding
from moorage.decision import causes, patches
from moorage.decision.commit import Waiting, commit
from moorage.decision.decide import Decision
from moorage.decision.decider import Decider
from moorage.decision.need import Need
from moorage.framework.failures import Failure
from moorage.moves.steps import Step
from moorage.writes.claims import Claimed
from moorage.writes.placement import PlacementWriter


class Sent(NamedTuple):
    step: Step
    """After a refusal it may be a smaller one than was given. Its decision has the cause for the history."""
    binding: Binding
    """The copy whose generation the report is about."""
    report: patches.Report | None = None
    """None if the status is for the next pass to write."""
    failure: Failure | None = None
    wrote_spec: bool = False
    is_refused: bool = False
    """By a hook or by the API server."""
    needs_other_victims: bool = False


@contextlib.asynccontextmanager
async def send(
    decider: Decider,
    need: Need,
    step: Step,
    writer: PlacementWriter,
    *,
    waiting: Waiting = contextlib.nullcontext,
    on_claimed: Callable[[Claimed], None] = lambda _claimed: None,
) -> AsyncIterator[Sent]:
    """Write the status inside; the postBind hooks run on the way out. Raises `Superseded`."""
    if step.decision.claim:
        on_claimed(claimed := await writer.claim(step.decision))
        if claimed.spared:
            yield Sent(step, step.decision.binding, failure=step.decision.failure, needs_other_victims=True)
            return
        step = step.after_claim(claimed.refusal)
    while True:
        step = step._replace(decision=_with_cause(decider, need, step))
        async with commit(decider, step.decision, writer, waiting) as (stored, report, wrote_spec):
            refusal = None if report.failure is step.decision.failure else report.failure
            if refusal and (smaller := step.instead(refusal)):
                step = smaller
                continue
            told = report if refusal else step.report
            yield Sent(step, stored, told, (told or report).failure, wrote_spec, is_refused=refusal is not None)
            return


def _with_cause(decider: Decider, need: Need, step: Step) -> Decision:
    decision = step.decision
    if decision.targets is None or decision.targets == decision.binding.targets:
        return decision
    return dataclasses.replace(decision, why=causes.of(decision, need, step.move, decider.clusters.clusters))
