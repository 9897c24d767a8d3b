"""Prefers the clusters that are cheapest now, by a price list that it polls."""

import aiohttp
import prometheus_client

import moorage

PRICE = prometheus_client.Gauge("example_cluster_price", "The last price that was read.", ["cluster"])


class LivePricesArgs(moorage.Args, frozen=True):
    url: str
    """Gives a JSON object with a price for each cluster's name."""
    every: moorage.Duration = moorage.Duration(60)
    max_price: float = float("inf")


class LivePrices(moorage.Plugin):
    """Scores clusters by price, and sends no new workload to one above `maxPrice`."""

    def __init__(self, args: LivePricesArgs, handle: moorage.Handle) -> None:
        self._args, self._handle = args, handle
        self._prices: dict[str, float] | None = None

    async def start(self, handle: moorage.Handle) -> None:
        # First, so that the polling begins even if this read fails.
        handle.every(self._args.every, self._read)
        await self._read()

    def filter_fleet(self, cycle: moorage.Cycle) -> moorage.Refusal:
        if self._prices is None:
            raise moorage.SchedulingError("no prices have been read yet")
        dear = cycle.fleet.named(name for name, price in self._prices.items() if price > self._args.max_price)
        return moorage.Refusal(dear & ~cycle.current, "cluster(s) were too dear", for_lack_of_room=True)

    def score_fleet(self, cycle: moorage.Cycle) -> dict[str, float]:
        prices = {name: price for name, price in (self._prices or {}).items() if name in cycle.fleet.rows}
        least = min(prices.values(), default=0)
        return {name: 100 * least / price if price else 100 for name, price in prices.items()}

    async def _read(self) -> None:
        async with aiohttp.request("GET", self._args.url, raise_for_status=True) as reply:
            prices = {name: max(0.0, float(price)) for name, price in (await reply.json()).items()}
        if prices != self._prices:
            self._prices = prices
            PRICE.clear()
            for name, price in prices.items():
                PRICE.labels(name).set(price)
            self._handle.wake()
