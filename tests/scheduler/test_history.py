"""What the history, the log and the Events say of each change of targets."""

import datetime
import json

import pytest
import structlog

from moorage import testing
from moorage.api import history
from moorage.api.binding import HISTORY
from moorage.api.move import MOVE, Intent, Move
from moorage.decision import causes, rules
from moorage.decision.decide import Decision
from moorage.decision.need import Need
from moorage.scheduler import placer
from tests.scheduler.parts import Plane, Recorder, a_placer, once
from tests.support.objects import FRESH, a_binding

EVICTED = {
    "clusters": [{"name": "b", "replicas": 2}],
    "gracefulEvictionTasks": [
        {
            "fromCluster": "a",
            "replicas": 2,
            "producer": "TaintManager",
            "reason": "TaintUntolerated",
            "creationTimestamp": "2026-01-01T00:00:00Z",
        }
    ],
}


async def place(plane, **options):
    await a_placer(plane.mirror, plane, **options).place(plane.binding())


async def placed(**options):
    plane = Plane(
        *(testing.cluster(name, labels={"name": name}) for name in "ab"), testing.binding(replicas=4, **options)
    )
    await place(plane)
    return plane


def said(plane):
    return [(each.by, each.need, history.route(each), each.cause) for each in history.of(plane.binding())]


async def test_a_first_placement_is_recorded_in_its_two_writes():
    plane = await placed()
    assert said(plane) == [("scheduler", "New", "no cluster -> a=2, b=2", "it is placed for the first time")]
    plane.restart()
    await place(plane)
    assert plane.writes == [("web", "spec"), ("web", "status")]


@pytest.mark.parametrize(
    ("change", "need", "after", "cause"),
    [
        ({"replicas": 6}, "ReplicasChanged", "a=3, b=3", "spec.replicas is 6, and it had 4"),
        (
            {"placement": {"clusterAffinity": {"exclude": ["a"]}}},
            "PlacementChanged",
            "b=4",
            "placement.clusterAffinity changed; a is excluded by name (ClusterAffinity)",
        ),
        (
            {"placement": {"clusterAffinity": {"clusterNames": ["z"]}}},
            "PlacementChanged",
            "no cluster",
            "placement.clusterAffinity changed; a is not in clusterNames (ClusterAffinity); "
            "b is not in clusterNames (ClusterAffinity)",
        ),
    ],
)
async def test_an_edit_is_named_by_its_field(change, need, after, cause):
    plane, events = await placed(), Recorder()
    plane.change("web", {"spec": change})
    plane.restart()
    plane.decider.rules -= {rules.HOLD} if after == "no cluster" else set()
    await place(plane, recorder=events)
    assert said(plane)[1:] == [("scheduler", need, f"a=2, b=2 -> {after}", cause)]
    assert events[0][2].endswith(f" Change: a=2, b=2 -> {after}, because {cause}.")


async def test_a_change_of_the_fleet_is_named_by_its_cluster():
    plane = await placed(strategy="Duplicated")
    plane.add(testing.cluster("c"))
    await place(plane)
    plane.add(testing.cluster("a", patch={"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}))
    await place(plane)
    assert [each[3] for each in said(plane)[1:]] == ["c now qualifies", "a is leaving the fleet"]


async def test_a_reschedule_is_named_by_its_time():
    plane = await placed()
    plane.add(testing.cluster("c"))
    plane.change("web", FRESH)
    await place(plane)
    assert said(plane)[-1][1::2] == ("Fresh", f"a reschedule was asked for at {FRESH['spec']['rescheduleTriggeredAt']}")


@pytest.mark.parametrize("has_history", [True, False], ids=["ours", "taken over"])
async def test_an_eviction_shows_as_another_controllers_everywhere(has_history, monkeypatch):
    plane, events = await placed(), Recorder()
    plane.change("web", {"spec": EVICTED} | ({} if has_history else {"metadata": {"annotations": {HISTORY: None}}}))
    monkeypatch.setattr(placer, "_log", log := structlog.testing.CapturingLogger())
    await place(plane, recorder=events)
    eviction = "TaintManager evicted it from a (TaintUntolerated)"
    cause = f"{eviction}; spec.replicas is 4, and it had 2"
    assert said(plane)[has_history:] == [
        ("other", "Evicted", "a=2, b=2 -> b=2", eviction),
        ("scheduler", "ReplicasChanged", "b=2 -> b=4", cause),
    ]
    assert history.of(plane.binding())[-2].at.year == 2026
    assert [(each.kwargs["change"], each.kwargs["cause"]) for each in log.calls] == [
        ("a=2, b=2 -> b=2", eviction),
        ("b=2 -> b=4", cause),
    ]
    assert events[0][2].endswith(
        f"Result: {{b:4}} Change: b=2 -> b=4, because {cause}. Before that, by another controller: a=2, b=2 -> b=2."
    )


async def test_a_conflict_records_the_change_once():
    plane = await placed()
    plane.change("web", {"spec": {"replicas": 6}})
    plane.before_write = once(lambda: plane.change("web", {"status": {"aggregatedStatus": []}}, watched=False))
    await place(plane)
    assert len(said(plane)) == 2


async def test_when_it_is_turned_off_the_next_change_removes_it_and_events_still_tell():
    plane, events = await placed(), Recorder()
    plane.change("web", {"spec": {"replicas": 6}})
    await place(plane, recorder=events, keeps_history=False)
    assert HISTORY not in plane.stored()["metadata"]["annotations"]
    assert "a=2, b=2 -> a=3, b=3" in events[0][2]


@pytest.mark.parametrize(
    ("state", "targets", "changes"),
    [("Moving", {"a": 4}, 2), ("Moving", {"a": 4, "b": 1}, 1), ("GivenUp", {"a": 4, "b": 1}, 2)],
    ids=["first step after a wait", "further step", "way back"],
)
def test_a_step_joins_only_the_earlier_steps_of_its_own_move(state, targets, changes):
    now = datetime.datetime.now(datetime.UTC)
    intent = Intent(cause="Drain", message="a is being drained", max_surge=1, deadline_seconds=600)
    move = Move(
        api_version="moorage/v1alpha1",
        state=state,
        intent=intent,
        since=now,
        origin={"a": 4},
        goal={"b": 4},
        targets=targets,
    )
    earlier = history.after(a_binding(), targets, history.Why("scheduler", "New", "earlier"), now)
    binding = a_binding(targets=targets, binding_annotations={MOVE: move.encode(), HISTORY: earlier})
    why = causes.of(Decision(binding, (), {"a": 3, "b": 2}), Need.MOVING, move, {})
    assert len(json.loads(history.after(binding, {"a": 3, "b": 2}, why, now))["changes"]) == changes


@pytest.mark.parametrize(
    ("producer", "by"), [("TaintManager", [history.OTHER, "scheduler"]), (history.OUR_PRODUCER, ["scheduler"])]
)
async def test_our_own_eviction_is_not_blamed_on_another_controller(producer, by):
    task = EVICTED["gracefulEvictionTasks"][0] | {"producer": producer}
    plane = await placed(patch={"spec": EVICTED | {"gracefulEvictionTasks": [task]}})
    assert [each[0] for each in said(plane)] == by
