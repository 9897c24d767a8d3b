"""Reads a trace of jobs from a CSV file. Every bad row is named."""

import csv
import datetime
import functools
import io
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from moorage import errors
from moorage.schema import durations, quantity, spelling

T = TypeVar("T")

GPU = "nvidia.com/gpu"
_NEEDED = ("submitted", "duration", "namespace")
_REQUESTS = {"gpus": GPU, "cpu": "cpu", "memory": "memory"}
COLUMNS = (*_NEEDED, *_REQUESTS, "pods", "priority", "time_limit", "name")
_MAX_BYTES, _MOST_FAULTS, _MOST_PODS, _LONGEST = 64 << 20, 20, 100_000, 2 * 366 * 86400
_NUMBER = re.compile(r"(\d{1,12}(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?", re.ASCII)
_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


class Job(NamedTuple):
    name: str
    namespace: str
    submitted: float
    """In seconds. After `read`, they count from the first job."""
    duration: float
    pods: int
    requests: Mapping[str, int]
    """Of one pod."""
    priority: int
    time_limit: float | None


class Trace(NamedTuple):
    jobs: Sequence[Job]
    unread: Sequence[str]
    """The columns that mean nothing here."""


def read(path: Path, renamed: Mapping[str, str], since: float | None, until: float | None) -> Trace:
    """`renamed` has the file's headings for some of `COLUMNS`. Raises UsageError."""
    text = _text(path)
    first = text.lstrip().partition("\n")[0]
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=max(",;\t", key=first.count), skipinitialspace=True)
    jobs, faults, sorts = list[Job](), list[str](), set[bool]()
    try:
        rows = filter(any, ([cell.strip() for cell in row] for row in reader))
        columns, unread = _columns(next(rows, []), renamed)
        for row in rows:
            try:
                if any(row[len(columns) :]):
                    raise ValueError(f"it has {len(row)} cells, and the heading has {len(columns)}")
                cells = {name: cell for name, cell in zip(columns, row, strict=False) if name and cell}
                job = _job(cells, f"line-{reader.line_num}")
                sorts.add(bool(_NUMBER.fullmatch(cells["submitted"])))
                jobs += [job] if (since or 0) <= job.submitted and (until is None or job.submitted < until) else []
            except ValueError as error:
                faults.append(f"{path}:{reader.line_num}: {error}")
    except (csv.Error, ValueError) as error:
        faults.append(f"{path}:{max(1, reader.line_num)}: {error}")
    if len(sorts) > 1:
        faults.append(f"{path}: submitted: some rows have dates and others seconds")
    if faults:
        more = [f"and {len(faults) - _MOST_FAULTS:,} more bad rows"] if len(faults) > _MOST_FAULTS else []
        raise errors.UsageError(*faults[:_MOST_FAULTS], *more)
    if not jobs:
        raise errors.UsageError(f"{path}: has no jobs{' between --since and --until' if sorts else ''}")
    jobs.sort(key=lambda each: each.submitted)
    # 36,526 is the year 2000, and 60,000 is 2064.
    if sorts == {True} and 36_526 <= jobs[0].submitted < jobs[-1].submitted < min(60_000, jobs[0].submitted + 800):
        raise errors.UsageError(f"{path}: submitted: these may be a spreadsheet's days; save dates, or seconds from 0")
    if jobs[-1].submitted - jobs[0].submitted > _LONGEST:
        raise errors.UsageError(f"{path}: {jobs[-1].name} is submitted more than two years after {jobs[0].name}")
    return Trace([each._replace(submitted=each.submitted - jobs[0].submitted) for each in jobs], unread)


def moment(text: str) -> float:
    """Seconds, or a date, which is in UTC unless it says otherwise."""
    if _NUMBER.fullmatch(text):
        return float(text)
    try:
        date = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("expected seconds, or a date such as 2026-11-30 14:05:00") from None
    return date.replace(tzinfo=date.tzinfo or datetime.UTC).timestamp()


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise errors.UsageError(f"{path}: larger than the limit of {_MAX_BYTES >> 20} MiB")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise errors.UsageError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise errors.UsageError(f"{path}: is not UTF-8 text; save it as CSV in UTF-8") from None


def _columns(headings: Sequence[str], renamed: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """What each column is, or nothing; and the headings of those that are nothing."""
    known = {_folded(each): each for each in COLUMNS if each not in renamed}
    known |= {_folded(heading): name for name, heading in renamed.items()}
    columns = [
        known.get(_folded(each)) or (each if re.fullmatch(r"[-a-z0-9.]+/[-\w.]+", each) else "") for each in headings
    ]
    for name in (*renamed, *_NEEDED):
        if name not in columns:
            heading = renamed.get(name, name)
            advice = spelling.suggestion(heading, headings) or f"; name yours with --column {name}=HEADING"
            raise ValueError(f"the first row should hold the headings, and has no {heading}{advice}")
    resources = [_REQUESTS.get(each, each) for each in columns if each]
    if twice := [each for each in resources if resources.count(each) > 1]:
        raise ValueError(f"two columns are both {twice[0]}")
    if not any(each in _REQUESTS or "/" in each for each in columns):
        raise ValueError("no column says what the jobs need; add gpus, cpu or memory, or use --column gpus=HEADING")
    return columns, [heading for heading, name in zip(headings, columns, strict=True) if heading and not name]


def _folded(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _job(cells: Mapping[str, str], line: str) -> Job:
    def cell(name: str, parse: Callable[[str], T]) -> T:
        if name not in cells:
            raise ValueError(f"{name}: is empty")
        try:
            return parse(cells[name])
        except ValueError as error:
            raise ValueError(f"{name}: {cells[name][:60]!r}: {error}") from None

    totals = {}
    for name in (each for each in cells if each in _REQUESTS or "/" in each):
        resource = _REQUESTS.get(name, name)
        totals[resource] = cell(name, _whole if "/" in resource else functools.partial(_amount, resource))
    devices = [amount for name, amount in totals.items() if "/" in name and amount]
    pods = cell("pods", _whole) if "pods" in cells else min(devices, default=1)
    if not any(totals.values()):
        raise ValueError("it needs nothing: give it gpus, cpu or memory")
    if not 0 < pods <= _MOST_PODS or any(amount % pods for amount in devices):
        raise ValueError(f"pods: its devices cannot be shared equally among {pods:,} pods (at most {_MOST_PODS:,})")
    return Job(
        name=cells.get("name", line),
        namespace=cell("namespace", _namespace),
        submitted=cell("submitted", moment),
        duration=cell("duration", _seconds),
        pods=pods,
        requests={name: -(-amount // pods) for name, amount in totals.items() if amount},
        priority=cell("priority", _priority) if "priority" in cells else 0,
        time_limit=cell("time_limit", _seconds) or None if "time_limit" in cells else None,
    )


def _seconds(text: str) -> float:
    if clock := re.fullmatch(r"(\d{1,5}):([0-5]\d):([0-5]\d)", text):
        seconds = float(3600 * int(clock[1]) + 60 * int(clock[2]) + int(clock[3]))
    else:
        try:
            seconds = float(text) if _NUMBER.fullmatch(text) else durations.parse(text)
        except ValueError:
            raise ValueError("expected seconds such as 5400.5, or 1h30m, or 1:30:00") from None
    if not 0 <= seconds <= _LONGEST:
        raise ValueError("must be from 0 to two years")
    return seconds


def _whole(text: str) -> int:
    """`1.000` may be a thousand."""
    if not _NUMBER.fullmatch(text) or text.endswith(".000") or not float(text).is_integer() or float(text) >= 2**31:
        raise ValueError("expected a whole number")
    return int(float(text))


def _priority(text: str) -> int:
    return -_whole(text[1:]) if text.startswith("-") else _whole(text)


def _amount(resource: str, text: str) -> int:
    amount = quantity.amount(resource, quantity.Quantity(text).nanos)
    if not 0 <= amount < 2**60:
        raise ValueError("is negative, or too large")
    if resource == "memory" and 0 < amount < 1 << 20:
        raise ValueError("would be bytes; give a unit, as in 16Gi")
    return amount


def _namespace(text: str) -> str:
    if not _NAMESPACE.fullmatch(text):
        raise ValueError("cannot name a namespace: use lower-case letters, digits and -")
    return text
