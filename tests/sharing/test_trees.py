"""Departments, lending limits, fair shares, and what a guarantee covers, in single decisions."""

import pytest

from moorage import testing
from tests.sharing.objects import GPU, cluster, config, queue, service, workload
from tests.sharing.test_victims import full, since, waiting_for


def department(name, guaranteed=None, limit=None, **fields):
    return queue(name, guaranteed, limit, namespaces=[], **fields)


def decide(binding, objects, *queues, **options):
    return testing.decide(binding, objects, config=config(*queues, **options))


def lost(binding, objects, *queues, **options):
    victims = decide(binding, objects, *queues, **options).victims
    return {name.partition("/")[2].rpartition("-")[0]: sum(each.values()) for name, each in victims.items()}


def jobs(team, *sizes, priority=0, **options):
    """The last is the youngest."""
    return [
        workload(f"{team}{at}", n, priority, team=team, on="a", patch=since(100 - at), **options)
        for at, n in enumerate(sizes)
    ]


LAB = department("lab"), queue("red", 4, parent="lab"), queue("blue", 2, parent="lab"), queue("sales", 2)


def test_a_straddler_goes_and_what_fits_the_guarantee_stays():
    objects = full(*jobs("blue", 2, 6))
    assert lost(workload("new", 5, team="red"), objects, queue("red", 5), queue("blue", 3)) == {"blue1": 6}
    assert lost(workload("new", 7, team="red"), objects, queue("red", 7), queue("blue", 3)) == {}


def test_a_service_of_one_large_replica_straddles_too():
    objects = [cluster("a", 8, 8), service("whale", 1, each=8, team="blue", on="a")]
    assert lost(workload("new", 2, team="red"), objects, queue("red", 7), queue("blue", 1)) == {"whale": 1}


def with_cpus(cpus, gpus, *running):
    used = {"cpu": cpus, GPU: gpus}
    return [testing.cluster("a", allocatable={"cpu": 8, GPU: 8}, allocated=used), *running]


@pytest.mark.parametrize(
    ("theirs", "ours", "victims"),
    [
        ({}, {GPU: 2}, {"old": 1}),
        ({"cpu": 8}, {GPU: 2}, {}),
        ({}, {GPU: 2, "cpu": 0}, {}),
        ({}, {"memory": "1Gi"}, {}),
    ],
    ids=["borrowed", "guaranteed", "it would borrow them itself", "it is owed nothing that it needs"],
)
def test_cpus_beside_guaranteed_gpus(theirs, ours, victims):
    objects = with_cpus(8, 0, workload("old", 1, 9, team="blue", on="a", requests={"cpu": 8}))
    queues = queue("red") | {"guaranteed": ours}, queue("blue") | {"guaranteed": theirs}
    assert lost(workload("new", 1, team="red", requests={GPU: 1, "cpu": 1}), objects, *queues) == victims


def test_the_cpus_of_a_job_on_guaranteed_gpus_are_safe():
    objects = with_cpus(8, 1, workload("old", 1, team="blue", on="a", requests={GPU: 1, "cpu": 8}))
    new = workload("new", 1, 9, team="red", requests={GPU: 1, "cpu": 1})
    assert lost(new, objects, queue("red", 4), queue("blue", 4)) == {}


def test_a_guarantee_of_cpus_neither_shields_gpus_nor_takes_any():
    both, cpus = {GPU: 8, "cpu": 1}, {"guaranteed": {"cpu": 1}}
    objects = with_cpus(1, 8, workload("old", 1, team="blue", on="a", requests=both))
    assert lost(workload("new", 1, team="red", requests=both), objects, queue("red", 8), queue("blue") | cpus)
    assert not lost(workload("new", 1, team="red", requests=both), objects, queue("red") | cpus, queue("blue"))


def test_a_team_takes_what_its_sibling_leaves_idle_back_from_outsiders_only():
    assert lost(workload("new", 6, team="blue"), full(*jobs("sales", 2, 6)), *LAB) == {"sales1": 6}
    assert lost(workload("new", 3, team="blue"), full(*jobs("red", 4, 2), *jobs("sales", 2)), *LAB) == {}


def test_an_outsider_takes_nothing_from_a_department_within_its_guarantee():
    assert (
        lost(workload("new", 2, 9, team="sales"), full(*jobs("red", 4, 2), *jobs("sales", 2, priority=9)), *LAB) == {}
    )


def test_a_guarantee_is_reclaimed_under_the_departments_limit():
    queues = department("lab", limit=6), *LAB[1:]
    objects = full(*jobs("red", 4, 2), *jobs("sales", 4), gpus=16)
    assert lost(workload("new", 2, team="blue"), objects, *queues) == {"red1": 2}
    outcome = decide(workload("new", 3, team="blue"), objects, *queues)
    assert f"take the queue lab 3 {GPU} over its limit of 6" in outcome.message


def test_a_departments_limit_is_kept_for_a_large_workload_of_another_team():
    queues = department("lab", limit=4), queue("red", parent="lab"), queue("blue", parent="lab")
    objects = [*full(*jobs("red", 2)), workload("big", 4, team="blue", patch=waiting_for(40))]
    assert "the limit of lab is kept" in decide(workload("new", 1, team="red"), objects, *queues).message


def test_a_parents_own_namespaces_are_one_more_team():
    queues = queue("lab", limit=4), queue("red", parent="lab")
    outcome = decide(workload("new", 3, team="lab"), full(*jobs("red", 2)), *queues)
    assert outcome.message.startswith("Waits in queue lab/own. It would take the queue lab 1 ")


@pytest.mark.parametrize(
    ("team", "gpus", "fits"), [("sales", 5, True), ("sales", 6, False), ("blue", 6, False), ("red", 8, True)]
)
def test_what_a_queue_does_not_lend_stays_idle(team, gpus, fits):
    queues = LAB[0], LAB[1] | {"lendingLimit": {GPU: 1}}, *LAB[2:]
    outcome = decide(workload("new", gpus, team=team), [cluster("a")], *queues)
    assert (bool(outcome.targets), "do not lend" in outcome.message) == (fits, not fits)


@pytest.mark.parametrize(("team", "gpus", "fits"), [("sales", 2, True), ("sales", 3, False), ("blue", 8, True)])
def test_a_department_can_lend_to_its_own_teams_alone(team, gpus, fits):
    queues = department("lab", lendingLimit={GPU: 0}), *LAB[1:]
    assert bool(decide(workload("new", gpus, team=team), [cluster("a")], *queues).targets) == fits


def test_a_higher_priority_displaces_another_borrower_and_leaves_the_unlent_part_idle():
    queues = queue("red", 4, lendingLimit={GPU: 0}), queue("blue"), queue("green")
    assert lost(workload("new", 4, 9, team="green"), full(*jobs("blue", 4)), *queues) == {"blue0": 4}


@pytest.mark.parametrize(
    ("running", "gpus", "weight", "victims"),
    [
        ((2, 2, 2, 2), 4, 1, {"blue2": 2, "blue3": 2}),
        ((2, 2, 2, 2), 5, 1, {}),
        ((2, 2, 2, 2), 6, 3, {"blue1": 2, "blue2": 2, "blue3": 2}),
        ((8,), 2, 1, {"blue0": 8}),
        ((8,), 5, 1, {}),
    ],
)
def test_a_queue_preempts_up_to_its_weighted_share(running, gpus, weight, victims):
    objects, queues = full(*jobs("blue", *running, priority=9)), (queue("red", weight=weight), queue("blue"))
    assert lost(workload("new", gpus, team="red"), objects, *queues, reclaim="FairShare") == victims
    assert lost(workload("new", gpus, team="red"), objects, *queues) == {}


def test_no_priority_takes_a_queue_below_its_fair_share():
    objects, queues = full(*jobs("red", 4, priority=9), *jobs("blue", 2, 2)), (queue("red"), queue("blue"))
    assert lost(workload("new", 2, 9, team="red"), objects, *queues, reclaim="FairShare") == {}


def test_a_victim_does_not_preempt_for_its_share():
    record = '{"apiVersion":"moorage/v1alpha1","replicas":0,"preemptedBy":"other/job"}'
    victim = workload("new", 2, team="red", annotations={"moorage/admission": record})
    assert lost(victim, full(*jobs("blue", 2, 2, 2, 2)), queue("red"), queue("blue"), reclaim="FairShare") == {}


def test_work_without_a_device_takes_no_share_from_work_with_one():
    objects = with_cpus(8, 4, *jobs("blue", 1, 1, 1, 1, requests={GPU: 1, "cpu": 2}))
    new = workload("new", 1, team="red", requests={"cpu": 1})
    assert lost(new, objects, queue("red"), queue("blue"), reclaim="FairShare") == {}


def test_a_departments_guarantee_is_no_ground_against_its_own_teams():
    queues = department("lab", 8), queue("red", parent="lab"), queue("blue", parent="lab")
    objects = full(*jobs("red", 2), workload("fixed", 6, team="sales", on="a", scheduler_name="another"))
    assert lost(workload("new", 2, team="blue"), objects, *queues) == {}


def test_what_fits_a_departments_guarantee_stays_when_a_straddler_goes():
    queues = department("lab", 4), queue("red", 2, parent="lab"), queue("blue", parent="lab"), queue("sales", 8)
    objects = full(*jobs("red", 2), *jobs("blue", 2, 4))
    assert lost(workload("new", 4, team="sales"), objects, *queues) == {"blue1": 4}
    assert lost(workload("new", 5, team="sales"), objects, *queues) == {}


def test_a_guarantee_is_not_held_back_by_what_others_do_not_lend():
    queues = queue("red", 6, lendingLimit={GPU: 0}), queue("blue", 4)
    assert decide(workload("new", 4, team="blue"), [cluster("a")], *queues).targets == {"a": 4}


def test_departments_share_fairly_however_many_teams_they_have():
    queues = department("lab"), queue("red", parent="lab"), queue("blue", parent="lab"), queue("sales")
    objects = full(*jobs("red", 2), *jobs("blue", 2), *jobs("sales", 2, 2))
    assert lost(workload("new", 1, team="red"), objects, *queues, reclaim="FairShare") == {}


ONLY_A = {"clusterAffinity": {"clusterNames": ["a"]}}


@pytest.mark.parametrize("make", [workload, service])
def test_a_strict_queue_passes_only_outside_the_clusters_that_the_first_waits_for(make):
    objects = [cluster("a", 8, 2), cluster("b", 2), workload("first", 8, team="red", placement=ONLY_A)]
    strict = queue("red", order="Strict")
    assert decide(make("new", 2, team="red"), objects, strict, preemption=None).targets == {"b": 2}
    assert decide(make("new", 3, team="red"), objects, strict, preemption=None).targets == {}
    assert decide(make("new", 2, team="red"), objects, strict | {"limit": {GPU: 9}}, preemption=None).targets == {}


@pytest.mark.parametrize(
    ("queues", "fault"),
    [
        (
            [queue("red", parent="lap"), department("lab")],
            "queues[0].parent: no queue is named 'lap'; did you mean lab",
        ),
        ([queue("red", parent="red")], "queues[0].parent: it goes round in a circle: red, red"),
        ([queue("red", parent="blue"), queue("blue", parent="red")], "circle: red, blue, red"),
        (
            [queue(f"q{n}", parent=f"q{n - 1}" if n else "") for n in range(9)],
            "queues[8].parent: a tree may have at most 8",
        ),
        ([department("lab", 3), queue("red", 4, parent="lab")], f"queues[0].guaranteed: 3 {GPU} is less than the 4"),
        ([department("lab", limit=3), queue("red", 4, parent="lab")], f"queues[0].limit: 3 {GPU} is less than the 4"),
        ([queue("red", 1, lendingLimit={GPU: 2})], "queues[0].lendingLimit: 2 nvidia.com/gpu is more than it is guar"),
        ([department("lab", order="Strict"), queue("red", parent="lab")], "queues[0].order: does nothing"),
    ],
)
def test_a_tree_that_cannot_be_meant_is_refused(queues, fault):
    with pytest.raises(testing.ConfigurationError) as raised:
        testing.Scheduler(config=config(*queues))
    assert fault in str(raised.value)
