import pytest

from moorage.decision.mirror import Mirror
from tests.support.objects import AS_KARMADA, a_binding, a_cluster, a_decider


@pytest.fixture
def decider():
    return a_decider(a_cluster("a"), a_cluster("b"), on=["SchedulingOvercommitProtection"])


def taken(decider):
    """The CPUs assumed on a and b."""
    return [100 - left // 1000 for left in decider.clusters.current().capacity.left("cpu").tolist()]


def web(targets=None, *, version=1, health=None, ready=None, **options):
    members = [{"clusterName": "a", "health": health, "status": {"readyReplicas": ready}}] if health else None
    patch = {"metadata": {"resourceVersion": str(version)}, "status": {"aggregatedStatus": members}}
    return a_binding(requests={"cpu": 1}, targets=targets, patch=patch, **options)


def watch(decider, *copies):
    for copy in copies:
        Mirror(decider).resource_bindings.changed(str(copy.key), copy)


def test_only_added_replicas_are_assumed(decider):
    decider.assume(web({"a": 10, "b": 5}), {"a": 13, "b": 2})
    assert taken(decider) == [3, 0]


def test_scaling_again_adds_to_and_takes_from_what_is_assumed(decider):
    decider.assume(web({"a": 2}), {"a": 5})
    decider.assume(web({"a": 5}), {"a": 6})
    assert taken(decider) == [4, 0]
    decider.assume(web({"a": 6}), {"a": 3, "b": 1})
    assert taken(decider) == [1, 1]


def test_a_failed_write_gives_back_its_capacity_and_its_targets(decider):
    decider.bindings.put(web({"a": 2}))
    decider.assume(web(), {"a": 2})
    roll_back = decider.assume(web({"a": 2}), {"b": 7})
    assert decider.bindings.get(web().key).targets == {"b": 7}
    roll_back()
    assert taken(decider) == [2, 0]
    assert decider.bindings.get(web().key).targets == {"a": 2}


def test_an_assumption_ends_when_the_member_turns_healthy(decider):
    decider.assume(web(), {"a": 4, "b": 1})
    watch(decider, web({"a": 4, "b": 1}), web({"a": 4, "b": 1}, version=2, health="Unhealthy"))
    assert taken(decider) == [4, 1]
    watch(decider, web({"a": 4, "b": 1}, version=3, health="Healthy"))
    assert taken(decider) == [0, 1]


def test_on_a_member_that_stays_healthy_it_shrinks_as_replicas_become_ready(decider):
    before = web({"a": 2}, health="Healthy", ready=2)
    watch(decider, before)
    decider.assume(before, {"a": 5})
    watch(decider, web({"a": 5}, version=2, health="Healthy", ready=2))
    assert taken(decider) == [3, 0]
    watch(decider, web({"a": 5}, version=3, health="Healthy", ready=4))
    assert taken(decider) == [1, 0]


@pytest.mark.parametrize("later", [web(version=2), web({"a": 4}, version=2, scheduler_name="another"), None])
def test_it_ends_with_an_eviction_a_handover_or_a_deletion(decider, later):
    decider.assume(web(), {"a": 4})
    watch(decider, web({"a": 4}))
    if later:
        watch(decider, later)
    else:
        Mirror(decider).resource_bindings.deleted(str(web().key))
    assert taken(decider) == [0, 0]


def test_it_expires_after_five_minutes_and_says_where_room_came_back(decider):
    freed = []
    decider.ledger.on_release = freed.append
    decider.ledger.record(web(), {"a": 4}, now=100)
    decider.ledger.expire(399)
    assert (taken(decider), freed) == ([4, 0], [])
    decider.ledger.expire(400)
    assert (taken(decider), freed) == ([0, 0], ["a"])


def test_nothing_is_assumed_under_the_preset_karmada():
    decider = a_decider(a_cluster("a"), a_cluster("b"), config=AS_KARMADA)
    decider.assume(web(), {"a": 4})
    assert taken(decider) == [0, 0]


def job(version=1, status=None, *, name="web", targets=(("a", 4),)):
    members = None if status is None else [{"clusterName": "a", "health": "Healthy", "status": status}]
    patch = {"metadata": {"resourceVersion": str(version)}, "status": {"aggregatedStatus": members}}
    return a_binding(name, kind="Job", replicas=4, requests={"cpu": 1}, targets=dict(targets), patch=patch)


def summarize(decider, cpus):
    Mirror(decider).set_cluster("a", a_cluster("a", allocated={"cpu": cpus, "pods": cpus}))


def start(decider, name="web"):
    decider.assume(job(name=name, targets=()), {"a": 4})
    watch(decider, job(name=name))


def test_a_job_is_assumed_until_a_summary_from_after_its_pods(decider):
    summarize(decider, 10)
    start(decider)
    watch(decider, job(2, {}))
    summarize(decider, 11)
    assert taken(decider) == [15, 0], "Healthy proves nothing"
    watch(decider, job(3, {"active": 4}))
    assert taken(decider) == [15, 0]
    summarize(decider, 12)
    assert taken(decider) == [12, 0]


def test_a_summary_that_has_grown_by_one_job_shows_only_one(decider):
    start(decider, "first")
    start(decider, "second")
    summarize(decider, 4)
    watch(decider, job(2, {"active": 4}, name="first"), job(2, {"active": 4}, name="second"))
    assert taken(decider) == [8, 0]


def test_a_summary_too_small_to_hold_the_job_does_not_show_it(decider):
    start(decider)
    watch(decider, job(2, {"active": 4}))
    summarize(decider, 1)
    assert taken(decider) == [5, 0]


def test_a_summary_that_never_changes_shows_the_job_after_its_period(decider):
    start(decider)
    watch(decider, job(2, {"active": 4}))
    for now, cpus in ((1, 4), (15, 4), (16, 0)):
        decider.ledger.expire(now)
        assert taken(decider) == [cpus, 0]


def test_a_finished_job_uses_nothing(decider):
    start(decider)
    watch(decider, job(2, {"conditions": [{"type": "Complete", "status": "True"}]}))
    assert taken(decider) == [0, 0]
