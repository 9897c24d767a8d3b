"""The extension points, in running order. The hooks and the keys of a profile's `plugins` follow from this table."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple


class Point(NamedTuple):
    name: str
    stage: Literal["queue", "decide", "commit"]
    parameters: tuple[str, ...] = ("cycle",)
    per_cluster: bool = False
    """Its hook takes one cluster, and has a `_fleet` form that takes all."""
    needed: bool = False
    companion: tuple[str, tuple[str, ...]] | None = None
    """An optional second hook, with its parameters."""

    @property
    def method(self) -> str:
        return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", self.name)


_WITH_TARGETS = ("cycle", "targets")
POINTS: Mapping[str, Point] = {
    point.name: point
    for point in (
        Point("queueSort", "queue", ("binding",), needed=True),
        Point("queueOf", "queue", ("namespace",), companion=("list_queues", ())),
        Point("recheck", "queue", ("binding",)),
        Point("preFilter", "decide"),
        Point("filter", "decide", per_cluster=True),
        Point("preScore", "decide"),
        Point("score", "decide", per_cluster=True, companion=("normalize", ("cycle", "scores"))),
        Point("estimate", "decide", per_cluster=True),
        Point("select", "decide", ("cycle", "candidates"), needed=True),
        Point("assign", "decide", ("cycle", "selected", "targets"), needed=True),
        Point("postFilter", "decide", ("cycle", "trials")),
        Point("reserve", "commit", _WITH_TARGETS, companion=("unreserve", _WITH_TARGETS)),
        Point("permit", "commit", _WITH_TARGETS),
        Point("preBind", "commit", _WITH_TARGETS),
        Point("bind", "commit", _WITH_TARGETS, needed=True),
        Point("postBind", "commit", _WITH_TARGETS),
    )
}


def _hooks(point: Point) -> dict[str, tuple[str | None, tuple[str, ...]]]:
    forms = {point.method: point.parameters}
    if point.per_cluster:
        forms = {point.method: (*point.parameters, "cluster"), f"{point.method}_fleet": point.parameters}
    companions = {point.companion[0]: (None, point.companion[1])} if point.companion else {}
    return {**{method: (point.name, parameters) for method, parameters in forms.items()}, **companions}


_OF_ITS_LIFE: dict[str, tuple[str | None, tuple[str, ...]]] = {"start": (None, ("handle",)), "close": (None, ())}
HOOKS = {method: hook for point in POINTS.values() for method, hook in _hooks(point).items()} | _OF_ITS_LIFE
"""Each method that a plugin may have, with the point that it serves by itself, if any, and its parameters."""
