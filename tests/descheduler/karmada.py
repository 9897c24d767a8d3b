"""The parts of Karmada that the descheduler works beside, as functions of a stored binding."""

import datetime

from moorage import testing

LONG_AGO = "2025-01-01T00:00:00Z"


def timestamp(seconds):
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def targets(binding):
    return {each["name"]: each.get("replicas", 0) for each in binding["spec"].get("clusters") or ()}


def report(cluster, given, ready=None, **status):
    """An entry of `aggregatedStatus`, which leaves out every count that is 0."""
    ready = given if ready is None else ready
    counts = {"replicas": given, "updatedReplicas": given, "readyReplicas": ready} | status
    return {
        "clusterName": cluster,
        "applied": True,
        "health": "Healthy" if ready >= given else "Unhealthy",
        "status": {name: count for name, count in counts.items() if count},
    }


def placed(name="web", *, targets, ready=None, reports=None, term=None, **options):
    """A binding that was scheduled long ago. Its replicas are ready, except where `ready` gives a number."""
    options = {"replicas": sum(targets.values()), "requests": {"cpu": 1}} | options
    built = testing.binding(name, targets=targets, **options)
    scheduled = {"type": "Scheduled", "status": "True", "reason": "Success", "lastTransitionTime": LONG_AGO}
    if reports is None:
        reports = [report(cluster, count, (ready or {}).get(cluster)) for cluster, count in targets.items()]
    status = {
        "schedulerObservedGeneration": 1,
        "lastScheduledTime": LONG_AGO,
        "conditions": [scheduled | {"message": "Binding has been scheduled successfully."}],
        "aggregatedStatus": reports,
    }
    built["status"] = status | ({"schedulerObservingAffinityName": term} if term else {}) | built.get("status", {})
    return built
