"""etcd goes back to a backup under running programs."""

import asyncio

import pytest

from moorage import testing
from moorage.estimator import wire
from moorage.estimator.client import requests
from moorage.kube import watch
from tests.estimator.members import pods
from tests.live.test_kube_watch import mirrored, store
from tests.support.estimators import call, node, start_estimator
from tests.support.kube import config_map
from tests.support.plane import eventually, soon
from tests.support.scheduling import settles

LONG_LEASE = ("--leader-elect-lease-duration=10m", "--leader-elect-renew-deadline=9m")


def advance(plane, revisions):
    for _ in range(revisions):
        plane.etcd("put", {"key": "eA=="})


@pytest.mark.timeout(400)
@pytest.mark.parametrize("overtaken", [False, True], ids=["behind", "overtaken"])
def test_every_program_lists_again_after_a_restore(plane, overtaken):
    web, lost, late = (testing.binding(name, replicas=4) for name in ("web", "lost", "late"))
    estimator = start_estimator(plane, "a", plane=plane)
    plane.create(testing.cluster("a"), node("kept", cpu="4"), web)
    leader = plane.moorage("scheduler", *LONG_LEASE)
    settles(plane, web, {"a": 4}, timeout=90)
    standby, descheduler = plane.moorage("scheduler", *LONG_LEASE), plane.moorage("descheduler", *LONG_LEASE)
    watched = dict.fromkeys((leader, standby, descheduler), "resourcebindings") | {estimator: "nodes"}

    def lists():
        return [each.metric("moorage_watch_lists_total", resource=name) for each, name in watched.items()]

    def ready():
        return all(each.probe("/readyz") == 200 for each in watched)

    def replicas():
        return call(estimator, wire.REPLICAS, requests.replicas(pods(cpu="1").requirements), "a")

    eventually(ready, timeout=90)
    plane.back_up()
    advance(plane, 300)
    plane.create(node("lost", cpu="8"), lost)
    settles(plane, lost)
    eventually(lambda: replicas() == 12)
    before = lists()

    for each in watched:
        each.freeze()
    plane.stop_apiserver()
    plane.restore()
    plane.start_apiserver()
    plane.create(node("late", cpu="1"), late)
    plane.patch(web, {"spec": {"replicas": 8}})
    advance(plane, 600 * overtaken)
    for each in watched:
        each.thaw()

    eventually(lambda: all(now > then for now, then in zip(lists(), before, strict=True)) and ready(), timeout=90)
    assert replicas() == 5
    settles(plane, late, {"a": 4})
    settles(plane, web, {"a": 8})
    assert leader.stop() == 0
    plane.patch(web, {"spec": {"replicas": 2}})
    settles(plane, web, {"a": 2})
    assert standby.metric("moorage_bindings_served") == 2


@pytest.mark.timeout(400)
async def test_an_api_server_that_ran_on_through_a_restore_is_not_believed(plane, monkeypatch):
    monkeypatch.setattr(watch, "WATCH_SECONDS", (1, 1))
    store(plane, a=1)
    plane.back_up()
    async with mirrored(plane) as mirror:
        advance(plane, 300)
        plane.patch(config_map("a"), {"data": {"n": "2"}})
        await mirror.holds(a=2)
        try:
            await asyncio.to_thread(plane.restore)
            await soon(lambda: watch.why_not_current({"configmaps": mirror.watch}), timeout=60)
            await soon(lambda: mirror.metric("staleness_seconds") > 5)
            assert not mirror.watch.synced.is_set()
        finally:
            await asyncio.to_thread(plane.restart_apiserver)
        await mirror.holds(a=1)
        assert watch.why_not_current({"configmaps": mirror.watch}) is None
