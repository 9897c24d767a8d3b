"""Kinds of workload, as users list them."""

import re
from typing import Protocol

from moorage.api import wire

DEPLOYMENT = "Deployment.apps"
_SPELLING = re.compile(r"[A-Z][A-Za-z0-9]{0,62}(\.[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?)?")


def fault(kind: str) -> str | None:
    if not _SPELLING.fullmatch(kind) or re.match(r"\w+\.v\d+((alpha|beta)\d+)?(\.|$)", kind):
        return f'"{kind}" is not a kind; write Kind or Kind.group, as in StatefulSet or Rollout.argoproj.io'
    return None


class Resource(wire.Wire, frozen=True):
    """The object that a binding propagates."""

    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""


class Typed(Protocol):
    @property
    def api_version(self) -> str: ...

    @property
    def kind(self) -> str: ...


class Kinds:
    """A kind without a group stands for that kind in any group. `Kind.` is of the core group."""

    fault = staticmethod(fault)

    def __init__(self, *listed: str) -> None:
        self._listed = frozenset(listed)

    def __contains__(self, resource: Typed) -> bool:
        return f"{resource.kind}.{resource.api_version.rpartition('/')[0]}" in self._listed or (
            resource.kind in self._listed
        )
