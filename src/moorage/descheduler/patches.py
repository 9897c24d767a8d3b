"""The descheduler's three changes to a binding's spec, as merge patches.

A merge patch replaces a list whole, so each starts from the stored spec and keeps the fields that we do not know.
"""

import datetime
from collections.abc import Mapping
from typing import Any

from moorage.descheduler import handover, prediction
from moorage.descheduler.moves import Move

Spec = dict[str, Any]

_TASKS = "gracefulEvictionTasks"
_LONGEST_TASK_MESSAGE = 1024  # Karmada's CRD refuses more


def begin(move: Move, strategy: str, stored: Spec) -> Spec:
    binding, patch = move.binding, Spec()
    if move.targets != binding.targets:
        patch["clusters"] = _clusters(stored, move.targets)
    if move.evicted:
        patch[_TASKS] = [*(stored.get(_TASKS) or ()), *(_task(move, strategy, cluster) for cluster in move.evicted)]
    if move.fresh:
        moment = prediction.trigger_time(binding).astimezone(datetime.UTC)
        patch["rescheduleTriggeredAt"] = moment.strftime("%Y-%m-%dT%H:%M:%SZ")
    return patch


def release(stored: Spec) -> Spec:
    """`false`, unlike no value, tells Karmada to delete the copy now."""
    return {_TASKS: [task | {"suppressDeletion": False} if _is_kept_by_us(task) else task for task in stored[_TASKS]]}


def undo(targets: Mapping[str, int], stored: Spec) -> Spec:
    return {
        "clusters": _clusters(stored, targets),
        _TASKS: [task for task in stored[_TASKS] if not _is_kept_by_us(task)] or None,
        "rescheduleTriggeredAt": None,
    }


def _task(move: Move, strategy: str, cluster: str) -> Spec:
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


def _is_kept_by_us(task: Spec) -> bool:
    return task.get("producer") == handover.PRODUCER and task.get("suppressDeletion") is True


def _clusters(stored: Spec, targets: Mapping[str, int]) -> list[Spec] | None:
    """As Karmada writes them: in their order, and without a count of 0."""
    others = {
        entry["name"]: {key: value for key, value in entry.items() if key != "replicas"}
        for entry in stored.get("clusters") or ()
    }
    entries = [others.get(name, {"name": name}) | ({"replicas": n} if n else {}) for name, n in targets.items()]
    return entries or None
