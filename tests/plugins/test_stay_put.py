import pytest

from moorage import testing
from moorage.framework.answers import Answers
from moorage.framework.run import Restriction
from tests.plugins.placements import binding, cluster, fresh, on, scaled
from tests.support.objects import AS_KARMADA, a_cluster, a_decider, decoded

ONE = {"cluster": (1, 1)}


def decide(workload, *clusters, also=()):
    outcome = testing.decide(workload, clusters or (cluster("a", 2), cluster("b", 50)), flags=[on("StayPut", *also)])
    return outcome.reason, outcome.targets


@pytest.mark.parametrize("also", [(), ("TopologySpread",)])
@pytest.mark.parametrize("strategy", ["DynamicWeight", "Aggregated"])
def test_growth_that_fits_only_elsewhere_waits(strategy, also):
    assert decide(binding(10, strategy, spread=ONE, targets={"a": 8}), also=also) == ("Success", {"a": 10})
    assert decide(binding(11, strategy, spread=ONE, targets={"a": 8}), also=also) == ("Unschedulable", {"a": 8})


def test_it_may_grow_into_further_clusters():
    assert decide(binding(20, "Aggregated", spread={"cluster": (1, 2)}, targets={"a": 8}))[1].keys() == {"a", "b"}


@pytest.mark.parametrize("strategy", ["Duplicated", "DynamicWeight"])
def test_it_keeps_its_region(strategy):
    fleet = cluster("a", 2, region="p"), cluster("b", 50, region="q"), cluster("c", 50, region="q")
    spread = {"region": (1, 1), "cluster": (1, 1)}
    assert decide(binding(10, strategy, spread=spread, targets={"a": 8}), *fleet) == ("Success", {"a": 10})
    assert decide(binding(11, strategy, spread=spread, targets={"a": 8}), *fleet) == ("Unschedulable", {"a": 8})


@pytest.mark.parametrize(
    ("later", "result"), [("b", ("Unschedulable", {"a": 2})), ("ab", ("Success", {"a": 2, "b": 7}))]
)
def test_a_later_affinity_term_counts_only_if_it_has_the_present_clusters(later, result):
    first = testing.decide(binding(2, terms=[["a"], [later]]), [cluster("a", 2)]).binding
    assert decide(scaled(first, 9), cluster("a", 2, allocated={"cpu": 2}), cluster("b", 50)) == result


def test_a_duplicated_workload_does_not_leave_the_clusters_that_it_outgrows():
    workload = binding(9, "Duplicated", targets={"a": 2, "b": 2})
    assert decide(workload, also=["CapacityFit"]) == ("Unschedulable", {"a": 2, "b": 2})
    larger = {"spec": {"replicaRequirements": {"resourceRequest": {"cpu": "2"}}}}
    workload = binding(2, "Duplicated", targets={"a": 2, "b": 2}, patch=larger)
    assert decide(workload, also=["CapacityFit", "ExactCapacity"]) == ("Unschedulable", {"a": 2, "b": 2})


def test_a_scale_down_leaves_a_cluster_only_when_it_has_no_replica_for_it():
    held = {"a": 3, "b": 5}
    assert decide(binding(4, "Aggregated", targets=held)) == ("Success", {"a": 1, "b": 3})
    assert decide(binding(1, "Aggregated", targets=held)) == ("Success", {"b": 1})
    assert decide(binding(0, "Aggregated", targets=held)) == ("Success", {})


@pytest.mark.parametrize(
    "patch",
    [
        {"spec": {"gracefulEvictionTasks": [{"fromCluster": "c"}]}},
        {"spec": {"placement": {"clusterAffinity": {"exclude": ["c"]}}}},
        fresh({"spec": {}}),
    ],
    ids=["failover", "new placement", "reschedule"],
)
def test_what_is_not_scaling_still_moves_it(patch):
    assert decide(binding(12, spread=ONE, targets={"a": 8}, patch=patch)) == ("Success", {"b": 12})


@pytest.mark.parametrize("plugins", [("StayPut", "CapacityFit"), ("CapacityFit", "StayPut")])
def test_a_duplicated_workload_does_not_fall_to_the_next_term_for_room(plugins):
    first = testing.decide(binding(2, "Duplicated", terms=[["a"], ["b"]]), [cluster("a")]).binding
    outcome = testing.decide(scaled(first, 9), [cluster("a", 2), cluster("b")], flags=[on(*plugins)])
    assert (outcome.reason, outcome.targets) == ("Unschedulable", {"a": 2})


def test_a_drain_may_take_it_to_the_next_term():
    decider = a_decider(
        a_cluster("a"), config=AS_KARMADA | {"profiles": [{"plugins": {"filter": {"enabled": [{"name": "StayPut"}]}}}]}
    )
    first = testing.decide(binding(150, terms=[["ab"], ["c"]]), [cluster("a"), cluster("b")]).binding
    decider.clusters.put(decoded(cluster("b", 0)))
    decider.clusters.put(decoded(cluster("c", 200)))
    drained = Restriction({"a": (0, "is being drained")})
    assert decider.decide_now(decoded(first), Answers(), restriction=drained).targets == {"c": 150}
