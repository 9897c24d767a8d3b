"""What a drain does not move, wherever it could go. The descheduler, its dry run and `plan --drain` all ask here."""

from collections.abc import Collection

from moorage.api import jobs, natures
from moorage.api import move as records
from moorage.api.binding import Binding
from moorage.api.losses import Loss
from moorage.api.natures import Nature
from moorage.api.taints import Taint
from moorage.decision.decider import Decider
from moorage.moves.held import Held, Reason, require_active
from moorage.safety import overlap, threats
from moorage.safety.check import Cause, Check
from moorage.safety.threats import Threat

TAINT = Taint(records.DRAIN_TAINT, effect="NoSchedule")


def why_it_stays(binding: Binding, cluster: str, check: Check, *, opted_in: bool = False) -> str | None:
    """Why a drain skips an object that runs nothing."""
    if cluster in jobs.finished_in(binding):
        return "it has finished"
    if natures.of(binding.resource) in (Nature.VOLUME, Nature.CONTAINER):
        return threats.why_held(_threats(binding, cluster, check, opted_in)) or None
    return None


def require_movable(binding: Binding, leaving: Collection[str], decider: Decider, *, opted_in: bool = False) -> None:
    """The clusters have the drain's taint. Raises `Held`."""
    for name in leaving if binding.is_job else ():
        _require_harmless(binding, name, decider.check)  # It is waited for, whoever has placed it.
    require_active(binding)
    if binding.scheduler_name not in decider.profiles or not binding.is_claimed or binding.placement is None:
        raise Held(Reason.OTHER_SCHEDULER, f"it is not placed by {' or '.join(decider.profiles)}")
    if records.passed_over(binding):
        raise Held(Reason.OTHER_SCHEDULER, "its scheduler makes no moves; Drain needs Moorage's")
    if not all(records.is_draining(decider.clusters.clusters[name], binding) for name in leaving):
        raise Held(Reason.EXCLUDED, f"its policy tolerates the taint {records.DRAIN_TAINT}")
    if binding.preserves_resources:
        raise Held(Reason.EXCLUDED, "its policy has preserveResourcesOnDeletion, so the old copy would run on")
    if why := overlap.obstacle_to_any_move(binding):
        raise Held(Reason.CANNOT_OVERLAP, why)
    for name in leaving:
        _require_harmless(binding, name, decider.check, opted_in=opted_in)


def _require_harmless(binding: Binding, cluster: str, check: Check, *, opted_in: bool = False) -> None:
    """What leaving the cluster loses, wherever it goes. Raises `Held`."""
    if found := threats.refused(_threats(binding, cluster, check, opted_in)):
        # A Job that has finished stays, with its volumes. A bare Pod need never finish.
        will_end = (binding.is_job or len(found) == 1) and binding.resource.kind != "Pod"
        is_waited_for = will_end and any(each.loss is Loss.RUNNING_WORK for each in found)
        raise Held(Reason.JOB_RUNNING if is_waited_for else Reason.WOULD_LOSE, threats.why_held(found))


def _threats(binding: Binding, cluster: str, check: Check, opted_in: bool) -> list[Threat]:
    others = {name: count for name, count in binding.targets.items() if name != cluster}
    return check.threats(binding, others, Cause(records.DRAIN, opted_in=opted_in))
