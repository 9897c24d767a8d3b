"""The CPU of a sweep, of headroom and of a page of failures, beside that of a plain plan of the same settled fleet."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from hack.benchmarks import commands, generate
from moorage import testing


def add_arguments(parser):
    parser.add_argument("--clusters", type=int, default=100)
    parser.add_argument("--bindings", type=int, default=10_000)
    parser.add_argument("--models", action="store_true", help="give the clusters resource models")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the input there")


def measure(options):
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        settled = _save(folder / "settled.json", items := _settled(options, folder))
        for flags in ([], ["--fail=cluster=*"], ["--fail=region=*"], ["--fail-on=violations"], ["--headroom"]):
            yield {"command": " ".join(["plan", *flags])} | commands.usage("plan", "-f", settled, *flags)
        full = _save(folder / "full.json", [*map(_nearly_full, items)])
        yield {"command": "plan --fail=cluster=*, 99% full"} | commands.usage("plan", "-f", full, "--fail=cluster=*")
        failing = _save(folder / "failing.json", [*generate.clusters(40), *map(_with_many_terms, range(20))])
        yield {"command": "plan -o html, 20 failures of 30 terms"} | commands.usage("plan", "-f", failing, "-o", "html")


def _settled(options, folder):
    """Ten times the usual clusters, so that they hold what runs on them, and report it."""
    clusters = generate.clusters(options.clusters, with_models=options.models, scale=10)
    pending = list(generate.bindings(options.bindings, options.clusters))
    command = [sys.executable, "-m", "moorage", "plan", "-o", "summary-json", "--rebalance"]
    first = _save(folder / "pending.json", clusters + pending)
    summary = json.loads(subprocess.run([*command, "-f", first], stdout=subprocess.PIPE, check=True).stdout)
    targets = {each["name"]: each["after"] for each in summary["bindings"]}
    usage = {each["name"]: each["usage"] for each in summary["clusters"]}
    for cluster in clusters:
        used = {name: each["after"] for name, each in usage[cluster["metadata"]["name"]].items()}
        cluster["status"]["resourceSummary"]["allocated"] = used | {"cpu": f"{used['cpu']}m"}
    return clusters + [
        generate.as_settled(each, targets[each["metadata"]["name"]], at) for at, each in enumerate(pending)
    ]


def _nearly_full(item):
    if item["kind"] == "Cluster":
        summary = item["status"]["resourceSummary"]
        summary["allocatable"]["cpu"] = f"{int(summary['allocated']['cpu'].removesuffix('m')) * 101 // 100}m"
    return item


def _with_many_terms(number):
    terms = [{"affinityName": f"term{at}", "clusterNames": [f"member{at}"]} for at in range(30)]
    size = {"replicas": 5000, "requests": {"cpu": "1", "memory": "1Gi"}}
    return testing.binding(f"app-{number}", **size, strategy="DynamicWeight", placement={"clusterAffinities": terms})


def _save(path, items):
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    return path
