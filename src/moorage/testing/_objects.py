"""Builders of Kubernetes objects. They give plain dictionaries, which also suit a file or an API server."""

import copy
import json
import uuid
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from moorage.api.merge import merge_patch

Object = dict[str, Any]
Amounts = Mapping[str, str | int | float]

_COMMON_APIS = {
    "v1": ("ConfigMap", "Namespace", "Pod", "Secret", "Service"),
    "apps/v1": ("DaemonSet", "Deployment", "StatefulSet"),
    "batch/v1": ("CronJob", "Job"),
    "rbac.authorization.k8s.io/v1": ("ClusterRole", "Role"),
}
_DIVIDED = {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted"}
_STRATEGIES: Mapping[str, Object] = {
    "Duplicated": {"replicaSchedulingType": "Duplicated"},
    "StaticWeight": _DIVIDED,
    "DynamicWeight": _DIVIDED | {"weightPreference": {"dynamicWeight": "AvailableReplicas"}},
    "Aggregated": _DIVIDED | {"replicaDivisionPreference": "Aggregated"},
}


def cluster(
    name: str,
    *,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    provider: str = "",
    region: str = "",
    zones: Iterable[str] = (),
    taints: Iterable[str] = (),
    allocatable: Amounts | None = None,
    allocated: Amounts | None = None,
    ready: bool = True,
    patch: Mapping[str, Any] | None = None,
) -> Object:
    """A Cluster that serves the common kinds, with 100 CPUs, 400Gi and 1,000 pods unless `allocatable` differs.

    A taint is written as for kubectl: `key=value:NoSchedule`. `patch` is a merge patch for any other field.
    """
    summary = {
        "allocatable": _quantities({"cpu": 100, "memory": "400Gi", "pods": 1000, **(allocatable or {})}),
        "allocated": _quantities(allocated),
    }
    condition = {
        "type": "Ready",
        "status": str(ready),
        "reason": "ClusterReady" if ready else "ClusterNotReady",
        "message": "",
        "lastTransitionTime": "2025-01-01T00:00:00Z",
    }
    built = {
        "apiVersion": "cluster.karmada.io/v1alpha1",
        "kind": "Cluster",
        "metadata": _present(name=name, labels=dict(labels or {}), annotations=dict(annotations or {})),
        "spec": _present(
            syncMode="Push", provider=provider, region=region, zones=list(zones), taints=list(map(_taint, taints))
        ),
        "status": {
            "conditions": [condition],
            "apiEnablements": [
                {"groupVersion": version, "resources": [{"name": f"{kind.lower()}s", "kind": kind} for kind in kinds]}
                for version, kinds in _COMMON_APIS.items()
            ],
            "resourceSummary": _present(**summary),
        },
    }
    return merged(built, patch or {})


def binding(
    name: str = "web",
    *,
    namespace: str = "default",
    kind: str = "Deployment",
    replicas: int = 1,
    requests: Amounts | None = None,
    strategy: Literal["Duplicated", "StaticWeight", "DynamicWeight", "Aggregated"] = "DynamicWeight",
    max_clusters: int | None = None,
    placement: Mapping[str, Any] | None = None,
    targets: Mapping[str, int] | None = None,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    scheduler_name: str = "",
    patch: Mapping[str, Any] | None = None,
    binding_labels: Mapping[str, str] | None = None,
    binding_annotations: Mapping[str, str] | None = None,
) -> Object:
    """The ResourceBinding of a workload; with no namespace, a ClusterResourceBinding.

    `max_clusters` adds a spread constraint, which is what makes scores count. `placement` is merged into
    `spec.placement`. With `targets`, it was placed there under this placement. `patch` is a merge patch for the rest.

    Karmada does not copy a workload's labels or annotations to its binding: give those to `workload`. `labels` and
    `annotations` warn of that, and `binding_labels` and `binding_annotations` do the same without a warning.
    """
    if foreign := [key for key in (*(labels or ()), *(annotations or ())) if "karmada.io/" not in key]:
        warnings.warn(
            f"Karmada does not copy {foreign[0]!r} from a workload to its binding. Give it to testing.workload and "
            "read cycle.workload; or, if it is set on the binding itself, pass binding_labels or binding_annotations.",
            stacklevel=2,
        )
    if strategy not in _STRATEGIES:
        raise ValueError(f"strategy must be one of {', '.join(_STRATEGIES)}, not {strategy!r}")
    spread = [] if max_clusters is None else [{"spreadByField": "cluster", "minGroups": 1, "maxGroups": max_clusters}]
    wanted = merged(_present(replicaScheduling=_STRATEGIES[strategy], spreadConstraints=spread), placement or {})
    applied = {"policy.karmada.io/applied-placement": json.dumps(wanted, separators=(",", ":"))} if targets else {}
    policy = "propagationpolicy" if namespace else "clusterpropagationpolicy"
    built = {
        "apiVersion": "work.karmada.io/v1alpha2",
        "kind": "ResourceBinding" if namespace else "ClusterResourceBinding",
        "metadata": _present(
            name=f"{name}-{kind.lower()}",
            namespace=namespace,
            labels={f"{policy}.karmada.io/permanent-id": _uid(policy), **(labels or {}), **(binding_labels or {})},
            annotations={**applied, **(annotations or {}), **(binding_annotations or {})},
        ),
        "spec": _present(
            resource=_present(
                apiVersion=next((version for version, kinds in _COMMON_APIS.items() if kind in kinds), "v1"),
                kind=kind,
                namespace=namespace,
                name=name,
                uid=_uid(f"{namespace}/{name}"),
            ),
            replicas=replicas,
            replicaRequirements=_present(resourceRequest=_quantities(requests)),
            placement=wanted,
            clusters=[_present(name=cluster, replicas=count) for cluster, count in (targets or {}).items()],
            schedulerName=scheduler_name,
        ),
    }
    return merged(built, patch or {})


def workload(
    of: Mapping[str, Any], *, labels: Mapping[str, str] | None = None, annotations: Mapping[str, str] | None = None
) -> Object:
    """The object that a binding propagates, as far as plugins see it."""
    resource = of["spec"]["resource"]
    names = {key: resource.get(key) for key in ("name", "namespace", "uid")}
    metadata = _present(**names, labels=dict(labels or {}), annotations=dict(annotations or {}))
    return {"apiVersion": resource["apiVersion"], "kind": resource["kind"], "metadata": metadata}


def namespace(
    name: str = "default", *, labels: Mapping[str, str] | None = None, annotations: Mapping[str, str] | None = None
) -> Object:
    named = {"kubernetes.io/metadata.name": name, **(labels or {})}
    metadata = _present(name=name, labels=named, annotations=dict(annotations or {}))
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def merged(target: Mapping[str, Any], patch: Mapping[str, Any]) -> Object:
    """A copy after a JSON merge patch."""
    result: Object = copy.deepcopy(merge_patch(target, patch))
    return result


def _present(**fields: Any) -> Object:
    return {key: value for key, value in fields.items() if value}


def _quantities(amounts: Amounts | None) -> dict[str, str]:
    return {name: str(amount) for name, amount in (amounts or {}).items()}


def _taint(text: str) -> Object:
    pair, _, effect = text.partition(":")
    key, _, value = pair.partition("=")
    return _present(key=key, value=value, effect=effect or "NoSchedule")


def _uid(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, name))
