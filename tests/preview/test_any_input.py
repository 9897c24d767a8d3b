"""Whatever stands in any one field of the input, a preview ends with a result or a message, never a traceback."""

import json
import random

import pytest

from tests.preview.objects import (
    AGGREGATED,
    DYNAMIC,
    binding,
    cluster,
    customization,
    deployment,
    override,
    policy,
    stored,
    thing,
)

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
TEMPLATE = deployment("any", volumes=[{"secret": {"secretName": "s"}}], imagePullSecrets=[{"name": "p"}])["spec"][
    "template"
]
RAY = {"headGroupSpec": {"template": TEMPLATE}, "workerGroupSpecs": [{"replicas": 1, "template": TEMPLATE}]}
CUSTOM = [
    thing("example.com/v1", "Fleetjob", size=2, template=TEMPLATE),
    thing("ray.io/v1", "RayService", rayClusterConfig=RAY),
    thing("flink.apache.org/v1beta1", "FlinkDeployment", podTemplate=TEMPLATE, jobManager={"resource": {"cpu": 1}}),
    thing("sparkoperator.k8s.io/v1beta2", "SparkApplication", type="R", executor={"memory": "1g", "cores": 1}),
]
SELECTORS = [{key: each[key] for key in ("apiVersion", "kind")} for each in (deployment("any"), *CUSTOM)]
SCRIPT = 'function GetReplicas(o) return o.spec.size, require("kube").accuratePodRequirements(o.spec.template) end'
REQUIRED_BY = [{"namespace": "shop", "name": "web-deployment", "clusters": [{"name": "a"}]}]
REPOSITORY = [
    cluster("a", cpu=30, serves=CUSTOM, labels={"moorage/price": "1"}),
    cluster("b", serves=CUSTOM),
    stored(binding("web", on={"a": 2, "b": 2})),
    deployment("web", 5),
    *CUSTOM,
    policy("web", propagateDeps=True, resourceSelectors=SELECTORS, placement={"replicaScheduling": DYNAMIC}),
    customization(CUSTOM[0], replicaResource=SCRIPT),
    stored(override("o", ("replace", "/spec/replicas", 3), on="a", selector={"labelSelector": {"matchLabels": {}}})),
    override("p", ("add", "/spec/template/spec/containers/0/resources/requests", {"cpu": "2"})),
    thing(
        "autoscaling.karmada.io/v1alpha1",
        "FederatedHPA",
        minReplicas=6,
        scaleTargetRef={"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
    ),
    thing("policy.karmada.io/v1alpha1", "FederatedResourceQuota", overall={"cpu": 20})
    | {"status": {"overallUsed": {"cpu": 4}}},
    thing(
        "work.karmada.io/v1alpha2",
        "ResourceBinding",
        "s-secret",
        resource={"kind": "Secret", "name": "s"},
        requiredBy=REQUIRED_BY,
    ),
]
ODD_VALUES = [None, "", "x", True, -1, 0, 1.5, 2**70, [], [None], ["x"], [{}], {}, {"x": None}, {"x": [1]}]
COMMANDS = [
    ["plan", "-o", "json", "--drain=b", "--rebalance", "--feature-gates=AllAlpha=true"],
    ["plan", "--scale=web=3"],
    ["plan", "-o", "markdown"],
    ["explain", "web"],
    ["plan", "-o", "summary-json", "--fail=cluster=*", "--headroom", "--fail-on=regressions,violations,unknown"],
    ["plan", "-o", "html", "--fail=cluster=*", "--fail-on=regressions", "--feature-gates=AllAlpha=true"],
]


def fields(value, path=()):
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, step)
            yield from fields(item, (*path, step))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("sound", [OBJECTS, REPOSITORY], ids=["fleet", "repository"])
def test_one_odd_field_never_causes_a_traceback(moorage, sound, seed):
    chance, statuses = random.Random(seed), set()
    for path in chance.sample([path for path in fields(sound) if len(path) > 1], 40):
        objects = parent = json.loads(json.dumps(sound))
        for step in path[:-1]:
            parent = parent[step]
        parent[path[-1]] = chance.choice(ODD_VALUES)
        result = moorage(*chance.choice(COMMANDS), *objects)
        assert result.err if result.status == 2 else result.out, path
        statuses.add(result.status)
    assert statuses >= {1, 2}
