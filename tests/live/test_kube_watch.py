"""A watch keeps its sink equal to a real API server, whatever happens in between."""

import asyncio
import contextlib
import json
import time

import msgspec
import pytest
from prometheus_client import CollectorRegistry

from moorage.kube import watch as watching
from moorage.kube.watch import Watch
from tests.support.kube import CONFIG_MAPS, client_for, config_map, running
from tests.support.plane import CLUSTERS, soon
from tests.support.proxy import status_body


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(watching, "BACKOFF_SECONDS", (0.02, 0.1))


class Mirror:
    def __init__(self):
        self.objects, self.calls, self.lists = {}, [], []
        self.registry = CollectorRegistry()

    def replace(self, objects, unreadable):
        self.objects = objects
        self.lists.append((set(objects), unreadable))

    def changed(self, key, obj):
        self.objects[key] = obj
        self.calls.append(("changed", key))

    def deleted(self, key):
        self.objects.pop(key, None)
        self.calls.append(("deleted", key))

    def metric(self, name):
        return self.registry.get_sample_value(f"moorage_watch_{name}", {"resource": "configmaps"})

    async def holds(self, **values):
        await soon(lambda: self.objects == {f"default/{name}": value for name, value in values.items()})


def number(raw):
    return int(json.loads(raw)["data"]["n"])


@contextlib.asynccontextmanager
async def mirrored(server, collection=CONFIG_MAPS, decode=number, mirror=None, **options):
    mirror = mirror or Mirror()
    async with client_for(server.kubeconfig(), mirror.registry) as client:
        mirror.watch = Watch(client, collection, decode, mirror, **options)
        async with running(mirror.watch.run()):
            yield mirror


def store(plane, **numbers):
    plane.create(*(config_map(name, n=str(n)) for name, n in numbers.items()))


async def test_a_paged_list_arrives_whole_and_is_followed_by_each_change(plane, proxy):
    store(plane, a=1, b=2, c=3, d=4, e=5)
    proxy.small_pages(2)
    proxy.split_watches(7)
    async with mirrored(proxy) as mirror:
        await mirror.watch.synced.wait()
        store(plane, f=6)
        plane.patch(config_map("a"), {"data": {"n": "7", "text": "line\nbreak \u2028 é"}})
        plane.delete(config_map("b"))
        await mirror.holds(a=7, c=3, d=4, e=5, f=6)
    assert mirror.lists == [({f"default/{name}" for name in "abcde"}, set())]
    assert mirror.calls == [("changed", "default/f"), ("changed", "default/a"), ("deleted", "default/b")]
    assert len(proxy.seen(watch=False)) == 3


@pytest.mark.parametrize("fault", ["end_watches", "cut_watches", "stall_watches"])
async def test_a_broken_watch_resumes_with_nothing_lost_repeated_or_listed_again(plane, proxy, monkeypatch, fault):
    monkeypatch.setattr(watching, "WATCH_SECONDS", (1, 1))
    monkeypatch.setattr(watching, "GRACE_SECONDS", 0.3)
    async with mirrored(proxy) as mirror:
        await mirror.watch.synced.wait()
        store(plane, a=1)
        await mirror.holds(a=1)
        await soon(getattr(proxy, fault))
        store(plane, b=2)
        await mirror.holds(a=1, b=2)
    assert mirror.calls == [("changed", "default/a"), ("changed", "default/b")]
    assert len(mirror.lists) == 1


@pytest.mark.parametrize("how", ["message", "status", "garbage", "storage error", "future version"])
async def test_a_watch_that_cannot_resume_lists_again_and_shows_what_vanished(plane, proxy, how):
    store(plane, a=1, b=2)
    async with mirrored(proxy) as mirror:
        await soon(proxy.stall_watches)
        plane.delete(config_map("a"))
        store(plane, c=3)
        if how == "status":
            proxy.refuse(410, "Expired", watch=True, times=1)
        elif how == "garbage":
            proxy.answer(200, "<html>\n", watch=True, times=1)
        elif how == "storage error":
            proxy.answer(200, json.dumps({"type": "ERROR", "object": status_body(500)}) + "\n", watch=True, times=1)
        elif how == "future version":
            proxy.refuse(504, "Timeout", causes=["ResourceVersionTooLarge"], watch=True, times=1)
        proxy.expire_watches() if how == "message" else proxy.end_watches()
        await mirror.holds(b=2, c=3)
    assert (len(mirror.lists), mirror.calls, mirror.metric("lists_total")) == (2, [], 2)


@pytest.mark.parametrize(("status", "first_pages"), [(410, 2), (503, 1)])
async def test_a_list_that_fails_halfway_is_never_shown_in_part(plane, proxy, status, first_pages):
    store(plane, a=1, b=2, c=3)
    proxy.small_pages(1)
    proxy.refuse(status, when=lambda seen: "continue" in seen.query, times=1)
    async with mirrored(proxy) as mirror:
        await mirror.holds(a=1, b=2, c=3)
    assert len(mirror.lists) == 1
    assert len(proxy.seen(watch=False, when=lambda seen: "continue" not in seen.query)) == first_pages


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (503, "service unavailable"),
        (403, status_body(403, "Forbidden")),
        (404, "404 page not found"),
        (500, status_body(500, "InternalError")),
        (200, ""),
        (200, {}),
        (200, {"metadata": {}, "items": []}),
        (200, status_body(500)),
        (200, '{"metadata":{"resourceVersion":"1"},"items":['),
    ],
)
async def test_a_failed_list_never_reads_as_no_objects(plane, proxy, status, body):
    store(plane, a=1)
    with proxy.answer(status, body) as outage:
        async with mirrored(proxy) as mirror:
            await soon(lambda: outage.hits >= 3)
            assert (mirror.lists, mirror.watch.synced.is_set()) == ([], False)
            assert mirror.metric("failures_total") >= 2
            outage.remove()
            await mirror.holds(a=1)


async def test_an_outage_keeps_the_objects_and_shows_as_growing_staleness(plane, proxy):
    store(plane, a=1)
    async with mirrored(proxy) as mirror:
        await soon(proxy.open_watches)
        with proxy.answer(503, "service unavailable"):
            proxy.end_watches()
            await soon(lambda: mirror.metric("staleness_seconds") > 1)
            assert mirror.objects == {"default/a": 1}
            store(plane, b=2)
        await mirror.holds(a=1, b=2)
        assert mirror.metric("staleness_seconds") < 1
    assert len(mirror.lists) == 1


async def test_watches_that_end_at_once_are_retried_with_pauses_and_count_as_broken(proxy):
    empty = proxy.answer(200, "", watch=True)
    async with mirrored(proxy) as mirror:
        await soon(lambda: mirror.watch.synced.is_set() and mirror.metric("staleness_seconds") > 0.5)
        elapsed = mirror.metric("staleness_seconds")
    assert empty.hits <= 4 + elapsed / 0.05


async def test_a_throttled_watch_waits_as_long_as_it_is_told(proxy):
    proxy.refuse(429, "TooManyRequests", retry_after=1, watch=True, times=1)
    async with mirrored(proxy):
        await soon(proxy.open_watches)
    first, second = proxy.seen(watch=True)
    assert second.at - first.at >= 1


async def test_a_quiet_watch_is_renewed_by_the_server_and_counts_as_current(proxy, monkeypatch):
    monkeypatch.setattr(watching, "WATCH_SECONDS", (1, 1))
    async with mirrored(proxy) as mirror:
        await soon(lambda: len(proxy.seen(watch=True)) >= 2)
        assert mirror.metric("staleness_seconds") < time.monotonic() - proxy.seen(watch=True)[0].at
    assert (mirror.metric("failures_total"), len(mirror.lists)) == (0, 1)


async def test_a_bookmark_moves_the_resume_point_and_reaches_no_sink(proxy):
    bookmark = {"type": "BOOKMARK", "object": {"kind": "ConfigMap", "metadata": {"resourceVersion": "77"}}}
    proxy.answer(200, json.dumps(bookmark) + "\n", watch=True)
    async with mirrored(proxy) as mirror:
        await soon(lambda: len(proxy.seen(watch=True)) >= 2)
    first, second, *_ = proxy.seen(watch=True)
    assert (first.query["allowWatchBookmarks"], second.query["resourceVersion"], mirror.calls) == ("true", "77", [])


async def test_an_undecodable_object_stops_no_other_and_is_not_taken_for_deleted(plane):
    store(plane, a=1, bad="x")
    async with mirrored(plane) as mirror:
        await mirror.holds(a=1)
        plane.patch(config_map("a"), {"data": {"n": "y"}})
        store(plane, b=2)
        await mirror.holds(a=1, b=2)
        plane.delete(config_map("a"))
        await mirror.holds(b=2)
    assert mirror.lists == [({"default/a"}, {"default/bad"})]
    assert mirror.metric("skipped_objects_total") == 2


async def test_a_sink_may_be_async_and_may_fail(plane):
    class Clumsy(Mirror):
        failures = 1

        async def replace(self, objects, unreadable):
            await asyncio.sleep(0)
            if self.failures:
                self.failures -= 1
                raise RuntimeError("not now")
            super().replace(objects, unreadable)

        def changed(self, key, obj):
            super().changed(key, 6 // obj)

    store(plane, a=1)
    async with mirrored(plane, mirror=Clumsy()) as mirror:
        await mirror.holds(a=1)
        store(plane, b=0, c=2)
        await mirror.holds(a=1, c=3)


async def test_an_object_that_leaves_the_field_selector_is_deleted(plane):
    def node(name):
        return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}

    plane.create(node("a"), node("b") | {"spec": {"unschedulable": True}})
    async with mirrored(plane, "/api/v1/nodes", len, field_selector="spec.unschedulable!=true") as mirror:
        await mirror.watch.synced.wait()
        plane.patch(node("a"), {"spec": {"unschedulable": True}})
        await soon(lambda: mirror.calls)
    assert (mirror.lists, mirror.calls) == ([({"a"}, set())], [("deleted", "a")])


async def test_list_items_need_no_kind_and_may_be_nested_deeper_than_python_recurses(plane, proxy):
    class Named(msgspec.Struct):
        metadata: dict
        kind: str = ""

    deep = b'{"a":' * 3000 + b"1" + b"}" * 3000
    async with client_for(plane.kubeconfig()) as client:
        header = b'{"apiVersion":"cluster.karmada.io/v1alpha1","kind":"Cluster","metadata":{"name":"%s"},"spec":%s}'
        await client.create(CLUSTERS, header % (b"flat", b"{}"))
        proxy.strip_kinds()
        async with mirrored(proxy, CLUSTERS, msgspec.json.Decoder(Named).decode) as mirror:
            await mirror.watch.synced.wait()
            assert mirror.objects["flat"].kind == ""
            await client.create(CLUSTERS, header % (b"deep", deep))
            await soon(lambda: "deep" in mirror.objects)
    async with mirrored(plane, CLUSTERS, msgspec.json.Decoder(Named).decode) as mirror:
        await soon(lambda: set(mirror.objects) == {"flat", "deep"})


async def test_a_resource_version_that_returns_with_other_content_is_another_history(plane, proxy):
    stored = plane.create(config_map("a", n="1"))
    async with mirrored(proxy) as mirror:
        await soon(proxy.open_watches)
        other = {"type": "MODIFIED", "object": stored | {"data": {"n": "2"}}}
        proxy.answer(200, json.dumps(other) + "\n", watch=True, times=1)
        proxy.cut_watches()
        await soon(lambda: len(mirror.lists) == 2)
    assert (mirror.calls, mirror.objects) == ([], {"default/a": 1})


async def test_an_optional_collection_is_empty_until_it_may_be_read(plane, proxy, monkeypatch):
    monkeypatch.setattr(watching, "WATCH_SECONDS", (1, 1))
    store(plane, a=1)
    refusal = proxy.refuse(403, "Forbidden")
    async with mirrored(proxy, optional=True) as mirror:
        await mirror.watch.synced.wait()
        assert mirror.objects == {}
        refusal.remove()
        await mirror.holds(a=1)


async def test_a_watch_outlives_a_restart_of_the_api_server(plane):
    store(plane, a=1)
    async with mirrored(plane) as mirror:
        await mirror.holds(a=1)
        await asyncio.to_thread(plane.restart_apiserver)
        plane.delete(config_map("a"))
        store(plane, b=2)
        await mirror.holds(b=2)
