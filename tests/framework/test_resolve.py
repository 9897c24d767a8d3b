"""kube-scheduler's rules for merging a profile with the defaults, on invented plugins."""

import re

import hypothesis
import pytest
from hypothesis import strategies as st

from moorage import SKIP, Args, Plugin
from moorage.config import profile_config, resolve
from moorage.config.registry import Registration, Registry
from moorage.schema import decoding
from moorage.schema.faults import InvalidConfiguration

HOOKS = {
    "queue_sort": lambda self, binding: 0,
    "pre_filter": lambda self, cycle: None,
    "filter": lambda self, cycle, cluster: None,
    "score": lambda self, cycle, cluster: 0,
    "select": lambda self, cycle, candidates: SKIP,
    "assign": lambda self, cycle, selected, targets: SKIP,
    "bind": lambda self, cycle, targets: SKIP,
}
SERVES = {
    "Fifo": "queue_sort select assign",
    "Zone": "filter score",
    "Quota": "pre_filter filter",
    "Cost": "filter score",
    "Commit": "bind",
    "Gpu": "filter score",
    "Green": "score",
    "Lifo": "queue_sort",
}
DEFAULTS = [
    profile_config.PluginEntry(*each) for each in [("Fifo",), ("Zone", 3), ("Quota",), ("Cost", 2), ("Commit",)]
]


class AgingArgs(Args, frozen=True):
    rate: int = 1


class Aging(Plugin):
    def __init__(self, args: AgingArgs): ...
    def queue_sort(self, binding): ...


class Fallback(Plugin):
    last_resort = True

    def bind(self, cycle, targets): ...


def broken():
    raise ImportError("no module named cuda")


def registry():
    classes = [type(name, (Plugin,), {hook: HOOKS[hook] for hook in hooks.split()}) for name, hooks in SERVES.items()]
    sound = [Registration(cls.name, lambda cls=cls: cls, "test") for cls in (*classes, Aging, Fallback)]
    return Registry([*sound, Registration("Broken", broken, "test")])


def profile(text, **fields):
    """`score +[Gpu=4] -[Zone]; pluginConfig [Gpu]` as a profile."""
    written = {"plugins": {}}
    for clause in filter(None, text.split("; ")):
        point = clause.split()[0]
        for sign, names in re.findall(r"([-+]?)\[(.*?)\]", clause):
            pairs = (name.partition("=") for name in names.split(", "))
            entries = [{"name": name} | ({"weight": int(weight)} if weight else {}) for name, _, weight in pairs]
            if sign:
                written["plugins"].setdefault(point, {})["enabled" if sign == "+" else "disabled"] = entries
            else:
                written[point] = entries
    decoded = decoding.decode(written | fields, profile_config.ProfileConfig)
    assert not decoded.faults
    return decoded.value


def resolved(*profiles, warn=lambda _: None):
    return resolve.resolve_profiles(profiles, registry(), DEFAULTS, default_name="default-scheduler", warn=warn)


def faults(*profiles):
    with pytest.raises(InvalidConfiguration) as raised:
        resolved(*profiles)
    return raised.value.faults


def order(result, point):
    return " ".join(f"{each.name}={each.weight}" if point == "score" else each.name for each in result.points[point])


@pytest.mark.parametrize(
    ("written", "pre_filter", "filters", "scores"),
    [
        ("", "Quota", "Zone Quota Cost", "Zone=3 Cost=2"),
        ("multiPoint +[Gpu=4, Green]", "Quota", "Zone Quota Cost Gpu", "Zone=3 Cost=2 Gpu=4 Green=1"),
        ("multiPoint +[Cost=7, Zone]", "Quota", "Zone Quota Cost", "Zone=1 Cost=7"),
        ("multiPoint -[Zone] +[Zone=5]", "Quota", "Quota Cost Zone", "Cost=2 Zone=5"),
        ("multiPoint -[*] +[Commit, Gpu, Cost, Fifo]", "", "Gpu Cost", "Gpu=1 Cost=1"),
        ("filter -[Quota]", "Quota", "Zone Cost", "Zone=3 Cost=2"),
        ("filter +[Gpu, Cost, Quota]", "Quota", "Cost Quota Zone Gpu", "Zone=3 Cost=2"),
        ("multiPoint +[Gpu=4]; score +[Gpu=0]", "Quota", "Zone Quota Cost Gpu", "Gpu=1 Zone=3 Cost=2"),
        ("score -[Zone] +[Green, Zone=9]", "Quota", "Zone Quota Cost", "Cost=2 Green=1 Zone=9"),
        ("multiPoint +[Gpu]; score -[*] +[Green=2, Cost]", "Quota", "Zone Quota Cost Gpu", "Green=2 Cost=1"),
        ("multiPoint -[Zone]; score +[Zone]", "Quota", "Quota Cost", "Cost=2 Zone=1"),
        ("multiPoint +[Green, Green]; score +[Green=6]", "Quota", "Zone Quota Cost", "Green=6 Zone=3 Cost=2"),
        ("pluginConfig [Gpu]", "Quota", "Zone Quota Cost", "Zone=3 Cost=2"),
        ("score +[Green/a=2, Green/b]", "Quota", "Zone Quota Cost", "Zone=3 Cost=2 Green/a=2 Green/b=1"),
    ],
)
def test_a_profile_merges_with_the_defaults(written, pre_filter, filters, scores):
    (result,) = resolved(profile(written))
    points = ("queueSort", "preFilter", "filter", "score", "bind")
    assert [order(result, point) for point in points] == ["Fifo", pre_filter, filters, scores, "Commit"]


@pytest.mark.parametrize(
    ("written", "fault"),
    [
        ("multiPoint +[Zone=4, Zone=5]", "plugins.multiPoint.enabled: names Zone more than once"),
        ("filter +[Gpu, Gpu]", "plugins.filter.enabled: names Gpu more than once"),
        ("filter +[Green]", "plugins.filter.enabled[0].name: Green does not serve filter, only score"),
        ("multiPoint +[Typo]", "plugins.multiPoint.enabled[0].name: no plugin is named 'Typo'"),
        ("queueSort +[Lifo]", "plugins.queueSort: exactly one queueSort plugin is needed, not Fifo, Lifo"),
        ("queueSort -[*]", "plugins.queueSort: a queueSort plugin is needed"),
        ("multiPoint -[*] +[Fifo, Zone]", "plugins.bind: a bind plugin is needed"),
        ("pluginConfig [Gpu, Gpu]", "pluginConfig[1].name: Gpu is configured more than once"),
        ("filter +[*]", "plugins.filter.enabled[0].name: * works only under disabled"),
        ("multiPoint +[Broken]", "plugins.multiPoint.enabled[0].name: plugin Broken (test) cannot be loaded"),
        # kube-scheduler passes over these misspelt names.
        ("filter -[Quota, Typo]", "plugins.filter.disabled[1].name: no plugin is named 'Typo'"),
        ("pluginConfig [Gpu, Typo]", "pluginConfig[1].name: no plugin is named 'Typo'"),
        ("multiPoint +[Gpu/a]; score -[Gpu/b]", "plugins.score.disabled[0].name: no instance named 'Gpu/b'"),
        # The misspelt name is the cause, so the missing binder is not reported too.
        ("bind -[*] +[Comit]", "plugins.bind.enabled[0].name: no plugin is named 'Comit'; did you mean Commit?"),
    ],
)
def test_a_faulty_profile_gets_one_fault_with_its_path(written, fault):
    (found,) = faults(profile(written))
    assert found.startswith(f"profiles[0].{fault}")


def test_a_plugin_in_multi_point_is_built_even_if_every_point_disables_it():
    (result,) = resolved(profile("multiPoint +[Green]; score -[Green]"))
    assert "Green" in result.args
    assert order(result, "score") == "Zone=3 Cost=2"


def test_no_profile_or_one_without_a_name_is_the_default_scheduler():
    assert [each.scheduler_name for each in (*resolved(), *resolved(profile("")))] == ["default-scheduler"] * 2


def test_each_of_several_profiles_needs_a_name_of_its_own():
    assert faults(profile(""), profile("", schedulerName="a"), profile("", schedulerName="a")) == [
        "profiles[0].schedulerName: each of several profiles needs a name",
        "profiles[2].schedulerName: an earlier profile is also named 'a'",
    ]


@pytest.mark.parametrize("name", ["batch\n", "batch\N{NO-BREAK SPACE}", "\N{ZERO WIDTH SPACE}batch"])
def test_a_name_that_only_looks_like_that_in_the_policies_is_refused(name):
    assert faults(profile("", schedulerName=name))[0].endswith("has a blank or invisible character")


def test_each_profile_merges_with_the_defaults_on_its_own():
    first, second = resolved(profile("multiPoint -[Zone]", schedulerName="a"), profile("", schedulerName="b"))
    assert (order(first, "score"), order(second, "score")) == ("Cost=2", "Zone=3 Cost=2")


@pytest.mark.parametrize(
    ("written", "rate"),
    [("queueSort -[Fifo] +[Lifo]", 1), ("queueSort -[Fifo] +[Aging]", 2), ("queueSort -[*] +[Aging]", 1)],
)
def test_profiles_must_agree_on_the_queue_sort_plugin_its_arguments_and_its_set(written, rate):
    first = profile("queueSort -[Fifo] +[Aging]", schedulerName="a")
    second = profile(written, schedulerName="b", pluginConfig=[{"name": "Aging", "args": {"rate": rate}}])
    (found,) = faults(first, second)
    assert found.startswith("profiles[1].plugins.queueSort: all profiles share one queue")


def test_a_last_resort_goes_behind_the_other_binders():
    (result,) = resolved(profile("bind -[*] +[Fallback, Commit]"))
    assert order(result, "bind") == "Commit Fallback"


def test_settings_without_effect_are_warned_of_and_a_plugin_that_is_off_is_not_imported():
    heard = []
    resolved(profile("filter +[Gpu=3]; pluginConfig [Broken]"), warn=heard.append)
    assert list(map(str, heard)) == [
        "profiles[0].plugins.filter.enabled[0].weight: has no effect, as only scores are weighted",
        "profiles[0].pluginConfig[0]: has no effect, as Broken is not enabled",
    ]


NAMES = st.lists(st.sampled_from(["Zone", "Cost", "Gpu", "Green"]), unique=True)


@hypothesis.given(NAMES, NAMES, NAMES, NAMES)
def test_a_point_runs_each_plugin_once_and_only_those_that_the_sets_leave_on(on, off, on_here, off_here):
    sets = {
        point: {key: [{"name": name} for name in names] for key, names in (("enabled", added), ("disabled", dropped))}
        for point, added, dropped in (("multiPoint", on, off), ("score", on_here, off_here))
    }
    (result,) = resolved(profile("", plugins=sets))
    expected = ((({"Zone", "Cost"} - set(off)) | set(on)) - set(off_here)) | set(on_here)
    assert sorted(each.name for each in result.points["score"]) == sorted(expected)
