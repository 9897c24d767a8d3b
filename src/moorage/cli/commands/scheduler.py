"""`moorage scheduler`: its flags, and the wiring of its parts."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from moorage.cli.flags.command import Command, Invocation
from moorage.cli.flags.declare import Flags, flag, group
from moorage.cli.flags.values import Duration
from moorage.cli.groups import decision_flags, service
from moorage.cli.groups.detecting import Versioned
from moorage.cli.groups.estimator_client import OptionalEstimatorClient

if TYPE_CHECKING:
    from moorage.admission.retries import Policy
    from moorage.config.setup import Setup
    from moorage.decision.decider import Decider
    from moorage.kube.client import Client
    from moorage.runtime.process import Runtime


class RateLimiter(Flags):
    """Retries (0 or less means the default)"""

    rate_limiter_base_delay: Duration = flag(0.005, "The wait before a binding's first retry; it doubles each time.")
    rate_limiter_max_delay: Duration = flag(1000.0, "The longest wait before a retry.")
    rate_limiter_qps: int = flag(10, "Retries a second, of all bindings together.")
    rate_limiter_bucket_size: int = flag(100, "Retries that may come at once, above that rate.")

    def policy(self, gates: frozenset[str]) -> "Policy":
        import structlog

        from moorage.admission import retries

        if "PriorityBasedScheduling" in gates:
            if self.explicit:
                structlog.get_logger().warning(
                    "The --rate-limiter flags do nothing with PriorityBasedScheduling, queues or preemption"
                )
            return retries.Parking()
        usual = RateLimiter()
        return retries.RateLimited(
            base_delay=max(0, self.rate_limiter_base_delay) or usual.rate_limiter_base_delay,
            max_delay=max(0, self.rate_limiter_max_delay) or usual.rate_limiter_max_delay,
            qps=max(0, self.rate_limiter_qps) or usual.rate_limiter_qps,
            bucket_size=max(0, self.rate_limiter_bucket_size) or usual.rate_limiter_bucket_size,
        )


class Settings(service.Service, decision_flags.FileBackedFlags):
    """Scheduler"""

    dry_run: bool = flag(
        False, "Shadow mode: compare decisions with another scheduler's writes. Takes no Lease and writes nothing."
    )
    settle_window: Duration = flag(
        0.0,
        "After an edit of a binding, wait this long for more before deciding. Evictions never wait.",
        value="scheduler.settleWindow",
    )
    history: bool = flag(
        True,
        "Record each change of targets, and its cause, in the annotation moorage/history.",
        value="scheduler.history",
    )
    decisions: decision_flags.DecisionFlags = group()
    estimators: OptionalEstimatorClient = group()
    election: service.LeaderElection = group()
    retries: RateLimiter = group()

    def problems(self) -> Iterator[str]:
        if self.settle_window < 0:
            yield "--settle-window should not be negative"


def run(settings: Settings, invocation: Invocation) -> int:
    from moorage.runtime import process

    versioned = Versioned(settings, lambda each: decision_flags.configure(each, invocation))
    settings, _ = versioned.offline
    return process.run(settings.endpoints.addresses(), lambda runtime: _serve(versioned, runtime))


async def _serve(versioned: Versioned[Settings, tuple[Settings, "Setup"]], runtime: "Runtime") -> None:
    import structlog

    from moorage.accounting.recorder import Recorder
    from moorage.decision.mirror import Mirror
    from moorage.framework.metrics import FrameworkMetrics
    from moorage.runtime import leading
    from moorage.scheduler import loop, metrics
    from moorage.scheduler.shadow.comparing import Shadow

    settings, setup = versioned.offline
    async with contextlib.AsyncExitStack() as stack:
        client = await stack.enter_async_context(settings.api.connected(runtime))
        if not (known := await versioned.for_service(client, runtime, setup)):
            return
        (settings, setup), detected = known
        estimators = None
        if settings.estimators.enable_scheduler_estimator:
            estimators = await stack.enter_async_context(settings.estimators.client(client, runtime.registry))
        decider = setup.decider(estimators=estimators, timings=FrameworkMetrics(runtime.registry))
        stack.push_async_callback(decider.close)
        mirror = Mirror(decider)

        if settings.dry_run:
            if settings.settle_window:
                structlog.get_logger().warning("--settle-window does nothing in shadow mode")
            comparing = Shadow(decider, mirror, runtime.registry)

            async def compare(_client: "Client") -> None:
                _check_queues(decider)
                await comparing.run(runtime.stop)

            await leading.run(client, mirror, None, runtime, detected, compare)
            return

        api, counts = settings.api, metrics.SchedulerMetrics(runtime.registry)
        policy, is_paced = settings.retries.policy(setup.gates), not api.given("kube_api_qps")
        limits = loop.Limits(
            api.kube_api_qps, api.kube_api_burst, policy, settings.settle_window, settings.history, is_paced
        )

        async def schedule(fenced: "Client") -> None:
            _check_queues(decider)
            scheduler = loop.Scheduler(fenced, mirror, limits, counts)
            runtime.health.add_liveness("progress", scheduler.stuck)
            if decider.admission is None:
                await scheduler.run(runtime.stop)
                return
            recorder = Recorder(fenced, decider.admission, decider.profiles, runtime.registry)
            await recorder.load()
            recording = asyncio.create_task(recorder.run(runtime.stop))
            try:
                await scheduler.run(runtime.stop)
                await recording
            finally:
                recording.cancel()

        await leading.run(client, mirror, settings.election.election(), runtime, detected, schedule)


def _check_queues(decider: "Decider") -> None:
    import structlog

    from moorage.admission import queue_checks

    if decider.admission:
        for warning in queue_checks.warnings(decider.admission.known_queues(), decider.clusters.clusters.values()):
            structlog.get_logger().warning(warning)


COMMAND = Command(settings=Settings, run=run, epilogue=decision_flags.plugin_names)
