"""What a preview must know about kinds without an API server to ask."""

from moorage.api.natures import KUBERNETES_GROUPS

AUTOSCALING_GROUP = "autoscaling.karmada.io"
CLUSTER_GROUP = "cluster.karmada.io"
CONFIG_GROUP = "config.karmada.io"
POLICY_GROUP = "policy.karmada.io"
WORK_GROUP = "work.karmada.io"
AUTOSCALER, QUOTA = "FederatedHPA", "FederatedResourceQuota"
CUSTOMIZATION, INTERPRETER_WEBHOOKS = "ResourceInterpreterCustomization", "ResourceInterpreterWebhookConfiguration"
OVERRIDES = ("OverridePolicy", "ClusterOverridePolicy")

# The kinds that a preview reads, with the one version of each that it understands.
KARMADA_VERSIONS = {
    "Cluster": f"{CLUSTER_GROUP}/v1alpha1",
    "PropagationPolicy": f"{POLICY_GROUP}/v1alpha1",
    "ClusterPropagationPolicy": f"{POLICY_GROUP}/v1alpha1",
    "ResourceBinding": f"{WORK_GROUP}/v1alpha2",
    "ClusterResourceBinding": f"{WORK_GROUP}/v1alpha2",
}

_CLUSTER_SCOPED = {
    "": "ComponentStatus Namespace Node PersistentVolume",
    "admissionregistration.k8s.io": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding "
    "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding "
    "ValidatingWebhookConfiguration",
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "apps.kruise.io": "SidecarSet",
    "certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "gateway.networking.k8s.io": "GatewayClass",
    "networking.k8s.io": "IngressClass IPAddress ServiceCIDR",
    "node.k8s.io": "RuntimeClass",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding",
    "resource.k8s.io": "DeviceClass ResourceSlice",
    "scheduling.k8s.io": "PriorityClass",
    "storage.k8s.io": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
    "serving.kserve.io": "ClusterServingRuntime",
    "trainer.kubeflow.org": "ClusterTrainingRuntime",
    "apps.karmada.io": "WorkloadRebalancer",
    CLUSTER_GROUP: "Cluster",
    CONFIG_GROUP: f"{CUSTOMIZATION} {INTERPRETER_WEBHOOKS}",
    POLICY_GROUP: "ClusterOverridePolicy ClusterPropagationPolicy ClusterTaintPolicy",
    WORK_GROUP: "ClusterResourceBinding",
}
CLUSTER_SCOPED = frozenset((group, kind) for group, kinds in _CLUSTER_SCOPED.items() for kind in kinds.split())

_SHORT_NAMES = {
    "cj": "cronjob",
    "cm": "configmap",
    "crb": "clusterresourcebinding",
    "crd": "customresourcedefinition",
    "deploy": "deployment",
    "ds": "daemonset",
    "ing": "ingress",
    "po": "pod",
    "pvc": "persistentvolumeclaim",
    "rb": "resourcebinding",
    "rs": "replicaset",
    "sa": "serviceaccount",
    "sts": "statefulset",
    "svc": "service",
}


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def is_custom(group: str) -> bool:
    """Whether it is neither Kubernetes' nor Karmada's."""
    return group not in KUBERNETES_GROUPS and not group.endswith(".karmada.io")


def is_spelling_of(word: str, kind: str, group: str) -> bool:
    """Whether kubectl would take `word` for this kind: `Deployment`, `deployments`, `deploy`, `deployment.apps`."""
    word, _, word_group = word.lower().partition(".")
    kind = kind.lower()
    spellings = (kind, f"{kind}s", f"{kind}es", f"{kind.removesuffix('y')}ies")
    return _SHORT_NAMES.get(word, word) in spellings and word_group in ("", group)
