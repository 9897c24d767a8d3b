"""What a replay came to. These structs are the format of `moorage simulate -o json`."""

import collections
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

import msgspec
import numpy as np

from moorage.api.resources import main_resource
from moorage.schema import quantity
from moorage.simulation.replay.playing import Story

_POINTS = 240
NO_QUEUE = "(no queue)"


class _Part(msgspec.Struct, kw_only=True, rename="camel"):
    pass


class Figures(_Part, kw_only=True):
    """Of some jobs. A wait lasts from submission to the first start, in seconds."""

    name: str
    jobs: int
    unfinished: int
    median_wait: float | None
    wait_p95: float | None
    longest_wait: float | None
    hours: float
    """Of the resource, lost work included."""
    evictions: int
    lost_hours: float


class Series(_Part, kw_only=True):
    queue: str
    used: list[float]
    waiting: list[float]
    """Both are of the resource, as means over equal steps."""


class JobResult(_Part, kw_only=True):
    name: str
    queue: str
    submitted: float
    started: float | None
    finished: float | None
    evictions: int
    why_unfinished: str | None


class Run(_Part, kw_only=True):
    settings: str
    seconds: float
    """Until the last job ended."""
    busy: float | None
    """The share of the resource that ran jobs, while there was work for all of it."""
    overall: Figures
    queues: list[Figures]
    """A parent's include those under it."""
    sizes: list[Figures]
    priorities: list[Figures]
    series: list[Series]
    jobs: list[JobResult]


class Simulation(_Part, kw_only=True):
    api_version: Literal["moorage/v1alpha1"]
    kind: Literal["Simulation"]
    trace: str
    resource: str
    """What use is measured in: the device that most jobs need, or else cores."""
    capacity: float
    grain: float
    """A preemption that becomes possible later may be noticed so many seconds late."""
    step: float
    """Of the series, in seconds. They end a little after the last submission."""
    runs: list[Run]
    """With `--against`, that one is the second."""


def resource_of(requests: Iterable[Iterable[str]]) -> str:
    counts = collections.Counter(map(main_resource, requests))
    return max(counts, key=lambda name: (name != "cpu", counts[name]))


def step_of(runs: Iterable[Sequence[Story]]) -> float:
    """A few long jobs must not squeeze the trace itself into a corner of the plot."""
    stories = [each for run in runs for each in run]
    last_submitted, ends = max(each.job.submitted for each in stories), [it[1] for each in stories for it in each.runs]
    return max(1.0, 1.1 * last_submitted, float(np.percentile(ends, 95)) if ends else 0) / _POINTS


def of(settings: str, stories: Sequence[Story], resource: str, capacity: float, step: float) -> Run:
    def size(story: Story) -> float:
        return story.job.pods * story.job.requests.get(resource, 0) / quantity.unit(resource)

    def grouped(names: Callable[[Story], Iterable[tuple[object, str]]]) -> list[Figures]:
        groups = collections.defaultdict[tuple[object, str], list[Story]](list)
        for each in stories:
            for name in names(each):
                groups[name].append(each)
        return [_figures(name, groups[order, name], size) for order, name in sorted(groups)]

    end = max([each.job.submitted for each in stories] + [it[1] for each in stories for it in each.runs])
    by_top = collections.defaultdict[str, list[Story]](list)
    for each in stories:
        by_top[each.queue.path[-1].name or NO_QUEUE].append(each)
    return Run(
        settings=settings,
        seconds=round(end, 1),
        busy=_busy(stories, size, capacity),
        overall=_figures("(all)", stories, size),
        queues=grouped(
            lambda it: ((tuple(q.name for q in up.path[::-1]), up.name or NO_QUEUE) for up in it.queue.path)
        ),
        sizes=grouped(lambda it: [_size_class(size(it))]),
        priorities=grouped(lambda it: [(-it.job.priority, str(it.job.priority))]),
        series=[_series(name, each, size, step) for name, each in sorted(by_top.items())],
        jobs=list(map(_result, stories)),
    )


def _size_class(size: float) -> tuple[float, str]:
    least = 1 << max(0, int(size).bit_length() - 1)
    return (0, "under 1") if size < 1 else (least, "1" if least == 1 else f"{least} to {2 * least - 1}")


def _lost(story: Story) -> Sequence[tuple[float, float]]:
    return story.runs[:-1] if story.is_finished else story.runs


def _figures(name: str, stories: Sequence[Story], size: Callable[[Story], float]) -> Figures:
    waits = sorted(each.runs[0][0] - each.job.submitted for each in stories if each.runs)
    median, p95, longest = (round(waits[int(part * (len(waits) - 1))], 1) if waits else None for part in (0.5, 0.95, 1))
    return Figures(
        name=name,
        jobs=len(stories),
        unfinished=sum(not each.is_finished for each in stories),
        median_wait=median,
        wait_p95=p95,
        longest_wait=longest,
        hours=round(sum(size(each) * (end - start) for each in stories for start, end in each.runs) / 3600, 6),
        evictions=sum(len(_lost(each)) for each in stories),
        lost_hours=round(sum(size(each) * (end - start) for each in stories for start, end in _lost(each)) / 3600, 6),
    )


def _busy(stories: Sequence[Story], size: Callable[[Story], float], capacity: float) -> float | None:
    """A job that never finishes is no work that could have been done."""
    changes: list[tuple[float, float, float]] = []
    for each in stories:
        changes += [(at, 0, sign * size(each)) for run in each.runs for at, sign in zip(run, (1, -1), strict=True)]
        if each.is_finished:
            changes += [(each.job.submitted, size(each), 0), (each.runs[-1][1], -size(each), 0)]
    if not changes or not capacity:
        return None
    times, wanted, running = np.array(sorted(changes)).T
    seconds = np.diff(times) * (wanted.cumsum()[:-1] >= capacity)
    return round(float(seconds @ running.cumsum()[:-1] / seconds.sum() / capacity), 4) if seconds.sum() else None


def _series(name: str, stories: Sequence[Story], size: Callable[[Story], float], step: float) -> Series:
    edges, used, present = np.arange(_POINTS + 1) * step, np.zeros(_POINTS), np.zeros(_POINTS)
    for each in stories:
        for start, end in each.runs:
            used += size(each) * np.diff(edges.clip(start, end)) / step
        gone = each.runs[-1][1] if each.is_finished else np.inf
        present += size(each) * np.diff(edges.clip(each.job.submitted, gone)) / step
    return Series(queue=name, used=used.round(2).tolist(), waiting=(present - used).clip(0).round(2).tolist())


def _result(story: Story) -> JobResult:
    return JobResult(
        name=story.job.name,
        queue=story.queue.name or NO_QUEUE,
        submitted=round(story.job.submitted, 3),
        started=round(story.runs[0][0], 3) if story.runs else None,
        finished=round(story.runs[-1][1], 3) if story.is_finished else None,
        evictions=len(_lost(story)),
        why_unfinished=story.why or None,
    )
