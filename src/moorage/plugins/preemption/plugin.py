"""Makes room for a binding by evicting others."""

import math
from typing import Annotated

import msgspec

from moorage import (
    SKIP,
    Args,
    Binding,
    Cycle,
    Duration,
    Handle,
    Hold,
    Namespaces,
    Plugin,
    Preempt,
    Skip,
    Trials,
    Victim,
)
from moorage.plugins.preemption.guarantees import Guarantees
from moorage.plugins.preemption.search import Found, Search

Priority = Annotated[int, msgspec.Meta(ge=-(2**31), le=2**31 - 1)]


class Exempt(Args, frozen=True):
    """A binding is exempt if any part holds for it."""

    namespaces: tuple[str, ...] = ()
    priorities: tuple[Priority, ...] = ()
    priority_at_least: Priority | None = None
    priority_at_most: Priority | None = None

    def __post_init__(self) -> None:
        Namespaces(self.namespaces)

    def has_priority(self, priority: int) -> bool:
        least, most = self.priority_at_least, self.priority_at_most
        return (
            priority in self.priorities
            or (least is not None and priority >= least)
            or (most is not None and priority <= most)
        )

    def has(self, binding: Binding) -> bool:
        return self.has_priority(binding.priority) or binding.namespace in Namespaces(self.namespaces)


class PreemptionArgs(Args, frozen=True):
    delay: Duration = msgspec.field(default_factory=lambda: Duration(30))
    """How long a binding waits for room before it evicts."""
    min_runtime: Duration = msgspec.field(default_factory=lambda: Duration(60))
    """How long a workload runs before it can be a victim."""
    drain_timeout: Duration = msgspec.field(default_factory=lambda: Duration(600))
    """How long victims may take to go."""
    never_preempt: Exempt = Exempt()
    never_victims: Exempt = Exempt()

    def __post_init__(self) -> None:
        times = {"delay": self.delay, "minRuntime": self.min_runtime}
        faults = [f"{key}: cannot be negative" for key, seconds in times.items() if seconds < 0]
        if faults := faults + ["drainTimeout: must be more than 0"] * (self.drain_timeout <= 0):
            raise ValueError("\n".join(faults))


class Preemption(Plugin):
    """Evicts lower priorities, and borrowers of a queue's guarantee, for a binding that then fits."""

    def __init__(self, args: PreemptionArgs, handle: Handle) -> None:
        self._args, self._handle = args, handle
        self._is_spared: dict[tuple[str, int], bool] = {}

    def post_filter(self, cycle: Cycle, trials: Trials) -> Preempt | Hold | Skip:
        binding, queues, args, lowest = cycle.binding, self._handle.queues, self._args, trials.lowest_priority
        if not trials.may_evict or lowest is None or args.never_preempt.has(binding):
            return SKIP
        guarantees = Guarantees(queues, binding)
        if binding.priority <= lowest and not guarantees.reclaims:
            return SKIP
        # A timestamp is cut to whole seconds.
        placed_by = queues.now() - args.min_runtime - 1 if args.min_runtime else math.inf
        if found := self._search(cycle, trials, guarantees, placed_by):
            if not found.victims:
                return Hold(found.targets, "pods that are leaving")
            if (delay := args.delay - queues.waited(binding)) > 0:
                return Hold(found.targets, "room, and preempts once its delay is over", delay)
            return Preempt(found.victims, args.drain_timeout)
        if args.min_runtime and (found := self._search(cycle, trials, guarantees, math.inf)) and found.victims:
            latest = max(each.placed_at for each in found.victims)
            return Hold(found.targets, "room, and preempts once its victims have run long enough", latest - placed_by)
        cycle.note("no preemption makes it fit")
        return SKIP

    def _search(self, cycle: Cycle, trials: Trials, guarantees: Guarantees, placed_by: float) -> Found | None:
        preemptor = cycle.binding

        def is_eligible(victim: Victim) -> bool:
            binding = victim.binding
            if not victim.is_evictable or victim.placed_at > placed_by:
                return False
            if binding.priority >= preemptor.priority and victim.total.keys().isdisjoint(
                guarantees[binding.namespace].owes
            ):
                return False
            who = binding.namespace, binding.priority
            if who not in self._is_spared:
                self._is_spared[who] = self._args.never_victims.has(binding)
            return not self._is_spared[who]

        def eligible(cluster: str) -> list[Victim]:
            return list(filter(is_eligible, trials.running(cluster)))

        return Search(cycle, trials, self._handle.queues, guarantees, eligible).run()
