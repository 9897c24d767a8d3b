"""Workloads that run to an end. One that has ended uses nothing, and given another cluster it would run again."""

from moorage.api.binding import Binding

FINISHED = "JobFinished"
"""The condition's reason once a finished Job has lost a cluster. It outlasts the members' reports."""


def finished_in(binding: Binding) -> set[str]:
    clusters = {each.cluster for each in binding.members if each.finished}
    return clusters if clusters and binding.is_job else set()


def is_finished(binding: Binding) -> bool:
    """In every cluster that has it. A policy with application failover asks for a failed one to run again."""
    if binding.scheduled and binding.scheduled.reason == FINISHED:
        return True
    clusters = finished_in(binding)
    return bool(clusters) and not binding.failed_in and clusters.issuperset((*binding.targets, *binding.evicting))
