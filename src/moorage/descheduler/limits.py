"""The limits that all strategies share: a cool-down for each binding, and caps on each round and on moves at once."""

import collections
import dataclasses

from moorage.api.binding import Binding, Key
from moorage.decision.decider import Decider
from moorage.descheduler import handover
from moorage.descheduler.moves import Held, Move, Reason

_MOST_DOUBLINGS = 8
_SHORTEST_MEMORY = 3600.0
# A fresh decision has to fall in a later second than the last one, or it would not count as made.
_SHORTEST_REST = 2.0
# By then the replicas show in their cluster's status, even those that are still pending.
_CLAIM_SECONDS = 300.0


@dataclasses.dataclass
class _History:
    uid: str
    last_move: float
    left: collections.Counter[int] = dataclasses.field(default_factory=collections.Counter)
    """How often the binding was moved away from each placement, by its hash."""


class Limits:
    def __init__(self, decider: Decider, *, cool_down: float, max_per_round: int, max_moving: int) -> None:
        self._decider = decider
        self._cool_down, self._max_per_round, self._max_moving = cool_down, max_per_round, max_moving
        self._histories: dict[Key, _History] = {}
        self._under_way: dict[Key, tuple[Binding, float]] = {}
        self._moving: set[Key] = set()
        self._made_this_round = 0
        self.claims: dict[Key, Move] = {}
        """The moves whose new replicas may not show in their clusters' status yet."""

    @property
    def moving(self) -> int:
        return len(self._moving)

    def begin_round(self, now: float) -> None:
        stored = self._decider.bindings.stored
        self._made_this_round = 0
        self._histories = {
            key: history
            for key, history in self._histories.items()
            if key in stored and stored[key].uid == history.uid
            if now - history.last_move < max(_SHORTEST_MEMORY, 2 * self._wait(max(history.left.values())))
        }
        for key, (before, began) in list(self._under_way.items()):
            is_overdue = now - began > _CLAIM_SECONDS
            if has_landed := self._has_landed(before, stored.get(key), is_overdue=is_overdue):
                del self._under_way[key]
            if has_landed or is_overdue:
                self.claims.pop(key, None)
        # Tasks also tell of the moves that an earlier leader began.
        self._moving = {*self._under_way, *(key for key, each in stored.items() if handover.kept(each))}

    def last_move(self, key: Key) -> float:
        return self._histories[key].last_move if key in self._histories else 0.0

    def admit(self, binding: Binding, now: float, *, moves_running_replicas: bool) -> None:
        if history := self._histories.get(binding.key):
            _require_rest(now - history.last_move, self._wait(history.left[_placement(binding)]), "descheduled")
        if moves_running_replicas and binding.last_scheduled_time:
            rested = now - binding.last_scheduled_time.timestamp()
            _require_rest(rested, max(self._cool_down, _SHORTEST_REST), "scheduled")
        if self._made_this_round >= self._max_per_round:
            raise Held(Reason.ROUND_FULL)
        if moves_running_replicas and len(self._moving) >= self._max_moving:
            raise Held(Reason.TOO_MANY_MOVING)

    def count(self, move: Move, now: float, *, moves_running_replicas: bool) -> None:
        binding = move.binding
        self._made_this_round += 1
        history = self._histories.setdefault(binding.key, _History(binding.uid, now))
        history.last_move = now
        history.left[_placement(binding)] += 1
        if moves_running_replicas:
            self._under_way[binding.key] = binding, now
            self._moving.add(binding.key)
            self.claims[binding.key] = move

    def call_off_moves(self) -> None:
        """For a dry run, whose moves never land."""
        self._under_way.clear()
        self.claims.clear()

    def _wait(self, times_left: int) -> float:
        """A binding that keeps coming back to a placement waits twice as long each time."""
        return self._cool_down * (1 << min(times_left, _MOST_DOUBLINGS))

    def _has_landed(self, before: Binding, now: Binding | None, *, is_overdue: bool) -> bool:
        if now is None or now.uid != before.uid:
            return True
        if now.generation == before.generation:
            return is_overdue  # Either the cache lags, or a write that got no reply was never applied.
        return handover.is_complete(now, self._decider)


def _placement(binding: Binding) -> int:
    return hash(frozenset(binding.targets.items()))


def _require_rest(rested: float, needed: float, since: str) -> None:
    if rested < needed:
        raise Held(Reason.COOLING_DOWN, f"it was {since} {rested:.0f}s ago, and waits {needed:.0f}s")
