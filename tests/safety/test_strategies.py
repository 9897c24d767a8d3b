"""The descheduler loses nothing that has not been accepted, under either preset."""

import pytest

from moorage.api.losses import Loss
from moorage.drain import rehearsal
from tests.descheduler.karmada import placed
from tests.descheduler.test_rebalance import recovered_world
from tests.descheduler.test_unschedulable_replicas import stuck_world
from tests.descheduler.world import World, cluster, only
from tests.moves.simulation import DRAIN, Simulation
from tests.moves.test_drain import ONE_OF_TWO, draining_a, plain, stage
from tests.safety.test_decisions import ACTIVE, CUSTOM
from tests.support.objects import terms
from tests.support.workloads import CLAIM, RETAINED, serving
from tests.support.world import simulated

PRESETS = pytest.mark.parametrize("flags", [(), ("--preset=karmada",)])


def custom(kind):
    return plain("web", kind=kind, patch={"spec": {"resource": {"apiVersion": CUSTOM[kind]}}}, **ONE_OF_TWO)


@PRESETS
@pytest.mark.parametrize(
    ("binding", "workload", "loss", "standing"),
    [
        (placed(targets={"a": 2}, **ONE_OF_TWO), {"pod": CLAIM}, "volumes", "LEFT"),
        (placed(targets={"a": 0}, **ONE_OF_TWO), {"pod": CLAIM}, "volumes", "LEFT"),
        (placed(targets={"a": 2}, **ONE_OF_TWO), {"labels": RETAINED}, "availability", "LEFT"),
        (placed(targets={"a": 2}, kind="Job", **ONE_OF_TWO), {}, "running-work", "JOB"),
        (placed(targets={"a": 1}, kind="Pod", **ONE_OF_TWO), {}, "running-work", "LEFT"),
        (
            placed(targets={"a": 0}, kind="CronJob", requests=None, reports=ACTIVE, **ONE_OF_TWO),
            {},
            "running-work",
            "JOB",
        ),
        (custom("Database"), {}, "contents", "LEFT"),
        (custom("Rollout"), {}, "availability", "LEFT"),
        (plain("web", kind="Namespace", namespace="", **ONE_OF_TWO), {}, "contents", "STAYS"),
    ],
)
@simulated
async def test_a_drain_leaves_it_and_says_so_until_it_is_given_leave(binding, workload, loss, standing, flags):
    world = draining_a(binding, flags=flags).describe(**workload)
    for kind in ("Database", "Rollout"):
        world.add(serving(world.stored("b"), CUSTOM[kind], kind))
    (foretold,) = await rehearsal.rehearse(world.descheduler.mirror.decider, "a", world.configured.file)
    await world.run(20)
    assert (list(world.targets()), len(world.history["web"]), stage(world)[0]) == (["a"], 1, standing)
    assert (foretold.stage.name, f"add {loss} to" in foretold.detail) == (standing, True)

    (foretold,) = await rehearsal.rehearse(
        world.descheduler.mirror.decider, "a", world.configured.file, frozenset({Loss(loss)})
    )
    assert (foretold.stage.name, f"It loses {loss} in a" in foretold.detail) == ("MOVING", True)
    world.change("a", {"metadata": {"annotations": {"moorage/may-lose": loss}}})
    await world.run(40, until=lambda: "a" not in world.targets())


@simulated
async def test_leave_that_is_withdrawn_midway_keeps_both_targets_and_the_ready_replicas():
    world = draining_a(placed(targets={"a": 8}, **ONE_OF_TWO)).describe(pod=CLAIM, may_lose="volumes")
    await world.run(30, until=lambda: world.targets()["a"] < 8)
    world.describe(pod=CLAIM)
    await world.run(60)
    assert (world.targets(), world.lowest["web"]) == ({"a": 8, "b": 0}, 8)


@PRESETS
@simulated
async def test_a_taint_that_lifts_brings_no_volume_back(flags):
    binding = placed(targets={"b": 2}, placement=terms(first=["a"], second=["b"]), term="second")
    world = Simulation(*map(cluster, "ab"), binding, strategies=["Rebalance"], flags=flags).describe(pod=CLAIM)
    await world.react()
    assert (world.held(), world.requests) == ({"WouldLose": 1}, [])


async def test_stuck_replicas_are_not_started_on_empty_volumes():
    world = stuck_world().describe(pod=CLAIM)
    assert (await world.round(), world.writes) == ({"WouldLose": 1}, [])


async def test_a_handover_is_not_made_where_other_figures_of_room_would_empty_a_cluster():
    """By the summaries all fits in the first term. The scheduler's estimators may send all of it to the second."""
    placement = terms(first=["east", "north"], second=["south"])
    binding = placed(targets={"east": 2, "west": 2}, placement=placement, term="first")
    world = World(*map(cluster, ("east", "west", "north", "south")), binding, config=only("ViolatedAffinity"))
    assert (await world.round(), world.writes) == ({"OtherScheduler": 1}, [])


async def test_a_handover_asks_for_no_fresh_division_of_the_replicas_that_stay():
    world = recovered_world(east=cluster("east", 500), targets={"east": 2, "west": 2}, strategy="Aggregated")
    await world.round()
    assert [sorted(spec) for _, spec in world.writes] == [["clusters", "gracefulEvictionTasks"]]


@simulated
async def test_what_only_waits_for_the_next_round_is_not_listed_as_left():
    settings = [plain(f"settings{number}", on="ab") for number in range(3)]
    world = Simulation(
        *map(cluster, "ab"),
        placed(targets={"a": 1}),
        *settings,
        strategies=["Drain"],
        limits={"maxPerRound": 2},
        flags=["--descheduling-interval=1h"],
    )
    world.taint("a", DRAIN)
    await world.run(40)
    assert [stage(world, f"settings{number}") for number in range(3)] == [None, ("QUEUED", ""), ("QUEUED", "")]
