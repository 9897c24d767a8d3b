"""What a member reports of a workload, in a binding's `aggregatedStatus`."""

import sys
from typing import Any

import msgspec

from moorage.api import wire
from moorage.schema.trees import listed

_ENDS = frozenset({"complete", "completed", "succeeded", "failed", "terminated", "error"})
_WITH_OWN_READINESS = frozenset({"LeaderWorkerSet", "Rollout", "RayService", "InferenceService", "LLMInferenceService"})


class MemberStatus(msgspec.Struct, frozen=True, gc=False):
    """What one member reports of the workload. A count that it does not report is None."""

    cluster: str
    applied: bool = False
    health: str = ""
    replicas: int | None = None
    ready_replicas: int | None = None
    updated_replicas: int | None = None
    finished: bool = False
    """It has ended, if it is a Job of some kind."""
    active: int | None = None
    """A Job's pods that are pending or running, or the Jobs that a CronJob has running."""
    has_status: bool = False
    """False also after a failed apply, which clears the status of a copy that runs on."""
    started: float | None = None
    completed: float | None = None
    """Both are of a Job, in seconds since the epoch. A CronJob has `started` when its last run was due."""


class _Counts(wire.Wire, frozen=True):
    # Any: each kind of workload has its own idea of a status.
    replicas: Any = None
    ready_replicas: Any = None
    updated_replicas: Any = None
    active: Any = None
    conditions: Any = None
    phase: Any = None
    state: Any = None
    application_state: Any = None
    job_deployment_status: Any = None
    start_time: Any = None
    last_schedule_time: Any = None
    last_scheduled_time: Any = None
    completion_time: Any = None
    terminal_state: Any = None
    service_status: Any = None

    def is_unready(self, kind: str) -> bool:
        """Karmada calls a kind that it has no interpreter for healthy as soon as it has been applied."""
        if kind in ("LeaderWorkerSet", "Rollout"):
            ready = self.ready_replicas if type(self.ready_replicas) is int else 0
            return (type(self.replicas) is int and ready < self.replicas) or self.phase in ("Progressing", "Degraded")
        is_ready = "Ready" in self._true_conditions() or self.service_status == "Running"
        return bool(self.conditions or self.service_status) and not is_ready

    def tells_of_an_end(self) -> bool:
        """By a condition (Job, Kubeflow, JobSet) or by a phase (Pod, Volcano, Spark, Ray, Argo, Kruise)."""
        phases = [self.phase, self.job_deployment_status, self.terminal_state, *self._true_conditions()]
        if isinstance(self.state, dict):
            phases.append(self.state.get("phase"))
        if isinstance(self.application_state, dict):
            phases.append(self.application_state.get("state"))
        return any(isinstance(each, str) and each.lower() in _ENDS for each in phases)

    def _true_conditions(self) -> list[Any]:
        given = (each for each in listed(self.conditions) if isinstance(each, dict))
        return [each.get("type") for each in given if each.get("status") == "True"]


class Reported(wire.Wire, frozen=True):
    cluster_name: str = ""
    applied: bool = False
    health: str = ""
    status: _Counts | list[Any] | str | float | bool | None = None


def status(member: Reported, kind: str) -> MemberStatus:
    counts = member.status if isinstance(member.status, _Counts) else _Counts()
    running = len(counts.active) if isinstance(counts.active, list) else counts.active
    numbers = counts.replicas, counts.ready_replicas, counts.updated_replicas, running
    replicas, ready, updated, active = (count if type(count) is int else None for count in numbers)
    cluster, health = sys.intern(member.cluster_name), sys.intern(member.health)
    if health == "Healthy" and kind in _WITH_OWN_READINESS and (member.status is None or counts.is_unready(kind)):
        health = "Unhealthy"
    ended, has_status = counts.tells_of_an_end(), member.status is not None
    stamps = counts.start_time or counts.last_schedule_time or counts.last_scheduled_time, counts.completion_time
    times = (wire.epoch(each) if isinstance(each, str) else None for each in stamps)
    return MemberStatus(cluster, member.applied, health, replicas, ready, updated, ended, active, has_status, *times)
