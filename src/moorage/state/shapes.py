"""The shapes of all the fleet's pools as columns, with an entry for each pool. Snapshots share it."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from moorage.api import pools as pools_api
from moorage.api import resources
from moorage.api.cluster import Cluster
from moorage.api.node_claims import NodeClaim
from moorage.api.resources import Pod
from moorage.schema.quantity import Quantity
from moorage.state import arrays
from moorage.state.arrays import Floats, Ints, Mask

_REMEMBERED = 512


class Fit(NamedTuple):
    """How one sort of pod fits the pools."""

    per_node: Floats
    """For each entry; 0 where the pod may not or cannot run."""
    suited: Ints
    """For each cluster, one bit for each of its pools that can hold the pod."""
    is_narrowed: Mask
    """The clusters without an estimator in which the summary's room is not all the pod's to use."""
    takes_plain: Mask
    """The clusters in which it may use every pool that a pod without tolerations may."""


class Shapes:
    def __init__(self, clusters: Sequence[Cluster]) -> None:
        self._clusters, self._pools = list(clusters), [pool for each in clusters for pool in each.pools]
        sizes = [len(each.pools) for each in clusters]
        self.first = np.concatenate(([0], np.cumsum(sizes))).tolist()
        """Each cluster's first entry."""
        self.rows: Ints = np.repeat(np.arange(len(clusters)), sizes)
        self.is_seen = np.array([each.inventory is not None for each in clusters], bool)
        self.is_complete = np.array([bool(it.pools and it.inventory and it.inventory.is_complete) for it in clusters])
        self.is_known = self.is_seen | (np.array(sizes) > 0)
        self.has_devices = np.array([each.shape.has_devices for each in self._pools], bool)
        self.masks: dict[int, dict[Pod, int]] = {}
        """For `census.take`, by row."""
        # An estimator's pools are not bounded in number, and nothing reads their bits.
        self._bits = np.exp2(
            np.minimum(np.arange(len(self.rows)) - np.array(self.first)[self.rows], pools_api.MOST_POOLS)
        )
        self._all = self.by_cluster(self._bits).astype(np.int64)
        self._plain = self.by_cluster(self._bits * self._allowing(NodeClaim())).astype(np.int64)
        names = [(row, each.name) for row, each in zip(self.rows.tolist(), self._pools, strict=True)]
        numbers = {name: at for at, name in enumerate(dict.fromkeys(names))}
        self.groups = np.array([numbers[name] for name in names], np.int64) if len(numbers) < len(names) else None
        """The same number for entries that share a ceiling. None if none do."""
        remembered = functools.lru_cache(_REMEMBERED)
        self.column, self.fit = remembered(self._column), remembered(self._fit)
        self.allowing, self.selected_by = remembered(self._allowing), remembered(self._selected_by)

    def by_cluster(self, values: npt.NDArray[np.generic]) -> Floats:
        return np.asarray(np.bincount(self.rows, np.asarray(values, np.float64), len(self._clusters)), np.float64)

    def prices(self, pod: Pod, among: Mask) -> Floats:
        """For each cluster, of one pod in the cheapest of these entries. It is infinite where nothing has a price."""
        by_pool, by_core = self._prices
        cores = dict(pod.needs).get("cpu", 1000) / 1000
        each = np.where(
            np.isfinite(by_pool), by_pool / np.maximum(self.fit(pod).per_node, 1), by_core[self.rows] * cores
        )
        found = np.full(len(self._clusters), np.inf)
        np.minimum.at(found, self.rows[among], each[among])
        return found

    @functools.cached_property
    def _prices(self) -> tuple[Floats, Floats]:
        by_core = np.full(len(self._clusters), np.inf)
        for row, cluster in enumerate(self._clusters):
            with contextlib.suppress(KeyError, ValueError):
                by_core[row] = float(Quantity(cluster.labels[pools_api.PRICE_LABEL]))
        return np.array([np.inf if each.price is None else each.price for each in self._pools]), by_core

    def _column(self, resource: str) -> Ints:
        column = np.array([each.shape.amount(resource) for each in self._pools], np.int64)
        if resources.is_device_class(resource):
            is_uncounted = np.array([each.summary.is_uncounted(resource) for each in self._clusters], bool)
            column[(is_uncounted & (self.by_cluster(column) == 0))[self.rows]] = resources.UNCOUNTED
        return column

    def _fit(self, pod: Pod) -> Fit:
        counts = (arrays.how_many_fit(self.column(name), need) for name, need in pod.needs)
        per_node = functools.reduce(np.minimum, counts) * self.allowing(pod.claim)
        suited = self.by_cluster(self._bits * (per_node > 0)).astype(np.int64)
        is_partial = (suited != self._all) | resources.is_device_class(resources.main_resource(dict(pod.needs)))
        is_narrowed = is_partial & self.is_known & ~self.is_seen
        return Fit(per_node.astype(np.float64), suited, is_narrowed, (self._plain & ~suited) == 0)

    def _allowing(self, claim: NodeClaim) -> Mask:
        tolerated = self._where(lambda shape: shape.taints, lambda shape: claim.tolerates(shape.taints))
        return tolerated & self._selected_by(claim)

    def _selected_by(self, claim: NodeClaim) -> Mask:
        if not claim.selects:
            return np.ones(len(self._pools), bool)
        terms = (each.key for term in claim.affinity or () for each in term.labels)
        keys = [*dict(claim.selector), *terms]
        if any(term.fields for term in claim.affinity or ()):
            keys.append("kubernetes.io/hostname")
        return self._where(
            lambda shape: (*map(shape.labels.get, keys), *(each for each in shape.choices if each.key in keys)),
            lambda shape: shape.is_selected_by(claim),
        )

    def _where(self, key: Callable[[pools_api.Shape], object], test: Callable[[pools_api.Shape], bool]) -> Mask:
        """Shapes with the same key are tested once."""
        keys = [key(each.shape) for each in self._pools]
        samples = dict(zip(keys, self._pools, strict=True))
        verdicts = {each: test(pool.shape) for each, pool in samples.items()}
        return np.array([verdicts[each] for each in keys], bool)
