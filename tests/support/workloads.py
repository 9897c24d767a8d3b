"""The objects that bindings propagate, and those that bear on a preemption, as an API server would accept them."""

import json

from moorage import testing
from moorage.api import facts
from moorage.api.metadata import Kind, Reference

CLAIM = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
CLAIM_TEMPLATES = {"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}
RETAINED = {facts.RETAIN_REPLICAS: "true"}


def workload_of(binding, *, pod=None, may_lose="", labels=None, status=None, **spec):
    """Its pods have the label `app`, with its name."""
    base = testing.workload(binding, labels=labels, annotations={"moorage/may-lose": may_lose} if may_lose else None)
    app = {"app": base["metadata"]["name"]}
    template = {"metadata": {"labels": app}, "spec": {"containers": [{"name": "app", "image": "app"}], **(pod or {})}}
    if base["kind"] == "CronJob":
        spec |= {"jobTemplate": {"spec": {"template": template}}}
    elif base["kind"] == "Job":
        spec |= {"template": template | {"spec": template["spec"] | {"restartPolicy": "Never"}}}
    elif base["kind"] in ("Deployment", "StatefulSet", "DaemonSet", "Rollout"):
        spec |= {"selector": {"matchLabels": app}, "template": template}
    return base | {"spec": spec} | ({"status": status} if status else {})


def budget(app, namespace="default", **spec):
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": app, "namespace": namespace},
        "spec": {"selector": {"matchLabels": {"app": app}}, **spec},
    }


def priority_class(name, value, **fields):
    return {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": name},
        "value": value,
    } | fields


def serving(cluster, api_version, *kinds):
    """The Cluster with further kinds."""
    more = {"groupVersion": api_version, "resources": [{"kind": each} for each in kinds]}
    return cluster | {"status": cluster["status"] | {"apiEnablements": [*cluster["status"]["apiEnablements"], more]}}


def is_workload(obj):
    return obj["kind"] != "Cluster" and not obj["kind"].endswith("ResourceBinding")


def publish(obj, mirror):
    """As its watch would."""
    kind, names = Kind(obj["apiVersion"], obj["kind"]), obj["metadata"]
    reference = Reference.of(kind, names.get("namespace", ""), names["name"])
    mirror.workloads.set(reference, facts.decode(kind, json.dumps(obj).encode()))
