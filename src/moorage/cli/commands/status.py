"""`moorage status`."""

import asyncio
import contextlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from moorage import errors, garbage
from moorage.cli import output
from moorage.cli.flags.command import Command, Invocation
from moorage.cli.flags.declare import flag
from moorage.cli.groups import from_values, previewing

if TYPE_CHECKING:
    from moorage.status.report import FleetStatus

_DESCRIPTION = """\
Shows who leads, what waits and why, each queue's use, who holds scarce resources, the node pools, moves and drains
under way, and the latest changes. It only reads. Give it the scheduler's settings to see the queues.

  moorage status --context karmada --values moorage.yaml
  moorage status --context karmada -n research --watch"""
_REDRAW_SECONDS, _FORECAST_SECONDS = 1.0, 3.0


class Settings(previewing.Looking):
    namespace: str = flag("", "Show only this namespace's bindings.", short="n", placeholder="NAME")
    output: Literal["table", "json"] = flag("table", "With --watch, json is one line for each change.", short="o")
    watch: bool = flag(False, "Follow the control plane, and show the status again whenever it changes.", short="w")
    resource: tuple[str, ...] = flag(
        (), "Show who holds these. By default: devices such as GPUs, and whatever is 90% used.", placeholder="LIST"
    )
    everything: bool = flag(False, "List every row, however many there are.", name="all")

    def problems(self) -> Iterator[str]:
        if self.watch and self.files:
            yield "--watch needs a control plane, not files"


def run(settings: Settings, invocation: Invocation) -> int:
    from moorage.kube.errors import KubeError
    from moorage.runtime import loops

    try:
        with loops.runner() as runner:
            loops.run(runner, (_watch if settings.watch else _once)(from_values.underlay(settings), invocation))
    except KubeError as error:
        raise errors.UsageError(f"cannot follow the control plane: {error}") from None
    return 0


async def _once(settings: Settings, invocation: Invocation) -> None:
    import datetime

    from moorage.decision import forecast
    from moorage.preview.input import files, live, manifests, records
    from moorage.preview.plan import planner
    from moorage.status import leaders
    from moorage.status.index import Index
    from moorage.status.survey import Survey

    findings = manifests.Findings()
    async with contextlib.AsyncExitStack() as cleanup:
        # Whatever a plugin prints must not end up in the report.
        cleanup.enter_context(contextlib.redirect_stdout(sys.stderr))
        cleanup.enter_context(garbage.rarely_collected())
        client, setup = await previewing.set_up(settings, invocation, cleanup, estimators=settings.estimators.in_use())
        stored = previewing.Stored()
        if client:
            stored = previewing.Stored(await live.read(client, findings, only_essential=True))
        if client and setup.shares_capacity:
            # For time limits and past Jobs, on which expected starts rest.
            workloads = await live.read_workloads(client, stored.objects, (), findings)
            stored = previewing.Stored([*stored.objects, *await records.recent(client, findings)], workloads)
        state = previewing.load(settings, setup, stored, files.read(settings.files, findings), findings)
        leading = await leaders.read(client, settings.lease_namespace) if client else leaders.in_files(state.leases)
        estimators = await previewing.estimators_of(client, settings.estimators, cleanup)
        cleanup.push_async_callback((decider := setup.decider(estimators=estimators)).close)
        await planner.start(decider, state, datetime.datetime.now(datetime.UTC))
        starts = forecast.starts(decider, _FORECAST_SECONDS)
        status = Survey(Index(decider), settings.namespace).whole(leading, starts, settings.resource, "")
    output.print_notices(manifests.describe([each for each in findings.notices if each.is_unknown]))
    _show(status, settings)


async def _watch(settings: Settings, invocation: Invocation) -> None:
    from moorage.status.live import Live
    from moorage.status.survey import Survey

    shown = None
    async with contextlib.AsyncExitStack() as cleanup:
        with contextlib.redirect_stdout(sys.stderr):
            client, setup = await previewing.set_up(
                settings, invocation, cleanup, estimators=settings.estimators.in_use()
            )
            assert client  # --watch takes no files
            estimators = await previewing.estimators_of(client, settings.estimators, cleanup)
            cleanup.push_async_callback((decider := setup.decider(estimators=estimators)).close)
            await cleanup.enter_async_context((plane := Live(client, decider, settings.lease_namespace)).running())
            await plane.wait_until_loaded()
        while True:
            starts = await plane.forecaster.latest(None)
            status = Survey(plane.index, settings.namespace).whole(
                plane.leaders, starts, settings.resource, plane.staleness()
            )
            is_redrawn = settings.output == "table" and sys.stdout.isatty()
            if (gist := _gist(status)) != shown or is_redrawn:
                if is_redrawn:
                    print("\x1b[H\x1b[2J", end="")
                _show(status, settings)
                shown = gist
            await asyncio.sleep(_REDRAW_SECONDS)


def _gist(status: "FleetStatus") -> object:
    """Without what changes by itself as time passes."""
    from msgspec.structs import replace

    leaders = [replace(each, renewed=None) for each in status.leaders]
    return replace(status, at=None, stale=bool(status.stale), leaders=leaders, leaders_unknown=None)


def _show(status: "FleetStatus", settings: Settings) -> None:
    import msgspec

    from moorage.preview.render import lists
    from moorage.status import text

    if settings.output == "json":
        output.print_bytes([(msgspec.json.encode if settings.watch else lists.pretty_json)(status), b"\n"])
    else:
        output.print_lines(text.render(status, width=output.width(), everything=settings.everything))
    sys.stdout.flush()


COMMAND = Command(settings=Settings, run=run, description=_DESCRIPTION)
