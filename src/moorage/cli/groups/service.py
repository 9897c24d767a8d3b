"""Groups of flags that several commands share, with Karmada's names and defaults.

The defaults are the scheduler's. Another program changes them where it includes the group:
`endpoints: Endpoints = group(health_probe_bind_address=":10358")`.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from moorage.cli.flags.declare import Flags, Problem, flag, group, inert
from moorage.cli.flags.values import Duration
from moorage.cli.groups.features import Features

if TYPE_CHECKING:
    from contextlib import AbstractAsyncContextManager

    from moorage.kube.client import Client
    from moorage.runtime.endpoints import Addresses
    from moorage.runtime.leading import Election
    from moorage.runtime.process import Runtime

_ADDRESS = re.compile(r"(?:\[(?P<bracketed>[^\[\]\s]+)\]|(?P<host>[^:\[\]\s]*)):(?P<port>[0-9]{1,5})")
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_ONLY_STDERR = "logs always go to standard error, unbuffered"
_FIXED_HEADER = "the start of a log line is fixed"
_NO_PPROF = "pprof profiles Go programs; use py-spy"


class ApiConnection(Flags):
    """API server"""

    kubeconfig: str = flag("", "The kubeconfig file.", placeholder="PATH", key="clientConnection.kubeconfig")
    master: str = flag("", "The API server's address, in place of the kubeconfig's.", placeholder="URL")
    kube_api_qps: float = flag(
        40.0,
        "Requests a second to the API server. Below 0 there is no limit. "
        "Unless it is given, the scheduler writes bindings as fast as the server can take them.",
        key="clientConnection.qps",
        value="*.kubeAPIQPS",
    )
    kube_api_burst: int = flag(
        60, "Requests that may be sent at once, above that rate.", key="clientConnection.burst", value="*.kubeAPIBurst"
    )

    def problems(self) -> Iterator[Problem]:
        if self.kube_api_qps > 0 and self.kube_api_burst < 0:
            yield "--kube-api-burst", " must not be negative"

    def connected(self, runtime: "Runtime") -> "AbstractAsyncContextManager[Client]":
        return runtime.connected(self.kubeconfig, self.master, qps=self.kube_api_qps, burst=self.kube_api_burst)


class LeaderElection(Flags):
    """Leader election"""

    leader_elect: bool = flag(
        True, "Work only while holding a Lease, so that several replicas can run.", key="leaderElection.leaderElect"
    )
    leader_elect_resource_name: str = flag(
        "karmada-scheduler",
        "The Lease's name.",
        placeholder="NAME",
        key="leaderElection.resourceName",
        value="*.leaderElection.resourceName",
    )
    leader_elect_resource_namespace: str = flag(
        "karmada-system", "The Lease's namespace.", placeholder="NAME", key="leaderElection.resourceNamespace"
    )
    leader_elect_lease_duration: Duration = flag(
        15.0,
        "How long the others wait for a leader that has gone silent.",
        key="leaderElection.leaseDuration",
        value="*.leaderElection.leaseDuration",
    )
    leader_elect_renew_deadline: Duration = flag(
        10.0,
        "How long the leader tries to renew before it gives up.",
        key="leaderElection.renewDeadline",
        value="*.leaderElection.renewDeadline",
    )
    leader_elect_retry_period: Duration = flag(
        2.0,
        "The pause between attempts to take or renew the Lease.",
        key="leaderElection.retryPeriod",
        value="*.leaderElection.retryPeriod",
    )

    def problems(self) -> Iterator[Problem]:
        if not self.leader_elect:
            return
        name, namespace = self.leader_elect_resource_name, self.leader_elect_resource_namespace
        if len(name) > 253 or not re.fullmatch(rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*", name):
            yield "--leader-elect-resource-name", f': "{name}" is not a valid name for a Lease'
        if len(namespace) > 63 or not re.fullmatch(_DNS_LABEL, namespace):
            yield "--leader-elect-resource-namespace", f': "{namespace}" is not a valid name for a namespace'
        if self.leader_elect_retry_period <= 0:
            yield "--leader-elect-retry-period", " must be greater than 0"
        if self.leader_elect_renew_deadline <= 1.2 * self.leader_elect_retry_period:
            yield "--leader-elect-renew-deadline", " must be more than 1.2 times ", "--leader-elect-retry-period"
        if self.leader_elect_lease_duration <= self.leader_elect_renew_deadline:
            yield "--leader-elect-lease-duration", " must be greater than ", "--leader-elect-renew-deadline"

    def election(self) -> "Election | None":
        from moorage.kube.lease import Timing
        from moorage.runtime.leading import Election

        if not self.leader_elect:
            return None
        timing = Timing(
            self.leader_elect_lease_duration, self.leader_elect_renew_deadline, self.leader_elect_retry_period
        )
        return Election(self.leader_elect_resource_namespace, self.leader_elect_resource_name, timing)


def listen_address(text: str) -> tuple[str, int] | None:
    """Split `host:port`, where no host means every interface. `0` gives None. Raises ValueError."""
    if text in ("0", ""):
        return None
    found = _ADDRESS.fullmatch(text)
    if not found or int(found["port"]) > 65535:
        raise ValueError(f'"{text}" is not an address such as :8080, 127.0.0.1:8080 or [::1]:8080 (0 turns it off)')
    return found["bracketed"] or found["host"], int(found["port"])


class Endpoints(Flags):
    """Metrics and health"""

    metrics_bind_address: str = flag(":8080", "Where to serve /metrics; 0 turns it off.", placeholder="ADDRESS")
    health_probe_bind_address: str = flag(
        ":10351", "Where to serve /healthz and /readyz; 0 turns them off.", placeholder="ADDRESS"
    )
    enable_pprof: bool = inert(False, _NO_PPROF)
    profiling_bind_address: str = inert(":6060", _NO_PPROF)

    def problems(self) -> Iterator[str]:
        for name, text in (
            ("--metrics-bind-address", self.metrics_bind_address),
            ("--health-probe-bind-address", self.health_probe_bind_address),
        ):
            try:
                listen_address(text)
            except ValueError as error:
                yield f"{name}: {error}"

    def addresses(self) -> "Addresses":
        from moorage.runtime.endpoints import Addresses

        return Addresses(listen_address(self.metrics_bind_address), listen_address(self.health_probe_bind_address))


class Logging(Flags):
    """Logging"""

    v: int = flag(
        0,
        "Verbosity. From 4 debug lines are logged, and from 6 those of libraries too.",
        short="v",
        value="*.logVerbosity",
        chart_default=2,
    )
    logging_format: Literal["text", "json"] = flag(
        "text", "The form of the lines on standard error.", value="*.loggingFormat"
    )
    vmodule: str = inert("", "it names Go source files; use --v")
    log_backtrace_at: str = inert(":0", "it names a line of Go source")
    log_flush_frequency: Duration = inert(5.0, _ONLY_STDERR)
    logtostderr: bool = inert(True, _ONLY_STDERR)
    alsologtostderr: bool = inert(False, _ONLY_STDERR)
    stderrthreshold: str = inert("2", _ONLY_STDERR)
    legacy_stderr_threshold_behavior: bool = inert(True, _ONLY_STDERR)
    alsologtostderrthreshold: str = inert("0", _ONLY_STDERR)
    one_output: bool = inert(False, _ONLY_STDERR)
    log_dir: str = inert("", _ONLY_STDERR)
    log_file: str = inert("", _ONLY_STDERR)
    log_file_max_size: int = inert(1800, _ONLY_STDERR)
    log_text_split_stream: bool = inert(False, _ONLY_STDERR)
    log_json_split_stream: bool = inert(False, _ONLY_STDERR)
    log_text_info_buffer_size: str = inert("0", _ONLY_STDERR)
    log_json_info_buffer_size: str = inert("0", _ONLY_STDERR)
    add_dir_header: bool = inert(False, _FIXED_HEADER)
    skip_headers: bool = inert(False, _FIXED_HEADER)
    skip_log_headers: bool = inert(False, _FIXED_HEADER)

    def problems(self) -> Iterator[str]:
        if self.v < 0:
            yield "--v must not be negative"
        if self.log_flush_frequency <= 0:
            yield "--log-flush-frequency must be greater than 0"
        if self.vmodule and self.logging_format != "text":
            yield "--vmodule works only with --logging-format=text"


class Service(Features):
    """What every long-lived program's settings start from."""

    api: ApiConnection = group()
    endpoints: Endpoints = group()
    logging: Logging = group()

    def problems(self) -> Iterator[str]:
        log = self.logging
        if log.logging_format == "json" and "LoggingBetaOptions" not in self.feature_gates:
            yield "--logging-format=json needs the feature gate LoggingBetaOptions"
        buffered = {log.log_text_info_buffer_size, log.log_json_info_buffer_size} != {"0"}
        split = log.log_text_split_stream or log.log_json_split_stream
        if (buffered or split) and "LoggingAlphaOptions" not in self.feature_gates:
            yield "--log-*-split-stream and --log-*-info-buffer-size need the feature gate LoggingAlphaOptions"
