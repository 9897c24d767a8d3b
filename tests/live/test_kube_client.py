"""Requests against a real API server, with faults in between."""

import asyncio
import json
import time

import pytest
from prometheus_client import CollectorRegistry

from moorage.kube.client import path
from moorage.kube.errors import ApiError, NotLeader, TransportError
from tests.support.kube import CONFIG_MAPS, client_for, config_map, encoded
from tests.support.plane import free_port, soon

A = f"{CONFIG_MAPS}/a"


class Gate:
    open = True

    def __call__(self):
        if not self.open:
            raise NotLeader("closed")


async def test_objects_are_created_read_updated_and_patched_and_requests_are_counted(plane):
    registry = CollectorRegistry()
    async with client_for(plane.kubeconfig(), registry) as client:
        await client.create(CONFIG_MAPS, encoded(config_map("a", x="1", y="2")))
        stored = json.loads(await client.get(A))
        await client.update(A, encoded(stored | {"data": {"x": "é", "y": "2"}}))
        await client.patch(A, b'{"data":{"y":null}}')
    assert plane.get(A)["data"] == {"x": "é"}
    for method, code in [("POST", "201"), ("GET", "200"), ("PUT", "200"), ("PATCH", "200")]:
        labels = {"method": method, "code": code, "host": f"127.0.0.1:{plane.port}"}
        assert registry.get_sample_value("rest_client_requests_total", labels) == 1


async def test_a_name_with_url_syntax_in_it_stays_a_name(plane):
    name = "system:a b?c#d"
    plane.create({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}})
    async with client_for(plane.kubeconfig()) as client:
        found = await client.get(path("rbac.authorization.k8s.io/v1", "clusterroles", name=name))
    assert json.loads(found)["metadata"]["name"] == name


async def test_a_guarded_patch_of_an_object_recreated_under_the_same_name_conflicts(plane):
    version = plane.create(config_map("a"))["metadata"]["resourceVersion"]
    plane.delete(A)
    plane.create(config_map("a"))
    async with client_for(plane.kubeconfig()) as client:
        with pytest.raises(ApiError) as refusal:
            await client.patch(A, encoded({"metadata": {"resourceVersion": version}, "data": {"x": "1"}}))
    assert (refusal.value.status, refusal.value.reason) == (409, "Conflict")


async def test_a_refusal_carries_its_causes(plane):
    plane.ensure_namespace("leaving")
    plane.delete("/api/v1/namespaces/leaving")
    async with client_for(plane.kubeconfig()) as client:

        async def refused_as_terminating():
            with pytest.raises(ApiError) as refusal:
                await client.create(path("v1", "configmaps", "leaving"), b'{"metadata":{"name":"Not Valid"}}')
            return refusal.value.has_cause("NamespaceTerminating")

        await soon(refused_as_terminating)


@pytest.mark.parametrize(
    ("status", "reason", "message"),
    [(403, "QuotaExceeded", "quota exceeded for cpu"), (500, "InternalError", "failed calling webhook")],
)
async def test_a_denied_write_is_reported_as_the_server_put_it_and_not_repeated(proxy, status, reason, message):
    proxy.refuse(status, reason, message, retry_after=1)
    async with client_for(proxy.kubeconfig()) as client:
        with pytest.raises(ApiError) as refusal:
            await client.patch(A, b"{}")
    assert (refusal.value.status, refusal.value.reason, refusal.value.message) == (status, reason, message)
    assert len(proxy.requests) == 1


async def test_a_redirect_is_not_followed(proxy):
    proxy.answer(307, headers={"Location": f"{proxy.url}/elsewhere"})
    async with client_for(proxy.kubeconfig()) as client:
        with pytest.raises(ApiError, match="HTTP 307"):
            await client.patch(A, b"{}")
    assert len(proxy.requests) == 1


async def test_a_throttled_write_waits_as_long_as_it_is_told_and_then_goes_through(plane, proxy):
    proxy.answer(429, "Too many requests", {"Retry-After": "1"}, times=1)
    async with client_for(proxy.kubeconfig()) as client:
        await client.create(CONFIG_MAPS, encoded(config_map("a", x="1")))
    first, second = proxy.requests
    assert second.at - first.at >= 1
    assert plane.get(A)["data"] == {"x": "1"}


async def test_when_a_request_that_goes_first_is_throttled_the_others_wait_for_its_next_try(plane, proxy):
    plane.create(config_map("a"))
    throttle = proxy.refuse(429, "TooManyRequests", retry_after=32, times=1)
    async with client_for(proxy.kubeconfig()) as client:
        first = asyncio.create_task(client.going_first().get(A))
        await soon(lambda: throttle.hits and client.metrics.requests.collect()[0].samples)
        await asyncio.sleep(0.05)
        await asyncio.gather(client.patch(A, b"{}"), first)
    assert [each.method for each in proxy.requests] == ["GET", "GET", "PATCH"]


@pytest.mark.parametrize(("retry_after", "attempts"), [(0, 5), (120, 1)])
async def test_endless_or_long_throttling_is_left_to_the_caller(proxy, retry_after, attempts):
    proxy.refuse(429, "TooManyRequests", retry_after=retry_after)
    async with client_for(proxy.kubeconfig()) as client:
        with pytest.raises(ApiError) as refusal:
            await client.get(A)
    assert (refusal.value.retry_after, len(proxy.requests)) == (retry_after, attempts)


@pytest.mark.parametrize("verb", ["patch", "update"])
async def test_a_write_whose_reply_is_lost_is_reported_as_in_doubt_and_not_repeated(plane, proxy, verb):
    stored = plane.create(config_map("a"))
    async with client_for(proxy.kubeconfig()) as client:
        await client.get(A)  # HTTP clients like to resend on a connection that they had kept open
        proxy.lose_reply(times=1)
        with pytest.raises(TransportError) as failure:
            await getattr(client, verb)(A, encoded(stored | {"data": {"x": "1"}}))
    assert failure.value.maybe_applied
    assert plane.get(A)["data"] == {"x": "1"}
    assert len(proxy.requests) == 2


async def test_a_write_that_times_out_is_in_doubt(proxy):
    async with client_for(proxy.kubeconfig()) as client:
        await client.get(CONFIG_MAPS)
        proxy.hold()
        with pytest.raises(TransportError, match=r"PATCH https://.*/configmaps/a: timed out") as failure:
            await client.patch(A, b"{}", timeout=0.3)
    assert failure.value.maybe_applied


async def test_a_write_that_found_no_server_is_certainly_not_applied(plane):
    registry, port = CollectorRegistry(), free_port()
    async with client_for(plane.kubeconfig(server=f"https://127.0.0.1:{port}"), registry) as client:
        with pytest.raises(TransportError) as failure:
            await client.patch(A, b"{}")
    assert not failure.value.maybe_applied
    labels = {"method": "PATCH", "code": "<error>", "host": f"127.0.0.1:{port}"}
    assert registry.get_sample_value("rest_client_requests_total", labels) == 1


async def test_a_spent_budget_does_not_hold_up_another_one(plane):
    async with client_for(plane.kubeconfig(), qps=0.001, burst=1) as client:
        await client.get(CONFIG_MAPS)
        waiting = asyncio.create_task(client.get(CONFIG_MAPS))
        await client.with_budget(0.001, 1).get(CONFIG_MAPS)
        assert not waiting.done()
        waiting.cancel()


async def test_the_fence_stops_a_write_that_was_waiting_for_its_budget_but_no_read(proxy):
    gate = Gate()
    async with client_for(proxy.kubeconfig(), qps=5, burst=1) as unfenced:
        client = unfenced.with_fence(gate)
        await client.create(CONFIG_MAPS, encoded(config_map("a")))
        write = asyncio.create_task(client.patch(A, b"{}"))
        await asyncio.sleep(0)
        gate.open = False
        with pytest.raises(NotLeader):
            await write
        await client.get(A)
    assert [seen.method for seen in proxy.requests] == ["POST", "GET"]


@pytest.mark.parametrize("connected", [False, True])
async def test_no_byte_leaves_once_the_fence_has_closed_after_the_request_began(proxy, connected):
    """As when a plugin blocks the loop between the start of a request and its turn at the socket."""
    checks = []

    def closes_after_first_check():
        checks.append(time.monotonic())
        if len(checks) > 1:
            raise NotLeader("closed")

    async with client_for(proxy.kubeconfig()) as client:
        if connected:
            await client.get(CONFIG_MAPS)
        with pytest.raises(NotLeader):
            await client.with_fence(closes_after_first_check).create(CONFIG_MAPS, encoded(config_map("a")))
        assert json.loads(await client.get(CONFIG_MAPS))["items"] == []
    assert proxy.seen(method="POST") == []


async def test_the_fence_is_checked_again_after_throttling(proxy):
    gate = Gate()
    throttle = proxy.answer(429, "Too many requests", {"Retry-After": "1"}, times=1)
    async with client_for(proxy.kubeconfig()) as client:
        write = asyncio.create_task(client.with_fence(gate).patch(A, b"{}"))
        await soon(lambda: throttle.hits)
        gate.open = False
        with pytest.raises(NotLeader):
            await write
    assert len(proxy.requests) == 1
