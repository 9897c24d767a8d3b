"""Seeded fleets and bindings, with the bulk that real ones have."""

import json
import random
import uuid

from moorage import testing
from moorage.api import applied
from tests.support.objects import SCHEDULED, models, spread

# The least CPU and memory of a node in each grade of Karmada's default resource model.
GRADES = [
    (0, "0"),
    (1, "4Gi"),
    (2, "16Gi"),
    (4, "32Gi"),
    (8, "64Gi"),
    (16, "128Gi"),
    (32, "256Gi"),
    (64, "512Gi"),
    (128, "1Ti"),
]
OTHER_APIS = [
    {
        "groupVersion": f"group{group}.example.com/v1",
        "resources": [{"name": f"kind{kind}s", "kind": f"Kind{kind}"} for kind in range(3)],
    }
    for group in range(20)
]
REGIONS, CLUSTERS_IN_A_CELL = 7, 5


def cluster(number, rng, *, with_models=True, regions=REGIONS, scale=1):
    """10 to 50 nodes of eight CPUs. Half of all clusters are `env: prod`, and each five form a cell."""
    nodes = rng.randint(10, 50) * scale
    counts = {2: nodes // 2, 3: nodes - nodes // 2}
    made = testing.cluster(
        f"member{number}",
        labels={"env": "prod" if number % 2 else "test", "cell": str(number // CLUSTERS_IN_A_CELL)},
        region=f"region{number // 2 % regions}",
        allocatable={"cpu": nodes * 8, "memory": f"{nodes * 64}Gi", "pods": nodes * 110},
        allocated={
            "cpu": f"{rng.randint(0, 9000)}m",
            "memory": f"{rng.randint(0, 9000)}Mi",
            "pods": rng.randint(0, 99),
        },
        patch=models(*((counts.get(grade, 0), *least) for grade, least in enumerate(GRADES))) if with_models else None,
    )
    made["status"]["apiEnablements"] += OTHER_APIS
    return made


def with_pools(made, *, is_full=False):
    """Its nodes are those of the first of five pools. Two have GPUs and a taint. Each has a label of its own."""
    name, summary = made["metadata"]["name"], made["status"]["resourceSummary"]
    gpus = {"taints": [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]}
    nodes = [({"cpu": cpu, "memory": f"{8 * cpu}Gi"}, {}) for cpu in (8, 16, 2)]
    nodes += [({"cpu": 64, "memory": "512Gi", "nvidia.com/gpu": count}, gpus) for count in (4, 8)]
    pools = [
        {"name": f"pool-{at}", "node": node, "maxNodes": 60, "labels": {"pool": f"{name}-{at}"}, **more}
        for at, (node, more) in enumerate(nodes)
    ]
    made["metadata"]["annotations"] = {"moorage/node-pools": json.dumps(pools)}
    if is_full:
        summary["allocated"] = summary["allocatable"]
    return made


def clusters(count, **options):
    rng = random.Random(count)
    return [cluster(number, rng, **options) for number in range(count)]


def binding(number, rng, cluster_count, *, replicas=None):
    """One of five kinds of placement, equally likely, with 1 to 12 replicas and one of 640 sizes."""
    cell = {"cell": str(rng.randrange(max(1, cluster_count // CLUSTERS_IN_A_CELL)))}
    strategy, labels, more = rng.choice(
        [
            ("Duplicated", cell, {}),
            ("StaticWeight", cell, {}),
            ("DynamicWeight", {"env": "prod"}, {}),
            ("DynamicWeight", {"env": "prod"}, spread(region=(2, 3), cluster=(2, 4))),
            ("Aggregated", None, {}),
        ]
    )
    return testing.binding(
        f"app-{number}",
        replicas=replicas or rng.randint(1, 12),
        requests={"cpu": f"{50 * rng.randint(2, 21)}m", "memory": f"{64 * rng.randint(1, 32)}Mi"},
        strategy=strategy,
        placement=more | ({"clusterAffinity": {"labelSelector": {"matchLabels": labels}}} if labels else {}),
        labels={"resourcebinding.karmada.io/permanent-id": str(uuid.UUID(int=rng.getrandbits(128)))},
        annotations={
            "propagationpolicy.karmada.io/name": f"app-{number}",
            "propagationpolicy.karmada.io/namespace": "default",
        },
    )


def bindings(count, cluster_count, **options):
    rng = random.Random(count)
    return (binding(number, rng, cluster_count, **options) for number in range(count))


def as_settled(pending, targets, number):
    """The binding as Karmada's controllers leave it once its workload runs on these targets."""
    moment = f"2026-01-{1 + number // 86400:02}T{number // 3600 % 24:02}:{number // 60 % 60:02}:{number % 60:02}Z"
    metadata, spec = pending["metadata"], pending["spec"]
    metadata["annotations"][applied.ANNOTATION] = applied.render(json.dumps(spec["placement"]).encode())
    metadata["finalizers"] = ["karmada.io/binding-controller"]
    metadata["ownerReferences"] = [{key: spec["resource"][key] for key in ("apiVersion", "kind", "name", "uid")}]
    spec["clusters"] = [{"name": name, "replicas": replicas} for name, replicas in targets.items()]
    fully_applied = {
        "type": "FullyApplied",
        "reason": "FullyAppliedSuccess",
        "message": "All works have been successfully applied",
    }
    pending["status"] = {
        "conditions": [SCHEDULED | each | {"lastTransitionTime": moment} for each in ({}, fully_applied)],
        "lastScheduledTime": moment,
        "schedulerObservedGeneration": 1,
        "aggregatedStatus": [
            {
                "clusterName": name,
                "applied": True,
                "health": "Healthy",
                "status": {"replicas": count, "readyReplicas": count},
            }
            for name, count in targets.items()
        ],
    }
    return pending
