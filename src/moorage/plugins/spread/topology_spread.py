"""Every spread constraint at once: by cluster, region, zone, provider and label."""

import contextlib
import functools
import heapq
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from moorage import SKIP, Bounds, Candidates, Cycle, Ints, Mask, Plugin, Refusal, SchedulingError, Skip, placing
from moorage.plugins.spread import groups, search, selection
from moorage.plugins.spread.groups import Groups


class TopologySpread(Plugin):
    """Selects clusters that meet all spread constraints, and puts a replica in `minGroups` groups of each."""

    treats_alike = True

    def filter_fleet(self, cycle: Cycle) -> list[Refusal | Bounds]:
        if _is_karmada_right(cycle):
            cycle.ask_few(self)
            return []
        found: list[Refusal | Bounds] = []
        left = cycle.feasible
        for each in _constraints(cycle):
            if (outside := groups.outside(cycle.fleet, each)) is None:
                continue
            left = left & ~outside
            if not left.any():
                # Refusing them all would take a running workload out of its clusters over a missing label.
                error = SchedulingError(f"no feasible cluster has the {each.name} to be spread by")
                raise placing.too_few_clusters(cycle, error)
            found.append(Refusal(outside, f"cluster(s) did not have the {each.name} to be spread by"))
        if _is_karmada_likely_right(cycle):
            cycle.ask_few(self)
        elif placing.is_divided(cycle) or cycle.counts_sets:
            # They limit nothing, but make replicas stay where they are, so no later decision undoes the spread.
            found.append(Bounds("cluster(s) had no room"))
        return found

    def select(self, cycle: Cycle, candidates: Candidates) -> Candidates | Skip:
        if _is_karmada_right(cycle):
            return SKIP
        constraints = _constraints(cycle)
        usual = functools.partial(placing.select, cycle, candidates) if _karmada_can(cycle) else None
        is_plain = _is_karmada_likely_right(cycle) and not (cycle.is_bounded or placing.is_steered(cycle))
        chosen = selection.as_usual(cycle, candidates, constraints, usual) if usual and is_plain else None
        chosen = chosen or selection.select(cycle, candidates, constraints, usual=usual, spreads_replicas=True)
        cycle.state(self)["anchors"] = chosen.anchors
        for each in constraints if cycle.tracing else ():
            spanned = [each.values[group] for group in each.of(chosen.clusters.mask).nonzero()[0].tolist()]
            cycle.note(f"TopologySpread: needs {each}, and selected {len(spanned)}: {placing.some(spanned)}")
        return chosen.clusters

    def assign(self, cycle: Cycle, selected: Candidates, targets: Mapping[str, int] | None) -> dict[str, int] | Skip:
        if _is_karmada_right(cycle) or not placing.is_divided(cycle):
            return SKIP
        # A configuration may put this hook before the one that divides.
        divided = placing.divide(cycle, selected) if targets is None else targets
        rows, constraints = cycle.fleet.rows, _constraints(cycle)
        holders = [rows[name] for name, count in divided.items() if count and name in rows]
        if any(each.count_at(holders) < each.least for each in constraints):
            counts, anchors = placing.as_column(cycle, divided), cycle.state(self).get("anchors")
            is_hopeless = selection.are_too_few(cycle.binding.replicas, constraints)
            floors = None if is_hopeless else _floors(cycle, selected, counts, constraints, anchors)
            if floors is not None:
                return placing.as_targets(cycle, _raised_to(cycle, counts, floors))
            cycle.note("TopologySpread: too few replicas to put one in minGroups groups of every constraint")
        return dict(divided) if targets is None else SKIP


def _is_karmada_right(cycle: Cycle) -> bool:
    """Without a constraint, and in a first placement that only limits the number of clusters."""
    if not cycle.placement.spread_constraints:
        return True
    only, *others = cycle.placement.spread_constraints
    is_a_limit = not others and groups.names(only) == [groups.CLUSTER] and only.min_groups <= 1
    return is_a_limit and not (cycle.binding.targets or placing.ignores_spread(cycle.placement))


def _is_karmada_likely_right(cycle: Cycle) -> bool:
    """In a first placement by cluster and region."""
    return not cycle.binding.targets and _karmada_can(cycle) and not placing.ignores_spread(cycle.placement)


def _karmada_can(cycle: Cycle) -> bool:
    return all(each.name in (groups.CLUSTER, "region") for each in _constraints(cycle))


def _constraints(cycle: Cycle) -> list[Groups]:
    return groups.read(cycle, cycle.placement.spread_constraints)


def _floors(
    cycle: Cycle, selected: Candidates, counts: Ints, constraints: Sequence[Groups], known_anchors: Mask | None
) -> Ints | None:
    """The fewest replicas for each cluster such that the holders span enough groups, moving as few as can be."""
    rows = selected.rows[np.argsort(-counts[selected.rows], kind="stable")]
    ordered = [each.in_order(rows, len(counts)) for each in constraints]
    for can_anchor, least in _concessions(cycle, selected, counts):
        if least.sum() >= cycle.binding.replicas and any(each.count(least > 0) < each.least for each in constraints):
            continue  # No replica is left to put in another group.
        problem = search.Problem(
            ordered, can_anchor[rows], np.zeros_like(rows), 0, least[rows], cycle.binding.replicas, anchors_cost=True
        )
        with contextlib.suppress(search.GaveUp):
            if solution := search.Search(problem, fewest_anchors=True).exactly(np.ones(len(rows), bool)):
                floors = least.copy()
                floors[rows] = np.maximum(least[rows], solution.anchors)
                return floors
    if known_anchors is None or (known_anchors & _given_up(cycle, counts)).any():
        return None
    return np.maximum(cycle.least * selected.mask, known_anchors)


def _given_up(cycle: Cycle, counts: Ints) -> Mask:
    """The clusters that are down and that a scale-down has emptied. A replica there would be one fewer that serves."""
    emptied = cycle.fleet.at((cycle.held > 0) & (counts == 0))
    is_smaller = cycle.held.sum() > cycle.binding.replicas
    return cycle.fleet.named(each.name for each in emptied if each.down and is_smaller)


def _concessions(cycle: Cycle, selected: Candidates, counts: Ints) -> Iterator[tuple[Mask, Ints]]:
    """Which clusters may be given a replica and what each must keep, from the least upheaval to the most."""
    least, held = cycle.least * selected.mask, cycle.held * selected.mask
    may_get = (placing.may_get(cycle, selected) > 0) & ~_given_up(cycle, counts)

    def options() -> Iterator[tuple[Mask, Ints]]:
        keeps = placing.keeps_replicas(cycle) and held.any()
        if keeps and held.sum() >= cycle.binding.replicas:
            yield may_get & ((held > 0) | (counts > 0)), least
        with_room = may_get & (cycle.room > 0)
        if keeps:
            yield with_room, np.maximum(least, np.minimum(held, counts))
        yield with_room, least

    for can_anchor, floors in options():
        yield can_anchor, np.maximum(floors, counts > 0)
        yield can_anchor, floors


def _raised_to(cycle: Cycle, counts: Ints, floors: Ints) -> Ints:
    """Give each cluster its floor, one replica at a time from the largest share that can spare one."""
    raised = np.maximum(counts, floors)
    donors = [(-int(raised[row]), -row) for row in (raised > floors).nonzero()[0].tolist()]
    heapq.heapify(donors)
    for _ in range(int((raised - counts).sum())):
        row = -heapq.heappop(donors)[1]
        raised[row] -= 1
        if raised[row] > floors[row]:
            heapq.heappush(donors, (-int(raised[row]), -row))
    if cycle.tracing:
        givers, takers = (
            placing.by_cluster(cycle, change, change > 0) for change in (counts - raised, raised - counts)
        )
        cycle.note(f"TopologySpread: to reach minGroups, moved replicas from {givers} to {takers}")
    return raised
