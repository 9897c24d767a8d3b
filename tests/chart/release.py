"""A release of the chart in a real host cluster, beside a Karmada control plane with two members.

Two API servers stand for four: the host is also the member `small`, and Karmada's is also the member `large`.
Each program's kubeconfig comes from deploy/make-kubeconfig, so it has the least-privilege role and no more.
"""

import os

import trustme
import yaml

from tests.chart.host import Host, start_controllers
from tests.chart.images import REGISTRY
from tests.chart.kubelet import Kubelet
from tests.chart.tools import CHART, ROOT, run
from tests.support.estimators import node
from tests.support.processes import eventually

NAMESPACE = "fleet"

# Each keeps one binding off one cluster.
PLUGIN = """
import moorage

class {name}(moorage.Plugin):
    def filter(self, cycle, cluster):
        if (cycle.binding.name, cluster.name) == ("{binding}", "{cluster}"):
            return "kept off by {name}"
        return None
"""
PLUGIN_PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "from-image"
version = "1.0"
dependencies = ["moorage"]
entry-points."moorage.plugins".FromImage = "from_image:FromImage"
"""


class Release:
    def __init__(self, karmada, host, images, home):
        self.karmada, self.host, self._images, self._home = karmada, host, images, home
        self.kubelet = Kubelet(host, NAMESPACE, images, home)
        namespace = Host(host, NAMESPACE)
        self.helm, self.helm_env = namespace.helm, namespace.helm_env

    def prepare(self):
        start_controllers(self.karmada, "serviceaccount-token")
        start_controllers(self.host, "serviceaccount-token", "deployment", "replicaset", "garbagecollector")
        restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.host.patch(f"/api/v1/namespaces/{NAMESPACE}", {"metadata": {"labels": restricted}})
        self.host.create(node("only", cpu="2"))
        self.karmada.create(node("only", cpu="10"), _cluster("small"), _cluster("large"))

        for program in ("scheduler", "descheduler"):
            self._store("Secret", f"karmada-{program}-config", {"karmada.config": self._recipe(self.karmada, program)})
        for name, server in (("small", self.host), ("large", self.karmada)):
            self._store("Secret", f"{name}-kubeconfig", {f"{name}-kubeconfig": self._recipe(server, "estimator")})
        authority = trustme.CA()
        leaf = authority.issue_cert(f"*.{NAMESPACE}.svc", f"*.{NAMESPACE}.svc.cluster.local")
        pems = {
            "ca.crt": authority.cert_pem,
            "ca.key": authority.private_key_pem,
            "karmada.crt": leaf.cert_chain_pems[0],
            "karmada.key": leaf.private_key_pem,
        }
        self._store("Secret", "karmada-cert", {key: pem.bytes().decode() for key, pem in pems.items()})

        source = PLUGIN.format(name="FromConfigMap", binding="second", cluster="large")
        self._store("ConfigMap", "plugins", {"from_config_map.py": source})
        package = self._home / "from-image"
        package.mkdir()
        (package / "pyproject.toml").write_text(PLUGIN_PROJECT)
        (package / "from_image.py").write_text(PLUGIN.format(name="FromImage", binding="first", cluster="small"))
        [self._plugin_image] = self._images.build(f"--plugin={package}")

    def plugin_sources(self, *, inline_avoids):
        source = PLUGIN.format(name="FromValues", binding="third", cluster=inline_avoids)
        return [
            {"name": "a", "image": self._plugin_image},
            {"name": "b", "configMap": "plugins"},
            {"name": "c", "files": {"from_values.py": source}},
        ]

    def install(self):
        values = {
            "karmada": {"installMethod": "karmadactl"},
            "systemNamespace": "karmada-system",
            "global": {"imageRegistry": REGISTRY},
            "scheduler": {
                "enableSchedulerEstimator": True,
                "config": {"profiles": [{"schedulerName": "default-scheduler"}]},
                "pluginSources": self.plugin_sources(inline_avoids="small"),
            },
            "descheduler": {"enabled": True, "deschedulingInterval": "1s", "unschedulableThreshold": "1m"},
            "schedulerEstimator": {"memberClusters": [{"clusterName": "small"}, {"clusterName": "large"}]},
        }
        for program in ("scheduler", "descheduler", "schedulerEstimator"):
            values[program]["bindAddress"] = "$(POD_IP)"
        self.helm("install", "moorage", CHART, values=values)
        self.roll_out()

    def upgrade_to_recommended(self, proxy):
        """With the estimator for all members. `proxy` stands before the Karmada API server, as its cluster proxy."""
        self._store("Secret", "fleet", {"karmada.config": self._recipe(self.karmada, "fleet-estimator", proxy.url)})
        members_part = yaml.safe_load_all((ROOT / "deploy/fleet-estimator-members.yaml").read_text())
        self.host.create(*(each for each in members_part if each["kind"].startswith("ClusterRole")))
        for name, server in (("small", self.host), ("large", self.karmada)):
            proxy.lead_to(server, server.service_account_token("karmada-system/moorage-fleet-estimator"), name)
        values = {
            "global": {"imageRegistry": REGISTRY},
            "schedulerEstimator": {"memberClusters": [], "allMembers": {"enabled": True, "kubeconfig": "fleet"}},
        }
        recommended = f"--values={ROOT}/examples/values/recommended.yaml"
        self.helm("upgrade", "moorage", CHART, "--reuse-values", recommended, values=values)
        self.roll_out()

    def roll_out(self):
        """Run whichever pods the Deployments call for, until each has only ready pods of its latest revision."""

        def is_complete(deployment):
            status, wanted = deployment["status"], deployment["spec"]["replicas"]
            counts = {status.get(count) for count in ("replicas", "updatedReplicas", "readyReplicas")}
            return status.get("observedGeneration") == deployment["metadata"]["generation"] and counts == {wanted}

        def step():
            deployments = self.host.list(f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments")
            self.kubelet.sync()
            self.kubelet.await_ready()
            assert len(self.kubelet.processes) == sum(each["spec"]["replicas"] for each in deployments)
            # A pod that Pod Security refuses shows only in these conditions.
            assert all(map(is_complete, deployments)), [each["status"] for each in deployments]
            return True

        eventually(step, timeout=120, interval=0.3)

    def _recipe(self, server, *arguments):
        env = os.environ | {"KUBECONFIG": str(server.kubeconfig()), "KUBECACHEDIR": str(server.home / "cache")}
        return run(ROOT / "deploy/make-kubeconfig", *arguments, env=env)

    def _store(self, kind, name, data):
        metadata = {"namespace": NAMESPACE, "name": name}
        self.host.create({"apiVersion": "v1", "kind": kind, "metadata": metadata, _TEXT_FIELD[kind]: data})


_TEXT_FIELD = {"Secret": "stringData", "ConfigMap": "data"}


def _cluster(name):
    """By their summaries the two are alike. Only their estimators know better."""
    deployments = {"groupVersion": "apps/v1", "resources": [{"name": "deployments", "kind": "Deployment"}]}
    return {
        "apiVersion": "cluster.karmada.io/v1alpha1",
        "kind": "Cluster",
        "metadata": {"name": name},
        "spec": {"syncMode": "Push"},
        "status": {
            "conditions": [{"type": "Ready", "status": "True"}],
            "apiEnablements": [deployments],
            "resourceSummary": {"allocatable": {"cpu": "100", "memory": "100Gi", "pods": "1000"}},
        },
    }
