"""Reads the owner of an object that lies between a stuck pod and a custom workload, such as an operator's StatefulSet.

Such objects are read one at a time when a question leads to them, so nothing more is watched and the right to `get`
them is optional. Without it their pods go uncounted, which never takes a replica away.
"""

import re
import time

import msgspec
import structlog

from moorage.api.wire import Wire
from moorage.estimator.member.objects import AnyObject, OwnerReference
from moorage.kube.client import Client, path
from moorage.kube.errors import ApiError, KubeError

_REMEMBER_FOR = 300.0
_API_VERSION = re.compile(r"([a-z0-9][a-z0-9.-]*/)?[a-z0-9]+")

log = structlog.get_logger()


class _Served(Wire, frozen=True):
    name: str = ""
    kind: str = ""
    namespaced: bool = False


class _Discovery(Wire, frozen=True):
    resources: tuple[_Served, ...] = ()


class Owners:
    def __init__(self, api: Client) -> None:
        self._api = api
        self._forget_at = 0.0
        self._controllers: dict[tuple[str, OwnerReference], OwnerReference | None] = {}
        self._kinds: dict[tuple[str, str], _Served | None] = {}

    async def controller_of(self, namespace: str, owned: OwnerReference) -> OwnerReference | None:
        if time.monotonic() > self._forget_at:
            self._forget_at = time.monotonic() + _REMEMBER_FOR
            self._controllers.clear()
            self._kinds.clear()
        if (namespace, owned) not in self._controllers:
            try:
                self._controllers[namespace, owned] = await self._read(namespace, owned)
            except (KubeError, msgspec.DecodeError) as error:
                log.warning(
                    "Cannot read the owner of unschedulable pods; they are not counted",
                    owner=f"{owned.kind} {namespace}/{owned.name}",
                    error=str(error),
                )
                if isinstance(error, ApiError) and error.status == 403:
                    self._kinds[owned.api_version, owned.kind] = None
        return self._controllers.get((namespace, owned))

    async def _read(self, namespace: str, owned: OwnerReference) -> OwnerReference | None:
        try:
            if (served := await self._served(owned)) is None:
                return None
            where = path(owned.api_version, served.name, namespace if served.namespaced else "", owned.name)
            metadata = msgspec.json.decode(await self._api.get(where), type=AnyObject).metadata
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        return metadata.controller if metadata.uid == owned.uid else None

    async def _served(self, owned: OwnerReference) -> _Served | None:
        # Whoever can create a pod writes its owner references, and this text becomes part of a URL.
        if not _API_VERSION.fullmatch(owned.api_version) or owned.name in ("", ".", ".."):
            return None
        key = (owned.api_version, owned.kind)
        if key not in self._kinds:
            found = msgspec.json.decode(await self._api.get(path(owned.api_version, "")), type=_Discovery).resources
            self._kinds[key] = next((each for each in found if each.kind == owned.kind and "/" not in each.name), None)
        return self._kinds[key]
