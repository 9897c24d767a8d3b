"""Ties between equal clusters, broken differently for each workload."""

import hashlib

import numpy as np

from moorage import Cycle, Plugin, Strategy

_ODD, _HALF, _SIGN = (np.array(each, np.uint64) for each in (0x9E3779B97F4A7C15, 32, 1))


class FairTies(Plugin):
    """Orders equal clusters by a hash of their name and the workload's UID, so that spare replicas spread evenly.

    A cluster that joins or leaves does not change the order of the others.
    """

    treats_alike = True

    def pre_filter(self, cycle: Cycle) -> None:
        fleet, binding = cycle.fleet, cycle.binding
        names = fleet.cached(FairTies, lambda: np.array([_hash(name) for name in fleet.names], np.uint64))
        mixed = names ^ np.array(_hash(binding.resource.uid or str(binding.key)), np.uint64)
        mixed *= _ODD
        mixed ^= mixed >> _HALF
        mixed *= _ODD
        mixed >>= _SIGN
        order = mixed.view(np.int64)
        if binding.targets and cycle.placement.strategy is Strategy.STATIC_WEIGHT:
            # These replicas are divided anew at each scaling. If Karmada broke the tie otherwise, 2:1:1 scaled
            # to five must not become 1:2:2, so the cluster that holds more comes first.
            order = (order >> 32) - (cycle.held << 31)
        cycle.break_ties(order)
        cycle.note("FairTies: equal clusters are ordered by the workload's UID")


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())
