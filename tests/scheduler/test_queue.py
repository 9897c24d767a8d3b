import asyncio

import prometheus_client
import pytest

from moorage.admission import retries
from moorage.kube.workqueue import QueueMetrics
from moorage.scheduler.concurrency import PluginBusy, PluginLimiter
from moorage.scheduler.queue import Queue
from tests.scheduler.parts import a_waiting_set
from tests.support.objects import a_decider
from tests.support.world import simulated


def a_queue(*keys, orders=None):
    queue = Queue(
        lambda key: ((orders or {}).get(key, 0),), QueueMetrics(prometheus_client.CollectorRegistry(), "test")
    )
    for key in keys:
        queue.add(key)
    return queue


async def drained(queue):
    return [await queue.get() for _ in range(len(queue))]


async def test_lower_order_goes_first_then_the_earlier_arrival():
    assert await drained(a_queue("a", "b", "c", "d", orders={"c": -1, "a": 1})) == ["c", "b", "d", "a"]


async def test_a_key_is_queued_once_and_keeps_its_place():
    assert await drained(a_queue("a", "b", "a")) == ["a", "b"]


async def test_a_waiting_key_takes_its_new_order():
    orders = {"a": 0}
    queue = a_queue("a", "b", orders=orders)
    orders["b"] = -5
    queue.add("b")
    assert await drained(queue) == ["b", "a"]
    queue.add("c")
    assert await queue.get() == "c"


async def test_a_key_that_is_being_handled_is_handed_out_again_only_afterwards():
    queue = a_queue("a")
    key = await queue.get()
    queue.add(key)
    assert len(queue) == 0
    queue.done(key)
    assert await drained(queue) == ["a"]


def test_delays_double_up_to_the_limit():
    policy = retries.RateLimited(base_delay=1, max_delay=5, qps=10, bucket_size=100)
    assert [policy.delay(failures, for_room=False, now=0) for failures in (1, 2, 3, 4, 10_000)] == [1, 2, 4, 5, 5]


def test_retries_share_a_bucket_but_waiting_for_room_does_not_delay_the_others():
    policy = retries.RateLimited(base_delay=0.001, max_delay=5, qps=1, bucket_size=2)
    assert [policy.delay(1, for_room=True, now=0) for _ in range(4)] == [0.001, 0.001, 1, 2]
    assert policy.delay(1, for_room=False, now=0) == 0.001


def test_the_priority_queue_parks_what_lacks_room():
    assert retries.Parking().delay(1, for_room=True, now=0) == 300
    assert [retries.Parking().delay(n, for_room=False, now=0) for n in range(1, 7)] == [1, 2, 4, 8, 10, 10]


@simulated
async def test_a_streak_of_failures_ends_with_a_success_or_a_new_cause():
    counted, queue = [], a_queue()

    class InASecond:
        def delay(self, failures, **_):
            counted.append(failures)
            return 1

    waiting = a_waiting_set(a_decider(), queue, InASecond())
    for reason in ("full", "full", "quota"):
        assert waiting.pass_ended("a", 1, retry=reason, look_in=None)
        assert not waiting.pass_ended("a", 1, retry=reason, look_in=None)
        queue.done(await queue.get())
    waiting.pass_ended("a", 1, retry="", look_in=None)
    waiting.pass_ended("a", 1, retry="quota", look_in=None)
    assert counted == [1, 2, 1, 1]


@simulated
async def test_a_later_pass_replaces_the_time_of_the_next_look():
    waiting = a_waiting_set(a_decider(), queue := a_queue())
    for key, seconds in (("a", 5), ("b", 5), ("c", 5), ("a", 20), ("b", None)):
        waiting.pass_ended(key, 1, retry="", look_in=seconds)
    waiting.forget("c")
    await asyncio.sleep(19)
    assert len(queue) == 0
    await asyncio.sleep(100)
    assert (len(queue), await queue.get()) == (1, "a")


def test_a_busy_plugin_defers_only_its_own_bindings_until_a_place_is_free():
    called_in = []
    limiter = PluginLimiter(called_in.append, count_clusters=lambda: 10_000)
    visits = [limiter.deciding(f"early{at}") for at in range(4)]
    for visit in visits:
        admit = visit.__enter__()
        admit("slow")
        admit("slow")
    with limiter.deciding("late") as admit:
        admit("quick")
        with pytest.raises(PluginBusy):
            admit("slow")
    assert called_in == []
    visits[0].__exit__(None, None, None)
    assert called_in == ["late"]
