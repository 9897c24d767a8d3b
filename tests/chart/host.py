"""A namespace in a real API server whose Deployments get their Pods, and Helm pointed at it. No Pod runs."""

import json
import os

from tests.chart.tools import run
from tests.support.kinds import collection_of
from tests.support.processes import eventually


class Host:
    def __init__(self, server, namespace):
        self.server, self.namespace = server, namespace
        self.helm_env = os.environ | {"KUBECONFIG": str(server.kubeconfig()), "HELM_NAMESPACE": namespace}
        server.ensure_namespace(namespace)

    def helm(self, *argv, values=None, helm="helm"):
        given = ["--values=-"] if values is not None else []
        return run(helm, *argv, *given, env=self.helm_env, input=json.dumps(values))

    def list(self, api_version, kind):
        like = {"apiVersion": api_version, "kind": kind, "metadata": {"namespace": self.namespace}}
        return {each["metadata"]["name"]: each for each in self.server.list(collection_of(like))}

    def deployments(self):
        return self.list("apps/v1", "Deployment")

    def await_pods(self, count):
        return eventually(lambda: len(pods := self.list("v1", "Pod")) == count and pods, timeout=60)


def start_controllers(server, *controllers):
    server.spawn(
        *("kube-controller-manager", f"--kubeconfig={server.kubeconfig()}", "--leader-elect=false", "--secure-port=0"),
        f"--controllers={','.join(controllers)}",
        f"--service-account-private-key-file={server.home / 'accounts.key'}",
    )
