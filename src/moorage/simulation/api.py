"""An API server in memory, with as much of a real one's behaviour as Moorage relies on. Its watches never lag."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import msgspec
from prometheus_client import CollectorRegistry

from moorage.api import binding as binding_api
from moorage.api import cluster as cluster_api
from moorage.api import facts
from moorage.api.binding import Binding, Key
from moorage.api.cluster import Cluster
from moorage.api.facts import Observed
from moorage.api.merge import merge_patch
from moorage.api.metadata import Kind, Reference
from moorage.decision.mirror import Mirror
from moorage.kube.errors import ApiError
from moorage.kube.metrics import Metrics

Object = dict[str, Any]


def is_binding(obj: Mapping[str, Any]) -> bool:
    return str(obj.get("kind")).endswith("ResourceBinding")


def key_of(binding: Mapping[str, Any]) -> Key:
    return Key(binding["metadata"].get("namespace", ""), binding["metadata"]["name"])


class ApiServer:
    def __init__(self) -> None:
        self.clusters: dict[str, Cluster] = {}
        self.bindings: dict[Key, Binding] = {}
        self.bodies: dict[Key | str, Object] = {}
        """Each binding by its key, and each Cluster by its name, whole."""
        self.events: list[Object] = []
        self.mirrors: list[Mirror] = []
        self.on_binding: Callable[[Binding | None, Binding | None], None] = lambda _old, _new: None
        """Told before the mirrors are."""
        self.on_cluster: Callable[[str], None] = lambda _name: None
        self.keeps_events = True
        self._others: dict[Reference, Observed] = {}
        self._paths: dict[str, Key] = {}
        self._version = 0

    def watch(self, mirror: Mirror) -> None:
        self.mirrors.append(mirror)
        for reference, observed in self._others.items():
            mirror.workloads.set(reference, observed)
        for name, cluster in self.clusters.items():
            mirror.set_cluster(name, cluster)
        for key, binding in self.bindings.items():
            mirror.set_binding(key, binding)

    def apply(self, obj: Mapping[str, Any]) -> None:
        """Add an object as it is, or replace the one of its name."""
        if obj.get("kind") == "Cluster":
            self._set_cluster(obj["metadata"]["name"], dict(obj))
        elif is_binding(obj):
            self._set_binding(key_of(obj), dict(obj))
        else:
            kind = Kind(obj["apiVersion"], obj["kind"])
            self._set_other(obj, facts.decode(kind, msgspec.json.encode(obj), with_metadata=True))

    def delete(self, obj: Mapping[str, Any]) -> None:
        if obj.get("kind") == "Cluster":
            self._set_cluster(obj["metadata"]["name"], None)
        elif is_binding(obj):
            self._set_binding(key_of(obj), None)
        else:
            self._set_other(obj, None)

    def change(self, key: Key | str, patch: Mapping[str, Any], *, is_watched: bool = True) -> None:
        """Merge a patch into a binding or a Cluster."""
        old = self.bodies[key]
        if (new := merge_patch(old, patch)) == old:
            return
        if isinstance(key, str):
            self._set_cluster(key, new)
            return
        if new["spec"] != old["spec"]:
            new = merge_patch(new, {"metadata": {"generation": old["metadata"].get("generation", 0) + 1}})
        self._set_binding(key, new, is_watched=is_watched)

    def key_at(self, path: str) -> Key:
        if (key := self._paths.get(path.partition("?")[0].removesuffix("/status"))) not in self.bindings:
            raise ApiError(404, "NotFound")
        assert key is not None
        return key

    def _set_cluster(self, name: str, body: Object | None) -> None:
        if body is None:
            self.bodies.pop(name, None)
            self.clusters.pop(name, None)
        else:
            self.bodies[name], self.clusters[name] = body, cluster_api.decode(msgspec.json.encode(body))
        self.on_cluster(name)
        for mirror in self.mirrors:
            mirror.set_cluster(name, self.clusters.get(name))

    def _set_binding(self, key: Key, body: Object | None, *, is_watched: bool = True) -> None:
        old = self.bindings.get(key)
        if body is None:
            self.bodies.pop(key, None)
            self.bindings.pop(key, None)
            self._paths.pop(key.path, None)
        else:
            self._version += 1
            self.bodies[key] = merge_patch(body, {"metadata": {"resourceVersion": str(self._version)}})
            self.bindings[key], self._paths[key.path] = binding_api.decode(msgspec.json.encode(self.bodies[key])), key
        self.on_binding(old, self.bindings.get(key))
        for mirror in self.mirrors if is_watched else ():
            mirror.set_binding(key, self.bindings.get(key))

    def _set_other(self, obj: Mapping[str, Any], observed: Observed | None) -> None:
        names = obj["metadata"]
        reference = Reference.of(Kind(obj["apiVersion"], obj["kind"]), names.get("namespace", ""), names["name"])
        self.observe(reference, observed)

    def observe(self, reference: Reference, observed: Observed | None) -> None:
        """The facts of a workload, in place of the object."""
        if observed:
            self._others[reference] = observed
        else:
            self._others.pop(reference, None)
        for mirror in self.mirrors:
            mirror.workloads.set(reference, observed)


async def _admit_all(_key: Key, _patch: Object) -> None:
    pass


class Connection:
    """One program's way to the server, in place of a `kube.Client`."""

    def __init__(self, server: ApiServer, admit: Callable[[Key, Object], Awaitable[None]] = _admit_all) -> None:
        """`admit` sees each patch of a binding first, dry runs too. It may delay it, or raise a `KubeError`."""
        self._server, self._admit = server, admit
        self.metrics = Metrics(CollectorRegistry())
        self.on_write: Callable[[Binding, Binding, Object], None] = lambda _old, _new, _patch: None

    def with_budget(self, qps: float, burst: int) -> "Connection":
        return self

    async def get(self, path: str) -> bytes:
        return msgspec.json.encode(self._server.bodies[self._server.key_at(path)])

    async def create(self, collection: str, body: bytes) -> bytes:
        if self._server.keeps_events:
            self._server.events.append(msgspec.json.decode(body))
        return body

    async def patch(self, path: str, body: bytes) -> bytes:
        if "/events/" in path:
            return body
        server, patch = self._server, msgspec.json.decode(body)
        await self._admit(server.key_at(path), patch)
        old = server.bindings[server.key_at(path)]
        # A patch without a resourceVersion is unconditional.
        if patch.get("metadata", {}).get("resourceVersion", old.resource_version) != old.resource_version:
            raise ApiError(409, "Conflict")
        if "?dryRun" in path:
            return await self.get(path)
        server.change(old.key, patch)
        reply = await self.get(path)
        self.on_write(old, server.bindings[old.key], patch)
        return reply
