"""Whether going straight to a decision's targets would stop something that runs."""

from collections.abc import Mapping

from moorage.api import move as records
from moorage.api import reports
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.placement import Strategy
from moorage.decision.decider import Decider
from moorage.moves import companions, cron_jobs
from moorage.state.division import surplus


def takes_running(binding: Binding, goal: Mapping[str, int], clusters: Mapping[str, Cluster]) -> bool:
    """Whether the goal takes anything from a cluster that is up, other than by scaling down."""
    losing = {*surplus(binding.targets, goal), *(binding.targets.keys() - goal.keys())}
    if binding.is_counted and not surplus(goal, binding.targets):
        is_duplicated = binding.placement is not None and binding.placement.strategy is Strategy.DUPLICATED
        if not binding.replicas or (goal and (not is_duplicated or binding.targets.keys() <= goal.keys())):
            return False
    return any(reports.is_up(clusters.get(name)) for name in losing)


def takes_ready(binding: Binding, goal: Mapping[str, int], decider: Decider) -> bool:
    """Or, of an object without replicas, whether it leaves workloads that may need it, or a run that is due."""
    if cron_jobs.is_cron_job(binding):
        return bool(cron_jobs.due_in(binding, binding.targets.keys() - goal.keys(), decider))
    if not binding.is_workload:
        leaving, is_asked = binding.targets.keys() - goal.keys(), records.request(binding) is not None
        return bool(companions.needed(binding, leaving, decider, any_policy=is_asked))
    up = (name for name in surplus(binding.targets, goal) if reports.is_up(decider.clusters.clusters.get(name)))
    return any(reports.may_serve(binding, name) for name in up)
