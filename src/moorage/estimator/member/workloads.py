"""The workloads that pods belong to, and how many of a workload's pods no node will take.

Deployments and ReplicaSets are kept as a digest of their pod template, which is enough to tell the current ReplicaSet
from those of earlier revisions.
"""

import hashlib
from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple

import msgspec

from moorage.estimator.member.namespaced import Namespaced
from moorage.estimator.member.objects import OwnerReference, Templated

# Given a namespace and an object in it, finds that object's controller.
ControllerLookup = Callable[[str, OwnerReference], Awaitable[OwnerReference | None]]

_DEPLOYMENT = ("apps", "Deployment")
_REPLICA_SET = ("apps", "ReplicaSet")
# Their pods are reached without asking the API server about anything in between.
_BUILT_IN = {
    _DEPLOYMENT,
    _REPLICA_SET,
    ("apps", "StatefulSet"),
    ("apps", "DaemonSet"),
    ("batch", "Job"),
    ("", "ReplicationController"),
    ("", "Pod"),
}
LONGEST_CHAIN = 6
# Between the ordinals of a StatefulSet's pods, as when some are being made again.
_WIDEST_GAP = 1000


class Revision(NamedTuple):
    """A Deployment or a ReplicaSet."""

    uid: str
    created: str
    template: bytes
    controller: OwnerReference | None


def revision_of(owner: Templated) -> Revision:
    meta = owner.metadata
    return Revision(meta.uid, meta.creation_timestamp or "", _digest(owner), meta.controller)


class Workloads:
    def __init__(self) -> None:
        self.deployments = Namespaced[Revision]()
        self.replica_sets = Namespaced[Revision]()

    def is_missing(self, namespace: str, workload: OwnerReference) -> bool:
        """Whether a workload is known not to exist, which only Deployments can be."""
        return kind_of(workload) == _DEPLOYMENT and workload.name not in self.deployments.within(namespace)

    def known_controller(self, namespace: str, owned: OwnerReference) -> OwnerReference | None:
        """Of a ReplicaSet or a Deployment."""
        watched = {_REPLICA_SET: self.replica_sets, _DEPLOYMENT: self.deployments}.get(kind_of(owned))
        revision = watched.within(namespace).get(owned.name) if watched else None
        return revision.controller if revision and revision.uid == owned.uid else None

    async def controller(
        self, namespace: str, owned: OwnerReference, lookup: ControllerLookup | None
    ) -> OwnerReference | None:
        if kind_of(owned) in (_REPLICA_SET, _DEPLOYMENT):
            return self.known_controller(namespace, owned)
        return await lookup(namespace, owned) if lookup else None

    async def count_stuck(
        self,
        namespace: str,
        workload: OwnerReference,
        pods: Iterable[tuple[str, OwnerReference]],
        lookup: ControllerLookup,
        is_bound: Callable[[str], bool] | None = None,
    ) -> int:
        """Those of the namespace's stuck `pods`, each a name and a controller, that are the workload's.

        Given a way to tell which pods have a node, it counts only those that go first in a scale-down.
        """
        stuck: dict[OwnerReference, list[str]] = {}
        for name, owner in pods:
            stuck.setdefault(owner, []).append(name)
        return sum(
            [
                _highest_ordinals(namespace, owner, names, is_bound)
                if is_bound and owner.kind == "StatefulSet"
                else len(names)
                for owner, names in stuck.items()
                if await self._leads_to(namespace, owner, workload, lookup)
            ]
        )

    async def _leads_to(
        self, namespace: str, owner: OwnerReference, workload: OwnerReference, lookup: ControllerLookup
    ) -> bool:
        replica_set = None
        for _ in range(LONGEST_CHAIN):
            if kind_of(owner) == kind_of(workload) and owner.name == workload.name:
                return replica_set is None or self._is_current(namespace, *replica_set)
            above = await self.controller(namespace, owner, None if is_built_in(workload) else lookup)
            if above is None:
                break
            if (kind_of(owner), kind_of(above)) == (_REPLICA_SET, _DEPLOYMENT):
                replica_set = (owner.name, above)
            owner = above
        return False

    def _is_current(self, namespace: str, name: str, owner: OwnerReference) -> bool:
        """Whether a ReplicaSet is the one that its Deployment scales up: the oldest with the same pod template."""
        deployment = self.deployments.within(namespace).get(owner.name)
        if deployment is None:
            return False
        alike = [
            (revision.created, candidate)
            for candidate, revision in self.replica_sets.within(namespace).items()
            if revision.template == deployment.template
            and revision.controller
            and revision.controller.uid == deployment.uid
        ]
        return bool(alike) and min(alike)[1] == name


def _highest_ordinals(namespace: str, owner: OwnerReference, stuck: list[str], is_bound: Callable[[str], bool]) -> int:
    """A StatefulSet ends its highest ordinals, so a stuck pod below one that has a node cannot go without it."""
    suffixes = (name.removeprefix(f"{owner.name}-") for name in stuck)
    ordinals = sorted((int(suffix) for suffix in suffixes if suffix.isdecimal()), reverse=True)
    for count, ordinal in enumerate(ordinals):
        above = range(ordinal + 1, ordinal + _WIDEST_GAP)[: ordinals[count - 1] - ordinal if count else None]
        if any(is_bound(f"{namespace}/{owner.name}-{higher}") for higher in above):
            return count
    return len(stuck)


def is_built_in(workload: OwnerReference) -> bool:
    return kind_of(workload) in _BUILT_IN


def kind_of(reference: OwnerReference) -> tuple[str, str]:
    """Group and kind: one object can be named under any of its versions."""
    return reference.api_version.rpartition("/")[0], reference.kind


def _digest(owner: Templated) -> bytes:
    template = owner.spec.template
    metadata = template.get("metadata") or {}
    labels = {key: value for key, value in (metadata.get("labels") or {}).items() if key != "pod-template-hash"}
    text = msgspec.json.encode({**template, "metadata": {**metadata, "labels": labels}}, order="sorted")
    return hashlib.blake2b(text, digest_size=16).digest()
