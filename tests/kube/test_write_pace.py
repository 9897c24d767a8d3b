"""Writers against a modelled server, on a virtual clock."""

import asyncio
import contextlib
import random
import statistics

import pytest

from moorage.kube.errors import ApiError, TransportError
from moorage.kube.write_pace import MOST, WritePace
from moorage.simulation.virtual_time import VirtualClock
from tests.support.world import simulated


class Server:
    """It works on `workers` requests at once. `away` and a webhook on specs take time, but no worker."""

    def __init__(self, workers=2, work=0.005, away=0.0, webhook=0.0):
        self.work, self.away, self.webhook, self.refusal, self.hangs = work, away, webhook, None, False
        self.pace, self.done, self.in_flight = WritePace(VirtualClock()), 0, []
        self._workers, self._chance, self._now = asyncio.Semaphore(workers), random.Random(1), 0
        self.writers = [asyncio.create_task(self._write(number)) for number in range(2 * MOST)]

    async def over(self, seconds):
        """Writes a second, and how many were usually in flight."""
        self.done, self.in_flight = 0, []
        await asyncio.sleep(seconds)
        return self.done / seconds, statistics.median(self.in_flight or [0])

    async def _write(self, number):
        while True:
            for kind in ("spec", "status"):
                with contextlib.suppress(ApiError, TransportError):
                    async with self.pace.place():
                        with self.pace.timing(kind):
                            await self._request(kind, number)

    async def _request(self, kind, number):
        self._now += 1
        self.in_flight.append(self._now)
        try:
            await asyncio.sleep(self.away + self.webhook * (kind == "spec") + 30 * (self.hangs and number < 3))
            async with self._workers:
                await asyncio.sleep(self.work * self._chance.uniform(0.6, 1.4))
            if self.refusal:
                raise self.refusal
            self.done += 1
        finally:
            self._now -= 1


@pytest.mark.parametrize(
    ("server", "most_in_flight"),
    [
        ({}, 5),
        ({"workers": 8, "work": 0.02}, 12),
        ({"away": 0.05}, 27),
        ({"webhook": 0.1}, 32),
        ({"workers": 1, "work": 0.2}, 5),
    ],
    ids=str,
)
@simulated
async def test_the_server_is_kept_busy_with_a_short_queue(server, most_in_flight):
    capacity = server.get("workers", 2) / server.get("work", 0.005)
    server = Server(**server)
    await server.over(20)
    rate, in_flight = await server.over(30)

    assert rate > 0.75 * capacity
    assert in_flight <= most_in_flight


@simulated
async def test_it_follows_a_server_that_slows_tenfold_and_recovers():
    server = Server(away=0.05)
    await server.over(15)
    server.work *= 10
    await server.over(3)
    assert (await server.over(30))[1] <= 7

    server.work /= 10
    await server.over(15)
    assert (await server.over(20))[0] > 320


@simulated
async def test_a_server_that_becomes_quicker_gets_no_long_queue():
    server = Server(away=0.05, work=0.05)
    await server.over(15)
    server.away, server.work = 0, 0.005
    await server.over(1)

    assert (await server.over(2))[1] <= 6


@simulated
async def test_a_webhook_that_turns_slow_is_not_taken_for_load_for_long():
    server = Server()
    await server.over(15)
    server.away = 0.04
    await server.over(15)

    assert (await server.over(20))[0] > 320


@pytest.mark.parametrize("refusal", [ApiError(429), ApiError(504), TransportError("timed out", maybe_applied=True)])
@simulated
async def test_it_backs_off_at_once_when_refused(refusal):
    server = Server(away=0.05)
    await server.over(5)
    assert server.pace.limit > 16
    server.refusal = refusal
    await server.over(0.5)

    assert server.pace.limit == 1


@simulated
async def test_a_conflict_says_nothing_of_the_servers_load():
    server = Server(away=0.05)
    await server.over(5)
    server.refusal = ApiError(409)
    await server.over(0.5)

    assert server.pace.limit > 16


@simulated
async def test_it_backs_off_before_a_stalled_write_has_ended():
    server = Server(away=0.05)
    await server.over(5)
    before, server.away = server.pace.limit, 20
    await server.over(0.6)

    assert server.pace.limit <= before / 2 + 1


@simulated
async def test_a_few_writes_that_hang_do_not_stop_the_others():
    server = Server()
    await server.over(5)
    server.hangs = True

    assert (await server.over(60))[0] > 250


@simulated
async def test_a_writer_that_is_cancelled_loses_no_place():
    server = Server()
    for writer in server.writers[2:]:
        await asyncio.sleep(0.001)
        writer.cancel()

    assert (await server.over(1))[0] > 350
