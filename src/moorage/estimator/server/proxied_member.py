"""One member of many, followed through Karmada's cluster proxy.

A member in trouble gives up its watches and its memory. Until it is over, it costs one small request now and then.
"""

import asyncio
import contextlib
import dataclasses
import time
from collections.abc import Callable
from typing import Literal, NoReturn

import structlog

from moorage.api import cluster as cluster_api
from moorage.estimator.server.member_cache import MemberCache
from moorage.kube.client import Client, path
from moorage.kube.errors import ApiError, KubeError
from moorage.kube.pacing import Backoff

State = Literal["current", "loading", "down", "unreachable", "unauthorized", "too_large", "not_proxied"]

LOOK_EVERY = 2.0
FAILING_FOR = 15.0
BACKOFF_SECONDS = (1.0, 30.0)
TOO_LARGE_FOR = 600.0
_LOOK_WHILE_LOADING = 0.25
_PROBE_TIMEOUT = 15.0
_LONGEST_TURN = 5.0

log = structlog.get_logger()


@dataclasses.dataclass(frozen=True)
class Rules:
    quotas: bool
    most_objects: int
    qps: float
    burst: int
    """With `qps`, each member's own budget, so that one long list holds up no other member."""


class _Trouble(Exception):
    def __init__(self, state: State, reason: str) -> None:
        super().__init__(reason)
        self.state = state

    @classmethod
    def of(cls, error: Exception) -> "_Trouble":
        is_refused = isinstance(error, ApiError) and error.status in (401, 403)
        return cls("unauthorized" if is_refused else "unreachable", str(error))


class ProxiedMember:
    def __init__(
        self,
        name: str,
        karmada: Client,
        rules: Rules,
        turns: asyncio.Semaphore,
        on_state: Callable[[State], None],
        *,
        is_pull: bool,
    ) -> None:
        self._may_be_unproxied = is_pull
        self._name, self._rules, self._turns, self._on_state = name, rules, turns, on_state
        self._api = karmada.through(f"{cluster_api.PATH}/{name}/proxy").with_budget(rules.qps, rules.burst)
        self.state: State | None = None
        self.cache: MemberCache | None = None
        """Set while it is current."""
        self.reason = ""
        """Why it is not."""

    def enter(self, state: State, reason: str, cache: MemberCache | None = None) -> None:
        self.cache, self.reason = cache, reason
        if state == self.state:
            return
        self.state = state
        self._on_state(state)
        if state == "current":
            log.info("Answering for a member", cluster=self._name)
        elif state == "not_proxied":
            log.info(
                "The proxy does not reach this Pull member, so it is judged by its summary",
                cluster=self._name,
                reason=reason,
            )
        elif state != "loading":
            log.warning("Cannot answer for a member", cluster=self._name, state=state, reason=reason)

    async def follow(self) -> NoReturn:
        structlog.contextvars.bind_contextvars(cluster=self._name)
        backoff = Backoff(*BACKOFF_SECONDS)
        while True:
            try:
                await self._watch(backoff)
            except _Trouble as trouble:
                self.enter(trouble.state, str(trouble))
            except Exception as error:
                log.exception("Following a member failed unexpectedly")
                self.enter("unreachable", str(error))
            await backoff.wait(at_least=TOO_LARGE_FOR * (self.state == "too_large"))

    async def _watch(self, backoff: Backoff) -> NoReturn:
        """A member keeps the state of its last trouble while it loads again, so that an alert for it goes on."""
        try:
            await self._api.get(f"{path('v1', 'nodes')}?limit=1", timeout=_PROBE_TIMEOUT)
        except KubeError as error:
            raise (_Trouble("not_proxied", str(error)) if self._may_be_unproxied else _Trouble.of(error)) from None
        self._may_be_unproxied = False
        cache = MemberCache(self._api, quotas=self._rules.quotas, among_many=True)
        async with contextlib.AsyncExitStack() as stack:
            # Only a few load at once, which bounds memory. One that is slow goes on beside the next.
            async with self._turns:
                await stack.enter_async_context(cache)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_LONGEST_TURN):
                        await self._load(cache)
            await self._load(cache)
            backoff.reset()
            while True:
                self._check(cache)
                if fault := cache.why_not_current():
                    raise _Trouble("unreachable", fault)
                self.enter("current", "", cache)
                await asyncio.sleep(LOOK_EVERY)

    async def _load(self, cache: MemberCache) -> None:
        while True:
            # Nothing is lost by starting again, and a missing right would fill the log.
            if (failure := cache.failure()) and (trouble := _Trouble.of(failure.latest)).state == "unauthorized":
                raise trouble
            self._check(cache)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_WHILE_LOADING):
                    return await cache.loaded()

    def _check(self, cache: MemberCache) -> None:
        if cache.count_objects() > self._rules.most_objects:
            raise _Trouble("too_large", f"it has more than --max-member-objects={self._rules.most_objects}")
        if (failure := cache.failure()) and time.monotonic() - failure.since > FAILING_FOR:
            raise _Trouble.of(failure.latest)
