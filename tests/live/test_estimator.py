"""`moorage estimator` as a process, watching a real API server."""

import asyncio
import contextlib
import socket
import types

import grpc
import prometheus_client
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from moorage.api.binding import Resource
from moorage.estimator import wire
from moorage.estimator.client import requests
from moorage.estimator.server import listener, service
from moorage.estimator.server.member_cache import MemberCache
from moorage.estimator.server.members import OneMember
from moorage.estimator.server.metrics import Metrics
from moorage.estimator.wire import estimator_pb2 as pb
from moorage.kube import watch
from moorage.kube.client import connect
from moorage.kube.credentials import Credentials
from tests.estimator.members import pods
from tests.support.estimators import (
    Certificates,
    await_ready,
    call,
    channel_to,
    limit_range,
    node,
    pod,
    start_estimator,
    workload,
)
from tests.support.plane import eventually

WATCHED = [("", ["nodes", "pods", "limitranges"]), ("apps", ["deployments", "replicasets"])]


def one_cpu_replicas(estimator, **options):
    return call(estimator, wire.REPLICAS, requests.replicas(pods(cpu="1").requirements), **options)


def stuck_in(estimator, obj):
    resource = Resource(obj["apiVersion"], obj["kind"], "default", obj["metadata"]["name"])
    return call(estimator, wire.UNSCHEDULABLE, requests.unschedulable(resource, 300))


def grant(member, user, verbs, rules):
    rbac, metadata = "rbac.authorization.k8s.io", {"name": f"{user}-{verbs[-1]}"}
    rules = [{"apiGroups": [group], "resources": resources, "verbs": verbs} for group, resources in rules]
    member.create(
        {"apiVersion": f"{rbac}/v1", "kind": "ClusterRole", "metadata": metadata, "rules": rules},
        {
            "apiVersion": f"{rbac}/v1",
            "kind": "ClusterRoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": metadata["name"]},
            "subjects": [{"apiGroup": rbac, "kind": "User", "name": user}],
        },
    )


def test_answers_follow_the_member_and_a_stop_is_clean(member):
    member.create(node("a", cpu="4"), pod("first", node="a", cpu="1"))
    estimator = start_estimator(member, "east")
    assert one_cpu_replicas(estimator) == 3

    member.create(node("b", cpu="10"), pod("second", node="b", cpu="2"))
    eventually(lambda: one_cpu_replicas(estimator) == 11)
    member.patch_status(pod("second"), {"phase": "Succeeded"})
    eventually(lambda: one_cpu_replicas(estimator) == 13)
    member.patch(node("b"), {"spec": {"unschedulable": True}})
    eventually(lambda: one_cpu_replicas(estimator) == 3)
    member.delete(node("a"))
    eventually(lambda: one_cpu_replicas(estimator) == 0)

    with channel_to(estimator) as channel:
        for name in ("", wire.SERVICE):
            health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=name))
            assert health.status == health_pb2.HealthCheckResponse.SERVING
    prefix = "karmada_scheduler_estimator_estimating"
    answered = estimator.metric(f"{prefix}_request_total", result="success", type=wire.REPLICAS)
    assert answered >= 5
    assert estimator.metric(f"{prefix}_algorithm_duration_seconds_count", step="Total") == answered
    assert estimator.metric(f"{prefix}_plugin_extension_point_duration_seconds_count") == answered
    assert estimator.stop() == 0
    assert "Traceback" not in estimator.log()


def test_bad_requests_are_refused_one_by_one(member):
    member.create(node("a"))
    estimator = start_estimator(member, "east")
    garbled = pb.ReplicasRequest(replica_requirements={"node_claim": {"tolerations_bytes": [b"\xff"]}})
    absent = requests.unschedulable(Resource("apps/v1", "Deployment", "shop", "web"), 0)
    refusals = [
        (wire.SETS, b"", "west", "UNKNOWN", "cluster name does not match, got: west, desire: east"),
        (wire.SETS, b"", "w" * 50_000, "UNKNOWN", "cluster name does not match"),
        (wire.REPLICAS, garbled.SerializeToString(), "east", "UNKNOWN", "failed to estimate replicas: "),
        (wire.REPLICAS, b"\xff", "east", "INVALID_ARGUMENT", "parsing"),
        (wire.SETS, requests.component_sets("", [pods(-1)]), "east", "INVALID_ARGUMENT", "has -1 replicas"),
        (wire.SETS, requests.component_sets("", [pods()] * 257), "east", "INVALID_ARGUMENT", "the limit is 256"),
        (wire.UNSCHEDULABLE, b"", "east", "UNKNOWN", "resource is nil"),
        (wire.UNSCHEDULABLE, requests.unschedulable(Resource(), 0), "east", "INVALID_ARGUMENT", "needs an apiVersion"),
        (wire.UNSCHEDULABLE, absent, "east", "UNKNOWN", 'deployments.apps "shop/web" not found'),
    ]
    for method, request, cluster, code, words in refusals:
        with pytest.raises(grpc.RpcError) as refused:
            call(estimator, method, request, cluster)
        assert (refused.value.code().name, words in refused.value.details()) == (code, True)

    assert one_cpu_replicas(estimator) == 4
    assert estimator.metric("karmada_scheduler_estimator_estimating_request_total", result="error") == len(refusals)


def test_it_is_not_ready_until_it_may_list_and_then_needs_no_other_right(member):
    operated = {"apiVersion": "example.com/v1", "kind": "Database", "metadata": {"name": "db", "uid": "1"}}
    stateful = member.create(workload("StatefulSet", "db", owner=operated))
    web = member.create(workload("Deployment", "web"))
    current = member.create(workload("ReplicaSet", "web-1", owner=web))
    member.create(*(pod(f"db-{n}", owner=stateful, stuck_for=600) for n in range(2)))
    member.create(pod("web-1-a", owner=current, stuck_for=600), pod("web-1-b", owner=current, stuck_for=5))

    estimator = start_estimator(member, "east", kubeconfig=member.kubeconfig(user="estimator"), wait=False)
    eventually(lambda: "forbidden" in estimator.log(), timeout=60)
    assert (estimator.probe("/healthz"), estimator.probe("/readyz")) == (200, 503)
    grant(member, "estimator", ["get", "list", "watch"], WATCHED)
    await_ready(estimator)

    assert [stuck_in(estimator, each) for each in (web, stateful, operated)] == [1, 2, 0]
    assert "Cannot read the owner of unschedulable pods" in estimator.log()

    grant(member, "estimator", ["get"], [("apps", ["statefulsets"])])
    entitled = start_estimator(member, "east", kubeconfig=member.kubeconfig(user="estimator"))
    assert stuck_in(entitled, operated) == 2


async def test_a_silent_member_gets_no_answers(member, monkeypatch):
    db = member.create(workload("StatefulSet", "db"))
    member.create(node("a"), pod("db-0", owner=db, stuck_for=600))
    registry = prometheus_client.CollectorRegistry()
    async with connect(await Credentials.load(str(member.kubeconfig())), registry) as api:
        mirror = MemberCache(api, quotas=False)
        handlers = service.Service(OneMember("east", mirror), metrics=Metrics(registry)).handlers()
        async with mirror, listener.listen(handlers, "127.0.0.1", 0, None) as port:
            await mirror.loaded()
            estimator = types.SimpleNamespace(port=port)
            assert await asyncio.to_thread(stuck_in, estimator, db) == 1

            assert mirror.why_not_current() is None

            monkeypatch.setattr(watch, "STALE_AFTER", 0)
            assert "has not been heard from" in mirror.why_not_current()
            for question in (lambda: stuck_in(estimator, db), lambda: one_cpu_replicas(estimator)):
                with pytest.raises(grpc.RpcError, match=r"(?s)FAILED_PRECONDITION.*has not been heard from"):
                    await asyncio.to_thread(question)


def test_limit_range_defaults_count_in_the_namespace_that_the_call_names(member):
    member.create(node("a", cpu="4"), limit_range("shop", default={"cpu": "1"}))
    estimator = start_estimator(member, "east")

    def without_requests(namespace):
        metadata = requests.metadata(Resource("apps/v1", "Deployment", namespace, "web"))
        return call(estimator, wire.REPLICAS, requests.replicas(None), metadata=metadata)

    assert (without_requests("shop"), without_requests("other")) == (4, 110)
    member.delete(limit_range("shop"))
    eventually(lambda: without_requests("shop") == 110)


@pytest.mark.parametrize("skip", [False, True])
def test_a_client_certificate_is_required_unless_that_is_turned_off(member, tmp_path, skip):
    member.create(node("a"))
    ca = Certificates(tmp_path)
    estimator = start_estimator(member, "east", *ca.server_flags(), f"--insecure-skip-grpc-client-verify={skip}")
    root, leaf = ca.ca.cert_pem.bytes(), ca.ca.issue_cert("client.invalid")
    known = grpc.ssl_channel_credentials(root, leaf.private_key_pem.bytes(), leaf.cert_chain_pems[0].bytes())

    assert one_cpu_replicas(estimator, credentials=known) == 4
    with contextlib.nullcontext() if skip else pytest.raises(grpc.RpcError):
        assert one_cpu_replicas(estimator, credentials=grpc.ssl_channel_credentials(root)) == 4
    with pytest.raises(grpc.RpcError):
        one_cpu_replicas(estimator)


def test_a_port_that_is_taken_ends_it_with_the_reason(member):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        estimator = start_estimator(member, "east", port=taken.getsockname()[1], wait=False)
        assert estimator.wait(60) == 1
    assert "the port is taken" in estimator.log()
