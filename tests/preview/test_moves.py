"""Safe moves in `plan` and `explain`."""

import json

import pytest

from tests.descheduler.karmada import placed as placed_binding
from tests.descheduler.world import cluster
from tests.moves.test_safe_moves import A, half_way, world_in_a
from tests.support.workloads import workload_of
from tests.support.world import simulated

SAFE = "--plugins=*,SafeMoves"
FLEET = [cluster("a"), cluster("b")]


def edited(to="b", **options):
    edit = {"spec": {"placement": {"clusterAffinity": {"clusterNames": [to]}}}}
    return placed_binding(targets={"a": 4}, placement=A, patch=edit, **options)


@pytest.mark.parametrize("output", ["table", "markdown", "html"])
def test_a_move_is_shown_by_where_it_ends_and_how_it_gets_there(moorage, placed, output):
    assert placed(SAFE, *FLEET, edited()) == {"web": {"b": 4}}
    assert "keeping its ready replicas, with a surge of 1." in moorage("plan", SAFE, "-o", output, *FLEET, edited()).out
    assert "surge" not in moorage("plan", "--preset=karmada", "-o", output, *FLEET, edited()).out


def test_a_workload_that_would_not_be_surged_is_pointed_out(moorage):
    stateful = edited(kind="StatefulSet")
    assert (
        "moved at once, as Karmada would move it" in moorage("plan", SAFE, *FLEET, stateful, workload_of(stateful)).out
    )


def test_an_edit_that_fits_nowhere_fails_the_plan_and_keeps_the_replicas(moorage):
    result = moorage("plan", SAFE, *FLEET, edited("nowhere"))
    assert (result.status, "no longer fits, and stays on a" in result.out) == (1, True)


@simulated
async def under_way():
    return (await half_way()).stored()


@simulated
async def waiting_for_quota():
    world = world_in_a()
    world.quota = 4
    world.send("b")
    await world.run(2)
    return world.stored()


def test_a_move_under_way_is_followed_to_its_end_however_old_the_snapshot(moorage):
    binding = under_way()
    stored = json.loads(binding["metadata"]["annotations"]["moorage/move"]) | {"since": "2020-01-01T00:00:00Z"}
    binding["metadata"]["annotations"]["moorage/move"] = json.dumps(stored)
    (after,) = json.loads(moorage("plan", "-o", "json", *FLEET, binding).out)["items"]
    assert after["spec"]["clusters"] == [{"name": "b", "replicas": 4}]
    assert "moorage/move" not in after["metadata"]["annotations"]


def test_explain_says_what_a_move_waits_for(moorage):
    result = moorage("explain", "deployment/web", "-o", "json", *FLEET, waiting_for_quota())
    assert "For now it waits, as no quota for the surge" in json.loads(result.out)["move"]
