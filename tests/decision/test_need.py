import json

import pytest

from moorage.api import applied
from moorage.decision.need import Need
from tests.support.objects import FRESH, SCHEDULED, SETTLED, a_binding, a_cluster, a_decider, terms

LEAVING = a_cluster("leaving", patch={"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})
FAILED = {"status": {"conditions": [SCHEDULED | {"status": "False", "reason": "Unschedulable"}]}}


def edited(placement, **status):
    return {"spec": {"placement": placement}, "status": SETTLED | status}


def annotated(text):
    return {"metadata": {"annotations": {applied.ANNOTATION: text}}, "status": SETTLED}


@pytest.mark.parametrize(
    ("options", "need"),
    [
        ({}, Need.SETTLED),
        ({"targets": None}, Need.PLACEMENT_CHANGED),
        ({"replicas": 3}, Need.REPLICAS_CHANGED),
        ({"patch": FRESH}, Need.FRESH),
        ({"strategy": "Duplicated"}, Need.FOLLOWS_FLEET),
        ({"replicas": 0, "targets": {"a": 0}}, Need.FOLLOWS_FLEET),
        ({"targets": {"leaving": 2}}, Need.TARGET_LEAVING),
        ({"targets": {"vanished": 2}}, Need.SETTLED),
        ({"targets": {"vanished": 2}, "patch": FAILED}, Need.TARGET_LEAVING),
        ({"patch": FAILED}, Need.SETTLED),
        ({"patch": {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}}, Need.DELETING),
        ({"patch": {"spec": {"placement": None}}}, Need.NO_PLACEMENT),
        ({"patch": annotated("not JSON")}, Need.SETTLED),
        ({"patch": edited({"clusterAffinity": {}})}, Need.PLACEMENT_CHANGED),
        ({"patch": edited({"clusterTolerations": []})}, Need.SETTLED),
        ({"patch": edited({"fromTheFuture": 1})}, Need.SETTLED),
        ({"replicas": -1}, Need.FAULTY),
        ({"placement": {"clusterAffinities": []}}, Need.FAULTY),
    ],
)
def test_what_a_binding_needs(options, need):
    binding = a_binding(**{"replicas": 2, "targets": {"a": 2}, "patch": {"status": SETTLED}} | options)
    assert a_decider(a_cluster("a"), LEAVING).assess(binding) is need


@pytest.mark.parametrize(
    ("now", "observed", "need"),
    [
        (terms(first=["x"], second=["a"]), "second", Need.SETTLED),
        (terms(first=["b"], second=["a", "x"]), "second", Need.PLACEMENT_CHANGED),
        (terms(first=["b"]), "second", Need.PLACEMENT_CHANGED),
        (terms(first=["x"], second=["a"]), "", Need.PLACEMENT_CHANGED),
    ],
)
def test_only_an_edit_of_the_term_in_use_counts(now, observed, need):
    patch = edited(now, schedulerObservingAffinityName=observed)
    binding = a_binding(targets={"a": 1}, placement=terms(first=["b"], second=["a"]), patch=patch)
    assert a_decider(a_cluster("a")).assess(binding) is need


def test_no_replicas_and_no_cluster_is_not_mistaken_for_placed():
    placement = json.loads(a_binding().verbatim.placement)
    patch = {"metadata": {"annotations": {applied.ANNOTATION: json.dumps(placement)}}} | FAILED
    assert a_decider().assess(a_binding(replicas=0, requests={"cpu": 1}, patch=patch)) is Need.UNPLACED


@pytest.mark.parametrize(
    ("options", "served"),
    [
        ({}, True),
        ({"namespace": ""}, True),
        ({"scheduler_name": "default-scheduler"}, True),
        ({"scheduler_name": "another"}, False),
        ({"patch": {"spec": {"suspension": {"scheduling": True}}}}, False),
        ({"patch": {"spec": {"suspension": {"dispatching": True}}}}, True),
        ({"patch": {"metadata": {"labels": None}}}, False),
    ],
)
def test_which_bindings_are_ours(options, served):
    assert a_decider().serves(a_binding(**options)) is served
