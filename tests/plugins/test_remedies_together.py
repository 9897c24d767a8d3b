"""The plugins that mend Karmada's faults, with each other and with the placement plugins, on random small fleets."""

import json
import random

import pytest

from moorage import testing
from tests.plugins.placements import fresh, scaled
from tests.plugins.test_placements_together import PLUGINS, Case, scheduler_with

REMEDIES = ("HoldUnavailable", "ExactCapacity", "StayPut", "PartialPlacement", "FairTies")


def histories(seed):
    """A placed workload, and then trouble in some clusters and an edit."""
    rng = random.Random(seed)
    plugins = [name for name in (*PLUGINS, *REMEDIES) if rng.random() < 0.7]
    rng.shuffle(plugins)
    with scheduler_with(plugins, False) as scheduler, scheduler_with(plugins[::-1], False) as reverse:
        for _ in range(60):
            case = Case.random(rng, plugins, False)
            case.load(scheduler)
            first = scheduler.decide(case.binding())
            if first.reason != "Success":
                continue
            down, suspended = ({name for name in case.free if rng.random() < 0.15} for _ in range(2))
            clusters = case.clusters(first.targets)
            for each in clusters:
                each["status"]["conditions"][0]["status"] = str(each["metadata"]["name"] not in down)
            case.load(reverse)
            scheduler.apply(*clusters)
            reverse.apply(*clusters)
            edited = scaled(json.loads(json.dumps(first.binding)), rng.randint(1, 25))
            cpus = rng.choice([1, 1, 1, 2, 3])
            edited["spec"]["replicaRequirements"]["resourceRequest"]["cpu"] = str(cpus)
            edited["spec"]["suspension"] = {"dispatchingOnClusters": {"clusterNames": sorted(suspended)}}
            is_fresh = rng.random() < 0.15
            edited = fresh(edited) if is_fresh else edited
            outcome = scheduler.decide(edited, explain=True)
            print(case, first.targets, edited["spec"]["replicas"], cpus, down, suspended, is_fresh, outcome.message)
            assert (other := reverse.decide(edited)).targets == outcome.targets and other.reason == outcome.reason
            yield case, first.targets, edited["spec"]["replicas"], cpus, down, suspended, is_fresh, outcome


@pytest.mark.parametrize("seed", range(16))
def test_each_keeps_its_promise_beside_all_the_others_in_any_order(seed):
    for case, before, replicas, cpus, down, suspended, is_fresh, outcome in histories(seed):
        after, is_divided = outcome.targets, case.strategy != "Duplicated"
        assert "failed: " not in outcome.message and outcome.reason != "NoClusterFit"
        if outcome.reason != "Success" and after == before:
            continue
        if outcome.reason != "Success":
            assert "PartialPlacement" in case.plugins and is_divided and outcome.reason == "Unschedulable"
            assert all(after.get(name, 0) >= count for name, count in before.items())
            assert sum(before.values()) < sum(after.values()) < replicas
        elif is_divided:
            assert sum(after.values()) == replicas
        assert case.spans(after, at_least=False)
        assert all(case.least.get(name, 0) <= count <= case.most.get(name, 99) for name, count in after.items())
        if "HoldUnavailable" in case.plugins and is_divided:
            assert all(after.get(name, 0) <= before.get(name, 0) for name in down)
            assert all(after.get(name, 0) == before.get(name, 0) for name in suspended)
        if "StayPut" in case.plugins and not is_fresh and (not is_divided or replicas >= len(before)):
            assert before.keys() <= after.keys()
        minds_capacity = case.strategy in ("DynamicWeight", "Aggregated") or "CapacityFit" in case.plugins
        if "ExactCapacity" in case.plugins and minds_capacity:
            assert all(after[name] * cpus <= case.free[name] for name in after.keys() - down - suspended)


@pytest.mark.parametrize("seed", range(4))
def test_a_part_is_the_most_that_could_be_placed_whole(seed):
    rng = random.Random(seed)
    plugins = rng.sample(PLUGINS, 3)
    with scheduler_with([*plugins, "PartialPlacement"], False) as partial, scheduler_with(plugins, False) as whole:
        for _ in range(25):
            case = Case.random(rng, plugins, False)
            case.replicas, case.free = 30, {name: min(free, 4) for name, free in case.free.items()}
            case.load(partial)
            case.load(whole)
            if case.strategy != "Duplicated":
                fitting = [n for n in range(31) if whole.decide(scaled(case.binding(), n)).reason == "Success"]
                assert sum(partial.decide(case.binding()).targets.values()) == max(fitting, default=0), case


def test_the_preset_karmada_uses_none_of_them():
    with testing.Scheduler(flags=["--preset=karmada"]) as scheduler:
        for name in REMEDIES:
            with pytest.raises(KeyError):
                scheduler.plugin(name)
