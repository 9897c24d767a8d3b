"""What each kind of object is, as far as deleting a copy of it goes. A kind that is not listed may own anything."""

import enum
import functools

from moorage.api.kinds import Kinds, Typed
from moorage.api.metadata import Kind


class Nature(enum.Enum):
    PLAIN = "it owns nothing"
    VOLUME = "it is stored data"
    CONTAINER = "it holds other objects"
    SERVICE = "it has replicas that serve"
    DAEMON = "it has a pod on each node"
    JOB = "it runs to an end"
    CRON = "it starts jobs"
    UNKNOWN = "it may own anything"

    @property
    def runs_pods(self) -> bool:
        return self in (Nature.SERVICE, Nature.DAEMON, Nature.JOB, Nature.CRON)


# Other projects have groups that end in .k8s.io too, such as Spark's operator.
KUBERNETES_GROUPS = {"", "apps", "autoscaling", "batch", "extensions", "policy"} | {
    f"{name}.k8s.io"
    for names in (
        "admissionregistration apiextensions apiregistration authentication authorization certificates coordination",
        "discovery events flowcontrol.apiserver internal.apiserver networking node rbac.authorization resource",
        "scheduling storage storagemigration",
    )
    for name in names.split()
}

_LISTED = {
    Nature.VOLUME: """
        PersistentVolumeClaim. PersistentVolume.
        VolumeSnapshot.snapshot.storage.k8s.io VolumeSnapshotContent.snapshot.storage.k8s.io""",
    Nature.CONTAINER: "Namespace. CustomResourceDefinition.apiextensions.k8s.io",
    Nature.SERVICE: """
        Deployment.apps StatefulSet.apps ReplicaSet.apps ReplicationController.
        Rollout.argoproj.io CloneSet.apps.kruise.io StatefulSet.apps.kruise.io UnitedDeployment.apps.kruise.io
        LeaderWorkerSet.leaderworkerset.x-k8s.io RayService.ray.io
        InferenceService.serving.kserve.io LLMInferenceService.serving.kserve.io""",
    Nature.DAEMON: "DaemonSet.apps DaemonSet.apps.kruise.io",
    Nature.JOB: """
        Job Pod. PyTorchJob RayJob TFJob MPIJob SparkApplication BroadcastJob Workflow
        JobSet.jobset.x-k8s.io TrainJob.trainer.kubeflow.org""",
    Nature.CRON: "CronJob.batch AdvancedCronJob.apps.kruise.io CronWorkflow.argoproj.io",
    Nature.PLAIN: """
        ServiceMonitor.monitoring.coreos.com PodMonitor.monitoring.coreos.com Probe.monitoring.coreos.com
        PrometheusRule.monitoring.coreos.com ScrapeConfig.monitoring.coreos.com AlertmanagerConfig.monitoring.coreos.com
        ScaledObject.keda.sh TriggerAuthentication.keda.sh ClusterTriggerAuthentication.keda.sh
        CiliumNetworkPolicy.cilium.io CiliumClusterwideNetworkPolicy.cilium.io
        AnalysisTemplate.argoproj.io ClusterAnalysisTemplate.argoproj.io
        WorkflowTemplate.argoproj.io ClusterWorkflowTemplate.argoproj.io
        SealedSecret.bitnami.com SidecarSet.apps.kruise.io LocalQueue.kueue.x-k8s.io
        TrainingRuntime.trainer.kubeflow.org ClusterTrainingRuntime.trainer.kubeflow.org
        ServingRuntime.serving.kserve.io ClusterServingRuntime.serving.kserve.io
        LLMInferenceServiceConfig.serving.kserve.io
        VolumeSnapshotClass.snapshot.storage.k8s.io""",
}
_KINDS = {nature: Kinds(*listed.split()) for nature, listed in _LISTED.items()}

# Routes, certificates, policies and the like.
_PLAIN_GROUPS = KUBERNETES_GROUPS | {
    "autoscaling.k8s.io",
    "cert-manager.io",
    "configuration.konghq.com",
    "external-secrets.io",
    "gateway.networking.k8s.io",
    "kyverno.io",
    "multicluster.x-k8s.io",
    "networking.istio.io",
    "policy.linkerd.io",
    "projectcontour.io",
    "route.openshift.io",
    "secrets-store.csi.x-k8s.io",
    "security.istio.io",
    "telemetry.istio.io",
    "traefik.containo.us",
    "traefik.io",
}


def of(resource: Typed) -> Nature:
    return _of(resource.api_version, resource.kind)


@functools.lru_cache(maxsize=4096)
def _of(api_version: str, kind: str) -> Nature:
    for nature, kinds in _KINDS.items():
        if Kind(api_version, kind) in kinds:
            return nature
    group = api_version.rpartition("/")[0]
    return Nature.PLAIN if group in _PLAIN_GROUPS or group.endswith(".karmada.io") else Nature.UNKNOWN
