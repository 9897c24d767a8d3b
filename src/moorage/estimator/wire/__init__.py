"""The wire contract: messages, and the method paths under which Karmada's programs call and serve them."""

SERVICE = "github.com.karmada_io.karmada.pkg.estimator.service.Estimator"
REPLICAS = "MaxAvailableReplicas"
SETS = "MaxAvailableComponentSets"
UNSCHEDULABLE = "GetUnschedulableReplicas"
# Metadata of our own, which Karmada's estimator ignores: count only the stuck pods that a scale-down would remove.
REMOVABLE_ONLY = ("moorage-removable-only", "true")


def path_of(method: str) -> str:
    return f"/{SERVICE}/{method}"
