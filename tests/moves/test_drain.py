"""The Drain strategy, and what `moorage drain` makes of the bindings."""

import pytest

from moorage.descheduler import notes
from moorage.drain import rehearsal, standing
from tests.descheduler.karmada import placed
from tests.descheduler.world import World, cluster, only
from tests.moves.simulation import DRAIN, Simulation
from tests.moves.test_safe_moves import STRATEGIES, A, ends_in
from tests.support.objects import terms
from tests.support.world import simulated

ONE_OF_TWO = {"placement": terms(first=["a"], second=["b"]), "term": "first"}


def draining_a(*objects, **options):
    world = Simulation(*map(cluster, "abc"), *objects, **({"strategies": ["Drain"]} | options))
    world.taint("a", DRAIN)
    return world


def plain(name, kind="ConfigMap", on="a", **options):
    return placed(name, kind=kind, targets=dict.fromkeys(on, 0), requests=None, reports=[], **options)


def job(name, *conditions):
    status = {"conditions": [{"type": each, "status": "True"} for each in conditions]}
    return placed(
        name, kind="Job", targets={"a": 1}, reports=[{"clusterName": "a", "health": "Healthy", "status": status}]
    )


def stage(world, name="web"):
    found = standing.of(world.binding(name), "a", world.descheduler.mirror.decider.check)
    return found and (found.stage.name, found.reason)


@pytest.mark.parametrize("strategy", STRATEGIES)
@simulated
async def test_every_strategy_leaves_without_a_dip(strategy):
    world = draining_a(placed(targets={"a": 4}, strategy=strategy, **ONE_OF_TWO))
    await ends_in(world, {"b": 4}, 4)
    assert (stage(world), world.tasks(), world.binding().observed_term) == (None, {}, "second")


@simulated
async def test_a_copy_of_what_runs_everywhere_goes_and_comes_back_afterwards():
    world = draining_a(placed(targets=dict.fromkeys("abc", 2), replicas=2, strategy="Duplicated"))
    await ends_in(world, {"b": 2, "c": 2}, 4)
    world.taint("a")
    await ends_in(world, dict.fromkeys("abc", 2), 4)


@pytest.mark.parametrize(
    "b",
    [cluster("b", 2, allocated={"cpu": 2}), cluster("b", taints=["other:NoSchedule"])],
    ids=["full", "cordoned"],
)
@simulated
async def test_a_target_that_can_take_no_more_keeps_what_it_has(b):
    world = draining_a(b, placed(targets=dict.fromkeys("abc", 2), strategy="StaticWeight"))
    await ends_in(world, {"b": 2, "c": 4}, 6)


@simulated
async def test_the_next_workload_goes_as_soon_as_one_has_arrived():
    names = [f"w{number}" for number in range(6)]
    world = draining_a(*(placed(name, targets={"a": 1}) for name in names), limits={"maxMoving": 2})
    most = 0
    for _ in range(30):
        await world.run(1)
        most = max(most, sum(len(world.targets(name)) > 1 for name in names))
    assert (most, [name for name in names if stage(world, name)]) == (2, [])


@simulated
async def test_a_move_that_waits_for_quota_holds_up_no_other():
    world = draining_a(placed("api", targets={"a": 1}), placed(targets={"a": 1}), limits={"maxMoving": 1})
    world.quota = 2
    await world.run(5)
    assert world.requests == ["api", "web"]


@pytest.mark.parametrize(
    "options", [{"kind": "StatefulSet"}, {"patch": {"spec": {"failover": {"cluster": {"purgeMode": "Directly"}}}}}]
)
@simulated
async def test_what_must_not_run_twice_stops_before_it_starts_once_its_owner_accepts_that(options):
    world = draining_a(placed(targets={"a": 2}, **ONE_OF_TWO, **options)).describe()
    await world.run(20)
    assert (world.history["web"], stage(world)) == ([{"a": 2}], ("LEFT", "WouldLose"))
    world.describe(may_lose="availability")
    world.lag = (1, 6)
    for _ in range(40):
        await world.run(1)
        assert sum(bool(each.pods) for each in world.copies().values()) <= 1
    assert (world.ready(), world.tasks(), len(world.told("MoveNotSurged"))) == ({"b": 2}, {}, 1)


@simulated
async def test_a_stateful_set_can_be_opted_in():
    config = {"strategies": [{"name": "Drain", "additionalKinds": ["StatefulSet"]}]}
    await ends_in(
        draining_a(placed(targets={"a": 2}, kind="StatefulSet", **ONE_OF_TWO), config=config).describe(), {"b": 2}, 2
    )


@simulated
async def test_objects_without_replicas_arrive_first_and_leave_last():
    objects = (
        plain("one", **ONE_OF_TWO),
        plain("all", on="abc"),
        plain("role", kind="ClusterRole", namespace="", on="abc"),
    )
    world = draining_a(placed(targets={"a": 4}, **ONE_OF_TWO), *objects)
    await world.run(2)
    assert world.targets("one").keys() == {"a", "b"}
    while "a" in world.targets():
        assert all("a" in world.targets(name) for name in ("one", "all", "role"))
        await world.run(1)
    await world.run(15)
    assert [sorted(world.targets(name)) for name in ("one", "all", "role")] == [["b"], ["b", "c"], ["b", "c"]]


HELD = [
    (placed(targets={"a": 2}, placement=A), ("LEFT", "NamedByPolicy")),
    (placed(targets={"a": 2}, requests={"cpu": 101}), ("LEFT", "NowhereToGo")),
    (placed(targets={"a": 2}, namespace="payments"), ("LEFT", "Excluded")),
    (placed(targets={"a": 2}, placement={"clusterTolerations": [{"operator": "Exists"}]}), ("LEFT", "Excluded")),
    (placed(targets={"a": 2}, patch={"spec": {"preserveResourcesOnDeletion": True}}), ("LEFT", "Excluded")),
    (placed(targets={"a": 2}, patch={"spec": {"suspension": {"dispatching": True}}}), ("LEFT", "Suspended")),
    (placed(targets={"a": 2}, scheduler_name="other"), ("LEFT", "OtherScheduler")),
    (
        placed(targets={"a": 2}, patch={"spec": {"failover": {"cluster": {"statePreservation": {"rules": []}}}}}),
        ("LEFT", "CannotOverlap"),
    ),
    (job("web"), ("JOB", "JobRunning")),
    (job("web", "Complete"), ("STAYS", "")),
    (job("web", "Failed"), ("STAYS", "")),
    (plain("web", kind="Namespace", namespace="", on="abc"), ("STAYS", "")),
]


@pytest.mark.parametrize(("binding", "expected"), HELD)
@simulated
async def test_what_stays_is_listed_with_its_reason_as_the_dry_run_foretold(binding, expected):
    world = draining_a(binding, config=only("Drain", exclude={"namespaces": ["payments"]}))
    world.taint("a")
    (foretold,) = await rehearsal.rehearse(world.descheduler.mirror.decider, "a", world.configured.file)
    world.taint("a", DRAIN)
    await world.run(3)
    assert stage(world) == (foretold.stage.name, foretold.reason) == expected
    assert (world.requests, len(world.history["web"])) == ([], 1)

    world.taint("a")
    await world.run(2)
    assert notes.ANNOTATION not in world.binding().annotations


@simulated
async def test_lifting_the_taint_calls_off_a_move():
    world = draining_a(placed(targets={"a": 4}, **ONE_OF_TWO))
    await world.run(60, until=lambda: world.targets() == {"a": 2, "b": 3})
    world.taint("a")
    await ends_in(world, {"a": 4}, 4)


@simulated
async def test_after_giving_up_it_says_so_and_later_tries_another_cluster():
    world = draining_a(
        cluster("b", 200), placed(targets={"a": 2}, strategy="Aggregated"), limits={"moveDeadline": "20s"}
    )
    world.set_broken("b")
    await world.run(60, until=lambda: stage(world) == ("LEFT", "GivenUp"))
    await ends_in(world, {"c": 2}, 2)


async def test_beside_a_scheduler_that_makes_no_moves_it_says_so():
    world = World(cluster("a", taints=["moorage/drain"]), cluster("b"), placed(targets={"a": 2}), config=only("Drain"))
    for _ in range(3):
        world.wait(10)
        await world._draining.run_once()
        await world.schedule()
    note = notes.of(world._decoded("web"))
    assert (note.reason, world.requests, world.targets()) == ("OtherScheduler", ["web"], {"a": 2})
