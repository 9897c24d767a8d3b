"""Makes room for a binding by evicting others."""

import functools
import math
from typing import Annotated

import msgspec

from moorage import (
    SKIP,
    Args,
    Cycle,
    Duration,
    Handle,
    Hold,
    Namespaces,
    Plugin,
    Preempt,
    Relocate,
    Skip,
    Trials,
    Victim,
)
from moorage.plugins.preemption.guarantees import Guarantees
from moorage.plugins.preemption.search import Found, Search

_DAY = 86400
_LEAVING = "pods that are leaving"

Priority = Annotated[int, msgspec.Meta(ge=-(2**31), le=2**31 - 1)]


class Exempt(Args, frozen=True):
    """A binding is exempt if any part holds for it."""

    namespaces: tuple[str, ...] = ()
    priorities: tuple[Priority, ...] = ()
    priority_at_least: Priority | None = None
    priority_at_most: Priority | None = None

    def __post_init__(self) -> None:
        Namespaces(self.namespaces)

    def has(self, namespace: str, priority: int) -> bool:
        least, most = self.priority_at_least, self.priority_at_most
        return (
            namespace in Namespaces(self.namespaces)
            or priority in self.priorities
            or (least is not None and priority >= least)
            or (most is not None and priority <= most)
        )


class PreemptionArgs(Args, frozen=True):
    delay: Duration = msgspec.field(default_factory=lambda: Duration(30))
    """How long a binding waits for room before it evicts."""
    min_runtime: Duration = msgspec.field(default_factory=lambda: Duration(60))
    """How long a workload runs before it can be a victim."""
    drain_timeout: Duration = msgspec.field(default_factory=lambda: Duration(600))
    """How long victims may take to go."""
    before_growth: bool = False
    """Whether to evict even where a node pool could grow instead."""
    move_first: bool = True
    """Whether to try safe moves of services before any eviction."""
    never_preempt: Exempt = Exempt()
    never_victims: Exempt = Exempt()

    def __post_init__(self) -> None:
        times = {"delay": self.delay, "minRuntime": self.min_runtime}
        faults = [f"{key}: cannot be negative" for key, seconds in times.items() if seconds < 0]
        if not 0 < self.drain_timeout <= _DAY:
            faults.append("drainTimeout: must be more than 0, and at most 24h")
        if faults:
            raise ValueError("\n".join(faults))


class Preemption(Plugin):
    """Evicts lower priorities, and borrowers of a queue's guarantee, for a binding that then fits."""

    def __init__(self, args: PreemptionArgs, handle: Handle) -> None:
        self._args, self._handle = args, handle
        self._is_spared = functools.lru_cache(maxsize=65536)(args.never_victims.has)

    def pre_filter(self, cycle: Cycle) -> None:
        if self._args.before_growth:
            cycle.grow_last()

    def post_filter(self, cycle: Cycle, trials: Trials) -> Preempt | Relocate | Hold | Skip:
        binding, queues, args = cycle.binding, self._handle.queues(), self._args
        if not trials.may_evict or args.never_preempt.has(binding.namespace, binding.priority):
            return SKIP
        # A timestamp is cut to whole seconds.
        placed_by = queues.now() - args.min_runtime - 1 if args.min_runtime else math.inf
        if args.move_first and (moves := self._moves(cycle, trials, placed_by)):
            return moves
        guarantees = Guarantees(cycle, trials, queues)
        if not trials.priorities or (binding.priority <= trials.priorities[0] and not guarantees.may_reclaim):
            # The last that it waited for may have ended by itself. Keep the room until the summary shows that.
            targets = trials.place() if trials.claim else None
            return SKIP if targets is None else Hold(targets, _LEAVING)
        if outcome := self._outcome(cycle, trials, guarantees, placed_by):
            return outcome
        # Only as a last resort does a queue lose a workload that is partly within its guarantee.
        guarantees.straddles = guarantees.could_straddle
        if guarantees.straddles and (outcome := self._outcome(cycle, trials, guarantees, placed_by)):
            return outcome
        cycle.note("no preemption makes it fit")
        return SKIP

    def _moves(self, cycle: Cycle, trials: Trials, placed_by: float) -> Relocate | Hold | None:
        found = trials.relocation(
            lambda it: it.placed_at <= placed_by and not self._is_spared(it.namespace, it.priority)
        )
        if found is None or trials.place() is not None:
            return None
        if (delay := self._args.delay - self._handle.queues().waited(cycle.binding)) > 0:
            return Hold(found.targets, "room, and has services moved once its delay is over", delay)
        return found

    def _outcome(self, cycle: Cycle, trials: Trials, guarantees: Guarantees, placed_by: float) -> Preempt | Hold | None:
        args = self._args
        if found := self._search(cycle, trials, guarantees, placed_by):
            if not found.victims:
                return Hold(found.targets, _LEAVING)
            if (delay := args.delay - self._handle.queues().waited(cycle.binding)) > 0:
                return Hold(found.targets, "room, and preempts once its delay is over", delay)
            return Preempt(found.victims, args.drain_timeout)
        if args.min_runtime and (found := self._search(cycle, trials, guarantees, math.inf)) and found.victims:
            latest = max(each.placed_at for each in found.victims)
            return Hold(found.targets, "room, and preempts once its victims have run long enough", latest - placed_by)
        return None

    def _search(self, cycle: Cycle, trials: Trials, guarantees: Guarantees, placed_by: float) -> Found | None:
        """The lowest priority by itself first, which is usually enough, and is cheaper than any with a higher one."""
        outranked = cycle.binding.priority - 1

        def eligible(most: float, cluster: str) -> list[Victim]:
            return [
                each.part(each.spare or each.replicas)
                for each in trials.running(cluster)
                if each.priority <= most and each.is_evictable and each.placed_at <= placed_by
                if (each.priority <= outranked and not guarantees.is_fair) or guarantees.has_grounds(each)
                if not self._is_spared(each.namespace, each.priority)
            ]

        possible = [each for each in trials.priorities if each <= outranked or guarantees.may_reclaim]
        for most in dict.fromkeys((possible[-1 if guarantees.is_fair else 0], possible[-1])):
            if found := Search(
                cycle, trials, self._handle.queues(), guarantees, functools.partial(eligible, most)
            ).run():
                return found
        return None
