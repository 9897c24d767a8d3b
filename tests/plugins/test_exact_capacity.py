import pytest

from moorage import testing
from tests.plugins.placements import SETS, binding, cluster, component_set, fresh, on
from tests.scheduler.parts import Plane, until
from tests.support.objects import SETTLED, models

GPU = "nvidia.com/gpu"
EXACT = {"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "ExactCapacity"}]}}}]}
FOUR_CPUS = {"spec": {"replicaRequirements": {"resourceRequest": {"cpu": "4"}}}}


def decide(workload, *clusters, also=(), explain=False):
    return testing.decide(workload, clusters, flags=[on("ExactCapacity", *also), SETS], explain=explain)


def modelled(small, large, **fields):
    return testing.cluster("a", patch=models((small, 0, "0"), (0, 1, "4Gi"), (large, 8, "32Gi")), **fields)


def fits(requests, a):
    return next(
        n for n in range(200) if decide(testing.binding(replicas=n + 1, requests=requests), a).reason != "Success"
    )


@pytest.mark.parametrize(
    ("requests", "count"),
    [({"cpu": 1, GPU: 1}, 5), ({"cpu": 5, GPU: 1}, 2), ({"cpu": 1, "ephemeral-storage": "30Gi"}, 3), ({"x/y": 1}, 0)],
)
def test_the_models_and_the_summary_each_bound_what_they_know(requests, count):
    assert (
        fits(requests, modelled(0, 2, allocatable={GPU: 8, "ephemeral-storage": "100Gi"}, allocated={GPU: 3})) == count
    )


@pytest.mark.parametrize(("free", "cpu", "count"), [(12, "400m", 12), (3, "400m", 6), (1, "400m", 0), (12, "1", 0)])
def test_the_lowest_grade_shares_what_is_left_up_to_the_next(free, cpu, count):
    assert fits({"cpu": cpu}, modelled(6, 0, allocatable={"cpu": free})) == count


def test_a_set_with_gpus_fits_beside_models():
    worker = {"name": "worker", "replicas": 2, "replicaRequirements": {"resourceRequest": {"cpu": "1", GPU: "2"}}}
    workload = component_set(1)
    workload["spec"]["components"][1] = worker
    assert decide(workload, modelled(0, 2, allocatable={GPU: 4})).targets == {"a": 0}
    assert decide(workload, modelled(0, 2, allocatable={GPU: 3})).targets == {}


def test_placements_that_the_summary_does_not_show_yet_count():
    flags = [on("ExactCapacity"), "--feature-gates=SchedulingOvercommitProtection=true"]
    with testing.Scheduler([modelled(0, 2, allocatable={GPU: 4})], flags=flags) as scheduler:
        reasons = [scheduler.place(testing.binding(name, requests={GPU: 2})).reason for name in "xyz"]
    assert reasons == ["Success", "Success", "Unschedulable"]


@pytest.mark.parametrize("strategy", ["DynamicWeight", "Aggregated"])
def test_grown_replicas_count_for_no_more_than_the_cluster_has(strategy):
    a, workload = cluster("a", 16, allocated={"cpu": 8}), binding(9, strategy, targets={"a": 8}, patch=FOUR_CPUS)
    assert decide(workload, a, cluster("b", 36)).targets == {"a": 4, "b": 5}
    assert decide(fresh(workload), a, cluster("b", 36)).targets.get("a", 0) <= 4
    outcome = decide(workload, a, explain=True)
    assert (outcome.reason, outcome.targets) == ("Unschedulable", {"a": 8})
    assert (
        "ExactCapacity: a can hold 4 of its replicas: it has 16 cpu in all, and a replica needs 4 cpu" in outcome.notes
    )


def test_room_that_the_grown_replicas_will_take_is_not_offered_again():
    workload = binding(5, targets={"a": 4}, patch=FOUR_CPUS)
    assert decide(workload, cluster("a", 16, allocated={"cpu": 4})).reason == "Unschedulable"


def test_strategies_that_ignore_capacity_go_on_doing_so_without_capacity_fit():
    workload, fleet = (
        binding(16, "StaticWeight", targets={"a": 8, "b": 8}, patch=FOUR_CPUS),
        (cluster("a", 16), cluster("b")),
    )
    assert decide(workload, *fleet).targets == {"a": 8, "b": 8}
    assert decide(workload, *fleet, also=["CapacityFit"]).targets == {"a": 4, "b": 12}


def test_a_set_stays_in_the_cluster_that_it_fills_and_leaves_one_that_it_has_outgrown():
    fleet = cluster("a", 6, allocated={"cpu": 6}), cluster("b", 50)
    assert decide(component_set(6, targets={"a": 0}), *fleet).targets == {"a": 0}
    assert decide(component_set(7, targets={"a": 0}), *fleet).targets == {"b": 0}
    outcome = decide(component_set(7, targets={"a": 0}), *fleet, also=["StayPut"])
    assert (outcome.reason, outcome.targets) == ("Unschedulable", {"a": 0})


async def test_an_edit_of_the_requests_alone_is_checked_and_a_shrinking_cluster_moves_nothing():
    settled = {"status": SETTLED | {"schedulerObservedGeneration": 1}}
    plane = Plane(cluster("a", 4), cluster("b", 40), binding(8, targets={"a": 8}, patch=settled), config=EXACT)
    plane.add(binding(1, name="new"))
    async with plane.scheduling():
        await until(lambda: plane.reason("new"))
        assert plane.binding().targets == {"a": 8}
        plane.change("web", FOUR_CPUS)
        await until(lambda: plane.binding().targets == {"a": 1, "b": 7})
