import random

import pytest

from moorage.api.cluster import ModelNodes
from moorage.api.resources import Component, ReplicaRequirements
from moorage.schema.quantity import Quantity
from moorage.state import packing

UNLIMITED = 10**15


def component(replicas, cpu, memory=0):
    return Component("c", replicas, ReplicaRequirements({"cpu": Quantity(f"{cpu}m"), "memory": Quantity(memory)}))


def nodes(count, cpu, memory=0, pods=110):
    return ModelNodes(count, {"cpu": cpu, "memory": memory, "pods": pods})


def pod_by_pod(runs, components, at_most):
    free = [dict(run.capacity) for run in runs for _ in range(run.count)]
    needs, at = [{**each.amounts, "pods": 1} for each in components], [0] * len(components)
    for sets in range(at_most):
        for index, each in enumerate(components):
            for _ in range(each.replicas):
                while at[index] < len(free) and any(free[at[index]][name] < n for name, n in needs[index].items()):
                    at[index] += 1
                if at[index] == len(free):
                    return sets
                for name, amount in needs[index].items():
                    free[at[index]][name] -= amount
    return at_most


def a_case(rng):
    runs = [
        nodes(rng.choice([1, 5, rng.randint(0, 150)]), rng.randint(0, 40), rng.randint(0, 40), rng.choice([3, 9, 110]))
        for _ in range(rng.randint(0, 4))
    ]
    sizes = [(rng.choice([0, 1, 1, 2, 3, 7, rng.randint(1, 60)]), rng.randint(0, 12)) for _ in range(rng.randint(1, 4))]
    return runs, [component(*size, rng.randint(0, 12)) for size in sizes], rng.choice([20_000, rng.randint(0, 99)])


@pytest.fixture
def filled(monkeypatch):
    """The nodes that were filled one by one, which is what takes time."""
    calls, fill = [], packing._fill_node
    monkeypatch.setattr(packing, "_fill_node", lambda *args: calls.append(args) or fill(*args))
    return calls


@pytest.mark.parametrize("seed", range(4))
def test_sets_are_counted_as_pod_by_pod(seed):
    rng = random.Random(seed)
    for case in (a_case(rng) for _ in range(250)):
        assert packing.count_sets(*case) == pod_by_pod(*case), case


@pytest.mark.parametrize(
    ("run", "components", "sets"),
    [
        (nodes(500, 8000), [component(1, 100), component(1, 100)], 20_000),
        (nodes(2 * 10**9, 8000), [component(1, 100), component(2, 100)], 2 * 10**9 * 80 // 3),
        (nodes(2 * 10**9, 10), [component(1, 7), component(1, 1)], 2 * 10**9),
        (nodes(2 * 10**9, 10), [component(10**9, 1), component(10**9, 1)], 10),
        (nodes(2 * 10**9, 10), [component(1, 1), component(1, 11)], 0),
    ],
)
def test_the_work_grows_with_neither_sets_nor_nodes_nor_replicas(filled, run, components, sets):
    assert packing.count_sets([run], components, UNLIMITED) == sets
    assert len(filled) < 100


def test_packing_without_a_pattern_ends_with_nearly_all_that_fits(filled):
    components = [component(replicas, 100) for replicas in (100_003, 100_019, 100_043)]
    fits = 2 * 10**9 * 97 // 300_065
    assert 0.99 * fits <= packing.count_sets([nodes(2 * 10**9, 9700)], components, UNLIMITED) <= fits
    assert len(filled) < 20_000
