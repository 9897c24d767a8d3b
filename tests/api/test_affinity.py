import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.api.affinity import Affinity
from moorage.api.taints import Taint, Toleration
from moorage.state.store import FleetStore
from tests.support.objects import a_cluster

FLEET = FleetStore(
    [
        a_cluster("a", labels={"env": "prod", "n": "1"}, provider="aws", region="7", zones=["z1", "z2"]),
        a_cluster("b", labels={"env": "dev"}, region="eu", zones=["z2"]),
        a_cluster("c", labels={"env": ""}),
    ]
).current()


def label(key, operator, *values):
    return {"labelSelector": {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}}


def field(*expression):
    return {"fieldSelector": label(*expression)["labelSelector"]}


@pytest.mark.parametrize(
    ("written", "matching"),
    [
        ({}, "abc"),
        ({"labelSelector": {}}, "abc"),
        ({"clusterNames": ["a", "b", "gone"], "exclude": ["b"]}, "a"),
        ({"labelSelector": {"matchLabels": {"env": ""}}}, "c"),
        (label("n", "NotIn", "1"), "bc"),
        (label("n", "Exists"), "a"),
        (label("n", "DoesNotExist"), "bc"),
        (label("n", "Gt", "0"), ""),
        (label("n", "NotIn"), ""),
        (label("n", "DoesNotExist", "1"), ""),
        (label("not a key", "DoesNotExist"), ""),
        (field("zone", "In", "z1", "has space"), "a"),
        (field("zone", "NotIn", "z1"), "bc"),
        (field("zone", "DoesNotExist"), "c"),
        (field("zone", "Gt", "1"), ""),
        (field("zones", "Exists"), ""),
        (field("provider", "NotIn", "aws"), "bc"),
        (field("region", "NotIn", "has space"), ""),
        (field("region", "Gt", "6"), "a"),
        (field("region", "Lt", "x"), ""),
    ],
)
def test_an_affinity_matches_as_in_karmada(written, matching):
    affinity = msgspec.convert(written, Affinity)
    assert "".join(cluster.name for cluster in FLEET.at(FLEET.matching(affinity))) == matching


EXPRESSIONS = st.lists(
    st.fixed_dictionaries(
        {
            "key": st.sampled_from(["env", "n", "zone", "region", "provider"]) | st.text(max_size=3),
            "operator": st.sampled_from(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Near"]),
            "values": st.lists(st.sampled_from(["prod", "", "1", "8", "z2", "eu"]) | st.text(max_size=3), max_size=2),
        }
    ),
    max_size=2,
)


@given(EXPRESSIONS, EXPRESSIONS, st.lists(st.sampled_from("abx")), st.lists(st.sampled_from("abx"), max_size=1))
def test_the_indexes_agree_with_testing_each_cluster(labels, fields, names, excluded):
    written = {
        "labelSelector": {"matchExpressions": labels},
        "fieldSelector": {"matchExpressions": fields},
        "clusterNames": names,
        "exclude": excluded,
    }
    affinity = msgspec.convert(written, Affinity)
    assert FLEET.matching(affinity).tolist() == [affinity.matches(cluster) for cluster in FLEET]


def test_a_mismatch_says_what_the_cluster_has_and_what_it_needs():
    affinity = msgspec.convert({"labelSelector": {"matchLabels": {"env": "prod"}}}, Affinity)
    assert affinity.mismatch(FLEET.get("b")) == "has label env=dev; needs env=prod"


@pytest.mark.parametrize(
    ("toleration", "repels"),
    [
        (Toleration(operator="Exists"), False),
        (Toleration(key="k", value="v"), False),
        (Toleration(key="k", operator="Equal", value="other"), True),
        (Toleration(key="k", operator="Exists", effect="NoExecute"), True),
        (Toleration(key="k", operator="Gt", value="v"), True),
    ],
)
def test_tolerations(toleration, repels):
    assert Taint("k", "v", "NoSchedule").repels([toleration]) is repels


def test_a_preference_repels_nothing():
    assert not Taint("k", "v", "PreferNoSchedule").repels([])
