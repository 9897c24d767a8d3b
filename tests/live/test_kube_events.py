"""Events as a real API server stores them."""

import asyncio
import contextlib

import pytest
from prometheus_client import CollectorRegistry

from moorage.kube import events
from moorage.kube.events import Recorder, Reference
from tests.support.kube import client_for, running
from tests.support.plane import EVENTS, soon

WEB = Reference("apps/v1", "Deployment", "web", "karmada-system", "uid-1")


@contextlib.asynccontextmanager
async def recording(server, **options):
    registry = CollectorRegistry()

    def outcomes():
        samples = [s for m in registry.collect() for s in m.samples if s.name == "moorage_events_total" and s.value]
        return {f"{s.labels['type']} {s.labels['outcome']}": s.value for s in samples}

    # The main budget is all but nothing: Events must not depend on it.
    async with client_for(server.kubeconfig(), registry, qps=0.001, burst=1) as client:
        recorder = Recorder(client, "default-scheduler", qps=-1, burst=0, **options)
        async with running(recorder.run()):
            yield recorder, outcomes


def stored(plane):
    return [event for event in plane.list(EVENTS) if event["source"].get("component") == "default-scheduler"]


def counts(plane):
    return {event["message"]: event["count"] for event in stored(plane)}


async def test_an_event_names_its_object_and_source_and_a_repeat_raises_its_count(plane):
    async with recording(plane) as (recorder, _):
        recorder.normal(WEB, "Placed", "done")
        recorder.normal(WEB, "Placed", "done")
        await recorder.flush(10)
    [event] = stored(plane)
    assert (event["type"], event["reason"], event["message"], event["count"]) == ("Normal", "Placed", "done", 2)
    assert event["involvedObject"] == {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "namespace": "karmada-system",
        "name": "web",
        "uid": "uid-1",
    }
    assert event["reportingComponent"] == "default-scheduler"
    assert event["metadata"]["name"].startswith("web.")
    assert event["firstTimestamp"] <= event["lastTimestamp"]


@pytest.mark.parametrize("name", ["reader", "system:reader", "n" * 253])
async def test_events_of_cluster_scoped_objects_go_to_the_default_namespace(plane, name):
    async with recording(plane) as (recorder, _):
        recorder.warning(Reference("rbac.authorization.k8s.io/v1", "ClusterRole", name), "Failed", "no room")
        await recorder.flush(10)
    assert [(e["metadata"]["namespace"], e["involvedObject"]["name"]) for e in stored(plane)] == [("default", name)]


async def test_a_flood_about_one_object_is_merged_and_then_throttled(plane):
    async with recording(plane) as (recorder, outcomes):
        for attempt in range(40):
            recorder.warning(WEB, "Failed", f"try {attempt}")
        await recorder.flush(20)
    assert counts(plane) == {f"try {n}": 1 for n in range(9)} | {"(combined from similar events): try 24": 16}
    assert outcomes() == {"Warning sent": 25, "Warning throttled": 15}


async def test_a_repeat_of_an_expired_event_creates_it_again(plane):
    async with recording(plane) as (recorder, _):
        for _ in range(2):
            for event in stored(plane):
                plane.delete(event | {"apiVersion": "v1", "kind": "Event"})
            recorder.normal(WEB, "Placed", "done")
            await recorder.flush(10)
    assert counts(plane) == {"done": 2}


async def test_while_busy_only_warnings_are_sent_and_the_newest_normal_events_follow_later(plane, monkeypatch):
    monkeypatch.setattr(events, "BUFFERED", 2)
    busy = True
    async with recording(plane, busy=lambda: busy) as (recorder, outcomes):
        for message in "abcde":
            recorder.normal(WEB, "Placed", message)
        recorder.warning(WEB, "Failed", "urgent")
        await soon(lambda: counts(plane))
        await asyncio.sleep(0.3)
        assert counts(plane) == {"urgent": 1}
        busy = False
        await soon(lambda: outcomes() == {"Warning sent": 1, "Normal sent": 2, "Normal dropped": 3})
    assert counts(plane) == {"urgent": 1, "d": 1, "e": 1}


async def test_a_flush_sends_even_while_busy_and_keeps_its_time_limit(plane, proxy):
    async with recording(proxy, busy=lambda: True) as (recorder, outcomes):
        recorder.normal(WEB, "Placed", "a")
        await recorder.flush(10)
        proxy.partition()
        for message in "bcd":
            recorder.normal(WEB, "Placed", message)
        await recorder.flush(0.3)
    assert counts(plane) == {"a": 1}
    assert outcomes() == {"Normal sent": 1, "Normal dropped": 2}  # the third was in flight


async def test_passing_failures_are_retried_without_duplicates_and_refusals_stop_nothing(plane, proxy, monkeypatch):
    monkeypatch.setattr(events, "BACKOFF_SECONDS", (0.01, 0.01))
    proxy.answer(503, "service unavailable", times=1)
    proxy.lose_reply(times=1)
    async with recording(proxy) as (recorder, outcomes):
        recorder.normal(WEB, "Placed", "first")
        recorder.normal(Reference("v1", "Pod", "p", "no-such-namespace"), "Placed", "refused")
        recorder.normal(WEB, "Placed", "not text: \ud800")
        recorder.normal(WEB, "Placed", "x" * 100_000)
        await recorder.flush(10)
    assert counts(plane) == {"first": 1, "x" * 8189 + "...": 1}
    assert outcomes() == {"Normal sent": 2, "Normal failed": 2}
