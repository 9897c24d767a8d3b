"""Decisions by the pools that a Cluster declares, with no estimator."""

import json
import random

import pytest

from moorage import Estimate, Plugin, testing
from moorage.api import declared_pools
from tests.pools.objects import GPU, GPU_TAINT, MODEL, TOLERANT, cluster, job, pool, workload
from tests.support.objects import models, spread, terms

FULL = {"cpu": 8, "used": {"cpu": 8}}


def decided(binding, *clusters, **options):
    return testing.decide(binding, clusters, **options).targets or {}


def placed_in_turn(clusters, *bindings, **options):
    with testing.Scheduler(clusters, **options) as scheduler:
        return [scheduler.place(each).targets or {} for each in bindings]


@pytest.mark.parametrize("strategy", ["DynamicWeight", "Aggregated"])
@pytest.mark.parametrize(
    ("replicas", "targets"), [(18, {"own": 4, "cloud": 14}), (24, {"own": 4, "cloud": 20}), (25, {})]
)
def test_what_exists_is_filled_before_a_pool_grows_up_to_its_ceiling(strategy, replicas, targets):
    fleet = cluster("own", cpu=4), cluster("cloud", pool(most=2), cpu=4)
    assert decided(workload(replicas=replicas, strategy=strategy), *fleet) == targets


def test_nothing_grows_while_another_cluster_of_the_term_has_room():
    assert decided(workload(replicas=6), cluster("own", cpu=6), cluster("cloud", pool(), **FULL)) == {"own": 6}


def test_an_earlier_term_grows_before_a_later_one_is_used():
    binding = workload(replicas=6, placement=terms(first=["cloud"], second=["own"]))
    assert decided(binding, cluster("own", cpu=6), cluster("cloud", pool(), **FULL)) == {"cloud": 6}


def test_the_preset_knows_no_pools():
    assert decided(workload(), cluster("cloud", pool(), **FULL), flags=["--preset=karmada"]) == {}


@pytest.mark.parametrize("by", ["pool", "label"])
@pytest.mark.parametrize(
    ("binding", "targets"),
    [
        (workload(replicas=8), {"b": 8}),
        (workload(replicas=30), {"b": 24, "c": 6}),
        (job(replicas=8), {"b": 8}),
        (workload(replicas=40, placement=spread(cluster=(1, 2))), {"b": 24, "c": 16}),
    ],
)
def test_cheaper_growth_goes_first(by, binding, targets):
    def priced(name, price, most):
        if by == "pool":
            return cluster(name, pool(most=most, price=price), **FULL)
        return cluster(name, pool(most=most), labels={"moorage/price": str(price)}, **FULL)

    unpriced = cluster("d", pool(most=90), **FULL)
    assert decided(binding, priced("a", 3, 50), priced("b", 1, 4), priced("c", 2, 9), unpriced) == targets


def test_one_cluster_is_the_one_that_has_to_grow_least():
    fleet = cluster("large", pool(most=90), **FULL), cluster("near", pool(most=3), cpu=8, used={"cpu": 1})
    assert decided(job(replicas=8), *fleet) == {"near": 8}


def test_one_more_replica_adds_a_node_and_moves_nothing():
    binding = workload(replicas=21, strategy="Aggregated", max_clusters=1, targets={"cloud": 20})
    fleet = cluster("cloud", pool(cpu=10), cpu=20, used={"cpu": 20}), cluster("own", cpu=100)
    assert decided(binding, *fleet) == {"cloud": 21}


def test_replicas_that_wait_for_their_nodes_have_not_outgrown_the_cluster():
    binding = workload(replicas=21, targets={"cloud": 20})
    assert decided(binding, cluster("cloud", pool(), **FULL, pending={"cpu": "12"})) == {"cloud": 21}


@pytest.mark.parametrize(("cpu", "replicas", "fits"), [(12, 1, False), (6, 2, True), (6, 3, False)])
def test_new_room_comes_in_whole_nodes(cpu, replicas, fits):
    assert bool(decided(job(replicas=replicas, cpu=cpu), cluster("cloud", pool(most=2), cpu=4))) is fits


def test_what_was_just_sent_counts_although_the_summary_has_room_in_pieces():
    pieces = testing._objects.merged(cluster("cloud", pool(most=2, cpu=64), cpu=40), models((20, 2, "1Gi")))
    assert placed_in_turn([pieces], *(job(f"j{n}", cpu=30) for n in range(5))) == [{"cloud": 1}] * 4 + [{}]


def test_pods_that_wait_count_against_the_ceiling():
    waiting = cluster("cloud", pool(most=4), **FULL, pending={"cpu": "10"})
    assert [bool(decided(job(replicas=n, cpu=5), waiting)) for n in (1, 2)] == [True, False]


def test_growth_for_gpus_leaves_the_existing_cpus_to_others():
    cloud = cluster("cloud", pool("gpus", 1, 64, 8, taints=GPU_TAINT), cpu=16)
    first = job(cpu=60, gpus=8, claim={"tolerations": TOLERANT})
    assert placed_in_turn([cloud], first, workload(replicas=16)) == [{"cloud": 1}, {"cloud": 16}]


@pytest.mark.parametrize(
    ("claim", "fits"),
    [
        ({}, False),
        ({"tolerations": TOLERANT}, True),
        ({"tolerations": TOLERANT, "nodeSelector": {MODEL: "H100", "kubernetes.io/arch": "amd64"}}, True),
        ({"tolerations": TOLERANT, "nodeSelector": {MODEL: "T4"}}, False),
        ({"tolerations": TOLERANT, "nodeSelector": {"disk": "ssd"}}, False),
        *(
            ({"tolerations": TOLERANT, "hardNodeAffinity": {"nodeSelectorTerms": [{"matchExpressions": [each]}]}}, fits)
            for each, fits in [
                ({"key": MODEL, "operator": "In", "values": ["A100", "H100"]}, True),
                ({"key": MODEL, "operator": "NotIn", "values": ["H100"]}, False),
                ({"key": "spot", "operator": "DoesNotExist"}, True),
                ({"key": MODEL, "operator": "Near"}, False),
            ]
        ),
    ],
)
@pytest.mark.parametrize("has", [{}, {"cpu": 8, "gpus": 8}], ids=["no nodes yet", "at its ceiling"])
@pytest.mark.parametrize("strategy", ["Aggregated", "Duplicated"])
def test_selectors_and_tolerations_are_matched_against_pools(claim, fits, has, strategy):
    cloud = cluster("cloud", pool("gpus", 1, 8, 8, "H100", taints=GPU_TAINT), **has)
    assert bool(decided(job(gpus=8, claim=claim, strategy=strategy), cloud)) is fits


def test_a_present_target_stays_whatever_is_declared():
    binding = workload(gpus=1, model="T4", strategy="Duplicated", targets={"a": 1})
    fleet = [cluster(name, pool("gpus", 1, 8, 8, "H100"), cpu=8, gpus=8) for name in "ab"]
    assert decided(binding, *fleet) == {"a": 1}


def test_each_model_of_a_cluster_has_its_own_room():
    mixed = cluster("a", pool("old", 1, 8, 8, "A100"), pool("new", 1, 8, 8, "H100"), cpu=16, gpus=16, used={GPU: 6})
    running = job("running", 6, cpu=0, gpus=1, model="H100", targets={"a": 6})
    asked = [
        job(f"j{at}", n, cpu=0, gpus=1, model=model)
        for at, (n, model) in enumerate([(3, "H100"), (8, "A100"), (2, "H100")])
    ]
    assert placed_in_turn([mixed, running], *asked) == [{}, {"a": 8}, {"a": 2}]


@pytest.mark.parametrize(("held_by", "fits"), [("A100", True), (None, False)])
def test_nodes_that_may_be_in_either_pool_count_against_both_ceilings(held_by, fits):
    mixed = cluster("a", pool("old", 1, 8, 8, "A100"), pool("new", 1, 8, 8, "H100"), cpu=8, gpus=8, used={GPU: 8})
    running = job("running", 8, cpu=0, gpus=1, model=held_by, targets={"a": 8})
    assert bool(decided(job(gpus=8, model="H100"), mixed, running)) is fits


def test_the_idle_cpus_of_tainted_nodes_are_no_room_for_others():
    pools = pool(most=2), pool("gpus", 1, 64, 8, taints=GPU_TAINT)
    mixed = cluster("a", *pools, cpu=80, gpus=8, used={"cpu": 13})
    assert [bool(decided(workload(replicas=n), mixed)) for n in (3, 4)] == [True, False]


def test_nodes_that_no_pool_explains_may_be_of_any_sort():
    partly = cluster("a", pool("gpus", 1, 8, 8, "H100"), cpu=40, gpus=8)
    assert decided(workload(replicas=32, claim={"nodeSelector": {"disk": "ssd"}}), partly) == {"a": 32}


def test_a_set_takes_existing_nodes_and_new_ones_together():
    def trainer(workers):
        components = [
            {"name": "master", "replicas": 1, "replicaRequirements": {"resourceRequest": {"cpu": "2"}}},
            {
                "name": "worker",
                "replicas": workers,
                "replicaRequirements": {"resourceRequest": {GPU: "8"}, "nodeClaim": {"tolerations": TOLERANT}},
            },
        ]
        patch = {"spec": {"replicas": None, "replicaRequirements": None, "components": components}}
        return job(f"of-{workers}", patch=patch)

    cloud = cluster("cloud", pool("gpus", 3, 8, 8, taints=GPU_TAINT), cpu=8)
    gate = ["--feature-gates=MultiplePodTemplatesScheduling=true"]
    assert placed_in_turn([cloud], *map(trainer, (4, 2, 3, 1)), flags=gate) == [{}, {"cloud": 0}, {}, {"cloud": 0}]


def test_a_copy_goes_to_every_cluster_that_can_grow_for_it():
    fleet = cluster("own", cpu=8), cluster("cloud", pool(), **FULL), cluster("full", **FULL)
    binding = workload(replicas=4, strategy="Duplicated")
    assert decided(binding, *fleet, flags=["--plugins=*,CapacityFit"]) == {"cloud": 4, "own": 4}


def test_another_plugins_estimate_also_bounds_growth():
    class Budget(Plugin):
        def estimate_fleet(self, cycle):
            return Estimate(cycle.held * 0 + 5)

    cloud = cluster("cloud", pool(), **FULL)
    assert [bool(decided(workload(replicas=n), cloud, plugins=[Budget])) for n in (5, 6)] == [True, False]


@pytest.mark.parametrize("seed", range(30))
def test_equal_pods_fill_a_fleet_exactly_whatever_their_workloads(seed):
    dice = random.Random(seed)
    size, sizes = dice.choice([1, 2, 3, 5]), {name: (dice.randint(0, 3), dice.randint(3, 6)) for name in "abc"}
    fleet = [
        cluster(name, pool(most=most, cpu=2 * size), cpu=nodes * 2 * size) for name, (nodes, most) in sizes.items()
    ]
    left, sent = sum(2 * most for _, most in sizes.values()), dict.fromkeys(sizes, 0)
    with testing.Scheduler(fleet) as scheduler:
        for number in range(25):
            strategy, replicas = dice.choice(["DynamicWeight", "Aggregated"]), dice.randint(1, 5)
            targets = scheduler.place(workload(f"w{number}", replicas, size, strategy=strategy)).targets or {}
            assert bool(targets) is (replicas <= left)
            left, sent = left - sum(targets.values()), {name: n + targets.get(name, 0) for name, n in sent.items()}
            grown = [sent[name] - 2 * nodes for name, (nodes, _) in sizes.items()]
            assert min(grown) >= 0 or max(grown) <= 0, "a pool grew beside room that exists"
            assert all(sent[name] <= 2 * most for name, (_, most) in sizes.items())


YAML = "- name: general\n  node: {cpu: 8, memory: 64Gi}\n  maxNodes: 4\n"


@pytest.mark.parametrize(
    "text", [YAML, YAML.replace("\n", "\r\n"), f"\ufeff# burst\n{YAML}", json.dumps([pool()], indent=2)]
)
def test_the_annotation_is_json_or_yaml(text):
    assert declared_pools.parse(text) == declared_pools.parse(json.dumps([pool()])) != declared_pools.Declared()


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ("[{", ": is neither JSON nor YAML"),
        ("[" * 5000, ": is neither JSON nor YAML"),
        (" " * 70000, ": is longer than"),
        (pool(), ": must be a list"),
        ([pool(), pool()], ": has 2 pools with the name 'general'"),
        ([pool(most=-1)], "[0].maxNodes: must be"),
        ([pool(most="4")], "[0].maxNodes: must be"),
        ([pool(), pool("b", minNodes=5)], "[1].minNodes: is above maxNodes"),
        ([pool(maxnodes=1)], "[0].maxnodes: unknown field; did you mean maxNodes?"),
        ([pool(cpu="lots")], "[0].node.cpu: "),
        ([pool(cpu="1e30")], "[0].node: "),
        ([pool(node={"gpu": 8})], "[0].node: no node has 'gpu'"),
        ([pool(node={"memory": "1Gi"})], "[0].node: needs cpu"),
        ([pool(labels={"spot": True})], "[0].labels.spot: must be"),
        ([pool(taints=[{"key": "a", "effect": "Never"}])], "[0].taints[0].effect: must be"),
        ([pool("a\x1b[2J")], "[0].name: "),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_faulty_annotation_names_the_field_and_leaves_the_summary(given, fault):
    text = given if isinstance(given, str) else json.dumps(given)
    assert f"metadata.annotations[moorage/node-pools]{fault}" in declared_pools.parse(text).fault
    faulty = testing.cluster("a", allocatable={"cpu": 8}, annotations={"moorage/node-pools": text})
    assert [decided(workload(replicas=n), faulty) for n in (8, 9)] == [{"a": 8}, {}]
