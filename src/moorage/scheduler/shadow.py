"""Shadow mode: watch another scheduler work, and say where Moorage would have done otherwise. Writes nothing.

Each comparison decides from the copy of the binding that preceded the other scheduler's write. From the copy after
it, a steady decision would keep whatever targets it found, and always agree.
"""

import asyncio
import contextlib
import time
from collections.abc import Mapping
from typing import NamedTuple

import prometheus_client as prometheus
import structlog

from moorage.api import applied
from moorage.api.binding import Binding, Key
from moorage.api.placement import Strategy
from moorage.decision import decide
from moorage.decision.decider import Decider
from moorage.decision.mirror import Mirror
from moorage.framework.hooks import Pending
from moorage.framework.outcomes import NoClusterFit

_MOST_WAITING = 256
_SUCCESS = "Success"

_log = structlog.get_logger()


class Verdict(NamedTuple):
    """How a scheduler left a binding."""

    targets: Mapping[str, int]
    reason: str


class Shadow:
    def __init__(self, decider: Decider, mirror: Mirror, registry: prometheus.CollectorRegistry) -> None:
        self._decider, self._mirror = decider, mirror
        comparisons = prometheus.Counter(
            "moorage_shadow_comparisons_total",
            "The other scheduler's decisions: agreed, differed, or missed because the copy before it was not seen.",
            ["result"],
            registry=registry,
        )
        self._counts = {result: comparisons.labels(result) for result in ("agreed", "differed", "missed")}
        self._compared: dict[Key, int] = {}
        """The generation that the other's last spec write made. The status writes that follow are the same decision."""
        self._waiting: set[asyncio.Task[None]] = set()

    async def run(self, stop: asyncio.Event) -> None:
        self._mirror.binding_listeners.append(self.binding_changed)
        _log.info("Shadowing; nothing will be written", bindings=len(self._decider.bindings))
        try:
            while not stop.is_set():
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), 1)
                self._decider.ledger.expire(time.monotonic())
        finally:
            for task in self._waiting:
                task.cancel()

    def binding_changed(self, old: Binding | None, new: Binding | None) -> None:
        if new is None or not self._decider.serves(new):
            if old:
                self._compared.pop(old.key, None)
        elif old is None:
            if new.scheduled:
                self._miss(new, "it was first seen already scheduled")
        elif not self._decider.serves(old):
            return
        elif _spec_apart_from_targets(old) == _spec_apart_from_targets(new) and new.generation - old.generation <= 1:
            if theirs := self._their_verdict(old, new):
                self._compare(old, new, theirs)
        elif _applied(old) != _applied(new) or old.observed_generation != new.observed_generation:
            self._miss(new, "the watch was interrupted")

    def _their_verdict(self, old: Binding, new: Binding) -> Verdict | None:
        """None unless the step from `old` to `new` is a scheduler's write that starts a decision's record."""
        if old.targets != new.targets or _applied(old) != _applied(new):
            if _is_taking_back(old, new):
                return None
            self._compared[new.key] = new.generation
            is_empty_by_design = new.is_counted and new.replicas == 0
            return Verdict(new.targets, _SUCCESS if new.targets else "" if is_empty_by_design else NoClusterFit.reason)
        if new.scheduled is None or new.generation != old.generation:
            return None
        if self._compared.get(new.key) == new.generation and new.scheduled.reason in (_SUCCESS, NoClusterFit.reason):
            return None
        if not new.is_scheduled:
            is_new = old.scheduled is None or old.scheduled.reason != new.scheduled.reason
            return Verdict(new.targets, new.scheduled.reason) if is_new else None
        kept = new.last_scheduled_time != old.last_scheduled_time and new.observed_generation == new.generation
        return Verdict(new.targets, _SUCCESS) if kept else None

    def _compare(self, old: Binding, new: Binding, theirs: Verdict) -> None:
        decider = self._decider
        if not decider.assess(old).decides:
            self._conclude(old, new, theirs, None)
            return
        decider.bindings.intend(old.key, old.targets)
        try:
            # At once if possible: the watch may already hold the other scheduler's next writes.
            self._conclude(old, new, theirs, decider.decide_now(old, {}))
        except Pending:
            if len(self._waiting) >= _MOST_WAITING:
                self._miss(new, "too many comparisons wait for plugins")
                self._follow(old, new)
            else:
                task = asyncio.create_task(self._compare_later(old, new, theirs))
                self._waiting.add(task)
                task.add_done_callback(self._waiting.discard)
        finally:
            decider.bindings.forget_intent(old.key)

    async def _compare_later(self, old: Binding, new: Binding, theirs: Verdict) -> None:
        self._conclude(old, new, theirs, await self._decider.decide(old))

    def _conclude(self, old: Binding, new: Binding, theirs: Verdict, decision: decide.Decision | None) -> None:
        self._follow(old, new)
        failure = decision and decision.failure
        targets = old.targets if decision is None or decision.targets is None else decision.targets
        ours = Verdict(targets, failure.reason if failure else _SUCCESS)
        if ours.targets == theirs.targets and theirs.reason in ("", ours.reason):
            self._counts["agreed"].inc()
            return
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
            our_message=failure.message if failure else None,
        )

    def _follow(self, old: Binding, new: Binding) -> None:
        """It is the other scheduler's placements that take up capacity."""
        if old.targets != new.targets:
            self._decider.assume(old, new.targets, time.monotonic())
            self._decider.bindings.forget_intent(old.key)

    def _miss(self, binding: Binding, why: str) -> None:
        self._counts["missed"].inc()
        self._compared[binding.key] = binding.generation
        _log.info("A decision could not be compared", binding=str(binding.key), why=why)


def _applied(binding: Binding) -> str | None:
    return binding.annotations.get(applied.ANNOTATION)


def _spec_apart_from_targets(binding: Binding) -> object:
    return (
        binding.replicas,
        binding.requirements,
        binding.components,
        binding.placement,
        binding.evicting,
        binding.reschedule_triggered_at,
    )


def _is_taking_back(old: Binding, new: Binding) -> bool:
    """A descheduler's write, which leaves replicas for the scheduler to place again."""
    if not new.targets or not new.is_counted or (new.placement and new.placement.strategy) is Strategy.DUPLICATED:
        return False
    only_fewer = all(replicas <= old.targets.get(name, -1) for name, replicas in new.targets.items())
    return only_fewer and _applied(old) == _applied(new) and sum(new.targets.values()) < new.replicas
