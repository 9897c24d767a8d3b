"""A real scheduler learns a real member's pools and devices from the estimator, each under its role."""

import pytest

from moorage import testing
from moorage.estimator.server import listener
from tests.estimator.test_devices import device_class, resource_slice
from tests.estimator.test_growth import status
from tests.live.test_fleet_estimator import reaches, start  # noqa: F401
from tests.pools.objects import claim_template, claiming, cluster, job, pool, workload
from tests.support import scheduling
from tests.support.estimators import Scripted, service
from tests.support.plane import eventually, soon

GATE = "--feature-gates=ResourceQuotaEstimate=true"


@pytest.fixture
def following(plane, start):  # noqa: F811
    """The member has one node of four CPUs, named `a`."""

    def follow(*flags):
        plane.create(cluster("east", cpu=4))
        estimator = start(*flags)
        reaches(estimator, east="current")
        scheduling.start(plane, "--enable-scheduler-estimator", estimator.flag)

    return follow


def autoscaler(**group):
    found = status(name="a", **group)
    return found | {"apiVersion": "v1", "metadata": {"namespace": "kube-system", "name": "cluster-autoscaler-status"}}


def test_the_autoscalers_group_is_found_and_rests_while_it_backs_off(plane, member, following):
    stored = member.create(autoscaler(most=3, backoff=True))
    following()
    web = plane.create(workload(replicas=12))
    eventually(lambda: "STOCKOUT" in scheduling.condition(plane.get(web)).get("message", ""), 30)

    member.patch(stored, {"data": autoscaler(most=3)["data"]})

    scheduling.settles(plane, web, {"east": 12})
    scheduling.fails(plane, plane.create(workload("beyond-the-ceiling")), "Unschedulable")


def test_the_members_quota_caps_growth(plane, member, following):
    hard = {"hard": {"requests.cpu": "7"}}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"namespace": "default", "name": "q"}}
    member.create(autoscaler(most=9), quota | {"spec": hard, "status": hard | {"used": {"requests.cpu": "0"}}})
    following(GATE)

    web = plane.create(workload(replicas=8, patch={"spec": {"replicaRequirements": {"namespace": "default"}}}))
    scheduling.fails(plane, web, "Unschedulable")
    plane.patch(web, {"spec": {"replicas": 7}})
    scheduling.settles(plane, web, {"east": 7})


def test_claimed_devices_count_against_the_members_slices(plane, member, following):
    offered = resource_slice("a", 3)
    offered["spec"]["pool"]["resourceSliceCount"] = 1
    member.create(*(each | {"apiVersion": "resource.k8s.io/v1"} for each in (device_class(), offered)))
    large, small = job("large", 4, cpu="100m"), job("small", 3, cpu="100m")
    plane.create(claim_template(), *(claiming(each) for each in (large, small)))
    following()

    scheduling.fails(plane, plane.create(large), "SchedulerError")
    scheduling.settles(plane, plane.create(small), {"east": 3})


def test_a_pull_member_that_the_proxy_never_reached_is_not_in_trouble(plane, proxy, start):  # noqa: F811
    plane.create(testing.cluster("edge", patch={"spec": {"syncMode": "Pull"}}), testing.cluster("push"))
    unreachable = [proxy.answer(503, "no route to host", path=f"/{name}/proxy/") for name in ("edge", "push")]
    estimator = start()
    reaches(estimator, edge="not_proxied", push="unreachable")

    for each in unreachable:
        each.remove()
    reaches(estimator, edge="current", push="current")


async def test_declared_growth_counts_beside_an_estimator_that_cannot_describe_its_member(plane):
    async with listener.listen(Scripted(2).handlers(), "127.0.0.1", 0, None) as port:
        plane.create(service("east", port), cluster("east", pool(most=2), cpu=8))
        plane.moorage("scheduler", "--leader-elect=false", "--enable-scheduler-estimator")
        web = plane.create(workload(replicas=10))

        await soon(lambda: scheduling.targets(plane.get(web)) == {"east": 10}, timeout=60)
