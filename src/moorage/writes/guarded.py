"""The one way that a binding is patched. Each patch names the resourceVersion it was made from, so none undoes another.

Other controllers write a binding's status all through a rollout. So after a conflict the patch is made again from the
new copy, and it is for the patch's maker to say whether what has changed speaks against it.
"""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable
from typing import Literal

import msgspec

from moorage.api import binding as bindings
from moorage.api import history
from moorage.api.binding import Binding
from moorage.decision.commit import Superseded
from moorage.decision.mirror import Mirror
from moorage.decision.patches import Patch
from moorage.framework.outcomes import SchedulingError
from moorage.kube.errors import ApiError, KubeError, TransportError
from moorage.kube.requests import Requests
from moorage.kube.write_pace import WritePace

Part = Literal["spec", "status"]

_MOST_CONFLICTS = 10
_OVER_QUOTA = re.compile(r"FederatedResourceQuota\(\S+\) exceeded")


class WriteFailed(SchedulingError):
    attributed = True

    def __init__(self, cause: KubeError) -> None:
        super().__init__(str(cause))
        self.refusal = cause if isinstance(cause, ApiError) else ApiError(0)
        self.maybe_applied = cause.maybe_applied if isinstance(cause, TransportError) else self.refusal.status >= 500
        # Before Karmada 1.15.5 and 1.16.2, only the message tells.
        if self.refusal.status == 403 and (self.refusal.reason == "QuotaExceeded" or _OVER_QUOTA.search(str(cause))):
            self.reason = "QuotaExceeded"


class BindingWriter:
    def __init__(
        self,
        api: Requests,
        mirror: Mirror,
        *,
        pay: Callable[[], Awaitable[object]] = lambda: asyncio.sleep(0),
        pace: WritePace | None = None,
        count: Callable[[Part, str], None] = lambda _part, _result: None,
        keeps_history: bool = True,
    ) -> None:
        """`pay` waits for the budget of one request. It and `pace` come before the patch is made, against conflicts."""
        self._api, self._mirror, self._pay, self._count = api, mirror, pay, count
        self._pace, self._keeps_history = pace, keeps_history

    async def read(self, binding: Binding) -> Binding:
        await self._pay()
        try:
            return self._take_in(await self._api.get(binding.key.path))
        except KubeError as error:
            raise WriteFailed(error) from None

    async def write(
        self,
        part: Part,
        binding: Binding,
        make_patch: Callable[[Binding], Patch | None],
        why: history.Why | None = None,
    ) -> Binding:
        """Patch the latest copy, and return the stored one. Raises `WriteFailed`, or `Superseded` if it is gone.

        If the patch changes the targets, `why` goes into the history with it.
        """

        def with_history(latest: Binding) -> Patch | None:
            patch = make_patch(latest)
            return (
                self._with_history(patch, latest, why)
                if why and patch and "clusters" in patch.get("spec", ())
                else patch
            )

        try:
            return await self._write(part, binding, with_history)
        except KubeError as error:
            raise WriteFailed(error) from None

    async def rehearse(self, binding: Binding, patch: Patch) -> None:
        """A dry run, which admission webhooks see too. Raises `WriteFailed`."""
        await self._pay()
        try:
            await self._api.patch(f"{binding.key.path}?dryRun=All", msgspec.json.encode(patch))
        except KubeError as error:
            raise WriteFailed(error) from None

    async def _write(self, part: Part, binding: Binding, make_patch: Callable[[Binding], Patch | None]) -> Binding:
        if (patch := make_patch(latest := self._cached(binding))) is None:
            return latest
        await self._pay()
        async with self._pace.place() if self._pace else contextlib.nullcontext():
            return await self._send(part, binding, make_patch, latest, patch)

    async def _send(
        self,
        part: Part,
        binding: Binding,
        make_patch: Callable[[Binding], Patch | None],
        made_from: Binding,
        patch: Patch | None,
    ) -> Binding:
        path, latest = binding.key.path if part == "spec" else f"{binding.key.path}/status", self._cached(binding)
        for _ in range(_MOST_CONFLICTS):
            if latest is not made_from:
                made_from, patch = latest, make_patch(latest)
            if patch is None:
                return latest
            patch.setdefault("metadata", {})["resourceVersion"] = latest.resource_version
            try:
                with self._pace.timing(part) if self._pace else contextlib.nullcontext():
                    reply = await self._api.patch(path, msgspec.json.encode(patch))
                stored = self._take_in(reply)
            except KubeError as error:
                is_conflict = isinstance(error, ApiError) and error.status == 409
                self._count(part, "conflict" if is_conflict else "failed")
                if not is_conflict:
                    raise
            else:
                self._count(part, "written")
                return stored
            # The next write is paid for now: a wait between the read and the write would invite another conflict.
            await self._pay()
            if (latest := await self.read(binding)).uid != binding.uid:
                raise Superseded
        raise ApiError(409, "Conflict", f"the binding changed before each of {_MOST_CONFLICTS} writes")

    def _with_history(self, patch: Patch, latest: Binding, why: history.Why) -> Patch:
        targets = {each["name"]: each.get("replicas", 0) for each in patch["spec"]["clusters"] or ()}
        if targets == latest.targets or not (self._keeps_history or latest.verbatim.history):
            return patch
        now = self._mirror.decider.clock.date()
        # One that is no longer kept would blame other controllers for our changes.
        text = history.after(latest, targets, why, now) if self._keeps_history else None
        patch.setdefault("metadata", {}).setdefault("annotations", {})[bindings.HISTORY] = text
        return patch

    def _cached(self, binding: Binding) -> Binding:
        cached = self._mirror.decider.bindings.stored.get(binding.key)
        if cached is None or cached.uid != binding.uid:
            raise Superseded
        # A list that began before our write can put an older copy in the cache for a moment.
        return binding if cached.generation < binding.generation else cached

    def _take_in(self, reply: bytes) -> Binding:
        try:
            binding = bindings.decode(reply)
        except ValueError as error:
            raise TransportError(f"the API server's reply is not a binding: {error}", maybe_applied=True) from None
        self._mirror.seen(binding)
        return binding
