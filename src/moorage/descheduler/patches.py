"""The descheduler's three changes to a binding's spec, as merge patches.

A merge patch replaces a list whole, so each starts from the stored one and keeps the fields that we do not know.
"""

from collections.abc import Mapping

import msgspec

from moorage.api import wire
from moorage.api.binding import Binding
from moorage.decision.patches import Patch, clusters
from moorage.descheduler import handover, prediction
from moorage.descheduler.moves import Move

_TASKS = "gracefulEvictionTasks"
_LONGEST_TASK_MESSAGE = 1024  # Karmada's CRD refuses more


def begin(move: Move, strategy: str, stored: Binding) -> Patch:
    binding, patch = move.binding, Patch()
    if move.targets != binding.targets:
        patch["clusters"] = clusters(stored, move.targets)
    if move.evicted:
        patch[_TASKS] = [*_tasks(stored), *(_task(move, strategy, cluster) for cluster in move.evicted)]
    if move.fresh:
        patch["rescheduleTriggeredAt"] = wire.timestamp(prediction.trigger_time(binding))
    return patch


def release(stored: Binding) -> Patch:
    """`false`, unlike no value, tells Karmada to delete the copy now."""
    return {_TASKS: [task | {"suppressDeletion": False} if _is_kept_by_us(task) else task for task in _tasks(stored)]}


def undo(targets: Mapping[str, int], stored: Binding) -> Patch:
    return {
        "clusters": clusters(stored, targets),
        _TASKS: [task for task in _tasks(stored) if not _is_kept_by_us(task)] or None,
        "rescheduleTriggeredAt": None,
    }


def _tasks(stored: Binding) -> list[Patch]:
    return msgspec.json.decode(stored.verbatim.eviction_tasks) or []


def _task(move: Move, strategy: str, cluster: str) -> Patch:
    # Karmada sets creationTimestamp. It reads clustersBeforeFailover only for tasks that purge directly.
    return {
        "fromCluster": cluster,
        "replicas": move.binding.targets[cluster],
        "purgeMode": "Gracefully",
        "suppressDeletion": True,
        "producer": handover.PRODUCER,
        "reason": strategy,
        "message": move.why[:_LONGEST_TASK_MESSAGE],
    }


def _is_kept_by_us(task: Patch) -> bool:
    return task.get("producer") == handover.PRODUCER and task.get("suppressDeletion") is True
