"""`moorage descheduler`: its flags, and the wiring of its parts."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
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
    from moorage.decision.decider import Decider
    from moorage.descheduler.configuration import DeschedulerConfiguration
    from moorage.descheduler.draining import Draining
    from moorage.descheduler.failovers import Failovers
    from moorage.descheduler.metrics import Metrics
    from moorage.descheduler.rounds import Rounds
    from moorage.descheduler.strategies.unschedulable_replicas import StuckCounts
    from moorage.descheduler.writer import MoveWriter
    from moorage.kube.client import Client
    from moorage.runtime.process import Runtime

_STUCK = "UnschedulableReplicas"


class Settings(service.Service):
    """Descheduling"""

    config: Path | None = flag(None, "A DeschedulerConfiguration file: strategies, limits and exclusions.")
    dry_run: bool = flag(False, "Only log and count what would be done. Takes no Lease and writes nothing.")
    descheduling_interval: Duration = flag(120.0, "The pause between rounds.")
    unschedulable_threshold: Duration = flag(300.0, "How long a replica may be stuck before it is taken back.")
    additional_kinds: tuple[str, ...] = flag(
        (), "Take stuck replicas back from these too, not only Deployments: Kind or Kind.group.", placeholder="LIST"
    )
    cool_down: Duration = flag(300.0, "How long a binding is left alone after it was descheduled.")
    max_per_round: int = flag(100, "The most bindings that one round changes.")
    history: bool = flag(True, "Record each change of targets, and its cause, in the annotation moorage/history.")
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

    def parts(
        self,
        decider: "Decider",
        estimators: "StuckCounts | None",
        writer: "MoveWriter | None",
        metrics: "Metrics",
        *,
        failovers: "Failovers",
        clock: Callable[[], float] = time.time,
    ) -> tuple["Rounds", "Draining"]:
        from moorage.descheduler import configuration
        from moorage.descheduler.acting import Actor
        from moorage.descheduler.draining import Draining
        from moorage.descheduler.limits import Limits
        from moorage.descheduler.prediction import Predictor
        from moorage.descheduler.rounds import Rounds

        flags, file = self.settings, self.file
        strategies = configuration.strategies(
            file,
            estimators,
            stuck_kinds=flags.additional_kinds,
            threshold=flags.unschedulable_threshold,
            fleet=decider.clusters.current,
            clock=clock,
        )
        limits = Limits(
            decider, cool_down=flags.cool_down, max_per_round=flags.max_per_round, max_moving=file.limits.max_moving
        )
        predictor = Predictor(decider, file.limits.pace, failovers)
        actor = Actor(predictor, limits=limits, exclusions=file.exclude, writer=writer, metrics=metrics, clock=clock)
        drain = configuration.drain(file, cool_down=flags.cool_down, clock=clock)
        return Rounds(actor, strategies), Draining(actor, drain)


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
        raise errors.UsageError("ViolatedAffinity, Rebalance and Drain need the feature gate GracefulEviction")
    settings = settings.underlay(
        additional_kinds=stuck.additional_kinds if stuck else None,
        cool_down=file.limits.cool_down,
        max_per_round=file.limits.max_per_round,
    )
    # Whether the scheduler asks estimators is a flag of its own. Taking stuck replicas back is of little use otherwise.
    of_scheduler = settings.decisions.file
    hints = (file.predict_with_estimators, of_scheduler.value.estimator.enabled if of_scheduler else None, bool(stuck))
    predicts_with_estimators = next(hint for hint in hints if hint is not None)
    setup = settings.decisions.setup(invocation, settings, estimators=predicts_with_estimators)
    return Configured(settings, file, setup, uses_estimators=bool(stuck) or predicts_with_estimators)


def run(settings: Settings, invocation: Invocation) -> int:
    from moorage.runtime import process

    versioned = _versioned(settings, invocation)
    return process.run(settings.endpoints.addresses(), lambda runtime: _serve(versioned, runtime))


async def _serve(versioned: Versioned[Settings, Configured], runtime: "Runtime") -> None:
    import structlog

    from moorage.cli.commands import scheduler
    from moorage.decision.mirror import Mirror
    from moorage.descheduler import loop
    from moorage.descheduler.failovers import Failovers
    from moorage.descheduler.handover_watcher import HandoverWatcher
    from moorage.descheduler.metrics import Metrics
    from moorage.descheduler.writer import MoveWriter
    from moorage.kube.events import Recorder
    from moorage.runtime import leading
    from moorage.writes.guarded import BindingWriter

    configured = versioned.offline
    settings, names = configured.settings, [each.name for each in configured.file.strategies]
    structlog.get_logger().info("Descheduling", strategies=",".join(names) or "none", dry_run=settings.dry_run)
    api, interval, metrics = settings.api, settings.descheduling_interval, Metrics(runtime.registry, names)
    async with contextlib.AsyncExitStack() as stack:
        client = await stack.enter_async_context(api.connected(runtime))
        if not (known := await versioned.for_service(client, runtime, configured.setup)):
            return
        configured, detected = known
        estimators = None
        if configured.uses_estimators:
            estimators = await stack.enter_async_context(settings.estimators.client(client, runtime.registry))
        decider = configured.setup.decider(estimators=estimators)
        stack.push_async_callback(decider.close)
        mirror, failovers = Mirror(decider), Failovers(time.time)
        mirror.binding_listeners.append(failovers.binding_changed)
        if estimators:
            scheduler.connect_to_estimators(mirror, estimators)

        if settings.dry_run:
            dry = configured.parts(decider, estimators, None, metrics, failovers=failovers)
            await leading.run(
                client, mirror, None, runtime, detected, lambda _: loop.run_dry(*dry, interval, runtime.stop)
            )
            return

        async def deschedule(fenced: "Client") -> None:
            recorder = Recorder(fenced, "karmada-descheduler", qps=api.kube_api_qps, burst=api.kube_api_burst)
            writer = MoveWriter(BindingWriter(fenced, mirror, keeps_history=settings.history), recorder)
            parts = configured.parts(decider, estimators, writer, metrics, failovers=failovers)
            await loop.run(*parts, HandoverWatcher(decider, writer, metrics), writer, recorder, interval, runtime.stop)

        await leading.run(client, mirror, settings.election.election(), runtime, detected, deschedule)


COMMAND = Command(settings=Settings, run=run, epilogue=decision_flags.plugin_names)
