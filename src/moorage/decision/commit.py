"""From a decision to stored targets: claim their capacity, reserve, permit, bind, and undo it all if a step fails."""

import contextlib
import functools
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, NamedTuple, Protocol

from msgspec.structs import replace

from moorage.api import sharing
from moorage.api.binding import Binding
from moorage.api.history import Why
from moorage.decision import outgrowing, patches
from moorage.decision.decide import Decision, MoveWrite
from moorage.decision.decider import Decider
from moorage.framework import outcomes, results
from moorage.framework.failures import Failure
from moorage.framework.hooks import Hook
from moorage.framework.pipeline import Attempt

Waiting = Callable[[], contextlib.AbstractAsyncContextManager[object]]


class Superseded(outcomes.SchedulingError):
    """The binding changed in a way that the decision did not know of. Nothing was written."""

    attributed = True


class Store(Protocol):
    """Both raise a `SchedulingError` when they fail."""

    async def spec(
        self,
        decided: Binding,
        targets: Mapping[str, int],
        annotations: Mapping[str, str | None],
        move: MoveWrite | None = None,
        why: Why | None = None,
    ) -> Binding: ...

    async def read(self, binding: Binding) -> Binding: ...


class Committed(NamedTuple):
    binding: Binding
    """The copy whose generation the report is about."""
    report: patches.Report
    wrote_spec: bool


@contextlib.asynccontextmanager
async def commit(
    decider: Decider, decision: Decision, store: Store, waiting: Waiting = contextlib.nullcontext
) -> AsyncIterator[Committed]:
    """Enter it straight after the decision, and write the status inside; the postBind hooks run on the way out.

    `waiting` surrounds each wait for a plugin. Raises `Superseded`; any other failure is in the report.
    """
    binding, targets, report = decision.binding, decision.targets, patches.Report.of(decision)
    if targets is None or not patches.changes_spec(decision):
        yield Committed(binding, report, wrote_spec=False)
        return
    steps = _Steps(decider, decision, targets, store, waiting)
    try:
        stored = await steps.claim_and_bind()
    except Superseded:
        raise
    except outcomes.SchedulingError as error:
        failure = outcomes.failure_of(error)
        if decision.failure and not decision.partial:
            failure = Failure(decision.failure.reason, f"[{decision.failure.message}, {failure.message}]")
        yield Committed(binding, patches.Report(failure), wrote_spec=False)
        return
    try:
        yield Committed(stored, report, wrote_spec=True)
    finally:
        if steps.runs_hooks:
            await steps.post_bind()


def annotations_for_queues(decider: Decider, decision: Decision, targets: Mapping[str, int]) -> dict[str, str | None]:
    """They record how many replicas were admitted. Having fewer later counts as a failover, and not as growth."""
    binding, goal = decision.binding, decision.move and decision.move.goal
    if not (decider.admission and binding.is_workload):
        return {}
    if decision.partial and sharing.is_failing_over(replace(binding, targets=targets)):
        return {sharing.CLAIM: None}  # It was for more replicas than it now lacks.
    if decision.failure and not decision.partial and sharing.is_failing_over(binding):
        return {}
    admitted = min(targets, goal or targets, key=functools.partial(sharing.count, binding))
    return sharing.annotations(binding, admitted, size=outgrowing.size(decider.admission, binding, targets))


class _Steps:
    def __init__(
        self, decider: Decider, decision: Decision, targets: Mapping[str, int], store: Store, waiting: Waiting
    ) -> None:
        self._decider, self._decision, self._targets = decider, decision, targets
        self._store, self._waiting = store, waiting
        self._profile = decider.profiles[decision.binding.scheduler_name]
        self._stored: Binding | None = None
        self.runs_hooks = decision.placing is not None
        self._annotations = annotations_for_queues(decider, decision, targets)

    @property
    def _attempt(self) -> Attempt:
        assert self._decision.placing is not None
        return self._decision.placing

    async def claim_and_bind(self) -> Binding:
        binding = self._decision.binding
        roll_back = self._decider.assume(
            binding,
            self._targets,
            move=self._decision.move,
            is_partial=self._decision.partial is not None,
            growing=self._decision.growing,
        )
        try:
            await (self._bind() if self.runs_hooks else self._write({}))
        finally:
            if self._stored is None:
                roll_back()
            self._decider.bindings.forget_intent(binding.key)
        assert self._stored is not None
        return self._stored

    async def post_bind(self) -> None:
        for hook in self._profile.hooks["postBind"]:
            await self._call_whatever_happens(hook)

    async def _bind(self) -> None:
        hooks, run = self._profile.hooks, self._attempt.run
        reserved: list[Hook] = []
        try:
            for hook in hooks["reserve"]:
                reserved.append(hook)  # One that fails half-way is undone too.
                await self._call(hook, results.nothing)
            for hook in (*hooks["permit"], *hooks["preBind"]):
                await self._call(hook, results.nothing)
            run.write = self._write
            for hook in hooks["bind"]:
                if await self._call(hook, results.skip) is None:
                    return await self._confirm(hook)
            raise outcomes.SchedulingError("every bind plugin skipped")
        except BaseException:
            for unreserve in filter(None, map(Hook.companion, reversed(reserved))):
                await self._call_whatever_happens(unreserve)
            raise
        finally:
            run.write = None

    async def _write(self, annotations: Mapping[str, str]) -> None:
        self._stored = await self._store.spec(
            self._stored or self._decision.binding,
            self._targets,
            {**annotations, **self._annotations},
            self._decision.move,
            self._decision.why,
        )

    async def _confirm(self, binder: Hook) -> None:
        """A bind plugin may have stored the targets in a way of its own."""
        if self._stored is not None:
            return
        binding, targets = self._decision.binding, self._targets
        latest = await self._store.read(binding)
        changes = "spec" in (patches.spec_patch(binding, targets, self._decision.components) or ())
        if latest.uid != binding.uid or latest.generation > binding.generation + changes:
            raise Superseded
        if latest.targets != targets:
            raise binder.fault(outcomes.InvalidHookResult("returned, but the binding does not have its targets"))
        self._stored = await self._store.spec(latest, targets, self._annotations, self._decision.move)

    async def _call(self, hook: Hook, check: Callable[[Any, Any], Any]) -> Any:
        attempt = self._attempt
        # A bind hook writes, and so keeps its place among the writes.
        async with self._waiting() if hook.is_async and hook.point != "bind" else contextlib.nullcontext():
            return await self._profile.caller.wait_for(hook, attempt.run, attempt.cycle, check, dict(self._targets))

    async def _call_whatever_happens(self, hook: Hook) -> None:
        # A fault has been logged and counted, and it is too late for it to change the outcome.
        with contextlib.suppress(outcomes.SchedulingError):
            await self._call(hook, lambda _cycle, _result: None)
