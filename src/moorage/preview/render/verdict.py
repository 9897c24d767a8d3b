"""What a reader must not miss, as sentences."""

from collections.abc import Iterator

from moorage.preview.input.manifests import some
from moorage.preview.plan import wording
from moorage.preview.plan.results import Fate, Planned
from moorage.preview.questions.answers import Answers


def warnings(answers: Answers) -> Iterator[str]:
    plan = answers.plan
    yield from plan.scenario.doubts
    if plan.overloaded:
        yield wording.overload(plan)
    if plan.unknowns:
        yield f"This plan may be wrong: {wording.count(len(plan.unknowns), 'thing')} could not be counted."
    if losing := [str(each.identity) for each in plan.deletions if each.loses]:
        yield f"Deleting {some(losing, 3)} loses data or running work."
    if regressions := answers.regressions:
        names = [str(each.binding.key) for each in regressions.unplaced]
        full = [each.cluster.name for each in regressions.overloaded]
        parts = [f"{some(names, 3)} cannot be placed"] if names else []
        if full:
            parts.append(f"overload on {some(full, 3)}")
        if queues := [each.name for each in regressions.over_limit]:
            parts.append(f"the queue {some(queues, 3)} would be over its limit")
        yield f"Worse than the stored state: {'; '.join(parts)}."
    if answers.violations:
        number = len({each.binding for each in answers.violations})
        yield f"The rules would not choose the targets of {wording.count(number, 'binding')}."
    if (sweep := answers.sweep) and sweep.failed:
        failed = some([each.name for each in sweep.failed], 3)
        yield f"Not survived: {len(sweep.failed):,} of {wording.count(len(sweep.losses), 'loss')} ({failed})."


def reassurances(answers: Answers) -> Iterator[str]:
    plan = answers.plan
    if answers.regressions is not None and not answers.regressions and (plan.by_fate[Fate.UNPLACED] or plan.overloaded):
        yield "None of this is worse than the stored state."
    if answers.sweep and not answers.sweep.failed:
        yield f"Every loss is survived ({len(answers.sweep.losses):,} tried)."


def unplaced(answers: Answers) -> list[Planned]:
    """Regressions first, then what loses replicas. Those that were waiting already come last."""
    worse = {each.binding.key for each in answers.regressions.unplaced} if answers.regressions else set()

    def rank(each: Planned) -> tuple[bool, ...]:
        was_waiting = each.binding.scheduled is not None and not each.binding.is_scheduled
        return each.binding.key not in worse, was_waiting, not each.moves

    return sorted(answers.plan.by_fate[Fate.UNPLACED], key=rank)
