"""TenantQueues in single decisions, and its arguments."""

import pytest

from moorage import testing
from tests.sharing.objects import GPU, cluster, config, queue, service, workload
from tests.sharing.test_victims import COMPLETE, full, waiting_for
from tests.support.objects import models

EVICTED = {"spec": {"gracefulEvictionTasks": [{"fromCluster": "gone", "replicas": 4, "producer": "TaintManager"}]}}


def decide(binding, objects, *queues, **options):
    return testing.decide(binding, objects, config=config(*queues, preemption=None, **options))


def test_a_workload_over_the_limit_gets_nothing_and_is_told_its_queue_and_why():
    outcome = decide(service("new", 3, team="red"), full(workload("old", 2, team="red", on="a")), queue("red", limit=4))
    assert (outcome.reason, outcome.targets) == ("Unschedulable", {})
    assert outcome.message == (f"Waits in queue red. It would take the queue 1 {GPU} over its limit of 4 {GPU}.")


def test_use_counts_whoever_placed_it_but_not_what_has_finished():
    done = {"status": {"aggregatedStatus": [{"clusterName": "a", "status": COMPLETE}]}}
    for old, fits in (({"scheduler_name": "another"}, False), ({"patch": done}, True)):
        objects = [cluster("a"), workload("old", 4, team="red", on="a", **old)]
        assert bool(decide(workload("new", 1, team="red"), objects, queue("red", limit=4)).targets) == fits


def test_every_copy_of_a_duplicated_workload_counts():
    wanted, clusters = service("new", 3, team="red", strategy="Duplicated"), [cluster("a"), cluster("b")]
    assert decide(wanted, clusters, queue("red", limit=5)).reason == "Unschedulable"
    assert decide(wanted, clusters, queue("red", limit=6)).targets == {"a": 3, "b": 3}


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (service("web", 6, team="red", on={"a": 6}), {"a": 6}),
        (service("web", 5, team="red", on={"a": 6}), {"a": 5}),
        (service("web", 6, team="red", on={"a": 2}, patch=EVICTED), {"a": 6}),
        (
            service(
                "web",
                6,
                team="red",
                on={"a": 2},
                annotations={"moorage/admission": '{"apiVersion":"moorage/v1alpha1","replicas":6}'},
            ),
            {"a": 6},
        ),
        (service("web", 6, team="red", on={"gone": 6}), {"a": 6}),
    ],
)
def test_over_a_lowered_limit_a_workload_stays_shrinks_moves_and_fails_over(changed, expected):
    outcome = decide(changed, [cluster("a")], queue("red", limit=1))
    assert (outcome.reason, outcome.targets) == ("Success", expected)


def test_but_it_does_not_grow():
    outcome = decide(service("web", 7, team="red", on={"a": 6}), [cluster("a")], queue("red", limit=1))
    assert (outcome.reason, outcome.targets) == ("Unschedulable", {"a": 6})


@pytest.mark.parametrize(
    ("namespace", "name"), [("ml-prod", "exact"), ("ml-dev", "wild"), ("web-dev", "later"), ("shop", "default")]
)
def test_a_name_goes_before_a_wildcard_and_the_rest_are_in_the_default_queue(namespace, name):
    listed = {"wild": "ml-*", "later": "*-dev", "exact": "ml-prod"}
    queues = [{"name": each, "namespaces": [pattern]} for each, pattern in listed.items()]
    assert decide(workload("new", 8, team=namespace), [cluster("a", used=1)], *queues).message.startswith(
        f"Waits in queue {name} for room."
    )


def test_the_default_queue_can_be_given_a_limit():
    assert "limit of 0" in decide(workload("new", 1), [cluster("a")], {"name": "default", "limit": {GPU: 0}}).message


@pytest.mark.parametrize(
    ("first", "order", "passes"),
    [
        (workload("first", 8, team="red"), "Strict", False),
        (workload("first", 8, team="red"), "BestEffort", True),
        (workload("first", 8, -1, team="red"), "Strict", True),
        (workload("first", 9, team="red"), "Strict", True),
        (service("first", 9, team="red"), "Strict", True),
        (workload("first", 99, team="red"), "Strict", True),
    ],
)
def test_strict_order_stops_at_the_first_that_waits_unless_no_room_could_help_it(first, order, passes):
    outcome = decide(workload("new", 1, team="red"), [cluster("a"), first], queue("red", limit=20, order=order))
    assert bool(outcome.targets) == passes


@pytest.mark.parametrize(("waited", "priority", "passes"), [(5, 0, True), (40, 0, False), (5, 1, False)])
def test_what_is_left_of_a_limit_is_kept_for_a_large_workload_in_time(waited, priority, passes):
    objects = [
        *full(workload("old", 2, team="red", on="a")),
        workload("big", 4, priority, team="red", patch=waiting_for(waited)),
    ]
    assert bool(decide(workload("new", 1, team="red"), objects, queue("red", limit=4)).targets) == passes


def smalls(cluster_name, count, **options):
    return [workload(f"{cluster_name}{n}", 1, on=cluster_name, **options) for n in range(count)]


def test_room_is_gathered_where_least_is_missing_and_by_preference_where_jobs_will_end():
    big = workload("big", 8)
    assert decide(big, full(*smalls("a", 6), *smalls("b", 4), names="ab"), queue("red")).claim == {"b": 8}
    assert decide(big, full(*smalls("a", 6), *smalls("b", 4, kind="Deployment"), names="ab"), queue("red")).claim == {
        "a": 8
    }


def test_a_divided_workload_gathers_what_is_free_everywhere():
    assert decide(service("big", 8), full(*smalls("a", 6), *smalls("b", 5), names="ab"), queue("red")).claim == {
        "a": 2,
        "b": 6,
    }


@pytest.mark.parametrize(
    ("wanted", "running"),
    [
        (workload("big", 4), smalls("a", 8)),
        (workload("big", 9), smalls("a", 4)),
        (workload("big", 4), [workload("old", 6, on="a")]),
    ],
    ids=["nothing is free", "it can never fit", "it would start no sooner"],
)
def test_nothing_is_held_in_vain(wanted, running):
    assert decide(wanted, full(*running), queue("red")).claim == {}


def test_gathering_can_be_turned_off():
    assert decide(workload("big", 8), full(*smalls("a", 6)), queue("red"), gatherIn=0).claim == {}


@pytest.mark.parametrize(
    ("queues", "fault"),
    [
        ([queue("red"), queue("red")], "queues: 2 are named red"),
        ([queue("red"), queue("blue") | {"namespaces": ["red"]}], "queues: red is in both red and blue"),
        ([queue("red", 5, 4)], f"queues[0].guaranteed: 5 {GPU} is above the limit of 4"),
        ([queue("red", -1)], "queues[0].guaranteed: nvidia.com/gpu cannot be negative"),
        ([queue("red") | {"limit": {"gpu": 1}}], "queues[0].limit: no pod requests 'gpu'"),
        ([queue("red") | {"limit": {"requests.nvidia.com/gpu": 1}}], "no pod requests"),
        ([queue("red") | {"namespaces": ["Red"]}], "queues[0].namespaces: 'Red' can match nothing"),
        ([{"name": "red"}], "namespaces: is needed"),
        ([queue("red", weight=0)], "queues[0].weight"),
        ([queue("red", order="strict")], "queues[0].order"),
    ],
)
def test_queues_that_cannot_be_meant_are_refused(queues, fault):
    with pytest.raises(testing.ConfigurationError) as raised:
        testing.Scheduler(config=config(*queues))
    assert fault in str(raised.value)


@pytest.mark.parametrize(("running", "claim"), [(0, {}), (2, {"a": 4})])
def test_where_only_nodes_are_short_room_is_held_if_what_runs_there_is_in_the_way(running, claim):
    modelled = testing.cluster("a", allocatable={"cpu": 8}, allocated={"cpu": running}, patch=models((2, 1, "0")))
    objects = [modelled, *smalls("a", running, requests={"cpu": 1})]
    assert decide(workload("big", 4, requests={"cpu": 1}), objects, queue("red")).claim == claim
