"""The capacity that moves under way will take, and that their clusters may not report yet."""

import contextlib
from collections.abc import Iterator

from moorage.api.binding import Key
from moorage.api.resources import Component
from moorage.decision.decider import Decider
from moorage.descheduler.moves import Move
from moorage.fleet.room import AssumedWorkload


class Claims:
    """Unlike the scheduler's assumptions, these count whatever the feature gates say."""

    def __init__(self, decider: Decider) -> None:
        self._rooms, self._bindings = decider.clusters.rooms, decider.bindings
        self._moves: dict[Key, Move] = {}

    def __len__(self) -> int:
        return len(self._moves)

    def add(self, move: Move) -> None:
        binding = move.binding
        self.drop(binding.key)
        self._moves[binding.key] = move
        self._bindings.intend(binding.key, move.expected)
        for cluster, count in move.added.items():
            pods = Component(binding.resource.name, count, binding.requirements)
            self._rooms.assume(cluster, binding.key, AssumedWorkload(binding.resource.namespace, (pods,)))

    def drop(self, key: Key) -> None:
        if move := self._moves.pop(key, None):
            self._bindings.forget_intent(key)
            for cluster in move.added:
                self._rooms.release(cluster, key)

    @contextlib.contextmanager
    def lifted(self) -> Iterator[None]:
        """The fleet as a scheduler sees it that knows nothing of these moves."""
        moves = list(self._moves.values())
        for move in moves:
            self.drop(move.binding.key)
        try:
            yield
        finally:
            for move in moves:
                self.add(move)
