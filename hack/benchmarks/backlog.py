"""How fast a backlog of bindings is placed on a real API server.

`ceiling` sends the two patches that each binding needs and decides nothing: the most that this server can take.
"""

import asyncio
import contextlib
import json
import sys
import time
import urllib.request
from pathlib import Path

import yaml

from hack.benchmarks import generate, server, usage
from hack.benchmarks.members import Members, Size
from tests.support.estimators import node
from tests.support.objects import SCHEDULED
from tests.support.plane import RESOURCE_BINDINGS, Plane, eventually, free_port, path_of
from tests.support.processes import samples


def add_arguments(parser):
    parser.add_argument("--clusters", type=int, nargs="+", default=[10, 100, 1000])
    parser.add_argument("--bindings", type=int, default=2000)
    parser.add_argument("--no-models", action="store_true", help="clusters without resource models")
    parser.add_argument(
        "--fleet-estimator", action="store_true", help="ask one estimator, whose members have the clusters' nodes"
    )
    parser.add_argument("--gates", default="", help="the schedulers' --feature-gates")
    parser.add_argument("--qps", type=int, default=5000, help="the schedulers' --kube-api-qps")
    parser.add_argument("--seconds", type=float, default=40, help="rate what is done by then")
    parser.add_argument("--crds", metavar="DIR", type=Path, help="use these CRDs, such as Karmada's, for bindings")
    parser.add_argument("--peer", metavar="PATH", help="also measure this karmada-scheduler")


def measure(options):
    contenders = {"ceiling": None, "moorage": [sys.executable, "-m", "moorage", "scheduler"]}
    assert not (options.peer and options.fleet_estimator), "--peer cannot be combined with --fleet-estimator"
    if options.peer:
        contenders["peer"] = [options.peer]
    for count in options.clusters:
        for name, argv in contenders.items():
            with Plane() as plane:
                if options.crds:
                    _replace_binding_crds(plane, options.crds)
                bindings = list(generate.bindings(options.bindings, count))
                server.store(plane, [*generate.clusters(count, with_models=not options.no_models), *bindings])
                eventually(lambda: len(plane.list(f"{RESOURCE_BINDINGS}?resourceVersion=0")) == options.bindings)
                yield {"who": name, "clusters": count} | asyncio.run(_drain(plane, argv, bindings, count, options))


def _replace_binding_crds(plane, folder):
    """Karmada's have a large schema, and checking it is most of what a write costs the server."""
    for file in folder.glob("*resourcebindings.yaml"):
        definition = yaml.load(file.read_text(), yaml.CSafeLoader)
        plane.patch(
            definition, {"spec": {"versions": [each for each in definition["spec"]["versions"] if each["storage"]]}}
        )
    time.sleep(2)  # until the server has taken them up


async def _drain(plane, argv, bindings, count, options):
    version = plane.get(f"{RESOURCE_BINDINGS}?limit=1")["metadata"]["resourceVersion"]
    placed_at = {}
    async with server.session(plane) as http, contextlib.AsyncExitStack() as stack:
        if argv:
            flags = {
                "kubeconfig": plane.kubeconfig(),
                "leader-elect": "false",
                "metrics-bind-address": f"127.0.0.1:{free_port()}",
                "health-probe-bind-address": "0",
                "kube-api-qps": options.qps,
                "kube-api-burst": options.qps * 3 // 2,
            }
            if options.gates:
                flags["feature-gates"] = options.gates
            if options.fleet_estimator:
                members = Members([_size_of(each) for each in generate.clusters(count)], events=100)
                estimator = await stack.enter_async_context(members.estimator(plane.home, "--all-members"))
                flags |= {"enable-scheduler-estimator": "true", "fleet-estimators": f"127.0.0.1:{estimator.port}"}
                members.churning.set()
            scheduler = plane.spawn(*argv, *(f"--{name}={value}" for name, value in flags.items()))
        else:
            patching = asyncio.create_task(server.for_all(bindings, lambda each: _place_blindly(http, each)))
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(_watch(http, version, placed_at, len(bindings)), options.seconds)
        assert len(placed_at) > 1, "nothing was placed"
        times = sorted(placed_at.values())
        row = {"placed": len(times), "per_second": round((len(times) - 1) / (times[-1] - times[0]), 1)}
        if not argv:
            patching.cancel()
            return row
        if options.fleet_estimator:
            row |= _questions(flags["metrics-bind-address"], estimator, len(times))
    if len(times) == len(bindings):
        await asyncio.sleep(5)  # for the writes and Events that trail behind
    return row | {
        "cpu_ms_each": round(1000 * usage.cpu_seconds(scheduler) / len(times), 2),
        "writes_each": round(plane.writes() / len(times), 2),
        "peak_mib": usage.mib(scheduler),
    }


def _size_of(cluster):
    """The nodes behind its summary, with a pod on each that the summary does not show."""
    nodes = int(cluster["status"]["resourceSummary"]["allocatable"]["pods"]) // 110
    return Size(
        nodes,
        nodes,
        lambda n, revision=0: node(f"node-{n}", labels={"revision": str(revision)}, cpu="8", memory="64Gi"),
    )


def _questions(address, estimator, placed):
    with urllib.request.urlopen(f"http://{address}/metrics") as reply:
        asked = list(samples(reply.read().decode(), "moorage_estimator_client_requests_total"))
    return {
        "clusters_asked_each": round(sum(count for _, count in asked) / placed, 1),
        "unanswered": round(sum(count for labels, count in asked if labels["result"] != "success")),
        "calls_each": round(estimator.metric("karmada_scheduler_estimator_estimating_request_total") / placed, 1),
        "estimator_peak_mib": usage.mib(estimator),
    }


async def _watch(http, version, placed_at, total):
    async with http.get(RESOURCE_BINDINGS, params={"watch": "true", "resourceVersion": version}) as stream:
        async for line in stream.content:
            if b'"reason":"Success"' in line:
                placed_at.setdefault(json.loads(line)["object"]["metadata"]["name"], time.monotonic())
                if len(placed_at) == total:
                    return


async def _place_blindly(http, binding):
    annotations = {"policy.karmada.io/applied-placement": json.dumps(binding["spec"]["placement"])}
    targets = [{"name": f"member{number}", "replicas": 2} for number in range(4)]
    await server.patch(
        http, path_of(binding), {"metadata": {"annotations": annotations}, "spec": {"clusters": targets}}
    )
    await server.patch(
        http, f"{path_of(binding)}/status", {"status": {"conditions": [SCHEDULED], "schedulerObservedGeneration": 2}}
    )
