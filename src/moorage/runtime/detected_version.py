"""A service under `--karmada-version=auto`: it waits until the server tells the version, and stops when that changes.

Gates, profiles and caches are all built for one version, so a restart is the way to follow another.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

import structlog

from moorage.api.versions import Version
from moorage.kube import karmada_version
from moorage.kube.client import Client
from moorage.kube.errors import KubeError
from moorage.runtime.process import Runtime

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0
_RECHECK_SECONDS = 30.0
# An API server that has just started publishes its schemas some seconds after it serves Leases.
_CONFIRM_SECONDS = 20.0


class DetectedVersion:
    def __init__(self, client: Client, runtime: Runtime) -> None:
        self._client, self._runtime = client, runtime
        self._why_unknown: str | None = "the API server has not answered yet"
        self._version: Version | None = None

    async def wait(self, before_retrying: Callable[[], Awaitable[None]]) -> Version | None:
        """The version, or None if the program is told to stop first. `before_retrying` is called at most once."""

        async def find() -> None:
            if not (found := await self._ask()):
                await before_retrying()
            self._version = found or await self._ask_until_told()
            structlog.get_logger().info("Following Karmada", version=str(self._version))

        self._runtime.health.add_readiness("karmada-version", lambda: self._why_unknown)
        return self._version if await self._runtime.unless_stopped(find()) else None

    async def confirm(self) -> None:
        """Before leading, since a standby may have waited through an upgrade. Stops the program unless it is sure."""
        try:
            async with asyncio.timeout(_CONFIRM_SECONDS):
                self._stop_unless_followed(await self._ask_until_told())
        except TimeoutError:
            structlog.get_logger().error("Stopping, so as not to lead under a version that may be out of date")
            self._runtime.stop.set()

    async def watch(self) -> None:
        """Runs until cancelled. A server that does not tell is no sign of an upgrade, so the work goes on."""
        while True:
            await asyncio.sleep(_RECHECK_SECONDS)
            with contextlib.suppress(KubeError):
                if found := await karmada_version.detect(self._client):
                    self._stop_unless_followed(found)

    def _stop_unless_followed(self, found: Version) -> None:
        if found != self._version:
            structlog.get_logger().warning(
                "Karmada's version has changed; stopping, to follow it after a restart",
                was=str(self._version),
                now=str(found),
            )
            self._runtime.stop.set()

    async def _ask_until_told(self) -> Version:
        pause = _FIRST_PAUSE
        while not (found := await self._ask()):
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        return found

    async def _ask(self) -> Version | None:
        try:
            found = await karmada_version.require(self._client)
        except karmada_version.Unknown as error:
            if str(error) != self._why_unknown:
                structlog.get_logger().warning("Deciding nothing until Karmada's version is known", why=str(error))
            self._why_unknown = str(error)
            return None
        self._why_unknown = None
        return found
