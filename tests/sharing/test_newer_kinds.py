"""The running scheduler counts what a binding leaves out."""

import msgspec
import pytest

from moorage.api import members
from tests.sharing.objects import GPU, config, queue, workload
from tests.sharing.world import World
from tests.support import newer_kinds as kinds
from tests.support.world import simulated

VERSIONS = {"JobSet": "jobset.x-k8s.io/v1alpha2", "LeaderWorkerSet": "leaderworkerset.x-k8s.io/v1"}


def world_of(configuration, **options):
    world = World({"a": 16}, configuration, **options)
    served = [{"groupVersion": version, "resources": [{"kind": kind}]} for kind, version in VERSIONS.items()]
    world.change("a", {"status": {"apiEnablements": [*world.stored("a")["status"]["apiEnablements"], *served]}})
    return world


def submit(world, body):
    """With the binding that Karmada makes for a kind without an interpreter."""
    world.add(body)
    binding = workload(body["metadata"]["name"], 0, team="red")
    binding["spec"]["resource"] |= {"apiVersion": body["apiVersion"], "kind": body["kind"]}
    del binding["spec"]["replicaRequirements"]
    world.submit(binding)


def job_set(name, jobs):
    return kinds.job_set(kinds.job(replicas=jobs, gpus=4), name=name, namespace="red")


@simulated
async def test_a_job_set_holds_its_queues_gpus_until_it_ends():
    world = world_of(config(queue("red", limit=12), preemption=None))
    submit(world, job_set("first", 2))
    submit(world, job_set("second", 2))
    await world.wait(30)
    assert (world.targets("first"), world.targets("second")) == ({"a": 0}, {})
    ended = {"clusterName": "a", "applied": True, "status": {"terminalState": "Completed"}}
    world.change("first", {"status": {"aggregatedStatus": [ended]}})
    await world.wait(30)
    assert world.targets("second") == {"a": 0}


@simulated
async def test_an_edit_that_karmada_does_not_count_wakes_what_waits():
    world = world_of(config(queue("red", limit=8), preemption=None))
    submit(world, job_set("train", 3))
    await world.wait(10)
    assert "4 nvidia.com/gpu over its limit" in world.message("train")
    world.add(job_set("train", 2))
    await world.wait(1)
    assert world.targets("train") == {"a": 0}


@simulated
async def test_a_leader_worker_set_cannot_grow_past_its_limit():
    world = world_of(config(queue("red", limit=8), preemption=None))
    submit(world, kinds.leader_worker_set(1, 2, 4, "serve", "red"))
    await world.wait(10)
    assert world.targets("serve") == {"a": 0}
    world.add(kinds.leader_worker_set(2, 2, 4, "serve", "red"))
    await world.wait(10)
    assert (world.targets("serve"), "over its limit" in world.message("serve")) == ({}, True)


@simulated
@pytest.mark.parametrize(("preset", "evictions"), [("default", ["serve"]), ("karmada", [])])
async def test_a_leader_worker_set_is_reclaimed_unless_it_would_come_straight_back(preset, evictions):
    world = world_of(config(queue("red"), queue("blue", guaranteed=8)), flags=[f"--preset={preset}"])
    submit(world, kinds.leader_worker_set(2, 2, 4, "serve", "red"))
    await world.wait(1)
    world.members["a"].set_nodes(world.members["a"].shapes)
    world.change("a", {"status": {"resourceSummary": {"allocated": {GPU: "16"}}}})
    world.submit(workload("owed", 8, team="blue"))
    await world.wait(0.5)
    assert world.evictions == evictions


@pytest.mark.parametrize(
    ("kind", "status", "health"),
    [
        ("LeaderWorkerSet", None, "Unhealthy"),
        ("LeaderWorkerSet", {"replicas": 2, "readyReplicas": 1}, "Unhealthy"),
        ("LeaderWorkerSet", {"replicas": 2, "readyReplicas": 2}, "Healthy"),
        ("Rollout", {"replicas": 2, "readyReplicas": 2, "phase": "Degraded"}, "Unhealthy"),
        ("Rollout", {"replicas": 2, "readyReplicas": 2, "phase": "Paused"}, "Healthy"),
        ("InferenceService", {"conditions": [{"type": "Ready", "status": "False"}]}, "Unhealthy"),
        ("LLMInferenceService", {"conditions": [{"type": "Ready", "status": "True"}]}, "Healthy"),
        ("RayService", {"serviceStatus": "WaitForServeDeploymentReady"}, "Unhealthy"),
        ("Widget", None, "Healthy"),
    ],
)
def test_a_copy_is_not_healthy_just_because_karmada_has_applied_it(kind, status, health):
    reported = msgspec.convert({"clusterName": "a", "health": "Healthy", "status": status}, members.Reported)
    assert members.status(reported, kind).health == health
