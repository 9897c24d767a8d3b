"""The parts of Karmada that the descheduler works beside, as functions of a stored binding."""

import datetime

from moorage import testing

EVICTION_TIMEOUT = 600
LONG_AGO = "2025-01-01T00:00:00Z"


def timestamp(seconds):
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def targets(binding):
    return {each["name"]: each.get("replicas", 0) for each in binding["spec"].get("clusters") or ()}


def tasks(binding):
    return {task["fromCluster"]: task for task in binding["spec"].get("gracefulEvictionTasks") or ()}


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


def tasks_to_keep(binding, now):
    """What the graceful eviction controller leaves of the tasks. It believes any `Healthy`, however old."""
    status = binding.get("status", {})
    health = {each["clusterName"]: each.get("health") for each in status.get("aggregatedStatus", ())}
    is_scheduled = status.get("schedulerObservedGeneration") == binding["metadata"]["generation"]
    looks_done = is_scheduled and all(health.get(cluster) == "Healthy" for cluster in targets(binding))

    def lasts(task):
        if "suppressDeletion" in task:
            return task["suppressDeletion"]
        return not looks_done and timestamp(now - EVICTION_TIMEOUT) <= task["creationTimestamp"]

    return [
        {"creationTimestamp": timestamp(now)} | task
        for task in tasks(binding).values()
        if "creationTimestamp" not in task or lasts(task)
    ]
