"""Keeps what is known of the members' nodes current, and adds it to each cluster as that arrives."""

import asyncio
import contextlib
from collections.abc import Callable, Collection
from typing import NoReturn

from msgspec.structs import replace

from moorage.api import cluster as cluster_api
from moorage.api import pools
from moorage.api.cluster import Cluster
from moorage.api.inventory import POLL_SECONDS, Inventory
from moorage.decision.decider import Decider

_STALE_SECONDS = 60.0
_SILENT, _LATE = "its estimator does not answer", f"no node came in {pools.NODE_SECONDS / 60:.0f} minutes"


class Inventories:
    def __init__(self, decider: Decider, store: Callable[[str, Cluster], None]) -> None:
        """`store` is given a cluster again when more is known of it."""
        self._decider, self._store = decider, store
        self.known: dict[str, Inventory] = {}
        self._decoded: dict[str, Cluster] = {}
        self._heard_at: dict[str, float] = {}
        self._resting: dict[str, tuple[str, float]] = {}
        """Why none of a cluster's pools may grow, and until when."""
        self._new, self._has_new = set[str](), asyncio.Event()
        self._asks = decider.sees_nodes and decider.estimators is not None
        # The descheduler may ask estimators about stuck pods although the scheduler decides without them.
        self._decides_by_them = any(each.pipeline.estimates.of_members for each in decider.profiles.values())

    def completed(self, name: str, decoded: Cluster | None) -> Cluster | None:
        """Call it with each change of a Cluster."""
        old, estimators = self._decoded.pop(name, None), self._decider.estimators
        if estimators and decoded:
            estimators.put_cluster(name, decoded.sync_mode)
        elif estimators:
            estimators.remove_cluster(name)
        if decoded is None:
            for table in (self.known, self._heard_at, self._resting):
                table.pop(name, None)
            return None
        self._decoded[name] = decoded
        if self._asks and (old is None or old.pools != decoded.pools):
            self._new.add(name)
            self._has_new.set()
        if old and any(decoded.summary.total(each) > old.summary.total(each) for each in ("cpu", "pods")):
            self._decider.state.growing_since.pop(name, None)
        found = self.known.get(name) if self._decides_by_them else None
        cluster = cluster_api.with_inventory(decoded, found) if found else decoded
        if resting := self._resting.get(name):
            rested = (replace(each, resting=resting[0]) if each.can_grow else each for each in cluster.pools)
            return replace(cluster, pools=tuple(rested), model_nodes=decoded.model_nodes)
        return cluster

    async def run(self) -> NoReturn:
        clock, due = self._decider.clock, 0.0
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(max(0.0, due - clock.monotonic())):
                    await self._has_new.wait()
            if is_due := clock.monotonic() >= due:
                due = clock.monotonic() + clock.pause(POLL_SECONDS)
                self._rest_and_resume()
            await self.refresh(None if is_due else set(self._new))

    async def refresh(self, names: Collection[str] | None = None) -> None:
        """Of all clusters, by default. It takes no longer than an estimator may."""
        self._new.clear()
        self._has_new.clear()
        if not (self._asks and self._decider.estimators):
            return
        asked = {name: each.pools for name, each in self._decoded.items() if names is None or name in names}
        for name, found in (await self._decider.estimators.inventories(asked)).items():
            if name not in self._decoded:
                continue
            self._heard_at[name], was_silent = self._decider.clock.monotonic(), self._is_silent(name)
            if was_silent:
                del self._resting[name]
            if was_silent or found != self.known.get(name):
                self.known.pop(name, None)
                self.known |= {name: found} if found else {}
                self._store(name, self._decoded[name])

    def _is_silent(self, name: str) -> bool:
        return self._resting.get(name, ("", 0))[0] == _SILENT

    def _rest_and_resume(self) -> None:
        now, growing, before = self._decider.clock.monotonic(), self._decider.state.growing_since, dict(self._resting)
        self._resting = {name: each for name, each in before.items() if each[1] > now}
        # The old inventory stays, since its ceilings explain targets that are larger than the cluster is now.
        for name in self.known:
            if now - self._heard_at[name] > self._decider.clock.pause(_STALE_SECONDS, 12):
                self._resting[name] = _SILENT, float("inf")
        # Our estimator sees growth fail. Without it, only time tells.
        for name in [name for name, since in growing.items() if now - since >= pools.NODE_SECONDS]:
            del growing[name]
            if name not in self.known and name in self._decoded and self._decoded[name].summary.allocating:
                self._resting[name] = _LATE, now + pools.REST_SECONDS
        for name in {name for name, _ in before.items() ^ self._resting.items()}:
            self._store(name, self._decoded[name])
