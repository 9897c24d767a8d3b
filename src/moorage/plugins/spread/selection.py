"""A selection that meets spread constraints and can hold the replicas within their bounds."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from moorage import Candidates, Cycle, Ints, Mask, SchedulingError, Strategy, Unschedulable, placing
from moorage.plugins.spread import search
from moorage.plugins.spread.groups import Groups

GAVE_UP = "the search gave up after its fixed amount of work"


class Selection(NamedTuple):
    clusters: Candidates
    anchors: Mask | None
    """Clusters of the fleet that span every `minGroups` and can each have a replica, if that was asked and possible."""


def as_usual(
    cycle: Cycle, candidates: Candidates, constraints: Sequence[Groups], usual: Callable[[], Candidates]
) -> Selection | None:
    """Karmada's choice for a first placement without bounds, if it plainly will do. That needs no search."""
    chosen = None if cycle.counts_sets else _unless_it_fails(usual)
    if not chosen:
        return None
    rows = chosen.mask.nonzero()[0]
    if not all(each.least <= each.count_at(rows.tolist()) <= each.most for each in constraints):
        return None
    if placing.is_divided(cycle):
        room = cycle.room[rows].tolist()
        if min(room) == 0 or sum(room) < cycle.binding.replicas:
            return None
    return Selection(candidates.within(chosen.mask), None)


def are_too_few(replicas: int, constraints: Sequence[Groups]) -> bool:
    """Whether it is plain that they cannot be in `minGroups` groups of every constraint."""
    return any(replicas < each.least and not each.may_overlap for each in constraints)


def select(
    cycle: Cycle,
    candidates: Candidates,
    constraints: Sequence[Groups],
    *,
    usual: Callable[[], Candidates] | None,
    spreads_replicas: bool,
) -> Selection:
    """`usual` gives Karmada's choice, which stands if it will do. Otherwise the best-ranked clusters that will."""
    divided = placing.is_divided(cycle)
    steady = divided and cycle.is_steady
    if steady and _is_settled(cycle, candidates, constraints, spreads_replicas=spreads_replicas):
        cycle.note("the present targets meet every spread constraint, so they stay")
        return Selection(candidates.within(cycle.current), None)
    most = placing.may_get(cycle, candidates) if divided else cycle.most
    if spreads_replicas:
        # A cluster without a static weight is meant to get nothing, so it stands for no group.
        candidates = candidates.within((most > 0) | (cycle.most == 0))
    _check_group_counts(cycle, candidates, constraints)
    room, need = _room_and_need(cycle, candidates, most)
    required = candidates.mask & cycle.stays
    staying = candidates.mask & cycle.current & steady | required
    preferred = _usual_choice(cycle, usual, candidates, staying)
    if usual and not divided and _keeps_good_targets(cycle, candidates, constraints, preferred):
        if preferred is None:
            _require_room_to_grow(cycle, candidates.within(required))
        cycle.note("the present targets meet every spread constraint, so they stay")
        return Selection(candidates.within(cycle.current), None)
    rows = _in_order_of_preference(cycle, candidates, constraints, staying, room if divided else None)
    ordered = [each.in_order(rows, len(cycle.fleet)) for each in constraints]
    plain = search.Problem(
        ordered, np.ones(len(rows), bool), room[rows], need, cycle.least[rows] * divided, cycle.binding.replicas, False
    )
    problems = list(_problems(plain)) if divided and spreads_replicas else [plain]
    if steady and (held := np.minimum(cycle.held, most)[rows]).any():
        problems = [each for problem in problems for each in (_one_way(problem, held), problem)]
    try:
        for problem in problems:
            searching = search.Search(problem)
            solution = None if preferred is None else searching.exactly(preferred.mask[rows])
            if not solution:
                placing.rest_on(cycle, rows)
                solution = searching.best()
            if solution and not (required & ~_over_fleet(cycle, rows[solution.chosen])).any():
                if searching.cut_short:
                    cycle.note(f"{GAVE_UP}; the selection meets every constraint, but better-ranked clusters might too")
                anchors = _over_fleet(cycle, rows[solution.anchors]) if problem.anchors_cost else None
                return Selection(candidates.within(_over_fleet(cycle, rows[solution.chosen])), anchors)
    except search.GaveUp:
        raise SchedulingError(
            f"{GAVE_UP}, without finding clusters that span {_listed(constraints)} or showing that there are none; "
            "loosen a constraint or narrow the cluster affinity"
        ) from None
    if required.any():
        cause = f"no clusters that span {_listed(constraints)} can hold it together with "
        raise placing.too_little_room(
            cycle,
            f"{cause}{placing.some(candidates.within(required).by_name().names)}, where it has to stay.",
            candidates.within(required),
            most,
        )
    raise _failure(cycle, candidates, plain, most)


def _problems(plain: search.Problem) -> Iterator[search.Problem]:
    """A replica in enough groups; failing that, only enough groups selected, if the replicas may be too few."""
    with_room = dataclasses.replace(plain, can_anchor=plain.room > 0)
    if not are_too_few(plain.replicas, plain.constraints):
        yield dataclasses.replace(with_room, anchors_cost=True)
    wanted = [each.least for each in plain.constraints]
    if plain.replicas < max(wanted):
        yield plain
    elif plain.replicas < sum(wanted) + plain.least.sum():
        yield with_room


def _one_way(problem: search.Problem, held: Ints) -> search.Problem:
    """The problem where a scale-up takes no replica from any cluster, and a scale-down gives none to a new one."""
    if held.sum() <= problem.replicas:
        return dataclasses.replace(problem, least=np.maximum(problem.least, held))
    unaffordable = problem.replicas + 1
    return dataclasses.replace(
        problem,
        can_anchor=problem.can_anchor & (held > 0) if problem.anchors_cost else problem.can_anchor,
        room=np.minimum(problem.room, np.maximum(held, problem.least)),
        least=np.where((held == 0) & (problem.least > 0), unaffordable, problem.least),
    )


def _is_settled(cycle: Cycle, candidates: Candidates, constraints: Sequence[Groups], *, spreads_replicas: bool) -> bool:
    present, held = candidates.mask & cycle.current, cycle.held * candidates.mask
    within_bounds = ((cycle.least * present <= held) & (held <= placing.may_get(cycle, candidates))).all()
    if held.sum() != cycle.binding.replicas or not within_bounds:
        return False
    spanning = held > 0 if spreads_replicas else present
    return all(each.least <= each.count(spanning) and each.count(present) <= each.most for each in constraints)


def _keeps_good_targets(
    cycle: Cycle, candidates: Candidates, constraints: Sequence[Groups], usual: Candidates | None
) -> bool:
    """Whether the present targets still do, although Karmada's choice, which shifts with capacity, would leave them."""
    present = candidates.mask & cycle.current
    if usual is None:
        would_leave = bool((present & cycle.stays).any())
    else:
        would_leave = any(each.name == "region" for each in constraints) and bool((present & ~usual.mask).any())
    return (
        would_leave and all(each.least <= each.count(present) <= each.most for each in constraints) and cycle.is_steady
    )


def _require_room_to_grow(cycle: Cycle, staying: Candidates) -> None:
    """Lack of room may be why Karmada would have left."""
    replicas = cycle.binding.replicas * cycle.binding.is_counted
    if (full := staying.within(cycle.free + cycle.held < replicas).by_name()).names:
        cause = f"{placing.some(full.names)}, where it has to stay, cannot hold {replicas} replica(s)."
        raise Unschedulable(cause, shortage=full.shortage())


def _room_and_need(cycle: Cycle, candidates: Candidates, most: Ints) -> tuple[Ints, int]:
    """Room beyond the need is cut off, which makes more candidates interchangeable in the search."""
    if placing.is_divided(cycle):
        return np.minimum(np.minimum(cycle.room, most), cycle.binding.replicas), cycle.binding.replicas
    if cycle.counts_sets and cycle.placement.strategy is not Strategy.DUPLICATED:
        return ((cycle.free > 0) | cycle.current).astype(np.int64), 1
    return np.zeros(len(candidates.mask), np.int64), 0


def _usual_choice(
    cycle: Cycle, usual: Callable[[], Candidates] | None, candidates: Candidates, staying: Mask
) -> Candidates | None:
    # Karmada's choice goes by capacity where a preference would go by score.
    if usual is None or (placing.is_divided(cycle) and cycle.preference is not None):
        return None
    if (chosen := _unless_it_fails(usual)) is None:
        return None
    chosen = chosen.within(candidates.mask)
    return None if (staying & ~chosen.mask).any() else chosen


def _unless_it_fails(usual: Callable[[], Candidates]) -> Candidates | None:
    """A plugin's failure, as in an estimate, is not Karmada's selection failing."""
    try:
        return usual()
    except SchedulingError as error:
        if error.attributed:
            raise
        return None


def _in_order_of_preference(
    cycle: Cycle, candidates: Candidates, constraints: Sequence[Groups], staying: Mask, room: Ints | None
) -> Ints:
    """Rank order, but a steady binding's targets come first, and clusters that cannot take a replica last."""
    # Ranking reads capacity, and is of no use when there is a place for every candidate.
    all_fit = all(each.count(candidates.mask) <= each.most for each in constraints) and not cycle.least.any()
    rows = (candidates.by_name() if all_fit else candidates).rows
    lateness = (~staying).astype(np.int8) + ~(staying & (cycle.held > 0)) + (0 if room is None else 3 * (room == 0))
    lateness[cycle.stays] = -1
    return rows[np.argsort(lateness[rows], kind="stable")]


def _check_group_counts(cycle: Cycle, candidates: Candidates, constraints: Sequence[Groups]) -> None:
    for each in constraints:
        found = [each.values[group] for group in each.of(candidates.mask).nonzero()[0][: each.least].tolist()]
        if len(found) < each.least:
            which = "clusters with a static weight" if len(candidates) < cycle.feasible.sum() else "feasible clusters"
            error = SchedulingError(
                f"the spread by {each.name} needs {each.least} group(s), "
                f"and the {which} are in {len(found)}: {placing.some(found) or 'none'}"
            )
            raise placing.too_few_clusters(cycle, error)


def _failure(cycle: Cycle, candidates: Candidates, plain: search.Problem, most: Ints) -> SchedulingError:
    wanted = _listed(plain.constraints)
    with contextlib.suppress(search.GaveUp):
        groups_only = dataclasses.replace(plain, need=0, room=plain.room * 0, least=plain.least * 0)
        if not search.Search(groups_only).best():
            error = SchedulingError(f"no set of the {len(candidates)} feasible clusters spans {wanted}")
            return placing.too_few_clusters(cycle, error)
    if not placing.is_divided(cycle):
        return Unschedulable(f"no clusters that span {wanted} can hold the components.", shortage=candidates.shortage())
    minimums = candidates.mask & (cycle.least > 0)
    full = candidates.within(cycle.room == 0).by_name().names
    cause = f"no clusters that span {wanted} can share the {plain.need} replica(s)."
    cause += f" Minimums: {placing.by_cluster(cycle, cycle.least, minimums)}." if minimums.any() else ""
    cause += f" No room at all: {placing.some(full)}." if full else ""
    return placing.too_little_room(cycle, cause, candidates, most)


def _listed(constraints: Sequence[Groups]) -> str:
    return f"the groups asked for ({'; '.join(map(str, constraints))})"


def _over_fleet(cycle: Cycle, rows: Ints) -> Mask:
    mask = np.zeros(len(cycle.fleet), bool)
    mask[rows] = True
    return mask
