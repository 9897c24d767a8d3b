import pytest

from moorage import Plugin, Unschedulable, testing
from moorage.api import applied
from moorage.api.resources import Counts
from tests.plugins.placements import SETS, binding, cluster, component_set, fleet, fresh, limit, on, scaled
from tests.scheduler.parts import Plane, until
from tests.support.objects import SETTLED, a_cluster, a_decider, decoded

PARTIAL = {"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "PartialPlacement"}]}}}]}


def decide(workload, *also, **options):
    outcome = testing.decide(workload, fleet(a=6, b=3), flags=[on("PartialPlacement", *also), SETS], **options)
    return outcome.reason, outcome.targets


@pytest.mark.parametrize("strategy", ["DynamicWeight", "Aggregated", "StaticWeight"])
def test_what_fits_is_placed(strategy):
    assert decide(binding(20, strategy), "CapacityFit") == ("Unschedulable", {"a": 6, "b": 3})
    assert decide(fresh(binding(20, strategy, targets={"a": 1})), "CapacityFit") == ("Unschedulable", {"a": 7, "b": 3})


def test_constraints_and_limits_hold_for_the_part():
    assert decide(binding(20, spread={"cluster": (1, 1)})) == ("Unschedulable", {"a": 6})
    limits = {"ReplicaLimits": {"rules": [limit("a", most=2)]}}
    assert decide(binding(20), "ReplicaLimits", args=limits) == ("Unschedulable", {"a": 2, "b": 3})


def test_a_later_term_that_holds_all_is_better_than_a_part():
    assert decide(binding(5, terms=[["b"], ["a"]])) == ("Success", {"a": 5})
    outcome = testing.decide(binding(20, terms=[["b"], ["a"]]), fleet(a=6, b=3), flags=[on("PartialPlacement")])
    assert (outcome.targets, outcome.binding["status"]["schedulerObservingAffinityName"]) == ({"b": 3}, "term-0")


@pytest.mark.parametrize(
    "workload", [binding(20, kind="Job"), binding(20, namespace=""), component_set(20), binding(20, "Duplicated")]
)
def test_what_must_be_whole_stays_unplaced(workload):
    assert decide(workload, "CapacityFit")[1] == {}


def test_running_replicas_are_never_traded_for_a_part():
    elsewhere = {"spec": {"placement": {"clusterAffinity": {"clusterNames": ["a"]}}}}
    assert decide(binding(20, targets={"b": 2}, patch=elsewhere)) == ("Unschedulable", {"b": 2})


def test_the_hooks_around_a_write_see_the_part_and_can_refuse_it():
    class Refuses(Plugin):
        def reserve(self, cycle, targets):
            raise Unschedulable(f"not {sum(targets.values())}")

    with testing.Scheduler(fleet(a=6), plugins=[Refuses], flags=[on("PartialPlacement")]) as scheduler:
        outcome = scheduler.place(binding(20))
    assert (outcome.targets, outcome.message) == ({}, "Refuses: not 6")


def test_a_queue_is_filled_up_to_its_limit():
    queues = {"TenantQueues": {"queues": [{"name": "team", "namespaces": ["default"], "limit": {"cpu": "4"}}]}}
    with testing.Scheduler(fleet(a=6), flags=[on("PartialPlacement", "TenantQueues")], args=queues) as scheduler:
        first = scheduler.place(binding(20))
        assert first.targets == scheduler.place(first.binding).targets == {"a": 4}


@pytest.mark.parametrize("gates", [[], ["SchedulingOvercommitProtection"]])
async def test_an_estimator_does_not_offer_the_room_of_the_last_part_again(gates):
    class Three:
        async def replicas(self, clusters, *_):
            return Counts.fromkeys(clusters, 3)

    decider = a_decider(a_cluster("a"), config=PARTIAL, estimators=Three(), on=gates)
    workload = decoded(binding(20))
    first = await decider.decide(workload)
    decider.assume(workload, first.targets, is_partial=True)
    assert (first.targets, (await decider.decide(decoded(binding(20, targets={"a": 3})))).targets) == ({"a": 3}, None)


async def test_it_waits_as_unschedulable_through_a_restart_and_completes_when_room_comes():
    plane = Plane(cluster("a", 6), binding(10), config=PARTIAL)
    async with plane.scheduling():
        await until(plane.reason)
    assert plane.binding().scheduled.message.startswith("Placed 6 of 10 replicas.")
    assert not applied.differs(plane.binding())
    plane.restart()
    plane.add(binding(0, name="other"))
    async with plane.scheduling():
        await until(lambda: plane.reason("other"))
        assert (plane.reason(), plane.binding().targets) == ("Unschedulable", {"a": 6})
        plane.add(cluster("a", 8, allocated={"cpu": 0}))
        await until(lambda: plane.binding().targets == {"a": 8})
        plane.add(cluster("a", 10))
        await until(lambda: plane.reason() == "Success")
    assert plane.binding().targets == {"a": 10}


async def test_an_eviction_does_not_end_on_a_part():
    evicted = {"spec": {"gracefulEvictionTasks": [{"fromCluster": "b", "replicas": 9}]}, "status": SETTLED}
    plane = Plane(*fleet(a=6, b=9), scaled(binding(10, targets={"a": 1}, patch=evicted), 10), config=PARTIAL)
    async with plane.scheduling():
        await until(lambda: plane.reason() == "Unschedulable")
    stored = plane.binding()
    assert (stored.targets, stored.evicting) == ({"a": 6}, ("b",))
    assert stored.observed_generation != stored.generation
