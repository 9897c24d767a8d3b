"""`moorage descheduler` and stuck replicas, with real API servers, estimators and TLS."""

from pathlib import Path

import yaml

from tests.descheduler.karmada import placed, report, targets
from tests.descheduler.running import await_rounds
from tests.descheduler.world import cluster
from tests.support.estimators import EXPIRED, Certificates, await_ready, node, pod, service, start_estimator, workload
from tests.support.plane import eventually
from tests.support.workloads import workload_of

ROLE = Path(__file__).parents[2] / "deploy" / "descheduler-role.yaml"
QUICKLY = ("--descheduling-interval=100ms", "--cool-down=0")
MOVES, HELD = "moorage_descheduler_moves_total", "moorage_descheduler_held_total"


def join(plane, member, name, *flags):
    estimator = start_estimator(member, name, *flags, wait=False)
    plane.create(service(name, estimator.port, "localhost"), cluster(name))
    return estimator


def strand(member, kind, name):
    """A workload with one pod on the member's only node, and three that have waited for ten minutes."""
    owner = member.create(workload(kind, name, replicas=4, cpu="1"))
    if kind == "Deployment":
        owner = member.create(workload("ReplicaSet", f"{name}-a", replicas=4, owner=owner, cpu="1"))
    member.create(pod(f"{name}-0", node="only", owner=owner, cpu="1"))
    member.create(*(pod(f"{name}-{number}", owner=owner, stuck_for=600, cpu="1") for number in (1, 2, 3)))
    return placed(name, kind=kind, targets={"east": 4}, ready={"east": 1})


def test_stuck_replicas_of_a_deployment_and_a_stateful_set_go_to_another_member(plane, member, tmp_path):
    certificates = Certificates(tmp_path)
    # The control plane's own API server doubles as the member with room.
    member.create(node("only", cpu="2"))
    plane.create(node("roomy", cpu="16"))
    servers = {"east": member, "west": plane}
    estimators = [join(plane, server, name, *certificates.server_flags()) for name, server in servers.items()]
    bindings = [strand(member, "Deployment", "web"), strand(member, "StatefulSet", "store")]
    plane.create(*map(workload_of, bindings), *bindings, *yaml.safe_load_all(ROLE.read_text()))
    for estimator in estimators:
        await_ready(estimator)
    plane.moorage("scheduler", "--leader-elect=false", "--enable-scheduler-estimator", *certificates.client_flags())
    descheduler = plane.moorage(
        "descheduler",
        *QUICKLY,
        "--additional-kinds=StatefulSet",
        *certificates.client_flags(),
        kubeconfig=plane.kubeconfig(service_account="karmada-system/moorage-descheduler"),
    )

    eventually(lambda: all(targets(plane.get(each)) == {"east": 1, "west": 3} for each in bindings), timeout=60)
    # The member has not acted yet, and its estimator still counts the same pods.
    eventually(lambda: descheduler.metric(HELD, reason="ReductionPending") >= 4)
    for each in bindings:
        for number in (1, 2, 3):
            member.delete(pod(f"{each['spec']['resource']['name']}-{number}"))
        plane.patch_status(each, {"aggregatedStatus": [report("east", 1), report("west", 3)]})
    writes = plane.writes()
    await_rounds(descheduler, 5)
    assert plane.writes() == writes
    assert [plane.get(each)["metadata"]["generation"] for each in bindings] == [3, 3]
    assert descheduler.metric("moorage_descheduler_replicas_total", result="success") == 6
    assert descheduler.metric("workqueue_adds_total", name="descheduler") > 0

    assert descheduler.stop() == 0
    ours = [each for each in plane.events() if each["source"]["component"] == "karmada-descheduler"]
    assert {each["reason"] for each in ours} == {"DescheduleBindingSucceed"}
    about = sorted(each["involvedObject"]["name"] for each in ours)
    assert about == ["store", "store-statefulset", "web", "web-deployment"]


def test_neither_a_dry_run_nor_a_standby_writes_until_the_lease_is_free(plane, member):
    estimator = join(plane, member, "east")
    lease = {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"namespace": "karmada-system", "name": "karmada-descheduler"},
        "spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600},
    }
    binding = plane.create(lease, strand(member, "Deployment", "web"))
    await_ready(estimator)
    writes = plane.writes("resourcebindings|events")
    dry = plane.moorage("descheduler", *QUICKLY, "--dry-run")
    standby = plane.moorage("descheduler", *QUICKLY, "--leader-elect-retry-period=100ms")

    eventually(lambda: standby.probe("/readyz") == 200 and dry.metric(MOVES, result="dry_run") >= 3, timeout=60)
    assert "Would deschedule" in dry.log()
    assert dry.stop() == 0
    assert plane.writes("resourcebindings|events") == writes
    assert plane.get(lease)["spec"]["holderIdentity"] == "another"

    plane.patch(lease, {"spec": {"holderIdentity": ""}})
    eventually(lambda: targets(plane.get(binding)) == {"east": 1})
    assert standby.stop() == 0
    assert not plane.get(lease)["spec"].get("holderIdentity")


def test_faulty_certificates_are_named_and_nothing_is_written(plane, member, tmp_path):
    ours, others = Certificates(tmp_path), Certificates(tmp_path)
    estimator = join(plane, member, "east", *ours.server_flags())
    binding = plane.create(strand(member, "Deployment", "web"))
    await_ready(estimator)
    faults = {
        "is not from the CA in": [others.client_flags()[0], *ours.client_flags()[1:]],
        "it has expired or is from another CA": ours.client_flags(**EXPIRED),
        "wants a client certificate": ours.client_flags()[:1],
    }
    started = {
        words: plane.moorage("descheduler", *QUICKLY, "--leader-elect=false", *flags) for words, flags in faults.items()
    }
    for words, descheduler in started.items():
        eventually(lambda each=descheduler: each.metric(HELD, reason="NoEstimate") >= 2, timeout=60)
        eventually(lambda words=words, each=descheduler: words in each.log())
    assert plane.get(binding) == binding


def test_an_estimator_that_is_killed_during_a_call_causes_no_write(plane, member):
    estimator = join(plane, member, "east")
    stuck = strand(member, "Deployment", "web")
    await_ready(estimator)
    descheduler = plane.moorage("descheduler", *QUICKLY, "--leader-elect=false", "--scheduler-estimator-timeout=1m")
    eventually(lambda: "Connected to the estimator" in descheduler.log(), timeout=60)
    await_rounds(descheduler, 1)  # By then it has its first answer about the member's nodes.
    estimator.freeze()
    binding = plane.create(stuck)
    eventually(lambda: descheduler.metric("workqueue_longest_running_processor_seconds") > 0.2)
    estimator.end()

    eventually(lambda: descheduler.metric(HELD, reason="NoEstimate") >= 2)
    assert "Lost the estimator during a call" in descheduler.log()
    assert plane.get(binding) == binding
