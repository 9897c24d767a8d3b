from pathlib import Path

from moorage_example_plugins.arrival_pacing import ArrivalPacing
from moorage_example_plugins.change_freeze import ChangeFreeze

from moorage import testing

OPTIONS = {"plugins": [ArrivalPacing, ChangeFreeze], "config": Path(__file__).parent.parent / "scheduler.yaml"}
LARGE = testing.cluster("large", allocatable={"pods": 5000})
SMALL = testing.cluster("small")
FROZEN = testing.cluster("large", annotations={"example.com/freeze": "sale weekend"})


def workload(name, **fields):
    return testing.binding(name, max_clusters=1, **fields)


def test_new_workloads_take_turns_until_every_cluster_is_busy(moorage_scheduler):
    scheduler = moorage_scheduler([LARGE, SMALL], **OPTIONS)
    outcomes = [scheduler.place(workload(f"app-{number}")) for number in range(5)]
    assert [list(each.targets) for each in outcomes] == [["large"], ["small"], ["large"], ["small"], []]
    assert outcomes[-1].reason == "Unschedulable"


def test_a_workload_grows_where_it_is_however_busy_that_is(moorage_scheduler):
    scheduler = moorage_scheduler([SMALL], **OPTIONS)
    scheduler.place(workload("one"))
    scheduler.place(workload("two"))
    assert scheduler.place(workload("two", replicas=3, targets={"small": 1})).targets == {"small": 3}


def test_a_write_that_fails_is_no_arrival(moorage_scheduler):
    scheduler = moorage_scheduler([SMALL], **OPTIONS)
    scheduler.place(workload("web"), write_fails=True)
    assert scheduler.plugin("ArrivalPacing").arrivals == {"small": []}


def test_a_frozen_cluster_makes_a_change_wait(moorage_scheduler):
    scheduler = moorage_scheduler([FROZEN], **OPTIONS)
    growing = workload("web", replicas=3, targets={"large": 1})
    outcome = scheduler.place(growing)
    assert (outcome.targets, outcome.message) == ({"large": 1}, "ChangeFreeze: large is frozen: sale weekend")
    scheduler.apply(LARGE)
    assert scheduler.place(growing).targets == {"large": 3}
