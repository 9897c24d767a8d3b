"""`moorage estimator --all-members` under its roles. The test proxy plays Karmada's, with one real member behind it."""

import asyncio

import grpc
import pytest
import yaml

from moorage import testing
from moorage.api.binding import Resource
from moorage.api.resources import AssumedWorkload, Component
from moorage.estimator import wire
from moorage.estimator.client import requests
from moorage.estimator.wire import estimator_pb2 as pb
from tests.live.test_estimator_client import world  # noqa: F401
from tests.support import roles, scheduling
from tests.support.estimators import Certificates, await_ready, call, channel_to, controller, node, pod, workload
from tests.support.objects import a_binding
from tests.support.plane import eventually, free_port, soon
from tests.support.processes import samples

WEB = Resource("apps/v1", "Deployment", "default", "web")
ONE_CPU = a_binding(requests={"cpu": 1}).requirements
MEMBERS_PART = list(yaml.safe_load_all((roles.DEPLOY / "fleet-estimator-members.yaml").read_text()))


@pytest.fixture
def start(plane, member, proxy):
    """Every cluster leads to the same member, which has one node of four CPUs."""
    member.create(*(each for each in MEMBERS_PART if each["kind"].startswith("ClusterRole")), node("a"))
    proxy.lead_to(member, member.service_account_token("karmada-system/moorage-fleet-estimator"))

    def start(*flags):
        port = free_port()
        own = ["--all-members", "--bind-address=127.0.0.1", f"--server-port={port}"]
        process = plane.moorage("estimator", *own, *flags, kubeconfig=proxy.kubeconfig())
        process.port, process.flag = port, f"--fleet-estimators=127.0.0.1:{port}"
        await_ready(process)
        return process

    return start


def states(estimator):
    series = samples(estimator.metrics(), "moorage_estimator_member_state")
    return {labels["cluster"]: labels["state"] for labels, _ in series}


def reaches(estimator, **wanted):
    def probe():
        assert states(estimator) == wanted
        return True

    eventually(probe, 60)


def test_the_members_part_grants_what_an_estimator_of_their_own_has_and_the_policy_takes_all_of_it():
    *granted, policy = MEMBERS_PART
    own = list(yaml.safe_load_all((roles.DEPLOY / "estimator-role.yaml").read_text()))

    assert granted[0]["rules"] == own[1]["rules"]
    assert policy["spec"]["resourceSelectors"] == [
        {"apiVersion": each["apiVersion"], "kind": each["kind"], "name": each["metadata"]["name"]} for each in granted
    ]


def test_a_member_joins_is_estimated_goes_down_and_leaves(plane, member, proxy, start):
    estimator, east = start(), testing.cluster("east")
    with pytest.raises(grpc.RpcError, match="there is no Cluster east"):
        call(estimator, wire.REPLICAS, b"")

    plane.create(east)
    reaches(estimator, east="current")
    assert call(estimator, wire.REPLICAS, requests.replicas(ONE_CPU)) == 4
    member.create(pod("busy", node="a", cpu="3"))
    eventually(lambda: call(estimator, wire.REPLICAS, requests.replicas(ONE_CPU)) == 1)

    plane.patch_status(east, testing.cluster("east", ready=False)["status"])
    reaches(estimator, east="down")
    with pytest.raises(grpc.RpcError, match="its Cluster is not ready"):
        call(estimator, wire.REPLICAS, b"")
    eventually(lambda: not proxy.open_watches("/proxy/"))

    plane.patch_status(east, east["status"])
    reaches(estimator, east="current")
    plane.delete(east)
    reaches(estimator)
    eventually(lambda: not proxy.open_watches("/proxy/"))


async def test_a_member_in_trouble_costs_only_its_own_answer(plane, member, proxy, start, world):  # noqa: F811
    names = ["good", "slow", "gone", "closed", "half"]
    plane.create(*map(testing.cluster, names))
    faults = [
        proxy.hold(path="/slow/proxy/"),
        proxy.answer(503, "dial tcp: connection refused", path="/gone/proxy/"),
        proxy.refuse(403, "Forbidden", "cannot impersonate", path="/closed/proxy/"),
        proxy.refuse(403, "Forbidden", "cannot list pods", path="/half/proxy/api/v1/pods"),
    ]
    estimator = start()
    reaches(estimator, good="current", slow="loading", gone="unreachable", closed="unauthorized", half="unauthorized")
    client = await world.client(names, estimator.flag)

    assert await client.replicas(names, WEB, ONE_CPU) == {"good": 4}
    assert estimator.probe("/readyz") == 200
    assert [world.count(name, "error") for name in names] == [None, 1, 1, 1, 1]
    assert "gone: the member's state is not known: HTTP 503 dial tcp" in str(world.logs)

    for fault in faults:
        fault.remove()
    reaches(estimator, **dict.fromkeys(names, "current"))
    assert await client.replicas(names, WEB, ONE_CPU) == dict.fromkeys(names, 4)


def test_a_member_that_is_or_grows_too_large_is_given_up(plane, member, proxy, start):
    plane.create(testing.cluster("east"))
    estimator = start("--max-member-objects=3")
    reaches(estimator, east="current")

    member.create(*(pod(f"web-{n}", node="a") for n in range(3)))
    reaches(estimator, east="too_large")
    plane.create(testing.cluster("west"))

    reaches(estimator, east="too_large", west="too_large")
    eventually(lambda: not proxy.open_watches("/proxy/"))
    assert "--max-member-objects=3" in estimator.log()


async def test_one_call_answers_each_kind_of_question_for_many(plane, member, proxy, start, world):  # noqa: F811
    web = member.create(workload("Deployment", "web"))
    owner = member.create(workload("ReplicaSet", "web-1", owner=web))
    member.create(pod("stuck", owner=owner, stuck_for=600))
    names = ["east", "west"]
    plane.create(*map(testing.cluster, names))
    estimator = start()
    reaches(estimator, east="current", west="current")
    client = await world.client(names, estimator.flag)
    assumed = {"west": [AssumedWorkload("other", (Component("", 3, ONE_CPU),))]}

    assert await client.replicas(names, WEB, ONE_CPU, assumed) == {"east": 4, "west": 1}
    assert await client.component_sets(names, WEB, [Component("a", 2, ONE_CPU)], assumed) == {"east": 2, "west": 0}
    assert await client.unschedulable(names, WEB, 300) == {"east": 1, "west": 1}
    assert estimator.metric("karmada_scheduler_estimator_estimating_request_total") == 3


async def test_a_member_that_is_slow_to_tell_an_owner_does_not_make_the_call_late(plane, member, proxy, start, world):  # noqa: F811
    custom = {"apiVersion": "example.com/v1", "kind": "Database", "metadata": {"name": "db", "uid": "1"}}
    between = workload("StatefulSet", "db")
    between["metadata"]["ownerReferences"] = [controller(custom)]
    member.create(pod("db-0", owner=member.create(between), stuck_for=600))
    plane.create(testing.cluster("quick"), testing.cluster("slow"))
    estimator = start()
    reaches(estimator, quick="current", slow="current")
    client = await world.client(["quick", "slow"], estimator.flag, "--scheduler-estimator-timeout=3s")
    proxy.hold(path="/slow/proxy/.*/statefulsets/")

    assert await client.unschedulable(
        ["quick", "slow"], Resource("example.com/v1", "Database", "default", "db"), 1
    ) == {"quick": 1}


async def test_a_fleet_is_split_by_labels_and_the_rest_keep_their_own(plane, start, world):  # noqa: F811
    await world.serve("edge", 7)
    sides = {"east": "a", "west": "b", "edge": "none"}
    plane.create(*(testing.cluster(name, labels={"side": side}) for name, side in sides.items()))
    first, second = start("--cluster-selector=side=a"), start("--cluster-selector=side in (b)")
    reaches(first, east="current")
    reaches(second, west="current")
    client = await world.client(list(sides), first.flag, second.flag)

    async def answers(**wanted):
        return await client.replicas(sides, WEB, ONE_CPU) == wanted

    assert await answers(east=4, west=4, edge=7)
    assert not world.reasons("east")

    plane.patch(testing.cluster("edge"), {"metadata": {"labels": {"side": "b"}}})
    await soon(lambda: answers(east=4, west=4, edge=4))
    plane.patch(testing.cluster("edge"), {"metadata": {"labels": {"side": "none"}}})
    await soon(lambda: answers(east=4, west=4, edge=7))

    await asyncio.to_thread(first.end)
    await soon(lambda: answers(west=4, edge=7))
    assert [world.up(name) for name in sides] == [0, 1, 1]


def test_a_scheduler_places_by_its_answers_over_mutual_tls(plane, start, tmp_path):
    certificates = Certificates(tmp_path)
    plane.create(testing.cluster("east"), testing.cluster("west", allocatable={"cpu": 900}))
    estimator = start(*certificates.server_flags())
    reaches(estimator, east="current", west="current")
    scheduling.start(plane, "--enable-scheduler-estimator", estimator.flag, *certificates.client_flags())

    web = plane.create(testing.binding(replicas=8, requests={"cpu": 1}))

    scheduling.settles(plane, web, {"east": 4, "west": 4})


def test_a_selector_that_cannot_be_read_is_a_usage_error(plane):
    estimator = plane.moorage("estimator", "--all-members", "--cluster-selector=side in a")

    assert estimator.wait(60) == 2
    assert "--cluster-selector: " in estimator.log()


@pytest.mark.parametrize(
    ("request_", "code"),
    [
        (b"\xff", grpc.StatusCode.INVALID_ARGUMENT),
        (pb.FleetRequest(method="Other").SerializeToString(), grpc.StatusCode.UNIMPLEMENTED),
    ],
)
def test_a_call_that_makes_no_sense_is_refused(start, request_, code):
    with channel_to(start()) as channel, pytest.raises(grpc.RpcError) as raised:
        channel.unary_unary(wire.path_of(wire.MANY))(request_, timeout=20)

    assert raised.value.code() == code
