"""`moorage scheduler --enable-scheduler-estimator`, with real estimators and scripted ones."""

import contextlib

import pytest

from moorage.estimator.server import listener
from moorage.estimator.wire import estimator_pb2 as pb
from tests.support.estimators import EXPIRED, Certificates, Scripted, await_ready, node, service, start_estimator
from tests.support.plane import eventually, soon

DYNAMIC = {
    "replicaScheduling": {
        "replicaSchedulingType": "Divided",
        "replicaDivisionPreference": "Weighted",
        "weightPreference": {"dynamicWeight": "AvailableReplicas"},
    }
}
APART = DYNAMIC | {"workloadAffinity": {"antiAffinity": {"groupByLabelKey": "app"}}}
REQUESTS = "moorage_estimator_client_requests_total"
UP = "moorage_estimator_client_up"


def cluster(name, cpu, sync_mode="Push"):
    """Its Service must exist first."""
    return {
        "apiVersion": "cluster.karmada.io/v1alpha1",
        "kind": "Cluster",
        "metadata": {"name": name},
        "spec": {"syncMode": sync_mode},
        "status": {
            "conditions": [{"type": "Ready", "status": "True"}],
            "apiEnablements": [
                {"groupVersion": "apps/v1", "resources": [{"name": "deployments", "kind": "Deployment"}]}
            ],
            "resourceSummary": {"allocatable": {"cpu": str(cpu), "pods": "1000"}},
        },
    }


def binding(name, replicas=1, placement=DYNAMIC, **spec):
    """Of one-CPU replicas."""
    return {
        "apiVersion": "work.karmada.io/v1alpha2",
        "kind": "ResourceBinding",
        "metadata": {"namespace": "shop", "name": name, "labels": {"propagationpolicy.karmada.io/permanent-id": "1"}},
        "spec": {
            "resource": {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "shop", "name": name},
            "replicas": replicas,
            "replicaRequirements": {"resourceRequest": {"cpu": "1"}},
            "placement": placement,
        }
        | spec,
    }


def start_scheduler(plane, *flags):
    patient = "--scheduler-estimator-timeout=20s"
    return plane.moorage("scheduler", "--leader-elect=false", "--enable-scheduler-estimator", patient, *flags)


def outcomes(plane):
    """Each binding's targets, once every binding has been decided."""
    bindings = plane.bindings()
    assert all(each.get("status", {}).get("conditions") for each in bindings)
    return {
        each["metadata"]["name"]: {
            target["name"]: target.get("replicas", 0) for target in each["spec"].get("clusters") or ()
        }
        for each in bindings
    }


@pytest.fixture
async def serve(plane):
    async def start(name, scripted, cpu):
        port = await stack.enter_async_context(listener.listen(scripted.handlers(), "127.0.0.1", 0, None))
        stack.callback(scripted.proceed.set)
        plane.create(service(name, port), cluster(name, cpu))
        return scripted

    async with contextlib.AsyncExitStack() as stack:
        yield start


def two_cpus_less_assumed(request):
    assumed = pb.ReplicasRequest.FromString(request).assumed_workloads
    return max(0, 2 - sum(component.replicas for workload in assumed for component in workload.components))


@pytest.mark.parametrize("status_cpu", [2, 100], ids=["the status agrees", "only the estimators know"])
async def test_slow_estimators_do_not_break_overcommit_protection(plane, serve, status_cpu):
    for name in ("east", "west"):
        await serve(name, Scripted(two_cpus_less_assumed, delay=1), status_cpu)
    plane.create(*(binding(f"web-{n}") for n in range(20)))
    scheduler = start_scheduler(plane, "--feature-gates=SchedulingOvercommitProtection=true")

    placed = await soon(lambda: outcomes(plane), timeout=60, interval=0.1)

    assert sorted(name for targets in placed.values() for name in targets) == ["east", "east", "west", "west"]
    assert scheduler.metric(REQUESTS, result="success") >= 20


async def test_anti_affine_bindings_part_although_they_wait_together(plane, serve):
    estimators = [await serve(name, Scripted(room), 100) for name, room in [("east", 50), ("west", 5)]]
    estimators[0].proceed.clear()
    plane.create(
        *(binding(name, workloadAffinityGroups={"antiAffinityGroup": "app=db"}, placement=APART) for name in "ab")
    )
    scheduler = start_scheduler(plane, "--feature-gates=WorkloadAffinity=true")
    await soon(lambda: estimators[0].calls and scheduler.metric("workqueue_adds_total") >= 2, timeout=60)
    await soon(lambda: not scheduler.metric("workqueue_depth"))
    estimators[0].proceed.set()

    placed = await soon(lambda: outcomes(plane))

    assert sorted(name for targets in placed.values() for name in targets) == ["east", "west"]


async def test_waiting_stalls_no_other_binding_and_needless_questions_are_not_asked(plane, serve):
    stalled, prompt = await serve("east", Scripted(5), 100), await serve("west", Scripted(5), 100)
    stalled.proceed.clear()
    plane.create(binding("waits", placement=DYNAMIC | {"clusterAffinity": {"clusterNames": ["east"]}}))
    start_scheduler(plane)
    await soon(lambda: stalled.calls, timeout=60)

    copied = binding("copied", placement={"replicaScheduling": {"replicaSchedulingType": "Duplicated"}})
    elsewhere = binding("elsewhere", placement=DYNAMIC | {"clusterAffinity": {"clusterNames": ["west"]}})
    plane.create(copied, elsewhere)
    await soon(lambda: all(plane.get(each)["spec"].get("clusters") for each in (copied, elsewhere)))

    assert "clusters" not in plane.get(binding("waits"))["spec"]
    asked = [[metadata["object"].rpartition("/")[2] for _, metadata in each.calls] for each in (stalled, prompt)]
    assert asked == [["waits"], ["elsewhere"]]


async def test_a_workload_of_several_templates_goes_where_whole_sets_fit(plane, serve):
    roomy_on_paper, _ = await serve("east", Scripted(0), 100), await serve("west", Scripted(1), 10)
    components = [
        {"name": name, "replicas": 2, "replicaRequirements": {"resourceRequest": {"cpu": "1"}}} for name in "ab"
    ]
    one_cluster = {"spreadConstraints": [{"spreadByField": "cluster", "minGroups": 1, "maxGroups": 1}]}
    plane.create(binding("stream", 0, one_cluster, components=components, replicaRequirements=None))
    start_scheduler(plane, "--feature-gates=MultiplePodTemplatesScheduling=true")

    assert list((await soon(lambda: outcomes(plane), timeout=60))["stream"]) == ["west"]
    asked = pb.SetsRequest.FromString(roomy_on_paper.calls[0][0])
    assert (asked.namespace, [each.name for each in asked.components]) == ("shop", ["a", "b"])


def test_faulty_estimators_cost_only_their_own_answers(plane, member, tmp_path):
    # Each cluster claims 10 CPUs, and any estimator that is heard says 2.
    member.create(node("a", cpu="2"))
    ours, theirs = Certificates(tmp_path), Certificates(tmp_path)
    flags = {
        "good": ours.server_flags(),
        "killed": ours.server_flags(),
        "foreign": theirs.server_flags(),
        "expired": ours.server_flags(**EXPIRED),
    }
    estimators = {name: start_estimator(member, name, *each, plane=plane, wait=False) for name, each in flags.items()}
    for estimator in estimators.values():
        await_ready(estimator)
    plane.create(service("pulled", estimators["good"].port))
    plane.create(*(cluster(name, 10) for name in flags), cluster("pulled", 10, "Pull"))
    # With NodePools it would know the nodes beforehand, and so need to ask nobody.
    own = "--disable-scheduler-estimator-in-pull-mode", "--plugins=*,-NodePools"
    scheduler = start_scheduler(plane, *ours.client_flags(), *own)
    eventually(lambda: scheduler.metric(UP) == 2, timeout=60)

    writes = plane.writes()
    estimators["killed"].freeze()
    plane.create(binding("web", 42))
    eventually(lambda: estimators["good"].metric("karmada_scheduler_estimator_estimating_request_total"))
    assert "clusters" not in plane.get(binding("web"))["spec"]
    estimators["killed"].end()

    assert eventually(lambda: outcomes(plane)) == {"web": dict.fromkeys([*flags, "pulled"], 10) | {"good": 2}}
    assert plane.writes() - writes == 3  # its creation, its targets and its status
    assert [scheduler.metric(REQUESTS, result=result) for result in ("success", "unavailable", "skipped")] == [1, 3, 1]
    for name, words in {
        "killed": "Lost the estimator during a call",
        "foreign": "certificate is not from the CA",
        "expired": "certificate has expired",
    }.items():
        assert any(words in line and f"cluster={name}" in line for line in scheduler.log().splitlines())
    assert scheduler.stop() == 0
    assert "Traceback" not in scheduler.log()


@pytest.mark.parametrize("has_certificate", [True, False])
def test_an_unverified_estimator_is_heard_only_with_a_client_certificate(plane, member, tmp_path, has_certificate):
    member.create(node("a", cpu="2"))
    ca = Certificates(tmp_path)
    start_estimator(member, "east", *ca.server_flags(**EXPIRED), plane=plane)
    plane.create(cluster("east", 10), binding("web", 3))
    scheduler = start_scheduler(
        plane, "--insecure-skip-estimator-verify", *ca.client_flags()[1:] if has_certificate else ()
    )

    assert eventually(lambda: outcomes(plane), timeout=60) == {"web": {} if has_certificate else {"east": 3}}
    assert ("wants a client certificate" in scheduler.log()) != has_certificate
    condition = plane.get(binding("web"))["status"]["conditions"][0]
    assert ("east can take 2 more" in condition["message"]) == has_certificate
    assert scheduler.stop() == 0
    assert "Traceback" not in scheduler.log()
