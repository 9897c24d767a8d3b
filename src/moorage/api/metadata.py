"""The labels and annotations of a workload or a namespace. A binding carries neither."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from moorage.api import frozen
from moorage.api.kinds import Typed

# It repeats the whole object, and that of a Secret its data.
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Metadata(msgspec.Struct, frozen=True, gc=False):
    """An object's labels and annotations."""

    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}

    def __post_init__(self) -> None:
        frozen.freeze_mappings(self, "labels", "annotations")


class Kind(NamedTuple):
    """A kind whose objects are read."""

    api_version: str
    kind: str
    plural: str = ""

    @property
    def resource(self) -> str:
        name = self.kind.lower()
        if self.plural or name == "endpoints":
            return self.plural or name
        if name.endswith("y") and name[-2:-1] not in "aeiou":
            return f"{name[:-1]}ies"
        return f"{name}es" if name.endswith(("s", "x", "ch", "sh")) else f"{name}s"


class Reference(NamedTuple):
    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, kind: Typed, namespace: str = "", name: str = "") -> "Reference":
        return cls(kind.api_version.rpartition("/")[0], kind.kind, namespace, name)


NAMESPACE = Kind("v1", "Namespace")


def version(text: object) -> int:
    return int(text) if isinstance(text, str) and text.isdecimal() and len(text) < 40 else 0
