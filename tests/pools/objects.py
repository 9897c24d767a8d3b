"""Clusters with node pools, and workloads that choose among them."""

import collections
import json

from moorage import testing
from moorage.api.pools import Shape
from moorage.schema import quantity
from tests.support import workloads
from tests.support.objects import SETTLED

GPU, MODEL = "nvidia.com/gpu", "nvidia.com/gpu.product"
DEVICES = "deviceclass.resource.kubernetes.io/gpu.example.com"
GPU_TAINT = [{"key": GPU, "effect": "NoSchedule"}]
TOLERANT = [{"key": GPU, "operator": "Exists"}]


def pool(name="general", most=4, cpu=8, gpus=0, model=None, **fields):
    node = {"cpu": cpu, "memory": "64Gi"} | ({GPU: gpus} if gpus else {})
    return {"name": name, "node": node, "maxNodes": most} | ({"labels": {MODEL: model}} if model else {}) | fields


def cluster(name, *pools, cpu=0, gpus=0, used=None, nodes=0, pending=None, **options):
    status = {"nodeSummary": {"totalNum": nodes}, "resourceSummary": {"allocating": pending}}
    return testing.cluster(
        name,
        annotations={"moorage/node-pools": json.dumps(pools)} if pools else None,
        allocatable={"cpu": cpu} | ({GPU: gpus} if gpus else {}),
        allocated=used,
        patch={"status": status},
        **options,
    )


def of_nodes(name, shapes, *pools, **options):
    """The Cluster that these nodes add up to."""
    total = sum((collections.Counter(each.node) for each in shapes), collections.Counter())
    made = cluster(name, *pools, nodes=len(shapes), **options)
    made["status"]["resourceSummary"]["allocatable"] = {key: quantity.canonical(key, n) for key, n in total.items()}
    return made


def node(cpu=32, gpus=0, model=None, memory=256, taints=()):
    size = {"cpu": cpu * 1000, "memory": memory << 30, "pods": 110} | ({GPU: gpus} if gpus else {})
    return Shape(size, {MODEL: model} if model else {}, taints)


def workload(
    name="web", replicas=1, cpu=1, gpus=0, model=None, *, claim=None, priority=0, memory=0, patch=None, **options
):
    requests = {"cpu": cpu} | ({GPU: gpus} if gpus else {}) | ({"memory": f"{memory}Gi"} if memory else {})
    claim = (claim or {}) | ({"nodeSelector": {MODEL: model}} if model else {})
    spec = {"replicaRequirements": {"nodeClaim": claim or None}, "schedulePriority": {"priority": priority}}
    own = {"spec": spec} | ({"status": SETTLED} if options.get("targets") else {})
    made = testing.binding(name, replicas=replicas, requests=requests, patch=own, **options)
    return testing._objects.merged(made, patch or {})


def job(name="train", replicas=1, **options):
    return workload(name, replicas, **{"kind": "Job", "strategy": "Aggregated", "max_clusters": 1} | options)


def claiming(binding, name="one-gpu", key="resourceClaimTemplateName"):
    """Its workload, whose pods each have a resource claim."""
    return workloads.workload_of(binding, pod={"resourceClaims": [{"name": "gpu", key: name}]})


def claim_template(name="one-gpu", namespace="default", **request):
    exactly = {"exactly": {"deviceClassName": "gpu.example.com"} | request.pop("exactly", {})}
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaimTemplate",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"spec": {"devices": {"requests": [{"name": "gpu", **(request or exactly)}]}}},
    }
