"""API Priority and Fairness at its tightest, for one of the roles in deploy/."""

from tests.support.processes import eventually

FLOW_CONTROL = "/apis/flowcontrol.apiserver.k8s.io/v1"


def throttle(plane, role, when_full):
    """Its requests get the fewest seats that a level can have. `when_full` is Queue or Reject."""
    response = {"type": when_full} | ({"queuing": {}} if when_full == "Queue" else {})
    limited = {"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": response}
    level = {"metadata": {"name": "throttled"}, "spec": {"type": "Limited", "limited": limited}}
    everything = {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": True}
    account = {"kind": "ServiceAccount", "serviceAccount": {"namespace": "karmada-system", "name": f"moorage-{role}"}}
    schema = {
        "priorityLevelConfiguration": {"name": "throttled"},
        "matchingPrecedence": 1000,
        "rules": [{"subjects": [account], "resourceRules": [everything]}],
    }
    plane.request("POST", f"{FLOW_CONTROL}/prioritylevelconfigurations", level)
    plane.request("POST", f"{FLOW_CONTROL}/flowschemas", {"metadata": {"name": "throttled"}, "spec": schema})
    eventually(lambda: plane.get(f"{FLOW_CONTROL}/flowschemas/throttled")["status"].get("conditions"))
