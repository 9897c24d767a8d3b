"""How fast a backlog of bindings is placed on a real API server.

`ceiling` sends the two patches that each binding needs and decides nothing: the most that this server can take.
CPU is counted from the first placement to the last, so it leaves out the start.
"""

import asyncio
import contextlib
import json
import math
import statistics
import sys
import time
import urllib.request
from pathlib import Path

import yaml

from hack.benchmarks import generate, instant_estimator, server, usage
from hack.benchmarks.members import Members, Size
from tests.support.estimators import node, service
from tests.support.objects import SCHEDULED
from tests.support.plane import RESOURCE_BINDINGS, Plane, eventually, free_port, path_of
from tests.support.processes import samples

# No summary arrives, so a burst uses up the room. Clusters are made larger until all bindings fit.
_FITTING_EACH = 5


def add_arguments(parser):
    parser.add_argument("--clusters", type=int, nargs="+", default=[10, 100, 1000])
    parser.add_argument("--bindings", type=int, default=2000)
    parser.add_argument("--no-models", action="store_true", help="clusters without resource models")
    parser.add_argument("--estimators", action="store_true", help="each cluster has one, which answers at once")
    parser.add_argument("--estimator-delay", type=float, default=0, help="or after so many seconds, as from afar")
    parser.add_argument(
        "--fleet-estimator", action="store_true", help="ask one estimator, whose members have the clusters' nodes"
    )
    parser.add_argument("--width", type=int, default=server.WIDTH, help="the ceiling's writes in flight")
    parser.add_argument("--gates", default="", help="the schedulers' --feature-gates")
    parser.add_argument("--qps", type=int, default=0, help="the schedulers' --kube-api-qps; with 0, their defaults")
    parser.add_argument("--seconds", type=float, default=40, help="rate what is done by then")
    parser.add_argument("--crds", metavar="DIR", type=Path, help="use these CRDs, such as Karmada's, for bindings")
    parser.add_argument("--peer", metavar="PATH", help="also measure this karmada-scheduler")


def measure(options):
    contenders = {"ceiling": None, "moorage": [sys.executable, "-m", "moorage", "scheduler"]}
    assert not (options.peer and options.fleet_estimator), "--peer cannot be combined with --fleet-estimator"
    if options.peer:
        contenders["peer"] = [options.peer]
    for count in options.clusters:
        scale = math.ceil(options.bindings / count / _FITTING_EACH)
        for name, argv in contenders.items():
            with Plane() as plane:
                if options.crds:
                    replace_binding_crds(plane, options.crds)
                bindings = list(generate.bindings(options.bindings, count))
                server.store(
                    plane, [*generate.clusters(count, with_models=not options.no_models, scale=scale), *bindings]
                )
                eventually(lambda: len(plane.list(f"{RESOURCE_BINDINGS}?resourceVersion=0")) == options.bindings)
                yield {"who": name, "clusters": count} | asyncio.run(_drain(plane, argv, bindings, count, options))


def replace_binding_crds(plane, folder):
    """Karmada's have a large schema, and checking it is most of what a write costs the server."""
    for file in folder.glob("*resourcebindings.yaml"):
        definition = yaml.load(file.read_text(), yaml.CSafeLoader)
        plane.patch(
            definition, {"spec": {"versions": [each for each in definition["spec"]["versions"] if each["storage"]]}}
        )
    time.sleep(2)  # until the server has taken them up


async def _drain(plane, argv, bindings, count, options):
    version = plane.get(f"{RESOURCE_BINDINGS}?limit=1")["metadata"]["resourceVersion"]
    placed_at, clocks = {}, {"server": lambda: _server_cpu(plane), "idle": usage.idle_seconds}
    async with server.session(plane) as http, contextlib.AsyncExitStack() as stack:
        if argv:
            flags = {
                "kubeconfig": plane.kubeconfig(),
                "leader-elect": "false",
                "metrics-bind-address": f"127.0.0.1:{free_port()}",
                "health-probe-bind-address": "0",
            }
            if options.qps:
                flags |= {"kube-api-qps": options.qps, "kube-api-burst": options.qps * 3 // 2}
            if options.gates:
                flags["feature-gates"] = options.gates
            if options.estimators:
                plane.spawn(
                    sys.executable, "-m", instant_estimator.__name__, port := free_port(), options.estimator_delay
                )
                plane.create(*(service(f"member{number}", port) for number in range(count)))
                flags["enable-scheduler-estimator"] = "true"
            if options.fleet_estimator:
                members = Members([_size_of(each) for each in generate.clusters(count)], events=100)
                estimator = await stack.enter_async_context(members.estimator(plane.home, "--all-members"))
                flags |= {"enable-scheduler-estimator": "true", "fleet-estimators": f"127.0.0.1:{estimator.port}"}
                members.churning.set()
            scheduler = plane.spawn(*argv, *(f"--{name}={value}" for name, value in flags.items()))
            clocks["scheduler"] = lambda: usage.cpu_seconds(scheduler)
        else:
            blindly = server.for_all(bindings, lambda each: _place_blindly(http, each), options.width)
            patching = asyncio.create_task(blindly)
        bystander = asyncio.create_task(_stand_by(plane, http, waits := []))
        began = {}
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(options.seconds), contextlib.aclosing(_placed(http, version)) as names:
                async for name in names:
                    began = began or {who: read() for who, read in clocks.items()}
                    placed_at.setdefault(name, time.monotonic())
                    if len(placed_at) == len(bindings):
                        break
        bystander.cancel()
        assert len(placed_at) > 1, "nothing was placed"
        times = sorted(placed_at.values())
        row = {"placed": len(times), "per_second": round((len(times) - 1) / (times[-1] - times[0]), 1)}
        row["other_client_p95_ms"] = round(1000 * statistics.quantiles(waits, n=20)[-1])
        row["cpu_ms_each"] = {
            who: round(1000 * (read() - began[who]) / (len(times) - 1), 1) for who, read in clocks.items()
        }
        if not argv:
            patching.cancel()
            return row
        if (options.estimators or options.fleet_estimator) and argv != [options.peer]:
            row |= _questions(flags["metrics-bind-address"], len(times))
        if options.fleet_estimator:
            calls = estimator.metric("karmada_scheduler_estimator_estimating_request_total")
            row |= {"calls_each": round(calls / len(times), 1), "estimator_peak_mib": usage.mib(estimator)}
    if len(times) == len(bindings):
        await asyncio.sleep(5)  # for the writes and Events that trail behind
    return row | {
        "writes_each": round(plane.writes() / len(times), 2),
        "peak_mib": usage.mib(scheduler),
    }


def _server_cpu(plane):
    return usage.cpu_seconds(plane.apiserver) + usage.cpu_seconds(plane.store)


def _size_of(cluster):
    """The nodes behind its summary, with a pod on each that the summary does not show."""
    nodes = int(cluster["status"]["resourceSummary"]["allocatable"]["pods"]) // 110
    return Size(
        nodes,
        nodes,
        lambda n, revision=0: node(f"node-{n}", labels={"revision": str(revision)}, cpu="8", memory="64Gi"),
    )


def _questions(address, placed):
    with urllib.request.urlopen(f"http://{address}/metrics") as reply:
        asked = list(samples(reply.read().decode(), "moorage_estimator_client_requests_total"))
    assert any(labels["result"] == "success" and count for labels, count in asked), "no estimator has answered"
    return {
        "clusters_asked_each": round(sum(count for _, count in asked) / placed, 1),
        "unanswered": round(sum(count for labels, count in asked if labels["result"] != "success")),
    }


async def _stand_by(plane, http, waits):
    """Another client, which writes five times a second."""
    plane.create(
        own := {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "name": "other"}}
    )
    while True:
        began = time.monotonic()
        await server.patch(http, path_of(own), {"data": {"at": str(began)}})
        waits.append(time.monotonic() - began)
        await asyncio.sleep(0.2)


async def _placed(http, version):
    async with http.get(RESOURCE_BINDINGS, params={"watch": "true", "resourceVersion": version}) as stream:
        async for line in stream.content:
            if b'"reason":"Success"' in line:
                yield json.loads(line)["object"]["metadata"]["name"]


async def _place_blindly(http, binding):
    annotations = {"policy.karmada.io/applied-placement": json.dumps(binding["spec"]["placement"])}
    targets = [{"name": f"member{number}", "replicas": 2} for number in range(4)]
    await server.patch(
        http, path_of(binding), {"metadata": {"annotations": annotations}, "spec": {"clusters": targets}}
    )
    await server.patch(
        http, f"{path_of(binding)}/status", {"status": {"conditions": [SCHEDULED], "schedulerObservedGeneration": 2}}
    )
