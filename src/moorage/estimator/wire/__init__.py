"""The wire contract: messages, and the method paths of Karmada's three calls and of our two."""

SERVICE = "github.com.karmada_io.karmada.pkg.estimator.service.Estimator"
REPLICAS = "MaxAvailableReplicas"
SETS = "MaxAvailableComponentSets"
UNSCHEDULABLE = "GetUnschedulableReplicas"
FLEET_SERVICE = "moorage.estimator.v1.Fleet"
MANY = "Estimate"
MEMBERS = "ListMembers"
# Metadata of our own, which Karmada's estimator ignores: count only the stuck pods that a scale-down would remove.
REMOVABLE_ONLY = ("moorage-removable-only", "true")


def path_of(method: str) -> str:
    return f"/{FLEET_SERVICE if method in (MANY, MEMBERS) else SERVICE}/{method}"
