"""`moorage descheduler`: its flags, and the wiring of its parts."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from moorage import errors
from moorage.cli.flags.command import Command, Invocation
from moorage.cli.flags.declare import flag, group
from moorage.cli.flags.values import Duration
from moorage.cli.groups import decision_flags, service
from moorage.cli.groups.detecting import Versioned
from moorage.cli.groups.estimator_client import EstimatorClient

if TYPE_CHECKING:
    from moorage.config.setup import Setup
    from moorage.descheduler import loop
    from moorage.descheduler.configuration import DeschedulerConfiguration
    from moorage.runtime.process import Runtime

_STUCK = "UnschedulableReplicas"


class Settings(service.Service):
    """Descheduling"""

    config: Path | None = flag(None, "A DeschedulerConfiguration file: strategies, limits and exclusions.")
    dry_run: bool = flag(False, "Only log and count what would be done. Takes no Lease and writes nothing.")
    descheduling_interval: Duration = flag(120.0, "The pause between rounds.", value="descheduler.deschedulingInterval")
    unschedulable_threshold: Duration = flag(
        300.0, "How long a replica may be stuck before it is taken back.", value="descheduler.unschedulableThreshold"
    )
    additional_kinds: tuple[str, ...] = flag(
        (),
        "Take stuck replicas back from these too, not only Deployments: Kind or Kind.group.",
        placeholder="LIST",
        value="descheduler.additionalKinds",
    )
    cool_down: Duration = flag(
        300.0, "How long a binding is left alone after it was descheduled.", value="descheduler.coolDown"
    )
    max_per_round: int = flag(100, "The most bindings that one round changes.", value="descheduler.maxPerRound")
    history: bool = flag(
        True,
        "Record each change of targets, and its cause, in the annotation moorage/history.",
        value="scheduler.history",
    )
    decisions: decision_flags.SchedulerDecisionFlags = group()
    estimators: EstimatorClient = group()
    election: service.LeaderElection = group(leader_elect_resource_name="karmada-descheduler")
    endpoints: service.Endpoints = group(health_probe_bind_address=":10358")

    def problems(self) -> Iterator[str]:
        for name in ("descheduling_interval", "unschedulable_threshold", "cool_down"):
            if getattr(self, name) < 0:
                yield f"--{name.replace('_', '-')} must not be negative"
        if self.max_per_round < 1:
            yield "--max-per-round must be at least 1"
        if self.additional_kinds:
            from moorage.api import kinds

            yield from (f"--additional-kinds: {fault}" for fault in map(kinds.fault, self.additional_kinds) if fault)


@dataclasses.dataclass(frozen=True)
class Configured:
    """The flags and both configuration files, checked and merged."""

    settings: Settings
    file: "DeschedulerConfiguration"
    setup: "Setup"
    uses_estimators: bool

    def for_the_loop(self) -> "loop.Settings":
        from moorage.descheduler import loop

        flags = self.settings
        return loop.Settings(
            file=self.file,
            interval=flags.descheduling_interval,
            cool_down=flags.cool_down,
            max_per_round=flags.max_per_round,
            stuck_kinds=flags.additional_kinds,
            stuck_after=flags.unschedulable_threshold,
            qps=flags.api.kube_api_qps,
            burst=flags.api.kube_api_burst,
            keeps_history=flags.history,
        )


def configure(settings: Settings, invocation: Invocation) -> Configured:
    """Builds no plugin and connects to nothing. Raises UsageError."""
    return _versioned(settings, invocation).offline


def _versioned(settings: Settings, invocation: Invocation) -> Versioned[Settings, Configured]:
    from moorage.descheduler import configuration

    file = configuration.read(settings.config)  # Once, as it may be a pipe.
    return Versioned(settings, lambda each: _configure(each, file, invocation))


def _configure(settings: Settings, file: "DeschedulerConfiguration", invocation: Invocation) -> Configured:
    stuck = file.strategy(_STUCK)
    if settings.additional_kinds and not stuck:
        raise errors.UsageError(f"--additional-kinds is for {_STUCK}, which {settings.config} does not list")
    if file.moves_running_replicas and "GracefulEviction" not in settings.feature_gates:
        raise errors.UsageError(
            "ViolatedAffinity, Rebalance, Optimize and Drain need the feature gate GracefulEviction"
        )
    settings = settings.underlay(
        additional_kinds=stuck.additional_kinds if stuck else None,
        cool_down=file.limits.cool_down,
        max_per_round=file.limits.max_per_round,
    )
    # Whether the scheduler asks estimators is a flag of its own. Taking stuck replicas back is of little use otherwise.
    hints = (file.predict_with_estimators, settings.decisions.enables_estimators(), bool(stuck))
    predicts_with_estimators = next(hint for hint in hints if hint is not None)
    setup = settings.decisions.setup(invocation, settings, estimators=predicts_with_estimators)
    return Configured(settings, file, setup, uses_estimators=bool(stuck) or predicts_with_estimators)


def run(settings: Settings, invocation: Invocation) -> int:
    from moorage.runtime import process

    versioned = _versioned(settings, invocation)
    return process.run(settings.endpoints.addresses(), lambda runtime: _serve(versioned, runtime))


async def _serve(versioned: Versioned[Settings, Configured], runtime: "Runtime") -> None:
    import structlog

    from moorage.decision.mirror import Mirror
    from moorage.descheduler import loop
    from moorage.descheduler.metrics import Metrics
    from moorage.runtime import leading

    configured = versioned.offline
    settings, names = configured.settings, [each.name for each in configured.file.strategies]
    structlog.get_logger().info("Descheduling", strategies=",".join(names) or "none", dry_run=settings.dry_run)
    metrics = Metrics(runtime.registry, names)
    async with contextlib.AsyncExitStack() as stack:
        client = await stack.enter_async_context(settings.api.connected(runtime))
        if not (known := await versioned.for_service(client, runtime, configured.setup)):
            return
        configured, detected = known
        estimators = None
        if configured.uses_estimators:
            estimators = await stack.enter_async_context(settings.estimators.client(client, runtime.registry))
        decider = configured.setup.decider(estimators=estimators)
        stack.push_async_callback(decider.close)
        mirror = Mirror(decider)
        descheduler = loop.Descheduler(mirror, configured.for_the_loop(), metrics, estimators)
        if settings.dry_run:
            await leading.run(client, mirror, None, runtime, detected, lambda _: descheduler.run_dry(runtime.stop))
        else:
            election = settings.election.election()
            await leading.run(
                client, mirror, election, runtime, detected, lambda fenced: descheduler.run(fenced, runtime.stop)
            )


COMMAND = Command(settings=Settings, run=run, epilogue=decision_flags.plugin_names)
