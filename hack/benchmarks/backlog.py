"""How fast a backlog of bindings is placed on a real API server.

`ceiling` sends the two patches that each binding needs and decides nothing: the most that this server can take.
"""

import asyncio
import contextlib
import json
import sys
import time
from pathlib import Path

import yaml

from hack.benchmarks import generate, server, usage
from tests.support.objects import SCHEDULED
from tests.support.plane import RESOURCE_BINDINGS, Plane, eventually, free_port, path_of


def add_arguments(parser):
    parser.add_argument("--clusters", type=int, nargs="+", default=[10, 100, 1000])
    parser.add_argument("--bindings", type=int, default=2000)
    parser.add_argument("--no-models", action="store_true", help="clusters without resource models")
    parser.add_argument("--qps", type=int, default=5000, help="the schedulers' --kube-api-qps")
    parser.add_argument("--seconds", type=float, default=40, help="rate what is done by then")
    parser.add_argument("--crds", metavar="DIR", type=Path, help="use these CRDs, such as Karmada's, for bindings")
    parser.add_argument("--peer", metavar="PATH", help="also measure this karmada-scheduler")


def measure(options):
    contenders = {"ceiling": None, "moorage": [sys.executable, "-m", "moorage", "scheduler"]}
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
                yield {"who": name, "clusters": count} | asyncio.run(_drain(plane, argv, bindings, options))


def _replace_binding_crds(plane, folder):
    """Karmada's have a large schema, and checking it is most of what a write costs the server."""
    for file in folder.glob("*resourcebindings.yaml"):
        definition = yaml.load(file.read_text(), yaml.CSafeLoader)
        plane.patch(
            definition, {"spec": {"versions": [each for each in definition["spec"]["versions"] if each["storage"]]}}
        )
    time.sleep(2)  # until the server has taken them up


async def _drain(plane, argv, bindings, options):
    version = plane.get(f"{RESOURCE_BINDINGS}?limit=1")["metadata"]["resourceVersion"]
    placed_at = {}
    async with server.session(plane) as http:
        if argv:
            flags = {
                "kubeconfig": plane.kubeconfig(),
                "leader-elect": "false",
                "metrics-bind-address": f"127.0.0.1:{free_port()}",
                "health-probe-bind-address": "0",
                "kube-api-qps": options.qps,
                "kube-api-burst": options.qps * 3 // 2,
            }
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
    if len(times) == len(bindings):
        await asyncio.sleep(5)  # for the writes and Events that trail behind
    return row | {
        "cpu_ms_each": round(1000 * usage.cpu_seconds(scheduler) / len(times), 2),
        "writes_each": round(plane.writes() / len(times), 2),
        "peak_mib": usage.mib(scheduler),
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
