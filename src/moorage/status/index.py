"""What views need of each binding, worked out once for each version of it."""

import collections
import datetime
import enum
from collections.abc import Collection, Mapping
from typing import NamedTuple

from moorage.api import history, jobs, move, sharing, wire
from moorage.api.binding import Binding, Key
from moorage.api.resources import demand
from moorage.decision.decider import Decider
from moorage.descheduler import notes


class Phase(enum.StrEnum):
    """Trouble first."""

    WAITING = "waiting"
    UNHEALTHY = "unhealthy"
    HELD = "held"
    """A drain leaves it where it is."""
    MOVING = "moving"
    PLACED = "placed"
    FINISHED = "finished"
    OTHER = "other"
    """A dependency, or being deleted."""


class Facts(NamedTuple):
    binding: Binding
    phase: Phase
    holds: Mapping[str, int]
    changed_at: float
    """Of the last change in its history, in seconds since the epoch; 0 if there is none."""
    waiting_since: float | None
    words: str
    """What a search looks through, in lower case."""
    made_way_for: str

    @property
    def waits_since(self) -> datetime.datetime | None:
        return datetime.datetime.fromtimestamp(self.waiting_since, datetime.UTC) if self.waiting_since else None

    def holds_in(self, cluster: str) -> Mapping[str, int]:
        is_there = cluster in self.binding.targets and cluster not in jobs.finished_in(self.binding)
        return demand(self.binding.pods(self.binding.targets[cluster])) if is_there else {}


class Index:
    """Tell it of each change to the decider's bindings. It catches up when it is next read."""

    def __init__(self, decider: Decider, *, simulated: Collection[Key] = ()) -> None:
        """Those that are `simulated` have waited for no time."""
        self.decider, self._simulated = decider, simulated
        self._facts: dict[Key, Facts] = {}
        self._changed = set(decider.bindings.stored)
        self._on: dict[str, set[Key]] = collections.defaultdict(set)
        self._replicas: collections.Counter[str] = collections.Counter()

    def binding_changed(self, old: Binding | None, new: Binding | None) -> None:
        if binding := new or old:
            self._changed.add(binding.key)

    @property
    def facts(self) -> Mapping[Key, Facts]:
        self.catch_up()
        return self._facts

    def on(self, cluster: str) -> Collection[Key]:
        """The bindings that target it, or whose copy is still leaving it."""
        self.catch_up()
        return self._on.get(cluster, ())

    def replicas(self, cluster: str) -> int:
        self.catch_up()
        return self._replicas[cluster]

    def catch_up(self) -> None:
        while self._changed:
            key = self._changed.pop()
            if old := self._facts.pop(key, None):
                self._replicas.subtract(old.binding.targets)
                for name in (*old.binding.targets, *old.binding.evicting):
                    self._on[name].discard(key)
            if new := self.decider.bindings.stored.get(key):
                self._facts[key] = _facts(new, is_simulated=key in self._simulated)
                self._replicas.update(new.targets)
                for name in (*new.targets, *new.evicting):
                    self._on[name].add(key)


def _facts(binding: Binding, *, is_simulated: bool) -> Facts:
    phase, condition, finished = _phase(binding), binding.scheduled, jobs.finished_in(binding)
    pods = [pod for name, count in binding.targets.items() if name not in finished for pod in binding.pods(count)]
    changed_at = max((each.at.timestamp() for each in history.of(binding) if each.at), default=0.0)
    reason = condition.reason if condition and not binding.is_scheduled else ""
    words = " ".join((str(binding.key), binding.resource.kind, phase, reason, *binding.targets)).lower()
    since = _waiting_since(binding) if phase is Phase.WAITING and not is_simulated else None
    return Facts(binding, phase, demand(pods), changed_at, since, words, sharing.made_way_for(binding))


def _phase(binding: Binding) -> Phase:
    if binding.deleting or (binding.placement is None and not binding.faults):
        return Phase.OTHER
    if jobs.is_finished(binding):
        return Phase.FINISHED
    under_way = move.under_way(binding)
    if (under_way and under_way.state == "Moving") or move.request(binding):
        return Phase.MOVING
    if not binding.is_scheduled or sharing.lacking(binding):
        return Phase.WAITING
    if under_way or binding.evicting:
        return Phase.MOVING
    if notes.of(binding):
        return Phase.HELD
    is_unhealthy = any(each.health == "Unhealthy" and each.cluster in binding.targets for each in binding.members)
    return Phase.UNHEALTHY if is_unhealthy else Phase.PLACED


def _waiting_since(binding: Binding) -> float | None:
    if binding.scheduled is None:
        return wire.epoch(binding.created)
    return None if binding.is_scheduled else wire.epoch(binding.scheduled.last_transition_time)
