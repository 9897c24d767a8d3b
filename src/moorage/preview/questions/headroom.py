"""How far each workload can grow alone, and how far all can grow together. Real decisions prove each figure."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from moorage.api import jobs
from moorage.api.binding import Key
from moorage.framework.failures import Failure
from moorage.preview.plan import loads
from moorage.preview.plan.loads import Load, Running
from moorage.preview.plan.results import Plan
from moorage.preview.plan.rounds import Progress, Round
from moorage.preview.plan.scenario import Scenario
from moorage.preview.plan.state import Entry
from moorage.state import supposed

_MOST_REPLICAS = 2**31 - 1
Obstacle = Callable[[int], Awaitable[str]]
"""What stands in the way of a size; nothing if it fits."""


class WorkloadRoom(NamedTuple):
    binding: Key
    replicas: int
    most: int
    limit: str


class Headroom(NamedTuple):
    workloads: Sequence[WorkloadRoom]
    """Those with the least room to grow come first."""
    percent: int
    limit: str


async def find(plan: Plan, settled: Round, progress: Progress) -> Headroom | None:
    """Of the workloads that have a replica count and are placed. None if there are none."""
    placed = (settled.entries[each.binding.key] for each in plan.outcomes if each.report and not each.failure)
    entries = [each for each in placed if _can_grow(each)]
    if not entries:
        return None
    by_name, rooms = {load.cluster.name: load for load in plan.loads if not load.out}, []
    for done, entry in enumerate(entries):
        progress(done, len(entries))
        rooms.append(await _alone(entry, settled, by_name))
    rooms.sort(key=lambda each: (each.most / each.replicas, each.binding))
    return Headroom(rooms, *await _together(entries, settled, by_name, rooms[0]))


def _can_grow(entry: Entry) -> bool:
    binding = entry.binding
    return binding.is_counted and binding.replicas > 0 and bool(binding.targets) and not jobs.is_finished(binding)


async def _alone(entry: Entry, settled: Round, by_name: Mapping[str, Load]) -> WorkloadRoom:
    binding, decider = settled.decider.as_seen(entry.binding), settled.decider
    now, fleet = Running(binding, binding.targets, entry.copies), decider.clusters.current()
    room = fleet.capacity.replicas(binding.requirements, models="CustomizedClusterResourceModeling" in decider.gates)
    held = [(count, int(room[fleet.rows[name]])) for name, count in binding.targets.items() if name in fleet.rows]
    in_proportion = min((binding.replicas * (count + more) // count for count, more in held if count), default=0)
    guesses = [in_proportion, binding.replicas + sum(more for _, more in held)]

    async def obstacle(replicas: int) -> str:
        decision = await decider.decide(grown := replace(binding, replicas=replicas))
        if replicas == binding.replicas + 1 and decision.attempts:
            guesses.insert(0, binding.replicas + int(room[decision.attempts[-1].cycle.feasible].sum()))
        if decision.failure or decision.targets is None:
            return _cause(decision.failure)
        if settled.quotas.limits(binding) and settled.quotas.refusal(grown, decision.targets):
            return "quota"
        changes = loads.pod_changes(now, Running(grown, decision.targets, entry.copies), decider.clusters.clusters)
        return _overload(
            by_name[name].shifted(supposed.net_demand(*pods), {}) for name, *pods in changes if name in by_name
        )

    slots = sum(
        max(0, each.usage["pods"].capacity + each.usage["pods"].obtainable)
        for each in by_name.values()
        if "pods" in each.usage
    )
    most, limit = await _largest(obstacle, binding.replicas, min(binding.replicas + slots, _MOST_REPLICAS), guesses)
    return WorkloadRoom(binding.key, binding.replicas, most, limit)


async def _together(
    entries: Sequence[Entry], settled: Round, by_name: Mapping[str, Load], tightest: WorkloadRoom
) -> tuple[int, str]:
    async def obstacle(percent: int) -> str:
        counts = {
            each.binding.key: min(-(-each.binding.replicas * (100 + percent) // 100), _MOST_REPLICAS)
            for each in entries
        }
        grown = settled.fork()
        outcomes = await grown.decide(grown.suppose(Scenario(replicas=counts), counts))
        if failed := next((each for each in outcomes.values() if each.failure), None):
            return f"{_cause(failed.failure)} for {failed.binding.key}"
        return _overload(by_name[name].shifted(shift, {}) for name, shift in grown.shifts.items() if name in by_name)

    most, limit = await _largest(
        obstacle, 0, 100 * (tightest.most - tightest.replicas) // tightest.replicas, [], tolerance=50
    )
    return most, limit or (f"{tightest.limit} for {tightest.binding}" if tightest.limit else "")


async def _largest(
    obstacle: Obstacle, fitting: int, most: int, guesses: list[int], *, tolerance: int = _MOST_REPLICAS
) -> tuple[int, str]:
    """The largest size up to `most` that fits, to within one part in `tolerance`, and what stops the next."""
    too_large, limit, size = most + 2, "", fitting + 1
    while too_large - fitting > 1 + fitting // tolerance:
        if found := await obstacle(size):
            too_large, limit = size, found
        else:
            fitting = size
        likely = (each + more for each in guesses for more in (0, 1) if fitting < each + more < too_large)
        # Doubling first keeps a far bound from costing many steps.
        size = min(next(likely, min(2 * fitting + 8, (fitting + too_large) // 2)), _MOST_REPLICAS)
        if size <= fitting:
            break
    return fitting, limit


def _cause(failure: Failure | None) -> str:
    if failure and failure.shortage and failure.shortage.best:
        return " and ".join(failure.shortage.resources)
    return failure.reason if failure else "the policy"


def _overload(after: Iterable[Load]) -> str:
    for load in after:
        if not load.usage:
            return f"{load.cluster.name} reports no capacity"
        if load.overloaded:
            return f"{load.overloaded[0]} on {load.cluster.name}"
    return ""
