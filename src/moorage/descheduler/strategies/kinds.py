"""The kinds of workload that a strategy acts on."""

import re
from collections.abc import Iterable

from moorage.api.binding import Resource

_SPELLING = re.compile(r"[A-Z][A-Za-z0-9]{0,62}(\.[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?)?")
_DEFAULT = "Deployment.apps"


def fault(kind: str) -> str | None:
    if not _SPELLING.fullmatch(kind) or re.match(r"\w+\.v\d+((alpha|beta)\d+)?(\.|$)", kind):
        return f'"{kind}" is not a kind; write Kind or Kind.group, as in StatefulSet or Rollout.argoproj.io'
    return None


class Kinds:
    """Deployments, and those listed. A kind without a group stands for that kind in any group."""

    def __init__(self, additional: Iterable[str]) -> None:
        self._listed = frozenset((_DEFAULT, *additional))

    def __contains__(self, resource: Resource) -> bool:
        return f"{resource.kind}.{resource.api_version.rpartition('/')[0]}" in self._listed or (
            resource.kind in self._listed
        )
