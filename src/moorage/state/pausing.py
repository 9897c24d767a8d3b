"""Keeps a long decision from holding the event loop, and with it the Lease.

A run that has had its time stops after its next piece of slow work. Its caller lets other tasks run and then decides
again, and that run finds here what the earlier ones worked out.
"""

import contextvars
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

from moorage.clock import Clock, Work

T = TypeVar("T")

RUN_SECONDS = 0.2
_WORK = 300


class Allowance(NamedTuple):
    clock: Clock
    work: Work
    began: float
    results: dict[Hashable, Any]
    """Shared by the runs of one decision."""
    pause: Callable[[], BaseException]

    def check(self) -> None:
        if self.clock.monotonic() - self.began > RUN_SECONDS:
            raise self.pause()


current = contextvars.ContextVar[Allowance | None]("allowance", default=None)


def once(key: Hashable, compute: Callable[[], T]) -> T:
    """`compute()`, which must depend on nothing but `key`. Outside a decision it never pauses."""
    allowance = current.get()
    if allowance is None:
        return compute()
    if key not in allowance.results:
        allowance.results[key] = compute()
        allowance.work.done += _WORK
        allowance.check()
    return allowance.results[key]  # type: ignore[no-any-return]
