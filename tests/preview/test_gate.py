"""Judging a change, not the fleet: regressions, violations, and the chart's values."""

import json
import sys
from pathlib import Path

import pytest

import moorage as api
from tests.preview.objects import (
    AGGREGATED,
    DUPLICATED,
    binding,
    cluster,
    container,
    deployment,
    policy,
    stored,
    waiting,
)

A = stored(cluster("a", used=4))
PACKED = policy("web", placement={"replicaScheduling": AGGREGATED})
WEB = stored(binding("web", scheduling=AGGREGATED, on={"a": 4}))
QUEUED = waiting(binding("queued", 80, AGGREGATED))
STUCK = waiting(binding("web", 80, AGGREGATED, on={"a": 4}))
NOWHERE = policy("web", placement={"replicaScheduling": AGGREGATED, "clusterAffinity": {"exclude": ["a"]}})
EVERYWHERE = stored(binding("dns", 4, DUPLICATED, on={"a": 4}))


@pytest.mark.parametrize(
    ("objects", "unplaced", "overloaded"),
    [
        ([A, QUEUED, PACKED, deployment("web")], [], []),
        ([A, stored(binding("undecided", 80))], [], []),
        ([A, STUCK, PACKED, deployment("web", replicas=90)], [], []),
        ([A, QUEUED, PACKED, deployment("web", replicas=7)], ["web"], []),
        ([A, WEB, PACKED, deployment("web", replicas=11)], ["web"], []),
        ([A, binding("written", 80)], ["written"], []),
        ([A, WEB, NOWHERE], ["web"], []),
        ([A, STUCK, NOWHERE, "--preset=karmada"], ["web"], []),
        ([A, waiting(binding("web", 0, AGGREGATED, on={"a": 0})), NOWHERE, "--preset=karmada"], ["web"], []),
        ([A, WEB, "--drain=a"], ["web"], []),
        ([A, WEB, PACKED, deployment("web", containers=[container(cpu=3)])], ["web"], ["a"]),
        ([A, EVERYWHERE, cluster("new", cpu=2)], [], ["new"]),
        ([A, EVERYWHERE, stored(cluster("joined", cpu=2))], [], []),
        ([A, WEB, cluster("a", cpu=3, used=4)], [], ["a"]),
        ([stored(cluster("a", used=12)), WEB, PACKED, deployment("web", replicas=3)], [], []),
        ([A, policy("web"), deployment("web", replicas=7), "--rebalance"], [], ["a"]),
    ],
)
def test_a_regression_is_what_is_worse_than_in_the_stored_state(summary, objects, unplaced, overloaded):
    result = summary(*objects, "--fail-on=regressions")
    assert result.regressions == {
        "unplaced": [f"shop/{each}-deployment" for each in unplaced],
        "overloaded": overloaded,
        "overLimit": [],
    }
    assert result.failedOn == (["regressions"] if unplaced or overloaded else [])


def test_a_broken_plugin_excuses_nothing(summary):
    class Broken(api.Plugin):
        def filter(self, cycle, cluster):
            raise RuntimeError("no")

    assert summary(A, EVERYWHERE, Broken, "--fail-on=regressions").failedOn == ["regressions"]


def violations(summary, *objects):
    result = summary(*objects, "--fail-on=violations")
    assert result.failedOn == (["violations"] if result.violations else [])
    return [(each["binding"], each["cluster"], each["filter"]) for each in result.violations]


def test_a_violation_is_a_cluster_that_the_filters_would_now_refuse(summary):
    tainted = cluster("a", taints=[{"key": "old", "effect": "NoSchedule"}])
    gold = binding("gold", on={"b": 4}, clusterAffinity={"labelSelector": {"matchLabels": {"tier": "gold"}}})
    tolerant = binding("tolerant", on={"a": 4}, clusterTolerations=[{"operator": "Exists"}])
    assert violations(summary, tainted, cluster("b"), WEB, gold, tolerant) == [
        ("shop/gold-deployment", "b", "ClusterAffinity"),
        ("shop/web-deployment", "a", "TaintToleration"),
    ]
    assert violations(summary, tainted, cluster("b"), WEB, "--drain=a") == []


def test_neither_a_full_cluster_nor_a_later_affinity_term_is_a_violation(summary):
    terms = [{"affinityName": name, "clusterNames": [name]} for name in "ab"]
    second = binding("second", on={"b": 4}, clusterAffinities=terms)
    second["status"]["schedulerObservingAffinityName"] = "b"
    assert (
        violations(summary, cluster("a", used=10), cluster("b", used=10), EVERYWHERE, second, "--plugins=*,CapacityFit")
        == []
    )


def values(name="values.yaml", **content):
    Path(name).write_text(json.dumps(content, indent=1))
    return f"--values={name}"


TAINTED = (cluster("a", taints=[{"key": "old", "effect": "NoSchedule"}]), binding("web"))
WITHOUT_TAINTS = {"profiles": [{"plugins": {"filter": {"disabled": [{"name": "TaintToleration"}]}}}]}


@pytest.mark.parametrize(
    "scheduler",
    [
        {"plugins": "*, -TaintToleration"},
        {"disablePlugins": ["TaintToleration"], "replicaCount": 2},
        {"config": WITHOUT_TAINTS},
        {"extraArgs": ["--v=4", "--disable-plugins", "TaintToleration"]},
    ],
)
def test_the_values_decide_in_plan_and_explain(moorage, scheduler):
    for command in (["plan"], ["explain", "web"]):
        assert [moorage(*command, *TAINTED, *flags).status for flags in ([], [values(scheduler=scheduler)])] == [1, 0]


def test_later_values_win_over_earlier_ones_and_flags_over_both(moorage):
    base = values("base.yaml", scheduler={"plugins": ["*", "StayPut"], "schedulerName": "ours"})
    later = values("later.yaml", scheduler={"plugins": ["*", "PartialPlacement"]})

    def enabled(*flags):
        report = json.loads(moorage("plugins", "-o=json", *flags).out)
        return *report["profiles"], *(
            each["name"] for each in report["plugins"] if each["enabled"] and not each["onByDefault"]
        )

    assert enabled(base) == ("ours", "StayPut")
    assert enabled(base, later) == ("ours", "PartialPlacement")
    assert enabled(base, later, "--plugins=*,CapacityFit", "--scheduler-name=x") == ("x", "CapacityFit")


def test_a_flag_adds_gates_to_those_of_the_values(placed):
    objects = (
        cluster("a"),
        binding("one", 6),
        binding("two", 6),
        values(scheduler={"featureGates": {"SchedulingOvercommitProtection": True}}),
    )
    assert placed(*objects, "--feature-gates=Failover=true")["two"] == {}
    assert placed(*objects, "--feature-gates=SchedulingOvercommitProtection=false")["two"] == {"a": 6}


INLINE = """
import pathlib, moorage
pathlib.Path("ran").touch()

class AvoidA(moorage.Plugin):
    def filter(self, cycle, cluster):
        return "cluster(s) were a" if cluster.name == "a" else None
"""


def test_source_in_the_values_runs_only_when_that_is_asked(moorage, placed, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    sources = [{"name": "ours", "files": {"avoid_a.py": INLINE}}]
    given = (cluster("a"), cluster("b"), binding("web", 2))
    given += (values(scheduler={"pluginSources": sources, "plugins": "*,AvoidA"}),)

    refused = moorage("plan", *given)
    assert refused.status == 2 and "give --inline-plugins to run it" in refused.err
    assert not Path("ran").exists()

    assert placed(*given, "--inline-plugins") == {"web": {"b": 2}}


def test_a_file_in_the_values_cannot_be_written_elsewhere(moorage, tmp_path):
    sources = [{"name": "ours", "files": {str(tmp_path / "out.py"): INLINE}}]
    result = moorage("plan", cluster("a"), values(scheduler={"pluginSources": sources}), "--inline-plugins")
    assert result.status == 2 and "scheduler.pluginSources[0].files" in result.err
    assert not (tmp_path / "out.py").exists()


def test_estimators_in_the_values_are_not_asked_and_that_is_said(moorage):
    result = moorage("plan", cluster("a"), values(scheduler={"enableSchedulerEstimator": True}))
    assert result.status == 0 and "--values enables estimators, but this command does not ask them" in result.err


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ({"scheduler": {"plugin": []}}, "values.yaml:3: scheduler.plugin: unknown field; did you mean plugins?"),
        (
            {"scheduler": {"featureGates": {"Nope": True}}},
            "values.yaml:4: scheduler.featureGates.Nope: unknown feature gate",
        ),
        ({"karmada": {"version": 1.1}}, "values.yaml:3: karmada.version: Karmada 1.10 is too old"),
        (
            {"scheduler": {"config": {"profile": []}}},
            "values.yaml:4: scheduler.config.profile: unknown field; did you mean",
        ),
        (
            {"scheduler": {"extraArgs": ["--config=/etc/x"]}},
            "scheduler.extraArgs[0]: --config names a path inside the pod",
        ),
        ({"moorage": {"scheduler": {"plugins": "*"}}}, "moorage: the chart's values must be at the top of the file"),
        ({"kind": "HelmRelease", "spec": {}}, "kind: this is a Kubernetes object, not the chart's values"),
    ],
)
def test_bad_values_are_refused_with_their_place(moorage, content, fault):
    result = moorage("plan", cluster("a"), values(**content))
    assert result.status == 2 and fault in result.err
