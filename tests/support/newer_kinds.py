"""Workloads of the kinds that Karmada counts too little of. Each of `OF_32_GPUS` runs pods with that many."""

GPU = "nvidia.com/gpu"


def made(api_version, kind, name="it", namespace="shop", **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def pod(gpus=8, **spec):
    limits = {GPU: str(gpus)} if gpus else {"cpu": "1"}
    return {"containers": [{"name": "main", "image": "main", "resources": {"limits": limits}}], **spec}


def template(gpus=8, **spec):
    return {"spec": pod(gpus, **spec)}


def leader_worker_set(replicas=2, size=2, gpus=8, name="it", namespace="shop", **group):
    group |= {"size": size, "workerTemplate": template(gpus)}
    kind = "leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet"
    return made(*kind, name, namespace, replicas=replicas, leaderWorkerTemplate=group)


def job(name="workers", replicas=2, gpus=8, **spec):
    return {"name": name, "replicas": replicas, "template": {"spec": {"template": template(gpus), **spec}}}


def job_set(*jobs, name="it", namespace="shop"):
    return made("jobset.x-k8s.io/v1alpha2", "JobSet", name, namespace, replicatedJobs=list(jobs))


def train_job(**trainer):
    return made("trainer.kubeflow.org/v1alpha1", "TrainJob", runtimeRef={"name": "torch"}, trainer=trainer)


def runtime(nodes, gpus):
    spec = {
        "mlPolicy": {"numNodes": nodes},
        "template": {"spec": {"replicatedJobs": [job("fetch", 1, 0), job("node", 1, gpus)]}},
    }
    return made("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", "torch", None, **spec)


def rollout(replicas=4, **spec):
    return made("argoproj.io/v1alpha1", "Rollout", replicas=replicas, **spec or {"template": template()})


def inference_service(**parts):
    return made("serving.kserve.io/v1beta1", "InferenceService", **parts)


def llm_service(**spec):
    return made("serving.kserve.io/v1alpha1", "LLMInferenceService", **spec)


def model(gpus, **fields):
    return {"model": {"resources": {"limits": {GPU: str(gpus)}}}, **fields}


def ray(**group):
    return {"headGroupSpec": {"template": template(0)}, "workerGroupSpecs": [{"template": template(), **group}]}


def _sidecar(gpus, **fields):
    return pod(gpus)["containers"][0] | fields


OF_32_GPUS = {
    "LeaderWorkerSet": [leader_worker_set()],
    "a leader of its own": [leader_worker_set(size=3, leaderTemplate=template(0))],
    "JobSet": [job_set(job(parallelism=2), job("driver", 1, 0))],
    "fewer completions": [job_set(job(parallelism=9, completions=2))],
    "TrainJob": [train_job(numNodes=4, resourcesPerNode={"limits": {GPU: 8}})],
    "all from its runtime": [train_job(), runtime(4, 8)],
    "its nodes over its runtime's": [train_job(numNodes=4), runtime(1, 8)],
    "its requests over its runtime's": [train_job(resourcesPerNode={"limits": {GPU: 8}}), runtime(4, 1)],
    "Rollout": [rollout()],
    "workloadRef": [
        rollout(workloadRef={"apiVersion": "apps/v1", "kind": "Deployment", "name": "pods"}),
        made("apps/v1", "Deployment", "pods", replicas=0, template=template()),
    ],
    "InferenceService": [inference_service(predictor=model(8, minReplicas=3), transformer=pod(8))],
    "scaled to zero": [inference_service(predictor=model(32, minReplicas=0))],
    "pipeline": [llm_service(replicas=2, template=pod(), worker=pod(), parallelism={"pipeline": 2})],
    "prefill": [
        llm_service(template=pod(), prefill={"worker": pod(), "parallelism": {"data": 24, "dataLocal": 8}}),
    ],
    "RayService": [made("ray.io/v1", "RayService", rayClusterConfig=ray(replicas=4))],
    "RayCluster": [made("ray.io/v1", "RayCluster", **ray(minReplicas=2, numOfHosts=2))],
    "RayJob": [made("ray.io/v1", "RayJob", rayClusterSpec=ray(replicas=9, maxReplicas=4))],
    "PyTorchJob": [
        made("kubeflow.org/v1", "PyTorchJob", pytorchReplicaSpecs={"Worker": {"replicas": 4, "template": template()}})
    ],
    "Volcano": [
        made("batch.volcano.sh/v1alpha1", "Job", tasks=[{"replicas": 4, "minAvailable": 1, "template": template()}])
    ],
    "sidecar": [
        made(
            "apps/v1",
            "Deployment",
            replicas=4,
            template=template(4, initContainers=[_sidecar(4, restartPolicy="Always")]),
        )
    ],
    "an init container after a sidecar": [
        made(
            "batch/v1",
            "Job",
            parallelism=4,
            template=template(1, initContainers=[_sidecar(2, restartPolicy="Always"), _sidecar(6)]),
        )
    ],
}
