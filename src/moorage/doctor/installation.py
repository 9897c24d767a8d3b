"""Finds one installation of Karmada among a host cluster's Deployments, and tells how it was made."""

import dataclasses
from collections.abc import Sequence
from typing import Literal

from moorage import errors
from moorage.doctor import programs
from moorage.doctor.objects import Deployment
from moorage.doctor.programs import Program, Running

Method = Literal["helm", "karmadactl", "operator", "manifests"]
_NAME, _INSTANCE = "app.kubernetes.io/name", "app.kubernetes.io/instance"


@dataclasses.dataclass(frozen=True)
class Installation:
    method: Method
    name: str
    """The chart's `karmada.name`."""
    scheduler: Program
    descheduler: Program | None
    controller_manager: Running | None
    deployments: Sequence[Deployment]
    """All of its namespace."""

    @property
    def namespace(self) -> str:
        return self.scheduler.namespace

    @property
    def programs(self) -> list[Program]:
        return [self.scheduler, *filter(None, [self.descheduler])]

    @property
    def is_scheduling(self) -> bool:
        return self.scheduler.deployment.spec.replicas > 0

    def labels_of_moorage(self, component: str, *, taking_over: bool) -> dict[str, str]:
        """Those that the chart gives a pod, in a release called moorage."""
        labels = {_NAME: "moorage", _INSTANCE: "moorage", "app.kubernetes.io/component": component}
        labels |= {
            "app.kubernetes.io/managed-by": "Helm",
            "moorage/instance": "moorage",
            "moorage/component": component,
        }
        is_awaited = taking_over and self.method == "operator" and component == "scheduler"
        return labels | {_NAME: "karmada-scheduler", _INSTANCE: self.name} if is_awaited else labels


def find(deployments: Sequence[Deployment], wanted: str, read: programs.FlagReader) -> Installation:
    """`wanted` is the name of the scheduler's Deployment, if there are several. Raises UsageError."""
    theirs = [each for each in deployments if "moorage/component" not in each.metadata.labels]
    schedulers = list(programs.running("scheduler", theirs))
    scheduler = programs.with_flags(_chosen(schedulers, wanted), "scheduler", read)
    beside = [each for each in theirs if each.metadata.namespace == scheduler.namespace]
    is_alone = sum(each.namespace == scheduler.namespace for each in schedulers) == 1

    def sibling(component: str) -> Running | None:
        found = [each for each in programs.running(component, beside) if each.deployment.spec.replicas]
        named = [each for each in found if each.name == scheduler.name.removesuffix("scheduler") + component]
        # Karmada's chart can install a component as a release of its own.
        return next(iter(named or found * is_alone), None)

    descheduler = sibling("descheduler")
    return Installation(
        *_method_and_name(scheduler),
        scheduler,
        programs.with_flags(descheduler, "descheduler", read) if descheduler else None,
        sibling("controller-manager"),
        [each for each in deployments if each.metadata.namespace == scheduler.namespace],
    )


def _chosen(schedulers: Sequence[Running], wanted: str) -> Running:
    matching = [each for each in schedulers if wanted in ("", each.name)]
    if len(matching) == 1:
        return matching[0]
    if not schedulers:
        raise errors.UsageError(
            "no Deployment here runs karmada-scheduler; "
            "give the --context of the cluster that has Karmada's pods, not that of the Karmada API server"
        )
    choices = ", or ".join(f"-n {each.namespace} --deployment {each.name}" for each in schedulers)
    found = "several Deployments run" if matching else f"no Deployment called {wanted} runs"
    raise errors.UsageError(f"{found} karmada-scheduler; choose with {choices}")


def _method_and_name(scheduler: Program) -> tuple[Method, str]:
    """By its Secrets more than by its marks: Argo CD installs Karmada's chart without a Helm release."""
    labels = scheduler.deployment.metadata.labels
    secrets = {source.secret_name for each in scheduler.pod.volumes for source in each.secrets}
    release = scheduler.name.removesuffix("-scheduler")
    is_operators = labels.get("app.kubernetes.io/managed-by") == "karmada-operator"
    if not is_operators and (f"{release}-kubeconfig" in secrets or scheduler.flag("kubeconfig") == "/etc/kubeconfig"):
        return "helm", release
    if is_operators or (scheduler.pod_labels.get(_NAME) == "karmada-scheduler" and _INSTANCE in scheduler.pod_labels):
        return "operator", scheduler.pod_labels.get(_INSTANCE, release)
    if "karmada.io/bootstrapping" in labels or "karmada-cert" in secrets:
        return "karmadactl", "karmada"
    return "manifests", "karmada"
