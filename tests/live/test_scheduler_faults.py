"""No binding is lost, placed twice or left half-written, and no other controller's write is undone."""

import json
import textwrap

import pytest

from moorage.testing import binding, cluster
from tests.support.objects import SCHEDULED, terms
from tests.support.plane import eventually
from tests.support.scheduling import (
    BINDING_WRITES,
    SPEC_WRITES,
    STATUS_WRITES,
    UNLIMITED,
    all_settle,
    condition,
    fails,
    idles,
    is_settled,
    settles,
    start,
    targets,
)

EVICT_A = {"spec": {"gracefulEvictionTasks": [{"fromCluster": "a"}]}}
APPLIED = SCHEDULED | {"type": "FullyApplied"}


def web(name="web", replicas=4, **options):
    return binding(name, replicas=replicas, requests={"cpu": 1}, **options)


def decisions(scheduler):
    return scheduler.metric("karmada_scheduler_scheduling_algorithm_duration_seconds_count", schedule_step="Filter")


@pytest.fixture
def hooks(tmp_path):
    """Flags that add a plugin which notes its hooks around each write, and a way to read the notes."""
    log = tmp_path / "hooks.log"
    log.touch()
    source = f"""
        import moorage

        def noting(step):
            def hook(self, cycle, targets):
                with open({str(log)!r}, "a") as log:
                    print(step, file=log)
            return hook

        class Noting(moorage.Plugin):
            reserve, unreserve, post_bind = map(noting, ("reserve", "unreserve", "post_bind"))
    """
    (tmp_path / "noting.py").write_text(textwrap.dedent(source))
    return (f"--plugin-dir={tmp_path}", "--plugins=*,Noting"), lambda: log.read_text().split()


def test_a_stale_decision_does_not_undo_an_eviction(plane, proxy):
    plane.create(cluster("a"), cluster("b"), web())
    with proxy.hold(**SPEC_WRITES, times=1) as held:
        start(plane, proxy=proxy)
        eventually(lambda: held.hits)
        plane.patch(web(), EVICT_A)
    settles(plane, web(), {"b": 4})
    assert [seen.status for seen in proxy.seen(**SPEC_WRITES)] == [409, 200]


@pytest.mark.parametrize("writes", [SPEC_WRITES, STATUS_WRITES], ids=["spec", "status"])
def test_another_controllers_condition_survives_and_causes_no_second_decision(plane, proxy, writes):
    plane.create(cluster("a"), web())
    with proxy.hold(**writes, times=1) as held:
        scheduler = start(plane, proxy=proxy)
        eventually(lambda: held.hits)
        plane.patch_status(web(), {"conditions": [APPLIED]})
    assert condition(settles(plane, web(), {"a": 4}), "FullyApplied") == APPLIED
    idles(scheduler)
    assert decisions(scheduler) == 1


def test_an_eviction_between_our_two_writes_is_not_reported_as_observed(plane, proxy):
    ordered = web(placement=terms(none=["gone"], only=["a"]))
    plane.create(cluster("a"), ordered)
    with proxy.hold(**STATUS_WRITES, times=1) as held:
        start(plane, proxy=proxy)
        eventually(lambda: held.hits)
        evicted = plane.patch(ordered, {"spec": EVICT_A["spec"] | {"clusters": None}})
    status = fails(plane, ordered, "NoClusterFit")["status"]
    assert status["schedulerObservedGeneration"] == evicted["metadata"]["generation"] - 1
    assert status["schedulerObservingAffinityName"] == "only"


def test_a_reschedule_asked_for_between_our_two_writes_is_not_swallowed(plane, proxy):
    status = {"conditions": [SCHEDULED], "lastScheduledTime": "2020-01-01T00:00:00Z"}
    plane.create(cluster("a"), cluster("b"), web(replicas=6, targets={"a": 4}, patch={"status": status}))
    with proxy.hold(**STATUS_WRITES, times=1) as held:
        start(plane, proxy=proxy)
        eventually(lambda: held.hits)
        assert targets(plane.patch(web(), {"spec": {"rescheduleTriggeredAt": "2021-01-01T00:00:00Z"}})) == {
            "a": 5,
            "b": 1,
        }
    settles(plane, web(), {"a": 3, "b": 3})


def test_a_binding_suspended_while_it_is_written_is_left_alone(plane, proxy):
    plane.create(cluster("a"), web(), web("witness"))
    with proxy.hold(method="PATCH", path="/web-deployment$") as held:
        scheduler = start(plane, proxy=proxy)
        eventually(lambda: held.hits)
        suspended = plane.patch(web(), {"spec": {"suspension": {"scheduling": True}}})
    settles(plane, web("witness"))
    idles(scheduler)
    assert plane.get(web()) == suspended


@pytest.mark.parametrize("writes", [SPEC_WRITES, STATUS_WRITES], ids=["spec", "status"])
def test_a_write_whose_reply_was_lost_is_not_made_again_or_unreserved(plane, proxy, hooks, writes):
    flags, noted = hooks
    plane.create(cluster("a"), web())
    proxy.lose_reply(**writes, times=1)
    scheduler = start(plane, *flags, proxy=proxy)
    assert settles(plane, web(), {"a": 4})["metadata"]["generation"] == 2
    eventually(lambda: "post_bind" in noted())
    idles(scheduler)
    assert noted() == ["reserve", "post_bind"]
    assert [seen.status for seen in proxy.seen(**BINDING_WRITES)].count(200) == 2


def test_a_failing_status_write_is_retried_alone(plane, proxy, hooks):
    flags, noted = hooks
    plane.create(cluster("a"), web(strategy="Duplicated"))
    with proxy.refuse(500, "InternalError", **STATUS_WRITES) as refusing:
        scheduler = start(plane, *flags, proxy=proxy)
        eventually(lambda: refusing.hits >= 4)
        assert decisions(scheduler) == 1
    settles(plane, web(), {"a": 4})
    assert (len(proxy.seen(**SPEC_WRITES)), noted()) == (1, ["reserve", "post_bind"])


@pytest.mark.parametrize(
    ("refusal", "reason"),
    [
        ((500, "InternalError", "failed calling webhook"), "SchedulerError"),
        ((403, "QuotaExceeded", "over quota"), "QuotaExceeded"),
    ],
    ids=["webhook down", "quota"],
)
def test_a_refused_write_is_reported_rolled_back_and_retried(plane, proxy, hooks, refusal, reason):
    flags, noted = hooks
    plane.create(cluster("a", allocatable={"cpu": 4}), web())
    with proxy.refuse(*refusal, method="PATCH", path="/web-deployment$"):
        start(plane, *flags, "--feature-gates=SchedulingOvercommitProtection=true", proxy=proxy)
        failed = fails(plane, web(), reason)
        assert condition(failed)["message"] == refusal[2]
        assert "schedulerObservedGeneration" not in failed["status"]
    # It would not fit beside its own assumption, had that not been taken back.
    settles(plane, web(), {"a": 4})
    eventually(lambda: "post_bind" in noted())
    assert noted().count("reserve") == noted().count("unreserve") + 1


def test_a_binding_recreated_under_the_same_name_gets_a_decision_of_its_own(plane, proxy):
    plane.create(cluster("a"), cluster("b"), web())
    with proxy.hold(**SPEC_WRITES, times=1) as held:
        start(plane, proxy=proxy)
        eventually(lambda: held.hits)
        eventually(lambda: proxy.stall_watches("/resourcebindings"))
        plane.delete(web())
        plane.create(web(replicas=2))
    eventually(lambda: proxy.seen(method="GET", path="/web-deployment$"))
    assert "clusters" not in plane.get(web())["spec"]
    proxy.expire_watches()
    assert settles(plane, web(), {"a": 1, "b": 1})["metadata"]["generation"] == 2


@pytest.mark.parametrize(("status", "body"), [(503, "service unavailable"), (403, "forbidden")])
def test_an_outage_of_the_cluster_api_never_reads_as_no_clusters(plane, proxy, status, body):
    placed = web("placed", strategy="Duplicated", targets={"a": 4})
    plane.create(cluster("a"), placed, web())
    proxy.strip_kinds(path="/clusters$")
    with proxy.answer(status, body, path="/clusters$") as outage:
        scheduler = start(plane, proxy=proxy)
        eventually(lambda: outage.hits >= 3)
        assert (scheduler.probe("/readyz"), scheduler.probe("/healthz")) == (503, 200)
        assert not proxy.seen(**BINDING_WRITES)
    settles(plane, web(), {"a": 4})
    with proxy.answer(status, body, path="/clusters$") as outage:
        eventually(lambda: proxy.expire_watches("/clusters$"))
        eventually(lambda: outage.hits)
        plane.patch(placed, {"spec": {"replicas": 5}})
        settles(plane, placed, {"a": 5})


def test_a_backlog_is_placed_exactly_once_through_broken_watches_and_throttling(plane, proxy):
    plane.create(cluster("a"), cluster("b"), *(web(f"early{at}") for at in range(20)))
    proxy.small_pages(7)
    proxy.split_watches(301)
    proxy.refuse(429, "TooManyRequests", retry_after=1, times=6, **BINDING_WRITES)
    start(plane, UNLIMITED, proxy=proxy)
    for at, strike in enumerate([proxy.expire_watches, proxy.end_watches, proxy.cut_watches, proxy.stall_watches]):
        eventually(lambda strike=strike: strike("/resourcebindings"))
        plane.create(*(web(f"late{at}-{number}") for number in range(5)))
    proxy.end_watches()
    stored = all_settle(plane)
    assert [(targets(each), each["metadata"]["generation"]) for each in stored] == [({"a": 2, "b": 2}, 2)] * 40
    assert [seen.status for seen in proxy.seen(**BINDING_WRITES)].count(200) == 80


def test_sigterm_in_a_backlog_finishes_the_writes_in_flight_and_exits_0(plane, proxy):
    plane.create(cluster("a"), *(web(f"app{at}") for at in range(60)))
    proxy.delay(0.3, **BINDING_WRITES)
    scheduler = start(plane, proxy=proxy, elect=True)
    eventually(lambda: proxy.seen(**SPEC_WRITES))
    assert scheduler.stop() == 0
    begun = [each for each in plane.bindings() if targets(each)]
    assert 0 < len(begun) < 60
    assert all(map(is_settled, begun))


def test_it_carries_on_with_a_rotated_token(plane, proxy, tmp_path):
    token = tmp_path / "token"
    valid = json.loads(proxy.kubeconfig().read_text())["users"][0]["user"]["token"]
    token.write_text("expired")
    plane.create(cluster("a"), web())
    scheduler = plane.moorage("scheduler", kubeconfig=proxy.kubeconfig(credentials={"tokenFile": str(token)}))
    eventually(lambda: scheduler.metric("rest_client_requests_total", code="401"))
    token.write_text(valid)
    settles(plane, web(), {"a": 4})
