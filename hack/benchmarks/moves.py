"""The CPU of moves that wait for readiness, on a real API server, and the time of a simulated drain."""

import json
import time

from hack.benchmarks import generate, server, settled, usage
from moorage import testing
from moorage.api.move import DRAIN_TAINT
from moorage.simulation.members import Timing
from tests.fleet.objects import service
from tests.support.plane import RESOURCE_BINDINGS, Plane, eventually
from tests.support.workloads import workload_of
from tests.support.world import Story, simulated

DEPLOYMENTS, MAX_MOVING, SECONDS_AT_REST = 200, 20, 90


def add_arguments(parser):
    parser.add_argument("--waiting", type=int, default=5000, help="moves whose new replicas never become ready")


def measure(options):
    yield _drain()
    with Plane() as plane:
        yield _waiting(plane, options.waiting)


@simulated
async def _drain():
    clusters = [testing.cluster(name, allocatable={"cpu": 1000, "pods": 1000}) for name in "abc"]
    services = (service(f"web-{number}", 3, on={"a": 2, "b": 1}) for number in range(DEPLOYMENTS))
    strategies = {"strategies": [{"name": "Drain"}], "limits": {"maxMoving": MAX_MOVING}}
    story = Story(*clusters, *services, strategies=strategies, timing=Timing(start=lambda: 2.0))
    await story.wait(20)
    story.change("a", {"spec": {"taints": [{"key": DRAIN_TAINT, "effect": "NoSchedule"}]}})
    ready = []
    while any("a" in story.targets(name) or "a" in story.ready(name) for name in story.keys):
        assert len(ready) < 3600, "the drain did not end"
        await story.wait(1)
        ready.append(sum(sum(story.ready(name).values()) for name in story.keys))
    return {"what": "drain", "replicas": 2 * DEPLOYMENTS, "seconds": len(ready), "ready": [min(ready), max(ready)]}


def _waiting(plane, count):
    server.store(plane, generate.clusters(100, with_models=False, scale=10))
    bindings = [_edited(number) for number in range(count)]
    server.store(plane, [*map(workload_of, bindings), *bindings])
    scheduler = plane.moorage("scheduler")

    def moving():
        stored = plane.list(f"{RESOURCE_BINDINGS}?resourceVersion=0")
        return sum("moorage/move" in each["metadata"]["annotations"] for each in stored)

    eventually(lambda: settled.is_idle(scheduler) and moving() == count, 600, interval=5)
    cpu = usage.cpu_seconds(scheduler)
    time.sleep(SECONDS_AT_REST)
    share = (usage.cpu_seconds(scheduler) - cpu) / SECONDS_AT_REST
    return {"what": "waiting", "moves": moving(), "percent_of_a_core": round(100 * share, 1)}


def _edited(number):
    """It runs in one cluster, and its policy now names the next."""
    here, there = (f"member{(number + step) % 100}" for step in (0, 1))
    made = testing.binding(
        f"app-{number}", replicas=2, requests={"cpu": "100m"}, annotations={"propagationpolicy.karmada.io/name": "app"}
    )
    made["spec"]["placement"]["clusterAffinity"] = {"clusterNames": [here]}
    made = json.loads(json.dumps(generate.as_settled(made, {here: 2}, number)))
    made["spec"]["placement"]["clusterAffinity"] = {"clusterNames": [there]}
    return made
