"""`plan` and `explain` accept what the chosen version of Karmada would."""

import json

import pytest

from tests.preview.objects import AGGREGATED, binding, cluster, deployment, policy, stored

OLD_PURGE = {"propagateDeps": True, "failover": {"application": {"decisionConditions": {}, "purgeMode": "Graciously"}}}
NUMERIC = {"placement": {"clusterTolerations": [{"key": "sla", "operator": "Gt", "value": "9"}]}}
ELSEWHERE = {"resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "other"}]}
OVERFLOWING = {"affinityName": "a", "clusterNames": ["a"], "overflowAffinities": [{"affinityName": "b"}]}


@pytest.mark.parametrize(
    ("spec", "before", "since", "words"),
    [
        (ELSEWHERE, "1.16", "1.17", "own namespace"),
        (NUMERIC, "1.17", "1.18", "Exists or Equal"),
        (OLD_PURGE, "1.18", "1.19", "write Gracefully"),
    ],
)
def test_a_rule_holds_from_its_version_on_for_policies_that_are_new_or_edited(load, spec, before, since, words):
    written = policy("p", **spec)
    assert not load(written, karmada=before).faults
    assert not load(stored(written), karmada=since).faults
    for objects in ([written], [stored(policy("p")), written]):
        [fault] = load(*objects, karmada=since).faults
        assert words in fault


def test_a_selector_of_another_namespace_selects_nothing(load):
    other = deployment("web")
    other["metadata"]["namespace"] = "other"
    assert not load(other, policy("p", **ELSEWHERE), karmada="1.16").bindings


@pytest.mark.parametrize(
    ("placement", "field", "before", "since"),
    [
        ({"workloadAffinity": {"affinity": {"groupByLabelKey": "app"}}}, "workloadAffinity", "1.16", "1.17"),
        ({"clusterAffinities": [OVERFLOWING], "replicaScheduling": AGGREGATED}, "overflowAffinities", "1.17", "1.18"),
    ],
)
def test_a_field_that_the_version_lacks_is_dropped_with_a_notice(load, placement, field, before, since):
    old, new = (load(deployment("web"), policy("p", placement=placement), karmada=each) for each in (before, since))
    assert [field in json.dumps(each.bindings) for each in (old, new)] == [False, True]
    [notice] = (each for each in old.notices if "unknown" in each)
    assert f"{field}: unknown to Karmada v{before}" in notice
    assert "unknown" not in str(new.notices)


@pytest.mark.parametrize(("version", "replicas"), [("1.15", None), ("1.16", 3)])
def test_a_replica_set_has_a_count_from_1_16(load, version, replicas):
    selectors = [{"apiVersion": "apps/v1", "kind": "ReplicaSet"}]
    objects = deployment("web", 3) | {"kind": "ReplicaSet"}, policy("p", resourceSelectors=selectors)
    assert load(*objects, karmada=version).bindings["web-replicaset"]["spec"].get("replicas") == replicas


def test_a_scale_down_that_keeps_a_cluster_which_is_gone_can_be_explained(moorage):
    shrunk = binding("web", 4, on={"a": 6, "gone": 2})
    result = moorage("explain", "web", "--karmada-version=1.16", "-o", "json", cluster("a"), shrunk)
    assert json.loads(result.out)["targets"] == {"a": 3, "gone": 1}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--karmada-version=1.21"], "newer than this Moorage, which follows 1.19"),
        (["--karmada-version=1.16", "--feature-gates=WorkloadAffinity=true"], "does nothing before Karmada 1.17"),
    ],
)
def test_a_setting_that_cannot_be_followed_is_warned_of(moorage, flags, words):
    result = moorage("plan", *flags, cluster("a"), binding("web"))
    assert result.status == 0
    assert words in result.err
