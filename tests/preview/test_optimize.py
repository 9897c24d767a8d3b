"""`moorage plan --optimize`."""

import pytest

from moorage import testing
from tests.fleet.objects import service
from tests.sharing.objects import GPU, workload


def cluster(name, used=0, cpu=40, price=None, **options):
    labels = {"moorage/price": str(price)} if price else None
    return testing.cluster(name, allocatable={"cpu": cpu}, allocated={"cpu": used}, labels=labels, **options)


CROWDED = [cluster("a", 32, price=1), cluster("b", price=3), *(service(f"w{n}", 4, on="a") for n in range(8))]


def moved(plan):
    return sum(max(0, n - each["after"].get(name, 0)) for each in plan["moves"] for name, n in each["before"].items())


@pytest.mark.parametrize(("most", "replicas", "peak"), [("100%", 16, 0.4), ("25%", 8, 0.6), ("3", 3, 0.725)])
def test_levelling_goes_as_far_as_the_budget(summary, most, replicas, peak):
    found = summary("--optimize=level", f"--max-moved={most}", *CROWDED).optimization

    assert (moved(found), found["before"]["peakLoad"]) == (replicas, 0.8)
    assert found["after"]["peakLoad"] == pytest.approx(peak)
    assert found["after"]["cost"] == found["before"]["cost"] + 2 * replicas


def test_a_later_goal_undoes_no_earlier_one(summary):
    assert moved(summary("--optimize=cost,level", "--max-moved=100%", *CROWDED).optimization) == 0
    assert summary("--optimize=level,cost", "--max-moved=100%", *CROWDED).more_cores == {"a": -16, "b": 16}


def test_cost_fills_the_cheaper_cluster_to_the_load_that_is_allowed(summary):
    objects = [cluster("a", 32, price=3), cluster("b", price=1), *CROWDED[2:]]

    assert summary("--optimize=cost", "--max-moved=100%", "--max-load=50%", *objects).more_cores["b"] == 20


def test_a_small_gain_moves_nothing(summary):
    objects = [cluster("a", 20), cluster("b", 17), service("web", 20, on="a")]

    assert summary("--optimize=level", "--max-moved=100%", *objects).optimization["moves"] == []


def test_what_does_not_use_the_fullest_resource_is_not_moved_for_it(summary):
    full = testing.cluster("a", allocatable={"cpu": 40, GPU: 8}, allocated={"cpu": 28, GPU: 6})
    objects = [full, cluster("b"), service("web", 28, on="a"), workload("train", 6, on="a")]

    assert summary("--optimize=level", "--max-moved=100%", *objects).optimization["moves"] == []


def test_what_the_plan_has_just_placed_can_move(summary):
    objects = [cluster("a"), cluster("b"), service("first", 16), service("picky", 16, only="a")]

    assert summary("--optimize=level", "--max-moved=100%", *objects).bindings["first"]["after"] == {"b": 16}


def test_survive_shows_the_margins_before_and_after(summary):
    clusters = [cluster("a", 16, 20, region="east"), cluster("b", 12, 20, region="west")]
    clusters += [cluster(name, 0, 60, region=name) for name in ("north", "south")]
    objects = [*clusters, service("db", 16, on="a", only="ab"), service("web", 12, on="b")]

    found = summary("--optimize=survive", "--max-moved=100%", *objects).optimization

    assert found["before"]["margins"]["region=east"] < 0 <= min(found["after"]["margins"].values())
    assert moved(found) == 8


def test_levelling_after_survive_does_not_fill_the_room_that_a_failover_needs(summary):
    clusters = [cluster("a", 16, 20, region="east"), cluster("b", 0, 20, region="west")]
    clusters += [cluster(name, 20, 40, region=name) for name in ("north", "south", "far")]
    services = [service(name, 20, on=name, only=["b", "north", "south", "far"]) for name in ("north", "south", "far")]
    objects = [*clusters, *services, service("db", 16, on="a", only="ab", annotations={"moorage/stay": "true"})]

    alone, after = (summary(f"--optimize={it}", "--max-moved=100%", *objects) for it in ("level", "survive,level"))

    assert alone.optimization["after"]["margins"]["region=east"] < 0
    assert after.optimization["after"]["margins"]["region=east"] >= 0


def test_the_report_has_a_picture(moorage):
    page = moorage("plan", "--optimize=level", "--max-moved=100%", "-o", "html", *CROWDED).out

    assert "<svg" in page
    assert "a is 80% full, and b 0%" in page


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        (["--optimize=levle"], 'not "levle"'),
        (["--optimize=cost,cost"], "at most once"),
        (["--optimize=level", "--max-moved=0"], "--max-moved: write a number"),
        (["--optimize=level", "--max-load=0.9"], "--max-load: write a whole percentage"),
        (["--max-moved=5"], "need --optimize"),
        (["--protect-priority=5"], "survive"),
    ],
)
def test_a_bad_flag_is_named(moorage, flags, error):
    result = moorage("plan", *flags, *CROWDED)

    assert (result.status, error in result.err) == (2, True), result.err
