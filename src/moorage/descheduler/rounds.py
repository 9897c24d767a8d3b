"""One round: each strategy looks at every binding, and what it proposes is written within the limits.

Looking may wait for estimators, so many bindings are looked at together. Writing is one at a time, so that each move
is judged with the earlier ones counted.
"""

import asyncio
import contextlib
import functools
import time
from collections.abc import Callable, Iterator, Sequence

import structlog

from moorage.api.binding import Binding, Key
from moorage.descheduler import patches
from moorage.descheduler.exclusions import Exclusions
from moorage.descheduler.limits import Limits
from moorage.descheduler.metrics import Metrics
from moorage.descheduler.moves import Held, Move, Reason
from moorage.descheduler.prediction import Predictor
from moorage.descheduler.strategies import Strategy
from moorage.descheduler.writer import MoveWriter
from moorage.writes.guarded import WriteFailed

_LOOKS_AT_ONCE = 16
_BINDINGS_AT_A_STRETCH = 2000
# These do not pass by themselves, so someone may have to act.
_WORTH_A_LINE = (Reason.NOWHERE_TO_GO, Reason.STEP_TOO_LARGE, Reason.READY_REPLICAS_AT_RISK)

log = structlog.get_logger()


class Rounds:
    """Without a `writer` it is a dry run."""

    def __init__(
        self,
        predictor: Predictor,
        strategies: Sequence[Strategy],
        *,
        limits: Limits,
        exclusions: Exclusions,
        writer: MoveWriter | None,
        metrics: Metrics,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._predictor, self._strategies = predictor, strategies
        self._stored = predictor.decider.bindings.stored
        self._limits, self._exclusions = limits, exclusions
        self._writer, self._metrics, self._clock = writer, metrics, clock
        self._moved: set[Key] = set()
        self._logged: set[tuple[Key, str, Reason]] = set()
        self._logged_before: set[tuple[Key, str, Reason]] = set()
        metrics.moving.set_function(lambda: limits.moving)

    async def run_one(self) -> None:
        began = time.monotonic()
        if self._writer is None:
            self._limits.call_off_moves()
        self._limits.begin_round(self._clock())
        self._moved, self._logged, self._logged_before = set(), set(), self._logged
        for strategy in self._strategies:
            strategy.forget_all_but(self._stored)
            proposals = await self._survey(strategy)
            # Whoever has waited longest goes first, so that a full round starves no one.
            for move in sorted(
                proposals, key=lambda move: (self._limits.last_move(move.binding.key), move.binding.key)
            ):
                with self._contained(strategy, move.binding):
                    await self._make(strategy, move)
        self._metrics.round_seconds.set(time.monotonic() - began)
        self._metrics.rounds.inc()

    async def _survey(self, strategy: Strategy) -> list[Move]:
        concerned: list[Key] = []
        proposals: list[Move] = []
        predictor = self._predictor.after(self._limits.claims.values())
        for count, binding in enumerate(list(self._stored.values()), 1):
            if binding.namespace and binding.key not in self._moved and strategy.concerns(binding, predictor):
                concerned.append(binding.key)
            if count % _BINDINGS_AT_A_STRETCH == 0:
                await asyncio.sleep(0)

        async def look(keys: Iterator[Key]) -> None:
            for key in keys:
                queue.depth.dec()
                queue.began(key, ready_since=queued_at)
                if binding := self._stored.get(key):
                    with self._contained(strategy, binding):
                        if move := await self._propose(strategy, binding, predictor):
                            proposals.append(move)
                queue.ended(key)
                await asyncio.sleep(0)  # A prediction may never await, and the Lease has to be renewed.

        queue, queued_at = self._metrics.queue, time.monotonic()
        queue.adds.inc(len(concerned))
        queue.depth.set(len(concerned))
        waiting = iter(concerned)
        await asyncio.gather(*(look(waiting) for _ in range(_LOOKS_AT_ONCE)))
        return proposals

    async def _propose(self, strategy: Strategy, binding: Binding, predictor: Predictor) -> Move | None:
        if not strategy.concerns(binding, predictor):
            return None
        if self._exclusions.cover(binding.resource):
            raise Held(Reason.EXCLUDED)
        return await strategy.propose(binding, predictor)

    async def _make(self, strategy: Strategy, move: Move) -> None:
        running = strategy.moves_running_replicas or bool(move.evicted)
        self._limits.admit(move.binding, self._clock(), moves_running_replicas=running)
        if running:
            move = await self._predict_again(strategy, move.binding)
        result, has_effect = await self._write(strategy, move)
        self._metrics.moves.labels(strategy.name, result).inc()
        self._metrics.replicas.labels(strategy.name, result).inc(sum(move.taken.values()))
        if has_effect:
            strategy.made(move)
        if has_effect or self._writer is None:
            self._moved.add(move.binding.key)
            self._limits.count(move, self._clock(), moves_running_replicas=running)

    async def _write(self, strategy: Strategy, move: Move) -> tuple[str, bool]:
        """The result for the metrics, and whether the binding may have changed."""
        binding = move.binding
        about = log.bind(binding=str(binding.key), strategy=strategy.name)
        if self._writer is None:
            about.info("Would deschedule", taken=move.taken, expected=move.expected, why=move.why or None)
            return "dry_run", False
        try:
            await self._writer.write(binding, functools.partial(patches.begin, move, strategy.name))
        except WriteFailed as failure:
            about.warning("Cannot deschedule", error=str(failure))
            self._writer.tell(binding, "DescheduleBindingFailed", str(failure), warning=True)
            self._metrics.queue.retries.inc()
            return "error", failure.maybe_applied
        about.info("Descheduled", taken=move.taken, expected=move.expected, why=move.why or None)
        self._writer.tell(binding, "DescheduleBindingSucceed", move.describe())
        return "success", True

    async def _predict_again(self, strategy: Strategy, binding: Binding) -> Move:
        """The move as of now, with the capacity of earlier moves taken.

        The scheduler may not count that capacity yet, so the write has to be right for its view of the fleet as well.
        """
        move = await strategy.propose(binding, self._predictor.after(self._limits.claims.values()))
        if move is None:
            raise Held(Reason.CONTENDED, "it gains nothing once earlier moves are counted")
        if self._limits.claims:
            unaware = await strategy.propose(binding, self._predictor)
            if unaware is None or not _agree(move, unaware):
                raise Held(Reason.CONTENDED, "the outcome depends on moves that are still under way")
        return move

    @contextlib.contextmanager
    def _contained(self, strategy: Strategy, binding: Binding) -> Iterator[None]:
        """Whatever goes wrong with one binding, the round goes on."""
        try:
            yield
        except Held as held:
            self._metrics.held.labels(strategy.name, held.reason).inc()
            entry, say = (binding.key, strategy.name, held.reason), log.debug
            if held.reason in _WORTH_A_LINE:
                say = log.debug if entry in self._logged_before else log.info
                self._logged.add(entry)
            say(
                "Left alone",
                binding=str(binding.key),
                strategy=strategy.name,
                reason=held.reason.value,
                why=held.detail,
            )
        except Exception:
            self._metrics.held.labels(strategy.name, Reason.ERROR).inc()
            log.exception("Left alone after an unexpected error", binding=str(binding.key), strategy=strategy.name)


def _agree(move: Move, unaware: Move) -> bool:
    if move.is_partial:
        return True  # The scheduler does not decide after it.
    is_same_write = (move.targets, move.evicted, move.fresh) == (unaware.targets, unaware.evicted, unaware.fresh)
    return is_same_write and all(count <= move.room.get(cluster, 0) for cluster, count in unaware.added.items())
