import pytest

from moorage import testing
from tests.plugins import placements
from tests.plugins.placements import SETS, binding, component_set, fleet, fresh, on, scaled
from tests.support.objects import terms

ON = [on("CapacityFit")]


def decide(workload, clusters, **options):
    return testing.decide(workload, clusters, **{"flags": ON, "explain": True} | options)


def test_what_a_cluster_cannot_hold_goes_to_the_others_by_their_weights():
    outcome = decide(binding(14, "StaticWeight", weights={"a": 4, "b": 2, "c": 1}), fleet(a=2, b=99, c=99))
    assert outcome.targets == {"a": 2, "b": 8, "c": 4}
    assert "full: a 2" in outcome.notes


def test_with_room_everywhere_static_weights_divide_as_without_it():
    workload, clusters = binding(11, "StaticWeight", weights={"a": 3, "b": 3, "c": 1}), fleet(a=99, b=99, c=99)
    assert decide(workload, clusters).targets == testing.decide(workload, clusters).targets


def test_nothing_spills_onto_a_cluster_without_a_weight():
    outcome = decide(binding(5, "StaticWeight", weights={"a": 1}), fleet(a=2, b=99))
    assert outcome.reason == "Unschedulable"
    assert (
        "available replicas 2 are not enough to schedule. Needs 5. No static weight: b. Short of cpu" in outcome.message
    )


def test_new_room_takes_new_replicas_and_a_reschedule_restores_the_weights():
    workload, clusters = binding(12, "StaticWeight", targets={"a": 2, "b": 8}), fleet(a=99, b=99)
    assert decide(workload, clusters).targets == {"a": 4, "b": 8}
    assert decide(scaled(workload, 8), clusters).targets == {"a": 2, "b": 6}
    assert decide(fresh(workload), clusters).targets == {"a": 6, "b": 6}


def test_edited_weights_are_applied_at_once():
    placed = binding(10, "StaticWeight", weights={"a": 1, "b": 1}, targets={"a": 5, "b": 5})
    edited = binding(10, "StaticWeight", weights={"a": 9, "b": 1}, targets={"a": 5, "b": 5})
    assert decide(edited | {"metadata": placed["metadata"]}, fleet(a=2, b=0)).targets == {"a": 7, "b": 3}


def test_a_duplicated_workload_skips_clusters_that_cannot_hold_it():
    outcome = decide(binding(3, "Duplicated"), fleet(a=2, b=3))
    assert outcome.targets == {"b": 3}
    assert outcome.refused == {"a": "cluster(s) did not have room for the workload"}


def test_ordered_affinities_fall_back_from_a_full_cluster():
    assert decide(binding(3, "Duplicated", terms=[["a"], ["b"]]), fleet(a=2, b=9)).targets == {"b": 3}


def test_a_full_cluster_keeps_the_workload_that_fills_it():
    assert decide(binding(3, "Duplicated", targets={"a": 3}), fleet(a=0, b=9)).targets == {"a": 3, "b": 3}
    assert decide(binding(4, "Duplicated", targets={"a": 3}), fleet(a=1)).targets == {"a": 4}


def test_a_workload_scaled_beyond_every_cluster_keeps_its_targets():
    outcome = decide(binding(9, "Duplicated", targets={"a": 3, "b": 3}), fleet(a=1, b=2))
    assert (outcome.reason, outcome.targets) == ("Unschedulable", {"a": 3, "b": 3})
    assert "Short of cpu" in outcome.message


@pytest.mark.parametrize("spread", [{"cluster": (2, 2)}, {"region": (2, 2), "cluster": (2, 2)}])
def test_too_few_clusters_with_room_for_a_spread_is_unschedulable(spread):
    clusters = [placements.cluster("a", 9, region="p"), placements.cluster("b", 1, region="q")]
    outcome = decide(binding(3, "Duplicated", spread=spread), clusters)
    assert outcome.reason == "Unschedulable"
    assert "left out for lack of room: b" in outcome.message


@pytest.mark.parametrize("strategy", ["Duplicated", "StaticWeight", "Aggregated"])
def test_a_component_set_needs_room_unless_it_is_there_already(strategy):
    flags = [*ON, SETS]
    assert decide(component_set(4, strategy), fleet(a=3, b=4), flags=flags).targets == {"b": 0}
    assert decide(component_set(4, strategy), fleet(a=3), flags=flags).reason == "Unschedulable"
    outcome = decide(component_set(4, strategy, targets={"a": 0}), fleet(a=0, b=3), flags=flags)
    assert (outcome.reason, outcome.targets) == ("Success", {"a": 0})


@pytest.mark.parametrize(
    "workload",
    [
        binding(2, "Duplicated", targets={"a": 3, "b": 2}),
        binding(3, "StaticWeight", targets={"a": 3, "b": 2}),
        binding(5, "StaticWeight", targets={"a": 3, "b": 2}),
        testing.binding(kind="ConfigMap", replicas=0, strategy="Duplicated"),
    ],
)
def test_capacity_is_not_read_when_no_cluster_would_get_more(workload):
    outcome = decide(workload, fleet(a=0, b=0), plugins=[placements.NoEstimates], explain=False)
    assert outcome.reason == "Success", outcome.message


def test_an_edit_of_an_unused_term_does_not_make_a_scale_up_divide_anew():
    status = {"status": {"schedulerObservingAffinityName": "first"}}
    options = {"strategy": "StaticWeight", "targets": {"a": 9, "b": 1}, "replicas": 11, "patch": status}
    placed = testing.binding(placement=terms(first=["a", "b"], spare=["c"]), **options)
    placed["spec"]["placement"]["clusterAffinities"][1]["clusterNames"] = ["d"]
    outcome = testing.decide(placed, map(testing.cluster, "ab"), flags=["--plugins=*,CapacityFit"])
    assert outcome.targets == {"a": 9, "b": 2}
