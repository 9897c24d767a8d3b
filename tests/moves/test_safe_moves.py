"""Decisions under the SafeMoves plugin, from the edit to the last step."""

import pytest

from moorage import MoveRules, Plugin, Unschedulable, testing
from tests.descheduler.karmada import placed, report
from tests.descheduler.world import cluster
from tests.moves.simulation import DOWN, Simulation
from tests.support.objects import terms, weights
from tests.support.workloads import serving
from tests.support.world import simulated

A = {"clusterAffinity": {"clusterNames": ["a"]}}
STRATEGIES = ["Duplicated", "StaticWeight", "DynamicWeight", "Aggregated"]
ROLLOUT = {"spec": {"resource": {"apiVersion": "argoproj.io/v1alpha1"}}}
UNSAFE = "--plugins=*,-SafeMoves"


def world_in_a(*more, replicas=4, rules=None, plugins=(), **options):
    options = {"targets": {"a": replicas}, "placement": A, "strategy": "StaticWeight"} | options
    clusters = map(cluster, "abc")
    return Simulation(*clusters, placed(**options), *more, args={"SafeMoves": rules or {}}, plugins=plugins)


async def half_way(**options):
    world = world_in_a(**options)
    world.send("b")
    await world.run(60, until=lambda: world.targets() == {"a": 2, "b": 3})
    return world


async def ends_in(world, targets, lowest):
    await world.run(200, until=lambda: world.ready() == world.targets() == targets)
    await world.run(15)
    assert (world.targets(), world.lowest["web"]) == (targets, lowest)


@simulated
async def test_without_the_plugin_an_edit_leaves_no_ready_replica():
    world = Simulation(cluster("a"), cluster("b"), placed(targets={"a": 4}, placement=A), flags=[UNSAFE])
    world.send("b")
    await ends_in(world, {"b": 4}, 0)


@pytest.mark.parametrize("strategy", STRATEGIES)
@simulated
async def test_an_edit_adds_waits_and_takes_away(strategy):
    world = world_in_a(strategy=strategy, rules={"maxSurge": 2})
    world.send("b")
    await ends_in(world, {"b": 4}, 4)
    assert world.history["web"] == [{"a": 4}, {"a": 4, "b": 2}, {"a": 2, "b": 4}, {"b": 4}]
    assert (world.move(), world.reason()) == (None, "Success")
    assert world.told("MoveStarted") == ["Moving from a=4 to b=4 for SafeMoves: its placement is new or has changed"]
    assert world.metric("moorage_move_ends_total", cause="SafeMoves", result="finished") == 1


@pytest.mark.parametrize(("surge", "peak"), [("25%", 13), ("1%", 11), ("100%", 20), (4, 14), (99, 20)])
@simulated
async def test_the_surge_is_a_count_or_a_percentage(surge, peak):
    world = world_in_a(replicas=10, rules={"maxSurge": surge})
    world.send("b")
    await ends_in(world, {"b": 10}, 10)
    assert max(sum(each.values()) for each in world.history["web"]) == peak


@simulated
async def test_changed_weights_move_safely():
    world = world_in_a(targets={"a": 4, "b": 4}, placement=weights(a=1, b=1))
    world.edit(**weights(a=1, b=3))
    await ends_in(world, {"a": 2, "b": 6}, 8)


@simulated
async def test_a_lost_label_moves_a_duplicated_workload_safely():
    placement = {"clusterAffinity": {"labelSelector": {"matchLabels": {"use": "yes"}}}}
    world = world_in_a(strategy="Duplicated", placement=placement)
    world.change("b", {"metadata": {"labels": {"use": "yes"}}})
    await ends_in(world, {"b": 4}, 4)


@simulated
async def test_a_rebalancers_move_names_the_new_term_only_on_arrival():
    world = world_in_a(placement=terms(first=["b"], second=["a"]), term="second")
    await world.reschedule()
    await world.run(3)
    assert (world.binding().observed_term, world.binding().is_fresh) == ("second", False)
    await ends_in(world, {"b": 4}, 4)
    assert (world.binding().observed_term, world.move()) == ("first", None)


@simulated
async def test_a_scale_up_that_changes_cluster_keeps_what_ran():
    full = cluster("a", 4, allocated={"cpu": 4})
    world = world_in_a(full, placement={}, strategy="Aggregated", max_clusters=1)
    world.scale(6)
    await ends_in(world, {"b": 6}, 4)


@pytest.mark.parametrize(("replicas", "lowest"), [(8, 4), (2, 2), (1, 1)])
@pytest.mark.parametrize("strategy", STRATEGIES)
@simulated
async def test_scaling_midway_is_not_held_up(strategy, replicas, lowest):
    world = await half_way(strategy=strategy)
    world.scale(replicas)
    await world.run(1)
    assert replicas <= sum(world.targets().values()) <= replicas + 2
    await ends_in(world, {"b": replicas}, lowest)


@simulated
async def test_scaling_to_nothing_ends_the_move():
    world = await half_way()
    world.scale(0)
    await world.run(1)
    assert (world.targets(), world.move()) == ({}, None)


@pytest.mark.parametrize("where", ["a", "c"], ids=["a revert", "a second edit"])
@simulated
async def test_an_edit_midway_sets_a_new_goal(where):
    world = await half_way()
    world.send(where)
    await ends_in(world, {where: 4}, 4)


@simulated
async def test_a_revert_before_anything_was_replaced_only_drops_the_surge():
    world = world_in_a(strategy="DynamicWeight", placement={"clusterAffinity": {"clusterNames": ["a", "b"]}})
    world.send("b")
    await world.run(1)
    world.send("a", "b")
    await world.run(20)
    assert world.history["web"] == [{"a": 4}, {"a": 4, "b": 1}, {"a": 4}]


@simulated
async def test_the_failover_of_the_source_waits_for_nothing():
    world = await half_way(replicas=4)
    world.taint("a", DOWN)
    await world.run(1)
    assert (world.targets(), world.move()) == ({"b": 4}, None)


@simulated
async def test_when_the_only_destination_fails_the_source_is_restored_until_it_recovers():
    world = await half_way()
    world.taint("b", DOWN)
    await world.run(1)
    assert (world.targets(), world.move().state, world.reason()) == ({"a": 4}, "Blocked", "NoClusterFit")
    world.taint("b")
    await world.run(900, until=lambda: world.ready() == {"b": 4})
    assert world.reason() == "Success"


@simulated
async def test_another_destination_stands_in_for_one_that_is_not_ready():
    world = world_in_a(strategy="Aggregated")
    world.send("b", "c")
    await world.run(1)
    (first,) = world.targets().keys() - {"a"}
    world.set_up(first, False)
    await ends_in(world, dict.fromkeys({"b", "c"} - {first}, 4), 4)


@simulated
async def test_an_edit_that_fits_nowhere_deletes_nothing_and_still_scales_down():
    world = world_in_a()
    world.send("nowhere")
    await world.run(5)
    assert (world.targets(), world.reason(), world.metric("moorage_moves", state="blocked")) == (
        {"a": 4},
        "NoClusterFit",
        1,
    )
    world.scale(2)
    await world.run(1)
    assert world.targets() == {"a": 2}
    world.send("a")
    await world.run(2)
    assert (world.move(), world.reason()) == (None, "Success")


@simulated
async def test_a_scale_up_midway_is_kept_on_the_way_back():
    world = await half_way()
    world.scale(8)
    await world.run(60, until=lambda: sum(world.ready().values()) >= 8)
    world.lowest.clear()
    world.send("nowhere")
    await ends_in(world, {"a": 8}, 8)


@pytest.mark.parametrize("strategy", ["StaticWeight", "Duplicated"])
@simulated
async def test_a_placement_that_ignores_capacity_reaches_a_cluster_that_grows_for_it(strategy):
    world = world_in_a(cluster("b", 0), strategy=strategy)
    world.send("b")
    await world.run(30)
    world.members["b"].set_nodes([{"cpu": 100_000, "pods": 100}])
    await ends_in(world, {"b": 4}, 4)


@simulated
async def test_it_keeps_its_replicas_if_that_cluster_does_not_grow():
    world = world_in_a(cluster("b", 0))
    world.send("b")
    await world.run(1000)
    assert (world.targets(), world.lowest["web"]) == ({"a": 4}, 4)


@simulated
async def test_without_room_it_waits_and_says_why():
    world = world_in_a(strategy="DynamicWeight")
    world.send("b")
    await world.run(60, until=lambda: "b" in world.targets())
    world.add(cluster("b", 1))
    await world.run(400)
    assert world.told("MoveWaiting") == ["The move waits, as b has no room for the surge: short of cpu"]
    assert (world.metric("moorage_moves", state="waiting"), world.metric("moorage_moves_stalled")) == (1, 1)
    world.add(cluster("b"))
    await ends_in(world, {"b": 4}, 4)


@simulated
async def test_without_quota_it_waits_and_with_a_little_it_takes_smaller_steps():
    world = world_in_a(rules={"maxSurge": 4})
    world.quota = 4
    world.send("b")
    await world.run(10)
    assert (world.targets(), world.reason()) == ({"a": 4}, "Success")
    assert world.move().why.startswith("no quota for the surge: FederatedResourceQuota")
    world.quota = 5
    await ends_in(world, {"b": 4}, 4)


@simulated
async def test_after_the_deadline_it_returns_and_stays_until_it_is_asked_again():
    world = await half_way(rules={"deadline": "30s"})
    world.set_broken("b")
    await world.run(10)
    await world.run(100, until=lambda: world.reason() == "MoveGivenUp")
    await ends_in(world, {"a": 4}, 4)
    assert "no progress in 30s: 1 replica(s) in b are not ready yet" in world.told("MoveGivenUp")[0]

    world.scale(6)
    await ends_in(world, {"a": 6}, 4)
    world.set_broken("b", False)
    await world.reschedule()
    await ends_in(world, {"b": 6}, 4)
    assert world.reason() == "Success"


@simulated
async def test_it_gives_up_before_application_failover_would_evict_a_growing_copy():
    failover = {"spec": {"failover": {"application": {"decisionConditions": {"tolerationSeconds": 20}}}}}
    world = world_in_a(targets={"a": 4, "b": 4}, placement=weights(a=1, b=1), patch=failover)
    world.set_broken("b")
    world.edit(**weights(a=1, b=3))
    await world.run(60)
    assert (world.history["web"][1:], world.lowest["web"]) == ([{"a": 4, "b": 6}, {"a": 4, "b": 4}], 8)


@simulated
async def test_an_override_of_the_count_in_the_destination_is_named():
    world = world_in_a(replicas=8)
    order = world.members["b"].order
    world.members["b"].order = lambda binding, count: order(binding, count and 3)
    world.send("b")
    await world.run(700)
    assert (world.targets(), world.lowest["web"]) == ({"a": 8}, 8)
    assert "b runs 3 replica(s) and was given 2, as when an override sets the count" in world.message()


@simulated
async def test_a_report_from_before_an_outage_proves_nothing():
    world = world_in_a(rules={"maxSurge": "100%"}, reports=[report("a", 4), report("b", 4)])
    world.send("b")
    await world.react()
    assert (world.targets(), world.move().why) == ({"a": 4}, "b still reports replicas from before the move")
    await ends_in(world, {"b": 4}, 4)


@simulated
async def test_nor_does_it_when_a_scale_up_cannot_wait_for_it_to_go():
    world = world_in_a(replicas=2, reports=[report("a", 2), report("b", 2)])
    world.send("b")
    world.scale(4)
    await world.react()
    assert (world.targets(), world.move().proven) == ({"a": 2, "b": 2}, {"a": 2, "b": 0})


@simulated
async def test_a_copy_goes_only_once_the_copies_that_stay_are_ready():
    world = world_in_a(strategy="Duplicated", placement={"clusterAffinity": {"clusterNames": ["a", "b"]}})
    world.start_seconds = (20, 20)
    await world.run(5)
    world.send("b")
    await ends_in(world, {"b": 4}, 4)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"kind": "Job"}, "it is a job"),
        ({"kind": "StatefulSet"}, "it is a StatefulSet"),
        (
            {"patch": ROLLOUT, "kind": "Rollout", "reports": [{"clusterName": "a", "health": "Healthy"}]},
            "no readyReplicas",
        ),
        ({"patch": {"spec": {"failover": {"cluster": {"purgeMode": "Directly"}}}}}, "must not run twice"),
        ({"patch": {"spec": {"failover": {"application": {"purgeMode": "Immediately"}}}}}, "must not run twice"),
        ({"patch": {"spec": {"failover": {"cluster": {"statePreservation": {"rules": []}}}}}}, "statePreservation"),
    ],
)
@simulated
async def test_what_cannot_be_surged_moves_as_in_karmada_with_a_warning(options, why):
    world = world_in_a(**options).describe(may_lose="running-work")
    world.add(serving(cluster("b"), "argoproj.io/v1alpha1", "Rollout"))
    world.send("b")
    await world.react()
    assert (world.targets(), world.move()) == ({"b": 4}, None)
    assert why in world.told("MoveNotSurged")[0]


@simulated
async def test_a_stateful_set_can_be_opted_in():
    world = world_in_a(kind="StatefulSet", rules={"additionalKinds": ["StatefulSet.apps"]}).describe()
    world.send("b")
    await ends_in(world, {"b": 4}, 4)


@pytest.mark.parametrize("trouble", [{"ready": {"a": 0}}, {}], ids=["none is ready", "the cluster is down"])
@simulated
async def test_with_no_ready_replica_to_lose_it_moves_at_once(trouble):
    world = world_in_a(**trouble)
    world.set_up("a", bool(trouble))
    world.send("b")
    await world.react()
    assert world.history["web"] == [{"a": 4}, {"b": 4}]


@simulated
async def test_a_config_map_arrives_first_and_leaves_after_the_workload_of_its_policy():
    world = world_in_a(placed("settings", kind="ConfigMap", targets={"a": 0}, placement=A, requests=None))
    world.send("b", name="settings")
    await world.run(2)
    world.send("b")
    await world.run(5)
    assert world.targets("settings") == {"a": 0, "b": 0}
    await ends_in(world, {"b": 4}, 4)
    assert (world.targets("settings"), world.move("settings")) == ({"b": 0}, None)


@simulated
async def test_the_hooks_around_a_write_see_each_step_and_can_hold_it():
    class Freeze(Plugin):
        seen, is_on = [], False

        def pre_filter(self, cycle):
            cycle.state(self)["began"] = True

        def pre_bind(self, cycle, targets):
            if Freeze.is_on:
                raise Unschedulable("changes are frozen")
            Freeze.seen.append(cycle.state(self)["began"] and targets)

    world = await half_way(plugins=[Freeze])
    Freeze.is_on = True
    await world.run(30)
    assert (world.targets(), world.move().why) == ({"a": 2, "b": 3}, "Freeze: changes are frozen")
    Freeze.is_on = False
    await ends_in(world, {"b": 4}, 4)
    assert Freeze.seen == world.history["web"][1:]


@pytest.mark.parametrize("text", ["", "{", '{"apiVersion":"moorage/v9"}', "[" * 100_000])
@simulated
async def test_an_unreadable_move_is_begun_again_without_a_dip(text):
    world = await half_way()
    world.change("web", {"metadata": {"annotations": {"moorage/move": text}}})
    await ends_in(world, {"b": 4}, 4)
    assert "moorage/move" not in world.binding().annotations


@simulated
async def test_a_restore_that_brings_the_bindings_back_first_takes_no_target_away():
    world = await half_way()
    for name in "abc":
        world.api.delete(world.stored(name))
    before = world.targets()
    await world.run(30)
    assert world.targets() == before


@simulated
async def test_a_move_that_another_scheduler_has_overtaken_is_dropped():
    world = await half_way()
    world.change("web", {"spec": {"clusters": [{"name": "c", "replicas": 4}]}})
    world.change("web", {"status": {"schedulerObservedGeneration": world.binding().generation}})
    await world.react()
    assert (world.targets(), world.move()) == ({"c": 4}, None)


@pytest.mark.parametrize(
    ("args", "fault"),
    [
        ({"maxSurge": 0}, "maxSurge"),
        ({"maxSurge": "25"}, "maxSurge"),
        ({"maxSurge": "101%"}, "maxSurge"),
        ({"deadline": "0s"}, "deadline"),
        ({"deadline": "soon"}, "deadline"),
        ({"additionalKinds": ["apps/v1/StatefulSet"]}, "is not a kind"),
    ],
)
def test_bad_arguments_are_refused_at_the_start(args, fault):
    with pytest.raises(testing.ConfigurationError, match=fault):
        testing.Scheduler(flags=["--plugins=*,SafeMoves"], args={"SafeMoves": args})


def test_an_outside_plugin_can_ask_for_safe_moves():
    class SafeInShop(Plugin):
        def pre_filter(self, cycle):
            if cycle.binding.namespace == "shop":
                cycle.move_safely(MoveRules(max_surge=2))

    edit = {"spec": {"placement": {"clusterAffinity": {"clusterNames": ["b"]}}}}
    with testing.Scheduler(map(cluster, "ab"), plugins=[SafeInShop], flags=[UNSAFE]) as scheduler:
        outcomes = [
            scheduler.place(placed(namespace=each, targets={"a": 4}, placement=A, patch=edit))
            for each in ("shop", "lab")
        ]
    assert [each.targets for each in outcomes] == [{"a": 4, "b": 2}, {"b": 4}]


@pytest.mark.parametrize(("health", "left"), [("Healthy", 3), ("Unhealthy", 4), ("Unknown", 4)])
def test_a_ready_count_proves_nothing_unless_the_copy_is_healthy(health, left):
    edit = {"spec": {"placement": {"clusterAffinity": {"clusterNames": ["b"]}}}}
    with testing.Scheduler([cluster("a"), cluster("b")]) as scheduler:
        moving = scheduler.place(placed(targets={"a": 4}, placement=A, patch=edit)).binding
        moving["status"]["aggregatedStatus"] = [report("a", 4), report("b", 1) | {"health": health}]
        assert scheduler.place(moving).targets["a"] == left
