"""What is remembered of each queue: how much it has lately used, and how long its Jobs have taken."""

import statistics
from collections.abc import Mapping

from moorage.admission.pending import QueueKey
from moorage.api.binding import Binding
from moorage.api.usage import QueuePast, Recent
from moorage.framework.sharing import Queue
from moorage.state.tables import Table
from moorage.state.usage import Usage

_MOST_RUNS = 32


class Past:
    def __init__(self, usage: Usage, base: "Past | None" = None) -> None:
        self._usage = usage
        self._averages: Table[QueueKey, tuple[float, Mapping[str, float]]] = (
            base._averages.snapshot() if base else Table()
        )
        """Each with its time. The use has been the same since."""
        self._runs: Table[QueueKey, tuple[tuple[float, float], ...]] = base._runs.snapshot() if base else Table()

    def average(self, key: QueueKey, queue: Queue, at: float) -> Mapping[str, float]:
        since, before = self._averages.entries.get(key, (at, {}))
        use, kept = self._usage.of_queue(key), 0.5 ** (max(0.0, at - since) / queue.half_life)
        return {name: kept * before.get(name, 0) + (1 - kept) * use.get(name, 0) for name in (*before, *use)}

    def use_will_change(self, key: QueueKey, queue: Queue, now: float) -> None:
        self._averages.put(key, (now, self.average(key, queue, now)))

    def finished(self, key: QueueKey, binding: Binding) -> None:
        """It may be told again."""
        times = [(each.started, each.completed) for each in binding.members if each.started and each.completed]
        if times and (ended := max(end for _, end in times)) >= (began := min(start for start, _ in times)):
            self._add(key, ((ended, ended - began),))

    def likely_run(self, key: QueueKey, so_far: float) -> float | None:
        """The median of those that ran for longer than this."""
        longer = [seconds for _, seconds in self._runs.entries.get(key, ()) if seconds > so_far]
        return statistics.median(longer) if longer else None

    def saved(self, scheduler: str, queues: Mapping[QueueKey, Queue], now: float) -> Recent:
        found = {}
        for key, queue in queues.items():
            average = self.average(key, queue, now) if queue.half_life else {}
            average = {name: short for name, amount in average.items() if (short := round(amount, 4))}
            if key[0] == scheduler and (average or key in self._runs.entries):
                found[queue.name] = QueuePast(average, self._runs.entries.get(key, ()))
        return Recent(api_version="moorage/v1alpha1", scheduler=scheduler, at=now, queues=found)

    def load(self, record: Recent) -> None:
        for name, each in record.queues.items():
            self._add((record.scheduler, name), each.runs)
            if each.average:
                self._averages.put((record.scheduler, name), (record.at, each.average))

    def _add(self, key: QueueKey, runs: tuple[tuple[float, float], ...]) -> None:
        known = self._runs.entries.get(key, ())
        if (latest := tuple(sorted({*known, *runs})[-_MOST_RUNS:])) != known:
            self._runs.put(key, latest)
