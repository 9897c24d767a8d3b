"""A SparkApplication's driver and executors, with the memory that Spark adds to each."""

import math
import re
from fractions import Fraction

from moorage.api.counting import pods
from moorage.api.counting.pods import Way
from moorage.api.counting.reading import Field, Reading, Unreadable, component
from moorage.schema import quantity
from moorage.schema.trees import Object

_JAVA_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{0,9})?)(b|[kmgtp]b?)", re.IGNORECASE)
_LEAST_OVERHEAD = Fraction(384 << 20)


def read(body: Field, _way: Way) -> Reading:
    spec = body["spec"]
    if not (language := spec["type"].text().lower()):
        raise Unreadable(spec["type"].fault("is required"))
    share = Fraction(str(spec["memoryOverheadFactor"].number(0.1 if language in ("java", "scala") else 0.4)))
    executors = spec["executor"]["instances"].count(1)
    if (dynamic := spec["dynamicAllocation"])["enabled"].checked(bool | None):
        executors = max(executors, dynamic["initialExecutors"].count(1), dynamic["minExecutors"].count(1))
    counts = {"driver": 1, "executor": executors}
    return Reading(components=[component(role, count, _needs(spec[role], share)) for role, count in counts.items()])


def _needs(role: Field, overhead_share: Fraction) -> Object:
    heap = _bytes(role["memory"]) if role["memory"] else Fraction(1 << 30)
    overhead = _bytes(role["memoryOverhead"]) if role["memoryOverhead"] else max(heap * overhead_share, _LEAST_OVERHEAD)
    memory = heap + overhead
    requests = {
        "cpu": str(role["cores"].quantity() or 1),
        "memory": f"{math.ceil(memory * 1000)}m" if memory % 1 else quantity.canonical("memory", int(memory)),
    }
    if (name := role["gpu"]["name"].text()) and (count := role["gpu"]["quantity"].count(0)):
        requests[name] = str(count)
    return pods.constraints(role) | {"resourceRequest": requests}


def _bytes(size: Field) -> Fraction:
    if not (match := _JAVA_SIZE.fullmatch(str(size.value))):
        raise Unreadable(size.fault("must be a size with one of Java's units, such as 512m or 2g"))
    return Fraction(match[1]) * (1 << 10 * "bkmgtp".index(match[2][0].lower()))
