"""`queues`, `preemption` and `moves`: files are laid over each other by real Helm, and `--values` must agree."""

import json

import pytest

from moorage import errors
from moorage.cli import main
from moorage.cli.flags.command import Invocation
from moorage.cli.groups import decision_flags, from_values
from tests.chart.test_drift import Program, decisive
from tests.chart.tools import CHART, ROOT, objects_in, of_kind, run
from tests.released import charts

GPUS, MOVES = ROOT / "examples/gpu-fleet/values.yaml", ROOT / "examples/moves/values.yaml"
GPU = "nvidia.com/gpu"


@pytest.fixture
def files(tmp_path):
    """Takes paths, and maps that go under `scheduler`."""

    def flags(*layers):
        for number, layer in enumerate(layers):
            if isinstance(layer, dict):
                (tmp_path / f"{number}.yaml").write_text(json.dumps({"scheduler": layer}, indent=1))
            yield f"--values={tmp_path / f'{number}.yaml' if isinstance(layer, dict) else layer}"

    return lambda *layers: list(flags(*layers))


def previewed(flags):
    settings = from_values.underlay(main.load("plugins").parse(flags), with_estimators=True)
    return decision_flags.configure(settings, Invocation())[1]


@pytest.fixture(params=["helm", "helm3"])
def profiles(request, files, tmp_path):
    """The arguments of each profile's plugins, on which the scheduler, the descheduler and a preview agree."""

    def resolve(*layers):
        flags = files(*layers)
        objects = objects_in(run(request.param, "template", CHART, "--set=descheduler.enabled=true", *flags))
        deployments = of_kind("Deployment", objects)
        setups = [Program(each, objects, tmp_path / each["metadata"]["name"]).setup for each in deployments]
        assert [decisive(each.without_estimators()) for each in setups] == [decisive(previewed(flags))] * 2
        return [each.args for each in setups[0].profiles]

    return resolve


def limits(args):
    return {each.name: {key: value.units for key, value in each.limit.items()} for each in args["TenantQueues"].queues}


@pytest.mark.parametrize("layers", [(GPUS, MOVES), (MOVES, GPUS)])
def test_moves_and_queues_are_laid_over_each_other(profiles, layers):
    [args] = profiles(*layers)
    assert limits(args) == {"default": {GPU: 2}, "research": {}, "serving": {}, "students": {GPU: 24}}
    assert (args["Preemption"].min_runtime, args["SafeMoves"].deadline) == (600, 600)


def test_a_later_file_changes_or_removes_one_thing(profiles):
    queues = {"students": {"limit": {GPU: 30, "memory": 10**12}}, "serving": None, "default": {"limit": {GPU: None}}}
    [args] = profiles(GPUS, {"queues": queues, "preemption": {"minRuntime": None}})
    assert limits(args) == {"default": {}, "research": {}, "students": {GPU: 30, "memory": 10**12}}
    assert (args["Preemption"].min_runtime, args["Preemption"].never_victims.namespaces) == (60, ("serving",))


@pytest.mark.parametrize(
    ("later", "on"),
    [
        ({"preemption": {"enabled": False}}, {"TenantQueues", "SafeMoves"}),
        ({"moves": {"enabled": False}, "queues": None}, {"Preemption"}),
        ({"queues": dict.fromkeys(["default", "research", "serving", "students"]), "preemption": None}, {"SafeMoves"}),
        ({"preset": "karmada"}, {"TenantQueues", "Preemption", "SafeMoves"}),
        ({"plugins": ["*", "SafeMoves"]}, {"TenantQueues", "Preemption", "SafeMoves"}),
        ({"config": {"profiles": [{"plugins": None}]}}, {"TenantQueues", "Preemption", "SafeMoves"}),
    ],
)
def test_each_is_turned_on_and_off_by_its_own_value(profiles, later, on):
    [args] = profiles(GPUS, MOVES, later)
    assert args.keys() & {"TenantQueues", "Preemption", "SafeMoves"} == on


def test_they_hold_for_every_profile_beside_its_own_plugins(profiles):
    own = {"schedulerName": "batch", "plugins": {"multiPoint": {"enabled": [{"name": "CapacityFit"}]}}}
    first, second = profiles(GPUS, {"config": {"profiles": [{"schedulerName": "default-scheduler"}, own]}})
    assert limits(first) == limits(second) != {}
    assert second.keys() - first.keys() == {"CapacityFit"}


def in_config(**profile):
    return {"config": {"profiles": [profile]}}


@pytest.mark.parametrize(
    ("later", "places"),
    [
        (in_config(pluginConfig=[{"name": "SafeMoves"}]), ("moves", "config.profiles[0].pluginConfig")),
        (
            in_config(plugins={"multiPoint": {"enabled": [{"name": "TenantQueues"}]}}),
            ("queues", "config.profiles[0].plugins.multiPoint"),
        ),
        (
            in_config(plugins={"postFilter": {"disabled": [{"name": "Preemption"}]}}),
            ("preemption", "config.profiles[0].plugins.postFilter"),
        ),
        *(
            (
                in_config(plugins={point: {"disabled": [{"name": "*"}]}}),
                ("queues", f"config.profiles[0].plugins.{point}"),
            )
            for point in ("queueOf", "preFilter", "preScore", "assign", "postFilter")
        ),
        ({"plugins": "*, -SafeMoves"}, ("moves", "plugins")),
        ({"plugins": ["*", "Preemption"], "preemption": {"enabled": False}}, ("preemption", "plugins")),
        ({"disablePlugins": ["TenantQueues"]}, ("queues", "disablePlugins")),
        ({"extraArgs": ["--config=/mine.yaml"]}, ("extraArgs",)),
        ({"preemption": {"enabled": None}}, ("preemption",)),
        ({"queues": None, "queueing": {"gatherIn": 5}}, ("queueing", "queues")),
    ],
)
def test_what_would_be_ignored_or_is_said_twice_is_refused_with_its_places(files, later, places):
    flags = files(GPUS, MOVES, later)
    with pytest.raises(AssertionError) as by_helm:
        run("helm", "template", CHART, *flags)
    with pytest.raises(errors.UsageError) as by_preview:
        previewed(flags)
    for place in places:
        assert f"scheduler.{place}" in str(by_helm.value)
        assert f"scheduler.{place}" in str(by_preview.value)


@pytest.mark.parametrize(
    ("later", "words"),
    [
        ({"queues": {"students": {"limits": {}}}}, "1.yaml:5: scheduler.queues.students.limits"),
        ({"queues": {"students": {"weight": 0}}}, "1.yaml:5: scheduler.queues.students.weight"),
        ({"queues": {"students": {"name": "other"}}}, "1.yaml:5: scheduler.queues.students.name"),
        ({"queues": [{"name": "students"}]}, "1.yaml:3: scheduler.queues"),
        ({"queueing": {"gatherIn": 101}}, "1.yaml:4: scheduler.queueing.gatherIn"),
        ({"queueing": {"queues": []}}, "1.yaml:4: scheduler.queueing.queues"),
        ({"moves": {"deadline": "soon"}}, "1.yaml:4: scheduler.moves.deadline"),
        ({"preemptoin": {"enabled": True}}, "1.yaml:3: scheduler.preemptoin"),
    ],
)
def test_a_fault_is_told_where_it_is_written(files, later, words):
    flags = files(GPUS, later)
    with pytest.raises(AssertionError, match="schema"):
        run("helm", "template", CHART, *flags)
    with pytest.raises(errors.UsageError) as raised:
        previewed(flags)
    assert words in str(raised.value)


def test_they_can_be_laid_over_the_reused_values_of_a_released_chart(host):
    host.helm("install", "moorage", charts.PACKAGE)
    for file in (GPUS, MOVES):
        host.helm("upgrade", "moorage", CHART, "--reuse-values", f"--values={file}")
    written = host.list("v1", "ConfigMap")["moorage-scheduler"]["data"]["scheduler.yaml"]
    assert all(word in written for word in ("students", "minRuntime", "maxSurge"))
