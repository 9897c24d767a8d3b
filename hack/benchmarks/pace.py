"""How the pace of writes follows a server that is far away, or that slows down midway, and whether the Lease holds.

A proxy adds the distance. The server is slowed by stopping its process for nine tenths of the time.
"""

import contextlib
import statistics
import threading
import time
from pathlib import Path

from hack.benchmarks import backlog, generate, server
from hack.benchmarks.lease import Renewals
from tests.support.plane import Plane, eventually
from tests.support.proxy import Proxy

CLUSTERS, BINDINGS, SECONDS_TO_ADAPT, SECONDS = 100, 12_000, 5, 12


def add_arguments(parser):
    parser.add_argument("--crds", metavar="DIR", type=Path, help="use these CRDs, such as Karmada's, for bindings")


def measure(options):
    with Plane() as plane, Proxy(plane) as proxy:
        if options.crds:
            backlog.replace_binding_crds(plane, options.crds)
        server.store(plane, generate.clusters(CLUSTERS, with_models=False, scale=100))
        server.store(plane, generate.bindings(BINDINGS, CLUSTERS))
        scheduler = plane.moorage("scheduler", kubeconfig=proxy.kubeconfig())
        eventually(lambda: _placed(scheduler), 120, interval=0.5)
        for case, condition in {
            "near": contextlib.nullcontext,
            "50 ms away": lambda: proxy.delay(0.05),
            "50 ms away, and ten times slower": lambda: _slowed(plane, proxy),
            "near again": contextlib.nullcontext,
        }.items():
            with condition():
                time.sleep(SECONDS_TO_ADAPT)
                yield {"server": case} | _observe(plane, scheduler)
        assert _placed(scheduler) < BINDINGS, "the backlog ran out"
        assert scheduler.metric("leader_election_master_status") == 1, "the Lease was lost"


def _placed(scheduler):
    return scheduler.metric("moorage_binding_writes_total", part="status", result="written")


def _observe(plane, scheduler):
    began, before, paces, renewals = time.monotonic(), _placed(scheduler), [], Renewals(plane)
    while (seconds := time.monotonic() - began) < SECONDS:
        time.sleep(0.7)
        paces.append(scheduler.metric("moorage_write_pace"))
        renewals.look()
    return {
        "per_second": round((_placed(scheduler) - before) / seconds),
        "median_in_flight": statistics.median(paces),
        "longest_between_renewals": renewals.longest_gap(),
    }


@contextlib.contextmanager
def _slowed(plane, proxy):
    is_over = threading.Event()

    def stutter():
        thawed_at = time.monotonic()
        while not is_over.wait(0.002):
            plane.apiserver.freeze()
            # This thread wakes late, so the pause goes by how long the server has really run.
            time.sleep(9 * (time.monotonic() - thawed_at))
            thawed_at = time.monotonic()
            plane.apiserver.thaw()

    (thread := threading.Thread(target=stutter)).start()
    try:
        with proxy.delay(0.05):
            yield
    finally:
        is_over.set()
        thread.join()
