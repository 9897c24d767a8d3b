import pytest

from moorage import testing
from tests.plugins.placements import binding, cluster, fleet, on


def decide(clusters, workload=None, **args):
    flags = [on("ClusterProperty")]
    return testing.decide(workload or binding(1), clusters, flags=flags, args={"ClusterProperty": args}, explain=True)


def scores(clusters, workload=None, **args):
    return decide(clusters, workload, **args).scores["ClusterProperty"]


def costing(**costs):
    return [cluster(name, labels={"cost": cost}) for name, cost in costs.items()]


def test_scores_are_in_proportion_from_the_worst_value_to_the_best():
    clusters = costing(a="0.5", b="1", c="2.5")
    assert scores(clusters, label="cost") == {"a": 100, "b": 75, "c": 1}
    assert scores(clusters, label="cost", order="Descending") == {"a": 1, "b": 26, "c": 100}


def test_annotations_take_signs_exponents_and_suffixes():
    clusters = [
        cluster(name, annotations={"x.io/Price": text})
        for name, text in zip("abc", ["-1e3", " 0\n", "1k"], strict=True)
    ]
    assert scores(clusters, annotation="x.io/Price") == {"a": 100, "b": 50, "c": 1}


def test_an_outlier_does_not_make_the_rest_equal():
    assert scores(costing(a="1.00", b="1.01", c="1.01", d="1e99"), label="cost") == {"a": 100, "b": 99, "c": 99, "d": 1}


def test_more_values_than_scores_keep_their_order():
    given = scores(costing(**{f"c{cost:03}": str(cost) for cost in range(250)}), label="cost")
    assert list(given.values()) == sorted(given.values(), reverse=True)
    assert (given["c000"], given["c249"]) == (100, 1)


@pytest.mark.parametrize("text", ["cheap", "", "NaN", "inf", "1_000", "1,5", "9" * 400])
def test_a_value_that_is_no_number_harms_only_its_own_cluster(text):
    outcome = decide([*costing(a="1", b="2", bad=text), cluster("none")], label="cost")
    assert outcome.scores["ClusterProperty"] == {"a": 100, "b": 1, "bad": 0, "none": 0}
    assert (
        f"ClusterProperty: no number in label cost, so a score of 0: bad ({text[:40]!r}), none (missing)"
        in outcome.notes
    )


def test_equal_values_all_score_best_and_no_values_all_score_nothing():
    assert scores(costing(a="3", b="3.0"), label="cost") == {"a": 100, "b": 100}
    assert scores(fleet(a=1, b=1), label="cost") == {"a": 0, "b": 0}


@pytest.mark.parametrize("free", ["replicas", "cpu"])
def test_free_capacity_counts_the_bindings_own_share(free):
    assert scores(fleet(a=2, b=5), free=free, order="Descending") == {"a": 1, "b": 100}
    assert scores(fleet(a=2, b=5), binding(4, targets={"a": 4}), free=free, order="Descending") == {"a": 100, "b": 1}


def test_the_score_decides_which_clusters_are_selected():
    outcome = decide(costing(a="3", b="1", c="2"), binding(1, "Duplicated", spread={"cluster": (2, 2)}), label="cost")
    assert outcome.targets == {"b": 1, "c": 1}
    assert "ClusterProperty: label cost, best first: b 1, c 2, a 3" in outcome.notes


def test_a_changed_label_changes_the_score():
    options = {"flags": [on("ClusterProperty")], "args": {"ClusterProperty": {"label": "cost"}}}
    with testing.Scheduler(costing(a="1", b="2"), **options) as scheduler:
        assert scheduler.decide(binding(1)).scores["ClusterProperty"] == {"a": 100, "b": 1}
        scheduler.apply(*costing(a="3"))
        assert scheduler.decide(binding(1)).scores["ClusterProperty"] == {"a": 1, "b": 100}


@pytest.mark.parametrize(
    ("args", "fault"),
    [
        ({}, "exactly one of label, annotation and free, not none"),
        ({"label": "a", "free": "cpu"}, "not label and free"),
        ({"label": "cost per hour"}, "label: 'cost per hour' is not a valid key"),
        ({"free": "cpus"}, "free: 'cpus' is neither"),
        ({"label": "cost", "order": "up"}, r"args\.order"),
        ({"lable": "cost"}, "lable"),
    ],
)
def test_bad_arguments_are_refused_at_start(args, fault):
    with pytest.raises(testing.ConfigurationError, match=fault):
        decide([], **args)
