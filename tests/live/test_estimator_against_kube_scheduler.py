"""The estimate is the number of pods that the real kube-scheduler goes on to bind."""

import random
import shutil

import pytest

from moorage.estimator import wire
from moorage.estimator.client import requests
from tests.estimator.members import pods
from tests.support.estimators import call, container, node, pod, start_estimator
from tests.support.plane import eventually

pytestmark = pytest.mark.skipif(not shutil.which("kube-scheduler"), reason="kube-scheduler is not on PATH")

GPU = "example.com/gpu"
MEMBERS = 14
SANDBOX = {
    "apiVersion": "node.k8s.io/v1",
    "kind": "RuntimeClass",
    "metadata": {"name": "sandbox"},
    "handler": "sandbox",
    "overhead": {"podFixed": {"cpu": "350m", "memory": "300Mi"}},
}


def some_node(rng, name, pool):
    labels = {"member": pool, "disk": rng.choice(["ssd", "hdd"]), "generation": str(rng.randint(1, 5))}
    taints = [("team", rng.choice("ab"), rng.choice(["NoSchedule", "NoExecute", "PreferNoSchedule"]))]
    return node(
        name,
        labels=labels,
        taints=taints if rng.random() < 0.4 else [],
        unschedulable=rng.random() < 0.15,
        cpu=f"{rng.randint(3000, 8000)}m",
        memory=f"{rng.randint(5000, 12000)}Mi",
        pods=str(rng.choice([4, 110, 110])),
        allocatable={GPU: str(rng.randint(1, 4))} if rng.random() < 0.7 else {},
    )


def some_resident(rng, name, node_name):
    def sized(name, **options):
        return container(name, cpu=f"{rng.randint(50, 900)}m", memory=f"{rng.randint(50, 1200)}Mi", **options)

    spec = {
        "containers": [sized("main", requests={GPU: "1"} if rng.random() < 0.2 else {})],
        "initContainers": [sized(f"init-{n}", sidecar=rng.random() < 0.6) for n in range(rng.randint(0, 3))],
    }
    if rng.random() < 0.2:
        spec = {"containers": [sized("main")], "resources": {"requests": {"cpu": "2", "memory": "3Gi"}}}
    if rng.random() < 0.3:
        spec["runtimeClassName"] = "sandbox"
    return pod(name, node=node_name, spec=spec) | {"status": {"phase": rng.choice(["Running"] * 5 + ["Succeeded"])}}


def some_question(rng, pool):
    expressions = [
        {"key": "disk", "operator": rng.choice(["In", "NotIn"]), "values": ["ssd"]},
        {"key": "generation", "operator": rng.choice(["Gt", "Lt"]), "values": ["3"]},
        {"key": "disk", "operator": "Exists"},
    ]
    tolerations = [
        {"key": "team", "value": "a"},
        {"key": "team", "operator": "Exists", "effect": "NoSchedule"},
        {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
    ]
    terms = [{"matchExpressions": rng.sample(expressions, rng.randint(1, 2))} for _ in range(2)]
    claim = {
        "nodeSelector": {"member": pool},
        "hardNodeAffinity": {"nodeSelectorTerms": terms},
        "tolerations": rng.sample(tolerations, rng.randint(0, 3)),
    }
    asked = {"cpu": f"{rng.randint(500, 1200)}m", "memory": f"{rng.randint(500, 2500)}Mi"}
    return claim, asked | ({GPU: "1"} if rng.random() < 0.3 else {})


def test_the_estimate_is_what_kube_scheduler_binds(member):
    # Each generated member is a pool of nodes that its pods select, so that one kube-scheduler serves them all.
    rng = random.Random(4)
    questions = {f"member-{n}": some_question(rng, f"member-{n}") for n in range(MEMBERS)}
    member.create(SANDBOX)
    for pool in questions:
        for name in (f"{pool}-node-{n}" for n in range(5)):
            member.create(some_node(rng, name, pool))
            member.create(*(some_resident(rng, f"{name}-{n}", name) for n in range(rng.randint(0, 3))))

    estimator = start_estimator(member, "east")
    estimates = {
        pool: call(estimator, wire.REPLICAS, requests.replicas(pods(claim=claim, requests=asked).requirements))
        for pool, (claim, asked) in questions.items()
    }
    for pool, (claim, asked) in questions.items():
        affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": claim["hardNodeAffinity"]}}
        spec = {"nodeSelector": claim["nodeSelector"], "tolerations": claim["tolerations"], "affinity": affinity}
        member.create(*(pod(f"p{n}", namespace=pool, requests=asked, spec=spec) for n in range(estimates[pool] + 1)))
    flags = [f"--kubeconfig={member.kubeconfig()}", "--leader-elect=false", "--secure-port=0"]
    member.spawn("kube-scheduler", *flags, "--kube-api-qps=1000", "--kube-api-burst=1000")

    def bound():
        offered = [each for each in member.list("/api/v1/pods") if each["metadata"]["namespace"] in questions]
        assert all(each["status"].get("conditions") for each in offered), "not every pod has been tried"
        placed = [each["metadata"]["namespace"] for each in offered if each["spec"].get("nodeName")]
        return {pool: placed.count(pool) for pool in questions}

    assert eventually(bound, timeout=120, interval=0.3) == estimates
    assert len(set(estimates.values())) > 5, "the generated members are too alike to show anything"
