"""Where moves are going. A move takes room only step by step, so whoever plans the next one has to count the rest."""

from collections.abc import Mapping
from typing import NamedTuple

from moorage.api.binding import Binding, Key
from moorage.api.resources import demand, plus
from moorage.state.arrivals import SUMMARY_SECONDS
from moorage.state.division import surplus
from moorage.state.ledger import LIFETIME_SECONDS
from moorage.state.tables import Table
from moorage.state.usage import Amounts


class Goal(NamedTuple):
    binding: Binding
    targets: Mapping[str, int]

    def to_add(self) -> dict[str, Amounts]:
        """By cluster."""
        added = surplus(self.targets, self.binding.targets) if self.binding.is_counted else {}
        return {name: demand(self.binding.pods(count)) for name, count in added.items()}


class Goals:
    def __init__(self) -> None:
        self._expected: dict[Key, tuple[Goal, float]] = {}
        """Those that this process has asked for, each with when it stops counting."""
        self._set = Table[Key, Goal]()
        """Those that the bindings have, or that are being written."""
        self._to_add = Table[str, Amounts]()

    def snapshot(self) -> "Goals":
        other = Goals()
        other._expected, other._set, other._to_add = (
            self._expected.copy(),
            self._set.snapshot(),
            self._to_add.snapshot(),
        )
        return other

    def all(self, *, but: Key | None = None) -> list[Goal]:
        expected = {key: goal for key, (goal, _) in self._expected.items()}
        return [goal for key, goal in {**self._set.entries, **expected}.items() if key != but]

    def promised(self, *, but: Key) -> dict[str, Amounts]:
        """By cluster, what the other bindings' moves have yet to add."""
        promised, own = dict(self._to_add.entries), self._set.entries.get(but)
        for name, amounts in own.to_add().items() if own else ():
            if rest := plus(promised.pop(name), amounts, -1):
                promised[name] = rest
        return promised

    def put(self, key: Key, goal: Goal | None) -> None:
        old = self._set.entries.get(key)
        if old or goal:
            self._set.put(key, goal)
            for each, sign in ((old, -1), (goal, 1)):
                for name, amounts in each.to_add().items() if each else ():
                    self._to_add.put(name, plus(self._to_add.entries.get(name, {}), amounts, sign) or None)

    def expect(self, goal: Goal, now: float) -> None:
        self._expected[goal.binding.key] = goal, now + LIFETIME_SECONDS

    def ended(self, goal: Goal, at: float, *, has_moved: bool) -> None:
        """What has moved counts until the summaries show it."""
        self._expected[goal.binding.key] = goal, at + SUMMARY_SECONDS if has_moved else at

    def forget_expected(self) -> None:
        self._expected.clear()

    def expire(self, now: float) -> None:
        self._expected = {key: each for key, each in self._expected.items() if each[1] > now}
