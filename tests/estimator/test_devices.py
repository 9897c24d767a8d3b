"""Devices of ResourceSlices, and the layout of nodes for a preemption."""

import msgspec
import pytest

from moorage.admission.on_nodes import OnNodes
from moorage.api.binding import Resource
from moorage.api.inventory import NodesQuestion, Pods
from moorage.api.resources import UNCOUNTED, Keeps
from moorage.estimator.member import describing
from moorage.estimator.member.objects import OwnerReference
from moorage.estimator.member.question import PodGroup, Workload
from tests.estimator.members import Fed, pods
from tests.estimator.test_growth import OWNER, inventory, node, pod
from tests.pools.objects import DEVICES, GPU

DRIVER = "gpu.example.com"


def device_class(expression=f'device.driver == "{DRIVER}"', **spec):
    return {
        "kind": "DeviceClass",
        "metadata": {"name": DRIVER},
        "spec": {"selectors": [{"cel": {"expression": expression}}], **spec},
    }


def resource_slice(on, count, generation=1, driver=DRIVER, **fields):
    devices = [{"name": f"gpu-{n}", "attributes": {"productName": {"string": "H100"}}, **fields} for n in range(count)]
    spec = {
        "driver": driver,
        "nodeName": on,
        "pool": {"name": on or "net", "generation": generation},
        "devices": devices,
    }
    return {"kind": "ResourceSlice", "metadata": {"name": f"{on}-{generation}-{driver}"}, "spec": spec}


def claim(of, on, *numbers, **fields):
    results = [{"driver": DRIVER, "pool": on, "device": f"gpu-{n}", **fields} for n in numbers]
    status = {"allocation": {"devices": {"results": results}}, "reservedFor": [{"resource": "pods", "name": of}]}
    return {"kind": "ResourceClaim", "metadata": {"namespace": "default", "name": of}, "status": status}


def claiming(count):
    asked = pods(cpu=1)
    return msgspec.structs.replace(
        asked, requirements=msgspec.structs.replace(asked.requirements, devices={DEVICES: count})
    )


def test_devices_count_node_by_node_as_claims_come_and_go():
    member = Fed(resource_slice("a", 3), resource_slice("b", 3), resource_slice("b", 4, driver="nic"), device_class())
    member.put(node("a"), node("b"))
    assert [member.fit(claiming(n)) for n in (1, 2, 4)] == [6, 2, 0]
    member.put(claim("p", "a", 0, 1), claim("monitor", "b", 0, adminAccess=True))
    assert (member.fit(claiming(2)), member.fit(claiming(1), assumed=[("", [claiming(3)])])) == (1, 1)
    assert inventory(member).devices == {DEVICES: (6, 2)}
    member.delete(claim("p", "a"))
    member.put(resource_slice("b", 1, generation=2))
    assert member.fit(claiming(1)) == 4


@pytest.mark.parametrize(
    ("objects", "count"),
    [
        ([], 0),
        (
            [
                device_class(f'device.attributes["{DRIVER}"].productName.lowerAscii().matches("^h1")'),
                resource_slice("a", 2),
            ],
            2,
        ),
        ([device_class('"model" in device.attributes["other.example.com"]'), resource_slice("a", 2)], 0),
        ([device_class(), resource_slice("a", 2, taints=[{"key": "broken", "effect": "NoSchedule"}])], 0),
        ([device_class('quantity("1").isInteger()'), resource_slice("a", 2)], None),
        ([device_class(), resource_slice("a", 2, consumesCounters=[{}])], None),
        ([device_class(), resource_slice("", 2)], None),
    ],
)
def test_what_cannot_be_counted_limits_nothing_and_is_reported_so(objects, count):
    member = Fed(node("a"), *objects)
    assert member.fit(claiming(1)) == (7 if count is None else count)
    assert (inventory(member).devices.get(DEVICES) == (UNCOUNTED, 0)) is (count is None)


def test_a_role_that_may_not_read_devices_counts_none():
    member = Fed(node("a"))
    member.devices.are_known = lambda: False
    assert (member.fit(claiming(1)), inventory(member).devices) == (7, None)


def test_an_extended_resource_is_served_by_its_class_where_there_is_no_device_plugin():
    member = Fed(device_class(extendedResourceName=GPU), node("a"), resource_slice("a", 4), node("b", **{GPU: "2"}))
    asking = pod(cpu="1", on="a")
    asking["spec"]["containers"][0]["resources"]["requests"][GPU] = "1"
    member.put(asking, claim("p", "a", 0), claim("q", "a", 1))
    assert (member.fit(pods(requests={GPU: 1})), inventory(member).devices[GPU]) == (4, (6, 2))


def owned(name, job, on, cpu, **owner):
    return pod(name, cpu, on, owner=OWNER | {"name": job} | owner)


async def layout(member, asked, *workloads, controllers=None, **more):
    async def lookup(_namespace, owned):
        return controllers.get(owned.name)

    listed = [Resource("batch/v1", "Job", "default", each) if isinstance(each, str) else each for each in workloads]
    question = NodesQuestion("default", (Pods(asked.pod, 1),), tuple(listed), **more)
    question = msgspec.json.decode(msgspec.json.encode(question), type=NodesQuestion)
    return OnNodes(await describing.layout_of(member, question, lookup), [1])


async def test_pods_are_traced_through_replica_sets_and_operators():
    deployment = OWNER | {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    replica_set = {
        "kind": "ReplicaSet",
        "metadata": {"namespace": "default", "name": "web-1", "uid": "1", "ownerReferences": [deployment]},
    }
    member = Fed(node("a"), replica_set, owned("p", "web-1", "a", "3", apiVersion="apps/v1", kind="ReplicaSet"))
    member.put(owned("q", "workers", "a", "3"), owned("r", "outside", "a", "1"))
    listed = (
        Resource("apps/v1", "Deployment", "default", "web"),
        Resource("example.com/v2", "Training", "default", "big"),
    )
    nodes = await layout(
        member, pods(cpu=6), *listed, controllers={"workers": OwnerReference("example.com/v1", "Training", "big")}
    )
    assert (nodes.fewest([0, 1], 1), nodes.fewest([0], 1), nodes.room([0, 1], {})) == ([0, 1], None, 1)


async def test_a_victim_frees_its_claimed_devices_but_nothing_on_a_cordoned_node():
    member = Fed(device_class(), node("a") | {"spec": {"unschedulable": True}}, node("b"))
    for name in "ab":
        member.put(resource_slice(name, 2), owned(name, name, name, "1"), claim(name, name, 0))
    assert (await layout(member, claiming(2), "a", "b")).fewest([0, 1], 1) == [1]


async def test_a_scale_down_counts_by_the_worst_pods_that_the_member_could_choose():
    spread = [owned(f"{name}{n}", "job", name, "3") for name in "ab" for n in range(2)]
    nodes = await layout(Fed(node("a"), node("b"), *spread, owned("pending", "job", "", "3")), pods(cpu=7), "job")
    assert [nodes.room([], {0: count}) for count in range(1, 5)] == [0, 0, 0, 1]


async def test_room_that_is_being_left_is_free_unless_it_is_promised():
    ending = owned("p", "gone", "a", "7")
    ending["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    member, asked = Fed(node("a"), ending), pods(cpu=7)
    rooms = [(await layout(member, asked, assumed=each)).room([], {}) for each in ((), (Pods(asked.pod, 1),))]
    assert rooms == [1, 0]


@pytest.mark.parametrize(
    ("free", "keeps", "gpus", "cpus"),
    [
        ((5, 3), Keeps.NOTHING, 8, 14),
        ((5, 3), Keeps.GATHERED, 0, 14),
        ((5, 3), Keeps.FREED, 0, 0),
        ((8, 3), Keeps.FREED, 0, 3),
        ((8, 8), Keeps.FREED, 1, 3),
    ],
)
def test_no_pod_is_admitted_that_could_land_in_the_way_of_a_claim(free, keeps, gpus, cpus):
    member = Fed(*(node(name, **{GPU: "8"}) for name in "ab"))
    for name, left in zip("ab", free, strict=True):
        member.nodes.charge(name, ((GPU, 8 - left), ("pods", 1)), 1)
    assumed = [Workload("", (PodGroup.of(pods(cpu=4, requests={GPU: 8}).pod, 1),), keeps)]
    asked = [Workload("", (PodGroup.of(each.pod, 1),)) for each in (pods(requests={GPU: 1}), pods(cpu=1))]
    assert [member.sets_on_nodes(each, assumed, 99) for each in asked] == [gpus, cpus]
