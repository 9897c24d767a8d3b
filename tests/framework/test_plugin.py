"""The check of a plugin's class at registration."""

import functools
import sys

import pytest

from moorage import Args, Plugin, testing
from moorage.framework import plugin


class Limits(Args, frozen=True):
    most: int = 1


def nothing(self, cycle, cluster): ...


async def sorts_later(self, binding): ...


def faults(**members):
    with pytest.raises(plugin.InvalidPlugin) as raised:
        plugin.inspect_plugin("Mine", type("Mine", (Plugin,), members))
    return str(raised.value).splitlines()


@pytest.mark.parametrize(
    ("members", "fault"),
    [
        ({"filter": lambda self, cluster: None}, "filter must take (self, cycle, cluster), not (self, cluster)"),
        ({"score": lambda self, cluster, cycle: 0}, "score must take (self, cycle, cluster) in that order"),
        ({"filter": "yes"}, "filter must be a method"),
        ({"filter": nothing, "filter_fleet": lambda self, cycle: None}, "has both filter and filter_fleet"),
        ({"filter": nothing, "normalize": lambda self, cycle, scores: scores}, "has normalize but no score hook"),
        ({"filter": nothing, "unreserve": lambda self, cycle, targets: None}, "has unreserve but no reserve hook"),
        ({"preBind": lambda self, cycle, targets: None}, "preBind is no hook; name it pre_bind"),
        ({"score": nothing, "normalize_score": nothing}, "normalize_score is no hook; name it normalize"),
        ({"score": nothing, "NormalizeScores": nothing}, "NormalizeScores is no hook; name it normalize"),
        ({"score": nothing, "less": nothing}, "less is no hook; name it queue_sort"),
        ({"queue_sort": sorts_later}, "queue_sort cannot be async"),
        ({}, "has no hook"),
        ({"filter": nothing, "__init__": lambda self, url: None}, "__init__ can take only args and handle, not url"),
        ({"filter": nothing, "__init__": lambda self, args: None}, "__init__ must annotate args"),
        ({"filter": nothing, "timeout": "5s"}, "timeout must be a number of seconds"),
    ],
)
def test_the_error_names_the_plugin_and_the_hook(members, fault):
    (found,) = faults(**members)
    assert found.startswith(f"plugin Mine: {fault}")


def test_every_faulty_hook_is_named():
    assert len(faults(filter=lambda self: None, score=lambda self: 0, bind=lambda self: None)) == 3


def test_what_is_no_plugin_class_is_refused():
    with pytest.raises(plugin.InvalidPlugin, match=r"plugin Mine: .* is not a subclass of moorage\.Plugin"):
        plugin.inspect_plugin("Mine", dict)


def test_hooks_may_be_inherited_static_decorated_or_name_their_parameters_otherwise():
    class Base(Plugin):
        def __init__(self, args: "Limits", handle: "NotImported"): ...  # noqa: F821

        @staticmethod
        def filter(_cycle, _cluster): ...

    class Mine(Base):
        @functools.wraps(nothing)
        def score(self, *arguments): ...

    checked = plugin.inspect_plugin("Mine", Mine)
    assert (list(checked.hooks), checked.args_type, checked.wants_handle) == (["filter", "score"], Limits, True)
    assert Mine.name == "Mine"


def test_annotations_may_name_types_that_only_the_type_checker_imports():
    source = "class Mine(Plugin):\n def __init__(self, args: Limits): ...\n def pre_filter(self, cycle: Unseen): ..."
    # From Python 3.14 on, annotations are lazy without being asked to.
    names = {"Plugin": Plugin, "Limits": Limits}
    exec(source if sys.version_info >= (3, 14) else f"from __future__ import annotations\n{source}", names)
    assert plugin.inspect_plugin("Mine", names["Mine"]).args_type is Limits


def test_a_plugin_that_refuses_to_start_is_named():
    class Mine(Plugin):
        filter = nothing

        def __init__(self):
            raise ValueError("the token is missing")

    with pytest.raises(testing.ConfigurationError, match="plugin Mine cannot start: the token is missing"):
        testing.Scheduler(plugins=[Mine])


def test_arguments_whose_own_check_crashes_are_a_fault_of_that_plugin():
    class Crashing(Args, frozen=True):
        def __post_init__(self):
            raise KeyError("region")

    class Mine(Plugin):
        filter = nothing

        def __init__(self, args: Crashing): ...

    with pytest.raises(testing.ConfigurationError, match="Crashing of Mine raised KeyError: 'region'"):
        testing.Scheduler(plugins=[Mine])
