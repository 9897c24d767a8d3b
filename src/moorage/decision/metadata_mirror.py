"""Keeps a decider's metadata of workloads and namespaces in step with the API server's."""

import asyncio
from collections.abc import Callable
from typing import Any

from moorage.api import metadata
from moorage.api.metadata import Observed, Reference
from moorage.framework.metadata import MetadataStore
from moorage.kube.client import Client, path
from moorage.kube.watch import Watch

_LOOK_EVERY = 0.05


class MetadataMirror:
    def __init__(self, store: MetadataStore) -> None:
        self._store = store
        self.on_change: Callable[[Reference, Observed | None, Observed], None] = lambda _reference, _old, _new: None

    def watches(self, client: Client) -> list[Watch[Any]]:
        return [
            Watch(
                client.metadata_only(),
                path(kind.api_version, kind.resource),
                metadata.decode,
                _Sink(self, reference),
                optional=True,
            )
            for reference, kind in self._store.kinds.items()
        ]

    def set(self, reference: Reference, new: Observed | None) -> None:
        old = self._store.objects.pop(reference, None)
        if new:
            self._store.objects[reference] = new
            self.on_change(reference, old, new)

    def known(self, kind: Reference) -> list[Reference]:
        return [each for each in self._store.objects if each[:2] == kind[:2]]


async def loaded_or_failing(watches: list[Watch[Any]]) -> None:
    """A kind that cannot be listed holds up only the bindings whose plugins read it."""
    while not all(each.synced.is_set() or each.failure for each in watches):  # noqa: ASYNC110
        await asyncio.sleep(_LOOK_EVERY)


class _Sink:
    def __init__(self, mirror: MetadataMirror, kind: Reference) -> None:
        self._mirror, self._kind = mirror, kind

    def replace(self, objects: dict[str, Observed], _unreadable: set[str], /) -> None:
        listed = {self._reference(key): each for key, each in objects.items()}
        for reference in {*self._mirror.known(self._kind), *listed}:
            self._mirror.set(reference, listed.get(reference))

    def changed(self, key: str, obj: Observed, /) -> None:
        self._mirror.set(self._reference(key), obj)

    def deleted(self, key: str, /) -> None:
        self._mirror.set(self._reference(key), None)

    def _reference(self, key: str) -> Reference:
        namespace, _, name = key.rpartition("/")
        return self._kind._replace(namespace=namespace, name=name)
