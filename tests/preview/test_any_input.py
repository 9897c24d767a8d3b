"""Whatever stands in any one field of the input, a preview ends with a result or a message, never a traceback."""

import json
import random

import pytest

from tests.preview.objects import AGGREGATED, DYNAMIC, binding, cluster, deployment, policy, stored

PLACEMENT = {
    "clusterAffinities": [
        {
            "affinityName": "first",
            "labelSelector": {
                "matchLabels": {"env": "prod"},
                "matchExpressions": [{"key": "k", "operator": "DoesNotExist"}],
            },
            "fieldSelector": {"matchExpressions": [{"key": "region", "operator": "In", "values": ["eu"]}]},
            "overflowAffinities": [{"affinityName": "spare", "clusterNames": ["b"]}],
        }
    ],
    "clusterTolerations": [{"key": "k", "operator": "Exists"}],
    "spreadConstraints": [{"spreadByField": "cluster", "minGroups": 1, "maxGroups": 2}],
    "workloadAffinity": {"affinity": {"groupByLabelKey": "app"}},
    "replicaScheduling": DYNAMIC,
}
SETTINGS = {
    "propagateDeps": True,
    "failover": {"application": {"decisionConditions": {"tolerationSeconds": 1}}},
    "suspension": {"dispatching": True},
}
OBJECTS = [
    cluster("a", labels={"env": "prod"}, region="eu", zones=["z"], nodes={4: 2}),
    cluster("b", taints=[{"key": "k", "effect": "NoSchedule"}]),
    stored(binding("web", on={"a": 2, "b": 2})),
    binding("big", 30, AGGREGATED, on={"a": 1}),
    deployment("web", 30, {"app": "web"}, tolerations=[{"key": "k"}], nodeSelector={"disk": "ssd"}),
    policy(
        "web",
        {"labelSelector": {"matchExpressions": [{"key": "app", "operator": "Exists"}]}},
        placement=PLACEMENT,
        **SETTINGS,
    ),
    policy("big", {"name": "big"}, placement={"replicaScheduling": AGGREGATED}),
]
ODD_VALUES = [None, "", "x", True, -1, 0, 1.5, 2**70, [], [None], ["x"], [{}], {}, {"x": None}, {"x": [1]}]
COMMANDS = [
    ["plan", "-o", "json", "--drain=b", "--rebalance", "--feature-gates=AllAlpha=true"],
    ["plan", "--scale=web=3"],
    ["plan", "-o", "markdown"],
    ["explain", "web"],
]


def fields(value, path=()):
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, step)
            yield from fields(item, (*path, step))


@pytest.mark.parametrize("seed", range(2))
def test_one_odd_field_never_causes_a_traceback(moorage, seed):
    chance, statuses = random.Random(seed), set()
    for path in chance.sample([path for path in fields(OBJECTS) if len(path) > 1], 40):
        objects = parent = json.loads(json.dumps(OBJECTS))
        for step in path[:-1]:
            parent = parent[step]
        parent[path[-1]] = chance.choice(ODD_VALUES)
        result = moorage(*chance.choice(COMMANDS), *objects)
        assert result.err if result.status == 2 else result.out, path
        statuses.add(result.status)
    assert statuses >= {1, 2}
