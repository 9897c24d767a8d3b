"""Makes one strategy's move for one binding, within the limits. One at a time, so that each counts the earlier ones."""

import asyncio
import contextlib
import functools
from collections.abc import Iterator

import structlog

from moorage.api import history
from moorage.api import move as records
from moorage.api.binding import Binding, Key
from moorage.descheduler import patches
from moorage.descheduler.exclusions import Exclusions
from moorage.descheduler.limits import Limits
from moorage.descheduler.metrics import Metrics
from moorage.descheduler.prediction import Predictor
from moorage.descheduler.proposals import Proposal
from moorage.descheduler.strategies import Strategy
from moorage.descheduler.writer import MoveWriter
from moorage.moves.held import Held, Reason
from moorage.state.division import surplus
from moorage.writes.guarded import WriteFailed

# These do not pass by themselves, so someone may have to act.
_WORTH_A_LINE = (
    Reason.NOWHERE_TO_GO,
    Reason.NAMED_BY_POLICY,
    Reason.CANNOT_OVERLAP,
    Reason.OTHER_SCHEDULER,
    Reason.WOULD_LOSE,
    Reason.READY_REPLICAS_AT_RISK,
)

log = structlog.get_logger()


class Actor:
    """Without a `writer` it is a dry run."""

    def __init__(
        self,
        predictor: Predictor,
        *,
        limits: Limits,
        exclusions: Exclusions,
        writer: MoveWriter | None,
        metrics: Metrics,
    ) -> None:
        self.predictor, self.limits, self.writer, self.metrics = predictor, limits, writer, metrics
        self.clock = predictor.decider.clock
        self.exclusions, self._lock = exclusions, asyncio.Lock()
        self.moved: set[Key] = set()
        """In this round."""
        self._logged: set[tuple[Key, str, Reason]] = set()
        self._logged_before: set[tuple[Key, str, Reason]] = set()
        metrics.moving.set_function(lambda: limits.moving)

    def begin_round(self) -> None:
        if self.writer is None:
            self.limits.call_off_moves()
        self.limits.begin_round(self.clock.now())
        self.moved, self._logged, self._logged_before = set(), set(), self._logged

    async def move(self, strategy: Strategy, binding: Binding) -> None:
        """For a move of running replicas, which is predicted as of now. Raises `Held`."""
        async with self._lock:
            self.limits.require_place(
                moves_running_replicas=binding.is_workload,
                is_counted_already=binding.key in self.moved and bool(records.passed_over(binding)),
            )
            if proposal := await self._predict(strategy, binding):
                await self._make(strategy, proposal, running=binding.is_workload)

    async def reduce(self, strategy: Strategy, proposal: Proposal) -> None:
        """For replicas that do not run. Raises `Held`."""
        async with self._lock:
            self.limits.require_place(moves_running_replicas=False)
            await self._make(strategy, proposal, running=False)

    @contextlib.contextmanager
    def contained(self, strategy: Strategy, binding: Binding) -> Iterator[None]:
        """Whatever goes wrong with one binding, the others go on."""
        try:
            yield
        except Held as held:
            self.metrics.held.labels(strategy.name, held.reason).inc()
            entry, say = (binding.key, strategy.name, held.reason), log.debug
            if held.reason in _WORTH_A_LINE:
                say = log.debug if entry in self._logged_before or entry in self._logged else log.info
                self._logged.add(entry)
            say(
                "Left alone",
                binding=str(binding.key),
                strategy=strategy.name,
                reason=held.reason.value,
                why=held.detail,
            )
        except Exception:
            self.metrics.held.labels(strategy.name, Reason.ERROR).inc()
            log.exception("Left alone after an unexpected error", binding=str(binding.key), strategy=strategy.name)

    async def _predict(self, strategy: Strategy, binding: Binding) -> Proposal | None:
        """With the capacity of earlier moves taken.

        The scheduler may not count that capacity yet, so the write has to be right for its view of the fleet as well.
        """
        aware = self.predictor.after_moves(but=binding.key)
        proposal = await strategy.propose(binding, aware)
        if proposal and aware is not self.predictor and not await self._suits_the_scheduler(strategy, proposal):
            raise Held(Reason.CONTENDED, "the outcome depends on moves that are still under way")
        return proposal

    async def _suits_the_scheduler(self, strategy: Strategy, proposal: Proposal) -> bool:
        binding = proposal.binding
        if proposal.request and not proposal.request.intent.fresh:
            # The request names the clusters that are full, so a second proposal would be another request.
            expected = (await self.predictor.forecast(binding, proposal.request.intent, with_capacity=False)).targets
        else:
            unaware = await strategy.propose(binding, self.predictor)
            if unaware is None or _written(unaware) != _written(proposal):
                return False
            expected = unaware.expected
        return all(count <= proposal.room.get(name, 0) for name, count in surplus(expected, binding.targets).items())

    async def _make(self, strategy: Strategy, proposal: Proposal, *, running: bool) -> None:
        result, has_effect = await self._write(strategy, proposal)
        if result != "success" or not _replaces_a_request(strategy, proposal):
            self.metrics.moves.labels(strategy.name, result).inc()
            self.metrics.replicas.labels(strategy.name, result).inc(sum(proposal.taken.values()))
        if has_effect:
            strategy.made(proposal)
        if has_effect or self.writer is None:
            self.moved.add(proposal.binding.key)
            self.limits.count(proposal, self.clock.now(), moves_running_replicas=running)

    async def _write(self, strategy: Strategy, proposal: Proposal) -> tuple[str, bool]:
        """The result for the metrics, and whether the binding may have changed."""
        binding = proposal.binding
        about = log.bind(binding=str(binding.key), strategy=strategy.name)
        outcome = {
            "before": binding.targets,
            "taken": proposal.taken,
            "expected": proposal.expected,
            "why": proposal.why or None,
        }
        if self.writer is None:
            about.info("Would deschedule", **outcome)
            return "dry_run", False
        try:
            if proposal.evicted:
                await self.writer.require_quota(binding, patches.with_both_copies(proposal, binding))
            why = history.Why(history.DESCHEDULER, strategy.name, proposal.why or _stuck(proposal))
            await self.writer.write(binding, functools.partial(patches.begin, proposal, strategy.name), why=why)
        except WriteFailed as failure:
            about.warning("Cannot deschedule", error=str(failure))
            self.writer.tell(binding, "DescheduleBindingFailed", str(failure), warning=True)
            self.metrics.queue.retries.inc()
            return "error", failure.maybe_applied
        about.info("Asked for a move" if proposal.request else "Descheduled", **outcome)
        if not _replaces_a_request(strategy, proposal):
            self.writer.tell(binding, "DescheduleBindingSucceed", proposal.describe())
        return "success", True


def _stuck(proposal: Proposal) -> str:
    return f"replicas could not be scheduled in {history.counts(proposal.taken)}"


def _replaces_a_request(strategy: Strategy, proposal: Proposal) -> bool:
    """Such a handover was counted and told with the request."""
    return strategy.moves_running_replicas and records.passed_over(proposal.binding) is not None


def _written(proposal: Proposal) -> object:
    return proposal.targets, proposal.evicted, proposal.fresh
