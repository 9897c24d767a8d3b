"""`plan`, `explain` and `snapshot` against a real API server."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from moorage.cli.main import main
from moorage.estimator.server import listener
from moorage.estimator.wire import estimator_pb2 as pb
from moorage.preview.input import live
from moorage.schema.documents import read_documents
from tests.preview.objects import (
    AGGREGATED,
    DYNAMIC,
    binding,
    cluster,
    customization,
    deployment,
    override,
    policy,
    selecting,
    targets,
    thing,
)
from tests.support.estimators import Scripted, service
from tests.support.plane import eventually

EXAMPLE_FLEET = Path(__file__).parents[2] / "examples" / "fleet"
GATE = EXAMPLE_FLEET.parent / "gate"
RBAC = "rbac.authorization.k8s.io"


@pytest.fixture
def moorage(capsys):
    def moorage(*words):
        status = main(list(map(str, words)))
        return status, *capsys.readouterr()

    return moorage


def placements(bindings):
    return {each["metadata"]["name"]: targets(each) for each in bindings}


def reader(plane, *groups):
    """The kubeconfig of someone who has the example role, or only its rules for these API groups."""
    common = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": "reader"}}
    rules = next(yaml.safe_load_all((GATE / "reader.yaml").read_text()))["rules"]
    rules = [rule for rule in rules if not groups or rule["apiGroups"][0].partition(".")[0] in groups]
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "reader"}
    subjects = [{"apiGroup": RBAC, "kind": "User", "name": "reader"}]
    plane.create(
        common | {"kind": "ClusterRole", "rules": rules},
        common | {"kind": "ClusterRoleBinding", "roleRef": role, "subjects": subjects},
    )
    review = {
        "spec": {
            "user": "reader",
            "resourceAttributes": {"group": "work.karmada.io", "resource": "resourcebindings", "verb": "list"},
        }
    }
    eventually(
        lambda: plane.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]
    )
    return plane.kubeconfig(user="reader")


def test_a_plan_writes_nothing_and_says_what_the_scheduler_then_does(plane, moorage, monkeypatch):
    monkeypatch.setattr(live, "_PAGE_SIZE", 2)
    for file in sorted(EXAMPLE_FLEET.glob("*.yaml")):
        plane.create(*filter(None, yaml.safe_load_all(file.read_text())))
    kubeconfig = reader(plane)
    writes = plane.writes()
    status, out, err = moorage("plan", "--kubeconfig", kubeconfig, "-o", "json")
    assert (status, err, plane.writes()) == (0, "", writes)
    planned = placements(json.loads(out)["items"])
    assert len(planned) == 3 and all(planned.values())

    plane.moorage("scheduler", "--leader-elect=false")
    eventually(lambda: placements(plane.bindings()) == planned, timeout=90)


def test_files_are_laid_over_a_control_plane(plane, moorage, tmp_path, monkeypatch):
    plane.create(
        cluster("a"), cluster("b"), binding("web", on={"a": 4}), policy("web", placement={"replicaScheduling": DYNAMIC})
    )
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig()))
    assert "0 to move, 1 unchanged" in moorage("plan", "--context", "test")[1]
    edit = policy("web", placement={"replicaScheduling": AGGREGATED, "clusterAffinity": {"exclude": ["a"]}})
    (tmp_path / "policy.json").write_text(json.dumps(edit))
    assert "moves 4 replicas from a to b" in moorage("plan", "--context", "test", "-f", tmp_path)[1]
    assert "is excluded by name" in moorage("explain", "deploy/web", "-n", "shop", "--context=test", "-f", tmp_path)[1]


@pytest.mark.parametrize("name", ["fleet.yaml", "fleet.json"])
def test_a_snapshot_plans_like_its_control_plane_and_holds_no_credentials(plane, moorage, tmp_path, name):
    member = cluster(
        "a",
        labels={"canary": "y"},
        proxyURL="https://me:hunter2@proxy.invalid",
        proxyHeader={"Authorization": "hunter2"},
        secretRef={"name": "hunter2"},
    )
    member["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(member)}
    plane.create(
        member, cluster("b"), binding("web", clusterAffinity={"labelSelector": {"matchLabels": {"canary": "y"}}})
    )
    kubeconfig = plane.kubeconfig()
    assert moorage("snapshot", "--kubeconfig", kubeconfig, tmp_path / name)[0] == 0
    text = (tmp_path / name).read_text()
    assert "hunter2" not in text and plane.token not in text
    assert text == moorage("snapshot", "--kubeconfig", kubeconfig, "-o", name.partition(".")[2])[1]
    assert moorage("plan", "-f", tmp_path / name) == moorage("plan", "--kubeconfig", kubeconfig)
    assert moorage("snapshot", "--kubeconfig", kubeconfig, "/dev/full")[0] == 2


def test_scripts_and_overrides_come_from_the_control_plane_and_a_snapshot_keeps_what_counts(plane, moorage, tmp_path):
    secret = ("add", "/spec/template/spec/containers/0/env", [{"name": "PASSWORD", "value": "hunter2"}])
    script = 'function GetReplicas(o) return o.spec.replicas * 2, {resourceRequest = {cpu = "1"}} end'
    plane.create(cluster("a"), policy("web"), override("o", secret, ("replace", "/spec/replicas", 3)))
    plane.create(customization(deployment("web"), replicaResource=script))
    (tmp_path / "web.json").write_text(json.dumps(deployment("web")))
    kubeconfig = reader(plane)
    live_plan = moorage("plan", "--kubeconfig", kubeconfig, "-f", tmp_path / "web.json")
    assert "a (8)" in live_plan[1] and "0 -> 6" in live_plan[1]
    assert moorage("snapshot", "--kubeconfig", kubeconfig, tmp_path / "fleet.yaml")[0] == 0
    assert "hunter2" not in (tmp_path / "fleet.yaml").read_text()
    assert moorage("plan", "-f", tmp_path / "fleet.yaml", "-f", tmp_path / "web.json") == live_plan


NIGHTLY = thing("batch/v1", "CronJob", "nightly", schedule="@daily")
UNCHANGING = yaml.safe_dump_all([NIGHTLY, selecting(NIGHTLY)])


def kustomize(replicas):
    edit = {"resources": ["web.yaml", "rest.yaml"], "replicas": [{"name": "web", "count": replicas}]}
    return {"kustomization.yaml": json.dumps(edit), "web.yaml": json.dumps(deployment("web")), "rest.yaml": UNCHANGING}


def helm(replicas):
    return {
        "Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
        "values.yaml": f"replicas: {replicas}",
        "templates/web.yaml": yaml.safe_dump(deployment("web", "COUNT")).replace("COUNT", "{{ .Values.replicas }}"),
        "templates/rest.yaml": UNCHANGING,
    }


def plain(replicas):
    return {"a change.yaml": json.dumps(deployment("web", replicas)), "rest.yaml": UNCHANGING}


@pytest.mark.parametrize("layout", [kustomize, helm, plain])
def test_the_example_workflow_gates_a_pull_request(plane, tmp_path, layout):
    plane.create(cluster("a", used=4, serves=[NIGHTLY]), policy("web", placement={"replicaScheduling": DYNAMIC}))
    plane.create(binding("web", on={"a": 4}), binding("queued", replicas=80))
    workflow, kubeconfig = yaml.safe_load((GATE / "workflow.yaml").read_text()), reader(plane).read_text()
    repository = tmp_path / "repository"

    def commit(replicas, cores):
        settings = {"scheduler": {"queues": {"shop": {"namespaces": ["shop"], "limit": {"cpu": cores}}}}}
        files = {f"deploy/{name}": text for name, text in layout(replicas).items()}
        for name, text in (files | {"platform/moorage.yaml": json.dumps(settings)}).items():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            (repository / name).write_text(text)
        for words in ("init", "add .", "-c user.name=ci -c user.email=ci@example.com commit --allow-empty -m change"):
            subprocess.run(["git", *words.split()], cwd=repository, check=True, capture_output=True)

    def check(replicas, cores):
        commit(4, 2000)
        commit(replicas, cores)
        (scratch := tmp_path / f"{replicas}-{cores}").mkdir()
        environment = workflow["env"] | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(scratch),
            "BASE": "HEAD~",
            "KARMADA_READER": kubeconfig,
            "RUNNER_TEMP": str(scratch),
            "GITHUB_STEP_SUMMARY": str(scratch / "comment.md"),
        }
        command = ["bash", "-e", "-c", workflow["jobs"]["plan"]["steps"][-1]["run"]]
        done = subprocess.run(command, cwd=repository, env=environment, capture_output=True, text=True)
        assert done.stderr == ""
        return done.returncode, (scratch / "comment.md").read_text()

    for change, status, comment in [
        ((4, 2000), 0, "None of this is worse than the stored state."),
        ((6, 2000), 0, "gains 2 replicas on a"),
        ((1000, 2000), 1, "Worse than the stored state: shop/web-deployment cannot be placed."),
        ((4, 2), 1, "the queue shop would be over its limit"),
    ]:
        found, text = check(*change)
        assert (found, comment in text) == (status, True), text


def test_what_cannot_be_read_is_said(plane, moorage):
    plane.create(cluster("a"), binding("broken", replicas="many"), binding("web"))
    status, out, _ = moorage("plan", "--kubeconfig", reader(plane, "cluster", "work"))
    assert status == 1
    assert "going on without propagationpolicies" in out
    assert "control plane: ResourceBinding shop/broken-deployment: spec.replicas" in out
    assert "1 to place, 0 to move, 0 unchanged, 1 cannot be placed" in out
    status, out, err = moorage("plan", "--kubeconfig", plane.kubeconfig(credentials={"token": "wrong"}))
    assert (status, out) == (2, "")
    assert "cannot tell Karmada's version: Unauthorized" in err


async def test_estimators_are_asked_and_told_of_a_what_ifs_earlier_moves(plane, moorage):
    def six_less_assumed(request):
        assumed = pb.ReplicasRequest.FromString(request).assumed_workloads
        return 6 - sum(component.replicas for workload in assumed for component in workload.components)

    async with listener.listen(Scripted(six_less_assumed).handlers(), "127.0.0.1", 0, None) as port:
        plane.create(service("a", port), service("b", port), cluster("a"), cluster("b", cpu=100))
        plane.create(binding("one", on={"a": 4}), binding("two", on={"a": 4}))
        flags = (
            "--kubeconfig",
            plane.kubeconfig(),
            "--enable-scheduler-estimator",
            "--scheduler-estimator-timeout=30s",
        )
        status, out, _ = await asyncio.to_thread(moorage, "explain", "two", "--drain=a", *flags)
    assert status == 1
    assert "(ClusterCapacity says 96, SchedulerEstimator says 2)" in out


@pytest.mark.skipif(not shutil.which("kubectl"), reason="kubectl is not on PATH; hack/test installs it")
def test_yaml_is_read_as_kubectl_reads_it():
    text = (
        b"apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: a, labels: {read: twice}}\n"
        b"a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nafter: {<<: [*a, *b], z: 3}\nbefore: {z: 3, <<: *a}\n"
        b"repeated: 1\nrepeated: 2\nkeys: {80: a, on: b, 1.5: c}\n"
        b"scalars: [2026-01-02T03:04:05Z, 1:30, y, NO, nO, ~, 010, 0o10, 08, 0x1F, 1_000, 1e3, 3.0, .5, 12e45678, =]\n"
    )
    command = ["kubectl", "label", "--local", "--overwrite", "-f", "-", "read=twice", "-o", "json"]
    by_kubectl = subprocess.run(command, input=text, capture_output=True, check=True).stdout
    assert read_documents(text)[0][0].value == json.loads(by_kubectl)
