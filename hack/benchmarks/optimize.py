"""How much of the possible gain `plan --optimize` gets by moving a tenth of the replicas.

The bound is a linear program that may split replicas, so nothing can beat it.
"""

import collections
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import highspy

from hack.benchmarks import server, services
from hack.benchmarks.lease import Renewals
from tests.support.plane import Plane, eventually
from tests.support.workloads import workload_of

MOVED_SHARE, MAX_LOAD, SECONDS_LIVE = 0.1, 0.9, 90


def add_arguments(parser):
    parser.add_argument("--traces", type=Path, required=True, help="a folder with bytedance-*.csv and gcp-prices.csv")
    parser.add_argument("--copies", type=int, default=2, help="each is 10 clusters and 547 services")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--live", action="store_true", help="instead, run the descheduler on a real API server")


def measure(options):
    for seed in options.seeds:
        members, running = services.fleet(options.traces, options.copies, seed)
        objects, size = list(services.objects(members, running)), {"clusters": len(members), "services": len(running)}
        if options.live:
            yield size | _live(objects)
            continue
        _, plain = _plan(objects)
        had = {name: each.had for name, each in running.items()}
        for goal in ("level", "cost"):
            targets, seconds = _plan(objects, f"--optimize={goal}", "--max-moved=10%", "--max-load=90%")
            before, after = (_value(members, running, each, goal) for each in (had, targets))
            moved = sum(max(0, n - targets[name].get(at, 0)) for name in had for at, n in had[name].items())
            assert all(_is_valid(each, targets[name]) for name, each in running.items()), "a policy is broken"
            yield size | {
                "goal": goal,
                "share_of_possible_gain": round((before - after) / (before - _bound(members, running, goal)), 2),
                "moved": round(moved / sum(sum(each.values()) for each in had.values()), 3),
                "cpu_seconds_beyond_a_plan": round(seconds - plain, 1),
            }


def _plan(objects, *flags):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "fleet.json")).write_text(
            json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        )
        spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        argv = [sys.executable, "-m", "moorage", "plan", "-f", path, "-o", "json", *flags]
        items = json.loads(subprocess.run(argv, capture_output=True, check=True).stdout)["items"]
    targets = {
        each["spec"]["resource"]["name"]: {
            at["name"]: n for at in each["spec"]["clusters"] if (n := at.get("replicas"))
        }
        for each in items
    }
    return targets, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - spent


def _is_valid(service, targets):
    keeps_shape = {"StaticWeight": targets == service.had, "Aggregated": len(targets) == 1}.get(service.strategy, True)
    return keeps_shape and sum(targets.values()) == sum(service.had.values()) and targets.keys() <= set(service.allowed)


def _load(member, totals):
    return max(totals[kind] / member.size[kind] for kind in (0, 1))


def _value(members, running, targets, goal):
    totals = services.used(running, targets)
    if goal == "level":
        return max(_load(member, totals[name]) for name, member in members.items())
    return sum(totals[name][0] / 1000 * member.price for name, member in members.items())


def _bound(members, running, goal):
    """Services that may use the same clusters share one pool of arrivals, which keeps the program small."""
    (model := highspy.Highs()).silent()
    start = services.used(running, {name: each.had for name, each in running.items()})
    change, pools, leaving = collections.defaultdict(list), collections.defaultdict(list), []
    for service in (each for each in running.values() if each.strategy != "StaticWeight"):
        for name, count in service.had.items():
            leaving.append(out := model.addVariable(ub=count))
            for kind in (0, 1):
                change[name, kind].append(-service.size[kind] / 1000 * out)
                pools[service.allowed, kind].append(service.size[kind] / 1000 * out)
    for (allowed, kind), amounts in pools.items():
        arrivals = {name: model.addVariable() for name in allowed}
        model.addConstr(model.qsum(arrivals.values()) == model.qsum(amounts))
        for name, amount in arrivals.items():
            change[name, kind].append(amount)
    model.addConstr(model.qsum(leaving) <= MOVED_SHARE * sum(sum(each.had.values()) for each in running.values()))
    after, peak = (
        {key: model.qsum(parts) + start[key[0]][key[1]] / 1000 for key, parts in change.items()},
        model.addVariable(),
    )
    for (name, kind), amount in after.items():
        most = peak if goal == "level" else max(MAX_LOAD, _load(members[name], start[name]))
        model.addConstr(amount <= members[name].size[kind] / 1000 * most)
    model.minimize(
        peak if goal == "level" else model.qsum(each.price * after[name, 0] for name, each in members.items())
    )
    return model.getObjectiveValue()


def _live(objects):
    config = {
        "apiVersion": "moorage/v1alpha1",
        "kind": "DeschedulerConfiguration",
        "strategies": [{"name": "Optimize"}],
    }
    with Plane() as plane:
        server.store(plane, [*objects, *(workload_of(each) for each in objects if each["kind"] != "Cluster")])
        (path := plane.home / "descheduler.json").write_text(json.dumps(config))
        descheduler = plane.moorage("descheduler", f"--config={path}", "--descheduling-interval=10s")
        eventually(lambda: descheduler.metric("leader_election_master_status"), 300, interval=1)
        began, renewals = time.monotonic(), Renewals(plane, "karmada-descheduler")
        while time.monotonic() - began < SECONDS_LIVE:
            time.sleep(0.5)
            renewals.look()
        assert plane.writes(), f"nothing was moved:\n{descheduler.log()[-900:]}"
        return {"moves_requested": plane.writes(), "longest_between_renewals": renewals.longest_gap()}
