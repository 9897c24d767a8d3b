"""What the filters' results do to a run, and the failure when they leave no cluster."""

import collections
import functools
from collections.abc import Iterator, Mapping

import numpy as np

from moorage.api.cluster import Cluster
from moorage.api.placement import Strategy
from moorage.framework import failures, hooks, outcomes
from moorage.framework.bounds import UNLIMITED, CheckedBounds
from moorage.framework.candidates import Candidates
from moorage.framework.cycle import Cycle, column, not_terminating, zeros
from moorage.framework.outcomes import Refusal
from moorage.framework.run import Run
from moorage.state import arrays
from moorage.state.arrays import Mask


def apply(run: Run, cycle: Cycle, plugin: str, result: Refusal | CheckedBounds) -> None:
    if isinstance(result, CheckedBounds):
        run.bounds = result.and_also(run.bounds)
        # Only explain reads a detail, and this one would tie the run and its cycle into a circle.
        detail = functools.partial(_why_no_count_suits, cycle) if cycle.tracing else None
        result = Refusal(_without_a_count(cycle), result.reason, detail, for_lack_of_room=True)
    run.trace.refusals.append((plugin, result))
    # For booleans, a > b is "a and not b" in one pass.
    run.feasible = arrays.read_only(run.feasible > result.clusters)


def of_unreadable_clusters(cycle: Cycle) -> Refusal | None:
    fleet = cycle.fleet
    names = fleet.cached("unreadable", lambda: [cluster.name for cluster in fleet if cluster.faults])
    if not names:
        return None
    mask = fleet.named(names) & ~cycle.current
    return Refusal(mask, "cluster(s) had unreadable fields", lambda cluster: "; ".join(cluster.faults))


def of_caps(cycle: Cycle, caps: Mapping[str, tuple[int, str]]) -> Iterator[Refusal | CheckedBounds]:
    fleet, reason = cycle.fleet, "cluster(s) could not take replicas in a move"
    closed = [name for name, (most, _) in caps.items() if not most]
    yield Refusal(fleet.named(closed), reason, lambda cluster: caps[cluster.name][1])
    if cycle.binding.is_counted and (open_ := {name: most for name, (most, _) in caps.items() if most}):
        most = np.where(fleet.named(open_), column(fleet, open_), UNLIMITED)
        yield CheckedBounds(reason, zeros(fleet), arrays.read_only(most), within_capacity=False)


def of_all_but(cycle: Cycle, targets: Mapping[str, int]) -> Iterator[Refusal | CheckedBounds]:
    yield Refusal(~cycle.fleet.named(targets), "cluster(s) were not among those proposed")
    counts = arrays.read_only(column(cycle.fleet, targets))
    yield CheckedBounds("cluster(s) could not take what was proposed", counts, counts, within_capacity=True)


def require_exactly(targets: Mapping[str, int], proposed: Mapping[str, int]) -> None:
    if {name: count for name, count in targets.items() if count or name in proposed} != proposed:
        raise outcomes.attributed(outcomes.Unschedulable("Its rules do not allow the proposed targets."), "select", "")


def of_keeps(cycle: Cycle, keeps: Mapping[str, int]) -> CheckedBounds:
    fleet, reason = cycle.fleet, "cluster(s) had no room for the replicas that have to stay"
    least, most = arrays.read_only(column(fleet, keeps)), arrays.read_only(np.full(len(fleet), UNLIMITED))
    return CheckedBounds(reason, least, most, within_capacity=False, stays=arrays.read_only(fleet.named(keeps)))


def first(run: Run, cycle: Cycle) -> Iterator[tuple[str, Refusal, Mask]]:
    """Each refusal with its plugin and the clusters that no earlier one had dropped."""
    left = not_terminating(cycle.fleet) & ~run.feasible
    for plugin, refusal in run.trace.refusals:
        dropped = left & refusal.clusters
        if dropped.any():
            left = left & ~dropped
            yield plugin, refusal._replace(reason=failures.text(refusal.reason)), dropped


def reason_for(refusal: Refusal, cluster: Cluster) -> str:
    """As particular to this cluster as its filter can say."""
    return failures.text(hooks.description(refusal.detail, cluster) or refusal.reason.removeprefix("cluster(s) "))


def nothing_fits(run: Run, cycle: Cycle) -> outcomes.SchedulingError:
    counts: collections.Counter[str] = collections.Counter()
    short_of_room = np.zeros(len(cycle.fleet), bool)
    for _, refusal, dropped in first(run, cycle):
        counts[refusal.reason] += int(np.count_nonzero(dropped))
        if refusal.for_lack_of_room:
            short_of_room |= dropped
    faults = tuple(each.fault for each in cycle.affinities if each.fault)
    cause = failures.Refused(len(cycle.fleet), tuple(counts.most_common()), faults)
    if not short_of_room.any():
        return outcomes.NoClusterFit(cause)
    shortage = None if run.free is None else Candidates(cycle, ranked=short_of_room).shortage()
    return outcomes.Unschedulable(cause, shortage=shortage)


def require_staying(run: Run, cycle: Cycle, targets: Mapping[str, int]) -> None:
    """Whatever has selected and assigned, the targets that have to stay are kept."""
    if run.bounds is None or run.bounds.stays is None:
        return
    suited = run.feasible | cycle.short_of_room | cycle.fleet.named(run.suited_earlier)
    left = run.bounds.stays & suited & ~cycle.fleet.named(targets)
    if left.any():
        names = ", ".join(each.name for each in cycle.fleet.at(left)[:10])
        error = outcomes.Unschedulable(f"It would have to leave {names}, where it has to stay.")
        raise outcomes.attributed(error, "select", "")


def _without_a_count(cycle: Cycle) -> Mask:
    """The clusters that the bounds so far leave no count for."""
    replicas, need, most = cycle.binding.replicas, cycle.least, cycle.most
    if not (cycle.binding.is_counted and replicas):
        return np.zeros(len(cycle.fleet), bool)
    if cycle.placement.strategy is Strategy.DUPLICATED:
        need, most = np.maximum(need, replicas), np.minimum(most, replicas)
    refused = need > most
    if (cycle.feasible & ~refused & (need > cycle.held)).any():
        refused |= need > cycle.room
    return refused


def _why_no_count_suits(cycle: Cycle, cluster: Cluster) -> str:
    row, replicas = cycle.fleet.rows[cluster.name], cycle.binding.replicas
    least, most = int(cycle.least[row]), int(cycle.most[row])
    if least > most:
        return f"must get at least {least} replica(s) and at most {most}"
    need = least
    if cycle.placement.strategy is Strategy.DUPLICATED:
        if not least <= replicas <= most:
            return f"may get {f'at least {least}' if replicas < least else f'at most {most}'}, not {replicas}"
        need = replicas
    return f"can hold {cycle.room[row]} of the {need} replica(s) it must get: {cycle.limit(cluster).detail}"
