"""Nothing that a hook can reach lets it change what another decision sees."""

import contextlib
from collections.abc import Mapping

import numpy as np
import pytest

import moorage
from moorage import testing
from tests.support.objects import models

SELECTOR = {"matchLabels": {"env": "prod"}, "matchExpressions": [{"key": "env", "operator": "Exists"}]}
CLAIM = {"nodeSelector": {"disk": "ssd"}, "tolerations": [{"key": "k"}], "hardNodeAffinity": {"nodeSelectorTerms": []}}
PLACEMENT = {
    "clusterAffinities": [{"affinityName": "first", "labelSelector": SELECTOR}],
    "clusterTolerations": [{"key": "k", "operator": "Exists"}],
    "spreadConstraints": [{"spreadByField": "region", "minGroups": 1, "maxGroups": 2}],
}


def reachable(value, path, seen):
    """Every object behind public attributes and items, by its path."""
    if id(value) in seen or isinstance(value, str | bytes | int | float | None) or callable(value):
        return
    seen[id(value)] = value
    yield path, value
    if isinstance(value, Mapping | list | tuple | moorage.Fleet):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from reachable(item, f"{path}[{key}]", seen)
    if type(value).__module__.startswith("moorage") and not isinstance(value, moorage.Strategy):
        for name in dir(value):
            if not name.startswith("_"):
                yield from reachable(getattr(value, name), f"{path}.{name}", seen)


def can_be_changed(value):
    if isinstance(value, np.ndarray):
        return value.flags.writeable
    if isinstance(value, dict | list | set):
        with contextlib.suppress(TypeError):
            (value.extend if isinstance(value, list) else value.update)(())
            return True
    return False


def test_whatever_two_reads_share_refuses_changes():
    class Walks(moorage.Plugin):
        def __init__(self, handle):
            self.handle, self.walks = handle, []

        def select(self, cycle, candidates):
            fleet = cycle.fleet
            for _ in range(2):
                indexes = [
                    fleet.by_label("env"),
                    fleet.by_field("region"),
                    fleet.matching(cycle.term),
                    fleet.assumed("a"),
                ]
                given = [cycle, candidates, candidates[:1], list(self.handle.bindings), fleet.capacity.left("cpu")]
                self.walks.append(dict(reachable([*given, *indexes], "", {})))
            return moorage.SKIP

    def workload(name):
        patch = {"spec": {"replicaRequirements": {"nodeClaim": CLAIM}}}
        return testing.binding(
            name, requests={"cpu": 1}, placement=PLACEMENT, binding_annotations={"k": "v"}, patch=patch
        )

    facts = {"labels": {"env": "prod"}, "annotations": {"k": "v"}, "taints": ["k"], "patch": models((2, 4, "8Gi"))}
    fleet = [testing.cluster("a", region="r", **facts), testing.namespace(annotations={"k": "v"})]
    fleet += [testing.workload(workload(name), labels={"k": "v"}) for name in ("one", "two")]
    with testing.Scheduler(
        fleet, plugins=[Walks], flags=["--feature-gates=SchedulingOvercommitProtection=true"]
    ) as run:
        assert [run.place(workload(name)).reason for name in ("one", "two")] == ["Success"] * 2
        first, second = run.plugin("Walks").walks[-2:]
    shared = {id(value) for value in second.values()}
    assert len(first) > 50
    assert [path for path, value in first.items() if id(value) in shared and can_be_changed(value)] == []


@pytest.mark.parametrize(
    "change",
    [
        lambda cycle, cluster: cluster.labels.pop("env"),
        lambda cycle, cluster: cycle.binding.targets.clear(),
        lambda cycle, cluster: setattr(cycle, "feasible", ~cycle.feasible),
        lambda cycle, cluster: setattr(cycle, "held", cycle.free),
        lambda cycle, cluster: setattr(cycle.fleet, "names", ()),
        lambda cycle, cluster: setattr(cluster.summary.allocatable["cpu"], "nanos", 0),
    ],
)
def test_a_change_is_a_fault_of_that_decision_alone(change):
    class Changes(moorage.Plugin):
        def filter(self, cycle, cluster):
            if cycle.binding.resource.name == "web":
                change(cycle, cluster)

    options = {"strategy": "Duplicated", "placement": {"clusterAffinity": {"labelSelector": SELECTOR}}}
    with testing.Scheduler([testing.cluster("a", labels={"env": "prod"})], plugins=[Changes]) as scheduler:
        assert scheduler.place(testing.binding(targets={"a": 1}, **options)).reason == "SchedulerError"
        assert scheduler.place(testing.binding("other", **options)).targets == {"a": 1}
