"""The scheduler's Events, in Karmada's words."""

from collections.abc import Iterable, Mapping, Sequence

import structlog

from moorage.api import cluster as cluster_api
from moorage.api import declared_pools, history
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.decision import patches
from moorage.decision.decide import Decision
from moorage.framework.failures import Failure
from moorage.framework.outcomes import NoClusterFit
from moorage.framework.run import Notice
from moorage.kube.event_series import Reference
from moorage.writes.events import Recorder, tell

_FAILED = "ScheduleBindingFailed"

_log = structlog.get_logger()


class BindingEvents:
    def __init__(self, recorders: Mapping[str, Recorder]) -> None:
        """`recorders` are by scheduler name, which Events give as their source."""
        self._recorders = recorders

    def decided(self, decision: Decision, failure: Failure | None, changes: Sequence[history.Change]) -> None:
        """`failure` is the decision's own, or that of writing it. `changes` are what its write adds to the history."""
        binding = decision.binding
        terms = (binding.placement and binding.placement.cluster_affinities) or ()
        positions = {id(term): at for at, term in enumerate(terms)}
        failed_terms = [each for each in decision.attempts if each.failure and each.cycle.term]
        for attempt in failed_terms:
            if attempt.failure and attempt.cycle.term:
                self._warn(
                    binding,
                    _FAILED,
                    f"failed to schedule {binding.key.kind}({binding.key}) "
                    f"with clusterAffiliates index({positions[id(attempt.cycle.term)]}): {attempt.failure.message}",
                )
        if failure is None:
            self._placed(binding, decision.targets or {}, _told(changes))
        elif not failed_terms or failure is not decision.failure or failure.reason == NoClusterFit.reason:
            self._warn(binding, _FAILED, failure.message + _told(changes))

    def noticed(self, binding: Binding, notices: Iterable[Notice]) -> None:
        for notice in notices:
            tell(self._recorders[binding.scheduler_name], binding, *notice, warning=True, on_workload=False)

    def cluster_changed(self, old: Cluster | None, new: Cluster | None) -> None:
        if new and (fault := new.declared.fault) and not (old and old.declared.fault == fault):
            about = Reference(cluster_api.API_VERSION, "Cluster", new.name, "", new.uid)
            message = f"{fault}. The cluster is judged by its summary."
            _log.warning("Cannot read a cluster's node pools", cluster=new.name, fault=fault)
            next(iter(self._recorders.values())).warning(about, declared_pools.INVALID, message)

    def skipped(self, binding: Binding) -> None:
        kind = binding.key.kind
        self._warn(binding, _FAILED, f"skip schedule deleting {kind[0].lower()}{kind[1:]}: {binding.key}")

    def _placed(self, binding: Binding, targets: Mapping[str, int], changes: str) -> None:
        result = ", ".join(f"{name}:{replicas}" for name, replicas in targets.items())
        message = f"{patches.SUCCESS} Result{':' if binding.namespace else ''} {{{result}}}{changes}"
        self.tell(binding, "ScheduleBindingSucceed", message, warning=False)

    def tell(self, binding: Binding, reason: str, message: str, *, warning: bool) -> None:
        tell(self._recorders[binding.scheduler_name], binding, reason, message, warning=warning)

    def _warn(self, binding: Binding, reason: str, message: str) -> None:
        self.tell(binding, reason, message, warning=True)


def _told(changes: Sequence[history.Change]) -> str:
    """A first placement has nothing to add to Karmada's words."""
    if not changes or (len(changes) == 1 and changes[0].need == "New"):
        return ""
    by_others = f" Before that, by another controller: {history.route(changes[0])}." if len(changes) > 1 else ""
    return f" Change: {history.route(changes[-1])}, because {changes[-1].cause}.{by_others}"
