"""A scale-down takes the replicas that do not serve before those that do."""

import random

import pytest

from moorage import testing
from tests.descheduler.karmada import placed
from tests.descheduler.world import cluster
from tests.plugins.placements import scaled
from tests.support.objects import spread

DIVIDED = ["StaticWeight", "DynamicWeight", "Aggregated"]


def decide(binding, replicas, down="", flags=()):
    fleet = [cluster(name, ready=name not in down, region=name) for name in "abcd"]
    return testing.decide(scaled(binding, replicas), fleet, flags=flags)


@pytest.mark.parametrize("strategy", DIVIDED)
def test_the_last_replica_is_not_left_in_a_cluster_that_is_down(strategy):
    assert decide(placed(targets={"a": 2, "b": 6}, strategy=strategy), 1, down="b").targets == {"a": 1}


def test_the_preset_karmada_leaves_it_there():
    assert decide(placed(targets={"a": 2, "b": 6}), 1, down="b", flags=["--preset=karmada"]).targets == {"b": 1}


def test_no_replica_that_serves_is_given_up_to_keep_a_group_that_is_down():
    web = placed(targets={"a": 2, "b": 6}, placement=spread(region=(2, 2), cluster=(2, 2)))
    outcome = decide(web, 2, down="b")
    assert (outcome.targets, outcome.warnings[0][0]) == ({"a": 2}, "SpreadUnmet")


def test_one_that_is_held_where_it_is_sheds_the_same():
    nowhere = {"spec": {"placement": {"clusterAffinity": {"clusterNames": ["typo"]}}}}
    with testing.Scheduler([cluster("a"), cluster("b", ready=False)]) as scheduler:
        outcome = scheduler.place(scaled(placed(targets={"a": 2, "b": 6}, patch=nowhere), 3))
    assert (outcome.reason, outcome.targets) == ("NoClusterFit", {"a": 2, "b": 1})


@pytest.mark.parametrize("strategy", DIVIDED)
def test_whatever_runs_where_as_many_as_can_still_serve_and_none_is_added(strategy):
    chance = random.Random(strategy)
    with testing.Scheduler() as scheduler:
        for _ in range(150):
            held = {name: chance.randint(1, 7) for name in chance.sample("abcd", chance.randint(2, 4))}
            ready = {name: chance.randint(0, count) for name, count in held.items()}
            down = {name for name in held if chance.random() < 0.3}
            replicas = chance.randrange(1, sum(held.values()))
            scheduler.apply(*(cluster(name, ready=name not in down) for name in "abcd"))
            if down == held.keys() or (not down and sum(ready.values()) in (0, sum(held.values()))):
                continue  # All are worth the same.

            after = scheduler.decide(scaled(placed(targets=held, ready=ready, strategy=strategy), replicas)).targets

            assert sum(after.values()) == replicas and all(count <= held[name] for name, count in after.items())
            for worth in (held, ready):
                up = {name: count for name, count in worth.items() if name not in down}
                assert sum(min(count, after.get(name, 0)) for name, count in up.items()) == min(
                    replicas, sum(up.values())
                )
