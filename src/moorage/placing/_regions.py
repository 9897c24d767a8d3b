"""Karmada's spread by region. It tries every combination of regions; dynamic programming finds the same one."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from moorage import Candidates, Cycle, Fleet, Ints, SchedulingError, SpreadConstraint, Strategy
from moorage.framework.cycle import rest_on, tie_order
from moorage.framework.failures import Unmet

# Karmada's search would not end on fleets that need this many.
_MOST_STEPS = 100_000
_ROOM_WEIGHT = 1000


class Region(NamedTuple):
    name: str
    score: int
    positions: Ints
    """Of its clusters among the ranked candidates, best first."""
    judged_by: int = 0
    """How many of those its score comes from."""
    tie: int = 0


def select(
    cycle: Cycle, ranked: Candidates, by_region: SpreadConstraint, by_cluster: SpreadConstraint | None
) -> Candidates:
    least_regions = max(1, by_region.min_groups)
    least_clusters = max(0, by_cluster.min_groups) if by_cluster else 0
    if by_region.min_groups <= 0 and not least_clusters:
        raise SchedulingError("a spread by region needs minGroups, on it or on the spread by cluster")
    regions = _scored_regions(cycle, ranked, least_regions, least_clusters)
    if len(regions) < least_regions:
        raise SchedulingError(Unmet("regions", len(regions), least_regions))
    most_regions = by_region.max_groups or len(regions)
    chosen, decisive = choose(regions, least_regions, most_regions, least_clusters)
    if not chosen:
        largest = sorted((len(region.positions) for region in regions), reverse=True)[: max(0, most_regions)]
        raise SchedulingError(Unmet("clusters in regions", sum(largest), least_clusters, among=len(largest)))
    if cycle.tracing:
        scores = ", ".join(f"{region.name} {region.score}" for region in sorted(regions, key=_best_first)[:20])
        cycle.note(f"chose the region(s) {', '.join(region.name for region in chosen)}; region scores: {scores}")
    most_clusters = (by_cluster.max_groups or len(ranked)) if by_cluster else 0
    spare = max(0, most_clusters - len(chosen))
    others = sorted(itertools.chain.from_iterable(region.positions[1 : spare + 1].tolist() for region in chosen))
    selected = ranked[[int(region.positions[0]) for region in chosen] + others[:spare]]
    rest_on(cycle, selected.rows)
    for region in decisive if _less_room_never_scores_more(cycle, ranked) else regions:
        rest_on(cycle, ranked.rows[region.positions[: region.judged_by]])
    return selected


def _less_room_never_scores_more(cycle: Cycle, ranked: Candidates) -> bool:
    """With less room a region is judged by other clusters, whose mean score must not make up for the loss."""
    if cycle.placement.strategy is Strategy.DUPLICATED:
        return bool(np.ptp(ranked.score) < _ROOM_WEIGHT)
    return cycle.term is None or not np.ptp(ranked.tier)


def choose(
    regions: Sequence[Region], least_regions: int, most_regions: int, least_clusters: int
) -> tuple[list[Region], Sequence[Region]]:
    """The best set of regions that has enough regions and clusters, and no more members than it takes; or none.

    With it come the regions that could change the choice by scoring less.
    """
    by_size = sorted(regions, key=lambda region: (len(region.positions), *_best_first(region)))
    # A set is (-score, -clusters, members), so the least is the best. Of the sets that are still too small, only the
    # best needs keeping for each number of regions and of clusters that count.
    growing: dict[tuple[int, int], tuple[int, int, tuple[int, ...]]] = {(0, 0): (0, 0, ())}
    # A step copies the members of a set.
    winner, steps_left = None, _MOST_STEPS // (1 + min(len(regions), max(0, most_regions)) // 100)
    for number, region in enumerate(by_size if most_regions > 0 else ()):
        if (steps_left := steps_left - len(growing)) < 0:
            return _choose_greedily(regions, least_regions, most_regions, least_clusters), regions
        for score, clusters, members in list(growing.values()):
            grown = (score - region.score, clusters - len(region.positions), (*members, number))
            size = (len(members) + 1, min(-grown[1], least_clusters))
            if size[0] >= least_regions and size[1] == least_clusters:
                winner = grown if winner is None else min(winner, grown)
            elif size[0] < most_regions and (size not in growing or grown < growing[size]):
                growing[size] = grown
    chosen: list[Region] = []
    best = sorted((by_size[number] for number in winner[2]), key=_best_first) if winner else []
    for region in best:
        chosen.append(region)
        if len(chosen) >= least_regions and sum(len(each.positions) for each in chosen) >= least_clusters:
            break
    return chosen, best


def _choose_greedily(
    regions: Sequence[Region], least_regions: int, most_regions: int, least_clusters: int
) -> list[Region]:
    """Take the best regions in turn, but for those after which the largest of the rest would have too few clusters."""
    chosen: list[Region] = []
    sizes = sorted((len(region.positions) for region in regions), reverse=True)
    for region in sorted(regions, key=_best_first) if least_regions <= most_regions else ():
        sizes.remove(size := len(region.positions))
        if len(chosen) < most_regions and size + sum(sizes[: most_regions - len(chosen) - 1]) >= least_clusters:
            chosen.append(region)
            least_clusters -= size
        if len(chosen) >= least_regions and least_clusters <= 0:
            return chosen
    return []


def _best_first(region: Region) -> tuple[int, int, str]:
    return -region.score, region.tie, region.name


def _scored_regions(cycle: Cycle, ranked: Candidates, least_regions: int, least_clusters: int) -> list[Region]:
    names = list(cycle.fleet.by_field("region"))
    numbers = cycle.fleet.cached(_region_numbers, lambda: _region_numbers(cycle.fleet))[ranked.rows]
    # Each region's clusters side by side, in rank order; those without a region come last.
    positions = np.argsort(numbers, kind="stable")
    sizes = np.bincount(numbers, minlength=len(names) + 1)[:-1]
    ends = sizes.cumsum()
    starts = ends - sizes
    totals, scores, replicas = ranked.total[positions], ranked.score[positions], cycle.binding.replicas
    if cycle.placement.strategy is Strategy.DUPLICATED:
        fits = totals >= replicas
        fit_count, fit_score = _running_sum(fits), _running_sum(scores * fits)
        fitting = fit_count[ends] - fit_count[starts]
        region_scores = _ROOM_WEIGHT * fitting + (fit_score[ends] - fit_score[starts]) // np.maximum(fitting, 1)
        run_ends = ends
    else:
        # A region is judged by its shortest leading run with enough clusters and room for its share.
        share, room, score_sum = -(-replicas // least_regions), _running_sum(totals), _running_sum(scores)
        least_run = min(max(least_clusters, least_regions), len(ranked))
        run_ends = np.minimum(np.maximum(room.searchsorted(room[starts] + share), starts + least_run), ends)
        mean_score = (score_sum[run_ends] - score_sum[starts]) // np.maximum(run_ends - starts, 1)
        region_scores = _ROOM_WEIGHT * np.minimum(room[run_ends] - room[starts], share) + mean_score
    rows = zip(names, region_scores.tolist(), starts.tolist(), ends.tolist(), run_ends.tolist(), strict=True)
    order, by_name = tie_order(cycle), cycle.fleet.by_field("region")
    return [
        Region(name, score, positions[start:end], run - start, 0 if order is None else int(order[by_name[name][0]]))
        for name, score, start, end, run in rows
        if end > start
    ]


def _region_numbers(fleet: Fleet) -> Ints:
    index = fleet.by_field("region")
    # numpy sorts small integers by radix, several times faster.
    numbers = np.full(len(fleet), len(index), np.min_scalar_type(len(index)))
    for number, rows in enumerate(index.values()):
        numbers[rows] = number
    return numbers


def _running_sum(values: np.ndarray) -> Ints:
    """The sum of the first i values at position i."""
    sums = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values, out=sums[1:])
    return sums
