import pytest

from moorage.testing import binding, cluster, decide
from tests.support.objects import spread

GROUPS = {"flags": ["--feature-gates=WorkloadAffinity=true"]}
NO_APIS = {"status": {"apiEnablements": None}}


def everywhere(name="web", **options):
    return binding(name, strategy="Duplicated", **options)


def in_group(name, kind, targets=None, **options):
    return everywhere(name, targets=targets, patch={"spec": {"workloadAffinityGroups": {kind: "g"}}}, **options)


@pytest.mark.parametrize(
    ("refused", "options", "reason", "spares_a_target"),
    [
        (cluster("b", patch=NO_APIS), {}, "cluster(s) did not have the API resource", True),
        (
            cluster("b", taints=["k:PreferNoSchedule", "k=v:NoExecute"]),
            {},
            "cluster(s) had untolerated taint {k=v:NoExecute}",
            True,
        ),
        (cluster("b", patch={"spec": {"zones": 7}}), {}, "cluster(s) had unreadable fields", True),
        (
            cluster("b"),
            {"placement": {"clusterAffinity": {"exclude": ["b"]}}},
            "cluster(s) did not match the placement cluster affinity constraint",
            False,
        ),
        (
            cluster("b"),
            {"placement": spread(zone=(1, 2), cluster=(1, 2))},
            "cluster(s) did not have zones property",
            False,
        ),
        (
            cluster("b"),
            {"patch": {"spec": {"gracefulEvictionTasks": [{"fromCluster": "b"}]}}},
            "cluster(s) is in the process of eviction",
            False,
        ),
    ],
)
def test_each_filter_gives_its_reason(refused, options, reason, spares_a_target):
    clusters = [cluster("a", zones=["z"]), refused]
    assert decide(everywhere(**options), clusters).refused == {"b": reason}
    assert ("b" in decide(everywhere(targets={"b": 1}, **options), clusters).targets) is spares_a_target


def test_a_terminating_cluster_is_left_even_by_what_runs_there():
    leaving = cluster("b", patch={"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})
    assert decide(everywhere(targets={"b": 1}), [cluster("a"), leaving]).targets == {"a": 1}


def test_readiness_alone_keeps_nothing_out():
    assert decide(everywhere(), [cluster("a", ready=False)]).targets == {"a": 1}


def test_under_the_preset_no_feasible_cluster_takes_the_targets_away_and_counts_the_reasons():
    clusters = [cluster("a"), cluster("b", taints=["k"]), cluster("c", taints=["k"])]
    outcome = decide(
        everywhere(targets={"a": 1}, placement={"clusterAffinity": {"exclude": ["a"]}}),
        clusters,
        flags=["--preset=karmada"],
    )
    assert (outcome.reason, outcome.targets) == ("NoClusterFit", {})
    assert outcome.message == (
        "0/3 clusters are available: 1 cluster(s) did not match the placement cluster affinity constraint, "
        "2 cluster(s) had untolerated taint {k:NoSchedule}."
    )


def test_no_cluster_at_all():
    assert decide(everywhere(), []).message == "0/0 clusters are available: no cluster exists."


def test_an_invalid_selector_is_named():
    selector = {"matchExpressions": [{"key": "x", "operator": "Near"}]}
    outcome = decide(everywhere(placement={"clusterAffinity": {"labelSelector": selector}}), [cluster("a")])
    assert outcome.message.endswith("labelSelector is invalid: 'Near' is not an operator.")


def test_affinity_keeps_the_clusters_that_every_placed_peer_has():
    peers = [
        in_group("one", "affinityGroup", {"a": 1, "b": 1}),
        in_group("two", "affinityGroup", {"b": 1, "c": 1}),
        in_group("unplaced", "affinityGroup"),
        in_group("elsewhere", "affinityGroup", {"a": 1}, namespace="other"),
    ]
    assert decide(in_group("web", "affinityGroup"), [*map(cluster, "abc"), *peers], **GROUPS).targets == {"b": 1}


def test_anti_affinity_avoids_peers_but_not_its_own_targets():
    own = in_group("web", "antiAffinityGroup", {"a": 1})
    objects = [*map(cluster, "abc"), own, in_group("peer", "antiAffinityGroup", {"a": 1, "b": 1})]
    assert decide(own, objects, **GROUPS).targets == {"a": 1, "c": 1}
    assert decide(own, objects).targets == {"a": 1, "b": 1, "c": 1}
