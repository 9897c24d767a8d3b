"""The running scheduler and descheduler, with the strategy `Optimize`."""

import collections
import datetime
import os
import random

import pytest

from moorage.api import move
from moorage.descheduler.windows import Window
from moorage.simulation.members import Timing
from moorage.state.division import surplus
from tests.fleet.objects import cluster, cores, optimizing, service
from tests.support.world import Story, simulated, with_plugins

HOUR = 3600


class Watched(Story):
    """Notes the moves as they begin, and fails if one takes away a ready replica that is still needed."""

    def __init__(self, *objects, **options):
        super().__init__(*objects, **options)
        self.moves = []

    def on_write(self, program, old, new, patch):
        name = new.resource.name
        if (begun := move.under_way(new)) and not move.under_way(old):
            self.moves.append((name, dict(old.targets), dict(begun.intent.targets)))
        if begun or move.under_way(old):
            kept = sum(min(ready, new.targets.get(where, 0)) for where, ready in self.ready(name).items())
            assert kept >= min(new.replicas, sum(self.ready(name).values())), (name, old.targets, new.targets)


def crowded(*more, strategies=None, **options):
    """Eight services fill 80% of `a`, and `b` is empty."""
    services = [service(f"w{n}", 4, on="a") for n in range(8)]
    return Watched(
        cluster("a", 40), cluster("b", 40), *services, *more, strategies=strategies or optimizing(), **options
    )


@simulated
async def test_an_empty_cluster_is_filled_with_few_moves_and_then_all_rests():
    story = crowded()
    await story.wait(900)
    assert cores(story) == {"a": 16, "b": 16}
    assert len(story.moves) == 4

    writes = len(story.writes)
    await story.wait(2 * HOUR)
    assert len(story.writes) == writes


@simulated
async def test_a_summary_that_is_stale_for_a_moment_moves_nothing():
    story = crowded(*(service(f"v{n}", 4, on="b") for n in range(8)))
    await story.wait(60)
    true = story.stored("b")["status"]["resourceSummary"]["allocated"]
    story.change("b", {"status": {"resourceSummary": {"allocated": {"cpu": "0", "pods": "0"}}}})
    await story.wait(15)
    story.change("b", {"status": {"resourceSummary": {"allocated": true}}})
    await story.wait(600)

    assert story.moves == []


@simulated
async def test_the_budget_of_an_hour_holds_across_a_change_of_leader():
    story = crowded(strategies=optimizing(maxMovedPerHour=4))
    await story.wait(900)
    story.descheduler.kill()
    await story.wait(HOUR - 960)
    assert cores(story) == {"a": 28, "b": 4}

    await story.wait(3.2 * HOUR)
    assert cores(story) == {"a": 16, "b": 16}


@simulated
async def test_nothing_begins_outside_the_windows():
    opens = Watched().clock.date() + datetime.timedelta(hours=1)
    story = crowded(strategies=optimizing(windows=[{"start": f"{opens:%H:%M}", "end": f"{opens:%H}:59"}]))
    await story.wait(HOUR - 120)
    assert cores(story)["b"] == 0

    await story.wait(900)
    assert cores(story)["b"] == 16


@pytest.mark.parametrize(
    ("window", "moment", "is_open"),
    [
        (Window("22:00", "06:00", ("Fri",)), "2026-01-02T22:00", True),
        (Window("22:00", "06:00", ("Fri",)), "2026-01-03T05:59", True),
        (Window("22:00", "06:00", ("Fri",)), "2026-01-02T05:59", False),
        (Window("22:00", "06:00", ("Fri",)), "2026-01-03T22:00", False),
        (Window("09:00", "17:00"), "2026-01-03T17:00", False),
        (Window(days=("Sun",)), "2026-01-04T23:59", True),
        (Window(days=("Sun",)), "2026-01-05T00:00", False),
    ],
)
def test_a_window(window, moment, is_open):
    assert window.is_open(datetime.datetime.fromisoformat(moment)) == is_open


LEFT_ALONE = {
    "asks to stay": {"annotations": {"moorage/stay": "true"}},
    "has static weights": {"strategy": "StaticWeight"},
    "may not use the other": {"only": "a"},
    "would go to a later term": {
        "placement": {"clusterAffinities": [{"affinityName": name, "clusterNames": [name]} for name in "ab"]},
        "patch": {"status": {"schedulerObservingAffinityName": "a"}},
    },
    "has a volume": {"patch": {"spec": {"resource": {"kind": "StatefulSet"}}}},
}


@pytest.mark.parametrize("why", LEFT_ALONE)
@simulated
async def test_a_workload_is_left_alone_if_it(why):
    story = Watched(
        cluster("a", 40), cluster("b", 40), service("web", 30, on="a", **LEFT_ALONE[why]), strategies=optimizing()
    )
    await story.wait(600)

    assert story.history["web"] == [{"a": 30}]


@simulated
async def test_the_schedulers_limits_bound_a_move():
    config = with_plugins({"ReplicaLimits": {"rules": [{"clusters": {"clusterNames": ["b"]}, "maxReplicas": 5}]}})
    story = Watched(
        cluster("a", 40), cluster("b", 40), service("web", 30, on="a"), config=config, strategies=optimizing()
    )
    await story.wait(900)

    assert story.ready() == {"a": 25, "b": 5}


@simulated
async def test_neither_rebalance_nor_scaling_undoes_its_work():
    story = crowded(strategies=optimizing("Rebalance"))
    await story.wait(900)
    placed = {name: story.targets(name) for name in story.keys}
    assert cores(story) == {"a": 16, "b": 16}

    for replicas in (5, 4):
        for name in story.keys:
            story.change(name, {"spec": {"replicas": replicas}})
        await story.wait(600)

    assert all(sum(surplus(placed[name], story.targets(name)).values()) <= 1 for name in story.keys)
    assert max(cores(story).values()) <= 18


@simulated
async def test_work_returns_from_a_dear_cluster_as_far_as_the_load_allows():
    own, cloud = (cluster(name, 40, labels={"price": price}) for name, price in (("own", "1"), ("cloud", "5")))
    services = [service(f"w{n}", 5, on="cloud") for n in range(8)]
    settings = optimizing(goals=["cost"], priceLabels=["price"], maxLoadPercent=75)
    story = Watched(own, cloud, *services, strategies=settings)
    await story.wait(2 * HOUR)

    assert cores(story) == {"own": 30, "cloud": 10}


@pytest.mark.parametrize("seed", range(int(os.environ.get("NOISE_SEEDS", "1"))))
@simulated
async def test_in_a_week_of_noise_nothing_goes_back_and_forth(seed):
    """Four times a day, each service is scaled to within a third of its size."""
    chance = random.Random(seed)
    sizes = {f"w{n}": chance.randint(3, 12) for n in range(16)}
    services = [service(name, size, on=chance.choice("ab")) for name, size in sizes.items()]
    clusters = [cluster(name, 100) for name in "abcd"]
    story = Watched(
        *clusters,
        *services,
        strategies=optimizing(maxMovedPerHour="10%"),
        flags=["--descheduling-interval=10m"],
        timing=Timing(summary=120, grain=30),
    )
    for _ in range(7 * 4):
        await story.wait(6 * HOUR)
        for name, size in sizes.items():
            story.change(name, {"spec": {"replicas": max(1, round(size * chance.uniform(0.67, 1.33)))}})
        await story.wait(60)

    left = collections.defaultdict(set)
    for name, before, after in story.moves:
        assert left[name].isdisjoint(surplus(after, before)), f"{name} went back"
        left[name] |= surplus(before, after).keys()
    assert 0 < len(story.moves) <= 2 * len(sizes)
    assert max(cores(story).values()) < 1.3 * sum(cores(story).values()) / 4
