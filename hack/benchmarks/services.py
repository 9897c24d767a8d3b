"""A ByteDance cluster's services, with its machines dealt into clusters of twelve, which empty ones have joined.

Policies are drawn by chance. Prices are Google Cloud's, by region.
"""

import collections
import random
from dataclasses import dataclass

from hack.benchmarks import generate
from hack.benchmarks.models import rows
from moorage import testing
from tests.support.objects import spread

MACHINES_EACH, NEW_SHARE = 12, 0.25
REGIONS = ("us-central1", "europe-west3", "asia-northeast1", "southamerica-east1")


@dataclass
class Member:
    region: str
    size: tuple
    price: float


@dataclass
class Service:
    size: tuple
    had: dict
    allowed: tuple
    strategy: str = "DynamicWeight"
    placement: dict | None = None


def fleet(traces, copies, seed):
    """The members and the services, by name."""
    dice, machines, members = random.Random(seed), rows(traces / "bytedance-machines.csv"), {}
    listed = (row for row in rows(traces / "gcp-prices.csv") if row["machine_type"] == "e2-standard-8")
    prices = {row["region"]: float(row["usd_per_hour"]) / 8 for row in listed}
    placed = collections.defaultdict(collections.Counter)

    def join(some):
        name, region = f"member{len(members)}", REGIONS[len(members) % len(REGIONS)]
        members[name] = Member(region, tuple(map(sum, zip(*map(_size, some), strict=True))), prices[region])
        return name

    for copy in range(copies):
        dice.shuffle(machines)
        groups = [machines[at : at + MACHINES_EACH] for at in range(0, len(machines), MACHINES_EACH)]
        home = {machine["machine"]: name for group in groups for name in [join(group)] for machine in group}
        for row in rows(traces / "bytedance-placement.csv"):
            placed[copy, row["service"]][home[row["machine"]]] += int(row["replicas"])
    for _ in range(round(len(members) * NEW_SHARE)):
        join(dice.sample(machines, MACHINES_EACH))
    sizes = {row["service"]: _size(row) for row in rows(traces / "bytedance-services.csv")}
    return members, {
        f"app-{copy}-{name}": _service(sizes[name], dict(had), members, dice) for (copy, name), had in placed.items()
    }


def used(services, targets):
    """Millicores, mebibytes and pods in each member."""
    totals = collections.defaultdict(lambda: [0, 0, 0])
    for name, service in services.items():
        for member, count in targets[name].items():
            totals[member] = [had + count * each for had, each in zip(totals[member], (*service.size, 1), strict=True)]
    return totals


def objects(members, services):
    totals = used(services, {name: each.had for name, each in services.items()})
    for name, member in members.items():
        yield testing.cluster(
            name,
            labels={"moorage/price": f"{member.price:.5f}"},
            region=member.region,
            allocatable=_amounts(*member.size, 250 * MACHINES_EACH),
            allocated=_amounts(*totals[name]),
        )
    for number, (name, each) in enumerate(services.items()):
        pending = testing.binding(
            name,
            replicas=sum(each.had.values()),
            requests={"cpu": f"{each.size[0]}m", "memory": f"{each.size[1]}Mi"},
            strategy=each.strategy,
            placement=each.placement,
            annotations={"propagationpolicy.karmada.io/name": name},
            patch={"metadata": {"generation": 1}},
        )
        yield generate.as_settled(pending, each.had, number)


def _size(row):
    """The trace has no units. With these, its usual machine has 96 cores and 389 GiB."""
    return max(1, round(int(row["cpu"]) / 157)), max(1, round(int(row["memory"]) / 23))


def _amounts(millicores, mebibytes, pods):
    return {"cpu": f"{millicores}m", "memory": f"{mebibytes}Mi", "pods": pods}


def _service(size, had, members, dice):
    regions, draw = sorted({members[each].region for each in had}), dice.random()
    if draw < 0.15:
        weights = [{"targetCluster": {"clusterNames": [name]}, "weight": count} for name, count in had.items()]
        scheduling = {"replicaScheduling": {"weightPreference": {"staticWeightList": weights}}}
        return Service(size, had, tuple(had), "StaticWeight", scheduling)
    if draw < 0.45:
        selector = {"matchExpressions": [{"key": "region", "operator": "In", "values": regions}]}
        allowed = tuple(name for name, each in members.items() if each.region in regions)
        return Service(size, had, allowed, placement={"clusterAffinity": {"fieldSelector": selector}})
    if draw < 0.7 and len(had) == 1:
        return Service(size, had, tuple(members), "Aggregated", spread(cluster=(1, 1)))
    return Service(size, had, tuple(members))
