"""Karmada's version is told from the bindings' schema, with no more rights than the programs' roles give."""

import json
import urllib.error
import urllib.request

import pytest

from moorage.testing import binding, cluster
from tests.support.karmadas import Karmada
from tests.support.kinds import BINDING_SCHEMAS, KARMADA_KINDS, definition, definition_of
from tests.support.plane import eventually
from tests.support.scheduling import BINDING_WRITES, settles, targets

LEASES = "/apis/coordination.k8s.io/v1/namespaces/karmada-system/leases"
WARNING = "The API server"
ADVICE = "set --karmada-version (karmada.version in the chart)"
COMMANDS = [["plan"], ["explain", "web"], ["status"], ["status", "--watch"], ["console", "--port=0"], ["drain", "a"]]
TELLING = """
from moorage import Plugin

class Telling(Plugin):
    def filter(self, cycle, cluster):
        print("deciding under", cycle.fleet.karmada, flush=True)
"""


@pytest.fixture
def karmada_is(plane):
    """Takes a minor version, or None for a schema that says nothing."""

    def install(minor):
        kind = "ResourceBinding"
        wanted = definition_of(kind, minor) if minor else definition(kind, *KARMADA_KINDS[kind])
        plane.patch(wanted, {"spec": wanted["spec"]})
        words = f"stand-in for Karmada 1.{minor or ''}"
        eventually(lambda: (words in str(plane.get(BINDING_SCHEMAS))) == bool(minor))

    yield install
    install(18)


def log_of(plane, *flags):
    program = plane.moorage("scheduler", "--dry-run", *flags)
    eventually(lambda: "Shadowing" in program.log())
    return program.log()


def command(plane, *words):
    return plane.spawn("moorage", *words, f"--kubeconfig={plane.kubeconfig()}")


def why_not_ready(program):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as refusal:
        direct.open(f"http://127.0.0.1:{program.health_port}/readyz", timeout=10)
    with refusal.value as reply:
        return reply.read().decode()


@pytest.mark.parametrize("minor", [15, 16, 17, 18, 19])
def test_each_version_is_detected_and_warnings_are_given_once(plane, karmada_is, tmp_path, minor):
    karmada_is(minor)
    log = log_of(plane, f"--plugin-dir={tmp_path}", "--feature-gates=WorkloadAffinity=true")
    assert f"Following Karmada version=1.{minor}" in log
    assert WARNING not in log
    assert log.count("holds no plugin") == 1
    assert log.count("does nothing before Karmada 1.17") == (minor < 17)


def test_the_gates_follow_the_version_that_was_detected(plane, karmada_is):
    karmada_is(19)
    scheduler = plane.moorage("scheduler", "--rate-limiter-qps=5")
    eventually(lambda: "do nothing with PriorityBasedScheduling" in scheduler.log())


@pytest.mark.parametrize("words", [["scheduler"], ["plan"], ["explain", "web"]], ids=" ".join)
def test_decisions_follow_the_version_that_was_detected(plane, karmada_is, tmp_path, words):
    karmada_is(16)
    (tmp_path / "telling.py").write_text(TELLING)
    plane.create(cluster("a"), binding("web", replicas=1))
    flags = [*words, f"--plugin-dir={tmp_path}", "--plugins=*,Telling"]
    program = plane.moorage(*flags) if words == ["scheduler"] else command(plane, *flags)
    eventually(lambda: "deciding under 1.16" in program.log())


@pytest.mark.parametrize(
    ("program", "minor", "words"),
    [("scheduler", None, "from the schema"), ("scheduler", 14, "older than 1.15"), ("descheduler", None, "from the")],
)
def test_a_service_that_cannot_tell_takes_no_lease_until_it_can(plane, karmada_is, program, minor, words):
    karmada_is(minor)
    service = plane.moorage(program)
    eventually(lambda: ADVICE in service.log())
    assert words in why_not_ready(service)
    assert service.probe("/healthz") == 200
    assert not plane.list(LEASES)

    karmada_is(17)

    eventually(lambda: plane.list(LEASES) and service.probe("/readyz") == 200)
    assert "Following Karmada version=1.17" in service.log()


@pytest.mark.parametrize("status", [404, 503])
def test_a_service_retries_a_server_that_refuses_and_can_be_stopped_meanwhile(plane, proxy, status):
    outage = proxy.answer(status, path="/openapi")
    scheduler = plane.moorage("scheduler", kubeconfig=proxy.kubeconfig())
    eventually(lambda: outage.hits >= 3)
    assert ADVICE in why_not_ready(scheduler)
    assert scheduler.log().count(ADVICE) == 1
    assert scheduler.stop() == 0
    assert len(proxy.requests) == outage.hits


def test_faults_do_not_wait_for_the_version(plane, proxy, tmp_path):
    proxy.answer(503, path="/openapi")
    misspelt = plane.moorage("scheduler", "--plugins=*,Nope", kubeconfig=proxy.kubeconfig())
    assert (misspelt.wait(30), proxy.requests) == (2, [])

    (tmp_path / "telling.py").write_text(TELLING + "    def __init__(self):\n        raise ValueError('no key')\n")
    flags = (f"--plugin-dir={tmp_path}", "--plugins=*,Telling")
    broken = plane.moorage("scheduler", *flags, kubeconfig=proxy.kubeconfig())
    assert broken.wait(30) == 2
    assert "no key" in broken.log()


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_a_command_that_cannot_tell_says_what_to_set(plane, karmada_is, words):
    karmada_is(None)
    stored = plane.create(cluster("a"))
    program = command(plane, *words)
    assert program.wait(60) == 2
    assert ADVICE in program.log()
    assert plane.get(stored) == stored


def test_a_named_version_and_undoing_a_drain_need_no_schema(plane, karmada_is, tmp_path):
    karmada_is(None)
    plane.create(cluster("a"))
    (values := tmp_path / "values.yaml").write_text(json.dumps({"karmada": {"version": "1.17"}}))
    assert command(plane, "drain", "a", "--undo").wait(60) == 0
    assert command(plane, "plan", f"--values={values}").wait(60) == 0
    assert command(plane, "plan", f"--values={values}", "--karmada-version=auto").wait(60) == 2
    plane.moorage("scheduler", "--karmada-version=1.17")
    settles(plane, plane.create(binding("web", replicas=1)))


def test_a_standby_does_not_lead_under_the_version_from_before_an_upgrade(plane, proxy, karmada_is):
    plane.create(cluster("a"))
    leader = plane.moorage("scheduler", "--karmada-version=1.18")
    eventually(lambda: "Leading" in leader.log())
    standby = plane.moorage("scheduler", "--leader-elect-retry-period=200ms", kubeconfig=proxy.kubeconfig())
    eventually(lambda: "Standing by" in standby.log())
    karmada_is(19)

    with proxy.hold(path="/leases"):
        assert leader.stop() == 0
        web = plane.create(binding("web", replicas=1))

    assert standby.wait(20) == 0
    assert "was=1.18 now=1.19" in standby.log()
    assert not proxy.seen(**BINDING_WRITES) and not targets(plane.get(web))
    assert [each["spec"]["holderIdentity"] for each in plane.list(LEASES)] == [""]


def test_an_upgrade_ends_a_leader_but_a_schema_that_cannot_be_read_does_not(plane, proxy, karmada_is):
    plane.create(cluster("a"))
    scheduler = plane.moorage("scheduler", kubeconfig=proxy.kubeconfig())
    settles(plane, plane.create(binding("early", replicas=1)))
    outage = proxy.answer(503, path="/openapi")
    descheduler = plane.moorage("descheduler")
    eventually(lambda: "Leading" in descheduler.log())

    karmada_is(19)

    assert descheduler.wait(60) == 0
    assert "was=1.18 now=1.19" in descheduler.log()
    eventually(lambda: outage.hits, timeout=60)
    settles(plane, plane.create(binding("late", replicas=1)))
    assert scheduler.poll() is None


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
    plan = command(plane, "plan", "--karmada-version=1.18")
    assert plan.wait(60) == 0
    assert "Set --karmada-version=1.19" in plan.log()


def test_the_doctor_asks_the_api_server_when_no_image_tells(plane, karmada_is):
    karmada_is(16)
    plane.create(*Karmada("manifests", "karmada-system", tag="latest").objects().values())
    doctor = plane.spawn("moorage", "doctor", f"--kubeconfig={plane.kubeconfig()}", "--karmada-context=test")
    assert doctor.wait(60) == 0
    assert "does not tell" not in doctor.log() and "  version:" not in doctor.log()


def test_the_doctor_names_the_schedulers_version_when_the_api_server_has_another(plane):
    plane.create(*Karmada("manifests", "karmada-system", tag="v1.16.8").objects().values())
    doctor = command(plane, "doctor", "--karmada-context=test")
    assert doctor.wait(60) == 0
    assert '  version: "1.16"\n' in doctor.log()
