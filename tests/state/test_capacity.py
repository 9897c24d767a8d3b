import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.api.resources import Component, ReplicaRequirements
from moorage.schema.quantity import Quantity
from moorage.state.store import FleetStore
from tests.support.objects import a_binding, a_cluster, models


def needs(**requests):
    return ReplicaRequirements({name.replace("_", "/"): Quantity(amount) for name, amount in requests.items()})


def replicas(cluster, requirements, *, use_models=True):
    return int(FleetStore([cluster]).current().capacity.replicas(requirements, models=use_models)[0])


def sets(cluster, *components):
    return int(FleetStore([cluster]).current().capacity.sets(components, np.array([True]), models=True)[0])


BUSY = a_cluster("a", allocatable={"cpu": 10, "memory": "16Gi", "pods": 50}, allocated={"cpu": "2500m", "pods": 10})
MODELLED = a_cluster("a", patch=models((5, 0, "0"), (2, 2, "16Gi"), (1, 4, "32Gi")))


@pytest.mark.parametrize(
    ("requirements", "fit"),
    [
        (None, 40),
        (needs(), 40),
        (needs(cpu=0), 40),
        (needs(cpu="1500m"), 5),
        (needs(cpu="1m"), 40),
        (needs(cpu=1, memory="5Gi"), 3),
        (needs(example_gpu=1), 0),
        (needs(cpu="1e30"), 0),
    ],
)
def test_the_summary_bounds_replicas_by_the_scarcest_resource(requirements, fit):
    assert replicas(BUSY, requirements) == fit


@pytest.mark.parametrize(
    ("requirements", "fit"),
    [
        (needs(cpu="1500m"), 4),
        (needs(cpu=3), 1),
        (needs(), 880),
        (needs(storage="1Ti"), 880),
        (needs(example_gpu=1), 0),
    ],
)
def test_resource_models_count_node_by_node(requirements, fit):
    assert replicas(MODELLED, requirements) == fit


def test_models_can_be_turned_off():
    assert replicas(MODELLED, needs(cpu=3), use_models=False) == 33


def test_capacity_does_not_wrap_at_32_or_64_bits():
    assert replicas(a_cluster("a", allocatable={"pods": 2**33, "cpu": "1e25"}), needs(cpu="1m")) == 2**33


@pytest.mark.parametrize("request_", ["1G", "1000M", "1e9", "976562.5Ki"])
@pytest.mark.parametrize("allocatable", ["16Gi", "17179869184"])
def test_sets_do_not_depend_on_how_a_quantity_is_spelled(request_, allocatable):
    assert sets(a_cluster("a", allocatable={"memory": allocatable}), Component("w", 4, needs(memory=request_))) == 4


def test_sets_are_packed_first_fit_onto_model_nodes():
    # By totals two sets would fit, but the first set's small pods leave only one node with room for a large one.
    assert sets(MODELLED, Component("small", 1, needs(cpu=1)), Component("large", 1, needs(cpu=3))) == 1


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 8)), min_size=1, max_size=3),
    st.lists(st.tuples(st.integers(0, 3), st.integers(1, 4)), min_size=1, max_size=3).filter(lambda parts: parts[0][0]),
)
def test_packing_runs_of_nodes_equals_packing_pod_by_pod(grades, parts):
    nodes, packed = [cpu for count, cpu in grades for _ in range(count)], 0
    pods = [cpu for count, cpu in parts for _ in range(count)]
    while True:
        for pod in pods:
            node = next((at for at, free in enumerate(nodes) if free >= pod), None)
            if node is None:
                break
            nodes[node] -= pod
        else:
            packed += 1
            continue
        break
    cluster = a_cluster("a", patch=models(*((count, cpu, "1Ti") for count, cpu in grades)))
    assert sets(cluster, *(Component("c", count, needs(cpu=cpu)) for count, cpu in parts)) == packed


def assume(store, name, targets, cpu=1):
    store.ledger.record(a_binding(name, requests={"cpu": cpu}), targets, now=0)


@pytest.mark.parametrize("seed", range(10))
def test_columns_follow_any_history_of_clusters_and_assumptions(seed):
    rng = random.Random(seed)

    def random_cluster(name):
        # Whole CPUs on ample nodes, so that no way of packing them leaves a fragment.
        grades = [(rng.randint(2, 3), 2**grade, "64Gi") for grade in range(3)]
        patch = models(*grades) if rng.random() < 0.7 else {}
        return a_cluster(name, allocated={"cpu": rng.randint(0, 99)}, patch=patch)

    def change(store, assumed):
        name, workload, action = rng.choice("abcd"), str(rng.randrange(6)), rng.random()
        if action < 0.2:
            store.put(random_cluster(name))
        elif action < 0.23:
            store.remove(name)
        else:
            store.ledger.forget(a_binding(workload).key)
            assumed[workload] = {name: rng.randint(1, 9)} if action < 0.75 else {}
            assume(store, workload, assumed[workload])

    # An overlay and its base go their own ways.
    stores = [(FleetStore(map(random_cluster, "abc")), {})]
    for step in range(150):
        if step % 30 == 29:
            stores[1:] = [(stores[0][0].snapshot(), dict(stores[0][1]))]
        change(*rng.choice(stores))
        for store, assumed in stores:
            expected = []
            for cluster in store.current():
                runs = cluster.model_nodes
                whole = sum(run.count * run.capacity["cpu"] for run in runs) if runs else cluster.summary.left("cpu")
                expected.append(max(0, whole // 1000 - sum(each.get(cluster.name, 0) for each in assumed.values())))
            assert store.current().capacity.replicas(needs(cpu=1), models=True).tolist() == expected


def test_assumed_pods_go_on_the_first_nodes_that_fit_and_leave_them_again():
    store = FleetStore([a_cluster("a", patch=models((3, 4, "64Gi")))])

    def whole_nodes():
        return int(store.current().capacity.replicas(needs(cpu=4), models=True)[0])

    assert whole_nodes() == 3
    assume(store, "large", {"a": 2}, cpu=3)
    assume(store, "small", {"a": 1})
    assert whole_nodes() == 1
    store.ledger.forget(a_binding("large").key)
    assert whole_nodes() == 2


def test_a_heartbeat_keeps_the_fleet_and_what_is_cached_on_it():
    store = FleetStore([a_cluster("a")])
    fleet, cached = store.current(), store.current().cached("key", list)
    store.put(a_cluster("a", allocated={"cpu": 40}))
    assert store.current() is fleet
    assert fleet.cached("key", list) is cached
    assert fleet.capacity.left("cpu").tolist() == [60_000]
    store.put(a_cluster("a", labels={"new": "label"}))
    assert store.current().cached("key", list) is not cached


@pytest.mark.parametrize(
    ("cluster", "requirements", "resource", "detail"),
    [
        (BUSY, needs(cpu=1, memory="5Gi"), "memory", "16Gi memory left, and a replica needs 5Gi"),
        (BUSY, needs(cpu="1m"), "pods", "40 pods left"),
        (BUSY, needs(example_gpu=1), "example/gpu", "the cluster has no example/gpu"),
        (a_cluster("a", patch=models((1, 4, "32Gi"))), needs(cpu="1m"), "pods", ""),
        (MODELLED, needs(cpu=5), "cpu", "the emptiest node has 4 cpu"),
        (MODELLED, needs(cpu=1, example_gpu=1), "example/gpu", "no node in the resource models has any"),
    ],
)
def test_the_limit_names_the_resource_that_runs_out(cluster, requirements, resource, detail):
    limit = FleetStore([cluster]).current().capacity.replica_limit(cluster, requirements, models=True)
    assert limit.resource == resource
    assert detail in limit.detail
