"""Expected starts on a control plane. They are worked out in the background, so that no view has to wait."""

import asyncio
import math
import time
from collections.abc import Callable

import structlog

from moorage.api.binding import Key
from moorage.clock import SYSTEM
from moorage.decision import forecast
from moorage.decision.decider import Decider
from moorage.decision.forecast import ExpectedStart, Starts

WORK_SECONDS = 0.3
_FRESH_SECONDS, _SHOWN_SECONDS = 10.0, 30.0

_log = structlog.get_logger()


class Forecaster:
    def __init__(self, decider: Decider, on_made: Callable[[], None]) -> None:
        self._decider, self._on_made, self._made_at = decider, on_made, -math.inf
        self._found: Starts = {}
        self._making: asyncio.Task[None] | None = None

    async def latest(self, patience: float | None) -> Starts:
        """It waits that long for a new forecast, if one is due. Bindings that no recent one has seen are left out."""
        admission = self._decider.admission
        lines = admission.pending.by_queue.values() if admission else ()
        is_fresh = time.monotonic() - self._made_at < _FRESH_SECONDS
        if self._making is None and any(not is_fresh or each.key not in self._found for line in lines for each in line):
            self._making = asyncio.create_task(self._make())
            await asyncio.wait([self._making], timeout=patience)
        return self._found if time.monotonic() - self._made_at < _SHOWN_SECONDS else {}

    async def _make(self) -> None:
        found: dict[Key, ExpectedStart] = {}
        try:
            async for _ in SYSTEM.in_stretches(forecast.in_steps(self._decider, WORK_SECONDS, found)):
                pass
        except Exception:
            _log.exception("The forecast has failed")
        else:
            self._found, self._made_at = found, time.monotonic()
            self._on_made()
        finally:
            self._making = None
