"""The CPU of each view of the console, over a fleet with queues, histories and a backlog."""

import datetime
import json
import re
import sys
import tempfile
from pathlib import Path

from hack.benchmarks import generate, server, settled, usage
from tests.support.console import enter, fetch
from tests.support.plane import RESOURCE_BINDINGS, Plane, eventually

NAMESPACES = 25
QUEUES = [{"name": f"q{at}", "namespaces": [f"team{at}"], "guaranteed": {"cpu": 100}} for at in range(NAMESPACES)]
PROFILE = {
    "plugins": {"multiPoint": {"enabled": [{"name": "TenantQueues"}, {"name": "Preemption"}]}},
    "pluginConfig": [{"name": "TenantQueues", "args": {"queues": QUEUES}}],
}
VIEWS = (
    "/",
    "/?region=region0",
    "/clusters/member1",
    "/workloads",
    "/workloads?q=app-1+member&page=9",
    "/workloads/team1/app-1-deployment",
    "/workloads/team0/app-0-deployment",
    "/queues",
    "/queues?resource=cpu",
    "/activity",
    "/what-if",
)


def add_arguments(parser):
    parser.add_argument("--clusters", type=int, default=1000)
    parser.add_argument("--bindings", type=int, default=20_000, help="one in twenty is too large, and waits")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="only write the input there, for -f and --config")


def measure(options):
    clusters = generate.clusters(options.clusters)
    bindings = [_in_a_team(each, at) for at, each in enumerate(settled.placed(clusters, options.bindings))]
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(options.save or scratch, "scheduler.yaml")
        config.write_text(
            json.dumps({"apiVersion": "moorage/v1alpha1", "kind": "SchedulerConfiguration", "profiles": [PROFILE]})
        )
        if options.save:
            (options.save / "fleet.json").write_text(json.dumps(clusters + bindings))
            return
        with Plane() as plane:
            server.store(plane, clusters + bindings)
            eventually(lambda: plane.get(f"{RESOURCE_BINDINGS}?limit=1")["items"], timeout=600, interval=2)
            flags = (f"--kubeconfig={plane.kubeconfig()}", f"--config={config}", "--port=0")
            console = plane.spawn(sys.executable, "-m", "moorage", "console", *flags)
            url = enter(eventually(lambda: re.search(r"http://\S+", console.log()))[0])
            eventually(lambda: _get(url + "/activity"), timeout=600, interval=1)
            for view in VIEWS:
                times = [_cpu_ms(console, url + view) for _ in range(5)]
                yield {"view": view, "first_ms": times[0], "most_ms": max(times), "kib": len(_get(url + view)) // 1024}
            yield {"peak_mib": usage.mib(console)}


def _in_a_team(binding, number):
    binding["metadata"]["namespace"] = binding["spec"]["resource"]["namespace"] = f"team{number % NAMESPACES}"
    if number % 20 == 0:
        since = (datetime.datetime.now(datetime.UTC) - datetime.timedelta(minutes=number % 999)).strftime("%FT%TZ")
        binding["spec"] |= {
            "replicas": 10**6,
            "placement": {
                "replicaScheduling": {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Aggregated"}
            },
        }
        failed = {"status": "False", "reason": "Unschedulable", "message": "Short of cpu.", "lastTransitionTime": since}
        binding["status"]["conditions"][0] |= failed
    return binding


def _cpu_ms(process, url):
    before = usage.cpu_seconds(process)
    _get(url)
    return round(1000 * (usage.cpu_seconds(process) - before))


def _get(url):
    status, page = fetch(url)
    assert status == 200, f"{url}: {status}"
    return page.encode()
