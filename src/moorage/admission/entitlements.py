"""What the guarantees and limits along a queue's path mean for some further use."""

from collections.abc import Callable, Collection, Iterator

from moorage.api.resources import is_device
from moorage.framework.sharing import DEEPEST, Amounts, Excess, Owed, Queue

UseOf = Callable[[Queue], Amounts]
OWN, BORROWS = 0, DEEPEST + 1
"""The best tier and the worst."""


def owed(queue: Queue, use_of: UseOf, charge: Amounts, short: Collection[str] = ()) -> Owed | None:
    for each in queue.path:
        if each.guaranteed and (names := _covered(each, use_of(each), charge, short)):
            return Owed(each, names)
    return None


def tier(queue: Queue, use_of: UseOf, charge: Amounts) -> int:
    """Lower goes first. A guarantee that lies deeper in the tree is shared by fewer, who therefore get it first."""
    if (found := owed(queue, use_of, charge)) is None:
        return BORROWS
    return OWN if found.queue is queue else BORROWS - len(found.queue.path)


def _covered(queue: Queue, use: Amounts, charge: Amounts, short: Collection[str]) -> Collection[str]:
    """A guarantee of GPUs also covers the CPUs beside them, unless it names fewer CPUs and those are short."""
    short = short or [name for name in charge if is_device(name)] or charge
    names = []
    for name, amount in queue.guaranteed.items():
        if name in charge:
            if use.get(name, 0) + charge[name] <= amount:
                names.append(name)
            elif queue.resource_of(name) in short:
                return ()
    has_device = any(is_device(queue.resource_of(name)) for name in names)
    return names if has_device or not any(map(is_device, short)) else ()


def over_limits(queue: Queue, use_of: UseOf, more: Amounts) -> Iterator[Excess]:
    """What does not grow is never over a limit, so a lowered one stops nothing that runs."""
    for each in queue.path:
        if each.limit:
            use = use_of(each)
            beyond = {
                name: use.get(name, 0) + more[name] - n for name, n in each.limit.items() if more.get(name, 0) > 0
            }
            if amounts := {name: amount for name, amount in beyond.items() if amount > 0}:
                yield Excess(each, amounts)


def is_over_a_limit(queue: Queue, use_of: UseOf, more: Amounts) -> bool:
    return any(over_limits(queue, use_of, more))
