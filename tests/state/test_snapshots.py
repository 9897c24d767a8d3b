"""A snapshot and what it was taken from never see each other's changes."""

import random

import pytest

from moorage import testing
from moorage.api.sharing import Claim
from moorage.clock import SYSTEM
from moorage.state.tables import Table
from tests.sharing import objects as gpus
from tests.support.objects import a_cluster, a_decider, decoded


@pytest.mark.parametrize("seed", range(60))
def test_each_table_holds_what_a_plain_copy_would(seed):
    chance, pairs = random.Random(seed), [(Table(), {})]
    for step in range(120):
        (table, plain), key, dice = chance.choice(pairs), chance.randrange(6), chance.random()
        if dice < 0.15:
            pairs.append((table.snapshot(), {name: list(each) for name, each in plain.items()}))
        elif dice < 0.25 and len(pairs) > 1:
            pairs.pop(chance.randrange(len(pairs)))
        elif dice < 0.45:
            table.put(key, None)
            plain.pop(key, None)
        elif dice < 0.65:
            table.put(key, [step])
            plain[key] = [step]
        else:
            table.edit(key, []).append(step)
            plain.setdefault(key, []).append(step)
        for table, plain in pairs:
            assert (dict(table.entries), len(table.entries)) == (plain, len(plain))
            assert [table.entries.get(key) for key in range(6)] == [plain.get(key) for key in range(6)]


@pytest.mark.parametrize("changed", [0, 1])
async def test_neither_a_binding_nor_its_room_shows_on_the_other_side(changed):
    original = a_decider(a_cluster("a", allocatable={"cpu": 8}))
    sides = original, original.snapshot()
    first, second = (decoded(testing.binding(name, replicas=6, requests={"cpu": 1})) for name in ("first", "second"))

    sides[changed].bindings.put(first)
    sides[changed].assume(first, {"a": 6})

    other = sides[1 - changed]
    assert (await sides[changed].decide(second)).failure
    assert (first.key in other.bindings.stored, (await other.decide(second)).targets) == (False, {"a": 6})


def test_claims_and_departures_that_a_what_if_makes_stay_in_it():
    original = a_decider(decoded(gpus.cluster("a", used=8)), config=gpus.config())
    low, high = decoded(gpus.workload("low", 8, on="a")), decoded(gpus.workload("high", 8, 9))
    for each in (low, high):
        original.bindings.put(each)
    what_if = original.snapshot()

    what_if.bindings.put(decoded(gpus.workload("low", 8)))
    what_if.admission.intend(high.key, Claim(api_version="moorage/v1alpha1", since=SYSTEM.date(), replicas={"a": 8}))

    assert [len(each.admission.claims.keys) for each in (original, what_if)] == [0, 1]
    assert [len(each.state.leaving.departures("a")) for each in (original, what_if)] == [0, 1]
