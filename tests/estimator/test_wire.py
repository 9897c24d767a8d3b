import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

from moorage.api.binding import Resource
from moorage.api.resources import AssumedWorkload
from moorage.estimator.client import requests as writing
from moorage.estimator.server import requests as reading
from moorage.estimator.wire import estimator_pb2 as pb
from tests.estimator.members import pods

ROOT = Path(__file__).parents[2]
CLAIM = {
    "nodeSelector": {"disk": "ssd"},
    "hardNodeAffinity": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "k", "operator": "Exists"}]}]},
    "tolerations": [{"key": "k"}, {"operator": "Exists", "tolerationSeconds": 0}],
}


def request(**needs):
    return pb.ReplicasRequest.FromString(writing.replicas(pods(**needs).requirements))


def test_the_generated_code_matches_the_proto_file(tmp_path):
    def descriptor(folder):  # The rest of the file names the generator's version.
        code = ast.parse((folder / "moorage/estimator/wire/estimator_pb2.py").read_text())
        return max((n.value for n in ast.walk(code) if isinstance(n, ast.Constant) and type(n.value) is bytes), key=len)

    subprocess.run([ROOT / "hack/generate-proto", tmp_path], check=True, env=os.environ | {"PYTHON": sys.executable})
    assert descriptor(tmp_path) == descriptor(ROOT / "src"), "run hack/generate-proto"


def test_kubernetes_types_are_spelled_as_kubernetes_spells_them():
    written = request(cpu="500m", claim=CLAIM).replica_requirements
    assert written.resource_request_bytes == {"cpu": b"\x0a\x04500m"}
    assert written.node_claim.node_affinity_bytes == b"\x0a\x0d\x0a\x0b\x0a\x01k\x12\x06Exists"
    assert written.node_claim.tolerations_bytes == [
        b"\x0a\x01k\x12\x00\x1a\x00\x22\x00",
        b"\x0a\x00\x12\x06Exists\x1a\x00\x22\x00\x28\x00",
    ]


@pytest.mark.parametrize("suffix", ["", "_bytes"])
def test_either_twin_of_each_field_is_enough(suffix):
    both, one = request(cpu="1", claim=CLAIM), request(cpu="1", claim=CLAIM)
    one.replica_requirements.ClearField(f"resource_request{suffix}")
    one.replica_requirements.node_claim.ClearField(f"node_affinity{suffix}")
    one.replica_requirements.node_claim.ClearField(f"tolerations{suffix}")
    assert reading.replica(one) == reading.replica(both)


def test_the_bytes_twin_wins_and_is_not_merged():
    mixed = request(cpu="1")
    mixed.replica_requirements.resource_request["cpu"].text = "9"
    mixed.replica_requirements.resource_request["memory"].text = "9"
    assert reading.replica(mixed).groups[0].demand == (("cpu", 1000), ("pods", 1))


def test_absent_requirements_differ_from_empty_ones():
    assert (writing.replicas(None), writing.replicas(pods().requirements)) == (b"", b"\x12\x00")


def test_a_malformed_claim_is_refused_and_spoils_no_other_assumption():
    bad, good = pods(claim={"tolerations": ["all"]}), pods(3)
    with pytest.raises(writing.MalformedClaim, match="nodeClaim"):
        writing.replicas(bad.requirements)
    sent = writing.Assumptions(pb.SetsRequest).serialize([AssumedWorkload("a", (bad,)), AssumedWorkload("b", (good,))])
    assert [each.namespace for each in pb.SetsRequest.FromString(sent).assumed_workloads] == ["b"]


def test_assumptions_that_come_and_go_are_not_mistaken_for_each_other():
    assumptions = writing.Assumptions(pb.ReplicasRequest)
    for cpu in range(1, 50):
        sent = pb.ReplicasRequest.FromString(assumptions.serialize([AssumedWorkload("a", (pods(cpu=cpu),))]))
        assert dict(reading.assumed(sent)[0].groups[0].demand)["cpu"] == cpu * 1000


def test_any_name_makes_valid_metadata():
    assert writing.metadata(Resource("v1", "Role", "", "é\n")) == (("object", r"kind=Role, name=/\xe9\n"),)
