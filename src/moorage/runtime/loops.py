"""Runs an event loop so that a plugin can neither end it early nor keep the process from ending."""

import asyncio
import concurrent.futures
import contextlib
import os
import sys
import threading
from collections.abc import Callable, Collection, Coroutine, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

_GRACE_SECONDS = 2.0


@contextlib.contextmanager
def runner(loop_factory: Callable[[], asyncio.AbstractEventLoop] = asyncio.new_event_loop) -> Iterator[asyncio.Runner]:
    with asyncio.Runner(loop_factory=loop_factory) as running:
        threads = concurrent.futures.ThreadPoolExecutor()
        running.get_loop().set_default_executor(threads)
        try:
            yield running
        finally:
            # Closing a runner waits for its executor, where a hook that overran its time may be stuck for good.
            threads.shutdown(wait=False, cancel_futures=True)
            running.get_loop().set_default_executor(concurrent.futures.ThreadPoolExecutor())


def run(running: asyncio.Runner, work: Coroutine[Any, Any, T]) -> T:
    """`sys.exit` in any task stops the loop. It is resumed, so that whoever awaits that task gets the exception."""
    task: asyncio.Task[None] | None = None
    # Not the task's result: Python 3.11's runner makes a repr of that, which for a large plan takes gigabytes.
    results: list[T] = []

    async def start_or_resume() -> None:
        nonlocal task
        if task:
            await task
        else:
            task = asyncio.current_task()  # The runner's own, which Ctrl-C cancels.
            results.append(await work)

    while True:
        try:
            running.run(start_or_resume())
            return results.pop()
        except (SystemExit, KeyboardInterrupt) as error:
            if not task or task.done() or (isinstance(error, KeyboardInterrupt) and task.cancelling()):
                raise


def exit_despite(threads: Collection[threading.Thread], status: int) -> None:
    """Python waits for all threads before it exits. These get only a moment."""

    def end() -> None:
        if stuck := [each.name for each in threads if each.is_alive()]:
            print(f"Exiting without waiting for the thread(s) {', '.join(stuck)}", file=sys.stderr, flush=True)
            os._exit(status)

    timer = threading.Timer(_GRACE_SECONDS, end)
    timer.daemon = True
    timer.start()
