"""Expected starts are worked out beside the views, while the control plane goes on changing."""

import asyncio

import pytest

from moorage import clock
from moorage.decision import forecast
from moorage.decision.mirror import Mirror
from moorage.status.forecaster import WORK_SECONDS, Forecaster
from tests.sharing.objects import cluster, config, queue, workload
from tests.support.objects import a_decider, decoded


@pytest.fixture
def mirror(monkeypatch):
    """Three clusters are full, and three jobs wait. Every step of a forecast counts as a long one."""
    monkeypatch.setattr(clock, "STRETCH_SECONDS", -1)
    mirror = Mirror(a_decider(config=config(queue("red")), clock=clock.Stopped(1_800_000_000)))
    for name in "abc":
        mirror.set_cluster(name, decoded(cluster(name)))
        for each in (workload(name, 8, team="red", on=name), workload(f"after-{name}", 8, team="red")):
            mirror.set_binding((binding := decoded(each)).key, binding)
    return mirror


async def test_a_view_does_not_wait_for_a_long_forecast_and_is_told_when_it_is_there(mirror):
    forecaster = Forecaster(mirror.decider, (made := asyncio.Event()).set)
    assert await forecaster.latest(0) == {}
    await made.wait()
    assert sorted(key.name for key in await forecaster.latest(0)) == ["after-a-job", "after-b-job", "after-c-job"]


async def test_changes_meanwhile_do_not_reach_a_forecast(mirror):
    wanted = forecast.starts(mirror.decider, WORK_SECONDS)
    forecaster = Forecaster(mirror.decider, (made := asyncio.Event()).set)
    await forecaster.latest(0)
    for key in list(mirror.decider.bindings.stored):
        mirror.set_binding(key, None)
        mirror.set_cluster(key.name[-5], None)
        await asyncio.sleep(0)
    assert not made.is_set()
    await made.wait()
    assert await forecaster.latest(0) == wanted


async def test_a_forecast_is_made_again_for_a_binding_that_it_has_not_seen(mirror):
    made = []
    forecaster = Forecaster(mirror.decider, lambda: made.append(True))
    assert (len(await forecaster.latest(None)), len(await forecaster.latest(None)), len(made)) == (3, 3, 1)
    mirror.set_binding((late := decoded(workload("late", 1, team="red"))).key, late)
    assert late.key in await forecaster.latest(None)
