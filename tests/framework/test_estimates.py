"""Asking few estimators gives what asking all of them would."""

import random

import pytest

from moorage import SKIP, Plugin
from moorage.api.resources import Counts
from tests.support.objects import FRESH, a_binding, a_cluster, a_decider, spread, terms

SEEDS, CASES = 12, 250


class Estimators:
    def __init__(self, answers, meanwhile=None):
        self.answers, self.rounds, self.meanwhile = answers, [], meanwhile

    async def replicas(self, clusters, *_):
        self.rounds.append(list(clusters))
        if self.meanwhile:
            self.meanwhile()
        return Counts({name: self.answers[name] for name in clusters if name in self.answers})

    component_sets = replicas

    @property
    def asked(self):
        return [name for each in self.rounds for name in each]


def knowing(answers):
    class Knows(Plugin):
        def estimate_fleet(self, cycle):
            return {name: answers[name] for name in cycle.fleet.names if name in answers}

    return Knows


def a_fleet(count=100, regions=10):
    """Each has room for one replica more than the one before."""
    return [a_cluster(f"c{at:03}", region=f"r{at % regions}", allocatable={"cpu": 100 + at}) for at in range(count)]


def a_case(chance):
    names, largest = [f"c{at}" for at in range(chance.randint(2, 24))], chance.choice((3, 8, 60))
    room = {name: chance.randint(0, largest) for name in names}
    regions, lowered = chance.randint(1, 6), chance.choice((0, 0, 0.2, 1))
    clusters = [
        a_cluster(name, region=f"r{chance.randrange(regions)}", allocatable={"cpu": room[name]}) for name in names
    ]
    answers = {
        name: chance.randint(0, room[name]) if chance.random() < lowered else room[name] + chance.randint(0, 2)
        for name in names
        if chance.random() < 0.9
    }

    def some():
        return chance.sample(names, chance.randint(1, len(names)))

    def groups(most):
        least = chance.randint(1, most)
        return least, chance.choice((None, least, least + chance.randint(1, 3)))

    overflow = [{"affinityName": f"more{at}", "clusterNames": some()} for at in range(chance.randint(1, 2))]
    placement = chance.choice(
        [
            {},
            {},
            terms(first=some(), second=some()),
            {"clusterAffinities": [{"affinityName": "own", "clusterNames": some(), "overflowAffinities": overflow}]},
        ]
    ) | chance.choice(
        [{}, spread(cluster=groups(3)), spread(region=groups(3)), spread(region=groups(3), cluster=groups(5))]
    )
    targets = {name: chance.randint(1, 4) for name in some()[:4]} if chance.random() < 0.5 else None
    binding = a_binding(
        f"web{chance.randrange(9)}",
        replicas=chance.randint(1, chance.choice((4, 12, 40))),
        requests={"cpu": 1},
        strategy=chance.choice(("DynamicWeight", "DynamicWeight", "Aggregated", "Duplicated", "StaticWeight")),
        placement=placement,
        targets=targets,
        patch=FRESH if chance.random() < 0.3 else None,
    )
    liked = {name: chance.choice((0, 0, 40, 100)) for name in names}
    return clusters, answers, binding, liked if chance.random() < 0.6 else None


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_the_result_is_that_of_asking_everyone(seed):
    chance, spared, state = random.Random(seed), 0, {}

    class Likes(Plugin):
        def score_fleet(self, cycle):
            return state["liked"] or dict.fromkeys(cycle.fleet.names, 0)

    answers, karmada = {}, ("1.15", "1.16", "1.18", "1.18")[seed % 4]
    weighted = {"score": {"enabled": [{"name": "Likes", "weight": (1, 1, 30)[seed % 3]}]}}
    options = {
        "karmada": karmada,
        "config": {"profiles": [{"schedulerName": "default-scheduler", "plugins": weighted}]},
    }
    estimators = Estimators(answers)
    asking = a_decider(plugins=[Likes], estimators=estimators, **options)
    oracle = a_decider(plugins=[Likes, knowing(answers)], **options)
    for _ in range(CASES):
        clusters, told, binding, state["liked"] = a_case(chance)
        answers.clear()
        answers.update(told)
        estimators.rounds.clear()
        for decider in (asking, oracle):
            for name in list(decider.clusters.clusters):
                decider.clusters.remove(name)
            for cluster in clusters:
                decider.clusters.put(cluster)

        got = await asking.decide(binding)

        asked = estimators.asked
        unasked = [each for each in clusters if each.name not in asked]
        assert len(set(asked)) == len(asked)
        spared += 0 < len(asked) < got.attempts[-1].cycle.feasible.sum()
        if got.failure:
            assert got.failure.message == (await asking.decide(binding, with_capacity=True)).failure.message
        # Whatever the others would have said.
        for most in (None, 0, 1, 3, 8) if asked and unasked else (None,):
            if most is not None:
                answers.update({each.name: chance.choice((99, chance.randint(0, most))) for each in unasked})
            wanted = await oracle.decide(binding)
            assert (got.targets, got.term) == (wanted.targets, wanted.term)
            assert (got.failure and got.failure.reason) == (wanted.failure and wanted.failure.reason)
    assert spared > CASES // 10 or karmada == "1.15"


@pytest.mark.parametrize(
    ("options", "asked"),
    [
        ({"replicas": 3}, 3),
        ({"replicas": 30, "strategy": "Aggregated"}, 1),
        ({"replicas": 9, "max_clusters": 2}, 2),
        ({"replicas": 9, "strategy": "Duplicated", "max_clusters": 2}, 2),
        ({"replicas": 3, "placement": spread(cluster=(2, None))}, 3),
        ({"replicas": 9, "placement": spread(region=(2, 3), cluster=(2, 4))}, 4),
        ({"replicas": 9, "strategy": "Duplicated"}, 0),
    ],
)
async def test_only_the_winners_are_asked_when_their_answers_change_nothing(options, asked):
    estimators = Estimators({f"c{at:03}": 10_000 for at in range(100)})

    decision = await a_decider(*a_fleet(), estimators=estimators).decide(a_binding(requests={"cpu": 1}, **options))

    assert not decision.failure
    assert [len(each) for each in estimators.rounds] == ([asked] if asked else [])


async def test_answers_below_the_summaries_bring_in_those_that_could_beat_them():
    estimators = Estimators({f"c{at:03}": 90 + at for at in range(100)})

    decision = await a_decider(*a_fleet(), estimators=estimators).decide(a_binding(replicas=3, requests={"cpu": 1}))

    assert decision.targets == {"c097": 1, "c098": 1, "c099": 1}
    assert [len(each) for each in estimators.rounds] == [3, 10]


async def test_everyone_has_been_asked_by_the_fourth_round():
    estimators = Estimators({f"c{at:03}": 0 for at in range(1, 500)} | {"c000": 5})

    decision = await a_decider(*a_fleet(500), estimators=estimators).decide(a_binding(requests={"cpu": 1}))

    assert decision.targets == {"c000": 1}
    assert [len(each) for each in estimators.rounds] == [1, 20, 420, 59]


async def test_a_cluster_that_nothing_else_bounds_is_asked():
    class Scarce(Plugin):
        def estimate_fleet(self, cycle):
            return {"c000": 5}

    estimators = Estimators({"c000": 5, "c001": 9})
    profile = {
        "schedulerName": "default-scheduler",
        "plugins": {"estimate": {"disabled": [{"name": "ClusterCapacity"}]}},
    }
    decider = a_decider(*a_fleet(2), plugins=[Scarce], estimators=estimators, config={"profiles": [profile]})

    assert (await decider.decide(a_binding())).targets == {"c001": 1}


@pytest.mark.parametrize("point", ["filter_fleet", "select", "assign"])
async def test_another_plugin_reads_exact_figures(point):
    seen = []

    def read(_self, cycle, *_):
        seen.append(cycle.free.tolist())
        return None if point == "filter_fleet" else SKIP

    decider = a_decider(
        *a_fleet(3),
        plugins=[type("Reads", (Plugin,), {point: read})],
        estimators=Estimators({"c000": 1, "c001": 2, "c002": 10_000}),
    )

    await decider.decide(a_binding(requests={"cpu": 1}))

    assert seen == [[1, 2, 102]]


@pytest.mark.parametrize("options", [{"tracing": True}, {"with_capacity": True}])
async def test_everyone_is_asked_at_once_for_an_explanation_or_a_move(options):
    estimators = Estimators({"c000": 1, "c001": 2, "c002": 10_000})

    decision = await a_decider(*a_fleet(3), estimators=estimators).decide(a_binding(requests={"cpu": 1}), **options)

    assert decision.attempts[-1].cycle.free.tolist() == [1, 2, 102]
    assert len(estimators.rounds) == 1


async def test_a_roomier_cluster_that_joins_meanwhile_is_asked_too():
    estimators = Estimators({"c001": 50, "c000": 0, "a": 7})
    decider = a_decider(*a_fleet(2), estimators=estimators)
    estimators.meanwhile = lambda: decider.clusters.put(a_cluster("a", allocatable={"cpu": 500}))

    assert (await decider.decide(a_binding(requests={"cpu": 1}))).targets == {"c001": 1}
    assert sorted(estimators.asked) == ["a", "c000", "c001"]


@pytest.mark.parametrize(("losses", "asked"), [(1, [1, 1]), (2, [1, 1, 1]), (3, [1, 1, 1, 60])])
async def test_a_winner_that_is_taken_meanwhile_costs_one_more_question_until_that_keeps_happening(losses, asked):
    estimators = Estimators({f"c{at:03}": 10_000 for at in range(100)})
    decider = a_decider(*a_fleet(), estimators=estimators)

    def take_the_winner():
        if len(estimators.rounds) <= losses:
            decider.assume(a_binding(f"other{len(estimators.rounds)}", requests={"cpu": 90}), {estimators.asked[-1]: 1})

    estimators.meanwhile = take_the_winner

    assert (await decider.decide(a_binding(requests={"cpu": 1}))).targets == {f"c{99 - losses:03}": 1}
    assert [len(each) for each in estimators.rounds] == asked


async def test_each_of_many_terms_may_ask():
    estimators = Estimators({f"c{at:03}": 0 for at in range(19)})
    placement = terms(**{f"t{at}": [f"c{at:03}"] for at in range(20)})

    decision = await a_decider(*a_fleet(20), estimators=estimators).decide(a_binding(placement=placement))

    assert decision.targets == {"c019": 1}
