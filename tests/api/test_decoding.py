import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage import testing
from moorage.api import applied, binding, wire
from tests.support.objects import SETTLED, decoded, models, spread, terms

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


def paths(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from paths(child, (*path, key))


def test_null_reads_as_absent():
    written = testing.binding()
    written["metadata"]["annotations"] = written["spec"]["components"] = written["status"] = None
    written["spec"]["placement"]["spreadConstraints"] = None
    assert decoded(written).faults == ()
    assert decoded(written).placement == decoded(testing.binding()).placement


def test_each_faulty_field_is_named_and_the_rest_is_kept():
    faulty = decoded(
        testing.binding(replicas=3, requests={"cpu": "lots"}, placement={"clusterAffinity": {"clusterNames": "a"}})
    )
    assert [fault.partition(":")[0] for fault in faulty.faults] == [
        "spec.placement.clusterAffinity.clusterNames",
        "spec.replicaRequirements.resourceRequest[...]",
    ]
    assert (faulty.name, faulty.replicas, faulty.is_claimed) == ("web-deployment", 3, True)


@pytest.mark.parametrize("data", [b"[]", b"{}", b'{"metadata":{"name":7}}'])
def test_an_object_without_a_readable_name_is_refused(data):
    with pytest.raises(wire.UnreadableObject):
        binding.decode(data)


def test_a_members_status_may_have_any_shape():
    statuses = [{"readyReplicas": 2}, {"readyReplicas": "two"}, "text", None]
    members = [{"clusterName": "a", "status": status} for status in statuses]
    read = decoded(testing.binding(patch={"status": {"aggregatedStatus": members}}))
    assert [member.ready_replicas for member in read.members] == [2, None, None, None]


@given(st.data(), JSON)
def test_any_value_anywhere_below_the_name_still_gives_an_object(data, value):
    placement = terms(first=["a"]) | spread(region=(1, 2))
    written = data.draw(
        st.sampled_from(
            [
                testing.binding(requests={"cpu": 1}, placement=placement, targets={"a": 1}, patch={"status": SETTLED}),
                testing.cluster("a", zones=["z"], taints=["k=v:NoSchedule"], patch=models((1, 2, "4Gi"))),
            ]
        )
    )
    written = json.loads(json.dumps(written))
    *parents, last = data.draw(st.sampled_from([path for path in paths(written) if path[0] in ("spec", "status")]))
    holder = written
    for key in parents:
        holder = holder[key]
    holder[last] = value
    assert decoded(written).name == written["metadata"]["name"]


@pytest.mark.parametrize(
    ("placement", "annotation"),
    [
        ({}, "{}"),
        (
            {"replicaScheduling": {"weightPreference": {}}, "clusterAffinity": {"exclude": [], "clusterNames": ["a"]}},
            '{"clusterAffinity":{"clusterNames":["a"]},"replicaScheduling":{"weightPreference":{}}}',
        ),
        (
            {"clusterTolerations": [{"tolerationSeconds": 0, "value": "", "key": "<&é>"}]},
            '{"clusterTolerations":[{"key":"\\u003c\\u0026é\\u003e","tolerationSeconds":0}]}',
        ),
        (
            {"clusterAffinities": [{"labelSelector": {"matchLabels": {"z": "", "a": "1"}}}]},
            '{"clusterAffinities":[{"affinityName":"","labelSelector":{"matchLabels":{"a":"1","z":""}}}]}',
        ),
        (
            {"replicaScheduling": {"weightPreference": {"staticWeightList": [{}]}}},
            '{"replicaScheduling":{"weightPreference":{"staticWeightList":[{"targetCluster":{},"weight":0}]}}}',
        ),
        (
            {"fromTheFuture": {"n": 0}, "spreadConstraints": [{"minGroups": 1, "maxGroups": 0}]},
            '{"spreadConstraints":[{"minGroups":1}],"fromTheFuture":{"n":0}}',
        ),
    ],
)
def test_the_annotation_is_written_as_karmada_writes_it(placement, annotation):
    assert applied.render(json.dumps(placement).encode()) == annotation
    assert applied.parse(annotation) == applied.parse(json.dumps(placement))


@pytest.mark.parametrize("annotation", ["{", "7", '{"clusterAffinity":7}', "[" * 100_000])
def test_an_annotation_that_is_no_placement_parses_to_nothing(annotation):
    assert applied.parse(annotation) is None
