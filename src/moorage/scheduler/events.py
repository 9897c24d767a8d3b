"""The scheduler's Events, in Karmada's words. Each is recorded on the binding and on its workload."""

from collections.abc import Iterable, Mapping

from moorage.api import binding as bindings
from moorage.api.binding import Binding
from moorage.decision import patches
from moorage.decision.decide import Decision
from moorage.framework.cycle import Notice
from moorage.framework.outcomes import NoClusterFit
from moorage.framework.pipeline import Failure
from moorage.kube.events import Recorder, Reference

_FAILED = "ScheduleBindingFailed"


class BindingEvents:
    def __init__(self, recorders: Mapping[str, Recorder]) -> None:
        """`recorders` are by scheduler name, which Events give as their source."""
        self._recorders = recorders

    def decided(self, decision: Decision, failure: Failure | None) -> None:
        """`failure` is the decision's own, or that of writing it."""
        binding = decision.binding
        terms = (binding.placement and binding.placement.cluster_affinities) or ()
        failed_terms = [each for each in decision.attempts if each.failure and each.cycle.term]
        for attempt in failed_terms:
            if attempt.failure and attempt.cycle.term:
                self._warn(
                    binding,
                    _FAILED,
                    f"failed to schedule {binding.key.kind}({binding.key}) "
                    f"with clusterAffiliates index({terms.index(attempt.cycle.term)}): {attempt.failure.message}",
                )
        if failure is None:
            self._placed(binding, decision.targets or {})
        elif not failed_terms or failure is not decision.failure or failure.reason == NoClusterFit.reason:
            self._warn(binding, _FAILED, failure.message)

    def noticed(self, binding: Binding, notices: Iterable[Notice]) -> None:
        for notice in notices:
            self._recorders[binding.scheduler_name].warning(_references(binding)[0], *notice)

    def skipped(self, binding: Binding) -> None:
        kind = binding.key.kind
        self._warn(binding, _FAILED, f"skip schedule deleting {kind[0].lower()}{kind[1:]}: {binding.key}")

    def _placed(self, binding: Binding, targets: Mapping[str, int]) -> None:
        result = ", ".join(f"{name}:{replicas}" for name, replicas in targets.items())
        message = f"{patches.SUCCESS} Result{':' if binding.namespace else ''} {{{result}}}"
        for about in _references(binding):
            self._recorders[binding.scheduler_name].normal(about, "ScheduleBindingSucceed", message)

    def _warn(self, binding: Binding, reason: str, message: str) -> None:
        for about in _references(binding):
            self._recorders[binding.scheduler_name].warning(about, reason, message)


def _references(binding: Binding) -> list[Reference]:
    workload = binding.resource
    own = Reference(bindings.API_VERSION, binding.key.kind, binding.name, binding.namespace, binding.uid)
    if not workload.name:
        return [own]
    return [own, Reference(workload.api_version, workload.kind, workload.name, workload.namespace, workload.uid)]
