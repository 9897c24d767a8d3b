"""What one tenant does, by mistake or in bulk, neither passes its queue's limit nor holds the others up."""

import json

from moorage.testing import binding, cluster
from tests.sharing.objects import config
from tests.support.plane import eventually
from tests.support.scheduling import UNLIMITED, condition, fails, idles, settles, start, targets

OURS = {"apiVersion": "moorage/v1alpha1"}
MANY = 200
EVICT_A = {"gracefulEvictionTasks": [{"fromCluster": "a", "reason": "TaintUntolerated", "producer": "TaintManager"}]}


def start_with_a_queue(plane, folder, *, elect=False, **amounts):
    """The namespace `team` has a queue with these amounts, and `default` has another."""
    profiles = config({"name": "team", "namespaces": ["team"], **amounts}, preemption={}, also=["SafeMoves"])
    (file := folder / "scheduler.json").write_text(json.dumps({**OURS, "kind": "SchedulerConfiguration", **profiles}))
    return start(plane, UNLIMITED, f"--config={file}", elect=elect)


def cores(name, count):
    return cluster(name, allocatable={"cpu": count, "memory": f"{4 * count}Gi", "pods": 110 * count})


def app(name, replicas=1, cpu=1, memory="1Gi", **options):
    return binding(name, replicas=replicas, requests={"cpu": cpu, "memory": memory}, **options)


def annotations(**values):
    return {
        f"moorage/{key}": value if isinstance(value, str) else json.dumps(OURS | value) for key, value in values.items()
    }


def only(name):
    return {"clusterAffinity": {"clusterNames": [name]}}


def of_team(plane):
    return [each for each in plane.bindings() if each["metadata"]["namespace"] == "team"]


def fails_over(plane, urgent):
    plane.patch(urgent, {"spec": {"clusters": None} | EVICT_A})
    assert "a" not in eventually(lambda: targets(plane.get(urgent)), 60)


def test_a_mended_typo_keeps_the_limit(plane, tmp_path):
    """Nothing has failed: the workload's owner only edits its policy and its replicas."""
    web = plane.create(cores("a", 100), app("web", namespace="team"))
    scheduler = start_with_a_queue(plane, tmp_path, limit={"cpu": 4})
    settles(plane, web, {"a": 1})
    plane.patch(web, {"spec": {"placement": only("nowhere")}})
    fails(plane, web, "NoClusterFit")
    plane.patch(web, {"spec": {"replicas": 100}})
    idles(scheduler)
    plane.patch(web, {"spec": {"placement": only("a")}})

    eventually(lambda: condition(plane.get(web))["reason"] != "NoClusterFit", 30)
    idles(scheduler)
    assert sum(targets(plane.get(web)).values()) <= 4


def test_a_written_claim_holds_no_cluster(plane, tmp_path):
    """It names a victim that never existed, and lasts for years."""
    victim = {"namespace": "x", "name": "y", "cluster": "a", "keeps": 0, "amounts": {"cpu": 1000}}
    claim = {"since": "2026-01-01T00:00:00Z", "until": "2100-01-01T00:00:00Z", "replicas": {"a": 500}}
    written = annotations(claim=claim | {"victims": [victim]})
    holder = plane.create(cores("a", 100), app("holder", 500, namespace="team", binding_annotations=written))
    start_with_a_queue(plane, tmp_path)
    fails(plane, holder, "Unschedulable")
    settles(plane, plane.create(app("other")), {"a": 1}, 45)


def test_odd_annotations_stop_nothing_else(plane, tmp_path):
    most, now = 2**31 - 1, "2026-01-01T00:00:00Z"
    first, last = "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00"
    victims = [{"namespace": "x", "name": "y", "cluster": "a", "keeps": 0, "amounts": {"cpu": 2**64 - 1}}]
    intent = {"cause": "SafeMoves", "message": "", "maxSurge": most, "deadlineSeconds": 1e308}
    move = {"state": "Moving", "intent": intent, "goal": {"a": most, "gone": most}, "origin": {"gone": 1}}
    odd = {
        "text": dict.fromkeys(("claim", "move", "admission", "history"), "{"),
        "deep": dict.fromkeys(("claim", "move", "admission", "history"), "[" * 60000),
        "early-move": {"move": move | {"since": first}},
        "late-move": {"move": move | {"since": last}},
        "early-claim": {"claim": {"since": first, "until": first, "replicas": {"a": 1}, "victims": victims}},
        "late-claim": {"claim": {"since": last, "until": last, "replicas": {"gone": most}, "victims": victims}},
        "wide-claim": {"claim": {"since": now, "replicas": {f"c{at}": 1 for at in range(15000)}}},
    }
    plane.create(cores("a", 100))
    scheduler = start_with_a_queue(plane, tmp_path)
    for name, values in odd.items():
        stored = plane.create(app(name, 500, memory="8Ti", namespace="team", binding_annotations=annotations(**values)))
        eventually(lambda stored=stored: condition(plane.get(stored)), 45)
        settles(plane, plane.create(app(f"after-{name}")), {"a": 1}, 45)
    assert scheduler.poll() is None


def test_a_failover_is_served_among_hundreds_of_moves(plane):
    """One edit of a shared policy begins them all, and their new pods never start."""
    report = {"clusterName": "old", "applied": True, "health": "Healthy", "status": {"replicas": 4, "readyReplicas": 4}}
    edited = {"spec": {"placement": only("new")}, "status": {"aggregatedStatus": [report]}}
    on_old = {"namespace": "team", "targets": {"old": 4}, "placement": only("old"), "patch": edited}
    plane.create(*(cores(name, 10_000) for name in ("a", "old", "new")))
    plane.create(*(app(f"app-{at}", 4, f"{100 + at % 50}m", **on_old) for at in range(MANY)))
    urgent = plane.create(app("urgent", strategy="Aggregated", targets={"a": 1}))
    scheduler = start(plane, UNLIMITED, "--plugins=*,SafeMoves", elect=True)

    def all_are_moving():
        return [targets(each) for each in of_team(plane)] == [{"old": 4, "new": 1}] * MANY

    eventually(all_are_moving, 120, interval=1)
    fails_over(plane, urgent)
    assert all_are_moving()
    assert scheduler.poll() is None


def test_a_failover_is_served_while_hundreds_wait_in_a_queue(plane, tmp_path):
    plane.create(cores("a", 16), *(cores(f"c{at}", 8) for at in range(20)))
    urgent = plane.create(app("urgent", strategy="Aggregated", targets={"a": 1}))
    scheduler = start_with_a_queue(plane, tmp_path, elect=True, guaranteed={"cpu": 64})
    settles(plane, urgent, {"a": 1})
    sizes = {"namespace": "team", "strategy": "Aggregated"}
    plane.create(*(app(f"app-{at}", 1 + at % 8, f"{3000 + at}m", **sizes) for at in range(MANY)))
    eventually(lambda: all(map(condition, of_team(plane))), 120, interval=1)
    assert sum(not targets(each) for each in of_team(plane)) > MANY / 2

    fails_over(plane, urgent)
    assert scheduler.poll() is None
