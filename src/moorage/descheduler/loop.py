"""The running descheduler: a round after every interval, and frequent checks of drains and of the moves under way."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Awaitable, Callable

from moorage.api.inventory import POLL_SECONDS
from moorage.decision.mirror import Mirror
from moorage.descheduler import configuration
from moorage.descheduler.acting import Actor
from moorage.descheduler.configuration import DeschedulerConfiguration
from moorage.descheduler.draining import Draining
from moorage.descheduler.failovers import Failovers
from moorage.descheduler.handover_watcher import HandoverWatcher
from moorage.descheduler.limits import Limits
from moorage.descheduler.metrics import Metrics
from moorage.descheduler.prediction import Predictor
from moorage.descheduler.rounds import Rounds
from moorage.descheduler.strategies.unschedulable_replicas import StuckCounts
from moorage.descheduler.writer import MoveWriter
from moorage.kube.events import Recorder
from moorage.kube.requests import Requests
from moorage.writes.guarded import BindingWriter

_BETWEEN_ROUNDS = 1.0
_SHORTEST_INTERVAL = 0.1
_SHUTDOWN_SECONDS = 5.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The configuration file, with what the flags say."""

    file: DeschedulerConfiguration
    interval: float
    cool_down: float
    max_per_round: int
    stuck_kinds: tuple[str, ...]
    stuck_after: float
    qps: float
    burst: int
    keeps_history: bool


class Descheduler:
    """Make it before the mirror is fed: a standby has to see failovers too."""

    def __init__(self, mirror: Mirror, settings: Settings, metrics: Metrics, estimators: StuckCounts | None) -> None:
        self._mirror, self._settings, self._metrics, self._estimators = mirror, settings, metrics, estimators
        self._failovers = Failovers(mirror.decider.clock)
        mirror.binding_listeners.append(self._failovers.binding_changed)

    async def run_dry(self, stop: asyncio.Event) -> None:
        rounds, draining = self.parts(None)
        async with asyncio.TaskGroup() as group:
            looking = group.create_task(_repeat(self._settings.interval, rounds.run_one, draining.run_once))
            await stop.wait()
            looking.cancel()

    async def run(self, client: Requests, stop: asyncio.Event) -> None:
        """Returns after `stop`, once a write that has begun has ended and the Events are out."""
        settings, decider = self._settings, self._mirror.decider
        recorder = Recorder(client, "karmada-descheduler", qps=settings.qps, burst=settings.burst, clock=decider.clock)
        writer = MoveWriter(BindingWriter(client, self._mirror, keeps_history=settings.keeps_history), recorder)
        (rounds, draining), watcher = self.parts(writer), HandoverWatcher(decider, writer, self._metrics)
        async with asyncio.TaskGroup() as group:
            recording = group.create_task(recorder.run())
            working = [
                group.create_task(_repeat(settings.interval, rounds.run_one)),
                group.create_task(_repeat(_BETWEEN_ROUNDS, rounds.follow_requests, draining.run_once)),
                group.create_task(_repeat(POLL_SECONDS, lambda: rounds.leave_failed_growth(self._failing()))),
                group.create_task(_repeat(_BETWEEN_ROUNDS, watcher.run_once)),
            ]
            await stop.wait()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_SHUTDOWN_SECONDS):
                    await writer.close()
            for task in working:
                task.cancel()
            await recorder.flush(_SHUTDOWN_SECONDS)
            recording.cancel()

    def _failing(self) -> list[str]:
        return [name for name, each in self._mirror.inventories.known.items() if each.failed]

    def parts(self, writer: MoveWriter | None) -> tuple[Rounds, Draining]:
        """Without a writer they make a dry run."""
        settings, file, decider = self._settings, self._settings.file, self._mirror.decider
        strategies = configuration.strategies(
            file,
            self._estimators,
            stuck_kinds=settings.stuck_kinds,
            threshold=settings.stuck_after,
            decider=decider,
            cool_down=settings.cool_down,
        )
        limits = Limits(
            decider,
            cool_down=settings.cool_down,
            max_per_round=settings.max_per_round,
            max_moving=file.limits.max_moving,
        )
        predictor = Predictor(decider, file.limits.pace, self._failovers)
        actor = Actor(predictor, limits=limits, exclusions=file.exclude, writer=writer, metrics=self._metrics)
        return Rounds(actor, strategies), Draining(actor, configuration.drain(file, cool_down=settings.cool_down))


async def _repeat(interval: float, *steps: Callable[[], Awaitable[None]]) -> None:
    while True:
        for step in steps:
            await step()
        await asyncio.sleep(max(interval, _SHORTEST_INTERVAL))
