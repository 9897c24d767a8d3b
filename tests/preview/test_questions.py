"""Questions about the whole fleet: every loss in turn, headroom, and cost."""

import copy
import itertools
import random

import pytest

from moorage.schema.quantity import Quantity
from tests.preview.objects import AGGREGATED, DUPLICATED, DYNAMIC, EVEN, binding, cluster, stored, thing, waiting

REGIONS = (
    cluster("eu-1", used=6, region="eu", zones=["eu-a", "eu-b"], labels={"tier": "gold"}),
    cluster("eu-2", used=6, region="eu", zones=["eu-b"]),
    cluster("us-1", region="us", labels={"tier": "gold"}),
    binding("web", 12, on={"eu-1": 6, "eu-2": 6}),
)


def survived(result):
    return {each["name"]: each["survived"] for each in result.sweep["losses"]}


@pytest.mark.parametrize(
    ("flag", "losses"),
    [
        ("region=*", {"region=eu": False, "region=us": True}),
        ("zone=*", {"zone=eu-a": True, "zone=eu-b": False}),
        ("tier=*", {"tier=gold": False}),
        ("cluster=*,region=eu", {"cluster=eu-1,region=eu": True, "cluster=eu-2,region=eu": True}),
    ],
)
def test_each_loss_is_tried_in_turn(summary, flag, losses):
    result = summary(*REGIONS, "--fail", flag)
    assert (survived(result), result.failedOn) == (losses, [] if all(losses.values()) else ["loss"])


def test_a_sweep_is_one_table_with_what_to_add(moorage):
    result = moorage("plan", *REGIONS, "--fail=region=*")
    assert result.out.partition("Losses\n")[2].splitlines()[:7] == [
        "  LOSS OF    SURVIVED  BINDINGS HIT  FULLEST AFTERWARDS    NO LONGER FIT",
        "  region=eu  no        1             us-1, 0% of its cpu   shop/web-deployment",
        "  region=us  yes       0             eu-1, 60% of its cpu  -",
        "",
        "Capacity to add, so that every loss is survived",
        "  CLUSTER  ADD",
        "  us-1     2 cpu",
    ]
    for output in ("markdown", "html"):
        assert (
            "Not survived: 1 of 2 losses (region=eu)." in moorage("plan", *REGIONS, "--fail=region=*", "-o", output).out
        )


def test_a_sweep_starts_from_the_other_what_ifs_and_ignores_what_already_waits(summary):
    assert summary(*REGIONS, waiting(binding("queued", 80)), "--fail=cluster=*").failedOn == []
    assert summary(*REGIONS, binding("new", 80), "--fail=cluster=*").failedOn == ["regressions"]
    assert summary(*REGIONS, "--fail=cluster=*", "--drain=us-1").failedOn == ["loss"]
    assert summary(*REGIONS, "--fail=region=*", "--fail-on=none").failedOn == []


def test_a_sweep_that_names_nothing_is_refused(moorage):
    assert "--fail provider=*: no cluster has a provider" in moorage("plan", *REGIONS, "--fail=provider=*").err
    assert "explain shows one loss" in moorage("explain", "web", *REGIONS, "--fail=region=*").err


def test_no_capacity_is_offered_for_a_workload_that_has_nowhere_to_go(summary, moorage):
    objects = (
        cluster("a"),
        cluster("b"),
        binding("pinned", 1, DUPLICATED, on={"a": 1}, clusterAffinity={"clusterNames": ["a"]}),
    )
    sweep = summary(*objects, "--fail=cluster=*").sweep
    assert (sweep["add"], sweep["unmended"]) == ({}, ["cluster=a"])
    assert (
        "No capacity was found that mends cluster=a: shop/pinned-deployment"
        in moorage("plan", *objects, "--fail=cluster=*").out
    )


@pytest.mark.parametrize("nodes", [None, {1: 1}], ids=["summary", "models"])
def test_an_addition_serves_several_losses(summary, nodes):
    fleet = [cluster(name, used=9, nodes=nodes) for name in "abc"]
    sweep = summary(*fleet, binding("web", 27, on=dict.fromkeys("abc", 9)), "--fail=cluster=*").sweep
    # Any two clusters must take 7 more between them, and 3 + 4 + 4 is the least that does.
    assert (sorted(each["cpu"] for each in sweep["add"].values()), sweep["unmended"]) == ([3000, 4000, 4000], [])


def random_fleet(seed, strategies, sizes):
    rng, names = random.Random(seed), "abcd"
    bindings, used = [], dict.fromkeys(names, 0)
    for number in range(rng.randint(1, 5)):
        scheduling, cores = rng.choice(strategies), rng.choice(sizes)
        on = {name: rng.randint(1, 3) for name in rng.sample(names, rng.randint(1, 3))}
        on = dict.fromkeys(names, 1) if scheduling is DUPLICATED else on
        replicas = 1 if scheduling is DUPLICATED else sum(on.values())
        bindings.append(binding(f"w{number}", replicas, scheduling, on=on, requests={"cpu": str(cores)}))
        used = {name: total + cores * on.get(name, 0) for name, total in used.items()}
    return [cluster(name, cpu=total + rng.randint(1, 3), used=total) for name, total in used.items()], bindings


def larger(clusters, add):
    grown = copy.deepcopy(clusters)
    for each in grown:
        allocatable = each["status"]["resourceSummary"]["allocatable"]
        allocatable["cpu"] = (
            f"{Quantity(allocatable['cpu']).milli + add.get(each['metadata']['name'], {}).get('cpu', 0)}m"
        )
    return grown


@pytest.mark.parametrize("seed", range(25))
def test_a_sweep_agrees_with_single_what_ifs_and_its_additions_suffice(summary, seed):
    clusters, bindings = random_fleet(seed, [DYNAMIC, AGGREGATED, EVEN, DUPLICATED], [1, 2, 3])
    sweep = summary(*clusters, *bindings, "--fail=cluster=*").sweep
    for loss in sweep["losses"]:
        single = summary(*clusters, *bindings, "--fail", loss["name"])
        assert sorted(loss["unplaced"]) == [
            f"shop/{name}-deployment" for name, each in single.bindings.items() if each["reason"]
        ]
        assert loss["overloaded"] == [name for name, each in single.clusters.items() if each["overloaded"]]
    assert sweep["unmended"] == []
    assert summary(*larger(clusters, sweep["add"]), *bindings, "--fail=cluster=*").failedOn == []


@pytest.mark.parametrize("seed", range(25))
def test_for_pods_of_one_size_the_addition_is_within_one_pod_of_the_least(summary, seed):
    clusters, bindings = random_fleet(seed, [DYNAMIC, AGGREGATED], [1])
    reported = [each["status"]["resourceSummary"] for each in clusters]
    sizes, total = (
        [int(each["allocatable"]["cpu"]) for each in reported],
        sum(int(each["allocated"]["cpu"]) for each in reported),
    )
    enough = (
        more
        for more in itertools.product(range(8), repeat=4)
        if sum(sizes) + sum(more) - max(map(sum, zip(sizes, more, strict=True))) >= total
    )
    added = sum(each["cpu"] for each in summary(*clusters, *bindings, "--fail=cluster=*").sweep["add"].values())
    assert added / 1000 - min(map(sum, enough)) in (0, 1)


def test_headroom_is_what_each_workload_and_all_together_can_grow_to(summary):
    objects = (
        cluster("a", cpu=20, used=7),
        cluster("b", used=3),
        binding("anywhere", 4, on={"a": 4}),
        binding("copies", 1, DUPLICATED, on={"a": 1, "b": 1}),
        binding("even", 4, EVEN, on={"a": 2, "b": 2}),
    )
    headroom = summary(*objects, "--headroom").headroom
    assert [(each["binding"], each["most"], each["limit"]) for each in headroom["workloads"]] == [
        ("shop/even-deployment", 18, "cpu on b"),
        ("shop/anywhere-deployment", 24, "cpu"),
        ("shop/copies-deployment", 8, "cpu on b"),
    ]

    def fails(percent):
        counts = {
            name: -(-replicas * (100 + percent) // 100)
            for name, replicas in (("anywhere", 4), ("copies", 1), ("even", 4))
        }
        return summary(
            *objects, *(f"--scale={name}={count}" for name, count in counts.items()), "--fail-on=unschedulable,overload"
        ).failedOn

    assert not fails(headroom["percent"]) and fails(headroom["percent"] * 102 // 100 + 1)


@pytest.mark.parametrize("seed", range(10))
def test_a_workload_fits_at_its_headroom_and_not_one_above(summary, seed):
    objects = [each for part in random_fleet(seed, [DYNAMIC, AGGREGATED, EVEN, DUPLICATED], [1, 2]) for each in part]
    for each in summary(*objects, "--headroom").headroom["workloads"]:
        sizes = (f"--scale={each['binding']}={each['most'] + more}" for more in (0, 1))
        assert [bool(summary(*objects, size, "--fail-on=unschedulable,overload").failedOn) for size in sizes] == [
            False,
            True,
        ]


def test_a_quota_limits_headroom(summary):
    quota = stored(thing("policy.karmada.io/v1alpha1", "FederatedResourceQuota", overall={"cpu": 6}))
    result = summary(
        cluster("a", used=4),
        binding("web", on={"a": 4}),
        quota,
        "--headroom",
        "--feature-gates=FederatedQuotaEnforcement=true",
    )
    assert (
        result.headroom["workloads"][0]["most"],
        result.headroom["workloads"][0]["limit"],
        result.headroom["percent"],
    ) == (6, "quota", 50)


def test_cost_is_shown_where_clusters_have_a_price(summary, moorage):
    labels = {"moorage/price": "0.5", "ram": "0.25"}
    web = binding("web", on={"a": 4}, requests={"cpu": "1", "memory": "2Gi"})
    objects = (
        cluster("a", used=4, labels={"moorage/price": "2"}),
        cluster("b", labels=labels),
        cluster("c", used=10),
        web,
        "--drain=a",
    )
    assert summary(*objects).cost == {"before": 8, "after": 2}
    assert summary(*objects, "--price-label=moorage/price", "--price-label=memory=ram").cost == {
        "before": 8,
        "after": 4,
    }
    assert "all      8.00    2.00   -6.00\n" in (text := moorage("plan", *objects).out)
    assert "Left out, for lack of a price: c." in text
    assert summary(cluster("a"), web).cost is None
    assert "no cluster has the label cost" in moorage("plan", *objects, "--price-label=cost").err
