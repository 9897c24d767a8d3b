"""Kinds that Karmada counts too little of are counted for capacity, queues and reports."""

import json
from pathlib import Path

import pytest
import yaml

from moorage.api import facts
from moorage.api.metadata import Kind, Reference
from moorage.preview.input import manifests, readings
from moorage.preview.input.files import Found
from tests.preview.objects import AGGREGATED, DUPLICATED, EVEN, cluster, container, customization, deployment, selecting
from tests.support import newer_kinds as kinds
from tests.support.newer_kinds import GPU, OF_32_GPUS
from tests.support.world import HEADER, with_plugins

ONE_CLUSTER = {
    "spreadConstraints": [{"spreadByField": "cluster", "minGroups": 1, "maxGroups": 1}],
    "replicaScheduling": AGGREGATED,
}
SHIPPED = list(yaml.safe_load_all((Path(__file__).parents[2] / "deploy/interpreters.yaml").read_text()))
COMPONENTS = "--feature-gates=MultiplePodTemplatesScheduling=true"
CRON_JOB = kinds.made("batch/v1", "CronJob", jobTemplate={"spec": {"template": kinds.template()}})
every_kind = pytest.mark.parametrize("objects", OF_32_GPUS.values(), ids=OF_32_GPUS)


def fleet(workload, placement=ONE_CLUSTER, **gpus):
    """The first cluster has the most of all else."""
    clusters = [cluster(name, cpu=900 - at, serves=[workload]) for at, name in enumerate(gpus)]
    for each, count in zip(clusters, gpus.values(), strict=True):
        each["status"]["resourceSummary"]["allocatable"][GPU] = str(count)
    only = selecting(workload, placement=placement)
    only["spec"]["resourceSelectors"][0]["name"] = workload["metadata"]["name"]
    return *clusters, only


def limit(amounts, **args):
    plugins = with_plugins(
        {"TenantQueues": {"queues": [{"name": "q", "namespaces": ["shop"], "limit": amounts}], **args}}
    )
    Path("queues.json").write_text(json.dumps(HEADER | {"kind": "SchedulerConfiguration"} | plugins))
    return "--config=queues.json"


def the_binding(plan):
    [only] = plan.bindings.values()
    return only


@every_kind
@pytest.mark.parametrize("more", [[], [COMPONENTS, *SHIPPED]], ids=["plain", "with our interpreters"])
def test_it_goes_where_its_gpus_fit_and_is_charged_for_them(summary, objects, more):
    plan = summary(*objects, *fleet(objects[0], small=31, large=32), *more, limit({GPU: 32}))
    assert list(the_binding(plan)["after"]) == ["large"]
    assert (plan.queues[0]["after"][GPU], plan.clusters["large"]["usage"][GPU]["after"]) == (32, 32)
    assert [each for each in plan.unknowns if "no policy selects it" not in each] == []


@every_kind
@pytest.mark.parametrize("preset", ["default", "karmada"])
def test_a_queue_with_one_gpu_less_refuses_it(summary, objects, preset):
    plan = summary(*objects, *fleet(objects[0], a=64), limit({GPU: 31}), f"--preset={preset}")
    assert (the_binding(plan)["after"], "1 nvidia.com/gpu over its limit" in the_binding(plan)["message"]) == ({}, True)


@every_kind
def test_a_snapshot_keeps_the_count(objects):
    kind = Kind(objects[0]["apiVersion"], objects[0]["kind"])
    known = {
        Reference.of(kind, "shop", "it"): facts.Observed(facts.decode(kind, json.dumps(objects[0]).encode()).facts)
    }
    [saved] = readings.saved(readings.Readings(known))
    _, read = readings.take_out([Found(saved, manifests.Origin("x"))], readings.Readings(), manifests.Findings())
    assert read.objects == known and all(each.facts.count for each in known.values())


def test_under_the_preset_placement_goes_by_karmadas_count(summary):
    plan = summary(body := kinds.leader_worker_set(), *fleet(body, small=8), "--preset=karmada")
    assert (the_binding(plan)["after"], plan.clusters["small"]["overloaded"]) == ({"small": 0}, [GPU])


def test_each_whole_copy_is_charged(summary):
    given = (body := kinds.rollout()), *fleet(body, {"replicaScheduling": EVEN}, a=32, b=32)
    assert the_binding(summary(*given, limit({GPU: 64})))["after"] == {"a": 0, "b": 0}
    assert the_binding(summary(*given, limit({GPU: 63})))["after"] == {}


@pytest.mark.parametrize("body", [kinds.rollout(), kinds.leader_worker_set(replicas=4, gpus=4)], ids=["Rollout", "LWS"])
def test_with_our_interpreters_replicas_are_divided_by_room(summary, body):
    plan = summary(body, *fleet(body, {"replicaScheduling": AGGREGATED}, a=24, b=15), *SHIPPED)
    assert the_binding(plan)["after"] == {"a": 3, "b": 1}
    assert [plan.clusters[name]["usage"][GPU]["after"] for name in "ab"] == [24, 8]


@pytest.mark.parametrize(("node", "after"), [(8, {"a": 2}), (4, {})])
def test_a_groups_pods_may_be_on_several_nodes(summary, node, after):
    *_, only = given = fleet(body := kinds.leader_worker_set(), {"replicaScheduling": AGGREGATED}, a=0)
    pools = [{"name": "gpu", "node": {"cpu": 8, GPU: node}, "maxNodes": 32 // node}]
    given[0]["metadata"]["annotations"] = {"moorage/node-pools": json.dumps(pools)}
    assert the_binding(summary(body, given[0], only, *SHIPPED))["after"] == after


@pytest.mark.parametrize("placement", [ONE_CLUSTER, {"replicaScheduling": DUPLICATED}])
def test_a_ray_services_target_has_the_replicas_that_karmada_scales_it_to(summary, placement):
    [body] = OF_32_GPUS["RayService"]
    assert the_binding(summary(body, *fleet(body, placement, a=32)))["after"] == {"a": 5}


@pytest.mark.parametrize(
    ("pod", "cores"),
    [
        ({"resources": {"requests": {"cpu": "3"}}}, 3),
        ({"resources": {"limits": {"cpu": "3"}}}, 1),
        ({"resources": {"limits": {"cpu": "3"}}, "containers": [container()]}, 3),
        ({"resources": {"requests": {"cpu": "3"}}, "overhead": {"cpu": "1"}}, 4),
        ({"initContainers": [container(cpu="5"), container(cpu="2") | {"restartPolicy": "Always"}]}, 5),
    ],
)
def test_a_pod_is_as_large_as_a_node_takes_it_to_be(summary, pod, cores):
    body = deployment("it", 2, **pod)
    assert summary(body, *fleet(body, a=0)).more_cores == {"a": 2 * cores}


def test_the_users_own_interpreter_is_believed(summary):
    [body] = OF_32_GPUS["sidecar"]
    script = f'function GetReplicas(o) return 4, {{resourceRequest = {{["{GPU}"] = "1"}}}} end'
    plan = summary(body, *fleet(body, a=4), customization(body, replicaResource=script))
    assert the_binding(plan)["after"] == {"a": 4}


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (kinds.made("example.com/v1", "Trainer", workers={"template": kinds.template(0)}), "ResourceInterpreterCus"),
        (kinds.made("example.com/v1", "Model", resources={"limits": {GPU: 1}}), "ResourceInterpreterCustomization"),
        (CRON_JOB, "admitUncounted"),
        (kinds.made("apps/v1", "DaemonSet", template=kinds.template(1)), "admitUncounted"),
        (
            kinds.made("argoproj.io/v1alpha1", "Workflow", templates=[{"container": kinds.pod()["containers"][0]}]),
            "Res",
        ),
        (kinds.train_job(numNodes=1), "ClusterTrainingRuntime torch"),
        (kinds.rollout(workloadRef={"name": "gone"}), "Deployment gone"),
        (kinds.inference_service(predictor=kinds.model(1, workerSpec={"pipelineParallelSize": 9})), "workerSpec"),
        (kinds.llm_service(baseRefs=[{"name": "large"}]), "baseRefs"),
        (kinds.leader_worker_set(size="two"), "spec.leaderWorkerTemplate.size"),
        (kinds.job_set(kinds.job(replicas=2**30, parallelism=4)), "more than 2^31 pods"),
    ],
    ids=lambda each: each["kind"] if isinstance(each, dict) else "",
)
def test_a_queue_with_a_limit_refuses_what_cannot_be_counted_and_says_what_would_help(summary, body, advice):
    given = body, *fleet(body, a=64)
    refused = the_binding(summary(*given, limit({GPU: 64})))
    assert (refused["after"], advice in refused["message"]) == ({}, True)
    assert the_binding(summary(*given, limit({GPU: 64}, admitUncounted=[body["kind"]])))["after"]
    unlimited = summary(*given)
    assert the_binding(unlimited)["after"] and unlimited.unknowns


@pytest.mark.parametrize(
    "body",
    [
        CRON_JOB,
        kinds.made("example.com/v1", "Topic", partitions=3),
        kinds.made("serving.kserve.io/v1alpha1", "ServingRuntime", **kinds.pod()),
    ],
    ids=lambda each: each["kind"],
)
def test_it_admits_what_takes_nothing_that_it_limits(summary, body):
    assert the_binding(summary(body, *fleet(body, a=64), limit({"amd.com/gpu": 1})))["after"] == {"a": 0}


def test_a_script_teaches_it(summary):
    script = f'function GetReplicas(o) return 2, {{resourceRequest = {{["{GPU}"] = "8"}}}} end'
    plan = summary(CRON_JOB, *fleet(CRON_JOB, a=64), customization(CRON_JOB, replicaResource=script), limit({GPU: 16}))
    assert (the_binding(plan)["after"], plan.queues[0]["after"][GPU]) == ({"a": 2}, 16)


def test_flinks_megabytes_are_not_thousandths_of_a_byte(summary):
    role = {"resource": {"cpu": 1, "memory": "2048m"}}
    body = kinds.made("flink.apache.org/v1beta1", "FlinkDeployment", jobManager=role, taskManager=role)
    assert summary(body, *fleet(body, a=0)).clusters["a"]["usage"]["memory"]["after"] == 4 << 30
