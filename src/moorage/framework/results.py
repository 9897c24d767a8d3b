"""Checks each hook's result and brings its several allowed forms into one."""

import numbers
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from moorage.api import versions
from moorage.api.binding import Binding
from moorage.api.placement import Strategy
from moorage.framework import cycle as cycles
from moorage.framework import failures
from moorage.framework.bounds import UNLIMITED, Bounds, CheckedBounds
from moorage.framework.candidates import Candidate, Candidates, are_of
from moorage.framework.cycle import Cycle
from moorage.framework.outcomes import NO_OPINION, SKIP, Estimate, InvalidHookResult, Refusal, Skip
from moorage.framework.sharing import DEEPEST, Flavor, Hold, Preempt, Queue, Relocate, Victim
from moorage.state import arrays
from moorage.state.arrays import Ints

Numbers = npt.NDArray[Any]
MAX_SCORE = 100
_LONGEST_SECONDS = 10**10


def nothing(cycle: Cycle, result: object) -> None:
    if result is not None:
        raise _invalid(result, "None; raise Unschedulable to refuse")


def skip(cycle: Cycle, result: object) -> Skip | None:
    if result is None or result is SKIP:
        return result
    raise _invalid(result, "None or SKIP; raise Unschedulable to refuse")


def yes_or_no(result: object) -> bool:
    if not isinstance(result, bool | np.bool_ | None):
        raise _invalid(result, "True or False")
    return bool(result)


def queue(result: object) -> Queue:
    each = result
    for _ in range(DEEPEST):
        if not isinstance(each, Queue) or not isinstance(each.name, str) or not each.weight > 0:
            raise _invalid(result, "a Queue with a name, and a weight above 0")
        amounts = (*each.guaranteed.values(), *each.limit.values(), *each.lending_limit.values())
        if not all(type(amount) is int and amount >= 0 for amount in amounts) or not each.half_life >= 0:
            raise _invalid(result, "a Queue whose amounts are whole numbers from 0")
        if not all(isinstance(flavor, Flavor) for flavor in each.flavors):
            raise _invalid(result, "a Queue whose flavors are each a Flavor")
        if (each := each.parent) is None:
            assert isinstance(result, Queue)
            return result
    raise _invalid(result, f"a Queue in a tree of at most {DEEPEST} levels")


def contention(cycle: Cycle, result: object) -> Hold | Preempt | Relocate | None:
    if result is None or result is SKIP:
        return None
    if isinstance(result, Preempt):
        victims = tuple(result.victims)
        if victims and all(isinstance(each, Victim) for each in victims) and 0 < result.timeout < _LONGEST_SECONDS:
            return Preempt(victims, result.timeout)
        raise _invalid(result, "a Preempt with victims from trials.running, and a timeout above 0")
    if isinstance(result, Relocate):
        moves = [(binding, dict(targets)) for binding, targets in result.moves]
        are_moves = all(isinstance(binding, Binding) and _are_targets(cycle, targets) for binding, targets in moves)
        if moves and are_moves and _are_targets(cycle, result.targets):
            return Relocate(dict(result.targets), moves)
        raise _invalid(result, "a Relocate as trials.relocation gives it")
    if not isinstance(result, Hold):
        raise _invalid(result, "a Hold, a Preempt, a Relocate or SKIP")
    if not _are_targets(cycle, targets := dict(result.targets)):
        raise _invalid(targets, "a Hold with replicas by cluster name")
    return Hold(targets, failures.text(result.waits_for), None if result.again_in is None else float(result.again_in))


def _are_targets(cycle: Cycle, targets: Mapping[str, int]) -> bool:
    return all(name in cycle.fleet.rows and type(n) is int and 0 <= n <= UNLIMITED for name, n in targets.items())


def refusals(cycle: Cycle, result: Any) -> Sequence[Refusal | CheckedBounds]:
    if result is None or result is SKIP:
        return []
    if type(result) is list:
        found: list[Any] = result.copy()
    elif isinstance(result, Refusal):
        found = [result]
    elif isinstance(result, Mapping):
        return _refusals_by_name(cycle, result)
    elif isinstance(result, Iterable) and not isinstance(result, str | np.ndarray):
        found = list(result)
    else:
        found = [result]
    for at, refusal in enumerate(found):
        if isinstance(refusal, Bounds):
            found[at] = _bounds(cycle, refusal)
            continue
        if not isinstance(refusal, Refusal) or not isinstance(refusal.reason, str):
            raise _invalid(refusal, "Refusals, Bounds, reasons by cluster name, or None")
        _check_mask(cycle, refusal.clusters, "a Refusal whose clusters are")
    return found


def _check_mask(cycle: Cycle, mask: object, what: str) -> None:
    if not isinstance(mask, np.ndarray) or mask.dtype != bool or mask.shape != cycle.feasible.shape:
        raise _invalid(mask, f"{what} a boolean array of {len(cycle.fleet)}")


def raw_scores(cycle: Cycle, result: object) -> Numbers | None:
    if result is None or result is SKIP:
        return None
    return _column(cycle, result, absent=0, kinds="iuf", what="a number")


def normalized(cycle: Cycle, result: Any) -> Numbers:
    """The scores of the feasible clusters, spread back over the fleet."""
    values, count = np.asarray(result), np.count_nonzero(cycle.feasible)
    if values.shape != (count,) or values.dtype.kind not in "iuf":
        raise _invalid(result, f"{count} numbers, one for each score")
    column = np.zeros(len(cycle.fleet), values.dtype)
    column[cycle.feasible] = values
    return column


def final_scores(cycle: Cycle, column: Numbers) -> Ints:
    column = np.where(cycle.feasible, column, 0)
    # Written so that NaN fails too.
    if not (column.min() >= 0 and column.max() <= MAX_SCORE):
        row = int(np.argmin((column >= 0) & (column <= MAX_SCORE)))
        raise InvalidHookResult(
            f"gave {cycle.fleet.names[row]} {column[row]}; after normalizing a score is from 0 to 100"
        )
    return (np.rint(column) if column.dtype.kind == "f" else column).astype(np.int64, copy=False)


def estimate(cycle: Cycle, result: object) -> Estimate | None:
    if result is None or result is SKIP:
        return None
    given, limit, ceiling = result if isinstance(result, Estimate) else (result, None, None)
    column = _column(cycle, given, absent=NO_OPINION, kinds="iu", what="a whole number")
    if column.min() < NO_OPINION and (wrong := (cycle.feasible & (column < NO_OPINION)).nonzero()[0]).size:
        raise InvalidHookResult(
            f"gave {cycle.fleet.names[wrong[0]]} {column[wrong[0]]}; an estimate cannot be negative"
        )
    if column.dtype != np.int64:
        column = np.minimum(column.astype(np.float64), UNLIMITED).astype(np.int64)
    if not (ceiling is None or isinstance(ceiling, int)):
        ceiling = _column(cycle, ceiling, absent=NO_OPINION, kinds="iu", what="a whole number").astype(np.int64)
    return Estimate(column, limit, ceiling)


def selection(cycle: Cycle, result: Any) -> Candidates | None:
    if result is SKIP:
        return None
    if isinstance(result, Candidates) and are_of(result, cycle):
        if np.count_nonzero(result.mask) != len(result):
            raise InvalidHookResult("selected a cluster twice")
        return result
    if isinstance(result, str) or not isinstance(result, Iterable):
        raise _invalid(result, "some of the candidates, their names, or SKIP")
    names = [each.cluster.name if isinstance(each, Candidate) else each for each in result]
    chosen = Candidates(cycle, ranked=cycle.feasible).named(name for name in names if isinstance(name, str))
    if len(chosen) != len(names):
        raise _invalid(names, "candidates, each at most once")
    return chosen


def assignment(cycle: Cycle, result: object, selected: Candidates) -> dict[str, int] | None:
    if result is SKIP:
        return None
    if not isinstance(result, Mapping):
        raise _invalid(result, "replicas by cluster name, or SKIP")
    rows, mask, targets = cycle.fleet.rows, selected.mask, {}
    may_stay = cycle.binding.targets if cycle.fleet.karmada < versions.SCALE_DOWN_OVER_SELECTED else ()
    for name, replicas in result.items():
        if (name not in rows or not mask[rows[name]]) and name not in may_stay:
            raise InvalidHookResult(f"gave replicas to {reprlib.repr(name)}, which was not selected")
        if not (type(replicas) is int or isinstance(replicas, np.integer)) or not 0 <= replicas <= UNLIMITED:
            raise InvalidHookResult(f"gave {name} {reprlib.repr(replicas)} replicas")
        targets[str(name)] = int(replicas)
    _check_total(cycle, targets)
    if cycle.is_bounded and cycle.binding.is_counted and cycle.binding.replicas:
        _check_bounds(cycle, targets, selected)
    return targets


def _check_total(cycle: Cycle, targets: Mapping[str, int]) -> None:
    """A wrong total would start or delete pods that nobody asked to."""
    binding, total = cycle.binding, sum(targets.values())
    if not binding.is_counted:
        if total:
            raise InvalidHookResult("gave replicas to an object that has none; use 0 for each cluster")
        if not targets:
            raise InvalidHookResult("assigned no cluster")
    elif cycle.placement.strategy is not Strategy.DUPLICATED:
        if total != binding.replicas:
            raise InvalidHookResult(f"assigned {total} replicas of {binding.replicas}")
    elif binding.replicas and not total:
        raise InvalidHookResult("assigned no replicas")


def _check_bounds(cycle: Cycle, targets: Mapping[str, int], selected: Candidates) -> None:
    counts = cycles.column(cycle.fleet, targets)
    # What a cluster holds is its own room, so capacity matters only where it gets more.
    most = cycle.room if (counts > cycle.held).any() else cycle.most
    least = cycle.least * (selected.mask & (cycle.placement.strategy is not Strategy.DUPLICATED))
    for row in ((counts < least) | (counts > most)).nonzero()[0][:1]:
        bound = f"at least {least[row]}" if counts[row] < least[row] else f"at most {most[row]}"
        raise InvalidHookResult(f"gave {cycle.fleet.names[row]} {counts[row]} replicas; its bounds allow {bound}")


def _bounds(cycle: Cycle, given: Bounds) -> CheckedBounds:
    def column(values: object, absent: int) -> Ints:
        if values is None:
            return arrays.read_only(np.full(len(cycle.fleet), absent))
        checked = _column(cycle, values, absent=absent, kinds="iu", what="a whole number")
        if checked.min() < 0:
            raise InvalidHookResult(f"gave {cycle.fleet.names[int(checked.argmin())]} a bound of {checked.min()}")
        return arrays.read_only(np.minimum(checked.astype(np.float64), UNLIMITED).astype(np.int64))

    if not isinstance(given.reason, str):
        raise _invalid(given.reason, "Bounds whose reason is a text")
    least, most = column(given.least, 0), column(given.most, UNLIMITED)
    if not (cycle.binding.is_counted and cycle.binding.replicas):
        # No bound stands in the way of scaling to zero, or of an object that has no replicas.
        least, most = column(None, 0), column(None, UNLIMITED)
    stays = None
    if given.stays is not None:
        _check_mask(cycle, given.stays, "Bounds whose stays is")
        stays = arrays.read_only(given.stays & cycle.current)
    return CheckedBounds(given.reason, least, most, bool(given.within_capacity), stays)


def _refusals_by_name(cycle: Cycle, reasons: Mapping[Any, Any]) -> list[Refusal]:
    by_reason: dict[str, list[int]] = {}
    rows = cycle.fleet.rows
    for name, reason in reasons.items():
        if reason is None:
            continue
        if not isinstance(reason, str) or not reason:
            raise _invalid(reason, "None to accept a cluster, or the reason to refuse it")
        if name not in rows:
            raise InvalidHookResult(f"named {reprlib.repr(name)}, which is no cluster")
        by_reason.setdefault(reason, []).append(rows[name])
    found = []
    for reason, refused in by_reason.items():
        mask = np.zeros(len(rows), bool)
        mask[refused] = True
        found.append(Refusal(mask, reason))
    return found


def _column(cycle: Cycle, result: object, *, absent: int, kinds: str, what: str) -> Numbers:
    rows = cycle.fleet.rows
    if isinstance(result, Mapping):
        values: list[Any] = [absent] * len(rows)
        allowed = numbers.Real if "f" in kinds else numbers.Integral
        for name, value in result.items():
            if name not in rows:
                raise InvalidHookResult(f"named {reprlib.repr(name)}, which is no cluster")
            if value is None:
                continue
            if type(value) is not int and (isinstance(value, bool) or not isinstance(value, allowed)):
                raise _invalid(value, what)
            values[rows[name]] = value
        column = np.array(values)
    else:
        column = np.asarray(result)
    if column.shape != (len(rows),) or column.dtype.kind not in kinds:
        raise _invalid(result, f"{what} for each of the fleet's {len(rows)} clusters, as an array or by name")
    return column


def _invalid(result: object, wanted: str) -> InvalidHookResult:
    return InvalidHookResult(f"returned {reprlib.repr(result)}; expected {wanted}")
