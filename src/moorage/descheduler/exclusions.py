"""The namespaces and workloads that no strategy touches."""

import fnmatch
from typing import Annotated

import msgspec

from moorage.api.binding import Resource
from moorage.moves.held import Held, Reason
from moorage.schema.decoding import Section

# A slash or a space would match no object, and so would protect nothing without a word.
_Pattern = Annotated[str, msgspec.Meta(pattern=r"^[-a-z0-9.:*?]{1,253}$")]


class Workload(Section, frozen=True):
    """`*` and `?` are wildcards in the name and the namespace. Without a kind, any kind is meant."""

    name: _Pattern
    namespace: _Pattern = "*"
    kind: Annotated[str, msgspec.Meta(pattern=r"^[A-Z][A-Za-z0-9]*$")] | None = None

    def matches(self, resource: Resource) -> bool:
        return (
            self.kind in (None, resource.kind)
            and fnmatch.fnmatchcase(resource.namespace, self.namespace)
            and fnmatch.fnmatchcase(resource.name, self.name)
        )


class Exclusions(Section, frozen=True):
    namespaces: tuple[_Pattern, ...] = ()
    workloads: tuple[Workload, ...] = ()

    def includes(self, resource: Resource) -> bool:
        in_namespace = any(fnmatch.fnmatchcase(resource.namespace, each) for each in self.namespaces)
        return not (in_namespace or any(each.matches(resource) for each in self.workloads))

    def require_included(self, resource: Resource) -> None:
        if not self.includes(resource):
            raise Held(Reason.EXCLUDED, "the descheduler's configuration excludes it")
