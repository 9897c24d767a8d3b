"""Where moves are going. A move takes room only step by step, so whoever plans the next one has to count the rest."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from moorage.api import move
from moorage.api.binding import Binding, Key
from moorage.state.arrivals import SUMMARY_SECONDS
from moorage.state.ledger import LIFETIME_SECONDS


class Goal(NamedTuple):
    binding: Binding
    targets: Mapping[str, int]


class Goals:
    def __init__(self) -> None:
        self._expected: dict[Key, tuple[Goal, float]] = {}
        """Those that this process has asked for, each with when it stops counting."""
        self._stored: dict[Key, Goal] = {}

    def snapshot(self) -> "Goals":
        other = Goals()
        other._expected, other._stored = self._expected.copy(), self._stored
        return other

    def all(self, *, but: Key | None = None) -> list[Goal]:
        expected = {key: goal for key, (goal, _) in self._expected.items()}
        return [goal for key, goal in (self._stored | expected).items() if key != but]

    def expect(self, goal: Goal, now: float) -> None:
        self._expected[goal.binding.key] = goal, now + LIFETIME_SECONDS

    def ended(self, goal: Goal, at: float, *, has_moved: bool) -> None:
        """What has moved counts until the summaries show it."""
        self._expected[goal.binding.key] = goal, at + SUMMARY_SECONDS if has_moved else at

    def forget_expected(self) -> None:
        self._expected.clear()

    def update(self, bindings: Iterable[Binding], now: float) -> None:
        """The bindings also tell of moves that others began."""
        self._expected = {key: each for key, each in self._expected.items() if each[1] > now}
        moves = ((each, move.under_way(each)) for each in bindings)
        self._stored = {each.key: Goal(each, its.goal) for each, its in moves if its and its.goal}
