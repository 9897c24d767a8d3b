import collections

import pytest

from moorage import testing
from tests.plugins.placements import binding, cluster, on

FLEET = [cluster(name, region=name) for name in "abc"]
SHAPES = {
    "weights": {"strategy": "StaticWeight"},
    "room": {"strategy": "DynamicWeight"},
    "packed": {"strategy": "Aggregated"},
    "one cluster": {"strategy": "Duplicated", "spread": {"cluster": (1, 1)}},
    "one region": {"strategy": "DynamicWeight", "spread": {"region": (1, 1), "cluster": (1, 1)}},
}


def places(fleet, replicas=1, also=(), **shape):
    with testing.Scheduler(fleet, flags=[on("FairTies", *also)]) as scheduler:
        return [scheduler.decide(binding(replicas, name=f"app-{n}", **shape)).targets for n in range(150)]


@pytest.mark.parametrize("also", [(), ("CapacityFit", "TopologySpread")])
@pytest.mark.parametrize("shape", SHAPES)
def test_single_replicas_go_evenly_over_equal_clusters(shape, also):
    totals = sum(map(collections.Counter, places(FLEET, also=also, **SHAPES[shape])), collections.Counter())
    assert all(35 <= totals[name] <= 65 for name in "abc"), totals


def test_only_ties_change():
    assert all(sorted(each.values()) == [1, 1, 2] for each in places(FLEET, 4, strategy="StaticWeight"))
    assert all(each == {"b": 1} for each in places([cluster("a", 99), cluster("b", 100)]))


def test_a_cluster_that_joins_takes_its_part_and_reorders_no_other():
    before, after = places(FLEET), places([cluster("ab"), *FLEET])
    assert all(new in (old, {"ab": 1}) for old, new in zip(before, after, strict=True))


@pytest.mark.parametrize("replicas", [2, 3, 5, 6, 8])
@pytest.mark.parametrize("spare", "abc")
def test_a_scaling_moves_no_replica_however_the_tie_was_broken_before(spare, replicas):
    had = dict.fromkeys("abc", 1) | {spare: 2}
    for targets in places(FLEET, replicas, strategy="StaticWeight", targets=had):
        changes = [targets.get(name, 0) - had[name] for name in had]
        assert sum(map(abs, changes)) == abs(replicas - 4), targets
