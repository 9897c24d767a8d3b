"""Decides again what the other scheduler has decided, under the preset `karmada`, and counts the results.

Each comparison decides from the copy of the binding that preceded the other scheduler's write. From the copy after
it, a steady decision would keep whatever targets it found, and always agree.
"""

import asyncio
import contextlib
from collections.abc import Coroutine

import prometheus_client as prometheus
import structlog

from moorage.api import move
from moorage.api.binding import Binding, Key
from moorage.decision.decider import Decider
from moorage.decision.mirror import Mirror
from moorage.framework.answers import Answers
from moorage.framework.hooks import Pending
from moorage.meters import Meters
from moorage.scheduler.shadow import verdicts
from moorage.scheduler.shadow.defaults import Defaults
from moorage.scheduler.shadow.statuses import RecentStatuses
from moorage.scheduler.shadow.verdicts import Verdict

_MOST_WAITING = 256
_MEANING = "The other scheduler's decisions: agreed, differed, explained by timing, or missed."

_log = structlog.get_logger()


class Shadow:
    def __init__(self, decider: Decider, mirror: Mirror, registry: prometheus.CollectorRegistry) -> None:
        self._decider, self._mirror = decider.as_karmada(), mirror
        self._defaults = Defaults(mirror, registry) if decider.rules else None
        comparisons = Meters(registry).counter("moorage_shadow_comparisons_total", _MEANING, "result")
        self._counts = {result: comparisons.labels(result) for result in ("agreed", "differed", "timing", "missed")}
        self._compared: dict[Key, int] = {}
        """The generation that the other's last spec write made. The status writes that follow are the same decision."""
        self._assuming = [self._decider]
        if self._defaults and self._defaults.has_own_ledger:
            self._assuming.append(self._defaults.decider)
        self._statuses = RecentStatuses(decider.clock)
        self._waiting: set[asyncio.Task[None]] = set()
        self._beside: set[asyncio.Task[None]] = set()
        """The comparisons of the two presets, which must not crowd out those with the other scheduler."""

    async def run(self, stop: asyncio.Event) -> None:
        self._mirror.binding_listeners.append(self._binding_changed)
        self._mirror.cluster_listeners.append(self._statuses.cluster_changed)
        self._decider.ledger.on_report = self._statuses.workload_reported
        _log.info("Shadowing; nothing will be written", bindings=len(self._decider.bindings))
        try:
            while not stop.is_set():
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), 1)
                for each in self._assuming:
                    each.state.expire()
        finally:
            for task in self._waiting | self._beside:
                task.cancel()

    def _binding_changed(self, old: Binding | None, new: Binding | None) -> None:
        if new is None or not self._decider.serves(new):
            if old:
                self._compared.pop(old.key, None)
        elif old is None:
            if new.scheduled:
                self._miss(new, "it was first seen already scheduled")
        elif not self._decider.serves(old) or move.needs_attention(old) or move.needs_attention(new):
            return  # The steps of a move are no decisions.
        elif _spec_apart_from_targets(old) == _spec_apart_from_targets(new) and new.generation - old.generation <= 1:
            if theirs := verdicts.of_spec_write(old, new):
                self._compared[new.key] = new.generation
            else:
                follows = self._compared.get(new.key) == new.generation
                theirs = verdicts.of_status_write(old, new, follows_spec_write=follows)
            if theirs:
                self._compare(old, theirs)
        elif (
            verdicts.applied_placement(old) != verdicts.applied_placement(new)
            or old.observed_generation != new.observed_generation
        ):
            self._miss(new, "the watch was interrupted")

    def _compare(self, old: Binding, theirs: Verdict) -> None:
        """At once if possible, or else on a snapshot: the watch may already hold the other scheduler's next writes."""
        decider, decides = self._decider, self._decider.assess(old).decides
        decider.bindings.intend(old.key, old.targets)
        try:
            agrees = verdicts.agree(old, decider.decide_now(old, Answers()) if decides else None, theirs)
        except Pending:
            agrees = False
        if agrees:
            self._counts["agreed"].inc()
        elif len(self._waiting) < _MOST_WAITING:
            _begin(self._look_closer(decider.snapshot(), decider.clock.monotonic(), old, theirs), self._waiting)
        else:
            self._miss(old, "too many comparisons are waiting")
        if self._defaults and decides and len(self._beside) < _MOST_WAITING:
            _begin(self._defaults.compare(old, decider.snapshot(), self._defaults.decider.snapshot()), self._beside)
        # It is the other scheduler's placements that take up capacity.
        for each in self._assuming if old.targets != theirs.targets else ():
            each.assume(old, theirs.targets)
        decider.bindings.forget_intent(old.key)

    async def _look_closer(self, decider: Decider, moment: float, old: Binding, theirs: Verdict) -> None:
        given = Answers()
        decision = await decider.decide(old, given=given) if decider.assess(old).decides else None
        if verdicts.agree(old, decision, theirs):
            self._counts["agreed"].inc()
            return
        async for then in self._statuses.around(decider, moment):
            if then.assess(old).decides and verdicts.agree(old, await then.decide(old, given=given), theirs):
                self._counts["timing"].inc()
                return
        ours = Verdict.of(old, decision)
        self._counts["differed"].inc()
        _log.warning(
            "Moorage would have decided otherwise",
            binding=str(old.key),
            generation=old.generation,
            before=old.targets,
            theirs=theirs.targets,
            ours=ours.targets,
            their_reason=theirs.reason or None,
            our_reason=ours.reason,
            our_message=decision.failure.message if decision and decision.failure else None,
        )

    def _miss(self, binding: Binding, why: str) -> None:
        self._counts["missed"].inc()
        self._compared[binding.key] = max(binding.generation, self._compared.get(binding.key, 0))
        _log.info("A decision could not be compared", binding=str(binding.key), why=why)


def _begin(work: Coroutine[None, None, None], among: set[asyncio.Task[None]]) -> None:
    among.add(task := asyncio.create_task(work))
    task.add_done_callback(among.discard)


def _spec_apart_from_targets(binding: Binding) -> object:
    return (
        binding.replicas,
        binding.requirements,
        binding.components,
        binding.placement,
        binding.evicting,
        binding.reschedule_triggered_at,
    )
