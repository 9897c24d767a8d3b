"""What the scheduler writes, and when, on a healthy control plane."""

import json

from moorage.testing import binding, cluster
from tests.support.objects import SCHEDULED, terms
from tests.support.plane import eventually
from tests.support.scheduling import (
    SPEC_WRITES,
    UNLIMITED,
    all_settle,
    condition,
    events,
    fails,
    idles,
    settles,
    start,
    targets,
)


def web(name="web", replicas=4, **options):
    return binding(name, replicas=replicas, requests={"cpu": 1}, **options)


def cpus(count):
    return {"resourceSummary": {"allocatable": {"cpu": str(count)}}}


def test_a_placement_is_two_writes_and_events_on_the_binding_and_its_workload(plane):
    role = binding("viewer", namespace="", kind="ClusterRole", replicas=0, strategy="Duplicated")
    plane.create(cluster("a"), cluster("b"), web(), role)
    before = plane.writes()
    scheduler = start(plane)
    stored = settles(plane, web(), {"a": 2, "b": 2})
    settles(plane, role, {"a": 0, "b": 0})
    annotation = stored["metadata"]["annotations"]["policy.karmada.io/applied-placement"]
    assert json.loads(annotation) == stored["spec"]["placement"]
    assert stored["status"]["lastScheduledTime"]

    eventually(lambda: len(events(plane, "ScheduleBindingSucceed")) == 4)
    told = {each["involvedObject"]["kind"]: each["message"] for each in events(plane, "ScheduleBindingSucceed")}
    assert told["Deployment"] == told["ResourceBinding"] == f"{SCHEDULED['message']} Result: {{a:2, b:2}}"
    assert told["ClusterRole"] == told["ClusterResourceBinding"] == f"{SCHEDULED['message']} Result {{a:0, b:0}}"
    idles(scheduler)
    assert plane.writes() - before == 4
    assert scheduler.metric("karmada_scheduler_schedule_attempts_total") == 2, "our own write was decided again"
    assert (scheduler.probe("/healthz"), scheduler.probe("/readyz")) == (200, 200)


def test_the_args_of_karmadas_own_manifest_start_it(plane):
    plane.create(cluster("a"), web())
    flags = ("--feature-gates=AllAlpha=true,AllBeta=true", "--logging-format=json", "--v=4", "--enable-pprof=true")
    scheduler = start(plane, *flags, elect=True)
    settles(plane, web(), {"a": 4})
    assert scheduler.stop() == 0
    lines = [json.loads(line) for line in scheduler.log().splitlines()]
    assert sum("enable-pprof" in str(line) for line in lines) == 1


def test_a_restart_writes_nothing_whether_bindings_are_placed_or_not(plane):
    placed = [web(strategy.lower(), strategy=strategy) for strategy in ("Duplicated", "StaticWeight", "Aggregated")]
    large, homeless = web("large", 999), web("homeless", placement={"clusterAffinity": {"clusterNames": ["gone"]}})
    plane.create(cluster("a"), cluster("b"), *placed, large, homeless)
    first = start(plane)
    for each in placed:
        settles(plane, each)
    fails(plane, large, "Unschedulable")
    fails(plane, homeless, "NoClusterFit")
    assert first.stop() == 0
    plane.patch_status(cluster("a"), cpus(101))
    before = plane.writes(".*resourcebindings|events")
    second = start(plane)
    eventually(lambda: second.metric("karmada_scheduler_schedule_attempts_total", result="error") >= 3)
    idles(second)
    assert plane.writes(".*resourcebindings|events") == before


def test_a_failure_keeps_the_observed_generation_behind_and_clears_when_the_need_goes_away(plane):
    plane.create(cluster("a"), web())
    start(plane)
    placed = settles(plane, web(), {"a": 4})
    plane.patch(web(), {"spec": {"replicas": 500}})
    failed = fails(plane, web(), "Unschedulable")
    assert targets(failed) == {"a": 4}
    assert failed["status"]["schedulerObservedGeneration"] == placed["metadata"]["generation"]
    assert "Short of cpu" in eventually(lambda: events(plane, "ScheduleBindingFailed"))[0]["message"]
    plane.patch(web(), {"spec": {"replicas": 4}})
    settles(plane, web(), {"a": 4})


def test_a_reschedule_that_moves_nothing_still_ends_the_request(plane):
    old = {"conditions": [SCHEDULED], "lastScheduledTime": "2020-01-01T00:00:00Z", "schedulerObservedGeneration": 1}
    asked = web(targets={"a": 4}, patch={"spec": {"rescheduleTriggeredAt": "2021-01-01T00:00:00Z"}, "status": old})
    plane.create(cluster("a"), asked)
    start(plane)
    eventually(lambda: plane.get(asked)["status"]["lastScheduledTime"] > "2021-01-01T00:00:00Z")
    assert settles(plane, asked, {"a": 4})["metadata"]["generation"] == 1


def test_a_half_written_binding_gets_its_status_and_its_affinity_name(plane):
    half = web(targets={"b": 3, "c": 1}, placement=terms(first=["a"], second=["b", "c"]))
    plane.create(*map(cluster, "abc"), half)
    start(plane)
    assert settles(plane, half, {"b": 3, "c": 1})["status"]["schedulerObservingAffinityName"] == "second"


def test_an_unrelated_edit_after_a_relabelling_does_not_change_the_affinity_term(plane):
    primary = {"affinityName": "primary", "labelSelector": {"matchLabels": {"tier": "primary"}}}
    ordered = web(placement={"clusterAffinities": [primary, {"affinityName": "anywhere"}]})
    plane.create(*(cluster(name, labels={"tier": "primary"}) for name in "ab"), cluster("c"), ordered)
    start(plane)
    settles(plane, ordered, {"a": 2, "b": 2})
    plane.patch(cluster("a"), {"metadata": {"labels": None}})
    settles(
        plane, plane.create(web("witness", strategy="Duplicated", placement={"clusterAffinities": [primary]})), {"b": 4}
    )
    plane.patch(ordered, {"spec": {"resource": {"resourceVersion": "7"}}})
    assert settles(plane, ordered, {"a": 2, "b": 2})["status"]["schedulerObservingAffinityName"] == "primary"


def test_waiting_bindings_wake_without_a_retry_and_a_join_leaves_divided_ones_alone(plane):
    large, job = web("large", 150), web("job", kind="Job", strategy="Duplicated", replicas=1)
    everywhere, divided = web("everywhere", strategy="Duplicated"), web("divided", strategy="StaticWeight")
    no_jobs = {"status": {"apiEnablements": [{"groupVersion": "apps/v1", "resources": [{"kind": "Deployment"}]}]}}
    plane.create(cluster("a", patch=no_jobs), large, job, everywhere, divided)
    start(plane, "--rate-limiter-base-delay=1h", "--rate-limiter-max-delay=1h")
    fails(plane, large, "Unschedulable")
    fails(plane, job, "NoClusterFit")
    settles(plane, divided, {"a": 4})
    plane.patch_status(cluster("a"), cpus(200))
    settles(plane, large, {"a": 150})
    plane.patch_status(cluster("a"), {"apiEnablements": cluster("a")["status"]["apiEnablements"]})
    settles(plane, job, {"a": 1})
    plane.create(cluster("b"))
    settles(plane, everywhere, {"a": 4, "b": 4})
    assert targets(plane.get(divided)) == {"a": 4}


def test_workloads_leave_a_cluster_that_is_being_deleted(plane):
    plane.create(cluster("a"), cluster("b", patch={"metadata": {"finalizers": ["example.com/wait"]}}), web())
    start(plane)
    settles(plane, web(), {"a": 2, "b": 2})
    plane.delete(cluster("b"))
    settles(plane, web(), {"a": 4})


def test_anti_affine_bindings_part_and_a_waiting_one_takes_a_place_that_is_freed(plane):
    group = {"spec": {"workloadAffinityGroups": {"antiAffinityGroup": "app=db"}}}
    apps = [web(f"db{at}", max_clusters=1, patch=group) for at in range(3)]
    plane.create(cluster("a"), cluster("b"), *apps)
    start(plane, "--feature-gates=WorkloadAffinity=true")
    assert [list(targets(settles(plane, each))) for each in apps[:2]] == [["a"], ["b"]]
    fails(plane, apps[2], "NoClusterFit")
    plane.delete(apps[0])
    settles(plane, apps[2], {"a": 4})


def test_higher_priority_gets_scarce_room_first(plane):
    apps = [web(f"app{at}", 1, patch={"spec": {"schedulePriority": {"priority": at}}}) for at in range(8)]
    plane.create(cluster("a", allocatable={"cpu": 2}), *apps)
    start(plane, "--feature-gates=PriorityBasedScheduling=true,SchedulingOvercommitProtection=true")
    eventually(lambda: all(map(condition, plane.bindings())))
    assert [bool(targets(plane.get(each))) for each in apps] == [False] * 6 + [True] * 2


def test_odd_and_foreign_bindings_stop_nothing_and_newer_fields_survive(plane):
    odd, foreign = web("odd", patch={"spec": {"replicas": "many"}}), web("foreign", scheduler_name="another")
    newer = web(
        "newer",
        placement={"fromTheFuture": True},
        patch={
            "spec": {"newField": 1, "clusters": [{"name": "a", "replicas": 1, "newField": 2}]},
            "status": {"newField": 3},
        },
    )
    plane.create(cluster("a"), odd, foreign, newer)
    start(plane)
    assert "spec.replicas: Expected `int`" in condition(fails(plane, odd, "SchedulerError"))["message"]
    stored = settles(plane, newer, {"a": 4})
    assert [each["newField"] for each in (stored["spec"], stored["spec"]["clusters"][0], stored["status"])] == [1, 2, 3]
    assert "fromTheFuture" in stored["metadata"]["annotations"]["policy.karmada.io/applied-placement"]
    assert "status" not in plane.get(foreign)


def test_a_constraint_that_is_ignored_gets_one_warning(plane):
    by_zone = [{"spreadByField": field, "minGroups": 1, "maxGroups": 2} for field in ("zone", "cluster")]
    plane.create(cluster("a", zones=["z"]), web(placement={"spreadConstraints": by_zone}))
    start(plane, "--preset=karmada")
    settles(plane, web())
    plane.patch(web(), {"spec": {"replicas": 5}})
    settles(plane, web(), {"a": 5})
    eventually(lambda: len(events(plane, "ScheduleBindingSucceed")) == 4)
    (warning,) = [each for each in plane.events() if each["type"] == "Warning"]
    assert (warning["count"], "zone" in warning["message"]) == (1, True)


def test_a_slow_plugin_holds_up_only_the_bindings_that_use_it(plane, proxy, tmp_path):
    (tmp_path / "slow.py").write_text(
        "import asyncio, pathlib, moorage\n"
        "class Slow(moorage.Plugin):\n"
        "    timeout = 60\n"
        "    def pre_filter(self, cycle):\n"
        "        return moorage.SKIP if cycle.binding.name.startswith('zippy') else None\n"
        "    async def filter_fleet(self, cycle):\n"
        f"        while not pathlib.Path({str(tmp_path / 'go')!r}).exists():\n"
        "            await asyncio.sleep(0.05)\n"
    )
    plane.create(cluster("a", allocatable={"cpu": 1000}), *(web(f"held{at}") for at in range(100)), web("zippy"))
    start(plane, UNLIMITED, f"--plugin-dir={tmp_path}", "--plugins=*,Slow", proxy=proxy)
    settles(plane, web("zippy"))
    assert len(proxy.seen(**SPEC_WRITES)) == 1
    (tmp_path / "go").touch()
    all_settle(plane)
