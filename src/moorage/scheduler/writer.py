"""Guarded writes to a binding: each names the resourceVersion it was made from, so none undoes another's.

Other controllers write a binding's status all through a rollout. Their writes say nothing against a decision, so after
a conflict the patch is made again from the new copy, for as long as the generation is the one that was decided.
"""

import asyncio
import dataclasses
import datetime
from collections.abc import Callable, Mapping

import msgspec

from moorage.api import binding as bindings
from moorage.api.binding import Binding
from moorage.decision import patches
from moorage.decision.decider import Decider
from moorage.decision.mirror import Mirror
from moorage.framework.outcomes import SchedulingError
from moorage.kube.client import Client
from moorage.kube.errors import ApiError, KubeError, TransportError
from moorage.kube.pacing import TokenBucket
from moorage.scheduler.metrics import SchedulerMetrics

_MOST_CONFLICTS = 10
_PAUSES_BEFORE_READING_A_FATE = (0.0, 0.5, 2.0)
_LONGEST_MESSAGE = 4000


class Superseded(SchedulingError):
    """The binding changed in a way that the decision did not know of. Nothing was written."""

    attributed = True


class WriteFailed(SchedulingError):
    attributed = True

    def __init__(self, message: str, cause: Exception | None = None) -> None:
        super().__init__(message[:_LONGEST_MESSAGE])
        refusal = cause if isinstance(cause, ApiError) else ApiError(0)
        if (refusal.status, refusal.reason) == (403, "QuotaExceeded"):
            self.reason = "QuotaExceeded"
        self.namespace_is_terminating = refusal.has_cause("NamespaceTerminating")


class Writer:
    def __init__(
        self, client: Client, budget: TokenBucket, decider: Decider, mirror: Mirror, metrics: SchedulerMetrics
    ) -> None:
        # Paced here, so that a patch is made after its wait, from the latest copy, and so rarely meets a conflict.
        self._client, self._budget = client.with_budget(-1, 0), budget
        self._decider, self._mirror, self._metrics = decider, mirror, metrics

    async def spec(self, decided: Binding, targets: Mapping[str, int], annotations: Mapping[str, str]) -> Binding:
        """Store the targets and the applied placement. Returns the binding at the generation that has them."""

        def make_patch(latest: Binding) -> patches.Patch | None:
            if latest.generation != decided.generation or latest.deleting:
                raise Superseded
            return patches.spec_patch(latest, targets, annotations)

        try:
            return await self._write("spec", decided, make_patch)
        except KubeError as error:
            if _may_have_landed(error) and (stored := await self._landed(decided, targets, annotations)):
                return stored
            raise WriteFailed(str(error), error) from None

    async def status(self, placed: Binding, report: patches.Report, *, wrote_spec: bool) -> bool:
        """Report on the generation of `placed`. Returns whether anything had to be written."""
        wrote = False

        def make_patch(latest: Binding) -> patches.Patch | None:
            nonlocal wrote
            now = datetime.datetime.now(datetime.UTC)
            # What we stored must be reported even if the spec has moved on, or its affinity term would be lost.
            if latest.generation != placed.generation and not (wrote_spec and report.failure is None):
                raise Superseded
            # A write whose reply was lost may have stamped it already.
            unstamped = report.stamp and latest.last_scheduled_time == placed.last_scheduled_time
            owed = dataclasses.replace(report, stamp=unstamped)
            patch = patches.status_patch(latest, owed, generation=placed.generation, now=now)
            if patch and latest.reschedule_triggered_at != placed.reschedule_triggered_at:
                # A later time would end a request that no decision has seen.
                patch["status"].pop("lastScheduledTime", None)
            wrote = bool(patch and patch["status"])
            return patch if wrote else None

        try:
            await self._write("status", placed, make_patch)
        except KubeError as error:
            raise WriteFailed(str(error), error) from None
        return wrote

    async def read(self, binding: Binding) -> Binding:
        await self._budget.take()
        try:
            return self._take_in(await self._client.get(binding.key.path))
        except KubeError as error:
            raise WriteFailed(str(error), error) from None

    async def _write(
        self, part: str, binding: Binding, make_patch: Callable[[Binding], patches.Patch | None]
    ) -> Binding:
        path = binding.key.path if part == "spec" else f"{binding.key.path}/status"
        made_from = latest = self._still_ours(binding, self._latest(binding))
        if (patch := make_patch(latest)) is not None:
            await self._budget.take()
            latest = self._latest(binding)
        for _ in range(_MOST_CONFLICTS):
            if latest is not made_from:
                made_from, patch = latest, make_patch(self._still_ours(binding, latest))
            if patch is None:
                return latest
            patch.setdefault("metadata", {})["resourceVersion"] = latest.resource_version
            try:
                stored = self._take_in(await self._client.patch(path, msgspec.json.encode(patch)))
            except KubeError as error:
                is_conflict = isinstance(error, ApiError) and error.status == 409
                self._metrics.writes(part, "conflict" if is_conflict else "failed").inc()
                if not is_conflict:
                    raise
            else:
                self._metrics.writes(part, "written").inc()
                return stored
            # Both requests are paid for first: a wait between the read and the write would invite the next conflict.
            await self._budget.take()
            await self._budget.take()
            latest = self._take_in(await self._client.get(binding.key.path))
        raise ApiError(409, "Conflict", f"the binding changed before each of {_MOST_CONFLICTS} writes")

    async def _landed(
        self, decided: Binding, targets: Mapping[str, int], annotations: Mapping[str, str]
    ) -> Binding | None:
        """The stored binding, if a write whose reply was lost is all that has changed its spec."""
        for pause in _PAUSES_BEFORE_READING_A_FATE:
            await asyncio.sleep(pause)
            try:
                stored = await self.read(decided)
            except WriteFailed:
                continue
            generation = decided.generation + (targets != decided.targets)
            is_ours = (stored.uid, stored.generation) == (decided.uid, generation)
            return stored if is_ours and patches.spec_patch(stored, targets, annotations) is None else None
        return None

    def _latest(self, binding: Binding) -> Binding:
        cached = self._decider.bindings.stored.get(binding.key)
        if cached is None:
            raise Superseded
        # A list that began before our write can put an older copy in the cache for a moment.
        return binding if cached.uid == binding.uid and cached.generation < binding.generation else cached

    def _still_ours(self, binding: Binding, latest: Binding) -> Binding:
        if latest.uid != binding.uid or not self._decider.serves(latest):
            raise Superseded
        return latest

    def _take_in(self, reply: bytes) -> Binding:
        try:
            binding = bindings.decode(reply)
        except ValueError as error:
            raise TransportError(f"the API server's reply is not a binding: {error}", maybe_applied=True) from None
        self._mirror.seen(binding)
        return binding


def _may_have_landed(error: KubeError) -> bool:
    return (
        error.maybe_applied
        if isinstance(error, TransportError)
        else isinstance(error, ApiError) and error.status >= 500
    )
