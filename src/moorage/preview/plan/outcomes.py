"""A step of the scheduler, or a quota's refusal, as a plan shows it."""

from moorage.admission.admission import QUOTA_EXCEEDED
from moorage.api import spread
from moorage.decision import patches
from moorage.decision.decide import Decision
from moorage.framework.failures import Failure
from moorage.moves import progress as move_progress
from moorage.moves.steps import Step
from moorage.preview.plan.results import Planned
from moorage.preview.plan.state import Entry
from moorage.safety import threats
from moorage.step.applying import Writes

_TOLD = (threats.WOULD_LOSE, threats.LOSS_ACCEPTED, spread.UNMET)


def over_quota(entry: Entry, cause: str, refusal: str) -> Planned:
    return Planned(entry, cause, Writes(patches.Report(Failure(QUOTA_EXCEEDED, refusal))), obstacles=[refusal])


def of_step(entry: Entry, cause: str, step: Step, writes: Writes) -> Planned:
    failure = step.report and step.report.failure
    obstacles = _obstacles(step.decided or step.decision) or ([failure.message] if failure else [])
    how = step.warning[1] if step.warning else move_progress.manner(entry.binding, step.move) if step.move else ""
    loses = " ".join(each.message for each in (step.decided.notices if step.decided else ()) if each.reason in _TOLD)
    writes = writes if writes.report else writes._replace(report=patches.Report())
    return Planned(entry, cause, writes, obstacles, move=how, loses=loses)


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
