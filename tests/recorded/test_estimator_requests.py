"""The estimator client writes the requests that Karmada's scheduler and descheduler were seen to send."""

import base64

import msgspec
import pytest

from moorage.api import wire
from moorage.api.binding import Resource
from moorage.api.resources import AssumedWorkload, Component, ReplicaRequirements
from moorage.estimator.client import requests
from moorage.estimator.wire import REPLICAS, SETS, UNSCHEDULABLE
from moorage.estimator.wire import estimator_pb2 as pb
from tests.recorded.member import EXCHANGES

CAPTURED = [exchange for exchange in EXCHANGES if exchange["sender"] != "synthetic"]
REQUESTS = {REPLICAS: pb.ReplicasRequest, SETS: pb.SetsRequest, UNSCHEDULABLE: pb.UnschedulableRequest}


def as_in_a_binding(value):
    """The readable form of part of a request, as a binding spells it."""
    if isinstance(value, list):
        return [as_in_a_binding(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        "hardNodeAffinity" if key == "nodeAffinity" else key: int(item)
        if key == "tolerationSeconds"
        else as_in_a_binding(item)
        for key, item in value.items()
        if not key.endswith("Bytes") and item != ""
    }


def read(value, kind):
    return wire.decoder(kind)(msgspec.json.encode(value))


@pytest.mark.parametrize("exchange", CAPTURED, ids=lambda exchange: exchange["name"])
def test_the_client_writes_the_recorded_request(exchange):
    asked, method = as_in_a_binding(exchange["request"]), exchange["method"].rpartition("/")[2]
    kind, _, subject = exchange["metadata"]["object"].removeprefix("kind=").partition(", name=")
    resource = Resource("", kind, *subject.split("/"))
    if method == UNSCHEDULABLE:
        resource = read(asked["resource"], Resource)
        ours = requests.unschedulable(resource, int(asked["unschedulableThreshold"]) / 10**9)
    else:
        if method == REPLICAS:
            ours = requests.replicas(read(asked.get("replicaRequirements"), ReplicaRequirements | None))
        else:
            ours = requests.component_sets(resource.namespace, read(asked["components"], list[Component]))
        assumed = read(asked.get("assumedWorkloads", []), list[AssumedWorkload])
        ours += requests.Assumptions(REQUESTS[method]).serialize(assumed)
    decode = REQUESTS[method].FromString
    assert decode(requests.addressed_to(asked["cluster"]) + ours) == decode(base64.b64decode(exchange["requestBase64"]))
    assert dict(requests.metadata(resource)) == {"object": exchange["metadata"]["object"]}
