"""Every feature gate that Karmada knows, so that one list can be passed to any of its programs or ours."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from moorage.api import versions


class Gate(NamedTuple):
    stage: Literal["Alpha", "Beta"]
    default: bool
    since: versions.Version = versions.OLDEST


KNOWN = {
    "ContextualLogging": Gate("Beta", True),
    "ControllerPriorityQueue": Gate("Beta", True),
    "CustomizedClusterResourceModeling": Gate("Beta", True),
    "Failover": Gate("Beta", False),
    "FederatedQuotaEnforcement": Gate("Alpha", False),
    "GracefulEviction": Gate("Beta", True),
    "LoggingAlphaOptions": Gate("Alpha", False),
    "LoggingBetaOptions": Gate("Beta", True),
    "MultiClusterService": Gate("Alpha", False),
    "MultiplePodTemplatesScheduling": Gate("Alpha", False),
    "PriorityBasedScheduling": Gate("Alpha", False),
    "PropagateDeps": Gate("Beta", True),
    "PropagationPolicyPreemption": Gate("Alpha", False),
    "ResourceQuotaEstimate": Gate("Alpha", False),
    "SchedulingOvercommitProtection": Gate("Alpha", False, versions.OVERCOMMIT_PROTECTION),
    "StatefulFailoverInjection": Gate("Alpha", False),
    "WorkloadAffinity": Gate("Alpha", False, versions.WORKLOAD_AFFINITY),
}
_PROMOTED = KNOWN | {"PriorityBasedScheduling": Gate("Beta", True)}


def enabled(named: Mapping[str, bool], karmada: versions.Version) -> frozenset[str]:
    """`AllAlpha` and `AllBeta` set the gates that this version has and that are not named."""
    known = _PROMOTED if karmada >= versions.PRIORITIES_BY_DEFAULT else KNOWN
    return frozenset(
        name
        for name, gate in known.items()
        if named.get(name, karmada >= gate.since and named.get(f"All{gate.stage}", gate.default))
    )
