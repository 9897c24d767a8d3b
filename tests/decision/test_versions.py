"""What differs between versions of Karmada. tests/recorded has the outcomes of the real ones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage import testing
from moorage.api import versions
from moorage.state import division
from moorage.testing import binding, cluster
from tests.scheduler.parts import Plane, until
from tests.support.objects import models, spread, weights

SETS = "MultiplePodTemplatesScheduling"


def decide(version, wanted, *clusters, flags=()):
    with testing.Scheduler(clusters, flags=["--preset=karmada", f"--karmada-version={version}", *flags]) as scheduler:
        return scheduler.decide(wanted)


def with_components(strategy="Aggregated", **replicas):
    needs = {"resourceRequest": {"cpu": "1"}}
    components = [{"name": name, "replicas": n, "replicaRequirements": needs} for name, n in replicas.items()]
    patch = {"spec": {"components": components, "placement": spread(cluster=(1, 1))}}
    return binding(replicas=0, strategy=strategy, patch=patch)


@pytest.mark.parametrize("text", ["1.17", "v1.17", "v1.17.5", "1.17.0-rc.0", " 1.17 "])
def test_a_version_may_be_written_as_karmadactl_prints_it(text):
    assert versions.parse(text) == (1, 17)


@pytest.mark.parametrize(
    ("text", "words"), [("1.14.9", "too old"), ("1.2", "too old"), ("17", "such as"), ("", "such as")]
)
def test_an_old_or_unreadable_version_is_refused(text, words):
    with pytest.raises(testing.ConfigurationError, match=f"karmada-version.*{words}"):
        decide(text, binding())


@pytest.mark.parametrize(("version", "targets"), [("1.15", {"a": 0, "b": 0}), ("1.16", {})])
async def test_a_takeover_of_a_duplicated_workload_that_is_scaled_to_zero(version, targets):
    idle = binding(replicas=0, requests={"cpu": 1}, strategy="Duplicated", targets={"a": 0, "b": 0})
    plane = Plane(cluster("a"), cluster("b"), idle, karmada=version)
    async with plane.scheduling():
        await until(lambda: plane.binding().observed_generation == plane.binding().generation)
    assert plane.binding().targets == targets


async def test_on_1_15_a_divided_workload_without_replicas_follows_the_fleet():
    plane = Plane(cluster("a"), binding(replicas=0, requests={"cpu": 1}), karmada="1.15")
    async with plane.scheduling():
        await until(plane.reason)
        plane.add(cluster("b"))
        await until(lambda: plane.binding().targets == {"a": 0, "b": 0})


@pytest.mark.parametrize(("version", "targets"), [("1.15", {"a": 3, "b": 1}), ("1.16", {"a": 2, "b": 1, "c": 1})])
def test_the_method_of_division(version, targets):
    wanted = binding(replicas=4, strategy="StaticWeight", patch={"spec": {"placement": weights(a=20, b=9, c=8)}})
    assert decide(version, wanted, *map(cluster, "abc")).targets == targets


@given(st.integers(0, 2**31 - 1), st.lists(st.integers(0, 2**31 - 1), min_size=1, max_size=9).filter(any))
def test_the_old_division_gives_each_its_exact_share_rounded_down_or_one_more(replicas, given_weights):
    shares = division.by_floors(replicas, np.array(given_weights), np.zeros(len(given_weights), np.int64))
    assert sum(shares.values()) == replicas
    for at, weight in enumerate(given_weights):
        assert shares.get(at, 0) - weight * replicas // sum(given_weights) in ((0, 1) if weight else (0,))


@pytest.mark.parametrize(("version", "targets"), [("1.16", {"a": 3, "gone": 1}), ("1.17", {"a": 4})])
def test_a_scale_down_and_a_target_that_is_no_longer_selected(version, targets):
    assert decide(version, binding(replicas=4, targets={"a": 6, "gone": 2}), cluster("a")).targets == targets


@pytest.mark.parametrize(("version", "reason"), [("1.17", "NoClusterFit"), ("1.18", "Success")])
def test_a_zone_selector_that_lists_one_of_two_zones(version, reason):
    selector = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["east"]}]}
    wanted = binding(patch={"spec": {"placement": {"clusterAffinity": {"fieldSelector": selector}}}})
    assert decide(version, wanted, cluster("a", patch={"spec": {"zones": ["east", "west"]}})).reason == reason


@pytest.mark.parametrize(("version", "reason"), [("1.17", "Success"), ("1.18", "Unschedulable")])
@pytest.mark.parametrize(("replicas", "requests"), [(1, {"nvidia.com/gpu": 1}), (200, {"cpu": "1m"})])
def test_resource_models_that_lack_a_resource_or_have_few_nodes(version, reason, replicas, requests):
    member = cluster("a", allocatable={"cpu": 8, "pods": 500, "nvidia.com/gpu": 1}, patch=models((1, 8, "8Gi")))
    assert decide(version, binding(replicas=replicas, requests=requests), member).reason == reason


@pytest.mark.parametrize(("version", "reason"), [("1.17", "Success"), ("1.18", "SchedulerError")])
def test_one_component_that_does_not_fit(version, reason):
    small = cluster("a", allocatable={"cpu": 2})
    assert decide(version, with_components(worker=3), small, flags=[f"--feature-gates={SETS}=true"]).reason == reason


def listed(plane):
    return plane.stored()["spec"]["clusters"][0].get("components")


@pytest.mark.parametrize("strategy", ["Aggregated", "Duplicated"])
async def test_on_1_19_targets_list_the_components_and_keep_up_with_them(strategy):
    plane = Plane(cluster("a"), with_components(strategy, lead=1, worker=2), karmada="1.19", on=[SETS])
    async with plane.scheduling():
        await until(plane.reason)
        assert listed(plane) == [{"name": "lead", "replicas": 1}, {"name": "worker", "replicas": 2}]
        plane.change("web", {"spec": with_components(strategy, lead=1, worker=0)["spec"]})
        await until(lambda: listed(plane)[1] == {"name": "worker", "replicas": 0})
        await until(lambda: plane.binding().observed_generation == 4)
        plane.change("web", {"spec": with_components(strategy, lead=1)["spec"]})
        await until(lambda: listed(plane) is None and plane.binding().observed_generation == 6)
    assert (plane.binding().targets, len(plane.writes)) == ({"a": 0}, 6)


async def test_before_1_19_targets_list_no_components():
    plane = Plane(cluster("a"), with_components(lead=1, worker=2), on=[SETS])
    async with plane.scheduling():
        await until(plane.reason)
    assert listed(plane) is None


def test_on_1_16_a_scale_down_leaves_nothing_on_a_cluster_that_is_being_deleted():
    leaving = cluster("b", patch={"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})
    assert decide("1.16", binding(replicas=4, targets={"a": 6, "b": 2}), cluster("a"), leaving).targets == {"a": 4}
