"""A large control plane at rest: the start, memory, heartbeats, and what a label change wakes.

The largest size needs about 12 GiB for the API server.
"""

import asyncio
import datetime
import random
import time

from msgspec.structs import replace

from hack.benchmarks import generate, server, usage
from moorage.api import history
from moorage.api.binding import HISTORY
from moorage.framework.answers import Answers
from tests.support.objects import a_decider, decoded
from tests.support.plane import CLUSTERS, RESOURCE_BINDINGS, Plane, eventually
from tests.support.workloads import CLAIM, workload_of

BINDINGS_FOR_EACH_CLUSTER, HEARTBEAT_SECONDS = 20, 10
WOKEN = ("karmada_scheduler_queue_incoming_bindings_total", {"event": "ClusterChanged"})


def add_arguments(parser):
    parser.add_argument("--clusters", type=int, nargs="+", default=[500, 5000], help="each with 20 bindings")


def measure(options):
    for count in options.clusters:
        with Plane() as plane:
            yield _measure(plane, count)


def _measure(plane, count):
    clusters, total = generate.clusters(count), count * BINDINGS_FOR_EACH_CLUSTER
    server.store(plane, clusters)
    server.store(plane, placed(clusters, total))
    server.store(plane, _workloads(count, total))
    # Until the server's own cache has them all, it competes for the cores.
    last = f"{RESOURCE_BINDINGS}?resourceVersion=0&fieldSelector=metadata.name=app-{total - 1}-deployment"
    eventually(lambda: plane.get(last)["items"], timeout=600, interval=2)

    began = time.monotonic()
    scheduler = plane.moorage("scheduler", "--leader-elect=false")
    eventually(lambda: "Scheduling" in scheduler.log(), 900, interval=0.5)
    leading = time.monotonic() - began
    eventually(lambda: scheduler.metric("moorage_bindings_served") == total and is_idle(scheduler), 900, interval=1)
    row = {
        "clusters": count,
        "bindings": total,
        "leading_seconds": round(leading, 1),
        "start_seconds": round(time.monotonic() - began, 1),
        "start_cpu_seconds": round(usage.cpu_seconds(scheduler), 1),
        "writes_at_start": plane.writes(),
    }

    cpu, began = usage.cpu_seconds(scheduler), time.monotonic()
    beats = asyncio.run(_heartbeats(plane, count))
    time.sleep(1)
    cpu_for_each = (usage.cpu_seconds(scheduler) - cpu) / beats
    row["heartbeats_a_second_reached"] = round(beats / (time.monotonic() - began - 1))
    row["heartbeat_percent_of_a_core"] = round(100 * cpu_for_each * count / HEARTBEAT_SECONDS, 1)

    for what, labels in (("unused", {"unused": "label"}), ("cell", {"cell": "1"})):
        woken = scheduler.metric(WOKEN[0], **WOKEN[1])
        plane.patch(clusters[0], {"metadata": {"labels": labels}})
        time.sleep(3)
        row[f"woken_by_{what}_label"] = round(scheduler.metric(WOKEN[0], **WOKEN[1]) - woken)
    return row | {"peak_mib": usage.mib(scheduler)}


def is_idle(scheduler):
    return not scheduler.metric("workqueue_depth") and not scheduler.metric("workqueue_unfinished_work_seconds")


def placed(clusters, total):
    decider = a_decider(*map(decoded, clusters))
    for number, pending in enumerate(generate.bindings(total, len(clusters))):
        targets = decider.decide_now(binding := decoded(pending), Answers()).targets
        pending["metadata"]["annotations"][HISTORY] = _full_history(binding, targets, number)
        yield generate.as_settled(pending, targets, number)


def _workloads(clusters, total):
    """Each has pod labels of its own, so that no two share their facts. One in ten has a volume."""
    for number, binding in enumerate(generate.bindings(total, clusters)):
        workload = workload_of(binding, pod=None if number % 10 else CLAIM)
        name = workload["metadata"]["name"]
        labels = {"app.kubernetes.io/name": name, "app.kubernetes.io/instance": f"{name}-prod", "tier": "backend"}
        workload["spec"]["template"]["metadata"]["labels"] |= labels
        yield workload


def _full_history(binding, targets, number):
    """Five changes with long causes, so that it is as large as a history gets."""
    why = history.Why(
        history.SCHEDULER, "ReplicasChanged", f"spec.replicas of app-{number} has changed".ljust(120, ".")
    )
    for step in reversed(range(5)):
        now = datetime.datetime.fromtimestamp(1_790_000_000 + number - step, datetime.UTC)
        after = {name: count + step for name, count in targets.items()}
        text = history.after(binding, after, why, now)
        binding = replace(binding, targets=after, verbatim=replace(binding.verbatim, history=text.encode()))
    return text


async def _heartbeats(plane, count):
    """Every cluster reports once, spread over the heartbeat period or as fast as the server can take it."""
    rng, began = random.Random(0), time.monotonic()
    async with server.session(plane) as http:

        async def beat(number):
            await asyncio.sleep(began + HEARTBEAT_SECONDS * number / count - time.monotonic())
            used = {"cpu": f"{rng.randint(0, 9000)}m", "memory": f"{rng.randint(0, 9000)}Mi"}
            await server.patch(
                http, f"{CLUSTERS}/member{number}/status", {"status": {"resourceSummary": {"allocated": used}}}
            )

        await server.for_all(range(count), beat)
    return count
