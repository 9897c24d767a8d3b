"""The wire contract: messages, and the method paths of Karmada's three calls and of our own."""

SERVICE = "github.com.karmada_io.karmada.pkg.estimator.service.Estimator"
REPLICAS = "MaxAvailableReplicas"
SETS = "MaxAvailableComponentSets"
UNSCHEDULABLE = "GetUnschedulableReplicas"
FLEET_SERVICE = "moorage.estimator.v1.Fleet"
MANY = "Estimate"
MEMBERS = "ListMembers"
# These two take and give a JSON object by cluster name, of the structs in `moorage.api.inventory`.
INVENTORIES = "Describe"
LAYOUTS = "DescribeNodes"
# Metadata of our own, which Karmada's estimator ignores: count only the stuck pods that a scale-down would remove.
REMOVABLE_ONLY = ("moorage-removable-only", "true")
WITH_CEILING = ("moorage-with-ceiling", "true")
NO_OPINION = -1


def path_of(method: str) -> str:
    return f"/{FLEET_SERVICE if method in (MANY, MEMBERS, INVENTORIES, LAYOUTS) else SERVICE}/{method}"
