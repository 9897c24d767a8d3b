"""Publishes the reserve's margin for each loss."""

import asyncio
from typing import NoReturn

import structlog
from prometheus_client import Gauge

from moorage.reserve.reserve import Reserve

_EVERY_SECONDS = 30.0


async def publish(reserve: Reserve, gauge: Gauge) -> NoReturn:
    shown: set[str] | None = None
    while True:
        losses = set(reserve.losses)
        if not losses and shown != losses:
            structlog.get_logger().warning("No cluster has what --survive names", survive=reserve.terms.survive)
        for loss in (shown or set()) - losses:
            gauge.remove(loss)
        shown = set()
        for loss in losses:
            if loss in reserve.losses:
                gauge.labels(loss).set(reserve.margin(loss))
                shown.add(loss)
            await asyncio.sleep(0)
        await asyncio.sleep(_EVERY_SECONDS)
