"""Clusters that are restored last, one ruinous binding, and very many that fit nowhere. See also test_restore.py."""

import asyncio

from moorage.estimator.server import listener
from moorage.testing import binding, cluster
from tests.live.test_drills import EVICT_A, web
from tests.support.estimators import Scripted, service
from tests.support.objects import SCHEDULED, models
from tests.support.plane import eventually
from tests.support.scheduling import UNLIMITED, condition, fails, idles, settles, start, targets

NO_BACKOFF = ("--rate-limiter-base-delay=1h", "--rate-limiter-max-delay=1h")
DECISIONS, PENDING = "karmada_scheduler_schedule_attempts_total", "scheduler_pending_bindings"


def test_targets_outlast_an_empty_fleet_and_clusters_that_return_one_by_one(plane):
    app = web(replicas=2, strategy="Duplicated", targets={"a": 2, "b": 2})
    plane.create(app)
    scheduler = start(plane)
    assert targets(fails(plane, app, "NoClusterFit")) == {"a": 2, "b": 2}

    plane.create(cluster("a"))
    settles(plane, plane.create(web("witness")), {"a": 4})
    idles(scheduler)
    assert targets(plane.get(app)) == {"a": 2, "b": 2}

    plane.create(cluster("b"))
    assert settles(plane, app, {"a": 2, "b": 2})["metadata"]["generation"] == 1


def test_countless_sets_of_small_pods_do_not_cost_the_lease(plane):
    """Over 40,000 sets fit in each cluster. tests/fleet/test_packing.py counts the work."""
    room = {"cpu": 20_000, "memory": "80Ti", "pods": 100_000}
    needs = {"resourceRequest": {"cpu": "100m", "memory": "256Mi"}}
    components = [{"name": name, "replicas": 1, "replicaRequirements": needs} for name in ("lead", "worker")]
    pair = binding(replicas=0, strategy="Aggregated", max_clusters=1, patch={"spec": {"components": components}})
    plane.create(*(cluster(f"c{n}", allocatable=room, patch=models((500 + n, 16, "64Gi"))) for n in range(150)), pair)
    scheduler = start(plane, "--feature-gates=MultiplePodTemplatesScheduling=true", elect=True)
    assert list(targets(settles(plane, pair, timeout=60))) == ["c149"]
    assert scheduler.metric("leader_election_master_status") == 1


async def test_bindings_that_fit_nowhere_ask_no_estimator_and_sleep_through_heartbeats(plane):
    estimator, app = Scripted(10_000), web(replicas=1, strategy="Aggregated")

    def free_cpus(name, count):
        plane.patch_status(cluster(name), {"resourceSummary": {"allocated": {"cpu": str(100 - count)}}})

    def drill(port):
        plane.create(*(service(name, port) for name in "abc"), cluster("a"), app)
        plane.create(*(cluster(name, allocated={"cpu": 90}) for name in "bc"))
        scheduler = start(plane, UNLIMITED, *NO_BACKOFF, "--enable-scheduler-estimator")
        settles(plane, app, {"a": 1})
        eventually(lambda: scheduler.metric("moorage_estimator_client_up") == 3)
        # A replica of the first kind fits no cluster. Those of the second do, but not all of them.
        plane.create(*(each for n in range(100) for each in (web(f"big{n}", 2, 600 + n), web(f"many{n}", 600 + n))))
        nearly = plane.create(web("nearly", 140))
        eventually(lambda: scheduler.metric(PENDING, queue="unschedulable") == 201, 60)
        idles(scheduler)
        decided = scheduler.metric(DECISIONS)

        for count in range(11, 20):
            free_cpus("b", count)
            free_cpus("c", count)
        plane.patch(app, {"spec": {"clusters": None} | EVICT_A})
        assert "a" not in targets(settles(plane, app))
        free_cpus("c", 30)
        settles(plane, nearly)
        idles(scheduler)
        assert scheduler.metric(DECISIONS) == decided + 2

    async with listener.listen(estimator.handlers(), "127.0.0.1", 0, None) as port:
        await asyncio.to_thread(drill, port)
    assert {metadata["object"].rpartition("/")[2] for _, metadata in estimator.calls} == {"web", "nearly"}


def test_evictions_and_new_bindings_pass_a_queue_of_retries(plane):
    app = web(targets={"a": 4})
    failed = {"status": {"conditions": [SCHEDULED | {"status": "False", "reason": "Unschedulable"}]}}
    plane.create(cluster("a"), cluster("b"), app, *(web(f"retry{n}", 1, "1m") | failed for n in range(200)))
    scheduler = start(plane, "--kube-api-qps=10", "--kube-api-burst=1")
    eventually(lambda: scheduler.metric("moorage_binding_writes_total", part="spec", result="written"), 30)

    plane.patch(app, {"spec": {"clusters": None} | EVICT_A})
    settles(plane, plane.create(web("new")))
    settles(plane, app, {"b": 4})
    assert sum(condition(each)["status"] == "False" for each in plane.bindings()) > 100
    assert 100 < scheduler.metric(PENDING) <= 200
