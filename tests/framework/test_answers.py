"""Async hooks answer about one fleet, and the decision is made on the fleet as it is by then."""

import asyncio

import numpy as np
import pytest

import moorage
from moorage import testing
from tests.support.objects import a_binding, a_cluster, a_decider


def while_asking(change):
    """An `ask` that lets the world change once, after the first question has been answered."""
    changes = [change]

    async def ask(question):
        await question.ask()
        if changes:
            changes.pop()()

    return ask


class RefusesB(moorage.Plugin):
    def __init__(self):
        self.asked = []

    async def filter_fleet(self, cycle):
        self.asked.append([cluster.name for cluster in cycle.fleet.at(cycle.feasible)])
        return moorage.Refusal(cycle.fleet.named(["b"]), "is b")


class TwoEach(moorage.Plugin):
    """Stands for an estimator: it knows of the assumptions made before it was asked, and of no later ones."""

    def __init__(self):
        self.calls = 0

    async def estimate(self, cycle, cluster):
        self.calls += 1
        assumed = sum(each.components[0].replicas for each in cycle.fleet.assumed(cluster.name))
        await asyncio.sleep(0.001)
        return 2 - assumed


def built(decider, name):
    return decider.profiles["default-scheduler"].plugins[name]


async def test_an_answer_follows_its_clusters_when_rows_move():
    decider = a_decider(*map(a_cluster, "abc"), plugins=[RefusesB])
    ask = while_asking(lambda: decider.clusters.remove("a"))
    assert (await decider.decide(a_binding(strategy="Duplicated"), ask=ask)).targets == {"c": 1}
    assert built(decider, "RefusesB").asked == [["a", "b", "c"]]


async def test_a_cluster_that_joins_meanwhile_is_asked_about_too():
    decider = a_decider(*map(a_cluster, "ac"), plugins=[RefusesB])
    ask = while_asking(lambda: decider.clusters.put(a_cluster("b")))
    assert (await decider.decide(a_binding(strategy="Duplicated"), ask=ask)).targets == {"a": 1, "c": 1}
    assert built(decider, "RefusesB").asked == [["a", "c"], ["a", "b", "c"]]


async def test_a_fleet_that_never_holds_still_fails_the_decision():
    decider = a_decider(a_cluster("a"), plugins=[RefusesB])

    async def ask(question):
        await question.ask()
        decider.clusters.put(a_cluster(f"new{len(decider.clusters.clusters)}"))

    assert "kept changing" in (await decider.decide(a_binding(), ask=ask)).failure.message


async def test_a_selection_that_is_no_longer_feasible_is_asked_for_again():
    class First(moorage.Plugin):
        async def select(self, cycle, candidates):
            return candidates[:1]

    decider = a_decider(*map(a_cluster, "ab"), plugins=[First])
    ask = while_asking(lambda: decider.clusters.put(a_cluster("a", taints=["k"])))
    assert (await decider.decide(a_binding(), ask=ask)).targets == {"b": 1}


async def test_what_was_assumed_while_waiting_is_taken_off_an_estimate():
    decider = a_decider(*map(a_cluster, "ab"), plugins=[TwoEach], on=["SchedulingOvercommitProtection"])

    async def place(name):
        binding = a_binding(name, requests={"cpu": 1})
        decision = await decider.decide(binding)
        if decision.targets:
            decider.assume(binding, decision.targets)
        return list(decision.targets or ())

    placed = await asyncio.gather(*(place(f"app{at}") for at in range(20)))
    assert sorted(name for names in placed for name in names) == ["a", "a", "b", "b"]


async def test_estimates_are_asked_for_only_when_capacity_matters():
    decider = a_decider(*map(a_cluster, "ab"), plugins=[TwoEach])
    for options in ({"strategy": "Duplicated"}, {"strategy": "StaticWeight"}, {"replicas": 2, "targets": {"a": 3}}):
        assert (await decider.decide(a_binding(**options))).failure is None
    assert built(decider, "TwoEach").calls == 0
    assert (await decider.decide(a_binding(replicas=5))).failure.reason == "Unschedulable"
    assert built(decider, "TwoEach").calls == 2


async def test_an_async_hook_can_read_capacity_that_another_has_to_fetch():
    class Roomiest(moorage.Plugin):
        async def select(self, cycle, candidates):
            return [each for each in candidates if each.free == 2][:1]

    decider = a_decider(*map(a_cluster, "ab"), plugins=[Roomiest, TwoEach])
    assert (await decider.decide(a_binding(replicas=2))).targets == {"a": 2}


async def test_state_reads_as_if_each_hook_had_run_once():
    class Diary(moorage.Plugin):
        def pre_filter(self, cycle):
            cycle.state(self)["seen"] = ["pre_filter"]

        async def pre_score(self, cycle):
            cycle.state(self)["seen"] += ["pre_score"]
            cycle.warn("Noticed", "once")

        async def score_fleet(self, cycle):
            cycle.state(self)["seen"] += ["score"]

    decider = a_decider(a_cluster("a"), plugins=[Diary])
    (attempt,) = (await decider.decide(a_binding())).attempts
    assert attempt.cycle.state(built(decider, "Diary")) == {"seen": ["pre_filter", "pre_score", "score"]}
    assert attempt.trace.notices == [("Noticed", "once")]


def with_cpus(name, cpus):
    return a_cluster(name, allocatable={"cpu": cpus})


async def roomiest(self, cycle, selected, targets):
    best = max(selected, key=lambda each: each.free)
    await asyncio.sleep(0.001)
    return {best.cluster.name: cycle.binding.replicas}


async def agreeing(self, cycle, selected, targets):
    await asyncio.sleep(0.001)
    return targets


async def the_first(self, cycle, candidates):
    first = candidates[:1]
    await asyncio.sleep(0.001)
    return first


async def with_room(self, cycle):
    fitting = cycle.free >= cycle.binding.replicas
    await asyncio.sleep(0.001)
    return moorage.Refusal(np.arange(len(fitting)) != fitting.argmax(), "is not the first with room")


@pytest.mark.parametrize(
    ("hook", "strategy"),
    [
        ({"assign": roomiest}, "Aggregated"),
        ({"assign": agreeing}, "Aggregated"),
        ({"assign": roomiest}, "Duplicated"),
        ({"select": the_first}, "Duplicated"),
        ({"filter_fleet": with_room}, "StaticWeight"),
    ],
)
async def test_two_answers_that_count_on_the_same_room_do_not_both_get_it(hook, strategy):
    plugins, gates = [type("Asks", (moorage.Plugin,), hook)], ["SchedulingOvercommitProtection"]
    decider = a_decider(with_cpus("a", 10), with_cpus("b", 9), plugins=plugins, on=gates)

    async def place(name):
        binding = a_binding(name, replicas=8, requests={"cpu": 1}, strategy=strategy)
        decision = await decider.decide(binding)
        decider.assume(binding, decision.targets)
        return decision.targets

    assert sorted(map(list, await asyncio.gather(place("one"), place("two")))) == [["a"], ["b"]]


@pytest.mark.parametrize("kept_by", ["pre_filter", "pre_score"], ids=["a hook before", "the async hook"])
async def test_state_by_row_is_that_of_the_fleet_that_counts(kept_by):
    class Remembers(moorage.Plugin):
        def pre_filter(self, cycle):
            cycle.state(self)["pre_filter"] = cycle.fleet.named(["b"])

        async def pre_score(self, cycle):
            if kept_by == "pre_score":
                cycle.state(self)["pre_score"] = cycle.fleet.named(["b"])

        def select(self, cycle, candidates):
            return candidates.within(cycle.state(self)[kept_by])

    def swap():
        decider.clusters.remove("a")
        decider.clusters.put(a_cluster("c"))

    decider = a_decider(*map(a_cluster, "ab"), plugins=[Remembers])
    assert (await decider.decide(a_binding(), ask=while_asking(swap))).targets == {"b": 1}


async def test_capacity_can_be_read_in_a_hooks_task_group():
    class InTasks(moorage.Plugin):
        async def pre_score(self, cycle):
            async def read():
                cycle.warn("Free", str(cycle.free.tolist()))

            async with asyncio.TaskGroup() as group:
                group.create_task(read())

    decision = await a_decider(a_cluster("a"), plugins=[InTasks, TwoEach]).decide(a_binding())
    assert (decision.targets, decision.notices) == ({"a": 1}, [("Free", "[2]")])


@pytest.mark.parametrize("hook", ["reserve", "pre_bind", "post_bind"])
def test_the_hooks_around_a_write_can_read_capacity_that_the_decision_did_not_need(hook):
    seen = []
    reads = type("Reads", (moorage.Plugin,), {hook: lambda _, cycle, targets: seen.append(cycle.free.tolist())})
    with testing.Scheduler([testing.cluster("a")], plugins=[reads, TwoEach]) as scheduler:
        assert scheduler.place(testing.binding(strategy="Duplicated")).targets == {"a": 1}
    assert seen == [[2]]


async def test_an_assigner_that_overcommits_gets_every_estimate():
    class Overcommits(moorage.Plugin):
        def assign(self, cycle, selected, targets):
            cycle.warn("Free", str(cycle.free.tolist()))
            return {"a": cycle.binding.replicas}

    points = {"assign": {"disabled": [{"name": "DefaultAssigner"}]}}
    options = {"plugins": [Overcommits, TwoEach], "config": {"profiles": [{"plugins": points}]}}
    outcome = testing.decide(testing.binding(replicas=200, requests={"cpu": 1}), [testing.cluster("a")], **options)
    assert (outcome.targets, outcome.warnings) == ({"a": 200}, [("Free", "[2]")])
