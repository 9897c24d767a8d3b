"""`moorage simulate`."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from moorage import errors, garbage
from moorage.cli import output
from moorage.cli.flags.command import Command, Invocation
from moorage.cli.flags.declare import Flags, flag, group
from moorage.cli.flags.values import Duration, Repeated
from moorage.cli.groups import decision_flags, from_values, previewing
from moorage.schema import spelling

if TYPE_CHECKING:
    from moorage.config.setup import Setup
    from moorage.preview.plan.state import State
    from moorage.simulation.replay.figures import Simulation

_DESCRIPTION = """\
Puts a trace of jobs to the real scheduler in a simulated fleet, and reports each queue's waits, use and lost work.
The trace is a CSV file with the columns submitted, duration and namespace, and any of gpus, cpu and memory.

  moorage simulate -f fleet.yaml --trace jobs.csv --values new.yaml --against old.yaml"""
# The scheduler looks round for new preemptions this often in a trace, at most.
_LOOKS = 2000


class Trace(Flags):
    """Trace"""

    trace: Path | None = flag(
        None, "The CSV file. Further columns are pods, priority, time_limit, name, and any device's own name."
    )
    column: Repeated = flag(
        (), "Read a column that has another heading, as in gpus=num_gpus. May be repeated.", placeholder="NAME=HEADING"
    )
    since: str = flag("", "Leave out the jobs that were submitted before this.", placeholder="TIME")
    until: str = flag("", "Leave out those from this time on.", placeholder="TIME")

    def problems(self) -> Iterator[str]:
        from moorage.simulation.replay import trace

        if not self.trace:
            yield "name the jobs with --trace FILE"
        for each in self.column:
            name, _, heading = each.partition("=")
            if not heading or (name not in trace.COLUMNS and "/" not in name):
                advice = spelling.suggestion(name, trace.COLUMNS) if heading else ""
                yield f"--column {each}: expected NAME=HEADING, with one of {', '.join(trace.COLUMNS)}{advice}"
        for name, text in (("since", self.since), ("until", self.until)):
            try:
                trace.moment(text or "0")
            except ValueError as error:
                yield f"--{name}: {error}"


class Members(Flags):
    """Simulated members"""

    report_period: Duration = flag(10.0, "How often a cluster reports its use.")
    start_delay: Duration = flag(5.0, "How long a pod takes to start.")
    stop_delay: Duration = flag(30.0, "How long an evicted pod takes to stop.")

    def problems(self) -> Iterator[str]:
        if self.report_period < 0.01 or min(self.start_delay, self.stop_delay) < 0:
            yield "--report-period should be at least 10ms, and no delay should be negative"


class Settings(previewing.Reading):
    against: tuple[Path, ...] = flag((), "Run it under these chart values too, and compare.", placeholder="FILE")
    output: Literal["table", "json", "html"] = flag("table", "The format. The page has plots over time.", short="o")
    jobs: Trace = group()
    members: Members = group()

    def problems(self) -> Iterator[str]:
        if self.against and self.deciding.config:
            yield "--against compares chart values, so give --values and not --config"


def run(settings: Settings, invocation: Invocation) -> int:
    from moorage.preview.render import lists, table, terminal
    from moorage.runtime import logs
    from moorage.simulation.replay import page, tables

    # The simulated scheduler would log each placement.
    logs.configure(settings.logging.v or None, settings.logging.logging_format)
    # Whatever a plugin prints must not end up in the report.
    with contextlib.redirect_stdout(sys.stderr):
        simulation = _simulate(settings, invocation)
    if settings.output == "json":
        output.print_bytes([lists.pretty_json(simulation), b"\n"])
    elif settings.output == "html":
        output.print_bytes([page.render(simulation).encode(errors="replace")])
    else:
        output.print_lines([terminal.line(f"{tables.headline(simulation)}.", "bold"), terminal.BLANK])
        for each in tables.of(simulation):
            output.print_lines(table.lines(each, output.width(), None))
    return 0


def _simulate(settings: Settings, invocation: Invocation) -> "Simulation":
    from moorage.schema import quantity
    from moorage.simulation.replay import figures, playing, trace

    given, members = settings.jobs, settings.members
    assert given.trace
    window = (trace.moment(each) if each else None for each in (given.since, given.until))
    jobs, unread = trace.read(given.trace, dict(each.partition("=")[::2] for each in given.column), *window)
    output.print_notices([f"{given.trace}: these columns are not read: {', '.join(unread)}"] if unread else [])
    older = dataclasses.replace(settings.deciding, values=settings.against)
    variants = [settings, *([dataclasses.replace(settings, deciding=older)] if settings.against else [])]
    fleet, setups = _prepare([from_values.underlay(each) for each in variants], invocation)
    delays = playing.Delays(members.report_period, members.start_delay, members.stop_delay, jobs[-1].submitted / _LOOKS)
    played = []
    with output.progress("Simulating") as progress, garbage.rarely_collected():
        for at, setup in enumerate(setups):

            def report(done: int, total: int, at: int = at) -> None:
                progress(at * total + done, len(setups) * total)

            played.append(playing.play(jobs, fleet, setup, delays, report))
    resource, step = figures.resource_of(each.requests for each in jobs), figures.step_of(played)
    capacity = sum(each.summary.total(resource) for each in fleet.clusters.values() if not each.down) / quantity.unit(
        resource
    )
    return figures.Simulation(
        api_version="moorage/v1alpha1",
        kind="Simulation",
        trace=given.trace.name,
        resource=resource,
        capacity=capacity,
        grain=round(delays.grain, 3),
        step=step,
        runs=[
            figures.of(_name(each), stories, resource, capacity, step)
            for each, stories in zip(variants, played, strict=True)
        ],
    )


def _prepare(variants: list[Settings], invocation: Invocation) -> tuple["State", list["Setup"]]:
    from moorage.preview.input import files, manifests
    from moorage.runtime import loops

    findings, first = manifests.Findings(), variants[0]

    async def load() -> tuple["State", list["Setup"]]:
        async with contextlib.AsyncExitStack() as cleanup:
            connected = [
                await previewing.set_up(each, invocation, cleanup, estimators=each.deciding.wants_estimators())
                for each in variants
            ]
            client, setup = connected[0]
            stored = await previewing.fetch(client, first, None, setup, findings, cleanup)
            state = previewing.load(first, setup, stored, files.read(first.files, findings), findings)
            return state, [each for _, each in connected]

    with loops.runner() as runner:
        fleet, setups = loops.run(runner, load())
    output.print_notices(manifests.describe(findings.notices))
    if not fleet.clusters:
        raise errors.UsageError("the input holds no Clusters")
    return fleet, setups


def _name(settings: Settings) -> str:
    files = [settings.deciding.config] if settings.deciding.config else settings.deciding.values
    return ", ".join(map(str, files)) or "the default settings"


COMMAND = Command(settings=Settings, run=run, description=_DESCRIPTION, epilogue=decision_flags.plugin_names)
