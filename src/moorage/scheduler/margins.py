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
        margins = await reserve.margins()
        if not margins and shown != set():
            structlog.get_logger().warning("No cluster has what --survive names", survive=reserve.terms.survive)
        for loss in (shown or set()) - margins.keys():
            gauge.remove(loss)
        for loss, margin in margins.items():
            gauge.labels(loss).set(margin)
        shown = set(margins)
        await asyncio.sleep(_EVERY_SECONDS)
