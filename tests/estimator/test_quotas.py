import pytest

from tests.estimator.members import Fed, pods
from tests.support.estimators import node

ROOMY = node("a", cpu="100", memory="100Gi", pods="100", allocatable={"example.com/gpu": "100"})


def quota(hard, used=None, *, name="q", scopes=(), selector=()):
    expressions = [
        {"scopeName": scope, "operator": operator, "values": values} for scope, operator, *values in selector
    ]
    return {
        "kind": "ResourceQuota",
        "metadata": {"namespace": "shop", "name": name},
        "spec": {"scopes": scopes, "scopeSelector": {"matchExpressions": expressions}},
        "status": {"hard": hard, "used": dict.fromkeys(hard, "0") if used is None else used},
    }


@pytest.mark.parametrize(
    ("quotas", "answer"),
    [
        pytest.param([quota({"requests.cpu": "6"}, {"requests.cpu": "1500m"})], 4, id="what is left"),
        pytest.param([quota({"cpu": "3", "requests.cpu": "6"})], 3, id="both spellings hold"),
        pytest.param([quota({"cpu": "9"}), quota({"requests.example.com/gpu": "2"}, name="r")], 2, id="the least"),
        pytest.param([quota({"cpu": "1"}, {"cpu": "2"})], 0, id="overdrawn"),
        pytest.param([quota({"memory": "1"}, {"memory": "2"})], 100, id="overdrawn in something not asked for"),
        pytest.param([quota({"cpu": "1"}, {})], 100, id="usage not known yet"),
        pytest.param([quota({"limits.cpu": "1", "pods": "1", "count/jobs.batch": "1"})], 100, id="not about requests"),
    ],
)
def test_quotas_limit_the_answer(quotas, answer):
    assert Fed(ROOMY, *quotas).fit(pods(cpu="1", requests={"example.com/gpu": "1"}), namespace="shop") == answer


@pytest.mark.parametrize(
    ("scoping", "priority", "applies"),
    [
        ({"scopes": ["NotTerminating", "NotBestEffort"]}, "", True),
        ({"scopes": ["Terminating"]}, "", False),
        ({"scopes": ["BestEffort"]}, "", False),
        ({"scopes": ["CrossNamespacePodAffinity"]}, "", False),
        ({"scopes": ["PriorityClass"]}, "", False),
        ({"scopes": ["PriorityClass"]}, "high", True),
        ({"selector": [("PriorityClass", "DoesNotExist")]}, "", True),
        ({"selector": [("PriorityClass", "NotIn", "low")]}, "", True),
        ({"selector": [("PriorityClass", "NotIn", "low")]}, "low", False),
        ({"selector": [("PriorityClass", "In", "high")], "scopes": ["NotTerminating"]}, "high", True),
        ({"selector": [("PriorityClass", "In", "high")], "scopes": ["Terminating"]}, "high", False),
        ({"selector": [("PriorityClass", "Exists"), ("PriorityClass", "NotIn", "high")]}, "high", False),
    ],
)
def test_a_quota_applies_when_all_its_scopes_match(scoping, priority, applies):
    member = Fed(ROOMY, quota({"cpu": "3"}, **scoping))
    assert member.fit(pods(cpu="1", priority=priority), namespace="shop") == (3 if applies else 100)


@pytest.mark.parametrize("namespace", ["", "other"])
def test_other_namespaces_and_none_are_not_limited(namespace):
    assert Fed(ROOMY, quota({"cpu": "3"})).fit(pods(cpu="1"), namespace=namespace) == 100


def test_only_components_and_assumptions_in_scope_are_charged():
    member = Fed(ROOMY, limit := quota({"cpu": "10"}, scopes=["PriorityClass"]))
    one_set = pods(2, cpu="1", priority="high"), pods(1, cpu="5")
    assumed = [("shop", one_set), ("shop", one_set), ("other", one_set)]
    assert member.fit(*one_set, namespace="shop", assumed=assumed) == 3
    member.delete(limit)
    assert member.fit(*one_set, namespace="shop") == 14
