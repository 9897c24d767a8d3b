import pytest

from moorage import testing
from tests.plugins.placements import binding, cluster, fresh, on

STRATEGIES = ("StaticWeight", "DynamicWeight", "Aggregated")
TROUBLE = {"down": {"ready": False}, "tainted": {"taints": ["upgrade:NoSchedule"]}}
ON_A = {"spec": {"suspension": {"dispatchingOnClusters": {"clusterNames": ["a"]}}}}
EVERYWHERE = {"spec": {"suspension": {"dispatching": True}}}


def decide(workload, **a):
    return testing.decide(workload, [cluster("a", 80, **a), cluster("b", 20)], flags=[on("HoldUnavailable")])


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("trouble", TROUBLE)
def test_a_target_in_trouble_gets_no_more(strategy, trouble):
    assert decide(binding(14, strategy, targets={"a": 2, "b": 2}), **TROUBLE[trouble]).targets == {"a": 2, "b": 12}


def test_a_cluster_that_is_down_gets_nothing_of_a_new_workload_even_without_a_taint():
    assert decide(binding(4), ready=False).targets == {"b": 4}


def test_a_tolerated_taint_and_a_cluster_without_conditions_are_no_trouble():
    tolerant = {"spec": {"placement": {"clusterTolerations": [{"operator": "Exists"}]}}}
    workload = binding(14, targets={"a": 2, "b": 2}, patch=tolerant)
    assert decide(workload, **TROUBLE["tainted"]).targets == {"a": 10, "b": 4}
    assert decide(workload, patch={"status": {"conditions": None}}).targets == {"a": 10, "b": 4}


def test_growth_that_only_the_held_cluster_could_take_waits():
    outcome = decide(binding(40, targets={"a": 2, "b": 2}), ready=False)
    assert (outcome.reason, outcome.targets) == ("Unschedulable", {"a": 2, "b": 2})


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(("replicas", "rest"), [(3, {}), (4, {"b": 1}), (12, {"b": 9})])
def test_a_suspended_target_keeps_exactly_its_share(strategy, replicas, rest):
    workload = binding(replicas, strategy, targets={"a": 3, "b": 4}, patch=ON_A)
    assert decide(workload).targets == decide(fresh(workload)).targets == {"a": 3} | rest


@pytest.mark.parametrize("replicas", [0, 2])
def test_a_scale_down_below_the_suspended_share_waits(replicas):
    outcome = decide(binding(replicas, targets={"a": 3, "b": 4}, patch=ON_A))
    assert (outcome.reason, outcome.targets) == ("Unschedulable", {"a": 3, "b": 4})


def test_a_suspended_target_is_not_traded_for_a_roomier_cluster():
    outcome = decide(binding(9, targets={"a": 3}, spread={"cluster": (1, 1)}, patch=ON_A))
    assert (outcome.reason, outcome.targets) == ("Unschedulable", {"a": 3})


def test_a_new_workload_is_placed_while_it_is_suspended_and_then_holds_still():
    assert decide(binding(5, patch=EVERYWHERE)).targets == {"a": 4, "b": 1}
    assert decide(binding(9, targets={"a": 4, "b": 1}, patch=EVERYWHERE)).reason == "Unschedulable"


def test_a_duplicated_workload_keeps_its_copy_there():
    assert decide(binding(5, "Duplicated", targets={"a": 2, "b": 2}), ready=False).targets == {"a": 5, "b": 5}


def test_a_suspended_share_is_not_given_up_for_a_later_term():
    first = decide(binding(3, terms=[["a"], ["b"]])).binding
    outcome = decide(first | {"spec": first["spec"] | ON_A["spec"] | {"replicas": 5}})
    assert (outcome.reason, outcome.targets) == ("Unschedulable", {"a": 3})
