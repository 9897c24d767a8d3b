"""Webster's method of dividing replicas by weights, with Karmada's tie rules, in time that ignores their number."""

import heapq
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

_FNV_OFFSET = 2166136261
# Far more than a float's rounding error, and a few replicas at the largest count.
_MARGIN = 1e-9
_FEW_REPLICAS = 16


def ties_favour_greater_name(uid: str) -> bool:
    """Whether the FNV-1a hash of a workload's UID is odd.

    Its prime is odd, so each byte flips the hash's lowest bit exactly when the byte is odd.
    """
    return bool((_FNV_OFFSET + sum(uid.encode())) & 1) if uid else False


def webster(replicas: int, weights: npt.NDArray[Any]) -> dict[int, int]:
    """Replicas by position in `weights`, without zeros. Each goes to the greatest weight / (2 * given + 1).

    Equal quotients go to the position with fewer given, then to the earlier one.
    """
    if replicas <= 0:
        return {}
    positions = heaviest(weights, replicas).tolist()
    kept = [float(weight) for weight in weights[positions].tolist()]
    if not kept:
        return {}
    # No one ends below weight * (replicas - len / 2) / total - 1/2; one more is left for rounding.
    share = (replicas - len(kept) / 2) / sum(kept)
    heap = []
    for position, weight in zip(positions, kept, strict=True):
        given = max(0, int(weight * share - 1.5))
        replicas -= given
        heap.append((-weight / (2 * given + 1), given, position, weight))
    heapq.heapify(heap)
    for _ in range(replicas):
        _, given, position, weight = heap[0]
        heapq.heapreplace(heap, (-weight / (2 * given + 3), given + 1, position, weight))
    return {position: given for _, given, position, _ in heap if given}


def by_floors(replicas: int, weights: npt.NDArray[Any], held: npt.NDArray[np.int64]) -> dict[int, int]:
    """Karmada 1.15's method: exact shares rounded down, then one more each by weight, by `held`, and by position."""
    order = np.lexsort((-held, -weights))[: min(max(0, replicas), np.count_nonzero(weights > 0))].tolist()
    total = sum(weights[weights > 0].tolist())
    floors = [int(weight * replicas // total) for weight in weights[order].tolist()]
    spare = replicas - sum(floors)
    return {at: count for rank, at in enumerate(order) if (count := floors[rank] + (rank < spare))}


def bounded_webster(
    replicas: int, weights: npt.NDArray[Any], least: npt.NDArray[np.int64], most: npt.NDArray[np.int64]
) -> dict[int, int]:
    """As `webster`, but each position starts with `least` and drops out at `most`.

    The replicas must lie between the two sums, and a position that has no weight must have `most` equal to `least`.
    """
    open_ = (most > least).nonzero()[0]
    given = least.copy()
    if open_.size and (spare := replicas - int(least.sum())) > 0:
        floor = least[open_]
        ceiling = np.minimum(most[open_], floor + spare)
        given[open_] = _between(int(floor.sum()) + spare, weights[open_].astype(np.float64), floor, ceiling)
    positions = given.nonzero()[0]
    return dict(zip(positions.tolist(), given[positions].tolist(), strict=True))


def _between(
    replicas: int, weights: npt.NDArray[np.float64], least: npt.NDArray[np.int64], most: npt.NDArray[np.int64]
) -> npt.NDArray[np.int64]:
    """Webster's shares are the weights, scaled and rounded. Bisect the scale, then hand out the last few singly."""

    def shares(scale: float) -> npt.NDArray[np.int64]:
        return np.minimum(np.maximum(weights * scale + 0.5, least), most).astype(np.int64)

    low, high = 0.25 / float(weights.max()), float((most / weights).max())
    low_total, high_total = int(least.sum()), int(most.sum())
    while high_total - low_total > _FEW_REPLICAS and high > low * (1 + _MARGIN):
        middle = math.sqrt(low) * math.sqrt(high)
        total = int(shares(middle).sum())
        if total < replicas:
            low, low_total = middle, total
        else:
            high, high_total = middle, total
    given, reach = shares(low * (1 - _MARGIN)), shares(high * (1 + _MARGIN))
    unsettled = (reach > given).nonzero()[0]
    columns = (unsettled.tolist(), given[unsettled].tolist(), weights[unsettled].tolist())
    heap = [(-weight / (2 * count + 1), count, at, weight) for at, count, weight in zip(*columns, strict=True)]
    heapq.heapify(heap)
    for _ in range(replicas - int(given.sum())):
        _, count, at, weight = heapq.heappop(heap)
        given[at] = count + 1
        if count + 1 < reach[at]:
            heapq.heappush(heap, (-weight / (2 * count + 3), count + 1, at, weight))
    return given


def heaviest(weights: npt.NDArray[Any], count: int) -> npt.NDArray[np.intp]:
    """Positions of at most `count` weights above zero, none lighter than one left out; earlier ones win ties."""
    spare = len(weights) - count
    least = np.partition(weights, spare)[spare] if spare > 0 else 0
    if least <= 0:
        return (weights > 0).nonzero()[0]
    positions = (weights >= least).nonzero()[0]
    return positions[np.argsort(-weights[positions], kind="stable")[:count]] if len(positions) > count else positions


def by_name(replicas: int, weights: Mapping[str, int]) -> dict[str, int]:
    """Webster's method over named weights. Up to their sum, no one gets more than its weight."""
    names = sorted(weights)
    shares = webster(replicas, np.array([weights[name] for name in names], np.int64))
    return {names[at]: count for at, count in shares.items()}


def surplus(these: Mapping[str, int], those: Mapping[str, int]) -> dict[str, int]:
    """The replicas that each cluster has in `these` beyond what it has in `those`."""
    return {cluster: more for cluster, count in these.items() if (more := count - those.get(cluster, 0)) > 0}
