"""A control plane for tests and demos: a real etcd and kube-apiserver on loopback, and Moorage processes beside them.

Everything is synchronous and needs no pytest. Methods that take a `target` accept an object or its URL path.

    with Plane() as plane:
        plane.create(cluster, binding)
        scheduler = plane.moorage("scheduler", "--leader-elect=false")
        eventually(lambda: plane.get(binding)["spec"].get("clusters"))
"""

import base64
import http.client
import itertools
import json
import re
import secrets
import shutil
import ssl
import sys
import tempfile
import time
from pathlib import Path

import trustme

from tests.support import roles
from tests.support.kinds import (
    BINDING_SCHEMAS,
    CLUSTER_RESOURCE_BINDINGS,
    CLUSTERS,
    EVENTS,
    KARMADA_KINDS,
    RESOURCE_BINDINGS,
    collection_of,
    definition_of,
    path_of,
)
from tests.support.processes import Moorage, Process, eventually, free_port, samples, soon

__all__ = [
    "CLUSTERS",
    "CLUSTER_RESOURCE_BINDINGS",
    "EVENTS",
    "RESOURCE_BINDINGS",
    "ApiFailure",
    "Plane",
    "eventually",
    "free_port",
    "missing_programs",
    "path_of",
    "soon",
]


def missing_programs():
    return [program for program in ("etcd", "kube-apiserver") if not shutil.which(program)]


class ApiFailure(OSError):
    """The API server refused a request."""

    def __init__(self, request, status, text):
        super().__init__(f"{request}: {status} {text[:600]}")
        self.status = status


class Plane:
    """`karmada=False` leaves out the CRDs, as for a member cluster. `home` keeps the files; otherwise they go."""

    def __init__(self, *, karmada=True, home=None):
        self._scratch = None if home else tempfile.TemporaryDirectory(prefix="moorage-plane-")
        self.home = Path(home or self._scratch.name).resolve()
        self.home.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.token = secrets.token_hex(16)
        self.ca = trustme.CA()  # signs the server's certificate, and those of clients
        self.ca_file = self.home / "ca.crt"
        self.processes = []  # started by spawn() since the last wipe
        self._role_tokens = {role: secrets.token_hex(16) for role in roles.USERS}
        self._karmada = karmada
        self._etcd_port = free_port()
        self.store = self.apiserver = None
        self._serial = itertools.count(1)
        self._namespaces = set()
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.ca.configure_trust(self._tls)
        self._idle = []

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._hang_up()
        for process in filter(None, [*self.processes, self.apiserver, self.store]):
            process.end()
        if self._scratch:
            self._scratch.cleanup()

    # Objects

    def request(self, method, path, body=None):
        """Send one request as the administrator. JSON replies come back parsed, others as text."""
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        try:
            connection, used_at = self._idle.pop()
        except IndexError:
            connection, used_at = None, 0
        # The server closes a connection that has been idle for 90 seconds.
        if connection is None or time.monotonic() - used_at > 30:
            if connection:
                connection.close()
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls, timeout=60)
        try:
            connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
            reply = connection.getresponse()
            text = reply.read().decode()
        except BaseException:
            connection.close()
            raise
        self._idle.append((connection, time.monotonic()))
        if reply.status >= 300:
            raise ApiFailure(f"{method} {path}", reply.status, text)
        return json.loads(text) if reply.getheader("Content-Type", "").startswith("application/json") else text

    def get(self, target):
        return self.request("GET", path_of(target))

    def list(self, collection):
        return self.request("GET", collection)["items"]

    def events(self):
        """Without the API server's own, which it makes now and then about Services, and which name no source."""
        return [each for each in self.list(EVENTS) if each["source"].get("component")]

    def bindings(self):
        return self.list(RESOURCE_BINDINGS) + self.list(CLUSTER_RESOURCE_BINDINGS)

    def create(self, *objects):
        """Store objects with their status, making namespaces as needed. Returns the last one as stored."""
        stored = None
        for obj in objects:
            if namespace := obj["metadata"].get("namespace"):
                self.ensure_namespace(namespace)
            stored = self.request("POST", collection_of(obj), obj)
            if obj.get("status") and obj["status"] != stored.get("status"):
                stored = self.patch_status(stored, obj["status"])
        return stored

    def ensure(self, obj):
        """Create an object unless it exists."""
        try:
            self.create(obj)
        except ApiFailure as failure:
            if failure.status != 409:
                raise

    def patch(self, target, patch):
        return self.request("PATCH", path_of(target), patch)

    def patch_status(self, target, status):
        return self.request("PATCH", f"{path_of(target)}/status", {"status": status})

    def delete(self, target):
        return self.request("DELETE", path_of(target))

    def ensure_namespace(self, name):
        if name not in self._namespaces:
            self.ensure({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
            self._namespaces.add(name)

    def writes(self, resource="(cluster)?resourcebindings"):
        """Write requests, refused ones included, to the resources that match, since the API server started."""
        return sum(
            int(count)
            for labels, count in samples(self.request("GET", "/metrics"), "apiserver_request_total")
            if labels["verb"] in ("POST", "PUT", "PATCH", "APPLY") and re.fullmatch(resource, labels["resource"])
        )

    def wipe(self):
        """End spawned processes and remove every object made since the start.

        This goes straight to etcd, so it covers every kind and waits for no finalizer.
        """
        while self.processes:
            self.processes.pop().end()
        for lasting, run in itertools.groupby(self._keys(), self._lasting_keys.__contains__):
            if not lasting:
                keys = list(run)
                self._etcd_call("deleterange", keys[0], keys[-1] + b"\0")
        self._namespaces.clear()
        if self.apiserver.poll() is not None:
            self.start_apiserver()

    # Credentials

    def kubeconfig(self, *, user=None, group=None, service_account=None, server=None, credentials=None):
        """Write a kubeconfig and return its path. By default it is the administrator's.

        `user` (with `group`) gets a client certificate. `service_account` is "namespace/name" and gets a token.
        `credentials` is a kubeconfig's `user` entry, taken as it is. `server` replaces the URL, as for a proxy;
        only tokens pass through one.
        """
        if user:
            leaf = self.client_certificate(user, group)
            credentials = {
                "client-certificate-data": _base64(leaf.cert_chain_pems[0].bytes()),
                "client-key-data": _base64(leaf.private_key_pem.bytes()),
            }
        elif credentials is None:
            credentials = {"token": self.service_account_token(service_account) if service_account else self.token}
        cluster = {"server": server or self.url, "certificate-authority-data": _base64(self.ca.cert_pem.bytes())}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": credentials}],
        }
        path = self.home / f"kubeconfig-{next(self._serial)}"
        path.touch(0o600)
        path.write_text(json.dumps(config, indent=2))
        return path

    def client_certificate(self, user, group=None, **validity):
        """A trustme certificate that the API server accepts as this user."""
        return self.ca.issue_cert("client.invalid", common_name=user, organization_name=group or "users", **validity)

    def service_account_token(self, account):
        """A token for "namespace/name". The account is created if it does not exist."""
        namespace, name = account.split("/")
        obj = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": namespace, "name": name}}
        self.ensure(obj)
        return self.request("POST", f"{path_of(obj)}/token", {"spec": {}})["status"]["token"]

    # Processes

    def spawn(self, *argv, env=None):
        """Start any program. It is ended by the next wipe."""
        self.processes.append(Process(argv, self.home / f"{Path(argv[0]).name}-{next(self._serial)}.log", env))
        return self.processes[-1]

    def moorage(self, command, *flags, kubeconfig=None, env=None):
        """Start `python -m moorage COMMAND` against this control plane, on free metrics and health ports.

        A program runs under its role from deploy/, unless `kubeconfig` is for someone else than the administrator.
        """
        kubeconfig = kubeconfig or self.kubeconfig()
        if role := roles.role_of(command, flags):
            kubeconfig = self._demoted(Path(kubeconfig), role)
        metrics_port, health_port = free_port(), free_port()
        argv = [
            *(sys.executable, "-m", "moorage", command),
            f"--kubeconfig={kubeconfig}",
            f"--metrics-bind-address=127.0.0.1:{metrics_port}",
            f"--health-probe-bind-address=127.0.0.1:{health_port}",
            *flags,
        ]
        log_path = self.home / f"{command}-{next(self._serial)}.log"
        self.processes.append(Moorage(argv, log_path, env, metrics_port, health_port))
        return self.processes[-1]

    def kubeconfig_of(self, role):
        return self._demoted(Path(self.kubeconfig()), role)

    def stop_apiserver(self):
        self.apiserver.end()
        self._hang_up()

    def start_apiserver(self):
        self._launch_apiserver()
        self._await_karmada_kinds()

    def restart_apiserver(self):
        self.stop_apiserver()
        self.start_apiserver()

    def back_up(self):
        """Copy etcd's files, as they would be after a power cut."""
        self.store.freeze()
        try:
            shutil.copytree(self.home / "etcd", self.home / "backup")
        finally:
            self.store.thaw()

    def restore(self):
        """Put etcd back to the last `back_up`, with its revision. The API server is left as it is."""
        self.store.end()
        shutil.rmtree(self.home / "etcd")
        shutil.move(self.home / "backup", self.home / "etcd")
        self.store = Process(self.store.args, self.home / "etcd.log")
        eventually(self._keys, timeout=60)
        self._namespaces.clear()

    def _demoted(self, kubeconfig, role):
        text = kubeconfig.read_text()
        if self.token not in text:
            return kubeconfig
        roles.grant(self, role)
        path = self.home / f"kubeconfig-{next(self._serial)}"
        path.touch(0o600)
        path.write_text(text.replace(self.token, self._role_tokens[role]))
        return path

    def _start(self):
        self.ca.cert_pem.write_to_path(self.ca_file)
        serving = self.ca.issue_cert("127.0.0.1", "localhost", "kubernetes.default.svc")
        serving.private_key_and_cert_chain_pem.write_to_path(self.home / "serving.pem")
        trustme.CA().private_key_pem.write_to_path(self.home / "accounts.key")
        accounts = [f"{token},{roles.USERS[role]},{role}\n" for role, token in self._role_tokens.items()]
        (self.home / "tokens.csv").write_text("".join([f"{self.token},admin,admin,system:masters\n", *accounts]))
        clients, peers = f"http://127.0.0.1:{self._etcd_port}", f"http://127.0.0.1:{free_port()}"
        etcd = {
            "data-dir": self.home / "etcd",
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
            "unsafe-no-fsync": "true",
        }
        self.store = Process(["etcd", *_flags(etcd)], self.home / "etcd.log")
        self._launch_apiserver()
        if self._karmada:
            self.create(*map(definition_of, KARMADA_KINDS))
        self._await_karmada_kinds()
        self.ensure_namespace("karmada-system")
        eventually(lambda: self.get("/api/v1/namespaces/default"))
        self._lasting_keys = set(self._keys())

    def _launch_apiserver(self):
        settings = {
            "etcd-servers": f"http://127.0.0.1:{self._etcd_port}",
            "bind-address": "127.0.0.1",
            "secure-port": self.port,
            # A loopback address cannot be advertised as an endpoint.
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "10.0.0.0/16",
            "tls-cert-file": self.home / "serving.pem",
            "tls-private-key-file": self.home / "serving.pem",
            "client-ca-file": self.ca_file,
            "token-auth-file": self.home / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": self.home / "accounts.key",
            "service-account-signing-key-file": self.home / "accounts.key",
            # No controller makes default accounts or lifts the not-ready taint of a new node.
            "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
        }
        self.apiserver = Process(["kube-apiserver", *_flags(settings)], self.home / "kube-apiserver.log")

        def ready():
            for server in (self.store, self.apiserver):
                if server.poll() is not None:
                    raise RuntimeError(f"{server.args[0]} exited:\n{server.log()[-2000:]}")
            return self.get("/readyz")

        eventually(ready, timeout=180, interval=0.2)

    def _await_karmada_kinds(self):
        if self._karmada:
            eventually(lambda: [self.get(f"{path}?limit=1") for path, _ in KARMADA_KINDS.values()], timeout=60)
            eventually(lambda: "v1alpha2.ResourceBinding" in str(self.get(BINDING_SCHEMAS)), timeout=60)

    def _hang_up(self):
        while self._idle:
            self._idle.pop()[0].close()

    def _keys(self):
        found = self._etcd_call("range", b"/registry/", b"/registry0", keys_only=True)
        return [base64.b64decode(entry["key"]) for entry in found["kvs"]]

    def _etcd_call(self, verb, first, end, **options):
        return self.etcd(verb, {"key": _base64(first), "range_end": _base64(end), **options})

    def etcd(self, verb, body):
        """One call of etcd's key-value API, behind the API server's back."""
        connection = http.client.HTTPConnection("127.0.0.1", self._etcd_port, timeout=60)
        try:
            connection.request("POST", f"/v3/kv/{verb}", json.dumps(body))
            reply = connection.getresponse()
            if reply.status != 200:
                raise ApiFailure(f"etcd {verb}", reply.status, reply.read().decode())
            return json.load(reply)
        finally:
            connection.close()


def _flags(settings):
    return [f"--{name}={value}" for name, value in settings.items()]


def _base64(data):
    return base64.b64encode(data).decode()
