"""What the leader runs: a round after every interval, and frequent checks of the moves under way."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from moorage.descheduler.handover_watcher import HandoverWatcher
from moorage.descheduler.rounds import Rounds
from moorage.descheduler.writer import MoveWriter
from moorage.kube.events import Recorder

_HANDOVER_INTERVAL = 1.0
_SHORTEST_INTERVAL = 0.1
_SHUTDOWN_SECONDS = 5.0


async def run_dry(rounds: Rounds, interval: float, stop: asyncio.Event) -> None:
    async with asyncio.TaskGroup() as group:
        looking = group.create_task(_repeat(rounds.run_one, interval))
        await stop.wait()
        looking.cancel()


async def run(
    rounds: Rounds,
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
            group.create_task(_repeat(rounds.run_one, interval)),
            group.create_task(_repeat(watcher.run_once, _HANDOVER_INTERVAL)),
        ]
        await stop.wait()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SHUTDOWN_SECONDS):
                await writer.close()
        for task in working:
            task.cancel()
        await recorder.flush(_SHUTDOWN_SECONDS)
        recording.cancel()


async def _repeat(step: Callable[[], Awaitable[None]], interval: float) -> None:
    while True:
        await step()
        await asyncio.sleep(max(interval, _SHORTEST_INTERVAL))
