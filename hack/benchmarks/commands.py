"""The CPU and memory of `moorage --help`, and of `moorage plan` at two sizes."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from hack.benchmarks import generate

# A child's peak memory starts at that of the process it was forked from, so a small one stands in between.
REPORT_USAGE = """
import resource, subprocess, sys
assert subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode in (0, 1)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def add_arguments(parser):
    parser.add_argument("--clusters", type=int, nargs="+", default=[500, 5000], help="each with 20 pending bindings")
    parser.add_argument("--yaml", action="store_true", help="read YAML instead of JSON")


def measure(options):
    for arguments in (["--help"], ["scheduler", "--help"]):
        yield {"command": " ".join(arguments)} | usage(*arguments)
    with tempfile.TemporaryDirectory() as folder:
        for count in options.clusters:
            path = Path(folder, "fleet.yaml" if options.yaml else "fleet.json")
            items = [*generate.clusters(count), *generate.bindings(20 * count, count)]
            text = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
            path.write_text(yaml.dump(json.loads(text), Dumper=yaml.CSafeDumper) if options.yaml else text)
            yield {"command": "plan -o json", "clusters": count, "bindings": 20 * count} | usage(
                "plan", "-f", path, "-o", "json"
            )


def usage(*arguments):
    argv = [sys.executable, "-c", REPORT_USAGE, sys.executable, "-m", "moorage", *map(os.fspath, arguments)]
    cpu, kib = subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout.split()
    return {"cpu_seconds": round(float(cpu), 2), "peak_mib": int(kib) // 1024}
