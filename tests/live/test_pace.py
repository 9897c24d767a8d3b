"""The scheduler with no limit given, behind a proxy that makes the API server far or busy."""

import math

import pytest

from moorage.testing import cluster
from tests.live.test_drills import backlog, web
from tests.support.plane import eventually
from tests.support.scheduling import BINDING_WRITES, all_settle, start


def pace(scheduler):
    return scheduler.metric("moorage_write_pace")


def test_a_far_server_gets_more_writes_in_flight_and_a_busy_one_fewer_under_the_same_lease(plane, proxy):
    plane.create(cluster("a", allocatable={"cpu": 1000, "pods": 1000}), *(web(f"app{at}", 1) for at in range(300)))
    proxy.delay(0.2)
    scheduler = start(plane, proxy=proxy, elect=True)
    eventually(lambda: pace(scheduler) >= 6, 90)

    with proxy.refuse(429, "TooManyRequests", retry_after=1, **BINDING_WRITES):
        eventually(lambda: pace(scheduler) <= 2, 60)
    proxy.clear()

    all_settle(plane, 120)
    assert scheduler.metric("leader_election_master_status") == 1
    assert scheduler.log().count("Leading") == 1


@pytest.mark.parametrize("where", ["flag", "file"])
def test_a_limit_that_is_given_is_kept_even_if_it_is_the_usual_one(plane, tmp_path, where):
    (file := tmp_path / "config.yaml").write_text(
        "{apiVersion: moorage/v1alpha1, kind: SchedulerConfiguration, clientConnection: {qps: 40}}"
    )
    plane.create(*backlog(1))
    scheduler = start(plane, "--kube-api-qps=40" if where == "flag" else f"--config={file}")
    all_settle(plane)

    assert math.isnan(pace(scheduler))
