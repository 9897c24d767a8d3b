"""The flags and the DeschedulerConfiguration file."""

import json
import re
from pathlib import Path

import pytest
import yaml

from moorage import errors
from moorage.cli.commands import descheduler
from moorage.cli.flags.command import Invocation
from tests.descheduler.world import configure, only

ROOT = Path(__file__).parents[2]


def from_flags(*flags):
    return descheduler.configure(descheduler.COMMAND.parse(flags), Invocation())


def faults(*flags):
    with pytest.raises(errors.UsageError) as raised:
        from_flags(*flags)
    return list(raised.value.args)


def test_the_defaults_are_karmadas():
    configured = from_flags()
    settings = configured.settings
    assert (settings.descheduling_interval, settings.unschedulable_threshold) == (120, 300)
    assert (settings.endpoints.metrics_bind_address, settings.endpoints.health_probe_bind_address) == (
        ":8080",
        ":10358",
    )
    assert (settings.election.leader_elect, settings.election.leader_elect_resource_name) == (
        True,
        "karmada-descheduler",
    )
    assert ([each.name for each in configured.file.strategies], configured.uses_estimators) == (
        ["UnschedulableReplicas"],
        True,
    )


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--enable-scheduler-estimator", "unknown flag"),
        ("--descheduling-interval=-1s", "--descheduling-interval must not be negative"),
        ("--unschedulable-threshold=-1s", "--unschedulable-threshold must not be negative"),
        ("--max-per-round=0", "--max-per-round must be at least 1"),
        ("--additional-kinds=apps/v1/StatefulSet", "write Kind or Kind.group"),
        ("--additional-kinds=statefulsets", "write Kind or Kind.group"),
        ("--additional-kinds=StatefulSet.v1.apps", "write Kind or Kind.group"),
        ("--config=absent.yaml", "absent.yaml: cannot be read"),
    ],
)
def test_a_flag_that_makes_no_sense_is_refused(flag, message):
    assert message in faults(flag)[0]


def test_every_fault_of_the_file_is_named_with_its_line(tmp_path):
    path = tmp_path / "descheduler.yaml"
    path.write_text(
        """apiVersion: moorage/v1alpha1
kind: DeschedulerConfiguration
strategies:
  - name: Rebalanse
  - name: ViolatedAffinity
    minGainPercent: 5
  - name: ViolatedAffinity
    additionalKinds: [jobs]
limits:
  maxMoving: 0
  coolDown: -5m
  maxShift: 10
exclude:
  workloads:
    - name: shop/web
"""
    )
    assert [tuple(fault.removeprefix(f"{path}:").split(": ")[:2]) for fault in faults(f"--config={path}")] == [
        ("4", "strategies[0].name"),
        ("6", "strategies[1].minGainPercent"),
        ("7", "strategies[2].name"),
        ("8", "strategies[2].additionalKinds[0]"),
        ("10", "limits.maxMoving"),
        ("11", "limits.coolDown"),
        ("12", "limits.maxShift"),
        ("15", "exclude.workloads[0].name"),
    ]


def test_a_flag_that_is_given_overrides_the_file():
    config = {"limits": {"coolDown": "1h", "maxPerRound": 7}}
    config["strategies"] = [{"name": "UnschedulableReplicas", "additionalKinds": ["Job"]}]
    settings = configure(config, "--max-per-round=100").settings
    assert (settings.cool_down, settings.max_per_round, settings.additional_kinds) == (3600, 100, ("Job",))


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--feature-gates=GracefulEviction=false", "GracefulEviction"), ("--additional-kinds=Job", "does not list")],
)
def test_flags_that_contradict_the_strategies_are_refused(flag, message):
    with pytest.raises(errors.UsageError, match=message):
        configure(only("Rebalance"), flag)


@pytest.mark.parametrize(
    ("config", "of_scheduler", "connects", "predicts"),
    [
        (only("Rebalance"), None, False, False),
        (only("Rebalance"), True, True, True),
        (only("Rebalance", predictWithEstimators=True), None, True, True),
        (only("Rebalance", "UnschedulableReplicas"), None, True, True),
        (only("Rebalance", "UnschedulableReplicas"), False, True, False),
        (only("Rebalance", "UnschedulableReplicas", predictWithEstimators=False), None, True, False),
    ],
)
def test_estimators_are_asked_only_where_they_are_needed(tmp_path, config, of_scheduler, connects, predicts):
    path = tmp_path / "scheduler.yaml"
    header = {"apiVersion": "moorage/v1alpha1", "kind": "SchedulerConfiguration"}
    path.write_text(json.dumps(header | {"estimator": {"enabled": of_scheduler}}))
    configured = configure(config, f"--scheduler-config={path}")
    assert (configured.uses_estimators, "SchedulerEstimator" in configured.setup.profiles[0].args) == (
        connects,
        predicts,
    )


def test_the_example_and_every_recipe_in_the_manual_are_valid():
    assert len(from_flags(f"--config={ROOT / 'examples/descheduler/config.yaml'}").file.strategies) == 4
    texts = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/descheduler.md").read_text(), re.DOTALL)
    documents = [yaml.safe_load(text) for text in [*texts, (ROOT / "examples/descheduler/values.yaml").read_text()]]
    configured = [configure(each["descheduler"].get("config") if "descheduler" in each else each) for each in documents]
    assert len({each.name for one in configured for each in one.file.strategies}) == 3


@pytest.mark.parametrize(
    ("strategy", "fault"),
    [
        ("{name: Rebalance, goals: [level]}", "strategies[0].goals: is a setting of Optimize, not of Rebalance"),
        ("{name: Optimize, goals: [cost, cost]}", "strategies[0].goals: names a goal twice"),
        ("{name: Optimize, goals: [levle]}", "strategies[0].goals[0]"),
        ("{name: Optimize, maxMovedPerHour: lots}", "strategies[0].maxMovedPerHour"),
        ("{name: Optimize, windows: [{start: '25:00'}]}", "strategies[0].windows[0].start"),
    ],
)
def test_a_faulty_setting_of_optimize_is_named(tmp_path, strategy, fault):
    (path := tmp_path / "config.yaml").write_text(
        f"apiVersion: moorage/v1alpha1\nkind: DeschedulerConfiguration\nstrategies: [{strategy}]"
    )
    assert fault in faults(f"--config={path}")[0]
