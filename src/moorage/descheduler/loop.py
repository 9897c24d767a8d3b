"""What the leader runs: a round after every interval, and frequent checks of drains and of the moves under way."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from moorage.descheduler.draining import Draining
from moorage.descheduler.handover_watcher import HandoverWatcher
from moorage.descheduler.rounds import Rounds
from moorage.descheduler.writer import MoveWriter
from moorage.kube.events import Recorder

_BETWEEN_ROUNDS = 1.0
_SHORTEST_INTERVAL = 0.1
_SHUTDOWN_SECONDS = 5.0


async def run_dry(rounds: Rounds, draining: Draining, interval: float, stop: asyncio.Event) -> None:
    async with asyncio.TaskGroup() as group:
        looking = group.create_task(_repeat(interval, rounds.run_one, draining.run_once))
        await stop.wait()
        looking.cancel()


async def run(
    rounds: Rounds,
    draining: Draining,
    watcher: HandoverWatcher,
    writer: MoveWriter,
    recorder: Recorder,
    interval: float,
    stop: asyncio.Event,
) -> None:
    """Returns after `stop`, once a write that has begun has ended and the Events are out."""
    async with asyncio.TaskGroup() as group:
        recording = group.create_task(recorder.run())
        working = [
            group.create_task(_repeat(interval, rounds.run_one)),
            group.create_task(_repeat(_BETWEEN_ROUNDS, rounds.follow_requests, draining.run_once)),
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


async def _repeat(interval: float, *steps: Callable[[], Awaitable[None]]) -> None:
    while True:
        for step in steps:
            await step()
        await asyncio.sleep(max(interval, _SHORTEST_INTERVAL))
