"""When Karmada places the components of a workload together, as one set."""

from moorage.api import versions
from moorage.api.binding import Binding
from moorage.api.placement import Placement


def has_sets(binding: Binding, gates: frozenset[str], karmada: versions.Version) -> bool:
    if binding.stated and binding.components != binding.stated.components:
        return True  # They are our own count, which needs no gate.
    if not binding.components or "MultiplePodTemplatesScheduling" not in gates:
        return False
    return len(binding.components) > 1 or karmada >= versions.SETS_OF_ONE_COMPONENT


def is_one_cluster(placement: Placement) -> bool:
    constraints = placement.spread_constraints
    return any(each.field == "cluster" and each.min_groups == each.max_groups == 1 for each in constraints)
