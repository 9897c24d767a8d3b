"""One pass, through the real commit and the guarded writer, while others write too."""

import pytest

import moorage
from moorage.decision.commit import Superseded
from moorage.kube.errors import ApiError, TransportError
from moorage.testing import binding, cluster
from tests.descheduler.karmada import placed, report
from tests.scheduler.parts import Plane, a_placer, once


def a_plane(*plugins):
    web = binding(replicas=8, requests={"cpu": 1})
    return Plane(cluster("a", allocatable={"cpu": 10}), web, plugins=plugins, on=["SchedulingOvercommitProtection"])


def place(plane):
    return a_placer(plane.mirror, plane).place(plane.binding())


def raising(error):
    def action():
        raise error

    return action


async def test_a_placement_is_the_spec_and_then_the_status_of_its_generation():
    plane = a_plane()
    await place(plane)
    assert plane.writes == [("web", "spec"), ("web", "status")]
    assert (plane.binding().targets, plane.binding().generation, plane.binding().observed_generation) == (
        {"a": 8},
        2,
        2,
    )


@pytest.mark.parametrize(
    "change",
    [
        {"spec": {"replicas": 3}},
        {"spec": {"clusters": [{"name": "b", "replicas": 8}]}},
        {"metadata": {"uid": "another"}},
        {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}},
        {"metadata": {"labels": None}},
    ],
    ids=["scaled", "placed by another", "made again", "deleted", "unclaimed"],
)
async def test_a_change_that_the_watch_has_not_brought_yet_stops_the_write_and_frees_the_claim(change):
    plane = a_plane()
    plane.before_write = once(lambda: plane.change("web", change, watched=False))
    with pytest.raises(Superseded):
        await place(plane)
    assert (plane.writes, len(plane.decider.ledger)) == ([], 0)


async def test_a_condition_that_another_controller_adds_meanwhile_survives():
    plane = a_plane()
    theirs = {"status": {"conditions": [{"type": "FullyApplied", "status": "True"}]}}
    plane.after_write = once(lambda: plane.change("web", theirs, watched=False))
    await place(plane)
    assert plane.reason() == "Success"
    assert b"FullyApplied" in plane.binding().verbatim.conditions


async def test_a_scaling_between_the_two_writes_is_not_reported_as_seen():
    plane = a_plane()
    plane.after_write = once(lambda: plane.change("web", {"spec": {"replicas": 9}}, watched=False))
    await place(plane)
    assert (plane.binding().generation, plane.binding().observed_generation) == (3, 2)


async def test_a_write_whose_reply_is_lost_is_read_back_and_keeps_its_claim():
    plane = a_plane()
    plane.after_write = once(raising(TransportError("reset", maybe_applied=True)))
    assert not (await place(plane)).retry
    assert (plane.writes, len(plane.decider.ledger)) == ([("web", "spec"), ("web", "status")], 1)


class Steps(moorage.Plugin):
    def __init__(self):
        self.seen = []

    def reserve(self, cycle, targets):
        self.seen.append("reserve")

    def unreserve(self, cycle, targets):
        self.seen.append("unreserve")

    async def pre_bind(self, cycle, targets):
        self.seen.append("pre_bind")

    def post_bind(self, cycle, targets):
        self.seen.append("post_bind")


@pytest.mark.parametrize(
    ("refusal", "reason", "last_step", "claims"),
    [
        (None, "Success", "post_bind", 1),
        (ApiError(403, "QuotaExceeded", "over"), "QuotaExceeded", "unreserve", 0),
        (ApiError(403, "Forbidden", "FederatedResourceQuota(a/b) exceeded for cpu"), "QuotaExceeded", "unreserve", 0),
        (ApiError(422, "Invalid", "no"), "SchedulerError", "unreserve", 0),
    ],
)
async def test_a_refused_write_undoes_the_reservation_and_the_claim(refusal, reason, last_step, claims):
    plane = a_plane(Steps)
    if refusal:
        plane.before_write = once(raising(refusal))
    await place(plane)
    assert plane.decider.profiles["default-scheduler"].plugins["Steps"].seen == ["reserve", "pre_bind", last_step]
    assert (plane.reason(), len(plane.decider.ledger)) == (reason, claims)
    assert plane.decider.bindings.get(plane.binding().key).targets == plane.binding().targets


async def test_a_step_of_a_move_is_not_written_once_the_reports_behind_it_have_changed():
    plane = Plane(cluster("a"), cluster("b"), placed(targets={"a": 4}, strategy="StaticWeight"))
    plane.change("web", {"spec": {"placement": {"clusterAffinity": {"clusterNames": ["b"]}}}})
    await place(plane)
    plane.change("web", {"status": {"aggregatedStatus": [report("a", 4), report("b", 1)]}})
    crashed = {"status": {"aggregatedStatus": [report("a", 4), report("b", 1, ready=0)]}}
    plane.before_write = once(lambda: plane.change("web", crashed, watched=False))
    with pytest.raises(Superseded):
        await place(plane)
    assert plane.binding().targets == {"a": 4, "b": 1}
