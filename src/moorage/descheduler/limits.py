"""The limits that all strategies share: a cool-down for each binding, and caps on each round and on moves at once."""

import collections
import dataclasses

from moorage.api import move as records
from moorage.api.binding import Binding, Key
from moorage.decision.decider import Decider
from moorage.descheduler.handover import ending
from moorage.descheduler.proposals import Proposal
from moorage.moves.held import Held, Reason
from moorage.state.goals import Goal
from moorage.state.ledger import LIFETIME_SECONDS

_MOST_DOUBLINGS = 8
_SHORTEST_MEMORY = 3600.0
# A fresh decision has to fall in a later second than the last one, or it would not count as made.
_SHORTEST_REST = 2.0


@dataclasses.dataclass
class _History:
    uid: str
    last_move: float
    left: collections.Counter[int] = dataclasses.field(default_factory=collections.Counter)
    """How often the binding was moved away from each placement, by its hash."""


class Limits:
    def __init__(self, decider: Decider, *, cool_down: float, max_per_round: int, max_moving: int) -> None:
        self._decider, self._goals = decider, decider.state.goals
        self.cool_down, self._max_per_round, self._max_moving = cool_down, max_per_round, max_moving
        self._histories: dict[Key, _History] = {}
        self._under_way: dict[Key, tuple[Proposal, float]] = {}
        self._moving: set[Key] = set()
        self._made_this_round = 0
        self._looked_at = 0.0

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
        self.look_at_moves(now)

    def look_at_moves(self, now: float) -> None:
        stored = self._decider.bindings.stored
        for key, (proposal, began) in list(self._under_way.items()):
            if self._has_landed(proposal, stored.get(key), is_overdue=now - began > LIFETIME_SECONDS):
                del self._under_way[key]
                has_moved = key in stored and stored[key].targets != proposal.binding.targets
                self._goals.ended(Goal(proposal.binding, proposal.expected), self._looked_at, has_moved=has_moved)
        self._looked_at = now
        marked = [each for each in stored.values() if each.kept_copies or records.needs_attention(each)]
        self._goals.expire(now)
        unseen = {key for key, (proposal, _) in self._under_way.items() if _counts_unseen(proposal, stored[key])}
        self._moving = unseen | {each.key for each in marked if _counts_as_moving(each)}

    def last_move(self, key: Key) -> float:
        return self._histories[key].last_move if key in self._histories else 0.0

    def require_rested(self, binding: Binding, now: float, *, moves_running_replicas: bool) -> None:
        if history := self._histories.get(binding.key):
            _require_rest(now - history.last_move, self._wait(history.left[_placement(binding)]), "descheduled")
        if moves_running_replicas and binding.last_scheduled_time:
            rested = now - binding.last_scheduled_time.timestamp()
            _require_rest(rested, max(self.cool_down, _SHORTEST_REST), "scheduled")

    def require_place(self, *, moves_running_replicas: bool, is_counted_already: bool = False) -> None:
        if self._made_this_round >= self._max_per_round and not is_counted_already:
            raise Held(Reason.ROUND_FULL)
        if moves_running_replicas and len(self._moving) >= self._max_moving:
            raise Held(Reason.TOO_MANY_MOVING)

    def count(self, proposal: Proposal, now: float, *, moves_running_replicas: bool) -> None:
        binding = proposal.binding
        history = self._histories.setdefault(binding.key, _History(binding.uid, now))
        history.last_move = now
        # A handover in place of a request is the same move.
        if not (moves_running_replicas and records.passed_over(binding) and history.left):
            self._made_this_round += 1
            history.left[_placement(binding)] += 1
        if moves_running_replicas:
            self._under_way[binding.key] = proposal, now
            self._moving.add(binding.key)
            self._goals.expect(Goal(binding, proposal.expected), now)

    def call_off_moves(self) -> None:
        """For a dry run, whose moves never land."""
        self._under_way.clear()
        self._goals.forget_expected()

    def _wait(self, times_left: int) -> float:
        """A binding that keeps coming back to a placement waits twice as long each time."""
        return self.cool_down * (1 << min(times_left, _MOST_DOUBLINGS))

    def _has_landed(self, proposal: Proposal, now: Binding | None, *, is_overdue: bool) -> bool:
        before = proposal.binding
        if now is None or now.uid != before.uid:
            return True
        if now.generation == before.generation:
            return is_overdue  # Either the cache lags, or a write that got no reply was never applied.
        if proposal.request:
            return not records.request(now) and not records.under_way(now)
        return ending.is_complete(now, self._decider)


def _counts_unseen(proposal: Proposal, stored: Binding) -> bool:
    """A handover counts until it is complete, and a write whose reply was lost may not show yet."""
    return proposal.request is None or stored.generation == proposal.binding.generation


def _counts_as_moving(binding: Binding) -> bool:
    """One that waits for room or quota with no surge disturbs nothing, and must not keep the others waiting."""
    if ending.kept(binding):
        return True
    if not binding.is_workload or binding.deleting or binding.suspended:
        return False
    move = records.under_way(binding)
    if move is None or not move.intent.was_asked:
        return records.request(binding) is not None
    return move.state != "Moving" or not move.why or move.proven != binding.targets


def _placement(binding: Binding) -> int:
    return hash(frozenset(binding.targets.items()))


def _require_rest(rested: float, needed: float, since: str) -> None:
    if rested < needed:
        raise Held(Reason.COOLING_DOWN, f"it was {since} {rested:.0f}s ago, and waits {needed:.0f}s")
