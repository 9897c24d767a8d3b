"""Who may preempt, whom, and what a queue and a claim are believed."""

import json

import pytest

from moorage import testing
from moorage.kube.errors import ApiError
from tests.descheduler.karmada import report
from tests.sharing.objects import cluster, config, queue, service, workload
from tests.sharing.world import World
from tests.support.workloads import CLAIM, RETAINED, budget, priority_class, workload_of
from tests.support.world import simulated

FULL, WEB, TRAIN = cluster("a", used=8), service("web", 8, on="a"), workload("train", 8, on="a")


def victims(preemptor, *objects):
    return testing.decide(preemptor, [FULL, *objects], config=config()).victims


def needing(**claim):
    return {"spec": {"replicaRequirements": {"nodeClaim": claim}}}


@pytest.mark.parametrize(
    ("limit", "most"),
    [
        ({"minAvailable": 6}, 2),
        ({"minAvailable": "60%"}, 3),
        ({"maxUnavailable": 1}, 1),
        ({"maxUnavailable": "30%"}, 3),
        ({"maxUnavailable": 0}, 0),
    ],
)
def test_a_victim_gives_up_no_more_than_its_budget_allows(limit, most):
    objects = WEB, workload_of(WEB), budget("web", **limit)
    assert victims(workload("new", most + 1, 5), *objects) == {}
    assert not most or victims(workload("new", most, 5), *objects) == {"default/web-deployment": {"a": most}}


def test_replicas_that_are_not_ready_or_were_taken_before_count_against_a_budget():
    unready = service("web", 8, on="a", patch={"status": {"aggregatedStatus": [report("a", 8, 5)]}})
    assert victims(workload("new", 4, 5), unready, workload_of(unready), budget("web", minAvailable=6)) == {}
    shrunk = service("web", 9, on={"a": 8})
    assert victims(workload("new", 1, 5), shrunk, workload_of(shrunk), budget("web", maxUnavailable=1)) == {}


@pytest.mark.parametrize(
    ("victim", "objects", "loss"),
    [
        (TRAIN, {"pod": CLAIM}, "volumes"),
        (WEB, {"pod": CLAIM}, "volumes"),
        (workload("guarded", 8, on="a"), {}, "availability"),
    ],
)
def test_a_victim_is_spared_unless_its_owner_accepts_the_loss(victim, objects, loss):
    others = victim, budget("guarded", minAvailable=1)
    assert victims(workload("new", 2, 5), *others, workload_of(victim, **objects)) == {}
    assert victims(workload("new", 2, 5), *others, workload_of(victim, may_lose=loss, **objects))


@pytest.mark.parametrize(("victim", "spec"), [(WEB, {"labels": RETAINED}), (TRAIN, {"suspend": True})])
def test_what_would_free_nothing_is_no_victim(victim, spec):
    assert victims(workload("new", 2, 5), victim, workload_of(victim, **spec)) == {}


def policy(class_name):
    metadata, spec = {"name": "new", "namespace": "default"}, {"schedulePriority": {"priorityClassName": class_name}}
    return {"apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy", "metadata": metadata, "spec": spec}


@pytest.mark.parametrize(
    ("class_name", "spec", "preempts"),
    [
        ("high", {}, True),
        ("polite", {}, False),
        ("high", {"suspend": True}, False),
        ("high", {"pod": {"priorityClassName": "polite"}}, False),
    ],
)
def test_what_is_suspended_or_says_never_preempts_nothing(class_name, spec, preempts):
    new = workload("new", 8, 5, annotations={"propagationpolicy.karmada.io/name": "new"})
    classes = priority_class("high", 5), priority_class("polite", 5, preemptionPolicy="Never")
    assert bool(victims(new, TRAIN, *classes, policy(class_name), workload_of(new, **spec))) == preempts


@pytest.mark.parametrize(
    ("theirs", "ours", "evicts"),
    [
        ({"nodeSelector": {"gpu": "A100"}}, {"nodeSelector": {"gpu": "H100"}}, False),
        ({}, {"nodeSelector": {"gpu": "H100"}}, False),
        ({"tolerations": [{"key": "reserved", "operator": "Exists"}]}, {}, False),
        ({"nodeSelector": {"gpu": "H100"}}, {}, True),
        ({"nodeSelector": {"gpu": "H100"}}, {"nodeSelector": {"gpu": "H100"}}, True),
    ],
)
def test_a_victim_goes_only_if_its_nodes_are_known_to_suit(theirs, ours, evicts):
    old = workload("old", 8, on="a", patch=needing(**theirs))
    assert bool(victims(workload("new", 8, 5, patch=needing(**ours)), old)) == evicts


def test_nothing_is_evicted_for_a_place_that_the_preemptor_would_be_held_from():
    grown = service("db", 8, 5, on={"b": 2}, strategy="Aggregated", max_clusters=1)
    objects = TRAIN, cluster("b", 2, used=2)
    assert victims(grown, *objects, workload_of(grown))
    assert victims(grown, *objects, workload_of(grown, pod=CLAIM)) == {}


@simulated
async def test_a_blocked_move_is_no_shield():
    world = World({"a": 8}, config(also=["SafeMoves"]))
    world.submit(service("web", 8))
    await world.wait(2)
    world.change("web", {"spec": {"placement": {"clusterAffinity": {"clusterNames": ["z"]}}}})
    await world.wait(2)
    assert '"Blocked"' in world.binding().annotations["moorage/move"]
    world.submit(workload("new", 4, 5))
    await world.wait(30)
    assert (world.targets("new"), world.targets("web")) == ({"a": 4}, {"a": 4})


@simulated
async def test_a_victim_that_the_webhook_will_not_let_go_is_passed_over():
    world = World({"a": 8}, config())
    world.submit(service("over", 4, 0))
    world.submit(service("other", 4, 1))
    await world.wait(2)

    def refuse(key, patch):
        if key.name == "over-deployment" and "spec" in patch:
            raise ApiError(403, "QuotaExceeded", "FederatedResourceQuota(default/quota) exceeded")

    world.webhook = refuse
    world.submit(workload("new", 2, 5))
    await world.wait(30)
    assert [world.targets(name) for name in ("new", "over", "other")] == [{"a": 2}, {"a": 4}, {"a": 2}]
    assert world.told("PreemptionRefused", "over")
    assert not any("Quota" in each for each in world.told("ScheduleBindingFailed", "new"))


@pytest.mark.parametrize("flags", [[], ["--preset=karmada"], ["--plugins=*,SafeMoves"]])
def test_a_typo_a_scale_up_and_a_mended_policy_do_not_pass_the_limit(flags):
    def edited(binding, cluster_name, replicas):
        spec = {"placement": {"clusterAffinity": {"clusterNames": [cluster_name]}}, "replicas": replicas}
        return testing._objects.merged(binding, {"spec": spec, "status": {"aggregatedStatus": [report("a", 1)]}})

    with testing.Scheduler([cluster("a", 100)], flags=flags, config=config(queue("default", limit=4))) as scheduler:
        binding = scheduler.place(service("web", 1)).binding
        for edit in (("z", 1), ("z", 100), ("a", 100), ("a", 100)):
            binding = (outcome := scheduler.place(edited(binding, *edit))).binding
    assert (outcome.reason, sum(outcome.targets.values()) <= 1) == ("Unschedulable", True)


def test_a_failover_gets_its_replicas_back_but_no_growth_beyond_the_limit():
    with testing.Scheduler([cluster("a", 100)], config=config(queue("default", limit=4))) as scheduler:
        binding = scheduler.place(service("web", 4)).binding
        scheduler.apply(cluster("b", 100))
        lost = {"clusters": None, "replicas": 50, "gracefulEvictionTasks": [{"fromCluster": "a", "replicas": 4}]}
        binding = testing._objects.merged(binding, {"spec": lost})
        for _ in range(3):
            binding = (outcome := scheduler.place(binding)).binding
            assert outcome.targets == {"b": 4}


@pytest.mark.parametrize(
    ("victim", "until"),
    [("nobody", "2027-01-15T08:05:00Z"), ("web", "2027-01-15T08:05:00Z"), ("web", "2100-01-01T00:00:00Z")],
)
@simulated
async def test_a_claim_that_the_bindings_do_not_bear_out_holds_nothing(victim, until):
    gone = {"namespace": "default", "name": f"{victim}-deployment", "cluster": "a", "keeps": 0}
    claim = {"apiVersion": "moorage/v1alpha1", "since": "2027-01-15T08:00:00Z", "until": until, "replicas": {"a": 500}}
    claim["victims"] = [gone | {"amounts": {"nvidia.com/gpu": 1000, "pods": 1000}}]
    world = World({"a": 8, "b": 1}, config())
    world.submit(service("web", 1, on="b"))
    world.submit(workload("holder", 500, annotations={"moorage/claim": json.dumps(claim)}))
    await world.wait(2)
    world.submit(workload("other", 2))
    await world.wait(10)
    assert world.targets("other") == {"a": 2}


@simulated
async def test_a_victim_that_was_refused_is_tried_again_after_five_minutes():
    def refuse(key, patch):
        if key.name == "over-deployment" and "spec" in patch:
            raise ApiError(403, "QuotaExceeded", "FederatedResourceQuota(default/quota) exceeded")

    world = World({"a": 8}, config())
    world.submit(service("over", 8))
    await world.wait(2)
    world.webhook = refuse
    world.submit(workload("new", 2, 5))
    await world.wait(30)
    world.webhook = lambda _key, _patch: None
    await world.wait(200)
    assert world.targets("new") == {}
    await world.wait(200)
    assert (world.targets("new"), world.targets("over")) == ({"a": 2}, {"a": 6})


@simulated
async def test_a_victim_that_is_moving_also_gives_up_its_surge():
    def only_in(name):
        return {"clusterAffinity": {"clusterNames": [name]}}

    world = World({"a": 4, "b": 8}, config())
    world.submit(service("web", 4, placement=only_in("a")))
    await world.wait(5)
    world.members["b"].set_broken(True)
    world.change("web", {"spec": {"placement": only_in("b")}})
    await world.wait(5)
    assert world.targets() == {"a": 4, "b": 1}
    seen = len(world.history["web"])
    world.submit(workload("new", 2, 5, placement=only_in("a")))
    await world.wait(30)
    assert (world.history["web"][seen], world.targets("new")) == ({"a": 2, "b": 0}, {"a": 2})
