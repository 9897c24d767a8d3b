"""Clusters with GPUs, workloads that want them, and configurations with the two plugins."""

from moorage import testing
from tests.support.objects import SETTLED

GPU = "nvidia.com/gpu"
AT_ONCE = {"delay": "0s", "minRuntime": "0s"}


def cluster(name, gpus=8, used=0, **options):
    return testing.cluster(name, allocatable={GPU: gpus}, allocated={GPU: used, "pods": used}, **options)


def workload(name, gpus, priority=0, *, team="default", on=None, kind="Job", each=1, patch=None, **options):
    """`on` is the cluster that runs it, or its targets. A Job needs one cluster."""
    targets = {on: gpus} if isinstance(on, str) else on
    options = {"strategy": "Aggregated", "max_clusters": 1} | options if kind == "Job" else options
    made = {"spec": {"schedulePriority": {"priority": priority}}, "status": SETTLED if targets else None}
    options.setdefault("requests", {GPU: each})
    patch = testing._objects.merged(made, patch or {}) | (
        {} if targets or (patch or {}).get("status") else {"status": {}}
    )
    options = {f"binding_{key}" if key in ("labels", "annotations") else key: each for key, each in options.items()}
    return testing.binding(name, namespace=team, kind=kind, replicas=gpus, targets=targets, patch=patch, **options)


def service(name, gpus, priority=0, **options):
    return workload(name, gpus, priority, kind="Deployment", **options)


def queue(name, guaranteed=None, limit=None, **fields):
    amounts = {"guaranteed": guaranteed, "limit": limit}
    return {
        "name": name,
        "namespaces": [name],
        **{key: {GPU: n} for key, n in amounts.items() if n is not None},
        **fields,
    }


def config(*queues, preemption=AT_ONCE, also=(), **queue_args):
    """With `preemption=None` that plugin is off, and without queues the other."""
    args = {"TenantQueues": {"queues": list(queues), **queue_args} if queues else None, "Preemption": preemption}
    args = {name: given for name, given in args.items() if given is not None}
    enabled = [{"name": name} for name in (*args, *also)]
    configured = [{"name": name, "args": given} for name, given in args.items()]
    return {"profiles": [{"plugins": {"multiPoint": {"enabled": enabled}}, "pluginConfig": configured}]}
