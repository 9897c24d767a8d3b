"""Takes from the `SchedulerConfiguration` file the settings that no flag gives."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from moorage.cli.flags.declare import F, Flags, Problem
from moorage.cli.groups import estimator_client, service
from moorage.config.scheduler_config import SchedulerConfiguration
from moorage.schema.durations import Duration
from moorage.schema.faults import Fault

# For each section of the file: its group of flags, and the group's field for each of its keys.
SECTIONS: Mapping[str, tuple[type[Flags], Mapping[str, str]]] = {
    "leaderElection": (
        service.LeaderElection,
        {
            "leaderElect": "leader_elect",
            "resourceName": "leader_elect_resource_name",
            "resourceNamespace": "leader_elect_resource_namespace",
            "leaseDuration": "leader_elect_lease_duration",
            "renewDeadline": "leader_elect_renew_deadline",
            "retryPeriod": "leader_elect_retry_period",
        },
    ),
    "clientConnection": (
        service.ApiConnection,
        {"kubeconfig": "kubeconfig", "qps": "kube_api_qps", "burst": "kube_api_burst"},
    ),
    "estimator": (
        estimator_client.OptionalEstimatorClient,
        {
            "enabled": "enable_scheduler_estimator",
            "disableInPullMode": "disable_scheduler_estimator_in_pull_mode",
            "servicePrefix": "scheduler_estimator_service_prefix",
            "serviceNamespace": "scheduler_estimator_service_namespace",
            "port": "scheduler_estimator_port",
            "fleetEstimators": "fleet_estimators",
            "timeout": "scheduler_estimator_timeout",
            "caFile": "scheduler_estimator_ca_file",
            "certFile": "scheduler_estimator_cert_file",
            "keyFile": "scheduler_estimator_key_file",
            "insecureSkipVerify": "insecure_skip_estimator_verify",
        },
    ),
}


def underlay(settings: F, written: SchedulerConfiguration, faults: list[Fault]) -> F:
    """A command's settings with the file's values wherever no flag was given. Adds what is wrong to `faults`."""
    inner: dict[str, Any] = {
        name: underlay(part, written, faults) for name, part in vars(settings).items() if isinstance(part, Flags)
    }
    if any(part is not getattr(settings, name) for name, part in inner.items()):
        settings = dataclasses.replace(settings, **inner)
    for section, (group, fields) in SECTIONS.items():
        if isinstance(settings, group):
            entries = _entries(dict(_entries(written))[section])
            unset = {key: value for key, value in entries if not settings.given(fields[key])}
            values: dict[str, Any] = {
                fields[key]: float(value) if isinstance(value, Duration) else value
                for key, value in unset.items()
                if value is not None
            }
            merged = dataclasses.replace(settings, **values)
            keys = {f"--{fields[key].replace('_', '-')}": key for key in unset}
            from_file = {flag for flag, key in keys.items() if unset[key] is not None}
            found = [
                _as_in_file(each, section, keys) if from_file.intersection(each) else Fault((), "".join(each))
                for each in merged.all_problems()
            ]
            faults += found
            settings = settings if found else merged
    return settings


def _entries(struct: msgspec.Struct) -> Iterator[tuple[str, Any]]:
    return ((field.encode_name, getattr(struct, field.name)) for field in msgspec.structs.fields(struct))


def _as_in_file(problem: Problem, section: str, keys: Mapping[str, str]) -> Fault:
    """`keys` has the file's key for each flag that was not given."""
    first, *rest = (keys.get(part, part) for part in problem)
    if problem[0] in keys and rest[0] != " and ":
        return Fault((section, first), "".join(rest).lstrip(": "))
    return Fault((section,), first + "".join(rest))
