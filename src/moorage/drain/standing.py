"""Where each binding of a cluster stands in its drain."""

import enum
from typing import NamedTuple

from moorage.api import move as records
from moorage.api.binding import Binding
from moorage.descheduler import notes
from moorage.moves import draining, progress
from moorage.moves.held import Reason
from moorage.safety.check import Check


class Stage(enum.Enum):
    QUEUED = "queued"
    MOVING = "moving"
    STARTING = "starting elsewhere"
    JOB = "waiting for a job"
    NEEDED = "needed by workloads"
    LEFT = "left"
    STAYS = "staying"


class Standing(NamedTuple):
    binding: Binding
    stage: Stage
    reason: str = ""
    detail: str = ""


def of(binding: Binding, cluster: str, check: Check) -> Standing | None:
    """None if it has nothing there."""
    if cluster not in binding.targets:
        return (
            Standing(binding, Stage.MOVING, detail="its old copy is being removed")
            if cluster in binding.evicting
            else None
        )
    move, note = records.under_way(binding), notes.of(binding)
    if move and (move.state == "Moving" or move.goal != binding.targets):
        stage = Stage.MOVING if binding.is_workload else Stage.NEEDED
        return Standing(binding, stage, detail=f"it {progress.describe(binding, move)}")
    if records.request(binding) or binding.deleting:
        return Standing(
            binding, Stage.MOVING, detail="it is being deleted" if binding.deleting else "the scheduler has been asked"
        )
    if why := draining.why_it_stays(binding, cluster, check):
        return Standing(binding, Stage.STAYS, detail=why)
    return held(binding, note.reason, note.message) if note else Standing(binding, Stage.QUEUED)


def held(binding: Binding, reason: str, detail: str) -> Standing:
    stage = {Reason.JOB_RUNNING.value: Stage.JOB, Reason.NEEDED.value: Stage.NEEDED}.get(reason, Stage.LEFT)
    return Standing(binding, stage, reason, detail)
