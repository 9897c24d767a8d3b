import random

import pytest

from moorage import testing
from moorage.plugins.spread import search
from tests.plugins import placements
from tests.plugins.placements import SETS, binding, cluster, on, scaled

ON = [on("TopologySpread")]


def decide(workload, fleet, **options):
    return testing.decide(workload, fleet, **{"flags": ON, "explain": True} | options)


def zoned(**clusters):
    return [cluster(name, room, zones=zones.split()) for name, (room, zones) in clusters.items()]


def test_a_worse_ranked_cluster_is_taken_for_its_zone():
    fleet = zoned(a=(100, "x"), b=(90, "x"), c=(10, "y"), d=(5, "y"))
    outcome = decide(binding(1, "Duplicated", spread={"zone": (2, 2), "cluster": (2, 2)}), fleet)
    assert outcome.targets == {"a": 1, "c": 1}
    assert "TopologySpread: needs 2 by zone, and selected 2: x, y" in outcome.notes


def test_a_cluster_in_several_zones_counts_for_each():
    fleet = zoned(a=(100, "x"), wide=(10, "y z"))
    assert decide(binding(1, "Duplicated", spread={"zone": (2, 2), "cluster": (1, 1)}), fleet).targets == {"wide": 1}
    assert decide(binding(1, "Duplicated", spread={"zone": (1, 1)}), fleet[1:]).reason == "SchedulerError"


def test_every_cluster_of_the_chosen_groups_is_selected_unless_clusters_are_limited_too():
    fleet = [cluster(name, room, provider=name[0]) for name, room in {"a1": 9, "b1": 8, "c1": 7, "a2": 1}.items()]
    assert list(decide(binding(1, "Duplicated", spread={"provider": (1, 2)}), fleet).targets) == ["a1", "a2", "b1"]


def test_the_best_ranked_cluster_is_passed_over_when_no_selection_contains_it():
    fleet = [cluster("best", 99, region="p", zones=["x"]), *(cluster(z, 9, region="q", zones=[z]) for z in "yz")]
    assert list(decide(binding(1, "Duplicated", spread={"region": (1, 1), "zone": (2, 0)}), fleet).targets) == [
        "y",
        "z",
    ]


def test_too_few_groups_is_a_failure_that_names_them_and_keeps_the_targets():
    workload = binding(1, "Duplicated", spread={"zone": (2, 2)}, targets={"a": 1})
    outcome = decide(workload, zoned(a=(9, "x"), b=(9, "x")))
    assert (outcome.reason, outcome.targets) == ("SchedulerError", {"a": 1})
    assert "the spread by zone needs 2 group(s), and the feasible clusters are in 1: x" in outcome.message


def test_a_zone_without_room_is_unschedulable():
    outcome = decide(binding(4, spread={"zone": (2, 2)}), zoned(a=(9, "x"), b=(0, "y")))
    assert outcome.reason == "Unschedulable"
    assert "No room at all: b" in outcome.message


def test_spread_by_label_refuses_clusters_without_the_label():
    fleet = [cluster("a", labels={"stage": "dev"}), cluster("b", labels={"stage": ""}), cluster("c", 999)]
    outcome = decide(binding(4, spread={"stage": (2, 2)}), fleet)
    assert outcome.targets == {"a": 2, "b": 2}
    assert outcome.refused == {"c": "cluster(s) did not have the label stage to be spread by"}


def test_a_label_that_no_cluster_has_does_not_take_a_workload_out_of_its_clusters():
    outcome = decide(binding(2, "Duplicated", spread={"stage": (1, 2)}, targets={"a": 2}), placements.fleet(a=9))
    assert (outcome.reason, outcome.targets) == ("SchedulerError", {"a": 2})
    assert "no feasible cluster has the label stage" in outcome.message


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ([{"spreadByField": "rack"}], "spreadByField is 'rack'"),
        ([{"spreadByField": "cluster", "minGroups": 3, "maxGroups": 2}], "at least 3 group(s) and at most 2"),
        ([{"spreadByField": "cluster", "minGroups": 2}, {"spreadByField": "cluster", "maxGroups": 1}], "at most 1"),
        ([{"spreadByField": "cluster", "minGroups": 2**63 - 1}], "are in 2: a, b"),
    ],
)
def test_constraints_that_make_no_sense_are_named(constraints, message):
    outcome = decide(testing.binding(placement={"spreadConstraints": constraints}), placements.fleet(a=9, b=9))
    assert outcome.reason == "SchedulerError"
    assert message in outcome.message


def test_the_replica_for_a_further_group_comes_from_the_largest_share():
    outcome = decide(binding(10, spread={"cluster": (3, 3)}), placements.fleet(a=800, b=160, c=1))
    assert outcome.targets == {"a": 7, "b": 2, "c": 1}
    assert "TopologySpread: to reach minGroups, moved replicas from a 1 to c 1" in outcome.notes


def test_aggregated_replicas_reach_min_groups_and_no_more():
    fleet = zoned(a=(100, "x"), b=(90, "x"), c=(20, "y"), d=(10, "z"))
    assert decide(binding(9, "Aggregated", spread={"zone": (2, 3)}), fleet).targets == {"a": 8, "c": 1}


def test_fewer_replicas_than_groups_are_still_placed():
    outcome = decide(binding(1, spread={"zone": (2, 2)}), zoned(a=(9, "x"), b=(5, "y")))
    assert outcome.targets == {"a": 1}
    assert any("too few replicas" in note for note in outcome.notes)


def test_scaling_down_keeps_the_spread_with_the_clusters_that_have_replicas():
    fleet = zoned(a=(9, "x"), b=(0, "y"), roomy=(99, "y"))
    workload = binding(2, "Aggregated", spread={"zone": (2, 2)}, targets={"a": 8, "b": 1})
    assert decide(workload, fleet).targets == {"a": 1, "b": 1}


def test_an_overflow_cluster_gets_a_replica_if_the_spread_needs_it_and_keeps_it():
    fleet = zoned(a=(99, "x"), b=(99, "y"))
    first = decide(binding(4, spread={"zone": (2, 2)}, terms=[["a", "b"]]), fleet)
    assert first.targets == {"a": 3, "b": 1}
    assert decide(scaled(first.binding, 6), fleet).targets == {"a": 5, "b": 1}


def test_a_term_with_too_few_zones_gives_way_to_the_next():
    fleet = zoned(a=(9, "x"), b=(9, "x"), c=(9, "y"))
    assert decide(binding(2, spread={"zone": (2, 2)}, terms=[["ab"], ["bc"]]), fleet).targets == {"b": 1, "c": 1}


def test_static_weights_are_spread_too():
    workload = binding(6, "StaticWeight", weights={"a": 100, "b": 1, "c": 1}, spread={"zone": (2, 2)})
    assert decide(workload, zoned(a=(9, "x"), b=(8, "y"), c=(7, "z"))).targets == {"a": 5, "b": 1}


def test_a_cluster_without_a_static_weight_stands_for_no_group():
    workload = binding(6, "StaticWeight", weights={"a": 1}, spread={"zone": (2, 2)})
    assert "clusters with a static weight are in 1: x" in decide(workload, zoned(a=(9, "x"), b=(9, "y"))).message


def test_turning_it_on_leaves_karmadas_choice_of_regions_alone():
    fleet = [cluster(name, region=name[0]) for name in ("p1", "p2", "q1", "q2", "r1")]
    workload = binding(1, "Duplicated", spread={"region": (2, 3), "cluster": (2, 5)})
    assert (
        list(decide(workload, fleet).targets)
        == list(testing.decide(workload, fleet, flags=[on()]).targets)
        == ["p1", "p2", "q1", "q2"]
    )


def test_a_duplicated_workload_stays_in_its_region_when_another_gains_room():
    fleet = [cluster("p1", region="p"), cluster("q1", region="q"), cluster("q2", region="q")]
    workload = binding(1, "Duplicated", spread={"region": (1, 1), "cluster": (1, 1)}, targets={"p1": 1})
    assert testing.decide(workload, fleet, flags=[on()]).targets == {"q1": 1}
    assert decide(workload, fleet).targets == {"p1": 1}


def test_regions_that_can_hold_the_replicas_are_found_where_karmada_finds_none():
    fleet = [cluster(name, 4, region=name) for name in "pqr"]
    workload = binding(12, spread={"region": (2, 3), "cluster": (2, 3)})
    assert testing.decide(workload, fleet, flags=[on()]).reason == "Unschedulable"
    assert decide(workload, fleet).targets == {"p": 4, "q": 4, "r": 4}


def test_a_component_set_stays_in_the_cluster_that_it_fills():
    fleet, flags = placements.fleet(a=0, b=1, c=9), [*ON, SETS]
    assert decide(placements.component_set(2), fleet, flags=flags).targets == {"c": 0}
    assert decide(placements.component_set(2, targets={"a": 0}), fleet, flags=flags).targets == {"a": 0}
    assert decide(placements.component_set(20), fleet, flags=flags).reason == "SchedulerError"


def test_objects_without_replicas_are_spread():
    placement = {"spreadConstraints": [{"spreadByField": "zone", "minGroups": 2, "maxGroups": 2}]}
    workload = testing.binding(kind="ConfigMap", replicas=0, placement=placement)
    assert decide(workload, zoned(a=(1, "x"), b=(1, "y"), c=(1, "z"))).targets == {"a": 0, "b": 0}


@pytest.mark.parametrize(
    "workload",
    [
        binding(2, "Duplicated", spread={"zone": (2, 0)}),
        binding(2, "Duplicated", spread={"cluster": (2, 0)}),
        binding(2, "StaticWeight", spread={"zone": (2, 0)}),
        binding(2, spread={"zone": (2, 2)}, targets={"a": 1, "b": 1}),
    ],
)
def test_capacity_is_not_read_where_it_cannot_matter(workload):
    outcome = decide(workload, zoned(a=(9, "x"), b=(9, "y")), plugins=[placements.NoEstimates], explain=False)
    assert outcome.reason == "Success", outcome.message


def test_a_search_that_runs_out_of_work_says_so(monkeypatch):
    monkeypatch.setattr(search, "_MOST_WORK", 0)
    outcome = decide(binding(2, spread={"zone": (2, 2)}), zoned(a=(9, "x"), b=(9, "y")))
    assert outcome.reason == "SchedulerError"
    assert "the search gave up" in outcome.message


def test_a_search_that_runs_out_of_work_with_a_selection_in_hand_uses_it(monkeypatch):
    monkeypatch.setattr(search, "_MOST_WORK", 5000)
    workload = binding(12, spread={"zone": (1, 0), "cluster": (1, 2)})
    outcome = decide(workload, zoned(a=(9, "x"), b=(8, "y"), c=(7, "z")))
    assert sum(outcome.targets.values()) == 12
    assert any("the search gave up" in note for note in outcome.notes)


@pytest.fixture(scope="module")
def large_fleet():
    rng, fleet = random.Random(7), []
    for number in range(5000):
        region = rng.randrange(50)
        zones = [f"r{region}{zone}" for zone in rng.sample("abc", rng.choice([1, 1, 2]))]
        fleet.append(
            cluster(f"c{number}", rng.randrange(400), region=f"r{region}", provider=f"p{region % 4}", zones=zones)
        )
    with testing.Scheduler(fleet, flags=ON) as scheduler:
        yield scheduler


@pytest.mark.parametrize(
    ("replicas", "spread", "reason"),
    [
        (9, {"provider": (3, 3), "region": (3, 3), "zone": (3, 3), "cluster": (3, 3)}, "Success"),
        (1500, {"zone": (2, 2), "cluster": (1, 4)}, "Success"),
        (1000, {"zone": (3, 0), "cluster": (1000, 1000)}, "Success"),
        (9, {"region": (1, 2), "zone": (7, 0)}, "SchedulerError"),
        (9, {"region": (1, 3), "provider": (4, 4)}, "SchedulerError"),
        (2000, {"zone": (2, 2), "cluster": (1, 4)}, "Unschedulable"),
    ],
)
def test_ordinary_searches_of_5000_clusters_take_a_fraction_of_the_allowed_work(
    large_fleet, monkeypatch, replicas, spread, reason
):
    monkeypatch.setattr(search, "_MOST_WORK", search._MOST_WORK // 4)
    outcome = large_fleet.decide(binding(replicas, "Aggregated", spread=spread), explain=True)
    assert outcome.reason == reason
    assert not any("gave up" in text for text in [outcome.message, *outcome.notes])


@pytest.mark.parametrize(
    ("workload", "ignored"),
    [
        (
            binding(spread={"zone": (2, 2), "stage": (1, 1), "cluster": (1, 2)}, replicas=2),
            "zone, label stage is ignored,",
        ),
        (binding(2, spread={"provider": (1, 1)}, terms=[["a"], ["b"]]), "provider is ignored,"),
        (binding(2, "StaticWeight", spread={"cluster": (1, 1)}), "cluster is ignored under static weights"),
    ],
)
def test_while_it_is_off_an_ignored_constraint_gets_one_warning(workload, ignored):
    fleet = [cluster(name, provider="p", zones=[name], labels={"stage": "dev"}) for name in "ab"]
    [(reason, message)] = testing.decide(workload, fleet, flags=[on()]).warnings
    assert reason == "SpreadConstraintIgnored"
    assert ignored in message
    assert "TopologySpread" in message
    assert decide(workload, fleet).warnings == []


def test_constraints_that_karmada_honours_get_no_warning():
    workload = binding(2, spread={"region": (1, 1), "cluster": (1, 1)})
    assert testing.decide(workload, [cluster("a", region="p")]).warnings == []
