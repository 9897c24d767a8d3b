"""Webster's method of dividing replicas by weights, with Karmada's tie rules, in time that ignores their number."""

import heapq
from typing import Any

import numpy as np
import numpy.typing as npt

_FNV_OFFSET = 2166136261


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


def heaviest(weights: npt.NDArray[Any], count: int) -> npt.NDArray[np.intp]:
    """Positions of at most `count` weights above zero, none lighter than one left out; earlier ones win ties."""
    spare = len(weights) - count
    least = np.partition(weights, spare)[spare] if spare > 0 else 0
    if least <= 0:
        return (weights > 0).nonzero()[0]
    positions = (weights >= least).nonzero()[0]
    return positions[np.argsort(-weights[positions], kind="stable")[:count]] if len(positions) > count else positions
