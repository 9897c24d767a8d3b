"""Where objects live on an API server, and CRDs that stand in for Karmada's.

The CRDs check nothing and keep every field. They give what a scheduler relies on: a status subresource, and a
generation that moves with the spec. That of ResourceBindings also names the fields that tell Karmada's version.
"""

CLUSTERS = "/apis/cluster.karmada.io/v1alpha1/clusters"
RESOURCE_BINDINGS = "/apis/work.karmada.io/v1alpha2/resourcebindings"
CLUSTER_RESOURCE_BINDINGS = "/apis/work.karmada.io/v1alpha2/clusterresourcebindings"
PROPAGATION_POLICIES = "/apis/policy.karmada.io/v1alpha1/propagationpolicies"
CLUSTER_PROPAGATION_POLICIES = "/apis/policy.karmada.io/v1alpha1/clusterpropagationpolicies"
EVENTS = "/api/v1/events"
BINDING_SCHEMAS = "/openapi/v3/apis/work.karmada.io/v1alpha2"

KARMADA_KINDS = {
    "Cluster": (CLUSTERS, "Cluster"),
    "ResourceBinding": (RESOURCE_BINDINGS, "Namespaced"),
    "ClusterResourceBinding": (CLUSTER_RESOURCE_BINDINGS, "Cluster"),
    "PropagationPolicy": (PROPAGATION_POLICIES, "Namespaced"),
    "ClusterPropagationPolicy": (CLUSTER_PROPAGATION_POLICIES, "Cluster"),
    "OverridePolicy": ("/apis/policy.karmada.io/v1alpha1/overridepolicies", "Namespaced"),
    "ResourceInterpreterCustomization": (
        "/apis/config.karmada.io/v1alpha1/resourceinterpretercustomizations",
        "Cluster",
    ),
}
_SHORT_NAMES = {
    "ResourceBinding": ["rb"],
    "ClusterResourceBinding": ["crb"],
    "PropagationPolicy": ["pp"],
    "ClusterPropagationPolicy": ["cpp"],
}


def collection_of(obj):
    """The URL path that lists and creates objects like this one."""
    kind, version, namespace = obj["kind"].lower(), obj["apiVersion"], obj["metadata"].get("namespace")
    plural = kind[:-1] + "ies" if kind.endswith("y") else kind + "es" if kind.endswith("s") else kind + "s"
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    return f"{root}/namespaces/{namespace}/{plural}" if namespace else f"{root}/{plural}"


def path_of(target):
    """The URL path of an object; a path is returned as it is."""
    return target if isinstance(target, str) else f"{collection_of(target)}/{target['metadata']['name']}"


def definition_of(kind, minor=18):
    """The stand-in CRD for one of KARMADA_KINDS, as of Karmada 1.`minor`."""
    fields = {"spec": _binding_spec(minor)} if kind == "ResourceBinding" else {}
    return definition(kind, *KARMADA_KINDS[kind], **fields)


def _binding_spec(minor):
    def since(first, name):
        return {name: _anything()} if minor >= first else {}

    # Versions 1.15 and 1.16 are told apart only by these words.
    words = "What one replica needs." if minor >= 16 else "the requirements required by each replica"
    terms = _anything() | {"items": _anything(affinityName=_anything(), **since(18, "overflowAffinities"))}
    return _anything(
        placement=_anything(clusterAffinities=terms),
        clusters=_anything() | {"items": _anything(name=_anything(), **since(19, "components"))},
        replicaRequirements=_anything() | {"description": words},
        **since(15, "components"),
        **since(17, "workloadAffinityGroups"),
    ) | {"description": f"A stand-in for Karmada 1.{minor}."}


def _anything(**fields):
    """No type, so that tests can store malformed objects."""
    return {"x-kubernetes-preserve-unknown-fields": True, "nullable": True, "properties": fields}


def definition(kind, path, scope, **fields):
    group, version, plural = path.split("/")[2:]
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": fields}
        },
    }
    if kind.endswith("Binding"):
        served["additionalPrinterColumns"] = [
            {"name": "Scheduled", "type": "string", "jsonPath": '.status.conditions[?(@.type=="Scheduled")].reason'},
            {"name": "Targets", "type": "string", "jsonPath": ".spec.clusters"},
        ]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural, "shortNames": _SHORT_NAMES.get(kind, [])},
            "versions": [served],
        },
    }
