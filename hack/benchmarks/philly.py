"""Four teams share too few GPUs: Microsoft's Philly trace through `moorage simulate`, with queues and without.

From each day on, the four busiest teams' jobs arrive over five hours, until they ask for 15% more than six clusters of
16 GPUs can do in that time. Jobs are cut to 8 GPUs and to between 15 and 100 minutes. One in ten is made urgent.
"""

import collections
import csv
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hack.benchmarks.models import rows
from moorage import testing

GPU, CLUSTERS, GPUS_EACH, TEAMS, LOAD, WINDOW, URGENT = "nvidia.com/gpu", 6, 16, 4, 1.15, 5 * 3600, 1000
DAYS = ["2017-10-24", "2017-11-01", "2017-11-09", "2017-11-20", "2017-12-05"]
SHARE = {GPU: CLUSTERS * GPUS_EACH // TEAMS}
QUEUES = {f"team-{n}": {"namespaces": [f"team-{n}"], "guaranteed": SHARE} for n in range(TEAMS)}
VALUES = {
    "default": {},
    "queues and preemption": {"queues": QUEUES, "preemption": {"enabled": True, "delay": "0s", "minRuntime": "0s"}},
}


def add_arguments(parser):
    parser.add_argument("--traces", type=Path, required=True, help="a folder with philly.csv")
    parser.add_argument("--days", nargs="+", default=DAYS)


def measure(options):
    trace = sorted(rows(options.traces / "philly.csv"), key=lambda row: row["timestamp"])
    for name, values in VALUES.items():
        days = [_replay(_jobs(trace, day), values) for day in options.days]
        yield {"values": name} | {
            key: {"median": statistics.median(each := [day[key] for day in days]), "range": [min(each), max(each)]}
            for key in days[0]
        }


def _jobs(trace, day):
    later, dice, jobs, work = [row for row in trace if row["timestamp"] >= day], random.Random(day), [], 0
    teams = [name for name, _ in collections.Counter(row["cluster"] for row in later[:1500]).most_common(TEAMS)]
    for row in (row for row in later if row["cluster"] in teams):
        gpus, seconds = min(int(row["num_gpus"]), 8), round(min(max(float(row["duration"]), 900), 6000))
        jobs.append(
            {
                "name": f"job-{len(jobs)}",
                "submitted": round(work / (LOAD * CLUSTERS * GPUS_EACH)),
                "duration": seconds,
                "namespace": f"team-{teams.index(row['cluster'])}",
                "gpus": gpus,
                "priority": URGENT if dice.random() < 0.1 else 1,
            }
        )
        if (work := work + gpus * seconds) >= LOAD * CLUSTERS * GPUS_EACH * WINDOW:
            break
    return jobs


def _replay(jobs, values):
    fleet = [testing.cluster(f"member{n}", allocatable={"cpu": 1000, GPU: GPUS_EACH}) for n in range(CLUSTERS)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "fleet.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": fleet}))
        Path(folder, "values.json").write_text(json.dumps({"scheduler": values}))
        with Path(folder, "jobs.csv").open("w", newline="") as file:
            (writer := csv.DictWriter(file, jobs[0])).writeheader()
            writer.writerows(jobs)
        flags, began = ["-f", "fleet.json", "--trace=jobs.csv", "--values=values.json", "-o", "json"], time.monotonic()
        argv = [sys.executable, "-m", "moorage", "simulate", *flags]
        run = json.loads(subprocess.run(argv, cwd=folder, stdout=subprocess.PIPE, check=True).stdout)["runs"][0]
    waits = {each["name"]: each["started"] - each["submitted"] for each in run["jobs"]}

    def p95_minutes(is_counted):
        return round(statistics.quantiles((waits[job["name"]] for job in jobs if is_counted(job)), n=20)[-1] / 60, 1)

    return {
        "jobs": len(jobs),
        "urgent_p95_minutes": p95_minutes(lambda job: job["priority"] == URGENT),
        "large_p95_minutes": p95_minutes(lambda job: job["gpus"] >= 4),
        "percent_lost": round(100 * run["overall"]["lostHours"] / run["overall"]["hours"], 1),
        "busy": run["busy"],
        "seconds_to_simulate": round(time.monotonic() - began, 1),
    }
