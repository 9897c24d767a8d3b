"""A wrong --karmada-version is told from the bindings' schema, with no more rights than the programs' roles give."""

import pytest

from moorage.testing import cluster
from tests.support.karmadas import Karmada
from tests.support.kinds import definition_of
from tests.support.plane import eventually

OPENAPI = "/openapi/v3/apis/work.karmada.io/v1alpha2"
WARNING = "The API server"


def shape(description="", **properties):
    return {
        "type": "object",
        "x-kubernetes-preserve-unknown-fields": True,
        "description": description,
        "properties": properties,
    }


def schema_of(minor):
    """Only the parts that tell the versions apart."""

    def since(first, name):
        return {name: shape()} if minor >= first else {}

    terms = {"type": "array", "items": shape(affinityName=shape(), **since(18, "overflowAffinities"))}
    spec = shape(
        placement=shape(clusterAffinities=terms),
        clusters={"type": "array", "items": shape(name=shape(), **since(19, "components"))},
        replicaRequirements=shape("newer" if minor >= 16 else "the requirements required by each replica"),
        **since(15, "components"),
        **since(17, "workloadAffinityGroups"),
    )
    return shape(f"minor {minor}", spec=spec)


@pytest.fixture
def karmada_is(plane):
    usual = definition_of("ResourceBinding")

    def install(minor):
        served = usual["spec"]["versions"][0] | {"schema": {"openAPIV3Schema": schema_of(minor)}}
        plane.patch(usual, {"spec": {"versions": [served]}})
        eventually(lambda: f"minor {minor}" in str(plane.get(OPENAPI)))

    yield install
    plane.patch(usual, {"spec": usual["spec"]})
    eventually(lambda: "minor 1" not in str(plane.get(OPENAPI)))


def log_of(plane, *flags):
    program = plane.moorage("scheduler", "--dry-run", *flags)
    eventually(lambda: "Shadowing" in program.log())
    return program.log()


@pytest.mark.parametrize(
    ("minor", "flag", "words"),
    [
        (14, "1.15", "older than 1.15"),
        (15, "1.16", "Set --karmada-version=1.15"),
        (16, "1.18", "Set --karmada-version=1.16"),
        (17, "1.18", "Set --karmada-version=1.17"),
        (18, "1.19", "Set --karmada-version=1.18"),
        (19, "1.18", "Set --karmada-version=1.19"),
    ],
)
def test_the_scheduler_names_the_version_that_the_server_shows(plane, karmada_is, minor, flag, words):
    karmada_is(minor)
    assert words in log_of(plane, f"--karmada-version={flag}")


def test_the_right_version_is_not_warned_of_and_plan_tells_a_wrong_one(plane, karmada_is):
    karmada_is(19)
    assert WARNING not in log_of(plane, "--karmada-version=1.20", "--legacy-stderr-threshold-behavior=false")
    plane.create(cluster("a"))
    plan = plane.spawn("moorage", "plan", f"--kubeconfig={plane.kubeconfig()}")
    assert plan.wait(60) == 0
    assert "Set --karmada-version=1.19" in plan.log()


def test_the_doctor_asks_the_api_server_when_no_image_tells(plane, karmada_is):
    karmada_is(16)
    plane.create(*Karmada("manifests", "karmada-system", tag="latest").objects().values())
    doctor = plane.spawn("moorage", "doctor", f"--kubeconfig={plane.kubeconfig()}", "--karmada-context=test")
    assert doctor.wait(60) == 0
    assert '  version: "1.16"\n' in doctor.log()
