"""What each way of installing Karmada leaves in a host cluster, as far as a scheduler beside it is concerned."""

import dataclasses

METHODS = ("helm", "karmadactl", "operator", "manifests")
SECRET_TEXT = "never-to-be-shown"


@dataclasses.dataclass
class Karmada:
    """Change the fields, or the Deployments that `objects` returns, before storing them."""

    method: str
    namespace: str
    name: str = "karmada"
    tag: str = "v1.17.5"
    components: tuple = ("scheduler", "controller-manager")

    @property
    def prefix(self):
        if self.method == "operator" and "karmada" not in self.name:
            return f"{self.name}-karmada"
        return self.name if self.method in ("helm", "operator") else "karmada"

    def objects(self, *scheduler_flags):
        """By component, or by the Secret's name."""
        found = {each: self._deployment(each) for each in self.components}
        container_of(found["scheduler"])["command"] += scheduler_flags
        for component in ("scheduler", "descheduler"):
            for name, keys in (self._kubeconfig(component), self._certificate(component)):
                found[name] = self.object("v1", "Secret", name, stringData=dict.fromkeys(keys, SECRET_TEXT))
        return found

    def object(self, api_version, kind, name, **body):
        return {"apiVersion": api_version, "kind": kind, "metadata": {"namespace": self.namespace, "name": name}} | body

    def _kubeconfig(self, component):
        if self.method == "helm":
            return f"{self.prefix}-kubeconfig", ["kubeconfig"]
        return f"{self.prefix}-{component}-config", ["karmada.config"]

    def _certificate(self, component):
        if self.method == "manifests":
            return f"karmada-{component}-scheduler-estimator-client-cert", ["ca.crt", "tls.crt", "tls.key"]
        return f"{self.prefix}-cert", [
            ("server-" if self.method == "helm" else "") + "ca.crt",
            "karmada.crt",
            "karmada.key",
        ]

    def _deployment(self, component):
        (config, _), (certificate, files) = self._kubeconfig(component), self._certificate(component)
        pki = "/etc/karmada/pki" + ("/scheduler-estimator-client" if self.method == "manifests" else "")
        kubeconfig, mount = "/etc/karmada/config/karmada.config", {"mountPath": "/etc/karmada/config"}
        if self.method == "helm":
            kubeconfig, mount = "/etc/kubeconfig", {"mountPath": "/etc/kubeconfig", "subPath": "kubeconfig"}
        flags = [f"--kubeconfig={kubeconfig}", "--metrics-bind-address=$(POD_IP):8080"]
        flags += [
            f"--scheduler-estimator-{kind}-file={pki}/{file}"
            for kind, file in zip(("ca", "cert", "key"), files, strict=True)
        ]
        if self.method == "manifests":
            flags += ["--logging-format=json", "--v=4"]
            flags += ["--feature-gates=AllAlpha=true,AllBeta=true"] if component != "descheduler" else []
        else:
            leases = self.namespace if self.method == "karmadactl" else "karmada-system"
            flags += [f"--leader-elect-resource-namespace={leases}", "--v=2"]
        flags += ["--enable-scheduler-estimator=true"] * (component == "scheduler" and self.method != "helm")
        labels = {"app": f"karmada-{component}"}
        if self.method == "operator":
            labels = {"app.kubernetes.io/name": f"karmada-{component}", "app.kubernetes.io/instance": self.name}
        container = {
            "name": component,
            "image": f"example.com:5000/karmada/karmada-{component}:{self.tag}",
            "command": [f"/bin/karmada-{component}", *flags],
            "env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
            "volumeMounts": [{"name": "config", **mount}, {"name": "pki", "mountPath": pki}],
        }
        volumes = [
            {"name": name, "secret": {"secretName": each}} for name, each in (("config", config), ("pki", certificate))
        ]
        template = {"metadata": {"labels": labels}, "spec": {"containers": [container], "volumes": volumes}}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        return self.object("apps/v1", "Deployment", f"{self.prefix}-{component}", spec=spec)


def pod_of(deployment):
    return deployment["spec"]["template"]["spec"]


def container_of(deployment):
    return pod_of(deployment)["containers"][0]
