"""The `SchedulerConfiguration` file."""

import re
from typing import Annotated, Literal

import msgspec

from moorage.config.profile_config import ProfileConfig
from moorage.safety.acceptance import MayLose
from moorage.schema.decoding import Section
from moorage.schema.durations import Duration


class LeaderElection(Section, frozen=True):
    """The `--leader-elect*` flags."""

    leader_elect: bool | None = None
    resource_name: str | None = None
    resource_namespace: str | None = None
    lease_duration: Duration | None = None
    renew_deadline: Duration | None = None
    retry_period: Duration | None = None


class ClientConnection(Section, frozen=True):
    """`--kubeconfig`, `--kube-api-qps` and `--kube-api-burst`."""

    kubeconfig: str | None = None
    qps: float | None = None
    burst: Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)] | None = None


class Estimator(Section, frozen=True):
    """`--enable-scheduler-estimator` and the flags that go with it."""

    enabled: bool | None = None
    disable_in_pull_mode: bool | None = None
    service_prefix: str | None = None
    service_namespace: str | None = None
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] | None = None
    fleet_estimators: tuple[str, ...] | None = None
    timeout: Duration | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    insecure_skip_verify: bool | None = None


class WatchedKind(Section, frozen=True):
    """A kind whose labels and annotations plugins may read. `resource` is its plural, if that is irregular."""

    api_version: str
    kind: str
    resource: str = ""

    def __post_init__(self) -> None:
        forms = (
            ("apiVersion", self.api_version, r"([a-z0-9][-a-z0-9.]*/)?v\d[a-z0-9]*", "apps/v1"),
            ("kind", self.kind, r"[A-Z][A-Za-z0-9]*", "Deployment"),
            ("resource", self.resource, r"([a-z][-a-z0-9]*)?", "deployments"),
        )
        if faults := [
            f"{key}: write it as in {like}" for key, text, form, like in forms if not re.fullmatch(form, text)
        ]:
            raise ValueError("\n".join(faults))


class SchedulerConfiguration(Section, frozen=True):
    """Moorage's `--config` file. A flag that is given overrides the setting here."""

    api_version: Literal["moorage/v1alpha1"]
    kind: Literal["SchedulerConfiguration"]
    preset: Literal["default", "karmada"] | None = None
    profiles: tuple[ProfileConfig, ...] = ()
    may_lose: tuple[MayLose, ...] = ()
    metadata_of: tuple[WatchedKind, ...] = ()
    leader_election: LeaderElection = LeaderElection()
    client_connection: ClientConnection = ClientConnection()
    estimator: Estimator = Estimator()
