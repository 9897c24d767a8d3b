"""`--karmada-version=auto` where there is a server."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

from moorage import errors
from moorage.api.versions import Version
from moorage.cli.groups.features import Features

if TYPE_CHECKING:
    from moorage.config.setup import Setup
    from moorage.kube.client import Client
    from moorage.runtime.detected_version import DetectedVersion
    from moorage.runtime.process import Runtime

S = TypeVar("S", bound=Features)
T = TypeVar("T")


class Versioned(Generic[S, T]):
    """What `configure` makes of the settings, which depends on Karmada's version.

    It runs at once, so that a fault in a flag or a file is raised before any connection. Under `auto` it runs again
    if the server has another version than the one assumed.
    """

    def __init__(self, settings: S, configure: Callable[[S], T]) -> None:
        self._settings, self._configure, self._warned = settings, configure, set[str]()
        self.offline = self._configured(settings)
        """For when there is no server to ask."""

    async def for_command(self, client: "Client") -> T:
        """Raises UsageError if the server does not tell."""
        from moorage.kube import karmada_version

        if self._settings.karmada_version:
            return self.offline
        try:
            return self._under(await karmada_version.require(client))
        except karmada_version.Unknown as error:
            raise errors.UsageError(str(error)) from None

    async def for_service(
        self, client: "Client", runtime: "Runtime", offline_setup: "Setup"
    ) -> tuple[T, "DetectedVersion | None"] | None:
        """Waits until the server tells. None if the program is told to stop first."""
        from moorage.runtime.detected_version import DetectedVersion

        async def try_plugins() -> None:
            # The wait may be long, and must not hide a plugin that refuses its arguments.
            await offline_setup.without_estimators().decider().close()

        if self._settings.karmada_version:
            return self.offline, None
        detected = DetectedVersion(client, runtime)
        version = await detected.wait(before_retrying=try_plugins)
        return (self._under(version), detected) if version else None

    def _under(self, version: Version) -> T:
        if version == self._settings.followed_version:
            return self.offline
        return self._configured(dataclasses.replace(self._settings, karmada_version=version))

    def _configured(self, settings: S) -> T:
        from moorage.runtime import logs

        with logs.without_repeats(self._warned):
            return self._configure(settings)
