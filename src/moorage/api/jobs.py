"""Workloads that run to an end. One that has ended uses nothing, and given another cluster it would run again."""

from moorage.api import move
from moorage.api.binding import Binding

FINISHED = "JobFinished"
"""The condition's reason once a finished Job has lost a cluster."""
ANNOTATION = "moorage/finished"


class Finished(move.Stored, frozen=True, kw_only=True):
    """Where a Job has been seen to end. A failed apply clears the member's report of that."""

    uid: str = ""
    """The workload's."""
    clusters: tuple[str, ...] = ()


def finished_in(binding: Binding) -> set[str]:
    if not binding.is_job:
        return set()
    noted = _noted(binding)
    # Some kinds can be started again.
    running = {each.cluster for each in binding.members if each.has_status and not each.finished}
    return {*(noted.clusters if noted else ()), *(each.cluster for each in binding.members if each.finished)} - running


def is_finished(binding: Binding) -> bool:
    """In every cluster that has it. A policy with application failover asks for a failed one to run again."""
    if binding.scheduled and binding.scheduled.reason == FINISHED:
        return True
    clusters = finished_in(binding)
    has_ended = bool(clusters or _noted(binding))
    return has_ended and not binding.failed_in and clusters.issuperset((*binding.targets, *binding.evicting))


def note(binding: Binding, *, is_complete: bool) -> str | None:
    """What the annotation should be. `is_complete` is what the workload itself says."""
    clusters = finished_in(binding).difference(binding.failed_in)
    if is_complete:
        clusters |= {*binding.targets, *binding.evicting}
    if not (clusters or is_complete):
        return None
    return Finished(api_version="moorage/v1alpha1", uid=binding.resource.uid, clusters=tuple(sorted(clusters))).encode()


def _noted(binding: Binding) -> Finished | None:
    noted = move.read(binding, ANNOTATION, Finished)
    return noted if noted and noted.uid == binding.resource.uid else None
