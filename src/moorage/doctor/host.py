"""Reads the host cluster. It sends nothing but GET requests, and keeps only the keys of a Secret."""

from typing import TypeVar

import msgspec

from moorage import errors
from moorage.api.metadata import Kind
from moorage.api.wire import Wire
from moorage.doctor import objects
from moorage.doctor.findings import Findings
from moorage.kube import client as kube
from moorage.kube.errors import ApiError, KubeError
from moorage.preview.input import live

T = TypeVar("T", bound=Wire)


class Host:
    def __init__(self, client: kube.Client, findings: Findings) -> None:
        self._client, self._findings = client, findings

    async def deployments(self, namespace: str) -> list[objects.Deployment]:
        """Of all namespaces if none is named. Raises UsageError."""
        try:
            return await self._list(objects.Deployment, namespace)
        except KubeError as error:
            is_refused = isinstance(error, ApiError) and error.status == 403 and not namespace
            hint = "; name Karmada's namespace with -n" if is_refused else ""
            raise errors.UsageError(f"cannot list Deployments: {error}{hint}") from None

    async def readable(self, kind: type[T], namespace: str) -> list[T] | None:
        """None, and a warning, if they cannot be listed."""
        try:
            return await self._list(kind, namespace)
        except KubeError as error:
            self._findings.warnings.append(f"No {kind.__name__} was checked: {error}")
            return None

    async def keys_of_secret(self, namespace: str, name: str) -> set[str] | None:
        """Empty if there is no such Secret. None, and a warning, if it cannot be read."""
        try:
            reply = await self._client.get(kube.path("v1", "secrets", namespace, name))
            return set(msgspec.json.decode(reply, type=objects.Secret).data)
        except (KubeError, msgspec.DecodeError) as error:
            if isinstance(error, ApiError) and error.status == 404:
                return set()
            self._findings.warnings.append(f"The Secret {name} was not checked: {error}")
            return None

    async def _list(self, kind: type[T], namespace: str) -> list[T]:
        items = await live.all_pages(self._client, Kind(objects.API_VERSIONS[kind], kind.__name__), namespace)
        try:
            return [msgspec.convert(each, kind) for each in items]
        except msgspec.ValidationError as error:
            raise KubeError(f"the reply is not a list of them ({error})") from None
