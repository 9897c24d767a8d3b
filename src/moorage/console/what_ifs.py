"""Runs what-ifs one at a time in a thread of their own, so that the other views go on meanwhile."""

import asyncio
import concurrent.futures
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from moorage import errors
from moorage.console.questions import Question

_KEPT, _KEPT_SECONDS = 4, 30.0
# A page that waits asks again every second. So nobody is waiting for one that has not been asked for in this time.
_ABANDONED_SECONDS = 10.0


Progress = Callable[[int, int], None]
Answer = Callable[[Question, Progress], str]
"""Gives HTML. It blocks, and raises UsageError for a question that names nothing."""


class _Abandoned(Exception):
    pass


@dataclass(slots=True)
class Job:
    asked_at: float = field(default_factory=time.monotonic)
    ended_at: float | None = None
    percent: int = 0
    html: str = ""
    faults: tuple[str, ...] = ()
    done: "asyncio.Future[None] | None" = None


class WhatIfs:
    def __init__(self, answer: Answer) -> None:
        self._answer, self._jobs = answer, dict[Question, Job]()
        self._thread, self._is_closed = concurrent.futures.ThreadPoolExecutor(1), False

    async def ask(self, question: Question, patience: float) -> Job:
        """The job as it stands after at most `patience` seconds."""
        job, now = self._jobs.pop(question, None), time.monotonic()
        if job is None or (
            job.ended_at is not None and (now - job.ended_at > _KEPT_SECONDS or not (job.html or job.faults))
        ):
            job = Job()
            job.done = asyncio.get_running_loop().run_in_executor(self._thread, self._run, question, job)
        job.asked_at = now
        self._jobs = dict(list(self._jobs.items())[1 - _KEPT :]) | {question: job}
        if job.done and not job.done.done():
            await asyncio.wait([job.done], timeout=patience)
        if job.done and job.done.done():
            job.done.result()
        return job

    def close(self) -> None:
        self._is_closed = True
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _run(self, question: Question, job: Job) -> None:
        def progress(done: int, total: int) -> None:
            if self._is_closed or time.monotonic() - job.asked_at > _ABANDONED_SECONDS:
                raise _Abandoned
            job.percent = 100 * done // max(1, total)

        try:
            progress(0, 1)
            job.html = self._answer(question, progress)
        except errors.UsageError as error:
            job.faults = tuple(map(str, error.args))
        except _Abandoned:
            pass
        finally:
            job.ended_at = time.monotonic()
