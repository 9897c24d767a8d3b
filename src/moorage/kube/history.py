"""Checks that the server still has the history that a watch has followed. A restore of etcd replaces it.

A watch does not say so. One that resumes from a revision that etcd has not reached again stays open and silent, and
one that resumes after etcd has passed it carries on in the new history. So a watch keeps the last change that it saw,
and asks the server about that.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import msgspec

from moorage.kube import framing
from moorage.kube.client import Client
from moorage.kube.errors import ApiError, KubeError

_TIMEOUT = 10.0


class HistoryLost(KubeError):
    """What the watch has delivered may no longer be true, and only a new list can tell."""


class Change(NamedTuple):
    metadata: framing.Metadata
    raw: bytes
    deleted: bool = False

    def is_same_as(self, other: "Change") -> bool:
        """After a restore, one object can get the same resourceVersion again for other content."""
        return self.deleted == other.deleted and _content(self.raw) == _content(other.raw)


def revision(version: str) -> int:
    """A resourceVersion as a number, which it is on any server built on etcd. Otherwise 0, and nothing is checked."""
    return int(version) if version.isdecimal() else 0


class History:
    """The checks read one object at a time, whatever the size of the collection."""

    def __init__(self, client: Client, collection: str, selector: Mapping[str, str]) -> None:
        self._client = client.with_budget(-1, 0)  # No watch is open during a check, so it must not queue.
        self._collection, self._selector = collection, selector

    async def check_revision(self, version: str, *, was_empty: bool) -> None:
        """Raise HistoryLost if etcd is behind `version`, or has objects where there was no change to compare."""
        page = await self._list(self._collection, **self._selector, limit="1")
        if revision(page.metadata.resource_version) < revision(version):
            raise HistoryLost(f"the server is back at revision {page.metadata.resource_version}, from {version}")
        if was_empty and page.items:
            raise HistoryLost("objects appeared while the watch was interrupted")

    async def check_server_cache(self, last: Change) -> None:
        """Raise HistoryLost if the API server's cache has a change that etcd lacks.

        That is an API server that ran on through a restore. It answers watches and most lists from that cache, and
        only a read by name is sure to reach etcd.
        """
        known, collection = last.metadata, self._collection
        if known.namespace and "/namespaces/" not in collection:
            prefix, _, plural = collection.rpartition("/")
            collection = f"{prefix}/namespaces/{quote(known.namespace, safe='')}/{plural}"
        try:
            reply = await self._client.get(f"{collection}/{quote(known.name, safe='')}", timeout=_TIMEOUT)
            stored = framing.read_metadata(reply).resource_version
        except ApiError as error:
            if error.status != 404:
                raise
            stored = None
        seen = None if last.deleted else known.resource_version
        if stored == seen or revision(stored or "") >= revision(known.resource_version):
            return
        page = await self._list(collection, fieldSelector=f"metadata.name={known.name}", resourceVersion="0")
        cached = framing.read_metadata(bytes(page.items[0])).resource_version if page.items else None
        if cached == seen:
            raise HistoryLost(
                f"the API server's cache has a change to {known.key} that etcd lacks; "
                "if etcd was restored, restart the API server"
            )

    async def _list(self, collection: str, **query: str) -> framing.Page:
        return framing.read_page(await self._client.get(f"{collection}?{urlencode(query)}", timeout=_TIMEOUT))


def _content(raw: bytes) -> dict[str, Any]:
    """The items of a list may lack the two fields that name the kind."""
    return msgspec.json.decode(raw, type=dict[str, Any]) | {"apiVersion": "", "kind": ""}
