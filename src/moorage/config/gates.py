"""Every feature gate that Karmada knows, so that one list can be passed to any of its programs or ours."""

from typing import Literal, NamedTuple


class Gate(NamedTuple):
    stage: Literal["Alpha", "Beta"]
    default: bool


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
    "SchedulingOvercommitProtection": Gate("Alpha", False),
    "StatefulFailoverInjection": Gate("Alpha", False),
    "WorkloadAffinity": Gate("Alpha", False),
}
