"""Keeps a sink in step with one collection: a paged list, then watches that resume where the last one ended.

The objects live in the sink, not here, so that each caller can store them in the form it needs, once.
"""

import asyncio
import contextlib
import random
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from typing import Any, Generic, NamedTuple, NoReturn, Protocol, TypeVar
from urllib.parse import urlencode

import structlog

from moorage.kube import framing
from moorage.kube.client import Client
from moorage.kube.errors import ApiError, CredentialsError, KubeError, TransportError
from moorage.kube.history import Change, History, HistoryLost, revision
from moorage.kube.pacing import Backoff

PAGE_SIZE = 500
# A quiet watch and a dead one look alike. So the server is asked to end each watch soon, and one that stays silent
# for longer than that is dead. Resuming costs three small requests.
WATCH_SECONDS = (20, 30)
GRACE_SECONDS = 5.0
# The first watch after an interruption is short, because only its end shows that the server had nothing to repeat.
REPLAY_SECONDS = 3
STALE_AFTER = 60.0
BACKOFF_SECONDS = (0.2, 8.0)
_LONGEST_RETRY_AFTER = 60.0
_WATCHES_PER_CONNECTION = 10
_SEND_SECONDS = 0.002  # for a request to go out, before decoding holds the event loop
_FROM_THE_FUTURE = "ResourceVersionTooLarge"  # as after etcd was restored from a backup

_T = TypeVar("_T")


class Failure(NamedTuple):
    latest: Exception
    since: float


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
    """`decode` gets one object's JSON, which in a list may lack `kind`. If it raises, that version is skipped.

    An `optional` collection counts as empty for as long as the server forbids reading it or lacks it.

    A process that follows many servers gives the range of seconds that a watch `lasts`. It has no staleness metric.
    """

    def __init__(
        self,
        client: Client,
        collection: str,
        decode: Callable[[bytes], _T],
        sink: Sink[_T],
        field_selector: str = "",
        *,
        label_selector: str = "",
        optional: bool = False,
        lasts: tuple[int, int] | None = None,
    ) -> None:
        self.synced = asyncio.Event()
        """Set once the sink has had a complete list. A restore of etcd clears it until the next."""
        self.failure: Failure | None = None
        """Set while it has not shown the sink to be current since a request failed."""
        self.being_listed = 0
        """How many objects a list under way has read."""
        self.refused_with = 0
        """The status, while an optional collection counts as empty."""
        self._client, self._collection = client, collection
        self._decode, self._sink = decode, sink
        selectors = {"fieldSelector": field_selector, "labelSelector": label_selector}
        self._selector = {name: text for name, text in selectors.items() if text}
        self._lasts, self._begun = lasts, 0
        self._optional = optional
        self._history = History(client, collection, self._selector)
        self._version = ""  # where the next watch resumes; empty when a list is needed
        self._last: Change | None = None  # the newest that the sink has had
        self._interrupted = False  # whether etcd could have been restored since then without our seeing it
        self._current_at = time.monotonic()
        self._backoff = Backoff(*BACKOFF_SECONDS)
        resource = collection.rpartition("/")[2]
        self._log = structlog.get_logger(resource=resource)
        self._lists = client.metrics.watch_lists.labels(resource)
        self._failures = client.metrics.watch_failures.labels(resource)
        self._skipped = client.metrics.watch_skipped.labels(resource)
        self._staleness = None if lasts else client.metrics.watch_staleness.labels(resource)

    def staleness(self) -> float:
        """Seconds since the server last showed the sink to be current: about 30 at most while all is well."""
        return time.monotonic() - self._current_at

    def is_stale(self) -> bool:
        return self.staleness() > STALE_AFTER + (self._lasts[1] if self._lasts else 0)

    async def run(self) -> NoReturn:
        """Runs until cancelled, through any failure."""
        self._current_at = time.monotonic()
        if self._staleness:
            self._staleness.set_function(self.staleness)
        try:
            while True:
                try:
                    await self._check_history()
                    if not self._version:
                        await self._list()
                    await self._watch()
                except Exception as error:
                    self._interrupted = True
                    if not _is_passing(error):
                        self._version = ""
                    if isinstance(error, HistoryLost):
                        self.synced.clear()
                    await (self._do_without(error) if self._can_do_without(error) else self._recover(error))
        finally:
            if self._staleness:
                self._staleness.set_function(lambda: 0)

    def _shown_current(self) -> None:
        self._current_at, self.failure = time.monotonic(), None

    async def _check_history(self) -> None:
        if self._last:
            await self._history.check_server_cache(self._last)
        if self._version:
            await self._history.check_revision(self._version, was_empty=self._interrupted and not self._last)
            if not self._interrupted:
                self._shown_current()

    async def _list(self) -> None:
        objects: dict[str, _T] = {}
        unreadable: set[str] = set()
        newest, last = 0, None
        async with contextlib.aclosing(self._pages()) as pages:
            async for page in pages:
                for item in page.items or ():
                    raw = bytes(item)  # a copy, so that nothing the caller keeps holds on to the page
                    metadata = framing.read_metadata(raw)
                    if (changed_at := revision(metadata.resource_version)) > newest:
                        newest, last = changed_at, Change(metadata, raw)
                    try:
                        objects[metadata.key] = self._decode(raw)
                    except Exception as error:
                        unreadable.add(metadata.key)
                        self._skip(metadata.key, error)
                self.being_listed = len(objects)
        self.refused_with = 0
        await self._replace(objects, unreadable)
        self._version, self._last = page.metadata.resource_version, last
        self._interrupted = False
        self._lists.inc()

    async def _replace(self, objects: dict[str, _T], unreadable: set[str]) -> None:
        if (pending := self._sink.replace(objects, unreadable)) is not None:
            await pending
        self._shown_current()
        self.being_listed = 0
        if not self.synced.is_set():
            self._backoff.reset()
            self.synced.set()

    async def _pages(self) -> AsyncGenerator[framing.Page, None]:
        """The server prepares each page while the one before is being read."""
        page = await self._page("")
        while token := page.metadata.next_page:
            following = asyncio.create_task(self._page(token))
            try:
                await asyncio.sleep(_SEND_SECONDS)
                yield page
                page = await following
            finally:
                following.cancel()
        yield page

    async def _page(self, token: str) -> framing.Page:
        # Without a resourceVersion the list is consistent, so a lagging server cannot take the sink back in time.
        url = self._url(limit=PAGE_SIZE, **({"continue": token} if token else {}))
        while True:
            try:
                return framing.read_page(await self._client.get(url, timeout=60))
            except KubeError as error:
                if not _is_passing(error) or self._can_do_without(error):
                    raise
                await self._recover(error)  # the pages so far stay good until the server says 410

    async def _watch(self) -> None:
        """After an interruption, it starts just before the last change, which the server must then repeat."""
        usual = self._lasts or WATCH_SECONDS
        if self._lasts and not self._begun:
            usual = (1, usual[1])  # or the thousands that start together would resume together
        # Thousands of connections must give up their buffers now and then, but a handshake is most of a resume's cost.
        reuse = not self._lasts or self._begun % _WATCHES_PER_CONNECTION > 0
        self._begun += 1
        seconds = min(REPLAY_SECONDS, *usual) if self._interrupted else random.randint(*usual)
        began_at, began_from = time.monotonic(), self._version
        to_repeat = self._last if self._interrupted else None
        start = revision(to_repeat.metadata.resource_version) - 1 if to_repeat else self._version
        url = self._url(watch="true", resourceVersion=start, allowWatchBookmarks="true", timeoutSeconds=seconds)
        lines = framing.Lines()
        stream = self._client.stream(url, silence=seconds + GRACE_SECONDS, reuse=reuse)
        try:
            async with contextlib.aclosing(stream) as chunks:
                async for chunk in chunks:
                    for line in lines.feed(chunk):
                        kind, change = self._read(line)
                        if to_repeat is None:
                            self._deliver(kind, change)
                        elif change.is_same_as(to_repeat):
                            to_repeat = None
                        else:
                            raise HistoryLost(f"the server has another history at revision {start}")
                    await asyncio.sleep(0)  # reading from a full buffer would not yield
        finally:
            lasted = time.monotonic() - began_at
            if lasted >= BACKOFF_SECONDS[1]:  # however it ended, this is no tight loop
                self._backoff.reset()
        if lasted < seconds * 0.9 and self._version == began_from:
            raise TransportError("the watch ended early, with nothing new")
        if to_repeat:
            raise HistoryLost(f"the server has no change after revision {start}")
        self._interrupted = not seconds * 0.9 <= lasted <= seconds + GRACE_SECONDS

    def _read(self, line: bytes) -> tuple[str, Change]:
        message = framing.read_message(line)
        raw = bytes(message.object)
        if message.type == "ERROR":
            error = ApiError.parse(0, raw)
            if error.status != 429:
                self._version = ""  # resuming would meet the same spot in the history again
            raise error
        metadata = framing.read_metadata(raw)
        if not metadata.resource_version:
            raise framing.Malformed(f"malformed {message.type} message: no resourceVersion")
        return message.type, Change(metadata, raw, message.type == "DELETED")

    def _deliver(self, kind: str, change: Change) -> None:
        key, version = change.metadata.key, change.metadata.resource_version
        changed_at = revision(version)
        if kind == "BOOKMARK":
            # It comes from the API server's cache, even while etcd is down, so it does not show us to be current.
            if not self._last or changed_at >= revision(self._version):
                self._version = version
            return
        if changed_at < revision(self._version):
            raise HistoryLost(f"the server has a change at revision {version} that we have not seen")
        try:
            if change.deleted:
                self._sink.deleted(key)
            else:
                self._sink.changed(key, self._decode(change.raw))
        except Exception as error:
            self._skip(key, error)
        self._version, self._last = version, change if changed_at else None
        self._shown_current()
        self._backoff.reset()

    def _can_do_without(self, error: Exception) -> bool:
        return self._optional and isinstance(error, ApiError) and error.status in (403, 404)

    async def _do_without(self, error: Exception) -> None:
        if not self.refused_with:
            # A server that lacks a kind has no such objects, which is no fault.
            say = self._log.warning if isinstance(error, ApiError) and error.status == 403 else self._log.debug
            say("Carrying on without these objects until the server lets us read them", error=str(error))
        self.refused_with = error.status if isinstance(error, ApiError) else 0
        self._version, self._last = "", None
        await self._replace({}, set())
        await asyncio.sleep((self._lasts or WATCH_SECONDS)[0])

    async def _recover(self, error: Exception) -> None:
        status, retry_after = (error.status, error.retry_after) if isinstance(error, ApiError) else (None, None)
        if status == 410:
            self._log.info("The server no longer has the history to resume from; listing again")
        elif isinstance(error, HistoryLost):
            self._log.warning("etcd may have been restored; a new list is needed", reason=str(error))
        else:
            self._failures.inc()
            self.failure = Failure(error, self.failure.since if self.failure else time.monotonic())
            unexpected = None if isinstance(error, KubeError) else error
            self._log.warning("List or watch failed; retrying", error=str(error), status=status, exc_info=unexpected)
        await self._backoff.wait(at_least=min(retry_after or 0, _LONGEST_RETRY_AFTER))

    def _skip(self, key: str, error: Exception) -> None:
        self._skipped.inc()
        self._log.error("Skipping an object", object=key, error=f"{type(error).__name__}: {error}")

    def _url(self, **query: str | int) -> str:
        return f"{self._collection}?{urlencode({**self._selector, **query})}"


def why_not_current(watches: Mapping[str, Watch[Any]]) -> str | None:
    """What keeps the sinks of these named watches from being trusted, if anything."""
    if listing := [name for name, watch in watches.items() if not watch.synced.is_set()]:
        return f"still listing {', '.join(listing)}"
    if stale := [name for name, watch in watches.items() if watch.is_stale()]:
        silence = min(watches[name].staleness() for name in stale)
        return f"the API server has not been heard from about {', '.join(stale)} for {silence:.0f}s"
    return None


def _is_passing(error: Exception) -> bool:
    """Whether a failure says nothing against our resourceVersion or continue token."""
    if isinstance(error, ApiError):
        return (error.status in (401, 403, 429) or error.status >= 500) and not error.has_cause(_FROM_THE_FUTURE)
    return isinstance(error, TransportError | CredentialsError)
