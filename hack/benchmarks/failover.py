"""A third of the clusters is lost: how long until every evicted binding is placed again, and whether the Lease holds.

All evictions come at once, as Karmada's taint manager would write them without its own rate limit. The scheduler runs
under its role, so API Priority and Fairness applies. `--throttled` gives it a priority level with the least share.
"""

import json
import time

from hack.benchmarks import generate, server, settled, usage
from hack.benchmarks.lease import Renewals
from moorage.testing._objects import merged
from tests.support import fairness
from tests.support.plane import RESOURCE_BINDINGS, Plane, eventually

LOST = {
    "spec": {
        "taints": [{"key": "cluster.karmada.io/not-ready", "effect": each} for each in ("NoSchedule", "NoExecute")]
    },
    "status": {"conditions": [{"type": "Ready", "status": "False"}]},
}


def add_arguments(parser):
    parser.add_argument("--clusters", type=int, default=1000)
    parser.add_argument("--bindings", type=int, default=20_000)
    parser.add_argument(
        "--qps", type=int, nargs="+", default=[0, -1], help="the scheduler's --kube-api-qps, or 0 for none"
    )
    parser.add_argument("--throttled", choices=["Queue", "Reject"], help="what that level does when it is full")
    parser.add_argument("--seconds", type=float, default=900, help="stop here")


def measure(options):
    for qps in options.qps:
        with Plane() as plane:
            yield {"qps": qps, "throttled": options.throttled} | _measure(plane, qps, options)


def _measure(plane, qps, options):
    clusters = generate.clusters(options.clusters)
    bindings = list(settled.placed(clusters, options.bindings))
    server.store(plane, [*clusters, *bindings])
    eventually(lambda: plane.get(f"{RESOURCE_BINDINGS}?limit=1")["items"], timeout=600, interval=2)
    if options.throttled:
        fairness.throttle(plane, "scheduler", options.throttled)
    limits = [f"--kube-api-qps={qps}", f"--kube-api-burst={max(1, 2 * qps)}"] if qps else []
    scheduler, written, targets_seconds = plane.moorage("scheduler", *limits), 0, None
    eventually(
        lambda: scheduler.metric("moorage_bindings_served") == len(bindings) and settled.is_idle(scheduler),
        600,
        interval=1,
    )

    lost = {each["metadata"]["name"] for each in clusters[::3]}
    evicted = [_evicted(each, lost) for each in bindings if any(at["name"] in lost for at in each["spec"]["clusters"])]
    cpu, began, renewals = usage.cpu_seconds(scheduler), time.monotonic(), Renewals(plane)
    # Past any generation that the scheduler reaches meanwhile, or it would not see the eviction as a change.
    server.store(plane, [*(merged(each, LOST) for each in clusters[::3]), *evicted], generation=100)
    while time.monotonic() - began < options.seconds:
        time.sleep(1)
        assert scheduler.poll() is None, f"the scheduler ended:\n{scheduler.log()[-600:]}"
        renewals.look()
        if (specs := scheduler.metric("moorage_binding_writes_total", part="spec", result="written")) > written:
            written, targets_seconds = specs, round(time.monotonic() - began)
        done = scheduler.metric("moorage_binding_writes_total", part="status", result="written")
        if done >= len(evicted) and settled.is_idle(scheduler):
            break
    seconds = time.monotonic() - began
    left = sum(not _is_placed_again(each, lost) for each in plane.list(f"{RESOURCE_BINDINGS}?resourceVersion=0"))
    done = len(evicted) - left
    return {
        "evicted": len(evicted),
        "placed_again": done,
        "targets_seconds": targets_seconds,
        "seconds": round(seconds),
        "writes": round(scheduler.metric("moorage_binding_writes_total", result="written")),
        "cpu_ms_each": round(1000 * (usage.cpu_seconds(scheduler) - cpu) / done, 1),
        "told_429": round(scheduler.metric("rest_client_requests_total", code="429")),
        "longest_between_renewals": renewals.longest_gap(),
        "peak_mib": usage.mib(scheduler),
    }


def _evicted(binding, lost):
    binding = json.loads(json.dumps(binding))
    spec, task = binding["spec"], {"producer": "TaintManager", "reason": "TaintUntolerated", "purgeMode": "Gracefully"}
    gone = [each for each in spec["clusters"] if each["name"] in lost]
    spec["clusters"] = [each for each in spec["clusters"] if each["name"] not in lost]
    spec["gracefulEvictionTasks"] = [
        task | {"fromCluster": each["name"], "replicas": each["replicas"]} for each in gone
    ]
    return binding


def _is_placed_again(binding, lost):
    is_observed = binding["status"]["schedulerObservedGeneration"] == binding["metadata"]["generation"]
    return is_observed and not any(each["name"] in lost for each in binding["spec"].get("clusters") or ())
