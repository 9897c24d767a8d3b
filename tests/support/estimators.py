"""For live tests with estimators: certificates, nodes and pods, and an estimator that clients can find.

    certificates = Certificates(tmp_path)
    member.create(node("a", cpu="4"), pod("web-1", node="a", cpu="1"))
    start_estimator(member, "east", *certificates.server_flags(), plane=plane)
    plane.moorage("scheduler", "--enable-scheduler-estimator", *certificates.client_flags())

Give every Cluster a Service, with `plane=` or `service()`, before creating it. Without one, a client looks for the
estimator in cluster DNS.
"""

import asyncio
import datetime
import itertools
from pathlib import Path

import grpc
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

from moorage.estimator import wire
from moorage.estimator.client.requests import addressed_to
from moorage.estimator.wire import estimator_pb2 as pb
from tests.support.processes import eventually, free_port

EXPIRED = {"not_after": datetime.datetime(2020, 1, 1)}


class Certificates:
    """A CA, and files that it has issued in a folder."""

    _serial = itertools.count(1)

    def __init__(self, folder, ca=None):
        self.ca = ca or trustme.CA()
        self.folder = Path(folder) / f"certificates-{next(self._serial)}"
        self.folder.mkdir(parents=True)
        self.ca_file = str(self.folder / "ca.crt")
        self.ca.cert_pem.write_to_path(self.ca_file)

    def issue(self, *names, **options):
        """The paths of a new certificate and of its key. Options are trustme's, such as `**EXPIRED`."""
        leaf = self.ca.issue_cert(*(names or ("127.0.0.1", "localhost")), **options)
        stem = self.folder / f"leaf-{next(self._serial)}"
        stem.with_suffix(".crt").write_bytes(b"".join(pem.bytes() for pem in leaf.cert_chain_pems))
        stem.with_suffix(".key").write_bytes(leaf.private_key_pem.bytes())
        return f"{stem}.crt", f"{stem}.key"

    def issue_for(self, key):
        """As `issue`, for a private key of a kind that trustme does not make."""
        certificate, key_file = map(Path, self.issue())
        model = x509.load_pem_x509_certificate(certificate.read_bytes())
        validity = (model.not_valid_before_utc, model.not_valid_after_utc)
        extensions = [each for each in model.extensions if each.oid != x509.SubjectKeyIdentifier.oid]
        builder = x509.CertificateBuilder(model.issuer, model.subject, key.public_key(), 1, *validity, extensions)
        signed = builder.sign(load_pem_private_key(self.ca.private_key_pem.bytes(), None), hashes.SHA256())
        certificate.write_bytes(signed.public_bytes(Encoding.PEM))
        key_file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        return str(certificate), str(key_file)

    def server_flags(self, **options):
        """For an estimator that requires client certificates."""
        certificate, key = self.issue(**options)
        return [
            f"--grpc-auth-cert-file={certificate}",
            f"--grpc-auth-key-file={key}",
            f"--grpc-client-ca-file={self.ca_file}",
        ]

    def client_flags(self, **options):
        """For a scheduler or descheduler. The first flag names the CA."""
        certificate, key = self.issue("client.invalid", **options)
        return [
            f"--scheduler-estimator-ca-file={self.ca_file}",
            f"--scheduler-estimator-cert-file={certificate}",
            f"--scheduler-estimator-key-file={key}",
        ]


class Scripted:
    """An estimator that replies after `delay` seconds, once `proceed` is set.

    `answer` is a number, a status to fail with, the bytes of a reply, or a function of the request's bytes.
    """

    def __init__(self, answer, delay=0):
        self.answer, self.delay = answer, delay
        self.proceed = asyncio.Event()
        self.proceed.set()
        self.calls = []

    def handlers(self):
        async def handle(request, context):
            self.calls.append((request, dict(context.invocation_metadata())))
            await asyncio.sleep(self.delay)
            await self.proceed.wait()
            if isinstance(self.answer, grpc.StatusCode):
                await context.abort(self.answer, "scripted fault")
            answer = self.answer(request) if callable(self.answer) else self.answer
            return answer if isinstance(answer, bytes) else pb.Answer(count=answer).SerializeToString()

        methods = (wire.REPLICAS, wire.SETS, wire.UNSCHEDULABLE)
        return [
            grpc.method_handlers_generic_handler(
                wire.SERVICE, dict.fromkeys(methods, grpc.unary_unary_rpc_method_handler(handle))
            )
        ]


def service(cluster, port, host="127.0.0.1"):
    """The Service that sends a cluster's clients to a loopback port."""
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"namespace": "karmada-system", "name": f"karmada-scheduler-estimator-{cluster}"},
        "spec": {"type": "ExternalName", "externalName": host, "ports": [{"port": 10352, "targetPort": port}]},
    }


def start_estimator(member, cluster, *flags, plane=None, port=None, kubeconfig=None, wait=True):
    """Run `moorage estimator` on `member`. With `plane`, its Service is created there. The process has a `port`."""
    port = port or free_port()
    own = [f"--cluster-name={cluster}", "--bind-address=127.0.0.1", f"--server-port={port}"]
    process = member.moorage("estimator", *own, *flags, kubeconfig=kubeconfig)
    process.port = port
    if plane:
        plane.create(service(cluster, port))
    if wait:
        await_ready(process)
    return process


def await_ready(estimator):
    def ready():
        if estimator.poll() is not None:
            raise RuntimeError(f"the estimator exited:\n{estimator.log()}")
        return estimator.probe("/readyz") == 200

    eventually(ready, timeout=90)


def channel_to(estimator, credentials=None):
    target, options = f"127.0.0.1:{estimator.port}", [("grpc.enable_http_proxy", 0)]
    return grpc.secure_channel(target, credentials, options) if credentials else grpc.insecure_channel(target, options)


def call(estimator, method, request, cluster="east", credentials=None, metadata=None):
    """Send a request written by `moorage.estimator.client.requests`, and return the number in the answer."""
    with channel_to(estimator, credentials) as channel:
        reply = channel.unary_unary(wire.path_of(method))(
            addressed_to(cluster) + request, timeout=20, metadata=metadata
        )
    return pb.Answer.FromString(reply).count


def node(name, *, labels=None, taints=(), unschedulable=False, allocatable=None, **sizes):
    """A ready node. `taints` are (key, value, effect). Names that are not identifiers go in `allocatable`."""
    room = {"cpu": "4", "memory": "16Gi", "pods": "110"} | sizes | (allocatable or {})
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name} | (labels or {})},
        "spec": {
            "taints": [{"key": key, "value": value, "effect": effect} for key, value, effect in taints],
            "unschedulable": unschedulable,
        },
        "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    }


def limit_range(namespace, name="limits", **limit):
    return {
        "apiVersion": "v1",
        "kind": "LimitRange",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"limits": [{"type": "Container", **limit}]},
    }


def container(name="main", *, sidecar=False, requests=None, **sizes):
    """Extended resources, which need an equal limit, get one."""
    requests = sizes | (requests or {})
    limits = {resource: size for resource, size in requests.items() if "/" in resource}
    made = {"name": name, "image": "app:1", "resources": {"requests": requests, "limits": limits}}
    return made | {"restartPolicy": "Always"} if sidecar else made


def pod(name, *, namespace="default", node=None, owner=None, stuck_for=None, spec=None, **requests):
    """A pod. `owner` is a stored object; `stuck_for` marks the pod as unschedulable for that many seconds."""
    made = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": namespace, "name": name, "ownerReferences": [controller(owner)] if owner else []},
        "spec": {"containers": [container(**requests)]} | ({"nodeName": node} if node else {}) | (spec or {}),
    }
    if stuck_for is not None:
        since = datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=stuck_for)
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
        made["status"] = {"conditions": [condition | {"lastTransitionTime": since.strftime("%Y-%m-%dT%H:%M:%SZ")}]}
    return made


def controller(owner):
    """The owner reference by which a stored object controls another."""
    named = {key: owner["metadata"][key] for key in ("name", "uid")}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True, **named}


def workload(kind, name, *, namespace="default", replicas=1, owner=None, image="app:1", **requests):
    """A Deployment, ReplicaSet or StatefulSet."""
    template = {
        "metadata": {"labels": {"app": "app"}},
        "spec": {"containers": [container(**requests) | {"image": image}]},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"namespace": namespace, "name": name, "ownerReferences": [controller(owner)] if owner else []},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": "app"}}, "template": template},
    }
