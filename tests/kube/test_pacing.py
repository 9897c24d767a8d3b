"""On a clock that moves only when something sleeps."""

import asyncio
from types import SimpleNamespace

import pytest

from moorage.clock import Stopped
from moorage.kube import pacing
from moorage.kube.lease import Timing
from moorage.kube.pacing import Backoff, TokenBucket


@pytest.fixture
def clock(monkeypatch):
    clock = Stopped(0.0)

    async def sleep(seconds):
        await asyncio.sleep(0)
        clock.at += seconds

    monkeypatch.setattr(pacing, "asyncio", SimpleNamespace(sleep=sleep, Lock=asyncio.Lock))
    return clock


async def admissions(bucket, clock, count):
    admitted = []

    async def one(number):
        await bucket.take()
        admitted.append((number, round(clock.at, 6)))

    await asyncio.gather(*map(one, range(count)))
    assert [number for number, _ in admitted] == list(range(count))
    return [at for _, at in admitted]


@pytest.mark.parametrize(
    ("qps", "burst", "times"),
    [(2, 3, [0, 0, 0, 0.5, 1]), (0, 0, [0] * 10 + [0.2, 0.4]), (-1, 1, [0] * 50), (-1, -1, [0] * 50)],
)
async def test_a_burst_passes_at_once_and_the_rest_in_order_at_the_rate(clock, qps, burst, times):
    assert await admissions(TokenBucket(qps, burst, clock), clock, len(times)) == times


async def test_idle_time_earns_no_more_than_the_burst(clock):
    bucket = TokenBucket(1, 2, clock)
    clock.at = 100
    assert await admissions(bucket, clock, 3) == [100, 100, 101]


async def test_a_cancelled_waiter_uses_no_token(clock):
    bucket = TokenBucket(1, 1, clock)
    await bucket.take()
    waiter = asyncio.create_task(bucket.take())
    await asyncio.sleep(0)
    waiter.cancel()
    assert await admissions(bucket, clock, 1) == [1]


@pytest.mark.parametrize(("qps", "burst"), [(5, -1), (float("nan"), 1)])
def test_a_budget_that_makes_no_sense_is_refused(qps, burst):
    with pytest.raises(ValueError, match="must"):
        TokenBucket(qps, burst)


async def test_backoff_doubles_to_its_limit_and_starts_again_after_a_reset(clock):
    backoff = Backoff(1, 4)
    for _ in range(2):
        for longest in (1, 2, 4, 4, 4):
            clock.at = 0
            await backoff.wait()
            assert longest / 2 <= clock.at <= longest
        backoff.reset()


@pytest.mark.parametrize("seconds", [(10, 10, 2), (15, 2, 2), (15, 10, 0), (15, 10, -1)])
def test_lease_timings_that_do_not_fit_together_are_refused(seconds):
    with pytest.raises(ValueError, match="lease duration"):
        Timing(*seconds)


@pytest.mark.parametrize(("seconds", "advertised"), [((15, 10, 2), 15), ((2.5, 1, 0.1), 3), ((2, 1.9, 0.1), 3)])
def test_rivals_are_told_to_wait_at_least_a_second_beyond_the_renew_deadline(seconds, advertised):
    assert Timing(*seconds).advertised_seconds == advertised
