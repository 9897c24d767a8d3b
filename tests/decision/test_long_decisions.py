"""No one binding holds the event loop: long decisions pause, and searches are bounded. Work is counted, not timed."""

import itertools
import random

import numpy as np
import pytest

from moorage.framework.answers import Answers
from moorage.placing import _regions
from moorage.state import packing, pausing
from tests.support.objects import a_binding, a_cluster, a_decider, models, terms


async def decide(decider, binding):
    pauses = []

    async def ask(question):
        pauses.append(question)
        await question.ask()

    return await decider.decide(binding, ask=ask), len(pauses)


@pytest.mark.parametrize("last", ["a", "nowhere"])
async def test_a_decision_pauses_between_terms_and_ends_the_same(monkeypatch, last):
    binding = a_binding(patch={"spec": {"placement": terms(**{f"t{n}": ["x"] for n in range(5)}, last=[last])}})
    decider = a_decider(a_cluster("a"))
    whole = decider.decide_now(binding, Answers())
    monkeypatch.setattr(pausing, "RUN_SECONDS", -1)
    paused, pauses = await decide(decider, binding)
    assert (paused.targets, paused.term, paused.failure) == (whole.targets, whole.term, whole.failure)
    assert (len(paused.attempts), pauses) == (6, 5)


async def test_a_decision_pauses_between_clusters_and_packs_each_kind_once(monkeypatch):
    needs = {"resourceRequest": {"cpu": "1"}}
    components = [{"name": name, "replicas": 1, "replicaRequirements": needs} for name in "xy"]
    binding = a_binding(replicas=0, strategy="Aggregated", max_clusters=1, patch={"spec": {"components": components}})
    fleet = (a_cluster(name, patch=models((nodes, 2, "1Gi"))) for name, nodes in zip("abcd", (1, 3, 2, 2), strict=True))
    packed, count_sets = [], packing.count_sets
    monkeypatch.setattr(packing, "count_sets", lambda *given: packed.append(given) or count_sets(*given))
    monkeypatch.setattr(pausing, "RUN_SECONDS", -1)
    decision, pauses = await decide(a_decider(*fleet, on=["MultiplePodTemplatesScheduling"]), binding)
    assert (decision.targets, pauses, len(packed)) == ({"b": 0}, 3, 3)


@pytest.mark.parametrize("patch", [None, models((1, 2, "1Gi"))])
async def test_requests_for_many_resources_that_no_cluster_has_build_few_columns(patch):
    decider = a_decider(a_cluster("a", patch=patch))
    decision, _ = await decide(decider, a_binding(requests={f"example.com/r{n}": 1 for n in range(50)}))
    capacity = decider.clusters.current().capacity
    assert decision.failure.reason == "Unschedulable"
    assert len(capacity._left) + len(capacity._node_table()._capacity) < 5


@pytest.mark.parametrize("seed", range(200))
def test_past_its_limit_the_search_for_regions_still_finds_a_set_if_there_is_one(monkeypatch, seed):
    chance = random.Random(seed)
    regions = [_regions.Region(f"r{n}", chance.randint(0, 9), np.arange(chance.randint(1, 5))) for n in range(6)]
    least, most, clusters = chance.randint(1, 4), chance.randint(1, 6), chance.randint(0, 16)

    def will_do(chosen):
        return least <= len(chosen) <= most and sum(len(each.positions) for each in chosen) >= clusters

    monkeypatch.setattr(_regions, "_MOST_STEPS", 0)
    possible = any(will_do(each) for size in range(7) for each in itertools.combinations(regions, size))
    chosen, _ = _regions.choose(regions, least, most, clusters)
    assert will_do(chosen) if possible else not chosen
