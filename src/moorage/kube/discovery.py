"""The name under which an API server lists a kind. That of a custom kind cannot be guessed."""

import re

import msgspec

from moorage.api.metadata import Kind
from moorage.api.natures import KUBERNETES_GROUPS
from moorage.kube.client import Client, path
from moorage.kube.errors import ApiError, KubeError

_API_VERSION = re.compile(r"([a-z0-9][-a-z0-9.]*/)?v\d[a-z0-9]*")


class _Resource(msgspec.Struct):
    name: str
    kind: str


class _Resources(msgspec.Struct):
    resources: list[_Resource] = []


async def plural(client: Client, kind: Kind) -> str | None:
    """None if the server has no such kind. It needs no role. Raises `KubeError`."""
    if not (_API_VERSION.fullmatch(kind.api_version) and kind.kind.isalnum()):
        return None
    if kind.plural or kind.api_version.rpartition("/")[0] in KUBERNETES_GROUPS:
        return kind.resource
    try:
        listed = msgspec.json.decode(await client.get(path(kind.api_version, "")), type=_Resources)
    except ApiError as error:
        if error.status != 404:
            raise
        return None
    except msgspec.DecodeError as error:
        raise KubeError(f"the reply is not a list of resources ({error})") from None
    return next((each.name for each in listed.resources if each.kind == kind.kind and "/" not in each.name), None)
