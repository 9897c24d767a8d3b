"""The kinds of Kubernetes itself that have a replica count."""

from collections.abc import Callable, Mapping

from moorage.api.counting import pods
from moorage.api.counting.pods import Way
from moorage.api.counting.reading import Field, Reading
from moorage.schema.decoding import fields
from moorage.schema.trees import Object

Rule = Callable[[Field, Way], Reading]

_TEMPLATE = fields({"spec": pods.SPEC}, ("spec",), complete=False)
_NODE_FAILURES = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def _with_spec(spec: object) -> object:
    return fields({"spec": spec}, ("spec",), complete=False)


_REPLICATED = _with_spec(fields({"replicas": int, "template": _TEMPLATE}, ("template",), complete=False))
_JOB = _with_spec(
    fields({"parallelism": int, "completions": int, "template": _TEMPLATE}, ("template",), complete=False)
)
_POD = _with_spec(pods.SPEC)


def _replicated(body: Field, way: Way) -> Reading:
    pod, replicas = body.checked(_REPLICATED)["spec"]["template"]["spec"], body["spec"]["replicas"]
    return Reading(replicas.count(1), pods.needs(pod, way), states_replicas=bool(replicas))


def _job(body: Field, way: Way) -> Reading:
    pod, spec = body.checked(_JOB)["spec"]["template"]["spec"], body["spec"]
    parallelism = spec["parallelism"].count(1)
    return Reading(min(parallelism, spec["completions"].count(parallelism)), pods.needs(pod, way))


def _pod(body: Field, way: Way) -> Reading:
    pod = body.checked(_POD)["spec"]
    return Reading(1, pods.needs(pod | {"tolerations": _as_admitted(pod.get("tolerations") or [])}, way))


def _as_admitted(tolerations: list[Object]) -> list[Object]:
    """Admission lets a bare Pod outlast a failed node by five minutes, unless it says otherwise."""
    covered = [each.get("key") or "" for each in tolerations if each.get("effect") in (None, "", "NoExecute")]
    return tolerations + [
        {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for key in _NODE_FAILURES
        if key not in covered and "" not in covered
    ]


REPLICAS: Mapping[tuple[str, str], Rule] = {
    ("apps/v1", "Deployment"): _replicated,
    ("apps/v1", "ReplicaSet"): _replicated,
    ("apps/v1", "StatefulSet"): _replicated,
    ("batch/v1", "Job"): _job,
    ("v1", "Pod"): _pod,
}
