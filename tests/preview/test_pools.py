"""Node pools and devices in plans, explanations and the status."""

import json

import pytest

from tests.pools.objects import GPU, claim_template, claiming, cluster, job, pool, workload

OWN = cluster("own", cpu=40, used={"cpu": 30}, region="here")
CLOUD = cluster("cloud", pool(most=5), cpu=8, used={"cpu": 8}, region="there")


def on_own(*counts, **options):
    return [workload(f"w{at}", count, targets={"own": count}, **options) for at, count in enumerate(counts)]


@pytest.mark.parametrize("what_if", ["--drain=own", "--fail=region=here"])
@pytest.mark.parametrize(("counts", "cpu", "unplaced"), [((10, 10, 12), 1, 0), ((10, 10, 13), 1, 1), ((1,) * 5, 5, 1)])
def test_a_what_if_grows_a_pool_up_to_its_ceiling(summary, what_if, counts, cpu, unplaced):
    plan = summary(OWN, CLOUD, *on_own(*counts, cpu=cpu), what_if)
    assert sum(each["verdict"] == "unplaced" for each in plan.bindings.values()) == unplaced
    assert (plan.clusters["cloud"]["overloaded"], plan.clusters["cloud"]["usage"]["cpu"]["obtainable"]) == ([], 32000)


@pytest.mark.parametrize(("replicas", "overloaded"), [(32, []), (33, ["cpu"])])
def test_overloaded_means_beyond_the_ceiling(summary, replicas, overloaded):
    assert (
        summary(CLOUD, workload(replicas=replicas, strategy="Duplicated")).clusters["cloud"]["overloaded"] == overloaded
    )


def test_headroom_counts_obtainable_room(summary):
    [room] = summary(OWN, CLOUD, *on_own(30), "--headroom").headroom["workloads"]
    assert 30 + 10 + 32 in room.values()


@pytest.mark.parametrize(("pools", "is_said"), [((), True), ((pool("gpus", 1, 8, 8, "H100"),), False)])
def test_a_plan_says_where_it_knows_nothing_of_the_nodes(moorage, pools, is_said):
    result = moorage("plan", cluster("a", *pools, cpu=8, gpus=8), job(gpus=1, model="H100"))
    assert (result.status, "nothing is known of the nodes of a" in result.out + result.err) == (0, is_said)


def test_a_plan_says_which_devices_it_cannot_count(moorage):
    result = moorage("plan", cluster("a", cpu=8), job(), claiming(job()), claim_template())
    assert (result.status, "gpu.example.com are not counted in a" in result.out + result.err) == (0, True)


@pytest.mark.parametrize("command", ["plan", "status"])
def test_a_faulty_annotation_is_named(moorage, command):
    result = moorage(command, cluster("a", pool(most=-1), cpu=8), workload())
    assert (result.status, "[moorage/node-pools][0].maxNodes" in result.out + result.err) == (0, True)


def test_explain_shows_pools_with_free_and_obtainable_room(moorage):
    objects = cluster("cloud", pool(most=5), cpu=8, used={"cpu": 5}), workload(replicas=9)
    [row] = json.loads(moorage("explain", *objects, "web-deployment", "-o", "json").out)["terms"][0]["clusters"]
    assert (row["room"]["replicas"], row["room"]["obtainable"], row["pools"][0]["addable"]) == (3, 32, 4)
    assert "1 of 5 node(s), up to 3 cpu free, 32 cpu obtainable" in moorage("explain", *objects, "web-deployment").out


def test_status_shows_each_pool(moorage):
    mixed = cluster(
        "a", pool("old", 2, 8, 8, "A100"), pool("new", 3, 8, 8, "H100", minNodes=1), cpu=24, gpus=24, used={GPU: 6}
    )
    status = json.loads(
        moorage("status", mixed, job(replicas=6, gpus=1, model="H100", targets={"a": 6}), "-o", "json").out
    )
    assert [(each["name"], each["nodes"], each["obtainable"]) for each in status["pools"]] == [
        ("old", 2, 0),
        ("new", 1, 16),
    ]


def test_explain_advises_a_higher_ceiling(moorage):
    result = moorage("explain", CLOUD, workload(replicas=41), "web-deployment")
    assert ("Let the pool general on cloud have 2 more nodes." in result.out, "models" in result.out) == (True, False)
