"""The clusters as a table: a row for each, in name order, with indexes that answer for all rows at once.

A fleet's rows never move. A heartbeat replaces a row in place and drops nothing that is cached; any other change
makes a new fleet.
"""

import collections
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from moorage.api import affinity
from moorage.api.cluster import Cluster
from moorage.api.frozen import FrozenDict
from moorage.api.resources import AssumedWorkload
from moorage.api.selectors import Requirement
from moorage.api.versions import Version
from moorage.state import arrays
from moorage.state.arrays import Ints, Mask
from moorage.state.capacity import Capacity
from moorage.state.pool_room import PoolRoom

T = TypeVar("T")

_CACHE_ENTRIES = 4096
_NO_ROWS: Mapping[str, Ints] = FrozenDict()


class Fleet:
    """Every cluster, in name order. A `Mask` or a column has one entry for each, in that order."""

    def __init__(self, clusters: list[Cluster], capacity: Capacity, *, like: "Fleet | None" = None) -> None:
        """`clusters` is in name order. `like` differs only in capacity, so its indexes are shared."""
        self._clusters, self._capacity = clusters, capacity
        self.pools: PoolRoom | None = None
        """None if only totals are known, of every cluster."""
        if like is None:
            self._cache: dict[Hashable, Any] = {}
            self._names = tuple(cluster.name for cluster in clusters)
            self._rows = FrozenDict((name, row) for row, name in enumerate(self._names))
        else:
            self._cache, self._names, self._rows = like._cache, like._names, like._rows

    @property
    def names(self) -> Sequence[str]:
        return self._names

    @property
    def rows(self) -> Mapping[str, int]:
        return self._rows

    @property
    def capacity(self) -> Capacity:
        return self._capacity

    @property
    def karmada(self) -> Version:
        return self._capacity.karmada

    def __len__(self) -> int:
        return len(self._clusters)

    def __iter__(self) -> Iterator[Cluster]:
        return iter(self._clusters)

    def get(self, name: str) -> Cluster | None:
        row = self.rows.get(name)
        return None if row is None else self._clusters[row]

    def at(self, rows: Mask | Ints) -> list[Cluster]:
        """The clusters in a mask, or at these row numbers."""
        clusters = self._clusters
        return [clusters[row] for row in (rows.nonzero()[0] if rows.dtype == bool else rows).tolist()]

    def assumed(self, cluster: str) -> Sequence[AssumedWorkload]:
        """Recent placements on a cluster that its status may not show yet."""
        return self._capacity.ledger.assumed(cluster)

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """`compute()`, remembered until a cluster changes in anything but its capacity."""
        try:
            return self._cache[key]  # type: ignore[no-any-return]
        except KeyError:
            value = compute()
        if len(self._cache) >= _CACHE_ENTRIES:
            del self._cache[next(iter(self._cache))]
        self._cache[key] = arrays.read_only(value) if isinstance(value, np.ndarray) else value
        return value

    def where(self, test: Callable[[Cluster], object]) -> Mask:
        return np.fromiter(map(bool, map(test, self._clusters)), bool, len(self._clusters))

    def named(self, names: Iterable[str]) -> Mask:
        """Names that no cluster has are passed over."""
        mask, rows = np.zeros(len(self._clusters), bool), self.rows
        for name in names:
            if name in rows:
                mask[rows[name]] = True
        return mask

    def matching(self, wanted: affinity.Affinity) -> Mask:
        return self.cached(wanted.cache_key, lambda: self._match(wanted))

    def serving(self, api_version: str, kind: str) -> Mask:
        api = (api_version, kind)
        return self.cached(("api", api), lambda: self.where(lambda cluster: api in cluster.apis))

    def by_label(self, key: str) -> Mapping[str, Ints]:
        """The rows of the clusters with each value of a label, in order of value."""
        rows = self.cached("label keys", lambda: self._index(lambda cluster: cluster.labels)).get(key)
        if rows is None:
            return _NO_ROWS
        return self.cached(("label", key), lambda: self._index(lambda cluster: (cluster.labels[key],), rows.tolist()))

    def by_field(self, field: str) -> Mapping[str, Ints]:
        """The rows of the clusters in each `provider`, `region` or `zone`, in order of name."""
        return self.cached(("field", field), lambda: self._index(lambda cluster: affinity.field_values(cluster, field)))

    def _index(self, values_of: Callable[[Cluster], Iterable[str]], among: Sequence[int] = ()) -> dict[str, Ints]:
        rows: dict[str, list[int]] = collections.defaultdict(list)
        for row in among or range(len(self)):
            for value in set(values_of(self._clusters[row])):
                rows[value].append(row)
        return FrozenDict((value, arrays.read_only(np.array(rows[value], np.int64))) for value in sorted(rows))

    def _match(self, wanted: affinity.Affinity) -> Mask:
        if wanted.fault:
            return np.zeros(len(self), bool)
        mask = ~self.named(wanted.exclude)
        if wanted.cluster_names:
            mask &= self.named(wanted.cluster_names)
        for requirement in wanted.label_requirements:
            mask &= self._meeting(requirement, self.by_label)
        for requirement in wanted.field_requirements:
            if requirement.key == "zone" and requirement.operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
                return np.zeros(len(self), bool)
            mask &= self._meeting(requirement, self.by_field)
            if affinity.needs_every_zone(requirement, self.karmada):
                others = tuple(self.by_field("zone").keys() - set(requirement.values))
                mask &= ~self._meeting_anew(Requirement("zone", "In", others), self.by_field("zone"))
        return mask

    def _meeting(self, requirement: Requirement, by: Callable[[str], Mapping[str, Ints]]) -> Mask:
        return self.cached((by.__name__, requirement), lambda: self._meeting_anew(requirement, by(requirement.key)))

    def _meeting_anew(self, requirement: Requirement, index: Mapping[str, Ints]) -> Mask:
        values: Iterable[str] = index
        if requirement.operator in ("In", "NotIn"):
            values = (value for value in requirement.values if value in index)
        elif requirement.operator in ("Gt", "Lt"):
            values = filter(requirement.holds_for, index)
        mask = np.zeros(len(self), bool)
        for value in values:
            mask[index[value]] = True
        return ~mask if requirement.operator in ("NotIn", "DoesNotExist") else mask
