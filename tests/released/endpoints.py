"""The routes and metrics of the running programs."""

from pathlib import Path

import grpc
from prometheus_client.parser import text_string_to_metric_families

from moorage.testing import binding, cluster
from tests.support.estimators import Certificates, await_ready, channel_to, node, service, start_estimator
from tests.support.plane import eventually
from tests.support.scheduling import settles, start

ROUTES = ("/healthz", "/readyz", "/healthz?verbose", "/readyz?verbose")
ESTIMATOR = "/github.com.karmada_io.karmada.pkg.estimator.service.Estimator"
METHODS = (
    "/grpc.health.v1.Health/Check",
    f"{ESTIMATOR}/MaxAvailableReplicas",
    f"{ESTIMATOR}/MaxAvailableComponentSets",
    f"{ESTIMATOR}/GetUnschedulableReplicas",
)


def run_programs(plane, folder):
    """Starts each program and gives it some work, since a metric shows its labels only once it has a sample."""
    certificates = Certificates(folder)
    # The control plane's own API server doubles as the member.
    estimator = start_estimator(plane, "a", *certificates.server_flags(), wait=False)
    plane.create(node("roomy"), service("a", estimator.port, "localhost"), cluster("a"))
    await_ready(estimator)
    asking = ("--enable-scheduler-estimator", *certificates.client_flags())
    programs = {
        "scheduler": start(plane, *asking, elect=True),
        "shadow": start(plane, "--dry-run", *asking),
        "descheduler": plane.moorage("descheduler", "--descheduling-interval=200ms", *certificates.client_flags()),
        "estimator": estimator,
    }
    eventually(lambda: all(program.probe("/readyz") == 200 for program in programs.values()), 90)
    eventually(lambda: "Shadowing" in programs["shadow"].log())  # It decides only what it has seen unplaced.
    settles(plane, plane.create(binding(requests={"cpu": 1})), {"a": 1})
    certificate, key = map(Path, certificates.issue("client.invalid"))
    trusted = certificates.ca.cert_pem.bytes()
    estimator.credentials = grpc.ssl_channel_credentials(trusted, key.read_bytes(), certificate.read_bytes())
    return programs


def offered(programs):
    for name, program in programs.items():
        yield from (f"{name} GET {route}" for route in ROUTES if program.probe(route) == 200)
        for family in text_string_to_metric_families(program.metrics()):
            metric = f"{name} {family.type} {family.name}{'_total' if family.type == 'counter' else ''}"
            yield metric
            yield from (f"{metric} by {label}" for each in family.samples for label in each.labels if label != "le")
    yield from (f"estimator gRPC {method}" for method in METHODS if _serves(programs["estimator"], method))


def _serves(estimator, method):
    with channel_to(estimator, estimator.credentials) as channel:
        try:
            channel.unary_unary(method)(b"", timeout=20)
        except grpc.RpcError as error:  # an empty request may well be refused
            return error.code() not in (grpc.StatusCode.UNIMPLEMENTED, grpc.StatusCode.UNAVAILABLE)
    return True
