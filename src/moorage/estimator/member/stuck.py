"""Pods that no node will take, and the workloads they belong to.

Only such pods are kept here, so a healthy cluster costs nothing. Deployments and ReplicaSets are kept as a digest of
their pod template, which is enough to tell the current ReplicaSet from those of earlier revisions.
"""

import hashlib
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import msgspec

from moorage.estimator.member.namespaced import Namespaced
from moorage.estimator.member.objects import OwnerReference, Pod, Templated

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
}
_LONGEST_CHAIN = 6
# Between the ordinals of a StatefulSet's pods, as when some are being made again.
_WIDEST_GAP = 1000


class Stuck(NamedTuple):
    controller: OwnerReference
    since: float


class Revision(NamedTuple):
    """A Deployment or a ReplicaSet."""

    uid: str
    created: str
    template: bytes
    controller: OwnerReference | None


def stuck_of(pod: Pod) -> Stuck | None:
    # A pod that is being deleted is no longer a replica; counting it would take the same replica back twice.
    if pod.metadata.deletion_timestamp or not (controller := pod.metadata.controller):
        return None
    for condition in pod.status.conditions:
        if (condition.type, condition.status, condition.reason) == ("PodScheduled", "False", "Unschedulable"):
            return Stuck(controller, since.timestamp() if (since := condition.last_transition_time) else 0.0)
    return None


def revision_of(owner: Templated) -> Revision:
    meta = owner.metadata
    return Revision(meta.uid, meta.creation_timestamp or "", _digest(owner), meta.controller)


class StuckPods:
    def __init__(self) -> None:
        self.pods = Namespaced[Stuck]()
        self.deployments = Namespaced[Revision]()
        self.replica_sets = Namespaced[Revision]()

    def is_missing(self, namespace: str, workload: OwnerReference) -> bool:
        """Whether a workload is known not to exist, which only Deployments can be."""
        return _kind(workload) == _DEPLOYMENT and workload.name not in self.deployments.within(namespace)

    async def count(
        self,
        namespace: str,
        workload: OwnerReference,
        before: float,
        lookup: ControllerLookup,
        is_bound: Callable[[str], bool] | None = None,
    ) -> int:
        """The pods of a workload that have been unschedulable since before a moment.

        Given a way to tell which pods have a node, it counts only those that go first in a scale-down.
        """
        stuck: dict[OwnerReference, list[str]] = {}
        for name, (owner, since) in self.pods.within(namespace).items():
            if since < before:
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
        for _ in range(_LONGEST_CHAIN):
            if _kind(owner) == _kind(workload) and owner.name == workload.name:
                return replica_set is None or self._is_current(namespace, *replica_set)
            if _kind(owner) in (_REPLICA_SET, _DEPLOYMENT):
                watched = self.replica_sets if _kind(owner) == _REPLICA_SET else self.deployments
                revision = watched.within(namespace).get(owner.name)
                above = revision.controller if revision and revision.uid == owner.uid else None
            else:
                above = None if _kind(workload) in _BUILT_IN else await lookup(namespace, owner)
            if above is None:
                break
            if (_kind(owner), _kind(above)) == (_REPLICA_SET, _DEPLOYMENT):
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


def _kind(reference: OwnerReference) -> tuple[str, str]:
    """Group and kind: one object can be named under any of its versions."""
    return reference.api_version.rpartition("/")[0], reference.kind


def _digest(owner: Templated) -> bytes:
    template = owner.spec.template
    metadata = template.get("metadata") or {}
    labels = {key: value for key, value in (metadata.get("labels") or {}).items() if key != "pod-template-hash"}
    text = msgspec.json.encode({**template, "metadata": {**metadata, "labels": labels}}, order="sorted")
    return hashlib.blake2b(text, digest_size=16).digest()
