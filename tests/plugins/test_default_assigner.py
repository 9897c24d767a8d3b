import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.testing import binding, cluster
from tests.support.objects import FRESH, spread, weights
from tests.support.objects import decide_as_karmada as decide

EVEN_UID, ODD_UID = ({"spec": {"resource": {"uid": uid}}} for uid in ("a", "b"))


def sized(**cpus):
    return [cluster(name, allocatable={"cpu": cpu}) for name, cpu in cpus.items()]


def web(replicas, **options):
    return binding(replicas=replicas, requests={"cpu": 1}, **options)


def test_duplicated_ignores_capacity():
    assert decide(web(5, strategy="Duplicated"), sized(a=1, b=0)).targets == {"a": 5, "b": 5}


def test_an_object_without_replicas_goes_to_every_cluster():
    assert decide(binding(kind="ConfigMap", replicas=0), sized(a=1, b=1)).targets == {"a": 0, "b": 0}


@pytest.mark.parametrize(
    ("rules", "targets"),
    [
        (weights(a=2, b=1), {"a": 4, "b": 2}),
        (weights(gone=5), {"a": 2, "b": 2, "c": 2}),
        ({}, {"a": 2, "b": 2, "c": 2}),
    ],
)
def test_static_weights(rules, targets):
    assert decide(web(6, strategy="StaticWeight", placement=rules), sized(a=1, b=1, c=1)).targets == targets


@pytest.mark.parametrize(("uid", "targets"), [(EVEN_UID, {"a": 2, "b": 1}), (ODD_UID, {"a": 1, "b": 2})])
def test_the_uid_breaks_ties(uid, targets):
    assert decide(web(3, strategy="StaticWeight", patch=uid), sized(a=1, b=1)).targets == targets


@pytest.mark.parametrize(
    ("strategy", "replicas", "held", "patch", "targets"),
    [
        ("DynamicWeight", 6, None, None, {"a": 1, "b": 2, "c": 3}),
        ("DynamicWeight", 6, {"a": 6}, None, {"a": 6}),
        ("DynamicWeight", 12, {"a": 6}, None, {"a": 7, "b": 2, "c": 3}),
        ("DynamicWeight", 3, {"a": 4, "b": 2}, None, {"a": 2, "b": 1}),
        ("DynamicWeight", 6, {"gone": 6}, None, {"a": 1, "b": 2, "c": 3}),
        ("DynamicWeight", 7, {"a": 10}, FRESH, {"a": 2, "b": 2, "c": 3}),
        ("Aggregated", 30, None, None, {"c": 30}),
        ("Aggregated", 35, None, None, {"b": 14, "c": 21}),
        ("Aggregated", 9, {"a": 1}, None, {"a": 9}),
        ("Aggregated", 4, {"a": 4, "b": 2}, None, {"a": 4}),
        ("Aggregated", 4, {"a": 4}, FRESH, {"c": 4}),
    ],
)
def test_dividing_by_capacity(strategy, replicas, held, patch, targets):
    written = web(replicas, strategy=strategy, targets=held, patch=patch)
    assert decide(written, sized(a=10, b=20, c=30)).targets == targets


def test_aggregated_breaks_ties_among_many_equal_clusters_by_rank():
    clusters = [cluster(f"c{at:02}", allocatable={"cpu": 10}) for at in range(40)]
    written = web(22, strategy="Aggregated", targets={"c30": 1})
    assert set(decide(written, clusters).targets) == {"c30", "c00", "c01"}


def test_too_little_room_keeps_the_targets_and_names_the_resource():
    clusters = [cluster("a", allocatable={"memory": "8Gi"}), cluster("b", allocatable={"memory": "4Gi"})]
    outcome = decide(binding(replicas=20, requests={"cpu": 1, "memory": "2Gi"}, targets={"a": 1}), clusters)
    assert (outcome.reason, outcome.targets) == ("Unschedulable", {"a": 1})
    assert "Clusters available replicas 6 are not enough to schedule. Needs 19. Short of memory." in outcome.message
    assert "a can take 4 more: 8Gi memory left, and a replica needs 2Gi" in outcome.message


def test_a_fresh_decision_for_no_replicas_does_not_wrap_around():
    outcome = decide(web(0, patch=FRESH), sized(a=1, b=1))
    assert (outcome.reason, outcome.targets) == ("Success", {})


@pytest.mark.parametrize(
    ("replicas", "held", "targets"), [(3, None, {"a": 3}), (9, None, {"a": 4, "b": 5}), (4, {"a": 2, "b": 5}, {"a": 4})]
)
def test_overflow_tiers_fill_in_order(replicas, held, targets):
    term = {
        "affinityName": "own",
        "clusterNames": ["a"],
        "overflowAffinities": [{"affinityName": "cloud", "clusterNames": ["b"]}],
    }
    written = web(replicas, targets=held, placement={"clusterAffinities": [term]})
    assert decide(written, sized(a=4, b=10, c=99)).targets == targets


def test_empty_workload_propagation_adds_the_unused_clusters():
    outcome = decide(web(1, strategy="Aggregated"), sized(a=9, b=1), flags=["--enable-empty-workload-propagation"])
    assert outcome.targets == {"a": 1, "b": 0}


def test_a_component_set_goes_to_the_one_cluster_that_can_hold_it():
    components = [
        {"name": name, "replicas": 2, "replicaRequirements": {"resourceRequest": {"cpu": "2"}}} for name in "xy"
    ]
    written = binding(replicas=0, placement=spread(cluster=(1, 1)), patch={"spec": {"components": components}})
    clusters = [cluster("a", allocatable={"cpu": 7, "pods": 5000}), cluster("b", allocatable={"cpu": 8})]
    assert decide(written, clusters, flags=["--feature-gates=MultiplePodTemplatesScheduling=true"]).targets == {"b": 0}


def test_an_unknown_strategy_is_an_error():
    outcome = decide(web(1, placement={"replicaScheduling": {"replicaDivisionPreference": "Random"}}), sized(a=1))
    assert "unsupported replica scheduling strategy" in outcome.message


@given(
    st.lists(st.tuples(st.integers(0, 30), st.integers(0, 6)), min_size=1, max_size=6),
    st.integers(1, 60),
    st.sampled_from(["DynamicWeight", "Aggregated"]),
)
def test_scaling_moves_nothing_that_it_does_not_have_to(shape, replicas, strategy):
    free = {f"c{at}": cpu for at, (cpu, _) in enumerate(shape)}
    held = {f"c{at}": count for at, (_, count) in enumerate(shape) if count}
    outcome = decide(web(replicas, strategy=strategy, targets=held), sized(**free))
    if replicas > sum(free.values()) + sum(held.values()):
        assert (outcome.reason, outcome.targets) == ("Unschedulable", held)
        return
    assert sum(outcome.targets.values()) == replicas
    for name in free:
        change = outcome.targets.get(name, 0) - held.get(name, 0)
        assert 0 <= change <= free[name] if replicas >= sum(held.values()) else change <= 0
    assert decide(outcome.binding, sized(**free)).targets == outcome.targets
