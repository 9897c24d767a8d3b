"""The descheduler's changes to a binding, as merge patches.

A merge patch replaces a list whole, so each starts from the stored one and keeps the fields that we do not know.
"""

import datetime

from moorage.api import move as records
from moorage.api import wire
from moorage.api.binding import Binding
from moorage.decision.patches import TASKS, Patch, clusters, eviction_tasks
from moorage.descheduler.handover import ending, planning
from moorage.descheduler.proposals import Proposal

_LONGEST_TASK_MESSAGE = 1024  # Karmada's CRD refuses more
_TRIGGER = "rescheduleTriggeredAt"


def begin(proposal: Proposal, strategy: str, stored: Binding) -> Patch:
    binding, spec = proposal.binding, Patch()
    if proposal.request:
        return {"spec": {_TRIGGER: _idle_trigger(stored)}, **annotation(records.REQUEST, proposal.request.encode())}
    if proposal.targets != binding.targets:
        spec["clusters"] = clusters(stored, proposal.targets)
    if proposal.evicted:
        spec[TASKS] = [*eviction_tasks(stored), *(_task(proposal, strategy, name) for name in proposal.evicted)]
    if proposal.fresh:
        spec[_TRIGGER] = wire.timestamp(planning.trigger_time(binding))
    return {"spec": spec, **(annotation(records.REQUEST, None) if records.REQUEST in stored.annotations else {})}


def with_both_copies(proposal: Proposal, stored: Binding) -> Patch:
    """For a dry run: a handover gives quota back, and cannot end or be undone if another workload takes it."""
    kept = {name: stored.targets[name] for name in proposal.evicted}
    return {"spec": {"clusters": clusters(stored, {**proposal.expected, **kept})}}


def release(stored: Binding) -> Patch:
    """`false`, unlike no value, tells Karmada to delete the copy now."""
    tasks = [task | {"suppressDeletion": False} if _is_kept_by_us(task) else task for task in eviction_tasks(stored)]
    return {"spec": {TASKS: tasks}}


def undo(way: ending.WayBack, stored: Binding) -> Patch:
    tasks = [task for task in eviction_tasks(stored) if not _is_kept_by_us(task)]
    request = {_TRIGGER: None} if way.ends_request else {}
    return {"spec": {"clusters": clusters(stored, way.targets), TASKS: tasks or None, **request}}


def term(name: str, _stored: Binding) -> Patch:
    return {"status": {"schedulerObservingAffinityName": name}}


def wake_scheduler(name: str, stored: Binding) -> Patch:
    """Any change to the spec does, and a change to the status does not."""
    note = {"message": f"it returns to the affinity term {name}"[:_LONGEST_TASK_MESSAGE]}
    return {"spec": {TASKS: [task | note if _is_kept_by_us(task) else task for task in eviction_tasks(stored)]}}


def annotation(key: str, value: str | None) -> Patch:
    return {"metadata": {"annotations": {key: value}}}


def _idle_trigger(stored: Binding) -> str:
    """Another time that is too early to ask for anything.

    It raises the generation, which every scheduler acknowledges. One that then leaves the request makes no moves.
    """
    last = planning.trigger_time(stored) - datetime.timedelta(seconds=1)
    return wire.timestamp(last - datetime.timedelta(seconds=stored.reschedule_triggered_at == last))


def _task(proposal: Proposal, strategy: str, cluster: str) -> Patch:
    # Karmada sets creationTimestamp. It reads clustersBeforeFailover only for tasks that purge directly.
    return {
        "fromCluster": cluster,
        "replicas": proposal.binding.targets[cluster],
        "purgeMode": "Gracefully",
        "suppressDeletion": True,
        "producer": ending.PRODUCER,
        "reason": strategy,
        "message": proposal.why[:_LONGEST_TASK_MESSAGE],
    }


def _is_kept_by_us(task: Patch) -> bool:
    return task.get("producer") == ending.PRODUCER and task.get("suppressDeletion") is True
