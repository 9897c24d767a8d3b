import subprocess
import sys

import hypothesis
import pytest
from hypothesis import strategies as st

from moorage import testing

CLUSTERS = [
    testing.cluster("a", region="eu", zones=["eu-1"], labels={"tier": "gold", "cost": "30"}, allocated={"cpu": 90}),
    testing.cluster("b", region="us", provider="aws", labels={"cost": "10"}, taints=["spot=yes:PreferNoSchedule"]),
    testing.cluster("c", annotations={"owner": "shop"}, labels={"cost": "80"}, ready=False),
]
WEB = testing.binding(replicas=3, strategy="Duplicated", requests={"cpu": "500m"}, binding_labels={"team": "shop"})


def options(**args):
    return {"flags": ["--plugins=*,ClusterExpression"], "args": {"ClusterExpression": args}}


def decide(binding=WEB, **args):
    return testing.decide(binding, CLUSTERS, **options(**args))


@pytest.mark.parametrize(
    ("expression", "kept"),
    [
        ('cluster.spec.region == "eu"', "a"),
        ("has(cluster.spec.region)", "ab"),
        ('"eu-1" in cluster.spec.zones || cluster.spec.provider == "aws"', "ab"),
        ('cluster.metadata.labels[?"tier"].orValue("") != "gold"', "bc"),
        ('"tier" in cluster.metadata.labels && cluster.metadata.labels["tier"] == "gold"', "a"),
        ('cluster.spec.taints.all(taint, taint.key != "spot")', "ac"),
        ('cluster.status.conditions.exists(each, each.type == "Ready" && each.status == "True")', "ab"),
        ("cluster.metadata.annotations.?owner == binding.metadata.labels.?team", "c"),
        ('quantity(cluster.status.resourceSummary.allocated[?"cpu"].orValue("0")) < 50.0', "bc"),
        ("int(cluster.metadata.labels.cost) <= binding.spec.replicas * 10", "ab"),
        ('quantity(binding.spec.replicaRequirements.resourceRequest["cpu"]) == 0.5', "abc"),
        ('binding.spec.placement.replicaScheduling.replicaSchedulingType == "Duplicated"', "abc"),
        ('binding.spec.resource.kind.lowerAscii() == "deployment" && cluster.metadata.name.matches("^[bc]$")', "bc"),
    ],
)
def test_the_filter_keeps_the_clusters_for_which_it_is_true(expression, kept):
    assert "".join(decide(filter=expression).targets) == kept


def test_a_refusal_has_the_configured_reason():
    outcome = decide(filter="false", reason="cluster(s) were unwanted")
    assert (outcome.reason, outcome.message) == (
        "NoClusterFit",
        "0/3 clusters are available: 3 cluster(s) were unwanted.",
    )


def test_the_score_chooses_among_clusters():
    outcome = decide(testing.binding(max_clusters=1), score="100.0 - double(cluster.metadata.labels.cost) * 1.01")
    assert outcome.scores["ClusterExpression"] == {"a": 70, "b": 90, "c": 19}
    assert outcome.targets == {"b": 1}


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ({"filter": 'cluster.metadata.labels["tier"] == "silver"'}, 'for the cluster b: Key not found in map : "tier"'),
        ({"filter": "1 / (binding.spec.replicas - 3) > 0"}, "divide by zero"),
        ({"filter": "dyn(cluster.metadata.name)"}, "must give true or false, not string"),
        ({"filter": 'quantity("lots") > 1.0'}, "'lots' is not a quantity"),
        ({"score": "101"}, "a score is from 0 to 100"),
        ({"score": "0.0 / 0.0"}, "a score is from 0 to 100"),
    ],
)
def test_an_expression_that_fails_is_a_fault_and_moves_nothing(args, cause):
    outcome = decide(testing.binding(replicas=3, targets={"b": 3}), **args)
    assert (outcome.reason, outcome.targets) == ("SchedulerError", {"b": 3})
    assert outcome.message.startswith("plugin ClusterExpression failed")
    assert cause in outcome.message


def test_a_cluster_that_an_earlier_filter_dropped_cannot_fail_the_expression():
    binding = testing.binding(placement={"clusterAffinity": {"clusterNames": ["a"]}})
    assert decide(binding, filter='cluster.metadata.labels["tier"] == "gold"').targets == {"a": 1}


@pytest.mark.parametrize(
    ("args", "faults"),
    [
        ({"filter": 'cluster.spec.regoin == "eu"'}, ["args.filter: undefined field 'regoin'"]),
        ({"filter": 'cluster.metadata.labels["cost"] > 5'}, ["args.filter: found no matching overload for '_>_'"]),
        ({"filter": "1 +", "score": "true"}, ["args.filter: Syntax error", "args.score: must give a number, not bool"]),
        ({"filter": "clster", "scor": "1"}, ["args.scor: unknown field", "args.filter: undeclared reference"]),
        ({"filter": "(" * 2000 + "true" + ")" * 2000}, ["args.filter: Expression recursion limit exceeded"]),
        ({"score": "1", "reason": "x"}, ["args.reason: is the wording of a refusal"]),
        ({}, ["args: needs filter, score or both"]),
    ],
)
def test_expressions_are_checked_at_the_start(args, faults):
    with pytest.raises(testing.ConfigurationError) as raised:
        testing.Scheduler(**options(**args))
    for line, fault in zip(str(raised.value).splitlines(), faults, strict=True):
        assert f"profiles[0].pluginConfig[0].{fault}" in line


def test_several_instances_have_their_own_expressions_and_names():
    outcome = testing.decide(
        WEB,
        CLUSTERS,
        flags=["--plugins=*,ClusterExpression/x,ClusterExpression/y"],
        args={
            "ClusterExpression/x": {"filter": 'cluster.metadata.name != "a"'},
            "ClusterExpression/y": {"filter": 'cluster.metadata.name != "b"'},
        },
    )
    assert outcome.refused == {
        "a": "cluster(s) did not pass the filter of ClusterExpression/x",
        "b": "cluster(s) did not pass the filter of ClusterExpression/y",
    }


SCORES = [
    "binding.spec.replicas + size(cluster.metadata.labels)",
    "binding . spec . replicas",
    "[binding][0].spec.replicas + size(binding.metadata.labels)",
    "size(binding.spec.placement.clusterAffinity.exclude)",
    "size(cluster.status.resourceSummary.allocated)",
    "size(cluster.?status.resourceSummary.allocated.orValue({}))",
    "[cluster.status].map(status, size(status.resourceSummary.allocated))[0]",
]
SOME = st.sampled_from([{}, {"cpu": "1"}])


@pytest.mark.parametrize("score", SCORES)
@hypothesis.settings(max_examples=4, phases=[hypothesis.Phase.generate])
@hypothesis.given(st.lists(st.tuples(SOME, SOME, SOME, st.integers(1, 2), st.booleans()), min_size=6, max_size=6))
def test_remembered_results_are_those_of_a_new_scheduler(score, steps):
    with testing.Scheduler(**options(score=score)) as lasting:
        for labels, allocated, binding_labels, replicas, excludes in steps:
            clusters = [testing.cluster("a", labels=labels, allocated=allocated), testing.cluster("b")]
            placement = {"clusterAffinity": {"exclude": ["b"] * excludes}}
            binding = testing.binding(replicas=replicas, binding_labels=binding_labels, placement=placement)
            lasting.apply(*clusters)
            fresh = testing.decide(binding, clusters, **options(score=score))
            assert fresh.reason == "Success"
            assert lasting.decide(binding).scores == fresh.scores


def test_a_change_of_capacity_alone_is_seen(moorage_scheduler):
    score = 'quantity(cluster.status.resourceSummary.allocated["cpu"])'
    scheduler = moorage_scheduler([testing.cluster("b", allocated={"cpu": 7})], **options(score=score))
    for used in (10, 20):
        scheduler.apply(testing.cluster("a", allocated={"cpu": used}))
        assert scheduler.decide(WEB).scores["ClusterExpression"] == {"a": used, "b": 7}


def test_cel_is_not_imported_while_the_plugin_is_off():
    script = (
        "import sys; from moorage.cli.main import main; main(['plugins']); sys.exit('cel_expr_python' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_a_field_that_does_not_exist_is_answered_with_those_that_do():
    with pytest.raises(testing.ConfigurationError, match=r"its fields are apiVersion, kind, metadata, spec, status$"):
        decide(testing.binding(), filter="cluster.labels.tier == 'gold'")
