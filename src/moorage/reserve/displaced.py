"""What each loss would leave without a cluster, kept in step with the bindings."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple

from moorage.api import affinity, jobs, sharing
from moorage.api.binding import Binding, Key
from moorage.api.cluster import Cluster
from moorage.api.placement import Strategy
from moorage.api.resources import Pod, demand, is_device_class, plus
from moorage.state.fleet import Fleet
from moorage.state.tables import Table

NOW = ""
"""Stands for the loss that has happened: the clusters that are down, and the replicas that have been evicted."""

Size = tuple[tuple[str, int], ...]
Role = Literal["protected", "filler", "other"]


class Piece(NamedTuple):
    """Something that needs room in one cluster: a replica, or all those that have to stay together."""

    placement: bytes
    term: str
    api: tuple[str, str]
    choosy: tuple[Pod, ...]
    size: Size
    how: Literal["anywhere", "by weights", "everywhere"] = "anywhere"
    """The last two go where their policy says, whatever room there is."""
    held: tuple[tuple[str, int], ...] = ()
    """The targets that it keeps, where they bear on where it goes."""
    replicas: int = 0
    """Those of the whole workload, if it goes by weights."""


Pieces = Mapping[str, tuple[Piece, int]]
"""By loss, with how many there are."""


class Record(NamedTuple):
    binding: Binding
    pieces: Pieces
    is_filler: bool
    had: int
    """What it had before a failure took replicas, until they are placed again. Otherwise 0."""
    replicas: int
    """Its `spec.replicas`, without growth that has yet to be admitted."""

    @property
    def is_failing_over(self) -> bool:
        return bool(self.had) or NOW in self.pieces


def losses_of(cluster: Cluster, key: str) -> tuple[str, ...]:
    if key == "cluster":
        values: Iterable[str] = [cluster.name]
    elif key in ("region", "zone", "provider"):
        values = affinity.field_values(cluster, key)
    else:
        values = [cluster.labels[key]] if key in cluster.labels else []
    return (*(f"{key}={each}" for each in values if each), *([NOW] if cluster.down or cluster.terminating else []))


def size_of(binding: Binding, replicas: int) -> Size:
    """Only estimators count devices of a class, so they are left out."""
    return tuple(sorted(each for each in demand(binding.pods(replicas)).items() if not is_device_class(each[0])))


class Displaced:
    def __init__(self, key: str) -> None:
        self._key, self.losses_by_cluster = key, dict[str, tuple[str, ...]]()
        self.records, self.by_loss = Table[Key, Record](), Table[str, dict[Piece, int]]()
        self.filled = Table[str, dict[str, int]]()
        """What the fillers take in each cluster."""

    def snapshot(self) -> "Displaced":
        other = copy.copy(self)
        other.records, other.by_loss = self.records.snapshot(), self.by_loss.snapshot()
        other.filled = self.filled.snapshot()
        return other

    def follow(self, fleet: Fleet) -> list[Key]:
        """Returns the bindings whose clusters are in other losses than before."""
        before = self.losses_by_cluster
        self.losses_by_cluster = now = {each.name: losses_of(each, self._key) for each in fleet}
        changed = {name for name, _ in before.items() ^ now.items()}
        records = self.records.entries if changed else {}
        return [key for key, each in records.items() if not changed.isdisjoint(each.binding.targets)]

    def record(self, binding: Binding, role: Role) -> Record:
        """What it would be for this binding. Nothing is changed."""
        had, earlier = self._had(binding), self.records.entries.get(binding.key)
        if sharing.is_duplicated(binding):
            replicas = max(binding.targets.values(), default=earlier.replicas if earlier and earlier.replicas else had)
        else:
            replicas = max(had, sum(binding.targets.values()))
        replicas = min(replicas, binding.replicas) if binding.is_counted else binding.replicas
        pieces = self._pieces(binding, had, replicas) if role == "protected" and (had or binding.targets) else {}
        return Record(binding, pieces, role == "filler", had, replicas)

    def put(self, key: Key, new: Record | None, on_filler: Callable[[str, Size, int], None]) -> None:
        for record, sign in ((self.records.entries.get(key), -1), (new, 1)):
            for loss, (piece, count) in record.pieces.items() if record else ():
                add(self.by_loss.edit(loss, {}), piece, sign * count)
            for name, replicas in record.binding.targets.items() if record and record.is_filler else ():
                size = size_of(record.binding, replicas) if record else ()
                self.filled.put(name, plus(self.filled.entries.get(name, {}), dict(size), sign))
                on_filler(name, size, sign)
        self.records.put(key, new)

    def _had(self, binding: Binding) -> int:
        held, earlier = sharing.count(binding, binding.targets), self.records.entries.get(binding.key)
        # A task outlasts the replacement of its replicas, so it counts only when it is first seen.
        is_evicted_anew = earlier is None or not set(binding.evicting).issubset(earlier.binding.evicting)
        had = held + binding.evicted_replicas if is_evicted_anew and sharing.lacking(binding) else 0
        if earlier:
            gone = earlier.binding.targets.keys() - binding.targets.keys()
            has_failed = any(
                NOW in self.losses_by_cluster.get(name, (NOW,)) or name in binding.evicting for name in gone
            )
            had = max(had, earlier.had, sharing.count(earlier.binding, earlier.binding.targets) if has_failed else 0)
        if binding.is_counted and not sharing.is_duplicated(binding):
            had = min(had, binding.replicas)
        is_answered = binding.is_scheduled and binding.observed_generation == binding.generation > 0
        return had if had > held and not (is_answered or sharing.preempted_by(binding)) else 0

    def _pieces(self, binding: Binding, had: int, replicas: int) -> Pieces:
        finished = jobs.finished_in(binding)
        counts = {name: n for name, n in sharing.counts(binding, binding.targets).items() if n and name not in finished}
        lost = {NOW: had - sum(counts.values())} if had else {}
        for name, count in counts.items():
            for loss in self.losses_by_cluster.get(name, (NOW,)):
                lost[loss] = lost.get(loss, 0) + count
        placement, resource = binding.placement, binding.resource
        assert placement
        choosy = tuple(each.pod for each in binding.pods(1) if each.replicas and each.pod.is_choosy)
        api = resource.api_version, resource.kind
        one = Piece(binding.verbatim.placement, binding.observed_term, api, choosy, size_of(binding, 1))
        is_limited = any(each.max_groups for each in placement.spread_constraints)
        is_copied = not binding.is_counted or placement.strategy is Strategy.DUPLICATED
        if not (is_limited or is_copied or placement.strategy is Strategy.STATIC_WEIGHT):
            return {loss: (one, count) for loss, count in lost.items()}
        pieces = {}
        for loss, count in lost.items():
            held = tuple(
                (name, n) for name, n in counts.items() if loss not in self.losses_by_cluster.get(name, (NOW,))
            )
            if is_copied and is_limited:
                copies = max(1, count // replicas if binding.is_counted and replicas else count)
                pieces[loss] = one._replace(size=size_of(binding, replicas), held=held), copies
            elif is_copied and not held:
                pieces[loss] = one._replace(size=size_of(binding, replicas), how="everywhere"), 1
            elif placement.strategy is Strategy.STATIC_WEIGHT and not (is_copied or is_limited):
                pieces[loss] = one._replace(how="by weights", held=held, replicas=replicas), 1
            elif not is_copied:
                pieces[loss] = one._replace(size=size_of(binding, count)), 1
        return pieces


def add(counts: dict[Piece, int], piece: Piece, more: int) -> None:
    if total := counts.get(piece, 0) + more:
        counts[piece] = total
    else:
        counts.pop(piece, None)
