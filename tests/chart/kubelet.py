"""Does for a namespace's Pods what a kubelet and cluster DNS would: volumes, environment, names, probes and SIGTERM.

Each Pod gets a loopback address of its own. Whatever in a Pod this cannot honour is an error, never passed over.
"""

import base64
import os
import re
import signal
import urllib.request
from pathlib import Path

from tests.support.processes import Process, eventually


class Kubelet:
    def __init__(self, host, namespace, images, home):
        self._host, self._namespace, self._images, self._home = host, namespace, images, home
        self._pods, self._addresses = {}, {}
        self._hosts = home / "hosts"
        self.processes = {}

    def sync(self):
        """Stop what was deleted, and start what is new."""
        pods = {pod["metadata"]["name"]: pod for pod in self._list("pods")}
        for name in self.processes.keys() - pods.keys():
            assert self.stop(name) == 0
        self._pods = pods
        for name in pods:
            # From the process's id, so that two test runs on one machine do not meet.
            self._addresses.setdefault(name, f"127.{os.getpid() % 250 + 1}.0.{len(self._addresses) + 1}")
        self._write_hosts()
        for name in pods.keys() - self.processes.keys():
            self._start(pods[name])

    def named(self, **labels):
        """The names of the pods with these moorage/ labels."""
        wanted = {f"moorage/{key}": value for key, value in labels.items()}
        return [name for name, pod in self._pods.items() if wanted.items() <= pod["metadata"]["labels"].items()]

    def get(self, name, port, path):
        """Fetch from one of a pod's named ports."""
        if self.processes[name].poll() is not None:
            raise RuntimeError(f"{name} exited:\n{self.processes[name].log()}")
        [container] = self._pods[name]["spec"]["containers"]
        [number] = [each["containerPort"] for each in container["ports"] if each["name"] == port]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self._addresses[name]}:{number}{path}", timeout=10) as reply:
            return reply.read().decode()

    def await_ready(self):
        """Wait until each pod passes its probes, and tell the API server, so that a rollout goes on."""
        for name, pod in self._pods.items():
            for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
                probe = pod["spec"]["containers"][0][kind]["httpGet"]
                eventually(lambda name=name, probe=probe: self.get(name, probe["port"], probe["path"]), timeout=120)
            status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            self._host.patch_status(self._path("pods", name), status)

    def stop(self, name):
        """Send SIGTERM to the container's own process, which is bubblewrap's grandchild, and return its status."""
        process = self.processes.pop(name)
        if process.poll() is None:
            pid = process.pid
            for _ in range(2):
                pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])
            os.kill(pid, signal.SIGTERM)
        try:
            return process.wait(30)
        finally:
            process.end()

    def close(self):
        for process in self.processes.values():
            process.end()

    def logs(self):
        return "\n".join(f"--- {path.stem} ---\n{path.read_text()}" for path in self._home.glob("*.log"))

    def _start(self, pod):
        name, spec = pod["metadata"]["name"], pod["spec"]
        volumes = {
            each["name"]: self._volume(each, self._home / name / each["name"]) for each in spec.get("volumes", [])
        }
        for container in spec.get("initContainers", []):
            process = self._run(pod, container, volumes)
            assert process.wait(60) == 0, process.log()
        [container] = spec["containers"]
        self.processes[name] = self._run(pod, container, volumes)

    def _run(self, pod, container, volumes):
        name, security = pod["metadata"]["name"], pod["spec"]["securityContext"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        fields = {"status.podIP": self._addresses[name]}
        env = {
            each["name"]: fields[each["valueFrom"]["fieldRef"]["fieldPath"]] if "valueFrom" in each else each["value"]
            for each in container.get("env", [])
        }

        def expand(words):
            return [re.sub(r"\$\$|\$\((\w+)\)", lambda m: env.get(m[1], m[0]) if m[1] else "$", each) for each in words]

        mounts = [(self._hosts, "/etc/hosts", True)]
        for mount in container.get("volumeMounts", []):
            assert mount.keys() <= {"name", "mountPath", "readOnly"}
            mounts.append((volumes[mount["name"]], mount["mountPath"], mount.get("readOnly", False)))
        argv = self._images.command(
            container["image"],
            command=expand(container.get("command", [])),
            args=expand(container.get("args", [])),
            env=env,
            user=f"{security['runAsUser']}:{security['runAsGroup']}",
            mounts=mounts,
        )
        return Process(argv, self._home / f"{name}-{container['name']}.log")

    def _volume(self, volume, folder):
        folder.mkdir(parents=True)
        if "emptyDir" in volume:
            folder.chmod(0o777)
            return folder
        if source := volume.get("secret"):
            stored = self._host.get(self._path("secrets", source["secretName"]))["data"]
            data = {key: base64.b64decode(value) for key, value in stored.items()}
        else:
            source = volume["configMap"]
            stored = self._host.get(self._path("configmaps", source["name"]))["data"]
            data = {key: value.encode() for key, value in stored.items()}
        if "items" in source:
            data = {item["path"]: data[item["key"]] for item in source["items"]}
        # The layout that lets a kubelet replace all the files at once.
        (folder / "..2000_01_01").mkdir()
        (folder / "..data").symlink_to("..2000_01_01")
        for file, content in data.items():
            (folder / "..data" / file).write_bytes(content)
            (folder / file).symlink_to(f"..data/{file}")
        return folder

    def _write_hosts(self):
        lines = ["127.0.0.1 localhost"]
        for service in self._list("services"):
            host = f"{service['metadata']['name']}.{self._namespace}.svc"
            for name, pod in self._pods.items():
                if service["spec"]["selector"].items() <= pod["metadata"]["labels"].items():
                    ports = {each["name"]: each["containerPort"] for each in pod["spec"]["containers"][0]["ports"]}
                    assert all(ports[port["targetPort"]] == port["port"] for port in service["spec"]["ports"])
                    lines.append(f"{self._addresses[name]} {host}.cluster.local {host}")
        self._hosts.write_text("\n".join(lines) + "\n")

    def _path(self, resource, name):
        return f"/api/v1/namespaces/{self._namespace}/{resource}/{name}"

    def _list(self, resource):
        return self._host.list(f"/api/v1/namespaces/{self._namespace}/{resource}")
