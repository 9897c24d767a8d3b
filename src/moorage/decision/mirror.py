"""Keeps a decider's clusters and bindings in step with the API server's. Its three sinks are what watches feed."""

import asyncio
from collections.abc import Callable
from typing import Any

from moorage.api import binding as binding_api
from moorage.api import cluster as cluster_api
from moorage.api.binding import Binding, Key
from moorage.api.cluster import Cluster
from moorage.decision.decider import Decider
from moorage.decision.inventories import Inventories
from moorage.decision.workload_mirror import WorkloadMirror
from moorage.kube.client import Client
from moorage.kube.watch import Watch

_BINDINGS_AT_A_STRETCH = 2000


class Mirror:
    """Listeners hear `(old, new)` once the change is in; None stands for an object that does not exist."""

    def __init__(self, decider: Decider) -> None:
        self.decider = decider
        self.cluster_listeners: list[Callable[[Cluster | None, Cluster | None], None]] = []
        self.binding_listeners: list[Callable[[Binding | None, Binding | None], None]] = []
        self.on_relisted: Callable[[Key], None] = lambda _key: None
        """Told of each binding that a new list shows to differ from the one that was known."""
        self.workloads = WorkloadMirror(decider)
        self.inventories = Inventories(decider, self.set_cluster)
        self.clusters = _ClusterSink(self)
        self.resource_bindings = _BindingSink(self, namespaced=True)
        self.cluster_resource_bindings = _BindingSink(self, namespaced=False)

    def watches(self, client: Client, decode: Callable[[bytes], Binding] = binding_api.decode) -> dict[str, Watch[Any]]:
        """They feed it once they are run."""
        return {
            "clusters": Watch(client, cluster_api.PATH, cluster_api.decode, self.clusters),
            "resourcebindings": Watch(client, binding_api.NAMESPACED_PATH, decode, self.resource_bindings),
            "clusterresourcebindings": Watch(client, binding_api.CLUSTER_PATH, decode, self.cluster_resource_bindings),
        }

    def seen(self, binding: Binding) -> None:
        """Take in the reply to a read or write without waiting for the watch, unless the watch is already past it."""
        old = self.decider.bindings.stored.get(binding.key)
        if old and old.uid == binding.uid and _is_newer(binding, old):
            self.set_binding(binding.key, binding)

    def set_cluster(self, name: str, new: Cluster | None) -> None:
        """`new` is as decoded."""
        new = self.inventories.completed(name, new)
        old = self.decider.state.set_cluster(name, new)
        if old is None and new is None:
            return
        if new and self.decider.admission:
            self.decider.admission.cluster_changed(old, new)
        for listener in self.cluster_listeners:
            listener(old, new)

    def set_binding(self, key: Key, new: Binding | None) -> None:
        decider = self.decider
        old = decider.bindings.stored.get(key)
        if old and new and old.uid != new.uid:
            self.set_binding(key, None)
            old = None
        self.workloads.binding_changed(old, new)
        if new is not None:
            new = decider.bindings.put(new)
        elif old is not None:
            decider.bindings.remove(key)
        else:
            return
        if old and new and (decider.serves(new) or not decider.serves(old)):
            decider.ledger.observe(old, new)
        elif old:
            decider.ledger.forget(key)
        for listener in self.binding_listeners:
            listener(old, new)


class _ClusterSink:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror

    def replace(self, objects: dict[str, Cluster], unreadable: set[str], /) -> None:
        for name in self._mirror.decider.clusters.clusters.keys() - objects.keys() - unreadable:
            self.deleted(name)
        for name, cluster in objects.items():
            self.changed(name, cluster)

    def changed(self, key: str, obj: Cluster, /) -> None:
        self._mirror.set_cluster(key, obj)

    def deleted(self, key: str, /) -> None:
        self._mirror.set_cluster(key, None)


class _BindingSink:
    def __init__(self, mirror: Mirror, *, namespaced: bool) -> None:
        self._mirror, self._namespaced = mirror, namespaced
        self._stored = mirror.decider.bindings.stored

    async def replace(self, objects: dict[str, Binding], unreadable: set[str], /) -> None:
        for key in [key for key in self._stored if bool(key.namespace) == self._namespaced]:
            if str(key) not in objects and str(key) not in unreadable:
                self._mirror.set_binding(key, None)
        for count, binding in enumerate(objects.values(), 1):
            old = self._stored.get(binding.key)
            # A list is taken even where it seems older, as after a restore of etcd. Guarded writes make that safe.
            if old is None or old.as_stated() != binding:
                self._mirror.set_binding(binding.key, binding)
                self._mirror.on_relisted(binding.key)
            if count % _BINDINGS_AT_A_STRETCH == 0:
                await asyncio.sleep(0)

    def changed(self, key: str, obj: Binding, /) -> None:
        old = self._stored.get(obj.key)
        if old is None or old.uid != obj.uid or _is_newer(obj, old):
            self._mirror.set_binding(obj.key, obj)

    def deleted(self, key: str, /) -> None:
        self._mirror.set_binding(Key.parse(key), None)


def _is_newer(new: Binding, old: Binding) -> bool:
    """The versions of one object are increasing decimal numbers of any length."""
    return (len(new.resource_version), new.resource_version) > (len(old.resource_version), old.resource_version)
