"""The flags with which the scheduler and the descheduler reach estimators, and the client that they describe."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from moorage import errors
from moorage.cli.flags.declare import Flags, Problem, flag
from moorage.cli.flags.values import Duration
from moorage.cli.groups import service

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry

    from moorage.estimator.client.estimators import Estimators
    from moorage.kube.client import Client


class EstimatorClient(Flags):
    """Estimators"""

    scheduler_estimator_service_prefix: str = flag(
        "karmada-scheduler-estimator",
        "A cluster's estimator is the Service PREFIX-CLUSTER.",
        placeholder="PREFIX",
        key="estimator.servicePrefix",
        value="schedulerEstimator.servicePrefix",
    )
    scheduler_estimator_service_namespace: str = flag(
        "karmada-system", "The namespace of those Services.", placeholder="NAME", key="estimator.serviceNamespace"
    )
    scheduler_estimator_port: int = flag(
        10352,
        "The port of those Services.",
        placeholder="PORT",
        key="estimator.port",
        value="schedulerEstimator.port",
        bounds=(0, 65535),
    )
    fleet_estimators: tuple[str, ...] = flag(
        (),
        "Estimators with --all-members. Clusters that none of them lists keep their own.",
        placeholder="HOST:PORT,...",
        key="estimator.fleetEstimators",
    )
    scheduler_estimator_timeout: Duration = flag(
        3.0,
        "How long to wait for the answers to one question.",
        key="estimator.timeout",
        value="schedulerEstimator.timeout",
    )
    scheduler_estimator_ca_file: str = flag(
        "", "Use TLS, and trust only this CA.", placeholder="PATH", key="estimator.caFile"
    )
    scheduler_estimator_cert_file: str = flag(
        "", "Offer this client certificate.", placeholder="PATH", key="estimator.certFile"
    )
    scheduler_estimator_key_file: str = flag(
        "", "The key of that certificate.", placeholder="PATH", key="estimator.keyFile"
    )
    insecure_skip_estimator_verify: bool = flag(
        False,
        "Use TLS, and accept any certificate from an estimator.",
        key="estimator.insecureSkipVerify",
        value="estimatorTLS.insecureSkipVerify",
    )

    def problems(self) -> Iterator[Problem]:
        if self.scheduler_estimator_timeout < 0:
            yield "--scheduler-estimator-timeout", " must not be negative"
        for text in self.fleet_estimators:
            if not _address(text):
                yield "--fleet-estimators", f': "{text}" is not an address such as moorage-fleet-estimator:10352'
        if self.in_use():
            yield from self._tls_problems()

    def in_use(self) -> bool:
        return True

    def skips_pull_clusters(self) -> bool:
        return False

    def client(self, api: "Client", registry: "CollectorRegistry") -> "Estimators":
        """The client, to be used with `async with`. Raises UsageError if a certificate file is unusable."""
        import structlog

        from moorage.estimator import tls
        from moorage.estimator.client.estimators import Estimators
        from moorage.estimator.client.settings import Settings

        ca = self.scheduler_estimator_ca_file
        if self.insecure_skip_estimator_verify:
            structlog.get_logger().warning("Estimators' certificates are not verified", unused_ca_file=ca or None)
            ca = ""
        files = tls.Files(ca, self.scheduler_estimator_cert_file, self.scheduler_estimator_key_file)
        try:
            files.load(for_grpc=not self.insecure_skip_estimator_verify)
        except tls.UnusableFiles as error:
            raise errors.UsageError(f"TLS to estimators: {error}") from error
        settings = Settings(
            service_prefix=self.scheduler_estimator_service_prefix,
            service_namespace=self.scheduler_estimator_service_namespace,
            port=self.scheduler_estimator_port,
            timeout=self.scheduler_estimator_timeout,
            fleet_estimators=tuple(filter(None, map(_address, dict.fromkeys(self.fleet_estimators)))),
            skip_pull_clusters=self.skips_pull_clusters(),
            files=files,
            skip_verify=self.insecure_skip_estimator_verify,
        )
        return Estimators(settings, api=api, registry=registry)

    def _tls_problems(self) -> Iterator[Problem]:
        certificate, key = self.scheduler_estimator_cert_file, self.scheduler_estimator_key_file
        if bool(certificate) != bool(key):
            yield (
                "--scheduler-estimator-cert-file",
                " and ",
                "--scheduler-estimator-key-file",
                " must be given together",
            )
        elif certificate and not (self.scheduler_estimator_ca_file or self.insecure_skip_estimator_verify):
            yield (
                *("--scheduler-estimator-cert-file", " needs ", "--scheduler-estimator-ca-file", " or "),
                *("--insecure-skip-estimator-verify", "; without either, estimators would be called in plain text"),
            )


def _address(text: str) -> tuple[str, int] | None:
    with contextlib.suppress(ValueError):
        if (address := service.listen_address(text)) and all(address) and "/" not in text:
            return address
    return None


class OptionalEstimatorClient(EstimatorClient):
    """Estimators"""

    enable_scheduler_estimator: bool = flag(
        False,
        "Ask each cluster's estimator what really fits on its nodes.",
        key="estimator.enabled",
        value="scheduler.enableSchedulerEstimator",
    )
    disable_scheduler_estimator_in_pull_mode: bool = flag(
        False,
        "Do not ask the estimators of Pull clusters.",
        key="estimator.disableInPullMode",
        value="scheduler.disableSchedulerEstimatorInPullMode",
    )

    def in_use(self) -> bool:
        return self.enable_scheduler_estimator

    def skips_pull_clusters(self) -> bool:
        return self.disable_scheduler_estimator_in_pull_mode
