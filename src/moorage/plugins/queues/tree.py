"""From the written queues to a tree of `Queue`s, and the faults that only the whole tree shows."""

import collections
import difflib
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from moorage import Flavor, Quantity, Queue

DEFAULT = "default"
_DEEPEST = 8

_Quantities = Mapping[str, Quantity]


class Written(Protocol):
    """A `QueueArgs`."""

    @property
    def name(self) -> str: ...

    @property
    def parent(self) -> str: ...

    @property
    def namespaces(self) -> Sequence[str]: ...

    @property
    def weight(self) -> float: ...

    @property
    def order(self) -> str: ...

    @property
    def quantities(self) -> Mapping[str, _Quantities]: ...


def build(written: Sequence[Written], like: Queue, flavors: Mapping[str, Flavor]) -> dict[str, Queue]:
    """By name, and otherwise as `like`. A parent's own namespaces get a queue of their own under it."""
    guaranteed, parents, built = _guarantees(written), {each.parent for each in written}, dict[str, Queue]()
    for each in _top_down(written):
        built[each.name] = queue = like._replace(
            name=each.name,
            parent=built.get(each.parent),
            guaranteed=_amounts(guaranteed[each.name], flavors),
            limit=_amounts(each.quantities["limit"], flavors),
            lending_limit=_amounts(each.quantities["lendingLimit"], flavors),
            weight=each.weight,
            is_strict=each.order == "Strict",
        )
        if each.name in parents and (each.namespaces or each.name == DEFAULT):
            built[own(each.name)] = like._replace(name=own(each.name), parent=queue, is_strict=queue.is_strict)
    return built


def own(name: str) -> str:
    return f"{name}/own"


def faults(written: Sequence[Written]) -> Iterator[str]:
    by_name, parents = {each.name: each for each in written}, {each.parent for each in written}
    is_sound = True
    for at, each in enumerate(written):
        if not (each.namespaces or each.name == DEFAULT or each.name in parents):
            yield f"queues.{at}.namespaces: is needed, but for a parent and the queue named {DEFAULT}"
        if each.order == "Strict" and not each.namespaces and each.name != DEFAULT and each.name in parents:
            yield f"queues.{at}.order: does nothing in a queue without namespaces; set it in those under it"
        if fault := _fault_of_parent(each, by_name):
            is_sound = False
            yield f"queues.{at}.parent: {fault}"
    if is_sound:
        yield from _faults_of_amounts(written)


def _fault_of_parent(queue: Written, by_name: Mapping[str, Written]) -> str:
    if queue.parent and queue.parent not in by_name:
        close = difflib.get_close_matches(queue.parent, by_name.keys() - {queue.name}, 1)
        return f"no queue is named {queue.parent!r}" + (f"; did you mean {close[0]}?" if close else "")
    path = [queue]
    while (above := by_name.get(path[-1].parent)) and len(path) <= _DEEPEST:
        if above is queue:
            return f"it goes round in a circle: {', '.join(each.name for each in (*path, queue))}"
        path.append(above)
    return f"a tree may have at most {_DEEPEST} levels" if len(path) > _DEEPEST else ""


def _faults_of_amounts(written: Sequence[Written]) -> Iterator[str]:
    guaranteed = _guarantees(written)
    for at, each in enumerate(written):
        given, total = each.quantities, guaranteed[each.name]
        for key in ("guaranteed", "limit"):
            for name, amount in given[key].items():
                if name in total and total[name].nanos > amount.nanos:
                    yield f"queues.{at}.{key}: {amount} {name} is less than the {total[name]} guaranteed under it"
        for name, amount in given["lendingLimit"].items():
            if name not in total or amount.nanos > total[name].nanos:
                yield f"queues.{at}.lendingLimit: {amount} {name} is more than it is guaranteed"


def _guarantees(written: Sequence[Written]) -> dict[str, dict[str, Quantity]]:
    """A parent is guaranteed at least the sum of its children's."""
    below, found = collections.defaultdict[str, collections.Counter[str]](collections.Counter), {}
    for each in reversed(_top_down(written)):
        millis = below[each.name]
        for name, amount in each.quantities["guaranteed"].items():
            millis[name] = max(millis[name], amount.milli)
        below[each.parent].update(millis)
        found[each.name] = {name: Quantity(f"{n}m" if n % 1000 else str(n // 1000)) for name, n in millis.items()}
    return found


def _top_down(written: Sequence[Written]) -> list[Written]:
    children = collections.defaultdict[str, list[Written]](list)
    for each in written:
        children[each.parent].append(each)
    ordered = list(children[""])
    for each in ordered:
        ordered += children[each.name]
    return ordered


def _amounts(quantities: _Quantities, flavors: Mapping[str, Flavor]) -> dict[str, int]:
    named = ((flavors.get(name, Flavor(name, name)), each) for name, each in quantities.items())
    return {flavor.name: each.milli if flavor.resource == "cpu" else each.units for flavor, each in named}
