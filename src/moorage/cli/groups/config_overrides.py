"""Takes from the `SchedulerConfiguration` file the settings that no flag gives."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from moorage import errors
from moorage.cli.flags.declare import F, Flags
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
            values = {fields[key]: value for key, value in _entries(dict(_entries(written))[section])}
            values = {name: float(value) if isinstance(value, Duration) else value for name, value in values.items()}
            try:
                settings = settings.underlay(**values)
            except errors.UsageError as error:
                keys = {field: key for key, field in fields.items() if not settings.given(field)}
                from_file = [f"--{field.replace('_', '-')}" for field in keys if values[field] is not None]
                faults += [
                    _in_terms_of_the_file(text, section, keys) if any(map(text.count, from_file)) else Fault((), text)
                    for text in error.args
                ]
    return settings


def _entries(struct: msgspec.Struct) -> Iterator[tuple[str, Any]]:
    return ((field.encode_name, getattr(struct, field.name)) for field in msgspec.structs.fields(struct))


def _in_terms_of_the_file(text: str, section: str, keys: Mapping[str, str]) -> Fault:
    text = re.sub(r"--([a-z-]+)", lambda flag: keys.get(flag[1].replace("-", "_"), flag[0]), text)
    first, _, rest = text.partition(" ")
    key = first.removesuffix(":")
    if key in keys.values() and not rest.startswith("and "):
        return Fault((section, key), rest)
    return Fault((section,), text)
