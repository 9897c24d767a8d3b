"""Small fleets and bindings for the placement plugins. A replica takes one CPU, so `room` is in replicas."""

from moorage import Plugin, plugins, testing

SPREAD_FIELDS = ("cluster", "region", "zone", "provider")


def cluster(name, room=100, **fields):
    return testing.cluster(name, allocatable={"cpu": room, "pods": 2**31 - 1}, **fields)


def fleet(**rooms):
    return [cluster(name, room) for name, room in rooms.items()]


def binding(replicas, strategy="DynamicWeight", *, spread=None, weights=None, terms=None, **fields):
    """`spread` has a (minGroups, maxGroups) by field or label key; `terms` a list of tiers of names for each term."""
    placement = {}
    if spread:
        placement["spreadConstraints"] = [
            {"spreadByField" if by in SPREAD_FIELDS else "spreadByLabel": by, "minGroups": least, "maxGroups": most}
            for by, (least, most) in spread.items()
        ]
    if weights:
        rules = [{"targetCluster": {"clusterNames": [name]}, "weight": weight} for name, weight in weights.items()]
        placement["replicaScheduling"] = {"weightPreference": {"staticWeightList": rules}}
    if terms:
        placement["clusterAffinities"] = [_term(f"term-{at}", *tiers) for at, tiers in enumerate(terms)]
    return testing.binding(replicas=replicas, strategy=strategy, requests={"cpu": 1}, placement=placement, **fields)


def component_set(cpus, strategy="Aggregated", **fields):
    """Needs `SETS` among the flags."""
    component = {"replicas": 1, "replicaRequirements": {"resourceRequest": {"cpu": f"{cpus * 500}m"}}}
    spec = {"components": [{"name": name, **component} for name in ("manager", "worker")]}
    return testing.binding(replicas=0, strategy=strategy, max_clusters=1, patch={"spec": spec}, **fields)


SETS = "--feature-gates=MultiplePodTemplatesScheduling=true"


def scaled(stored, replicas):
    return stored | {"spec": stored["spec"] | {"replicas": replicas}}


def fresh(stored):
    return stored | {
        "spec": stored["spec"] | {"rescheduleTriggeredAt": "2999-01-01T00:00:00Z"},
        "status": stored.get("status", {}) | {"lastScheduledTime": "2025-01-01T00:00:00Z"},
    }


def on(*names):
    """Karmada's plugins, and of the others only these."""
    return "--plugins=" + ",".join(["*", *(f"-{each.name}" for each in plugins.BUILT_IN if each.mends), *names])


def limit(*clusters, least=None, most=None):
    given = {"minReplicas": least, "maxReplicas": most}
    return {"clusters": {"clusterNames": list(clusters)}} | {key: n for key, n in given.items() if n is not None}


class NoEstimates(Plugin):
    """Fails any decision that reads capacity."""

    def estimate_fleet(self, cycle):
        raise AssertionError("capacity was read")


def _term(name, own, *overflow):
    tiers = [{"affinityName": f"{name}-{at}", "clusterNames": list(names)} for at, names in enumerate(overflow)]
    return {"affinityName": name, "clusterNames": list(own)} | ({"overflowAffinities": tiers} if tiers else {})
