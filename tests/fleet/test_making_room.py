"""Free GPUs that are split over clusters are joined by safe moves, before anything is evicted."""

from tests.sharing.objects import AT_ONCE, config, service, workload
from tests.sharing.world import World
from tests.support.world import simulated


async def split(preemption=AT_ONCE, priority=0, **options):
    """Each of two clusters has 4 of its 8 GPUs free, and a Job wants 8 in one."""
    world = World({"a": 8, "b": 8}, config(preemption=preemption))
    world.submit(service("web", 4, priority, on="a", **options))
    world.submit(workload("other", 4, 9, on="b"))
    await world.wait(5)
    world.submit(workload("train", 8, 5))
    return world


@simulated
async def test_a_service_moves_without_a_dip_and_nothing_is_evicted():
    world = await split()
    for _ in range(120):
        await world.wait(0.5)
        assert sum(world.ready().values()) >= 4

    assert (world.targets("train"), world.targets(), world.evictions) == ({"a": 8}, {"b": 4}, [])
    assert not world.binding("train").annotations.keys() & {"moorage/claim"}
    assert not world.binding().annotations.keys() & {"moorage/move", "moorage/move-request"}


@simulated
async def test_the_room_that_a_move_frees_is_kept_for_the_one_that_waits():
    world = await split()
    for n in range(20):
        await world.wait(1)
        world.submit(workload(f"small-{n}", 1))
    await world.wait(60)

    assert (world.targets("train"), world.evictions) == ({"a": 8}, [])


@simulated
async def test_it_can_be_turned_off():
    world = await split(AT_ONCE | {"moveFirst": False})
    await world.wait(60)

    assert (world.targets("train"), world.evictions) == ({"a": 8}, ["web"])


@simulated
async def test_a_service_that_may_go_nowhere_else_is_evicted_as_before():
    world = await split(placement={"clusterAffinity": {"clusterNames": ["a"]}})
    await world.wait(60)

    assert (world.targets("train"), world.evictions) == ({"a": 8}, ["web"])


@simulated
async def test_one_that_asks_to_stay_is_not_moved():
    world = await split(priority=9, annotations={"moorage/stay": "true"})
    await world.wait(60)

    assert (world.targets("train"), world.history["web"]) == ({}, [{"a": 4}])


@simulated
async def test_when_the_new_replicas_never_get_ready_it_comes_to_eviction():
    world = await split()
    world.timing.start = lambda: 1e6
    await world.wait(1500)

    assert (world.targets("train"), world.evictions) == ({"a": 8}, ["web"])
