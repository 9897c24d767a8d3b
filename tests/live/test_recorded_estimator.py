"""Moorage's programs repeat what Karmada's estimator and descheduler were recorded doing."""

import base64

import grpc

from moorage.estimator.wire import estimator_pb2 as pb
from tests.descheduler.running import await_rounds
from tests.descheduler.world import cluster
from tests.recorded import member as recorded
from tests.support.estimators import Certificates, await_ready, channel_to, node, service, start_estimator
from tests.support.plane import eventually
from tests.support.scheduling import start, targets

# What Moorage answers instead. Each is a departure in docs/compatibility.md.
ON_PURPOSE = {
    "unparsable quantity": (
        "UNKNOWN",
        "failed to estimate replicas: the request for 'cpu': 'lots' is not a quantity such as 500m, 2 or 4Gi",
    ),
    "empty namespace: the quotas of every namespace apply": ("OK", 46),
    "assumed workloads ignored without their gate": ("OK", 4),
    "stuck: StatefulSet is unsupported": ("OK", 0),
}
SET_BY_THE_SERVER = ("uid", "resourceVersion", "creationTimestamp", "managedFields")


def replay(exchange, estimator):
    metadata = [(key, value) for key, value in (exchange.get("metadata") or {}).items() if key == "object"]
    with channel_to(estimator) as channel:
        call = channel.unary_unary(exchange["method"])
        try:
            return "OK", call(base64.b64decode(exchange["requestBase64"]), timeout=30, metadata=metadata)
        except grpc.RpcError as error:
            return error.code().name, error.details()


def expected(exchange):
    if exchange["name"] in ON_PURPOSE:
        code, outcome = ON_PURPOSE[exchange["name"]]
        return code, pb.Answer(count=outcome).SerializeToString() if code == "OK" else outcome
    status = exchange["status"]
    return status["code"], base64.b64decode(exchange["responseBase64"]) if status["code"] == "OK" else status["message"]


def comparable(binding):
    metadata = {key: value for key, value in binding["metadata"].items() if key not in SET_BY_THE_SERVER}
    return binding | {"metadata": metadata}


def test_the_estimator_gives_the_recorded_answers(member):
    assert ON_PURPOSE.keys() <= {exchange["name"] for exchange in recorded.EXCHANGES}
    recorded.store(member)
    # A later --cluster-name wins, so each estimator runs with the recorded one.
    flag_sets = {tuple(exchange["estimatorFlags"]) for exchange in recorded.EXCHANGES}
    estimators = {flags: start_estimator(member, "unnamed", *flags, wait=False) for flags in flag_sets}
    for estimator in estimators.values():
        await_ready(estimator)
    wrong = [
        f"{exchange['name']}: expected {expected(exchange)}, got {got}"
        for exchange in recorded.EXCHANGES
        if (got := replay(exchange, estimators[tuple(exchange["estimatorFlags"])])) != expected(exchange)
    ]
    assert not wrong, "\n".join(wrong)


def test_the_descheduler_makes_the_recorded_write_and_the_scheduler_follows(plane, member, tmp_path):
    before, after = recorded.read("deschedule-before"), recorded.read("deschedule-after")
    certificates = Certificates(tmp_path)
    recorded.store(member)
    # The control plane's own API server doubles as europe-1.
    plane.create(node("roomy", cpu="16", memory="64Gi", labels={"pool": "media", "kubernetes.io/arch": "amd64"}))
    for name, server in {"east-1": member, "europe-1": plane}.items():
        estimator = start_estimator(server, name, *certificates.server_flags(), wait=False)
        plane.create(service(name, estimator.port, "localhost"), cluster(name))
        await_ready(estimator)
    # Storing it in two steps brings it to the recorded generation.
    plane.create(comparable(before) | {"spec": before["spec"] | {"clusters": []}})
    plane.patch(before, {"spec": before["spec"]})

    # Karmada keeps no history.
    quickly = ("--descheduling-interval=200ms", "--cool-down=0", "--leader-elect=false", "--history=false")
    descheduler = plane.moorage("descheduler", "--preset=karmada", *quickly, *certificates.client_flags())
    eventually(lambda: targets(plane.get(before)) != targets(before), timeout=60)
    await_rounds(descheduler)
    assert comparable(plane.get(before)) == comparable(after)

    start(plane, "--preset=karmada", "--enable-scheduler-estimator", *certificates.client_flags())
    eventually(lambda: sum(targets(plane.get(before)).values()) == before["spec"]["replicas"], timeout=60)
    await_rounds(descheduler, 5)
    assert targets(plane.get(before)) == {"east-1": 1, "europe-1": 8}
