"""A move adds its replicas step by step. Other moves leave it the room for the rest, or none might ever arrive.

Nothing else minds that promise, so it never holds up a failover, a scale-up or a new workload.
"""

from collections.abc import Awaitable, Callable

from moorage.decision.decide import Decision
from moorage.decision.decider import Decider
from moorage.framework.run import Restriction
from moorage.state.division import surplus


async def kept(
    decision: Decision,
    within: Restriction,
    decider: Decider,
    decide_again: Callable[[Restriction], Awaitable[Decision]],
    *,
    may_wait: bool,
) -> Decision:
    """The decision of a move's goal, made again if other moves are going to the same clusters."""
    binding = decision.binding
    if decision.failure or not (binding.is_counted and decision.attempts[-1].cycle.minds_capacity):
        return decision
    promised = decider.state.goals.promised(but=binding.key)
    if promised.keys().isdisjoint(surplus(decision.targets or {}, binding.targets)):
        return decision
    beside = await decide_again(within._replace(promised=promised))
    is_whole = sum(binding.targets.values()) >= binding.replicas and not binding.evicting
    # Not the first decision, since capacity may have been taken while the second waited for an answer.
    return await decide_again(within) if beside.failure and not (may_wait and is_whole) else beside
