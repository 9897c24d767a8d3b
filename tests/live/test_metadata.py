"""Labels through metadata-only watches under the shipped role, and a plugin that polls, on a real API server."""

import json
import subprocess
import sys

import yaml

from moorage import testing
from tests.support import roles
from tests.support.plane import eventually
from tests.support.scheduling import condition, fails, settles, start

FLEET = [testing.cluster("open", allocatable={"pods": 9000}), testing.cluster("pci", labels={"pci": "true"})]
PCI_ONLY = '!("pci" in workload.metadata.labels || "pci" in namespaceObject.metadata.labels)'
PCI_ONLY += ' || "pci" in cluster.metadata.labels'
KINDS = [("apps/v1", "Deployment"), ("v1", "Namespace"), ("example.com/v1", "Missing"), ("v1", "Secret")]
POLLING = """
import pathlib, prometheus_client, moorage

OPEN = prometheus_client.Gauge("gate_open", "Whether the file is there.")

class Gate(moorage.Plugin):
    async def start(self, handle):
        self.is_open = False
        def look():
            if pathlib.Path(__file__).with_name("open").exists() and not self.is_open:
                self.is_open = True
                OPEN.set(1)
                handle.wake()
        handle.every(0.05, look)

    def filter(self, cycle, cluster):
        return None if self.is_open else "cluster(s) were closed"
"""


def deployment(name, **labels):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "app", "image": "app"}]}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    metadata = {"name": name, "namespace": "labelled", "labels": labels}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def binding_of(name):
    return testing.binding(name, namespace="labelled", patch={"spec": {"resource": {"uid": None}}})


def test_labels_decide_and_their_changes_wake_the_binding(plane, tmp_path):
    for each in yaml.safe_load_all((roles.DEPLOY / "metadata-reader.yaml").read_text()):
        plane.ensure(each)
    config = {
        "apiVersion": "moorage/v1alpha1",
        "kind": "SchedulerConfiguration",
        "metadataOf": [{"apiVersion": version, "kind": kind} for version, kind in KINDS],
        "profiles": [{"pluginConfig": [{"name": "ClusterExpression", "args": {"filter": PCI_ONLY}}]}],
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    flags = [f"--config={tmp_path / 'config.json'}", "--plugins=*,ClusterExpression"]
    card, blog, shop, late = map(binding_of, ("card", "blog", "shop", "late"))
    plane.create(*FLEET, deployment("card", pci="true"), deployment("blog"), deployment("shop"), card, blog, shop, late)
    plan = [sys.executable, "-m", "moorage", "plan", f"--kubeconfig={plane.kubeconfig()}", *flags]
    assert "labelled/card-deployment pci (1)" in " ".join(
        subprocess.run(plan, capture_output=True, text=True).stdout.split()
    )

    start(plane, *flags, "--rate-limiter-base-delay=15m")
    settles(plane, card, {"pci": 1})
    settles(plane, blog, {"open": 1})
    assert "Deployment late, which are unknown" in condition(fails(plane, late, "SchedulerError"))["message"]
    plane.create(deployment("late", pci="true"))
    settles(plane, late, {"pci": 1})
    plane.patch(deployment("blog"), {"metadata": {"labels": {"pci": "true"}}})
    settles(plane, blog, {"pci": 1})
    settles(plane, shop, {"open": 1})
    plane.patch("/api/v1/namespaces/labelled", {"metadata": {"labels": {"pci": "true"}}})
    settles(plane, shop, {"pci": 1})


def test_a_plugin_polls_wakes_and_serves_a_gauge(plane, tmp_path):
    (tmp_path / "gate.py").write_text(POLLING)
    plane.create(*FLEET, web := testing.binding())
    scheduler = start(plane, f"--plugin-dir={tmp_path}", "--plugins=*,Gate")
    fails(plane, web, "NoClusterFit")
    (tmp_path / "open").touch()
    settles(plane, web)
    eventually(lambda: scheduler.metric("gate_open") == 1)
    assert scheduler.metrics().count("# TYPE process_cpu_seconds_total ") == 1


def test_the_settle_window_makes_one_decision_of_two_edits(plane):
    plane.create(*FLEET, web := testing.binding(replicas=12, strategy="StaticWeight"))
    start(plane, "--settle-window=2s")
    generation = settles(plane, web, {"open": 6, "pci": 6})["metadata"]["generation"]
    rules = [{"targetCluster": {"clusterNames": [name]}, "weight": n} for name, n in (("open", 3), ("pci", 1))]
    plane.patch(web, {"spec": {"replicas": 24}})
    plane.patch(web, {"spec": {"placement": {"replicaScheduling": {"weightPreference": {"staticWeightList": rules}}}}})
    assert settles(plane, web, {"open": 18, "pci": 6})["metadata"]["generation"] == generation + 3
