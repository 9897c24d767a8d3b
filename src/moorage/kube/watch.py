"""Keeps a sink in step with one collection: a paged list, then watches that resume where the last one ended.

The objects live in the sink, not here, so that each caller can store them in the shape it needs, once.
"""

import asyncio
import contextlib
import random
import time
from collections.abc import Awaitable, Callable
from typing import Generic, NoReturn, Protocol, TypeVar
from urllib.parse import urlencode

import structlog

from moorage.kube import framing
from moorage.kube.client import Client
from moorage.kube.errors import ApiError, CredentialsError, KubeError, TransportError
from moorage.kube.pacing import Backoff

PAGE_SIZE = 500
# A quiet watch and a dead one look alike. So the server is asked to end each watch soon, and one that stays silent
# for longer than that is dead. Resuming costs one request.
WATCH_SECONDS = (20, 30)
GRACE_SECONDS = 5.0
BACKOFF_SECONDS = (0.2, 8.0)
_LONGEST_RETRY_AFTER = 60.0
_FROM_THE_FUTURE = "ResourceVersionTooLarge"  # as after etcd was restored from a backup

_T = TypeVar("_T")


class Sink(Protocol[_T]):
    """A key is `namespace/name`, or the name alone for an object without a namespace."""

    def replace(self, objects: dict[str, _T], unreadable: set[str], /) -> Awaitable[None] | None:
        """A complete list. A key in neither argument is gone; `unreadable` ones exist but did not decode.

        A known key may now have another UID. The dict is the sink's to keep. This may be async, so that a large
        list need not block the loop; nothing else is delivered until it ends.
        """

    def changed(self, key: str, obj: _T, /) -> None:
        """An object was added or modified after the list."""

    def deleted(self, key: str, /) -> None:
        """An object was deleted, or stopped matching the field selector. The sink may never have seen it."""


class Watch(Generic[_T]):
    """`decode` gets one object's JSON, which in a list may lack `kind`. If it raises, that version is skipped."""

    def __init__(
        self, client: Client, collection: str, decode: Callable[[bytes], _T], sink: Sink[_T], field_selector: str = ""
    ) -> None:
        self.synced = asyncio.Event()
        """Set once the sink has had its first complete list."""
        self._client, self._collection = client, collection
        self._decode, self._sink = decode, sink
        self._selector = {"fieldSelector": field_selector} if field_selector else {}
        self._version = ""  # where the next watch resumes; empty when a list is needed
        self._current_at = time.monotonic()
        self._backoff = Backoff(*BACKOFF_SECONDS)
        resource = collection.rpartition("/")[2]
        self._log = structlog.get_logger(resource=resource)
        self._lists = client.metrics.watch_lists.labels(resource)
        self._failures = client.metrics.watch_failures.labels(resource)
        self._skipped = client.metrics.watch_skipped.labels(resource)
        self._staleness = client.metrics.watch_staleness.labels(resource)

    def staleness(self) -> float:
        """Seconds since the server last showed the sink to be current: about 30 at most while all is well."""
        return time.monotonic() - self._current_at

    async def run(self) -> NoReturn:
        """Runs until cancelled, through any failure."""
        self._current_at = time.monotonic()
        self._staleness.set_function(self.staleness)
        try:
            while True:
                try:
                    if not self._version:
                        await self._list()
                    await self._watch()
                except Exception as error:
                    if not _is_passing(error):
                        self._version = ""
                    await self._recover(error)
        finally:
            self._staleness.set_function(lambda: 0)

    async def _list(self) -> None:
        objects: dict[str, _T] = {}
        unreadable: set[str] = set()
        next_page = ""
        while True:
            page = await self._page(next_page)
            for item in page.items or ():
                raw = bytes(item)  # a copy, so that nothing the caller keeps holds on to the page
                key = framing.read_metadata(raw).key
                try:
                    objects[key] = self._decode(raw)
                except Exception as error:
                    unreadable.add(key)
                    self._skip(key, error)
            next_page = page.metadata.next_page
            if not next_page:
                break
        if (pending := self._sink.replace(objects, unreadable)) is not None:
            await pending
        self._version = page.metadata.resource_version
        self._current_at = time.monotonic()
        self._lists.inc()
        if not self.synced.is_set():
            self._backoff.reset()
            self.synced.set()

    async def _page(self, token: str) -> framing.Page:
        # Without a resourceVersion the list is consistent, so a lagging server cannot take the sink back in time.
        url = self._url(limit=PAGE_SIZE, **({"continue": token} if token else {}))
        while True:
            try:
                return framing.read_page(await self._client.get(url, timeout=60))
            except KubeError as error:
                if not _is_passing(error):
                    raise
                await self._recover(error)  # the pages so far stay good until the server says 410

    async def _watch(self) -> None:
        seconds = random.randint(*WATCH_SECONDS)
        url = self._url(watch="true", resourceVersion=self._version, allowWatchBookmarks="true", timeoutSeconds=seconds)
        lines, began_at, began_from = framing.Lines(), time.monotonic(), self._version
        try:
            async with contextlib.aclosing(self._client.stream(url, silence=seconds + GRACE_SECONDS)) as chunks:
                async for chunk in chunks:
                    for line in lines.feed(chunk):
                        self._deliver(framing.read_message(line))
                    await asyncio.sleep(0)  # reading from a full buffer would not yield
        finally:
            if time.monotonic() - began_at >= BACKOFF_SECONDS[1]:  # however it ended, this is no tight loop
                self._backoff.reset()
        if time.monotonic() - began_at >= seconds * 0.9:
            self._current_at = time.monotonic()
        elif self._version == began_from:
            raise TransportError("the watch ended early, with nothing new")

    def _deliver(self, message: framing.Message) -> None:
        raw = bytes(message.object)
        if message.type == "ERROR":
            error = ApiError.parse(0, raw)
            if error.status != 429:
                self._version = ""  # resuming would meet the same spot in the history again
            raise error
        metadata = framing.read_metadata(raw)
        if not metadata.resource_version:
            raise framing.Malformed(f"malformed {message.type} message: no resourceVersion")
        try:
            if message.type == "DELETED":
                self._sink.deleted(metadata.key)
            elif message.type != "BOOKMARK":
                self._sink.changed(metadata.key, self._decode(raw))
        except Exception as error:
            self._skip(metadata.key, error)
        self._version = metadata.resource_version
        self._current_at = time.monotonic()
        self._backoff.reset()

    async def _recover(self, error: Exception) -> None:
        status, retry_after = (error.status, error.retry_after) if isinstance(error, ApiError) else (None, None)
        if status == 410:
            self._log.info("The server no longer has the history to resume from; listing again")
        else:
            self._failures.inc()
            unexpected = None if isinstance(error, KubeError) else error
            self._log.warning("List or watch failed; retrying", error=str(error), status=status, exc_info=unexpected)
        await self._backoff.wait(at_least=min(retry_after or 0, _LONGEST_RETRY_AFTER))

    def _skip(self, key: str, error: Exception) -> None:
        self._skipped.inc()
        self._log.error("Skipping an object", object=key, error=f"{type(error).__name__}: {error}")

    def _url(self, **query: str | int) -> str:
        return f"{self._collection}?{urlencode({**self._selector, **query})}"


def _is_passing(error: Exception) -> bool:
    """Whether a failure says nothing against our resourceVersion or continue token."""
    if isinstance(error, ApiError):
        return (error.status in (401, 403, 429) or error.status >= 500) and not error.has_cause(_FROM_THE_FUTURE)
    return isinstance(error, TransportError | CredentialsError)
