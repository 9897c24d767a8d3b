import pytest

from tests.preview.objects import AGGREGATED, EVEN, deployment, policy, stored

LABELLED = {"labelSelector": {"matchLabels": {"team": "a"}}}
TERM = {"affinityName": "first", "clusterNames": ["a"]}
GROUP = {"groupByLabelKey": "app"}


def spread(*constraints):
    return {"placement": {"spreadConstraints": list(constraints)}}


def terms(*affinities, scheduling=AGGREGATED):
    return {"placement": {"clusterAffinities": list(affinities), "replicaScheduling": scheduling}}


def by_field(key, operator):
    expression = {"key": key, "operator": operator, "values": ["x"]}
    return {"placement": {"clusterAffinity": {"fieldSelector": {"matchExpressions": [expression]}}}}


def weighing(weight):
    weights = {"staticWeightList": [{"targetCluster": {}, "weight": weight}]}
    return {"placement": {"replicaScheduling": {"weightPreference": weights}}}


def test_a_policy_gets_the_defaults_of_the_schema_and_the_webhook(load):
    placement = {"replicaScheduling": {}, "spreadConstraints": [{"maxGroups": 2}], "clusterTolerations": []}
    failover = {"application": {"decisionConditions": {}}, "cluster": {}}
    loaded = load(deployment("web"), policy("p", placement=placement, failover=failover, propagateDeps=True))
    spec = loaded.bindings["web-deployment"]["spec"]
    assert spec["placement"] == {
        "replicaScheduling": EVEN,
        "spreadConstraints": [{"spreadByField": "cluster", "minGroups": 1, "maxGroups": 2}],
    }
    assert spec["failover"] == {
        "application": {
            "decisionConditions": {"tolerationSeconds": 300},
            "purgeMode": "Gracefully",
            "gracePeriodSeconds": 600,
        },
        "cluster": {"purgeMode": "Gracefully"},
    }
    assert (spec["schedulerName"], spec["conflictResolution"]) == ("default-scheduler", "Abort")


@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        ({"placement": {"clusterAffinity": {}, "clusterAffinities": [TERM]}}, "together with clusterAffinity"),
        (terms(TERM, TERM), "clusterAffinities[1].affinityName: 'first' is already"),
        (terms({"affinityName": "two words"}), "not a valid label key"),
        (terms({"affinityName": "x" * 33}), "longer than 32"),
        (terms({"clusterNames": ["a"]}), "affinityName: is required"),
        (terms(TERM | {"overflowAffinities": [{"affinityName": "b"}]}, scheduling=EVEN), "needs Aggregated"),
        (terms({"affinityName": "a", "overflowAffinities": [{"affinityName": "b"}]}), "needs the term itself"),
        (terms(TERM | {"overflowAffinities": [TERM]}), "overflowAffinities[0].affinityName"),
        (spread({"spreadByField": "cluster", "spreadByLabel": "x"}), "cannot be used together"),
        (spread({"minGroups": -1}), "minGroups: must not be negative"),
        (spread({"minGroups": 3, "maxGroups": 2}), "less than minGroups"),
        (spread({}, {}), "already a constraint by cluster"),
        (spread({"spreadByField": "region"}), "needs one with spreadByField: cluster"),
        (spread({"spreadByField": "rack"}), "must be cluster or region or zone or provider, not 'rack'"),
        (spread(None), "must be a mapping, not null"),
        (by_field("rack", "In"), "key: must be provider or region or zone"),
        (by_field("zone", "Exists"), "operator: must be In or NotIn"),
        (weighing(0), "must be at least 1"),
        (weighing("2"), "remove the quotes"),
        ({"placement": {"clusterTolerations": [{"operator": "Gt"}]}}, "must be Exists or Equal"),
        ({"placement": {"workloadAffinity": {"affinity": GROUP, "antiAffinity": GROUP}}}, "same groupByLabelKey"),
        ({"placement": {"clusterAffinity": {"clusterName": ["a"]}}}, "did you mean clusterNames?"),
        ({"clusterAffinity": {}}, "it belongs under placement"),
        ({"resourceSelectors": []}, "resourceSelectors: is required"),
        ({"resourceSelectors": [{"apiVersion": "v1", "kind": "Pod", "namespace": "x"}]}, "own namespace, shop"),
        ({"preemption": "Always"}, "name: is required when preemption is Always"),
        ({"failover": {"application": {"decisionConditions": {}}}}, "propagateDeps: must be true"),
        ({"suspension": {"dispatching": True, "dispatchingOnClusters": {"clusterNames": ["a"]}}}, "together"),
    ],
)
def test_what_karmada_would_refuse_is_refused(load, spec, fault):
    (only,) = load(policy("p", **spec)).faults
    assert only.startswith("input.json:1: PropagationPolicy shop/p: spec.")
    assert fault in only


def test_a_field_of_a_newer_karmada_is_kept_and_mentioned(load):
    loaded = load(deployment("web"), policy("p", placement={"costCeiling": {"euros": 5}}))
    assert loaded.bindings["web-deployment"]["spec"]["placement"] == {"costCeiling": {"euros": 5}}
    (notice,) = loaded.notices
    assert "spec.placement.costCeiling: unknown to Karmada" in notice


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        (policy("z", priority=-5), policy("a", {"name": "web"}, namespace=None, priority=9)),
        (policy("z", priority=1), policy("a", {"name": "web"})),
        (policy("z", {"name": "web", "labelSelector": {"matchLabels": {"no": "match"}}}), policy("a", LABELLED)),
        (policy("z", {"labelSelector": {}}), policy("a")),
        (policy("a"), policy("b")),
        (policy("z"), policy("a", {"labelSelector": {"matchLabels": {"team": "a", "tier": "x"}}})),
        (policy("z"), policy("a", {"labelSelector": {"matchExpressions": [{"key": "team", "operator": "Is"}]}})),
        (policy("z", namespace=None), policy("a", {"namespace": "other"}, namespace=None)),
        (policy("z", namespace=None), policy("a", namespace="other")),
        (policy("z"), policy("a") | {"metadata": {"name": "a", "namespace": "shop", "deletionTimestamp": "now"}}),
    ],
)
def test_the_right_policy_wins(load, winner, loser):
    for policies in ((winner, loser), (loser, winner)):
        derived = load(deployment("web", labels={"team": "a"}), *policies).bindings["web-deployment"]
        assert (
            derived["metadata"]["annotations"][f"{winner['kind'].lower()}.karmada.io/name"]
            == winner["metadata"]["name"]
        )


def test_a_written_policy_replaces_the_spec_of_a_stored_one(load):
    old = stored(policy("p", placement={"clusterAffinity": {"clusterNames": ["a"]}}))
    loaded = load(deployment("web"), old, policy("p", placement={"replicaScheduling": AGGREGATED}))
    assert loaded.bindings["web-deployment"]["spec"]["placement"] == {"replicaScheduling": AGGREGATED}
    assert loaded.notices == []
