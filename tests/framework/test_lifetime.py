"""`start`, `handle.every` and `handle.wake`."""

import asyncio

from moorage import Plugin, testing
from tests.scheduler.parts import Plane, until
from tests.support.objects import SETTLED, a_decider


class Polls(Plugin):
    timeout = 0.05

    def __init__(self, handle):
        self.calls, self.closed, self.handle = 0, set(), handle

    async def start(self, handle):
        handle.every(0.001, self._poll)
        await asyncio.Future()

    def filter(self, cycle, cluster):
        return "cluster(s) were closed" if cluster.name in self.closed else None

    def _poll(self):
        self.calls += 1
        raise OSError("no answer")


async def test_a_start_that_hangs_and_a_poll_that_fails_stop_nothing():
    decider = a_decider(plugins=[Polls])
    await decider.start()
    polling = asyncio.create_task(decider.poll())
    await until(lambda: decider.profiles["default-scheduler"].plugins["Polls"].calls > 2)
    polling.cancel()


async def test_waking_decides_those_that_wait_and_a_settled_one_only_if_it_is_named_and_refused():
    settled = testing.binding(targets={"a": 1}, patch={"status": SETTLED | {"schedulerObservedGeneration": 1}})
    plane = Plane(testing.cluster("a"), testing.cluster("b"), settled, testing.binding("new"), plugins=[Polls])
    plugin = plane.decider.profiles["default-scheduler"].plugins["Polls"]
    plugin.closed = {"a", "b"}
    async with plane.scheduling():
        await until(lambda: plane.reason("new") == "NoClusterFit")
        plugin.closed = {"a"}
        plugin.handle.wake()
        await until(lambda: plane.reason("new") == "Success")
        assert plane.binding().targets == {"a": 1}
        plugin.handle.wake([plane.binding()])
        await until(lambda: plane.binding().targets == {"b": 1})
