"""`moorage plugins`: what can be named, what each profile runs, and whether the scheduler would start."""

import contextlib
import inspect
import json
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

from moorage.cli import output
from moorage.cli.flags.command import Command, Invocation
from moorage.cli.flags.declare import flag, group
from moorage.cli.groups import decision_flags, from_values, service
from moorage.cli.groups.estimator_client import OptionalEstimatorClient

if TYPE_CHECKING:
    from moorage.config.registry import Registration, Registry
    from moorage.config.setup import Setup
    from moorage.preview.render.terminal import Line

Report = dict[str, Any]

_DESCRIPTION = """\
It takes the scheduler's flags and file, or the chart's values. It reaches no server, and exits with 2 if the
scheduler would refuse them. A plugin that is installed but not named is listed without being imported.
"""


class Settings(decision_flags.FileBackedFlags):
    """Output"""

    output: Literal["text", "json"] = flag("text", "The form of the report.", short="o")
    start_plugins: bool = flag(
        True, "Also start the enabled plugins. Turn this off where files that they open, such as keys, are absent."
    )
    decisions: from_values.DecisionFlagsOrValues = group()
    estimators: OptionalEstimatorClient = group()
    election: service.LeaderElection = group()


def run(settings: Settings, invocation: Invocation) -> int:
    import asyncio

    # Whatever a plugin prints must not end up in the report.
    with contextlib.redirect_stdout(sys.stderr):
        settings, setup = decision_flags.configure(from_values.underlay(settings, with_estimators=True), invocation)
        if settings.start_plugins:
            asyncio.run(setup.without_estimators().decider().close())
    report = _report(setup)
    if settings.output == "json":
        print(json.dumps(report, indent=2))
    else:
        output.print_lines(_lines(report))
    return 0


def _report(setup: "Setup") -> Report:
    used = {name.partition("/")[0] for profile in setup.profiles for name in profile.args}
    return {
        "plugins": [
            _described(each, setup.registry, enabled=each.name in used)
            for first in setup.registry
            for each in (first, *(() if first.name in used else first.rivals))
        ],
        "profiles": {
            profile.scheduler_name: {
                point: [{"name": entry.name, "weight": entry.weight} for entry in entries]
                for point, entries in profile.points.items()
            }
            for profile in setup.profiles
        },
    }


def _described(registration: "Registration", registry: "Registry", *, enabled: bool) -> Report:
    from moorage.config.registry import BUILT_IN
    from moorage.framework import plugin

    if registration.origin == BUILT_IN:
        loaded: plugin.PluginType | None = plugin.inspect_plugin(registration.name, registration.load())
    else:
        loaded = registry.checked(registration.name)
    return {
        "name": registration.name,
        "source": registration.origin,
        "enabled": enabled,
        "onByDefault": registration.on_by_default,
        "core": registration.core,
        "needs": registration.needs or None,
        "points": list(loaded.hooks) if loaded else None,
        "description": inspect.cleandoc(loaded.cls.__doc__ or "").partition("\n")[0] if loaded else None,
    }


def _lines(report: Report) -> Iterator["Line"]:
    from moorage.preview.render import terminal

    rows = []
    for each in report["plugins"]:
        needs = f" (needs {each['needs']})" if each["needs"] else ""
        points = ", ".join(each["points"] or ["(not imported)"]) + needs
        cells = (each["name"], _state(each), each["source"], points)
        rows.append([terminal.Span(text, "" if each["enabled"] else "dim") for text in cells])
    yield from terminal.table(("PLUGIN", "STATE", "FROM", "POINTS"), rows, indent="")
    for name, profile in report["profiles"].items():
        yield from (terminal.BLANK, terminal.line(f"Profile {name}", "bold"))
        orders = {point: _order(point, entries) for point, entries in profile.items() if entries}
        yield from (terminal.line(f"  {point:{max(map(len, orders))}}  {order}") for point, order in orders.items())


def _state(plugin: Report) -> str:
    return "off" if not plugin["enabled"] else "core" if plugin["core"] else "on"


def _order(point: str, entries: Sequence[Report]) -> str:
    return ", ".join(
        f"{each['name']} (weight {each['weight']})" if point == "score" else each["name"] for each in entries
    )


COMMAND = Command(settings=Settings, run=run, description=_DESCRIPTION)
