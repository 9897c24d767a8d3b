"""Phrases that every form of report shares, so that the terminal, Markdown and HTML say the same."""

import collections
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from moorage.api.cluster import Cluster
from moorage.api.move import is_draining
from moorage.api.placement import Strategy
from moorage.preview.input.manifests import some
from moorage.preview.plan.loads import Load, Usage
from moorage.preview.plan.results import Dependency, Fate, Plan, Planned
from moorage.safety.threats import WOULD_LOSE

STRATEGIES = {
    Strategy.DUPLICATED: "a full copy on each selected cluster",
    Strategy.STATIC_WEIGHT: "divided by static weights",
    Strategy.DYNAMIC_WEIGHT: "divided in proportion to room",
    Strategy.AGGREGATED: "packed onto as few clusters as have room",
    None: "no valid strategy",
}
SIGNS = {
    Fate.UNPLACED: "!",
    Fate.UNCOUNTED: "*",
    Fate.MOVED: "~",
    Fate.NEW: "+",
    Fate.UNCHANGED: "=",
    Fate.IGNORED: "?",
}
_MOST_RESOURCES = 4


class Shift(NamedTuple):
    """One cluster's part in a move. None stands for not being a target."""

    cluster: str
    before: int | None
    after: int | None

    @property
    def sign(self) -> str:
        rank_before, rank_after = (-1 if count is None else count for count in self[1:])
        return "+" if rank_after > rank_before else "-" if rank_after < rank_before else " "


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{('es' if noun.endswith('s') else 's') * (number != 1)}"


def targets(replicas: Mapping[str, int], most: int = 8) -> str:
    """`east (3), west (2)`, or only the name of a cluster without replicas."""
    return some([f"{name} ({n})" if n else name for name, n in sorted(replicas.items())], most) or "no cluster"


def shifts(outcome: Planned) -> list[Shift]:
    """Clusters that lose replicas, then those that gain, then the rest."""
    names = sorted({*outcome.before, *outcome.after})
    each = (Shift(name, outcome.before.get(name), outcome.after.get(name)) for name in names)
    return sorted(each, key=lambda shift: "-+ ".index(shift.sign))


def shift(change: Shift) -> str:
    if change.before or change.after:
        return str(change.after) if change.sign == " " else f"{change.before or 0} -> {change.after or 0}"
    return {"+": "added", "-": "removed", " ": "stays"}[change.sign]


def headline(outcome: Planned) -> str:
    """What happens to a binding, in one phrase."""
    if outcome.failure:
        return _failure_headline(outcome)
    if outcome.fate is Fate.IGNORED:
        return f"left alone: {outcome.cause}"
    if outcome.fate is Fate.UNCOUNTED:
        return f"stays on {targets(outcome.after)}, but its change is not counted"
    if outcome.fate is not Fate.MOVED:
        return targets(outcome.after)
    changes = shifts(outcome)
    losing, gaining = (some([each.cluster for each in changes if each.sign == sign], 3) for sign in "-+")
    lost = sum(max(0, (each.before or 0) - (each.after or 0)) for each in changes)
    gained = sum(max(0, (each.after or 0) - (each.before or 0)) for each in changes)
    if not lost and not gained:
        return "; ".join(filter(None, (losing and f"leaves {losing}", gaining and f"goes to {gaining}")))
    if lost == gained:
        return f"moves {count(lost, 'replica')} from {losing} to {gaining}"
    parts = (
        lost and f"loses {count(lost, 'replica')} on {losing}",
        gained and f"gains {count(gained, 'replica')} on {gaining}",
    )
    return "; ".join(part for part in parts if part)


def _failure_headline(outcome: Planned) -> str:
    binding, kept = outcome.binding, sum(outcome.after.values())
    if outcome.failure and outcome.failure.is_fault:
        verdict = "cannot be decided"
    elif outcome.failure and outcome.failure.reason == WOULD_LOSE:
        verdict = "is held"
    else:
        verdict = "no longer fits" if outcome.before and outcome.entry.running.is_scheduled else "does not fit"
    if not outcome.after:
        return f"{verdict}, and would run nowhere" if outcome.before else verdict
    if (
        kept
        and kept != binding.replicas
        and binding.placement
        and binding.placement.strategy is not Strategy.DUPLICATED
    ):
        return f"{verdict}, and would run {kept:,} of {count(binding.replicas, 'replica')}"
    return f"{verdict}, and stays on {some(sorted(outcome.after), 3)}"


def remarks(outcome: Planned) -> list[str]:
    """Why a binding is not placed, led by the reason that its condition would give; and how it moves."""
    reason = outcome.failure.reason if outcome.failure else ""
    obstacles = [f"{reason}. {each}" if not number else each for number, each in enumerate(outcome.obstacles)]
    # A failure names its preemptor itself.
    return [*obstacles, *filter(None, (outcome.move, "" if outcome.failure else outcome.preemption))]


def of_group(outcomes: Sequence[Planned]) -> str:
    """What happens to many bindings of one fate, in one sentence."""
    lost: collections.Counter[str] = collections.Counter()
    gained: collections.Counter[str] = collections.Counter()
    for outcome in outcomes:
        lost += collections.Counter(outcome.before) - collections.Counter(outcome.after)
        gained += collections.Counter(outcome.after) - collections.Counter(outcome.before)
    reasons = collections.Counter(outcome.failure.reason for outcome in outcomes if outcome.failure)
    parts = [f"{count(len(outcomes), 'binding')} ({some([each.binding.name for each in outcomes], 2)})"]
    parts += (f"{number:,} {reason}" for reason, number in reasons.most_common())
    for word, replicas in (("off", lost), ("onto", gained)):
        if replicas:
            clusters = some([name for name, _ in replicas.most_common()], 3)
            parts.append(f"{count(replicas.total(), 'replica')} {word} {clusters}")
    return "; ".join(parts)


def dependency_change(dependency: Dependency) -> str:
    gone, come = (
        [each for each in one if each not in other]
        for one, other in ((dependency.before, dependency.after), (dependency.after, dependency.before))
    )
    changes = [f"leaves {some(gone, 3)}"] if gone else []
    if come and dependency.before:
        changes.append(f"goes to {some(come, 3)}")
    return "; ".join([some(dependency.after, 8) or "no cluster", *changes])


def what_if(plan: Plan) -> Iterator[str]:
    if plan.scenario.summary:
        yield f"What if {plan.scenario.summary}?"
    if plan.placed_first:
        yield f"Bindings that had no clusters yet ({plan.placed_first:,}) were placed first."


def summary(plan: Plan) -> str:
    counts = {fate: len(outcomes) for fate, outcomes in plan.by_fate.items()}
    parts = [
        f"{counts[Fate.NEW]:,} to place",
        f"{counts[Fate.MOVED]:,} to move",
        f"{counts[Fate.UNCHANGED]:,} unchanged",
        f"{counts[Fate.UNPLACED]:,} cannot be placed",
    ]
    if plan.deletions:
        parts.append(f"{len(plan.deletions):,} to delete")
    if counts[Fate.UNCOUNTED]:
        parts.append(f"{counts[Fate.UNCOUNTED]:,} not counted")
    if counts[Fate.IGNORED]:
        parts.append(f"{counts[Fate.IGNORED]:,} left alone")
    return ", ".join(parts)


def overload(plan: Plan) -> str:
    """A warning, or nothing. Such a plan "fits", because some strategies never look at capacity."""
    if not plan.overloaded:
        return ""
    clusters = some([f"{load.cluster.name} ({', '.join(load.overloaded)})" for load in plan.overloaded])
    cause = "Duplicated and static-weight placements ignore capacity"
    if any(outcome.entry.copies for outcome in plan.outcomes):
        cause += ", Karmada places by a workload's binding and not by its overrides"
    if not plan.scenario.summary:
        cause += ", and decisions made together count the same room"
    return f"Overloaded: {clusters}. Some pods there would stay pending. {cause}."


def resources_to_show(loads: Sequence[Load]) -> list[str]:
    """cpu and memory, and any other resource that the plan overloads or, apart from pods, changes."""
    overloaded = {resource for load in loads for resource in load.overloaded}
    changed = {
        resource
        for load in loads
        if not load.out
        for resource, usage in load.usage.items()
        if usage.before != usage.after and resource != "pods"
    }
    return list(dict.fromkeys(["cpu", "memory", *sorted(overloaded), *sorted(changed)]))[:_MOST_RESOURCES]


def loads_to_show(loads: Sequence[Load], most: int | None) -> list[Load]:
    """All in name order; or, when there are too many, those that change and are fullest."""
    if most is None or len(loads) <= most:
        return list(loads)
    ranked = sorted(loads, key=lambda load: (not load.overloaded, not load.is_changed, bool(load.out), -load.peak))
    return ranked[:most]


def change(before: object, after: object) -> str:
    return str(before) if before == after else f"{before} -> {after}"


def usage(used: Usage | None) -> str:
    if used is None:
        return "-"
    if not used.capacity:
        return "has none" if used.is_overloaded else "on new nodes" if used.needs_nodes else "-"
    return change(f"{used.percent(used.before)}%", f"{used.percent(used.after)}%")


def load_state(load: Load) -> str:
    grows = "grows" if any(each.needs_nodes for each in load.usage.values()) else ""
    return load.out or ("overloaded" if load.overloaded else cluster_state(load.cluster) or grows)


def cluster_state(cluster: Cluster) -> str:
    """Nothing for one that is well."""
    if cluster.terminating:
        return "being deleted"
    if cluster.down:
        return "not ready"
    return "draining" if is_draining(cluster) else ""
