import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.placing._regions import Region, choose
from moorage.testing import binding, cluster
from tests.support.objects import decide_as_karmada as decide
from tests.support.objects import spread, weights


def sized(**cpus):
    """`eu1=4` is a cluster with four CPUs in the region `eu`."""
    return [cluster(name, region=name.rstrip("0123456789"), allocatable={"cpu": cpu}) for name, cpu in cpus.items()]


def placed(clusters, replicas=1, strategy="Duplicated", targets=None, **bounds):
    return decide(
        binding(replicas=replicas, requests={"cpu": 1}, strategy=strategy, targets=targets, placement=spread(**bounds)),
        clusters,
    )


def test_rank_is_by_score_then_room_then_name():
    outcome = placed(sized(a=5, b=9, c=5, d=1), targets={"d": 1}, cluster=(1, 3))
    assert set(outcome.targets) == {"d", "b", "a"}


def test_a_roomier_cluster_replaces_the_worst_ranked_pick_when_the_picks_are_too_small():
    outcome = placed(sized(a=2, b=1, c=20), 10, "DynamicWeight", {"a": 1, "b": 1}, cluster=(1, 2))
    assert set(outcome.targets) == {"a", "c"}


def test_an_omitted_max_groups_means_no_limit():
    clusters = sized(eu1=5, eu2=5, us1=5)
    assert len(placed(clusters, cluster=(1, None)).targets) == 3
    assert len(placed(clusters, region=(2, None), cluster=(2, None)).targets) == 3


def test_a_spread_by_region_without_any_minimum_is_refused_as_in_karmada():
    assert "needs minGroups" in placed(sized(eu1=5), region=(0, 1), cluster=(0, 1)).message


def test_static_weights_ignore_constraints():
    written = binding(replicas=4, strategy="StaticWeight", placement=spread(cluster=(1, 1)) | weights(a=1, b=1))
    assert decide(written, sized(a=1, b=1)).targets == {"a": 2, "b": 2}


def test_each_chosen_region_gets_its_best_cluster_before_the_rest_go_by_rank():
    outcome = placed(sized(eu1=9, eu2=8, eu3=7, us1=1, us2=1), region=(2, 2), cluster=(2, 3))
    assert set(outcome.targets) == {"eu1", "eu2", "us1"}


def test_a_duplicated_workload_prefers_the_region_that_can_hold_it():
    assert placed(sized(eu1=2, us1=50), 5, region=(1, 1), cluster=(1, 1)).targets == {"us1": 5}


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        (
            {"cluster": (4, 4)},
            "the number of feasible clusters is less than spreadConstraint.MinGroups: 3 feasible, 4 needed",
        ),
        (
            {"cluster": (1, 2)},
            "no enough resource when selecting 2 clusters: the best 2 could hold 9 of 10. Short of cpu.",
        ),
        (
            {"region": (3, 3), "cluster": (3, 3)},
            "the number of feasible region is less than spreadConstraint.MinGroups: 2 feasible",
        ),
        (
            {"region": (1, 1), "cluster": (3, 3)},
            "the number of clusters is less than the cluster spreadConstraint.MinGroups",
        ),
    ],
)
def test_a_selection_that_cannot_be_made_says_why(bounds, message):
    outcome = placed(sized(eu1=5, eu2=4, us1=3), 10, "DynamicWeight", **bounds)
    assert outcome.reason == "SchedulerError"
    assert outcome.message.startswith(f"failed to select clusters: {message}")


def by_trying_every_combination(regions, least_regions, most_regions, least_clusters):
    def enough(some):
        return len(some) >= least_regions and sum(len(each.positions) for each in some) >= least_clusters

    by_size = sorted(regions, key=lambda each: (len(each.positions), -each.score, each.name))
    numbered = [
        picks for size in range(1, most_regions + 1) for picks in itertools.combinations(range(len(regions)), size)
    ]
    sets = [[by_size[at] for at in picks] for picks in sorted(numbered)]
    minimal = [some for some in sets if enough(some) and not enough(some[:-1])]
    if not minimal:
        return []
    winner = max(
        minimal, key=lambda some: (sum(each.score for each in some), sum(len(each.positions) for each in some))
    )
    winner.sort(key=lambda each: (-each.score, each.name))
    return next(winner[:size] for size in range(1, len(winner) + 1) if enough(winner[:size]))


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(1, 4)), min_size=1, max_size=7),
    st.integers(1, 4),
    st.integers(1, 6),
    st.integers(0, 12),
)
def test_the_search_for_regions_finds_what_trying_every_combination_would(
    shapes, least_regions, most_regions, least_clusters
):
    regions = [Region(f"r{at}", score, np.arange(size)) for at, (score, size) in enumerate(shapes)]
    found, _ = choose(regions, least_regions, most_regions, least_clusters)
    wanted = by_trying_every_combination(regions, least_regions, most_regions, least_clusters)
    assert [each.name for each in found] == [each.name for each in wanted]


def test_thirty_of_a_hundred_regions_can_be_chosen():
    clusters = [cluster(f"c{at}", region=f"r{at}") for at in range(100)]
    assert len(placed(clusters, region=(30, 50), cluster=(30, 30)).targets) == 30
