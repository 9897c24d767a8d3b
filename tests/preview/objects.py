"""Small Kubernetes objects for the preview's tests."""

import json

DYNAMIC = {
    "replicaSchedulingType": "Divided",
    "replicaDivisionPreference": "Weighted",
    "weightPreference": {"dynamicWeight": "AvailableReplicas"},
}
AGGREGATED = {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Aggregated"}
EVEN = {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted"}
DUPLICATED = {"replicaSchedulingType": "Duplicated"}


def cluster(name, cpu=10, used=0, labels=None, nodes=None, serves=(), **spec):
    """`nodes` gives it a resource model, as {cores free on a node: how many such nodes}. It `serves` the
    kinds of these objects, and Deployments."""
    summary = {
        "allocatable": {"cpu": str(cpu), "memory": "1000Gi", "ephemeral-storage": "1Ti", "pods": "1000"},
        "allocated": {"cpu": str(used)},
    }
    if nodes:
        ranges = [[{"name": "cpu", "min": str(cores)}, {"name": "memory", "min": "100Gi"}] for cores in nodes]
        spec["resourceModels"] = [{"grade": grade, "ranges": each} for grade, each in enumerate(ranges)]
        summary["allocatableModelings"] = [{"grade": grade, "count": n} for grade, n in enumerate(nodes.values())]
    return {
        "apiVersion": "cluster.karmada.io/v1alpha1",
        "kind": "Cluster",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": spec,
        "status": {
            "apiEnablements": [
                {"groupVersion": each["apiVersion"], "resources": [{"name": "things", "kind": each["kind"]}]}
                for each in (deployment("any"), *serves)
            ],
            "resourceSummary": summary,
        },
    }


def binding(name, replicas=4, scheduling=DYNAMIC, on=None, requests=None, **placement):
    """The binding of Deployment `name`. With `on`, it has been placed there under the same placement."""
    placement["replicaScheduling"] = scheduling
    body = {
        "apiVersion": "work.karmada.io/v1alpha2",
        "kind": "ResourceBinding",
        "metadata": {
            "name": f"{name}-deployment",
            "namespace": "shop",
            "generation": 1,
            "labels": {"propagationpolicy.karmada.io/permanent-id": "test"},
            "annotations": {
                "propagationpolicy.karmada.io/name": name,
                "propagationpolicy.karmada.io/namespace": "shop",
            },
        },
        "spec": {
            "resource": {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "shop", "name": name, "uid": "u"},
            "replicas": replicas,
            "replicaRequirements": {"resourceRequest": requests or {"cpu": "1"}},
            "placement": placement,
            "schedulerName": "default-scheduler",
            "conflictResolution": "Abort",
        },
    }
    if on:
        body["metadata"]["annotations"]["policy.karmada.io/applied-placement"] = json.dumps(placement)
        body["spec"]["clusters"] = [{"name": target, "replicas": count} for target, count in on.items()]
        condition = {
            "type": "Scheduled",
            "status": "True",
            "reason": "Success",
            "message": "Binding has been scheduled successfully.",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }
        body["status"] = {
            "lastScheduledTime": "2026-01-01T00:00:00Z",
            "schedulerObservedGeneration": 1,
            "conditions": [condition],
        }
    return body


def container(**requests):
    return {"name": "main", "image": "main", "resources": {"requests": requests}}


def deployment(name, replicas=4, labels=None, namespace="shop", **pod):
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace, "labels": labels or {}},
        "spec": {"replicas": replicas, "template": {"spec": {"containers": [container(cpu="1")], **pod}}},
    }


def policy(name, selector=None, namespace="shop", **spec):
    """Selects every Deployment unless `selector` says more. Without a namespace it is cluster-wide."""
    return {
        "apiVersion": "policy.karmada.io/v1alpha1",
        "kind": "PropagationPolicy" if namespace else "ClusterPropagationPolicy",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", **(selector or {})}], **spec},
    }


def thing(api_version, kind, name="it", namespace="shop", **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def selecting(body, **spec):
    """A cluster-wide policy for every object of this one's kind."""
    return policy("all", {"apiVersion": body["apiVersion"], "kind": body["kind"]}, namespace=None, **spec)


def customization(body, name="mine", **scripts):
    """`scripts` has the Lua for each operation on this object's kind."""
    return thing(
        "config.karmada.io/v1alpha1",
        "ResourceInterpreterCustomization",
        name,
        namespace=None,
        target={"apiVersion": body["apiVersion"], "kind": body["kind"]},
        customizations={operation: {"luaScript": script} for operation, script in scripts.items()},
    )


def override(name, *patches, on=None, namespace="shop", selector=None):
    """Each patch is an operator, a path and a value. It selects every Deployment unless `selector` says more."""
    rule = {
        "overriders": {"plaintext": [{"operator": op, "path": path, "value": value} for op, path, value in patches]}
    }
    return thing(
        "policy.karmada.io/v1alpha1",
        "OverridePolicy" if namespace else "ClusterOverridePolicy",
        name,
        namespace,
        resourceSelectors=[{"apiVersion": "apps/v1", "kind": "Deployment", **(selector or {})}],
        overrideRules=[rule | ({"targetCluster": {"clusterNames": [on]}} if on else {})],
    )


def waiting(body, reason="Unschedulable"):
    """The binding as stored by a scheduler that could not place it."""
    condition = {"type": "Scheduled", "status": "False", "reason": reason, "message": "no room"}
    return stored(body) | {"status": {"schedulerObservedGeneration": 1, "conditions": [condition]}}


def stored(body):
    """The object as saved from an API server."""
    return body | {"metadata": body["metadata"] | {"uid": f"uid-of-{body['metadata']['name']}", "resourceVersion": "7"}}


def targets(body):
    return {each["name"]: each.get("replicas", 0) for each in body["spec"].get("clusters", ())}
