import pytest

from moorage import Plugin, testing
from tests.plugins.placements import binding, cluster, fresh, on, scaled


class ByLabel(Plugin):
    def score(self, cycle, cluster):
        return int(cluster.labels["score"])


def decide(workload, **clusters):
    fleet = [cluster(name, room, labels={"score": str(score)}) for name, (room, score) in clusters.items()]
    return testing.decide(workload, fleet, plugins=[ByLabel], flags=[on("PreferHighScore")], explain=True)


def test_aggregated_fills_the_best_cluster_and_spills_into_the_next():
    outcome = decide(binding(10, "Aggregated"), a=(99, 10), b=(4, 90), c=(5, 50))
    assert outcome.targets == {"a": 1, "b": 4, "c": 5}
    assert "clusters are filled in order of score: b 90, c 50, a 10" in outcome.notes


def test_among_equal_scores_aggregated_uses_the_fewest_clusters():
    assert decide(binding(10, "Aggregated"), a=(5, 90), b=(20, 90), c=(99, 10)).targets == {"b": 10}


def test_aggregated_grows_in_the_best_cluster_shrinks_in_the_worst_and_otherwise_stays():
    workload, clusters = binding(10, "Aggregated", targets={"a": 6, "b": 4}), {"a": (99, 10), "b": (20, 90)}
    assert decide(workload, **clusters).targets == {"a": 6, "b": 4}
    assert decide(scaled(workload, 12), **clusters).targets == {"a": 6, "b": 6}
    assert decide(scaled(workload, 5), **clusters).targets == {"a": 1, "b": 4}


def test_a_reschedule_goes_to_the_best_cluster_despite_the_score_for_staying():
    assert decide(fresh(binding(6, "Aggregated", targets={"a": 6})), a=(99, 80), b=(9, 90)).targets == {"b": 6}


def test_dynamic_weights_are_scaled_by_score_and_capped_by_room():
    assert decide(binding(12), a=(50, 100), b=(100, 25)).targets == {"a": 8, "b": 4}
    assert decide(binding(12), a=(5, 100), b=(10, 1)).targets == {"a": 5, "b": 7}


def test_a_cluster_that_scores_nothing_takes_only_what_spills_over():
    assert decide(binding(4), a=(5, 1), b=(999, 0)).targets == {"a": 4}
    assert decide(binding(8), a=(5, 1), b=(999, 0)).targets == {"a": 5, "b": 3}


def test_overflow_tiers_come_before_scores():
    outcome = decide(binding(6, "Aggregated", terms=[["ab", "c"]]), a=(9, 10), b=(2, 20), c=(99, 100))
    assert outcome.targets == {"a": 4, "b": 2}


def test_with_few_clusters_allowed_the_best_that_can_hold_the_replicas_are_selected():
    workload = binding(8, "Aggregated", spread={"cluster": (1, 1)})
    assert decide(workload, a=(2, 90), b=(8, 50), c=(99, 10)).targets == {"b": 8}


@pytest.mark.parametrize(("strategy", "each"), [("StaticWeight", 2), ("Duplicated", 4)])
def test_other_strategies_are_left_alone(strategy, each):
    assert decide(binding(4, strategy), a=(9, 100), b=(9, 1)).targets == {"a": each, "b": each}
