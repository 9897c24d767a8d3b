"""Whom one decision would preempt."""

import datetime
import itertools
import random

import pytest

from moorage import testing
from moorage.api import wire
from tests.sharing.objects import AT_ONCE, GPU, cluster, config, queue, service, workload
from tests.support.objects import SCHEDULED, models, spread, terms, weights

COMPLETE = {"conditions": [{"type": "Complete", "status": "True"}]}


def full(*running, gpus=8, names="a"):
    used = dict.fromkeys(names, 0)
    for each in running:
        for target in each["spec"]["clusters"]:
            request = int(each["spec"]["replicaRequirements"]["resourceRequest"].get(GPU, 0))
            used[target["name"]] += target["replicas"] * request
    return [*(cluster(name, gpus, used[name]) for name in names), *running]


def decide(binding, objects, *queues, flags=(), **options):
    return testing.decide(binding, objects, config=config(*queues, **options), flags=flags)


def victims(binding, objects, *queues, **options):
    lost = decide(binding, objects, *queues, **options).victims
    return {key.partition("/")[2].rpartition("-")[0]: counts for key, counts in lost.items()}


def since(seconds):
    then = wire.timestamp(datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=seconds))
    return {"status": {"lastScheduledTime": then, "conditions": [SCHEDULED | {"lastTransitionTime": then}]}}


def waiting_for(seconds):
    status = since(seconds)["status"]
    return {"status": {"conditions": [status["conditions"][0] | {"status": "False", "reason": "Unschedulable"}]}}


def test_only_lower_priorities_are_victims_and_the_lowest_go_first():
    objects = full(workload("same", 2, 5, on="a"), workload("mid", 3, 3, on="a"), workload("low", 3, 1, on="a"))
    assert victims(workload("new", 2, 5), objects) == {"low": {"a": 3}}
    assert victims(workload("new", 6, 5), objects) == {"low": {"a": 3}, "mid": {"a": 3}}
    assert victims(workload("new", 7, 5), objects) == {}


def test_the_claim_and_the_message_name_what_it_waits_for():
    outcome = decide(workload("new", 8, 5), full(workload("low", 8, on="a")))
    assert (outcome.reason, outcome.targets, outcome.claim) == ("Unschedulable", {}, {"a": 8})
    assert outcome.message.startswith("Waits for its victims to leave: default/low-job. ")


def test_it_takes_the_fewest_then_the_smallest_then_the_newest():
    smalls = [workload(f"small-{n}", 1, on="a", patch=since(n + 10)) for n in range(4)]
    large = workload("four", 4, on="a", patch=since(20)), workload("eight", 8, on="b", patch=since(20))
    objects = full(*smalls, *large, names="ab")
    assert victims(workload("new", 4, 5), objects) == {"four": {"a": 4}}
    assert victims(workload("new", 1, 5), objects) == {"small-0": {"a": 1}}
    assert victims(workload("new", 8, 5), objects) == {"eight": {"b": 8}}


def test_but_several_that_have_just_begun_go_before_one_that_has_run_far_longer():
    smalls = [workload(f"small-{n}", 1, on="a", patch=since(600)) for n in range(4)]
    assert len(victims(workload("new", 4, 5), full(*smalls, workload("four", 4, on="a", patch=since(86400))))) == 4


def test_what_is_free_already_costs_no_victim():
    objects = full(*(workload(f"low-{n}", 1, on="a", patch=since(n)) for n in range(5)))
    assert victims(workload("new", 5, 5), objects) == {"low-0": {"a": 1}, "low-1": {"a": 1}}


def test_a_service_is_shrunk_rather_than_anything_ended():
    objects = full(workload("job", 2, on="a"), service("one", 3, on="a"), service("two", 3, on="a", patch=since(5)))
    assert victims(workload("new", 2, 5), objects) == {"two": {"a": 2}}
    assert sorted(victims(workload("new", 4, 5), objects).items()) == [("one", {"a": 2}), ("two", {"a": 2})]


def test_a_divided_job_leaves_all_its_clusters():
    objects = full(workload("wide", 16, on={"a": 8, "b": 8}, max_clusters=None), names="ab")
    assert victims(workload("new", 1, 5), objects) == {"wide": {"a": 8, "b": 8}}


def test_a_divided_preemptor_takes_from_several_clusters_only_if_it_must():
    running = [workload(f"{name}{n}", 4, n, on=name) for name in "ab" for n in (1, 9)]
    assert victims(service("new", 4, 5), full(*running, names="ab")) == {"a1": {"a": 4}}
    assert victims(service("new", 7, 5), full(*running, names="ab")) == {"a1": {"a": 4}, "b1": {"b": 4}}
    assert victims(workload("new", 7, 5), full(*running, names="ab")) == {}


def test_a_scale_up_preempts_only_for_what_it_lacks():
    objects = full(service("low", 4, on="a"), grown := service("web", 6, 5, on={"a": 4}))
    assert victims(grown, objects) == {"low": {"a": 2}}


def test_every_affinity_term_is_tried_without_victims_first_and_then_in_order():
    wanted = workload("new", 4, 5, placement=terms(first=["a"], second=["b"]))
    assert decide(wanted, full(workload("low", 8, on="a"), names="ab")).targets == {"b": 4}
    objects = full(workload("dear", 8, 3, on="a"), workload("cheap", 8, on="b"), names="ab")
    assert victims(wanted, objects) == {"dear": {"a": 8}}


def test_nobody_is_evicted_where_the_preemptor_may_not_go():
    objects = [cluster("a", used=8, taints=["x:NoSchedule"]), cluster("b", used=8, ready=False)]
    assert victims(workload("new", 1, 5), [*objects, workload("x", 8, on="a"), workload("y", 8, on="b")]) == {}


@pytest.mark.parametrize("resource", ["cpu", "memory"])
def test_cpu_and_memory_are_like_gpus(resource):
    objects = [
        testing.cluster("a", allocatable={resource: 4}, allocated={resource: 4}),
        workload("low", 3, on="a", requests={resource: 1}),
        workload("other", 1, on="a", requests={GPU: 1}),
    ]
    assert victims(workload("new", 1, 5, requests={resource: 2}), objects) == {"low": {"a": 3}}


@pytest.mark.parametrize(
    ("strategy", "placement", "expected"),
    [
        ("Duplicated", spread(cluster=(2, 2)), {"in-a": {"a": 2}, "in-b": {"b": 2}}),
        ("StaticWeight", weights(b=1), {"in-b": {"b": 2}}),
    ],
)
def test_with_capacity_fit_the_other_strategies_preempt_too(strategy, placement, expected):
    objects = full(service("in-a", 8, on="a"), service("in-b", 8, on="b"), names="ab")
    wanted = service("new", 2, 5, strategy=strategy, placement=placement)
    assert victims(wanted, objects, also=["CapacityFit"]) == expected


def test_a_spread_over_regions_gets_its_victims_in_each():
    objects = [cluster(name, used=8, region=name) for name in "ab"] + [service(f"in-{n}", 8, on=n) for n in "ab"]
    outcome = decide(service("new", 4, 5, placement=spread(region=(2, 2), cluster=(2, 2))), objects)
    assert sum(outcome.claim.values()) == 4 == sum(sum(each.values()) for each in outcome.victims.values())


def components(name, workers, priority=0, on=None):
    parts = [
        {"name": "head", "replicas": 1, "replicaRequirements": {"resourceRequest": {"cpu": "1"}}},
        {"name": "worker", "replicas": workers, "replicaRequirements": {"resourceRequest": {GPU: "1"}}},
    ]
    patch = {"spec": {"components": parts, "replicas": None, "replicaRequirements": None}}
    return workload(name, 0, priority, on=on and {on: 0}, patch=patch)


def test_a_set_of_components_preempts_and_is_preempted_whole():
    objects = [cluster("a", used=8), components("low", 6, on="a"), workload("mid", 2, 3, on="a")]
    flags = ["--feature-gates=MultiplePodTemplatesScheduling=true"]
    outcome = decide(components("new", 4, 5), objects, flags=flags)
    assert (outcome.victims, outcome.claim) == ({"default/low-job": {"a": 1}}, {"a": 1})


@pytest.mark.parametrize(
    "running",
    [
        workload("low", 8, on="a", strategy="Duplicated"),
        service("low", 8, on="a", strategy="StaticWeight"),
        workload("low", 8, on="a", scheduler_name="another"),
        workload("low", 8, on="a", patch={"spec": {"suspension": {"scheduling": True}}}),
        workload("low", 8, on="a", patch={"spec": {"suspension": {"dispatching": True}}}),
        workload("low", 8, on="a", patch={"spec": {"preserveResourcesOnDeletion": True}}),
        workload("low", 8, on="a", patch={"spec": {"gracefulEvictionTasks": [{"fromCluster": "b"}]}}),
        workload("low", 8, on="a", patch={"status": {"aggregatedStatus": [{"clusterName": "a", "status": COMPLETE}]}}),
        workload(
            "low",
            9,
            on={"a": 8, "b": 1},
            patch={"status": {"aggregatedStatus": [{"clusterName": "b", "status": COMPLETE}]}},
        ),
    ],
)
def test_what_would_come_back_run_on_or_be_harmed_is_no_victim(running):
    assert victims(workload("new", 1, 5), [cluster("a", used=8), cluster("b", 0), running]) == {}


@pytest.mark.parametrize(
    ("key", "exempt", "is_spared"),
    [
        ("neverVictims", {"namespaces": ["kube-*"]}, True),
        ("neverVictims", {"priorities": [1]}, True),
        ("neverVictims", {"priorityAtLeast": 1}, True),
        ("neverVictims", {"priorityAtLeast": 2, "namespaces": ["ml"]}, False),
        ("neverPreempt", {"namespaces": ["ml"]}, True),
        ("neverPreempt", {"priorityAtMost": 5}, True),
        ("neverPreempt", {"priorities": [1]}, False),
    ],
)
def test_exemptions(key, exempt, is_spared):
    objects = full(workload("low", 8, 1, team="kube-system", on="a"))
    assert bool(victims(workload("new", 1, 5, team="ml"), objects, preemption=AT_ONCE | {key: exempt})) != is_spared


def test_room_is_held_but_nobody_evicted_during_the_delay_and_the_minimum_runtime():
    def outcome(waited, ran):
        objects = full(workload("low", 6, on="a", patch=since(ran)))
        return decide(workload("new", 8, 5, patch=waiting_for(waited)), objects, preemption={})

    for early, why in ((outcome(25, 100), "its delay is over"), (outcome(100, 55), "have run long enough")):
        assert (early.victims, early.claim) == ({}, {"a": 8})
        assert why in early.message
    assert outcome(32, 62).victims


def test_under_a_resource_model_only_gaps_that_are_sure_count():
    def lost(size):
        modelled = testing.cluster("a", allocatable={"cpu": 8}, allocated={"cpu": 8}, patch=models((8, 0, "0")))
        return victims(
            service("new", 1, 5, requests={"cpu": size}), [modelled, service("low", 8, on="a", requests={"cpu": 1})]
        )

    assert lost("500m") == lost(1) == {"low": {"a": 1}}
    assert lost(2) == {}, "its replicas may be on eight nodes"


@pytest.mark.parametrize(("nodes", "expected"), [(1, 2), (2, 3)])
def test_on_few_nodes_enough_small_gaps_are_sure_to_make_a_large_one(nodes, expected):
    patch = testing._objects.merged(models((nodes, 0, "0")), {"status": {"nodeSummary": {"totalNum": nodes}}})
    modelled = testing.cluster("a", allocatable={"cpu": 8}, allocated={"cpu": 8}, patch=patch)
    objects = [modelled, service("low", 8, on="a", requests={"cpu": 1})]
    assert victims(service("new", 1, 5, requests={"cpu": 2}), objects) == {"low": {"a": expected}}


TEAMS = queue("red", 4), queue("blue", 4)


def test_a_queue_below_its_guarantee_takes_it_back_whatever_the_borrowers_priority():
    objects = full(*(workload(f"blue-{n}", 2, 9 - n, team="blue", on="a") for n in range(4)))
    assert victims(workload("new", 4, team="red"), objects, *TEAMS) == {"blue-3": {"a": 2}, "blue-2": {"a": 2}}
    assert victims(workload("new", 5, team="red"), objects, *TEAMS) == {}, "it would be borrowing itself"


def test_no_queue_is_pushed_below_its_guarantee_by_any_priority():
    objects = full(workload("big", 5, team="blue", on="a"), service("web", 3, 1, team="blue", on="a"))
    assert victims(workload("new", 3, 99, team="red"), objects, *TEAMS) == {"web": {"a": 3}}
    assert victims(workload("new", 4, 99, team="other"), objects, *TEAMS) == {}
    objects = full(service("web", 8, team="blue", on="a"))
    assert victims(workload("new", 4, 99, team="other"), objects, *TEAMS) == {"web": {"a": 4}}
    assert victims(workload("new", 5, 99, team="other"), objects, *TEAMS) == {}


def test_the_queue_that_borrows_most_gives_back_first():
    running = workload("b", 1, team="blue", on="a"), *(workload(f"g{n}", 1, team="green", on="a") for n in range(7))
    [name] = victims(workload("new", 1, team="red"), full(*running), queue("red", 4), queue("blue"), queue("green"))
    assert name.startswith("g")


def test_a_guarantee_of_cpus_that_go_unused_does_not_shield_borrowed_gpus():
    blue = queue("blue") | {"guaranteed": {GPU: 4, "cpu": 100}}
    objects = full(service("web", 8, team="blue", on="a", requests={GPU: 1, "cpu": 1}))
    assert victims(workload("new", 4, team="red"), objects, queue("red", 4), blue) == {"web": {"a": 4}}


@pytest.mark.parametrize("ages", [(10, 20), (20, 10)])
def test_a_small_borrower_does_not_use_up_what_lets_the_large_one_go(ages):
    small, large = (
        workload(f"of-{n}", n, team="blue", on="a", patch=since(age)) for n, age in zip((4, 8), ages, strict=True)
    )
    queues = queue("red", 8), queue("blue", 4)
    assert victims(workload("new", 8, team="red"), full(small, large, gpus=12), *queues) == {"of-8": {"a": 8}}


@pytest.mark.parametrize("seed", range(150))
def test_a_guarantee_is_always_reclaimed_and_from_whole_borrowers_if_those_will_do(seed):
    draw = random.Random(seed)
    sizes = [draw.choice([1, 2, 3, 4, 6, 8]) for _ in range(draw.randint(2, 6))]
    borrowed = draw.randint(1, sum(sizes) - 1)
    wanted = max(1, borrowed - draw.randint(0, 1))
    running = [workload(f"of-{at}", n, team="blue", on="a", patch=since(at + 10)) for at, n in enumerate(sizes)]
    queues = queue("red", wanted), queue("blue", sum(sizes) - borrowed)
    lost = victims(workload("new", wanted, team="red"), full(*running, gpus=sum(sizes)), *queues)
    sums = {sum(some) for count in range(len(sizes)) for some in itertools.combinations(sizes, count)}
    taken = sum(each["a"] for each in lost.values())
    assert taken >= wanted
    assert taken <= borrowed or not any(wanted <= n <= borrowed for n in sums), "a straddler went without need"


def test_at_its_queues_limit_a_binding_preempts_its_own_queue_and_no_other():
    running = workload("own", 4, team="red", on="a"), workload("other", 4, team="blue", on="a")
    red = queue("red", limit=4)
    assert victims(workload("new", 4, 5, team="red"), full(*running, gpus=16), red) == {"own": {"a": 4}}
    assert victims(workload("new", 4, 5, team="red"), full(*running), red) == {"own": {"a": 4}}
    assert victims(workload("new", 5, 5, team="red"), full(*running), red) == {}
