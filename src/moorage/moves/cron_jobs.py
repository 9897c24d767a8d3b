"""A CronJob leaves a cluster between two runs. A Job that has just started there may not have been reported yet."""

from collections.abc import Collection

from moorage.api import move, natures, reports, wire
from moorage.api.binding import Binding
from moorage.decision.decider import Decider

# Karmada has this long to delete the copy before its next run.
_LEAD_SECONDS = 15.0
# A run that is not reported in this time did not happen. An override may have suspended that copy.
_LAG_SECONDS = 300.0


def is_cron_job(binding: Binding) -> bool:
    return natures.of(binding.resource) is natures.Nature.CRON


def due_in(binding: Binding, clusters: Collection[str], decider: Decider) -> list[str]:
    """Those of the clusters that are up, and where a run is about to start, or may have started unreported."""
    facts, now = decider.workloads.of(binding).facts, decider.clock.now()
    moving = move.under_way(binding)
    has_waited = moving and moving.state == "Moving" and now - moving.since.timestamp() > _LAG_SECONDS
    if facts.schedule is None or facts.is_suspended or has_waited:
        return []
    members, created, due = reports.by_cluster(binding), wire.epoch(binding.created) or 0.0, []
    for name in clusters:
        last_run = (members[name].started if name in members else None) or created
        has_run = facts.schedule.has_run_between(
            max(last_run, now - _LAG_SECONDS), now + _LEAD_SECONDS, last_run=last_run
        )
        if has_run and reports.is_up(decider.clusters.clusters.get(name)):
            due.append(name)
    return due
