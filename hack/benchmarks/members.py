"""A stand-in for members' API servers and for the cluster proxy, since real ones of this size need many gigabytes.

It serves generated lists and a steady stream of pod and node events, over TLS on loopback.
"""

import asyncio
import base64
import contextlib
import itertools
import json
import random
import re
import ssl
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import trustme
from aiohttp import web

from moorage import testing
from tests.support.estimators import container, controller, node, pod, workload
from tests.support.processes import Moorage, free_port

PODS_PER_WORKLOAD = 30
_PATH = re.compile(
    r"(?:.*/clusters/member(?P<member>\d+)/proxy)?/api.*?/v1(?:alpha1)?/(?:namespaces/[^/]+/)?(?P<kind>[a-z]+s)(?P<name>/.+)?"
)


def stored(obj, version=1):
    obj["metadata"] |= {"uid": f"uid-of-{obj['metadata']['name']:->28}", "resourceVersion": str(version)}
    return obj


def nth_node(n, revision=0):
    labels = {f"example.com/feature-{i}": str(n % (i + 2)) for i in range(20)}
    labels |= {"topology.kubernetes.io/zone": f"zone-{n % 3}", "pool": f"pool-{n % 10}", "revision": str(revision)}
    gpu = {"taints": [("gpu", "present", "NoSchedule")], "allocatable": {"nvidia.com/gpu": "8"}} if n % 10 == 0 else {}
    return node(f"node-{n}", labels=labels, cpu="31850m", memory="120Gi", **gpu)


def nth_deployment(n):
    return stored(workload("Deployment", f"app-{n}", namespace=f"team-{n % 200}", image=f"app:{n}"))


def nth_replica_set(n):
    return workload(
        "ReplicaSet", f"app-{n}-5c4997747c", namespace=f"team-{n % 200}", image=f"app:{n}", owner=nth_deployment(n)
    )


def nth_pod(n, nodes):
    app = n // PODS_PER_WORKLOAD
    main = container(cpu=f"{100 + app % 900}m", memory=f"{256 + app % 2000}Mi")
    main["env"] = [{"name": f"SETTING_{i}", "value": "x" * 40} for i in range(20)]
    spec = {"containers": [main], "initContainers": [container("proxy", sidecar=True, cpu="50m", memory="64Mi")]}
    where = {"stuck_for": 600} if n % 300 == 0 else {"node": f"node-{n * 7919 % nodes}"}
    made = pod(f"app-{app}-5c4997747c-{n}", namespace=f"team-{app % 200}", spec=spec, **where)
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": f"app-{app}-5c4997747c"}}
    made["metadata"] |= {"ownerReferences": [controller(stored(owner))], "annotations": {"note": "x" * 1500}}
    report = {"name": "main", "resources": main["resources"], "allocatedResources": main["resources"]["requests"]}
    made.setdefault("status", {"phase": "Running", "containerStatuses": [report]})
    return made


class Size(NamedTuple):
    nodes: int
    pods: int
    nth_node: Callable = nth_node


class Members:
    """Member n is `member{n}` behind the proxy's path. The first is also served without it."""

    def __init__(self, sizes, events=0):
        self.sizes, self.churning, self.requests = sizes, asyncio.Event(), 0
        self._pause, self._version = 2 * len(sizes) / events if events else None, 1

    @contextlib.asynccontextmanager
    async def estimator(self, folder, *flags):
        """Runs `moorage estimator` against them, and yields its process, with a `port`, once it answers for all."""
        ca, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        ca.issue_cert("127.0.0.1").configure_cert(tls)
        runner = web.ServerRunner(
            web.Server(self._serve, access_log=None, handler_cancellation=True), shutdown_timeout=0.1
        )
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls, backlog=4096).start()
        cluster = {
            "server": f"https://127.0.0.1:{runner.addresses[0][1]}",
            "certificate-authority-data": base64.b64encode(ca.cert_pem.bytes()).decode(),
        }
        config = {"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}]}
        (folder / "members").write_text(json.dumps(config | {"clusters": [{"name": "c", "cluster": cluster}]}))
        port, metrics, health = free_port(), free_port(), free_port()
        argv = [sys.executable, "-m", "moorage", "estimator", f"--kubeconfig={folder / 'members'}", *flags]
        argv += [f"--metrics-bind-address=127.0.0.1:{metrics}", f"--health-probe-bind-address=127.0.0.1:{health}"]
        argv += ["--bind-address=127.0.0.1", f"--server-port={port}", "--feature-gates=AllAlpha=true"]
        began, process = time.monotonic(), Moorage(argv, folder / "estimator.log", None, metrics, health)
        process.port, wanted = port, len(self.sizes) * ("--all-members" in flags)
        try:
            while "Serving estimates" not in (log := process.log()) or log.count("Answering for a member") < wanted:
                assert process.poll() is None and time.monotonic() - began < 300, f"it did not start:\n{log[-3000:]}"
                await asyncio.sleep(0.2)
            yield process
        finally:
            process.end()
            await asyncio.sleep(1)  # for the watches to see that it is gone
            await runner.cleanup()

    def _collection(self, kind, size):
        workloads = size.pods // PODS_PER_WORKLOAD
        return {
            "clusters": (len(self.sizes), lambda n: testing.cluster(f"member{n}")),
            "nodes": (size.nodes, size.nth_node),
            "pods": (size.pods, lambda n: nth_pod(n, size.nodes)),
            "deployments": (workloads, nth_deployment),
            "replicasets": (workloads, nth_replica_set),
        }.get(kind, (0, None))

    async def _serve(self, request):
        self.requests += 1
        asked, metadata = _PATH.fullmatch(request.path), {"resourceVersion": str(self._version)}
        total, make = self._collection(asked["kind"], self.sizes[int(asked["member"] or 0)])
        if asked["name"]:
            return web.json_response({"metadata": metadata})
        if "watch" in request.query:
            return await self._watch(request, asked["kind"], total, make)
        first = int(request.query.get("continue", 0))
        end = min(total, first + int(request.query["limit"]))
        metadata["continue"] = str(end) if end < total else ""
        return web.json_response({"metadata": metadata, "items": [stored(make(n)) for n in range(first, end)]})

    async def _watch(self, request, kind, total, make):
        reply = web.StreamResponse()
        await reply.prepare(request)
        with contextlib.suppress(TimeoutError, ConnectionError):
            async with asyncio.timeout(int(request.query["timeoutSeconds"])):
                await (self.churning if self._pause and kind in ("pods", "nodes") else asyncio.Event()).wait()
                for n in itertools.count():
                    await asyncio.sleep(random.uniform(0, 2) * (self._pause if kind == "pods" else len(self.sizes)))
                    if kind == "nodes":
                        events = [("MODIFIED", make(n % total, revision=n + 1))]
                    else:
                        events = [(change, make(n % total)) for change in ("DELETED", "ADDED")]
                    for change, obj in events:
                        self._version += 1
                        await reply.write(
                            json.dumps({"type": change, "object": stored(obj, self._version)}).encode() + b"\n"
                        )
        return reply
