import pytest

from moorage import testing
from tests.plugins.placements import binding, cluster, fleet, limit, on


def decide(workload, clusters, *rules):
    args = {"ReplicaLimits": {"rules": list(rules)}}
    return testing.decide(workload, clusters, flags=[on("ReplicaLimits")], args=args, explain=True)


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("StaticWeight", {"a": 2, "b": 5, "c": 5}),
        ("DynamicWeight", {"a": 2, "b": 7, "c": 3}),
        ("Aggregated", {"b": 9, "c": 3}),
    ],
)
def test_each_strategy_divides_within_the_limits(strategy, expected):
    outcome = decide(binding(12, strategy), fleet(a=900, b=90, c=5), limit("a", most=2), limit("c", least=3))
    assert outcome.targets == expected
    assert "ReplicaLimits: rules[0] allows at most 2 replica(s) in each of a" in outcome.notes


def test_the_tightest_of_the_matching_rules_holds():
    rules = [limit(most=9), limit("a", most=3), limit("a", most=5)]
    assert decide(binding(12, "StaticWeight"), fleet(a=99, b=99), *rules).targets == {"a": 3, "b": 9}


def test_a_cluster_whose_rules_contradict_each_other_is_refused():
    outcome = decide(binding(4), fleet(a=99, b=99), limit("a", least=3), limit("a", most=2))
    assert (outcome.targets, list(outcome.refused)) == ({"b": 4}, ["a"])


@pytest.mark.parametrize(
    ("workloads", "applies"),
    [
        ({"namespaces": ["shop"], "kinds": ["Deployment"], "names": ["web"]}, True),
        ({"bindingSelector": {"matchLabels": {"tier": "gold"}}}, True),
        ({"bindingSelector": {"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]}}, False),
        ({"namespaces": ["other"], "names": ["web"]}, False),
        ({"kinds": ["StatefulSet"]}, False),
        ({"namespaces": ["*"], "names": ["api", "w?b*"]}, True),
        ({"namespaces": ["shop-*"]}, False),
        ({"names": ["web-deployment"]}, False),
    ],
)
def test_rules_match_workloads(workloads, applies):
    workload = binding(4, namespace="shop", binding_labels={"tier": "gold"})
    outcome = decide(workload, fleet(a=9, b=9), limit("a", most=1) | {"workloads": workloads})
    assert outcome.targets["a"] == (1 if applies else 2)


def test_rules_match_clusters_by_label_and_field():
    clusters = [cluster("a", labels={"edge": "yes"}), cluster("b", region="p"), cluster("c")]
    by_label = {"clusters": {"labelSelector": {"matchLabels": {"edge": "yes"}}}, "maxReplicas": 1}
    in_region = {"matchExpressions": [{"key": "region", "operator": "In", "values": ["p"]}]}
    by_field = {"clusters": {"fieldSelector": in_region}, "maxReplicas": 0}
    assert decide(binding(9), clusters, by_label, by_field).targets == {"a": 1, "c": 8}


def test_replicas_outside_the_limits_sums_are_unschedulable():
    few = decide(binding(3, targets={"a": 2, "b": 2}), fleet(a=9, b=9), limit(least=2))
    assert (few.reason, few.targets) == ("Unschedulable", {"a": 2, "b": 2})
    assert "minimums add up to 4, and there are 3 replica(s): a 2, b 2" in few.message
    many = decide(binding(5), fleet(a=9, b=9), limit(most=2))
    assert many.reason == "Unschedulable"
    assert "Limited to at most: a 2, b 2" in many.message


def test_a_cluster_without_room_for_its_minimum_does_not_block_the_workload():
    assert decide(binding(4), fleet(a=1, b=9), limit(least=2)).targets == {"b": 4}


def test_the_selection_passes_over_a_cluster_that_its_maximum_makes_too_small():
    workload = binding(8, "Aggregated", spread={"cluster": (1, 1)})
    assert decide(workload, fleet(a=99, b=9), limit("a", most=5)).targets == {"b": 8}


def test_a_maximum_spills_into_overflow_clusters_and_a_minimum_keeps_one_warm():
    workload, clusters = binding(8, terms=[["a", "b", "c"]]), fleet(a=99, b=99, c=99)
    assert decide(workload, clusters, limit("a", most=5), limit("c", least=1)).targets == {"a": 5, "b": 2, "c": 1}


def test_a_new_limit_moves_only_the_replicas_that_break_it():
    workload = binding(9, targets={"a": 6, "b": 3})
    assert decide(workload, fleet(a=99, b=0, c=99), limit("a", most=4)).targets == {"a": 4, "b": 3, "c": 2}


def test_a_duplicated_workload_goes_only_where_its_count_is_allowed():
    clusters = fleet(a=9, b=9, c=9)
    assert decide(binding(3, "Duplicated"), clusters, limit("a", most=2), limit("b", least=4)).targets == {"c": 3}
    outcome = decide(binding(3, "Duplicated", targets={"a": 2}), clusters, limit(most=2))
    assert (outcome.reason, outcome.targets) == ("Unschedulable", {"a": 2})


@pytest.mark.parametrize(
    ("rules", "fault"),
    [
        ([], r"args\.rules: .*length >= 1"),
        ([{}], r"rules\[0\]: give minReplicas, maxReplicas or both"),
        ([limit(most=1), limit(least=3, most=2)], r"rules\[1\]: minReplicas 3 is above maxReplicas 2"),
        ([{"maxReplicas": 1, "workloads": {"kinds": ["deployment"]}}], r"workloads\.kinds: 'deployment' can match no"),
        ([{"maxReplicas": 1, "workloads": {"names": ["shop/web"]}}], r"workloads\.names: 'shop/web' can match no"),
        ([limit(most=-1)], r"rules\[0\]\.maxReplicas"),
        ([limit(least=2**31)], r"rules\[0\]\.minReplicas"),
        ([{"maxReplicas": 1, "clusters": {"names": ["a"]}}], r"rules\[0\]\.clusters.*names"),
        ([{"maxReplicas": 1, "clusters": {"labelSelector": {"edge": "yes"}}}], r"clusters\.labelSelector.*edge"),
        ([{"maxReplicas": 1, "clusters": {"labelSelector": {"matchLabels": {"a b": ""}}}}], "labelSelector is invalid"),
        ([{"maxReplicas": 1, "workloads": {"bindingSelector": {"matchLabels": {"": ""}}}}], "bindingSelector is inv"),
        (
            [
                {
                    "maxReplicas": 1,
                    "clusters": {"fieldSelector": {"matchExpressions": [{"key": "zones", "operator": "In"}]}},
                }
            ],
            r"fieldSelector.*not 'zones'",
        ),
    ],
)
def test_bad_rules_are_refused_at_start(rules, fault):
    with pytest.raises(testing.ConfigurationError, match=fault):
        decide(binding(1), [], *rules)


def test_it_needs_arguments():
    with pytest.raises(testing.ConfigurationError, match=r"ReplicaLimits needs arguments.*rules"):
        testing.Scheduler(flags=[on("ReplicaLimits")])
