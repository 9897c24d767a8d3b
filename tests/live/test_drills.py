"""The scheduler seen from outside, through changes, kills and an API server that goes away."""

import contextlib
import random
import threading

from moorage.testing import binding, cluster
from tests.support.objects import SCHEDULED, spread, weights
from tests.support.plane import ApiFailure, eventually, path_of
from tests.support.scheduling import UNLIMITED, all_settle, condition, fails, idles, settles, start, targets

EVICT_A = {"gracefulEvictionTasks": [{"fromCluster": "a", "reason": "TaintUntolerated", "producer": "TaintManager"}]}


def web(name="web", replicas=4, cpu=1, **options):
    return binding(name, replicas=replicas, requests={"cpu": cpu}, **options)


def labelled(**labels):
    return {"clusterAffinity": {"labelSelector": {"matchLabels": labels}}}


def backlog(count):
    """Ten clusters, and bindings of every strategy that all fit."""
    rng = random.Random(1)
    kinds = [
        {"strategy": "Duplicated", "placement": labelled(env="dev")},
        {"strategy": "StaticWeight", "placement": labelled(env="dev")},
        {"strategy": "Aggregated"},
        {"placement": labelled(env="prod")},
        {"placement": labelled(env="prod") | spread(region=(2, 3), cluster=(2, 4))},
    ]
    return [
        *(cluster(f"c{at}", labels={"env": ("prod", "dev")[at % 2]}, region=f"r{at % 3}") for at in range(10)),
        *(web(f"app{at}", rng.randint(1, 12), f"{rng.randint(2, 20) * 50}m", **kinds[at % 5]) for at in range(count)),
    ]


def start_on_a_backlog(plane):
    """Returns with a few bindings placed. The low rate keeps most of them waiting."""
    plane.create(*backlog(200))
    scheduler = start(plane, "--kube-api-qps=40", "--kube-api-burst=10")
    eventually(lambda: scheduler.metric("moorage_binding_writes_total", result="written"), 30)
    return scheduler


def test_weights_hold_through_a_scale_and_an_eviction(plane):
    app = web(replicas=6, strategy="StaticWeight", placement=weights(a=2, b=1))
    plane.create(cluster("a"), cluster("b"), app)
    start(plane)
    settles(plane, app, {"a": 4, "b": 2})
    plane.patch(app, {"spec": {"replicas": 9}})
    settles(plane, app, {"a": 6, "b": 3})
    plane.patch(app, {"spec": {"clusters": [{"name": "b", "replicas": 3}]} | EVICT_A})
    settles(plane, app, {"b": 9})


def test_an_eviction_with_nowhere_to_go_is_never_reported_as_observed(plane):
    """Otherwise Karmada deletes the last running copy."""
    plane.create(cluster("a"), web())
    scheduler = start(plane)
    settles(plane, web(), {"a": 4})
    plane.patch(web(), {"spec": {"clusters": None} | EVICT_A})
    fails(plane, web(), "NoClusterFit")
    idles(scheduler)
    stored = plane.get(web())
    assert stored["status"]["schedulerObservedGeneration"] < stored["metadata"]["generation"]


def test_a_cluster_relabelled_while_no_scheduler_ran_gets_its_copy(plane):
    app = web(strategy="Duplicated", placement=labelled(env="prod"))
    plane.create(cluster("a", labels={"env": "prod"}), cluster("b"), app)
    first = start(plane)
    settles(plane, app, {"a": 4})
    first.end()
    plane.patch(cluster("b"), {"metadata": {"labels": {"env": "prod"}}})
    start(plane)
    settles(plane, app, {"a": 4, "b": 4})


def test_a_binding_that_fits_nowhere_takes_a_cluster_that_joins(plane):
    app = web(strategy="Duplicated", placement=labelled(gpu="yes"))
    plane.create(cluster("a"), app)
    scheduler = start(plane, "--rate-limiter-base-delay=1h", "--rate-limiter-max-delay=1h")
    fails(plane, app, "NoClusterFit")
    idles(scheduler)
    plane.create(cluster("b", labels={"gpu": "yes"}))
    settles(plane, app, {"b": 4})


def test_a_controller_that_keeps_writing_its_condition_neither_starves_us_nor_is_reverted(plane):
    plane.create(cluster("a"), cluster("b"), web())
    start(plane, UNLIMITED)
    settles(plane, web(), {"a": 2, "b": 2})
    done, written, reverted = threading.Event(), [None], []

    def keep_writing():
        while not done.wait(0.03):
            stored = plane.get(web())
            if condition(stored, "FullyApplied").get("message") != written[-1]:
                reverted.append(stored)
            theirs = SCHEDULED | {"type": "FullyApplied", "message": str(len(written))}
            guard = {"resourceVersion": stored["metadata"]["resourceVersion"]}
            with contextlib.suppress(ApiFailure):
                patch = {"metadata": guard, "status": {"conditions": [condition(stored), theirs]}}
                plane.request("PATCH", f"{path_of(stored)}/status", patch)
                written.append(theirs["message"])

    writer = threading.Thread(target=keep_writing)
    writer.start()
    try:
        for half in range(3, 13):
            plane.patch(web(), {"spec": {"replicas": 5000}})
            fails(plane, web(), "Unschedulable")
            plane.patch(web(), {"spec": {"replicas": 2 * half}})
            settles(plane, web(), {"a": half, "b": half})
        assert writer.is_alive()
    finally:
        done.set()
        writer.join()
    assert len(written) > 1
    assert reverted == []


def test_a_successor_finishes_the_backlog_of_a_killed_scheduler(plane):
    start_on_a_backlog(plane).end()
    assert not all(map(targets, plane.bindings()))
    start(plane, UNLIMITED)
    assert all(map(targets, all_settle(plane)))


def test_it_outlives_an_api_server_that_is_killed_during_a_backlog(plane):
    scheduler = start_on_a_backlog(plane)
    plane.restart_apiserver()
    plane.create(web("late"))
    assert all(map(targets, all_settle(plane, 90)))
    assert scheduler.poll() is None


def test_starting_over_settled_bindings_of_every_strategy_writes_nothing(plane):
    plane.create(*backlog(100))
    first = start(plane, UNLIMITED)
    all_settle(plane)
    idles(first)
    first.end()
    before = plane.writes()
    idles(start(plane, UNLIMITED))
    assert plane.writes() == before
    settles(plane, plane.create(web("late", placement={"clusterAffinity": {"clusterNames": ["c0"]}})), {"c0": 4})


def test_bindings_that_make_little_sense_stop_nothing_else(plane):
    near = {"labelSelector": {"matchExpressions": [{"key": "x", "operator": "Near"}]}}
    odd = [
        web("no-terms", strategy="StaticWeight", placement={"clusterAffinities": []}),
        web("negative", -3),
        web("bad-operator", strategy="StaticWeight", placement={"clusterAffinity": near}),
        web("vast", cpu="1e30"),
    ]
    plane.create(cluster("a"), cluster("b"), *odd)
    idles(start(plane))
    plane.patch(cluster("a"), {"metadata": {"labels": {"touched": "yes"}}})
    settles(plane, plane.create(web()), {"a": 2, "b": 2})
    huge = plane.create(web("huge", 2**31 - 1, strategy="StaticWeight", placement=weights(a=2, b=1)))
    settles(plane, huge, {"a": 1431655765, "b": 715827882})


def test_a_burst_does_not_overcommit(plane):
    plane.create(*(cluster(name, allocatable={"cpu": 2}) for name in "ab"), *(web(f"app{at}", 1) for at in range(20)))
    start(plane, UNLIMITED, "--feature-gates=SchedulingOvercommitProtection=true")
    eventually(lambda: all(map(condition, plane.bindings())), 30)
    assert sorted(name for stored in plane.bindings() for name in targets(stored)) == ["a", "a", "b", "b"]
