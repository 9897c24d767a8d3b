"""Clusters in regions, and services whose replicas take one core."""

from moorage import testing
from moorage.api.resources import demand
from tests.sharing.objects import workload


def cluster(name, cpu=20, region="", **options):
    return testing.cluster(name, region=region, allocatable={"cpu": cpu}, **options)


def service(name, replicas, priority=0, *, only=None, cpu=1, **options):
    """`only` names the clusters that it may use."""
    placement = {"clusterAffinity": {"clusterNames": list(only)}} if only else {}
    placement |= options.pop("placement", {})
    return workload(name, replicas, priority, kind="Deployment", requests={"cpu": cpu}, placement=placement, **options)


def optimizing(*others, limits=None, **settings):
    """A descheduler's configuration."""
    strategies = [{"name": "Optimize", "maxMovedPerHour": "100%", **settings}, *({"name": each} for each in others)]
    return {"strategies": strategies, "limits": {"coolDown": "30s", **(limits or {})}}


def cores(story):
    """Those that are placed in each cluster."""
    found = dict.fromkeys(story.members, 0)
    for name in story.keys:
        for where, replicas in story.targets(name).items():
            found[where] += replicas * demand(story.binding(name).pods(1))["cpu"] // 1000
    return found
