"""The chart values under which Moorage's programs get the flags and Secrets that Karmada's have.

Only what differs from the chart's defaults is written, so that other values files can be laid over the result.
"""

import functools
from collections.abc import Collection
from typing import Any

from moorage.api.merge import merge_patch
from moorage.api.versions import Version
from moorage.doctor.findings import Findings
from moorage.doctor.installation import Installation
from moorage.doctor.programs import Flag, Program

Values = dict[str, Any]
SYSTEM_NAMESPACE, SERVICE_PREFIX = "karmada-system", "karmada-scheduler-estimator"
TLS_FILES = {
    "caKey": "scheduler-estimator-ca-file",
    "certKey": "scheduler-estimator-cert-file",
    "keyKey": "scheduler-estimator-key-file",
}

_PULL_MODE = "disable-scheduler-estimator-in-pull-mode"
_CLIENT_SECTIONS = ("schedulerEstimator", "estimatorTLS")
# Read elsewhere in the doctor, or the chart's to choose.
_NOT_COPIED = {
    *(*TLS_FILES.values(), _PULL_MODE, "scheduler-estimator-service-namespace", "kubeconfig"),
    *("leader-elect", "leader-elect-resource-namespace", "karmada-version", "dry-run"),
    *("metrics-bind-address", "health-probe-bind-address"),
}
_PATHS_IN_THE_POD = ("config", "scheduler-config", "plugin-dir")


def matching(karmada: Installation, version: Version | None, findings: Findings) -> Values:
    """In shadow mode, unless Karmada's scheduler is stopped."""
    scheduler = karmada.scheduler
    chosen: Values = {"karmada.installMethod": karmada.method}
    if karmada.method in ("helm", "operator"):
        chosen["karmada.name"] = karmada.name
    if version:
        chosen["karmada.version"] = str(version)
    if _lease_namespace(scheduler) != (karmada.namespace if karmada.method == "karmadactl" else SYSTEM_NAMESPACE):
        chosen["systemNamespace"] = _lease_namespace(scheduler)
    if names := [each.name for each in scheduler.pod.image_pull_secrets]:
        chosen["global.imagePullSecrets"] = names
    for program in karmada.programs:
        own: Values = {"enabled": True} if program is not scheduler else {}
        own |= {"dryRun": True} if karmada.is_scheduling else {}
        set_by_flags = _from_flags(program, program.component).items()
        own |= {path.partition(".")[2]: value for path, value in set_by_flags}
        if program.asks_estimators and program.flag(_PULL_MODE):
            own["disableSchedulerEstimatorInPullMode"] = True
        if _lease_namespace(program) != _lease_namespace(scheduler):
            own["leaderElection.resourceNamespace"] = _lease_namespace(program)
        own |= _kubeconfig(karmada, program) | _extra_arguments(program, findings) | _placement(program)
        chosen |= {f"{program.component}.{path}": value for path, value in own.items()}
    return functools.reduce(with_value, (chosen | _estimators(karmada, findings)).items(), {})


def with_value(values: Values, setting: tuple[str, object]) -> Values:
    """`setting` is a path with dots, and its value."""
    path, value = setting
    merged: Values = merge_patch(
        values, functools.reduce(lambda inner, key: {key: inner}, path.split(".")[::-1], value)
    )
    return merged


def estimators_namespace(program: Program) -> str:
    return str(program.flag("scheduler-estimator-service-namespace", SYSTEM_NAMESPACE))


def _lease_namespace(program: Program) -> str:
    return str(program.flag("leader-elect-resource-namespace", SYSTEM_NAMESPACE))


def _from_flags(program: Program, *sections: str) -> Values:
    """What its flags set in these sections of the chart's values."""
    flags = (flag for name, flag in program.command_line.flags.items() if name not in _NOT_COPIED)
    return {
        each.chart_path: each.chart_value for each in flags if _is_in(each, sections) and each.chart_value is not None
    }


def _is_in(flag: Flag, sections: Collection[str]) -> bool:
    return flag.chart_path.partition(".")[0] in sections


def _extra_arguments(program: Program, findings: Findings) -> Values:
    extra = []
    for name, flag in program.command_line.flags.items():
        if flag.is_inert or name in _NOT_COPIED or _is_in(flag, (program.component, *_CLIENT_SECTIONS)):
            continue
        # An address may hold a password or a token.
        if name in _PATHS_IN_THE_POD or (name == "master" and set("@?") & set("".join(flag.texts))):
            findings.problems.append(f"--{name} of {program.name} was not copied. Carry it over yourself.")
        else:
            extra += [f"--{name}={text}".replace("$", "$$") for text in flag.texts]
    return {"extraArgs": extra} if extra else {}


def _placement(program: Program) -> Values:
    """Pod affinities name Karmada's own labels, and Moorage needs other resources than Go does."""
    pod, replicas = program.pod, program.deployment.spec.replicas
    chosen = {
        "replicaCount": replicas if replicas > 1 else None,
        "nodeSelector": pod.node_selector,
        "affinity.nodeAffinity": pod.affinity.get("nodeAffinity"),
        "tolerations": pod.tolerations,
        "priorityClassName": pod.priority_class_name,
    }
    return {path: value for path, value in chosen.items() if value}


def _kubeconfig(karmada: Installation, program: Program) -> Values:
    found = program.secret_behind("kubeconfig")
    stock = _stock_secrets(karmada, program.component)
    actual = {"kubeconfig": found.secret, "kubeconfigKey": found.key} if found else {}
    return {key: value for key, value in actual.items() if value != stock[key]}


def _estimators(karmada: Installation, findings: Findings) -> Values:
    """The chart has one set of these for both programs."""
    asking = [each for each in karmada.programs if each.asks_estimators]
    clients = [_client(karmada, each) for each in asking]
    if differing := sorted({path for each in clients[1:] for path, _ in each.items() ^ clients[0].items()}):
        findings.warnings.append(
            f"Karmada's scheduler and descheduler differ in {', '.join(differing)}. The values follow the scheduler."
        )
    chosen = clients[0] if clients else {}
    for program in asking if "estimatorTLS.mode" not in chosen else ():
        found = {key: behind for key, flag in TLS_FILES.items() if (behind := program.secret_behind(flag))}
        actual = {"secretName": next(iter(found.values())).secret} if found else {}
        actual |= {key: each.key for key, each in found.items()}
        if not actual.items() <= _stock_secrets(karmada, program.component).items():
            chosen |= {f"estimatorTLS.{program.component}.{key}": value for key, value in actual.items()}
    return chosen


def _client(karmada: Installation, program: Program) -> Values:
    chosen = _from_flags(program, *_CLIENT_SECTIONS)
    if estimators_namespace(program) != karmada.namespace:
        chosen["schedulerEstimator.serviceNamespace"] = estimators_namespace(program)
    if not (program.flag(TLS_FILES["caKey"]) or program.flag("insecure-skip-estimator-verify")):
        chosen["estimatorTLS.mode"] = "none"
    elif not program.flag(TLS_FILES["certKey"]):
        chosen["estimatorTLS.mutual"] = False
    return chosen


def _stock_secrets(karmada: Installation, component: str) -> dict[str, str]:
    """What the chart's templates/_karmada.tpl would mount. The doctor's tests render the chart to compare."""
    name, method = karmada.name, karmada.method
    prefix = f"{name}-karmada" if method == "operator" and "karmada" not in name else name
    stock = {"kubeconfig": f"{prefix}-{component}-config", "kubeconfigKey": "karmada.config"}
    stock |= {"secretName": f"{prefix}-cert", "caKey": "ca.crt", "certKey": "karmada.crt", "keyKey": "karmada.key"}
    if method == "helm":
        stock |= {"kubeconfig": f"{name}-kubeconfig", "kubeconfigKey": "kubeconfig", "caKey": "server-ca.crt"}
    if method == "manifests":
        secret = f"karmada-{component}-scheduler-estimator-client-cert"
        stock |= {"secretName": secret, "certKey": "tls.crt", "keyKey": "tls.key"}
    return stock
