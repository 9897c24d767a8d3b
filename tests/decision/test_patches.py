import datetime

import pytest

from moorage import Limit
from moorage.decision.patches import Report, spec_patch, status_patch
from moorage.framework.failures import Failure, Shortage
from tests.support.objects import SCHEDULED, SETTLED, a_binding, a_cluster, a_decider, terms

NOW, STAMP = datetime.datetime(2026, 3, 4, 5, 6, 7, 8, datetime.UTC), "2026-03-04T05:06:07Z"
APPLIED = {"type": "FullyApplied", "status": "True", "fromTheFuture": 1}


def with_status(**status):
    return a_binding(targets={"a": 1}, patch={"metadata": {"generation": 5}, "status": status})


def status(binding, report):
    return (status_patch(binding, report, generation=5, now=NOW) or {}).get("status")


def test_the_same_targets_in_another_order_are_no_change():
    assert spec_patch(a_binding(targets={"a": 1, "b": 2}), {"b": 2, "a": 1}) is None


def test_targets_keep_the_fields_of_newer_versions():
    binding = a_binding(
        targets={"a": 1}, patch={"spec": {"clusters": [{"name": "a", "replicas": 1, "components": [7]}]}}
    )
    assert spec_patch(binding, {"a": 2, "b": 0}) == {
        "spec": {"clusters": [{"name": "a", "replicas": 2, "components": [7]}, {"name": "b"}]}
    }


def test_no_targets_removes_the_field():
    assert spec_patch(a_binding(targets={"a": 1}), {}) == {"spec": {"clusters": None}}


def test_a_success_sets_the_condition_beside_the_others_and_advances_the_generation():
    assert status(with_status(conditions=[APPLIED]), Report(term="first")) == {
        "conditions": [APPLIED, SCHEDULED | {"lastTransitionTime": STAMP}],
        "schedulerObservedGeneration": 5,
        "schedulerObservingAffinityName": "first",
        "lastScheduledTime": STAMP,
    }


def test_a_failure_advances_neither_the_generation_nor_the_time():
    written = status(
        with_status(**SETTLED, schedulerObservedGeneration=4), Report(Failure("Unschedulable", "full"), stamp=True)
    )
    assert list(written) == ["conditions"]
    assert written["conditions"][0]["lastTransitionTime"] == STAMP


def test_the_transition_time_moves_only_with_the_status():
    failed = with_status(conditions=[SCHEDULED | {"status": "False", "reason": "NoClusterFit"}])
    (condition,) = status(failed, Report(Failure("Unschedulable", "full")))["conditions"]
    assert condition["lastTransitionTime"] == SCHEDULED["lastTransitionTime"]


def test_a_status_that_is_already_right_is_not_written_unless_a_reschedule_has_to_end():
    settled = with_status(**SETTLED, schedulerObservedGeneration=5)
    assert status(settled, Report()) is None
    assert status(settled, Report(stamp=True)) == {"lastScheduledTime": STAMP}


@pytest.mark.parametrize(
    ("left_behind", "term"),
    [
        ({}, "second"),
        ({**SETTLED, "schedulerObservedGeneration": 3, "schedulerObservingAffinityName": "first"}, "second"),
        ({"schedulerObservingAffinityName": "third"}, "third"),
        ({**SETTLED, "schedulerObservedGeneration": 5, "schedulerObservingAffinityName": "first"}, None),
        ({"schedulerObservedGeneration": 5, "schedulerObservingAffinityName": "first"}, None),
    ],
)
def test_the_term_of_a_half_written_binding_is_the_first_that_covers_its_targets(left_behind, term):
    placement = terms(first=["a"], second=["a", "b"], third=["b"])
    binding = a_binding(
        targets={"b": 1}, placement=placement, patch={"metadata": {"generation": 5}, "status": left_behind}
    )
    assert Report.of_settled(binding, a_decider(a_cluster("a"), a_cluster("b")).clusters.current()).term == term


@pytest.mark.parametrize(
    ("failure", "only_figures"),
    [
        (Failure("Unschedulable", "Needs 12.", Shortage((("b", 3, Limit("cpu", "3500m cpu left")),), False)), True),
        (Failure("Unschedulable", "Needs 10.", Shortage((("a", 1, Limit("memory", "1Gi left")),), False)), False),
        (Failure("Unschedulable", "Needs 10."), False),
    ],
)
def test_telling_new_figures_from_a_new_cause(failure, only_figures):
    old = "Needs 10. Short of cpu. Most room: [a can take 1 more: 1 cpu left]"
    binding = with_status(conditions=[SCHEDULED | {"status": "False", "reason": "Unschedulable", "message": old}])
    assert failure.is_told_by(binding.scheduled) is only_figures
