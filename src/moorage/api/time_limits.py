"""How long a workload may run: by its `activeDeadlineSeconds`, or by its owner's word in an annotation."""

import functools
from typing import NamedTuple

from moorage.schema import durations

ANNOTATION = "moorage/time-limit"


class TimeLimit(NamedTuple):
    seconds: float | None = None
    fault: str = ""


@functools.lru_cache(maxsize=1024)
def of(deadline: int, annotation: str) -> TimeLimit:
    """The shorter of the two. A deadline of 0 is none."""
    if not annotation:
        return TimeLimit(deadline or None)
    try:
        if (seconds := durations.parse(annotation.strip())) <= 0:
            raise ValueError("it must be more than 0")
    except ValueError as error:
        return TimeLimit(deadline or None, f"its annotation {ANNOTATION} cannot be read: {error}")
    return TimeLimit(min(seconds, deadline or seconds))
