"""One round: each strategy looks at every binding, and what it proposes is made within the limits.

Looking may wait for estimators, so many bindings are looked at together.
"""

import asyncio
import time
from collections.abc import Collection, Iterator, Sequence

import structlog

from moorage.api import move as records
from moorage.api.binding import Key
from moorage.descheduler.acting import Actor
from moorage.descheduler.proposals import Proposal
from moorage.descheduler.strategies import Strategy
from moorage.descheduler.strategies.optimize import Optimize
from moorage.descheduler.strategies.unschedulable_replicas import UnschedulableReplicas
from moorage.moves.held import Reason

_LOOKS_AT_ONCE = 16
_BINDINGS_AT_A_STRETCH = 2000


class Rounds:
    def __init__(self, actor: Actor, strategies: Sequence[Strategy]) -> None:
        self._actor, self._strategies = actor, strategies
        self._stored = actor.predictor.decider.bindings.stored
        self._asked: dict[Key, Strategy] = {}

    async def run_one(self) -> None:
        began, actor = time.monotonic(), self._actor
        actor.begin_round()
        for strategy in self._strategies:
            strategy.forget_all_but(self._stored)
            if isinstance(strategy, Optimize):
                await self._prepare(strategy)
            proposals = await self._survey(strategy)
            # Whoever has waited longest goes first, so that a full round starves no one.
            for proposal in sorted(
                proposals, key=lambda each: (actor.limits.last_move(each.binding.key), each.binding.key)
            ):
                with actor.contained(strategy, proposal.binding):
                    await self._make(strategy, proposal)
        actor.metrics.round_seconds.set(time.monotonic() - began)
        actor.metrics.rounds.inc()

    async def leave_failed_growth(self, clusters: Collection[str]) -> None:
        """Between rounds. There is no cool-down: the pool rests, so the replicas cannot come straight back."""
        actor, predictor = self._actor, self._actor.predictor
        for strategy in (each for each in self._strategies if clusters and isinstance(each, UnschedulableReplicas)):
            strategy.forget_all_but(self._stored)
            for key in [key for key, each in self._stored.items() if any(name in each.targets for name in clusters)]:
                if (binding := self._stored.get(key)) and binding.namespace and strategy.concerns(binding, predictor):
                    with actor.contained(strategy, binding):
                        actor.exclusions.require_included(binding.resource)
                        proposal = await strategy.propose(binding, predictor)
                        if proposal and any(name in proposal.taken for name in clusters):
                            await self._make(strategy, proposal, is_urgent=not proposal.evicted)

    async def follow_requests(self) -> None:
        """Between rounds: where the scheduler has passed a request over, hand the workload over in its place."""
        for key, strategy in list(self._asked.items()):
            binding = self._stored.get(key)
            if binding and records.request(binding):
                continue
            self._asked.pop(key, None)
            if binding and records.passed_over(binding):
                self._actor.limits.look_at_moves(self._actor.clock.now())
                with self._actor.contained(strategy, binding):
                    await self._actor.move(strategy, binding)

    async def _prepare(self, strategy: Optimize) -> None:
        try:
            await strategy.prepare(self._actor.predictor)
        except Exception:  # The other strategies have to go on.
            self._actor.metrics.held.labels(strategy.name, Reason.ERROR).inc()
            structlog.get_logger().exception("The search raised an unexpected error", strategy=strategy.name)

    async def _survey(self, strategy: Strategy) -> list[Proposal]:
        actor, concerned, proposals = self._actor, list[Key](), list[Proposal]()
        predictor = actor.predictor.after_moves()
        for count, binding in enumerate(list(self._stored.values()), 1):
            if binding.namespace and binding.key not in actor.moved and strategy.concerns(binding, predictor):
                concerned.append(binding.key)
            if count % _BINDINGS_AT_A_STRETCH == 0:
                await asyncio.sleep(0)

        async def look(keys: Iterator[Key]) -> None:
            for key in keys:
                queue.depth.dec()
                queue.began(key, ready_since=queued_at)
                if (binding := self._stored.get(key)) and strategy.concerns(binding, predictor):
                    with actor.contained(strategy, binding):
                        actor.exclusions.require_included(binding.resource)
                        if proposal := await strategy.propose(binding, predictor):
                            proposals.append(proposal)
                queue.ended(key)
                await asyncio.sleep(0)  # A prediction may never await, and the Lease has to be renewed.

        queue, queued_at = actor.metrics.queue, time.monotonic()
        queue.adds.inc(len(concerned))
        queue.depth.set(len(concerned))
        waiting = iter(concerned)
        await asyncio.gather(*(look(waiting) for _ in range(_LOOKS_AT_ONCE)))
        return proposals

    async def _make(self, strategy: Strategy, proposal: Proposal, *, is_urgent: bool = False) -> None:
        actor, binding = self._actor, proposal.binding
        running = strategy.moves_running_replicas or bool(proposal.evicted)
        if not is_urgent:
            actor.limits.require_rested(binding, actor.clock.now(), moves_running_replicas=running)
        await (actor.move(strategy, binding) if running else actor.reduce(strategy, proposal))
        if proposal.request:
            self._asked[binding.key] = strategy
