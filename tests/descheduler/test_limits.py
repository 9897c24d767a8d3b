"""What all strategies share: limits, exclusions, dry runs and guarded writes."""

import pytest

from moorage.kube.errors import ApiError, TransportError
from tests.descheduler.karmada import placed, report
from tests.descheduler.world import World, cluster, only
from tests.support.objects import weights


def stuck_world(*flags, names=("web",), config=None):
    stuck = (placed(name, targets={"east": 4, "west": 5}, ready={"east": 1}) for name in names)
    world = World(cluster("east"), cluster("west"), *stuck, flags=flags, config=config)
    world.stuck = {"east": 3}
    return world


def lopsided_world(names, *flags, **limits):
    lopsided = (placed(name, targets={"west": 2}, strategy="StaticWeight", placement=weights(east=1)) for name in names)
    return World(cluster("east"), cluster("west"), *lopsided, config=only("Rebalance", limits=limits), flags=flags)


async def put_back(world, name="web"):
    """As a scheduler without estimators does."""
    world.change(name, {"spec": {"clusters": [{"name": "east", "replicas": 4}, {"name": "west", "replicas": 5}]}})
    await world.schedule()


def moved(world):
    return [name for name, _ in world.writes]


def raising(error):
    def fail():
        raise error

    return fail


async def test_a_binding_cools_down_after_a_move():
    world = stuck_world()
    await world.round()
    world.usable["east"] = 0
    await world.schedule()
    world.report(report("east", 1), report("west", 8, 6))
    world.stuck = {"west": 2}
    world.wait(299)
    assert await world.round() == {"CoolingDown": 1}
    world.wait(1)
    await world.round()
    assert world.targets() == {"east": 1, "west": 6}


async def test_a_binding_that_keeps_coming_back_waits_twice_as_long_each_time():
    world, minutes = stuck_world(), []
    for minute in range(0, 160, 5):
        if not await world.round():
            minutes.append(minute)
        await put_back(world)
        world.wait(300)
    assert minutes == [0, 10, 30, 70, 150]


async def test_a_full_round_starves_no_one():
    world = stuck_world("--max-per-round=2", "--cool-down=0", names="abc")
    assert await world.round() == {"RoundFull": 1}
    for name in "ab":
        await put_back(world, name)
    await world.round()
    assert moved(world) == ["a", "b", "c", "a"]


async def test_only_so_many_workloads_move_at_once():
    world = lopsided_world("abc", maxMoving=2)
    assert await world.round() == {"TooManyMoving": 1}
    await world.schedule()
    assert await world.round() == {"TooManyMoving": 1, "Unsettled": 2}
    assert world.metric("moving_bindings") == 2
    for _ in range(3):
        await world.react()
    await world.round()
    assert list(dict.fromkeys(moved(world))) == ["a", "b", "c"]


async def test_a_workload_that_was_just_scheduled_is_not_moved_yet():
    binding = placed(targets={"west": 1}, replicas=2, strategy="StaticWeight", placement=weights(east=9, west=1))
    world = World(cluster("west"), binding, config=only("Rebalance"))
    for _ in range(2):
        await world.react()
    world.add(cluster("east"))
    assert await world.tick(299) == {"CoolingDown": 1}
    await world.tick(1)
    assert world.targets() == {"east": 2}


@pytest.mark.parametrize(
    ("exclude", "expected"),
    [
        ({"namespaces": ["default"]}, []),
        ({"namespaces": ["def*"]}, []),
        ({"namespaces": ["shop"]}, ["api", "web"]),
        ({"workloads": [{"name": "web"}]}, ["api"]),
        ({"workloads": [{"namespace": "default", "name": "a*", "kind": "Deployment"}]}, ["web"]),
        ({"workloads": [{"namespace": "shop", "name": "web"}, {"name": "api", "kind": "Job"}]}, ["api", "web"]),
    ],
)
async def test_namespaces_and_workloads_can_be_excluded(exclude, expected):
    world = stuck_world(names=("api", "web"), config={"exclude": exclude})
    await world.round()
    assert moved(world) == expected
    assert world.metric("held_total", reason="Excluded") == 2 - len(expected)


async def test_a_dry_run_counts_at_the_real_pace_and_writes_nothing():
    world = lopsided_world("abc", "--dry-run", maxMoving=2)
    assert await world.round() == {"TooManyMoving": 1}
    assert await world.round() == {"CoolingDown": 2}
    assert (world.metric("moves_total", result="dry_run"), world.writes, world.events) == (3, [], [])


async def test_replicas_that_became_ready_unseen_are_not_taken():
    world = stuck_world()
    world.change("web", {"status": {"aggregatedStatus": [report("east", 4), report("west", 5)]}}, watched=False)
    assert (await world.round(), world.writes) == ({"Changed": 1}, [])


async def test_a_change_between_the_read_and_the_write_stops_the_write():
    world = stuck_world()
    world.before_write = lambda: world.change("web", {"spec": {"suspension": {"scheduling": True}}})
    assert (await world.round(), world.writes) == ({"Changed": 1}, [])


async def test_a_change_that_does_not_matter_only_repeats_the_write():
    world = stuck_world()
    world.before_write = lambda: world.change("web", {"metadata": {"finalizers": ["example.com/keep"]}})
    await world.round()
    assert world.targets() == {"east": 1, "west": 5}


async def test_a_refused_write_is_told_and_takes_nobodys_turn():
    world = stuck_world("--max-per-round=1", names="ab")
    world.before_write = raising(ApiError(403, "Forbidden", "the webhook says no"))
    await world.round()
    assert world.metric("moves_total", result="error") == 2
    assert ("Deployment", "DescheduleBindingFailed", "the webhook says no") in world.events
    world.before_write = None
    await world.round()
    assert moved(world) == ["a"]


@pytest.mark.parametrize("error", [TransportError("timed out", maybe_applied=True), ApiError(504)])
async def test_a_write_that_may_have_been_applied_counts_against_the_limits(error):
    world = lopsided_world("ab", maxMoving=1)
    world.before_write = raising(error)
    assert await world.round() == {"TooManyMoving": 1}
    world.before_write = None
    world.wait(301)
    await world.round()
    assert moved(world) == ["b"]
