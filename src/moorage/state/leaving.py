"""Pods that a cluster's summary still counts although their bindings no longer ask for them.

They are never free room, only a reason not to evict more. A summary does not say whose pods it counted. Suppose it
shows 12 GPUs in use, the bindings' targets ask for 8, and pods outside Karmada have lately used 1. Then 3 are leaving,
or are new placements that count twice for the moment.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from moorage.api.binding import Key
from moorage.api.resources import Component, plus
from moorage.state.arrivals import SUMMARY_SECONDS


class Departure(NamedTuple):
    key: Key
    amounts: Mapping[str, int]
    pods: Sequence[Component]
    since: float
    until: float


class Leaving:
    def __init__(self) -> None:
        self._departures: dict[str, list[Departure]] = {}
        self._others: dict[str, dict[str, int]] = {}
        """The use of the pods that no binding stands for."""
        self._falls: dict[str, tuple[float, dict[str, int]]] = {}
        """When that last fell, and by how much lately."""

    def snapshot(self) -> "Leaving":
        other = Leaving()
        other._departures, other._others, other._falls = (
            self._departures.copy(),
            self._others.copy(),
            self._falls.copy(),
        )
        return other

    def departures(self, cluster: str) -> Sequence[Departure]:
        return self._departures.get(cluster, ())

    def add(self, cluster: str, departure: Departure) -> None:
        self._departures[cluster] = [*self.departures(cluster), departure]

    def explain_fall(self, cluster: str, departure: Departure) -> None:
        """A summary can drop a Job's pods before the Job is reported as finished, which looks like others' going."""
        at, fall = self._falls.get(cluster, (departure.since, {}))
        if fall and departure.since - at <= SUMMARY_SECONDS:
            explained = {name: min(amount, departure.amounts.get(name, 0)) for name, amount in fall.items()}
            self._others[cluster] = plus(self._others[cluster], explained)
            self._falls[cluster] = at, plus(fall, explained, -1)

    def prolong(self, cluster: str, key: Key, until: float) -> None:
        departures = self.departures(cluster)
        self._departures[cluster] = [each._replace(until=until) if each.key == key else each for each in departures]

    def forget_others(self, cluster: str) -> None:
        """For departures that are learnt of late: all of them count as still there, as far as the summary allows."""
        self._others[cluster] = {}

    def overstated(
        self, cluster: str, beyond: Mapping[str, int], assumed: Mapping[str, int], now: float
    ) -> dict[str, int]:
        """How much of its use will go by itself. `beyond` is the summary's and the `assumed` use, less the targets'."""
        departures = [each for each in self.departures(cluster) if each.until > now]
        most = dict(assumed)
        for each in departures:
            most = plus(most, each.amounts)
        known = self._others.get(cluster, beyond)
        others = {name: min(n, max(known.get(name, 0), n - most.get(name, 0))) for name, n in beyond.items()}
        overstated = plus(beyond, others, -1)
        if fall := {name: known.get(name, 0) - n for name, n in others.items() if n < known.get(name, 0)}:
            at, earlier = self._falls.get(cluster, (now, {}))
            self._falls[cluster] = now, plus(fall, earlier if now - at <= SUMMARY_SECONDS else {})
        # The newest first: an older one then runs out of time, and lets a lasting rise in others' use show.
        for at in reversed(range(len(departures))):
            rest = plus(most, departures[at].amounts, -1)
            # Pods that were placed just before they were evicted may not have shown yet.
            is_old = now - departures[at].since > SUMMARY_SECONDS
            if is_old and all(amount <= rest.get(name, 0) for name, amount in plus(overstated, assumed).items()):
                most = rest
                del departures[at]
        self._others[cluster], self._departures[cluster] = others, departures
        return overstated
