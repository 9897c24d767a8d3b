"""Leader election on a real API server: never two leaders, and no write from one in doubt."""

import asyncio
import contextlib
import re
import socket
import sys
import time
from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry

from moorage.kube.errors import NotLeader
from moorage.kube.lease import Elector, Timing
from tests.support.kube import CONFIG_MAPS, client_for, config_map, encoded, running
from tests.support.plane import soon

LEASE = "/apis/coordination.k8s.io/v1/namespaces/karmada-system/leases/lock"
BRISK = Timing(2, 1, 0.1)
PATIENT = Timing(60, 30, 0.1)  # nothing expires within a test


@contextlib.asynccontextmanager
async def candidate(server, timing):
    """Acquires and holds in the background. `ended` gets the reason when leadership is lost."""
    registry = CollectorRegistry()
    async with client_for(server.kubeconfig(), registry) as client:
        elector = Elector(client, "karmada-system", "lock", timing)
        ended = asyncio.get_running_loop().create_future()

        async def campaign():
            try:
                await elector.acquire()
                await elector.hold()
                ended.set_result("released")
            except NotLeader as loss:
                ended.set_result(str(loss))

        async with running(campaign()):
            yield SimpleNamespace(
                elector=elector,
                writer=client.with_fence(elector.fence),
                ended=ended,
                leads=lambda: elector.leading,
                gauge=lambda: registry.get_sample_value("leader_election_master_status", {"name": ""}),
            )


def lease(**spec):
    metadata = {"namespace": "karmada-system", "name": "lock", "annotations": {"note": "kept"}}
    return {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}


async def renewed(plane, times=2):
    for _ in range(times):
        before = plane.get(LEASE)["spec"]["renewTime"]
        await soon(lambda before=before: plane.get(LEASE)["spec"]["renewTime"] != before)


async def test_one_of_several_candidates_leads_and_a_release_hands_over_at_once(plane):
    async with candidate(plane, PATIENT) as one, candidate(plane, PATIENT) as other:
        await soon(lambda: one.leads() or other.leads())
        leader, standby = (one, other) if one.leads() else (other, one)
        await renewed(plane)
        assert (leader.gauge(), standby.gauge()) == (1, 0)
        with pytest.raises(NotLeader):
            await standby.writer.create(CONFIG_MAPS, encoded(config_map("a")))

        await leader.elector.release()

        await soon(standby.leads)
        assert (await leader.ended, leader.gauge()) == ("released", 0)
        spec = plane.get(LEASE)["spec"]
    assert (spec["holderIdentity"], spec["leaseTransitions"]) == (standby.elector.identity, 1)
    assert re.fullmatch(rf"{re.escape(socket.gethostname())}_[-0-9a-f]{{36}}", spec["holderIdentity"])


async def test_a_standby_that_withdraws_leaves_the_lease_alone(plane):
    before = plane.create(lease(holderIdentity="rival", leaseDurationSeconds=60))
    async with candidate(plane, PATIENT) as standby:
        await standby.elector.release()
        assert "withdrawn" in await standby.ended
    assert plane.get(LEASE) == before


@pytest.mark.parametrize("renew_time", ["2001-01-01T00:00:00.000000Z", "2201-01-01T00:00:00.000000Z"])
async def test_a_dead_rival_is_waited_out_by_its_own_duration_whatever_its_clock_said(plane, renew_time):
    plane.create(lease(holderIdentity="rival", leaseDurationSeconds=1, renewTime=renew_time, leaseTransitions=4))
    began = time.monotonic()
    async with candidate(plane, PATIENT) as ours:
        await soon(ours.leads)
    assert time.monotonic() - began >= 1
    stored = plane.get(LEASE)
    assert (stored["spec"]["leaseTransitions"], stored["spec"]["leaseDurationSeconds"]) == (5, 60)
    assert stored["metadata"]["annotations"] == {"note": "kept"}


async def test_a_jumping_wall_clock_changes_nothing(plane, monkeypatch):
    real = time.time
    async with candidate(plane, PATIENT) as leader:
        await soon(leader.leads)
        async with candidate(plane, PATIENT) as standby:
            for jump in (86400, -86400):
                monkeypatch.setattr(time, "time", lambda jump=jump: real() + jump)
                await renewed(plane, 3)
                assert (leader.leads(), standby.leads()) == (True, False)


async def test_a_partitioned_leader_stops_before_a_standby_starts(plane, proxy):
    async with candidate(proxy, BRISK) as leader:
        await soon(leader.leads)
        async with candidate(plane, BRISK) as standby:
            proxy.partition()
            assert re.match("the Lease was not renewed within 1s: no answer", await leader.ended)
            assert not standby.leads()
            await soon(standby.leads)
            proxy.clear()
            with pytest.raises(NotLeader):
                await leader.writer.create(CONFIG_MAPS, encoded(config_map("a")))


async def test_a_write_begun_before_the_loop_was_blocked_past_the_deadline_is_not_sent(plane):
    async with candidate(plane, BRISK) as leader:
        await soon(leader.leads)
        write = asyncio.create_task(leader.writer.create(CONFIG_MAPS, encoded(config_map("a"))))
        # Runs straight after the write's first step, so before its bytes can leave.
        asyncio.get_running_loop().call_soon(time.sleep, 1.1)
        with pytest.raises(NotLeader):
            await write
        assert "not renewed" in await leader.ended
    assert plane.list(CONFIG_MAPS) == []


WRITER = """
import asyncio, sys
from prometheus_client import CollectorRegistry
from moorage.kube import client, credentials, lease

async def main():
    async with client.connect(await credentials.Credentials.load(sys.argv[1]), CollectorRegistry(), qps=20) as api:
        elector = lease.Elector(api, "karmada-system", "lock", lease.Timing(2, 1, 0.1))
        await elector.acquire()
        holding = asyncio.create_task(elector.hold())
        writer = api.with_fence(elector.fence)
        await asyncio.gather(*(writer.patch(sys.argv[2], b"{}") for _ in range(1000)))

asyncio.run(main())
"""


async def test_a_frozen_leader_with_a_backlog_writes_nothing_when_it_wakes(plane, proxy):
    plane.create(config_map("a"))
    leader = plane.spawn(sys.executable, "-c", WRITER, proxy.kubeconfig(), f"{CONFIG_MAPS}/a")
    await soon(lambda: len(proxy.seen(method="PATCH")) > 12, timeout=60)
    leader.freeze()
    async with candidate(plane, BRISK) as standby:
        await soon(standby.leads)
        before = len(proxy.seen(method="PATCH"))
        leader.thaw()
        await soon(lambda: leader.poll() is not None)
    assert "NotLeader" in leader.log()
    # One write may have been between its check and its socket, which is why writes also carry a resourceVersion.
    assert len(proxy.seen(method="PATCH")) - before <= 1


@pytest.mark.parametrize("fault", ["hung", "reply lost", "refused", "edited", "deleted"])
async def test_a_leader_rides_out_one_bad_renewal(plane, proxy, fault):
    async with candidate(proxy, Timing(4, 3, 0.1) if fault == "hung" else PATIENT) as leader:
        await soon(leader.leads)
        if fault == "edited":
            plane.patch(LEASE, {"metadata": {"labels": {"edited": "yes"}}})
        elif fault == "deleted":
            plane.delete(LEASE)
            await soon(lambda: plane.get(LEASE))
        else:
            add = {"hung": proxy.hold, "reply lost": proxy.lose_reply, "refused": lambda **m: proxy.refuse(500, **m)}
            rule = add[fault](method="PUT", times=1)
            await soon(lambda: rule.hits)
        await renewed(plane)
        assert leader.leads()
        assert ("labels" in plane.get(LEASE)["metadata"]) == (fault == "edited")


async def test_a_leader_whose_lease_was_taken_learns_it_at_its_next_renewal(plane):
    async with candidate(plane, PATIENT) as leader:
        await soon(leader.leads)
        plane.patch(LEASE, {"spec": {"holderIdentity": "rival"}})
        assert await asyncio.wait_for(leader.ended, 10) == "the Lease was taken by rival"
        assert not leader.leads()
        await leader.elector.release()
    assert plane.get(LEASE)["spec"]["holderIdentity"] == "rival"


async def test_a_standby_does_not_take_a_lease_that_was_deleted_under_its_holder(plane, proxy):
    plane.create(lease(holderIdentity="rival", leaseDurationSeconds=60))
    async with candidate(proxy, PATIENT) as standby:
        await soon(lambda: len(proxy.requests) >= 2)
        plane.delete(LEASE)
        await soon(lambda: len(proxy.seen(when=lambda seen: seen.status == 404)) >= 3)
        assert not standby.leads()


async def test_a_standby_does_not_take_a_lease_that_a_restore_shows_as_free(plane, proxy):
    plane.create(lease(holderIdentity="rival", leaseDurationSeconds=60, leaseTransitions=3))
    async with candidate(proxy, PATIENT) as standby:
        await soon(lambda: len(proxy.requests) >= 2)
        plane.patch(LEASE, {"spec": {"holderIdentity": "", "leaseTransitions": 2}})
        reads = len(proxy.requests)
        await soon(lambda: len(proxy.requests) >= reads + 3)
        assert not standby.leads()


async def test_a_candidate_outlasts_refusals_and_a_lost_reply_to_its_claim(proxy):
    proxy.refuse(403, "Forbidden", times=2)
    proxy.lose_reply(method="POST", times=1)
    async with candidate(proxy, PATIENT) as ours:
        await soon(ours.leads)


async def test_a_release_that_gets_no_answer_gives_up(proxy):
    async with candidate(proxy, PATIENT) as leader:
        await soon(leader.leads)
        proxy.partition()
        await leader.elector.release(timeout=0.2)
        assert not leader.leads()


async def test_leadership_passes_to_and_from_a_client_go_program(plane):
    def holder():
        return plane.get(LEASE)["spec"]["holderIdentity"]

    async with candidate(plane, Timing(3, 2, 0.1)) as first:
        await soon(first.leads)
        rival = plane.spawn(
            *("kube-scheduler", f"--kubeconfig={plane.kubeconfig()}", "--secure-port=0", "-v=4"),
            *("--leader-elect-resource-namespace=karmada-system", "--leader-elect-resource-name=lock"),
            *("--leader-elect-lease-duration=3s", "--leader-elect-renew-deadline=2s"),
            "--leader-elect-retry-period=200ms",
        )
        await soon(lambda: first.elector.identity in rival.log(), timeout=60)
        await asyncio.sleep(3.5)
        assert (first.leads(), holder()) == (True, first.elector.identity)
        await first.elector.release()
        await soon(holder)
    async with candidate(plane, Timing(3, 2, 0.1)) as second:
        await asyncio.sleep(3.5)
        assert not second.leads()
        rival.end()
        await soon(second.leads)
