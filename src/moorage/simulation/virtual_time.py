"""An event loop in which time passes only while every task waits, and then at once."""

import asyncio
import selectors
from collections.abc import Coroutine
from typing import Any, TypeVar

from moorage.clock import Clock

T = TypeVar("T")

EPOCH = 1_800_000_000.0


class _Skipping(selectors.DefaultSelector):
    elapsed = 0.0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is None:
            raise RuntimeError("every task waits, and no timer is set")
        self.elapsed += timeout
        return []


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._skipping = _Skipping()
        super().__init__(self._skipping)

    def time(self) -> float:
        return self._skipping.elapsed


class VirtualClock(Clock):
    """Of the loop that `run` runs."""

    def __init__(self, grain: float = 0.0) -> None:
        self._loop, self.grain = asyncio.get_running_loop(), grain
        if not isinstance(self._loop, _Loop):
            raise RuntimeError("a simulation has to be started by moorage.simulation.virtual_time.run")

    def now(self) -> float:
        return EPOCH + self._loop.time()

    def monotonic(self) -> float:
        return self._loop.time()


def run(story: Coroutine[Any, Any, T]) -> T:
    """Raises what the story raises, or else the first error of any timer or task."""
    errors: list[BaseException] = []
    with asyncio.Runner(loop_factory=_Loop) as runner:
        runner.get_loop().set_exception_handler(
            lambda _loop, about: errors.append(about.get("exception") or RuntimeError(about["message"]))
        )
        result = runner.run(story)
    if errors:
        raise errors[0]
    return result
