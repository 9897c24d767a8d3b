"""`moorage drain`."""

import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from moorage import errors
from moorage.api import losses
from moorage.cli import output
from moorage.cli.flags.command import Command, Invocation
from moorage.cli.flags.declare import Flags, argument, flag, group
from moorage.cli.flags.values import Duration
from moorage.cli.groups import decision_flags
from moorage.cli.groups.detecting import Versioned
from moorage.cli.groups.features import Features
from moorage.cli.groups.service import Logging

if TYPE_CHECKING:
    from moorage.decision.decider import Decider
    from moorage.drain.standing import Standing
    from moorage.kube.client import Client

_DESCRIPTION = """\
Gives the cluster the taint moorage/drain:NoSchedule, and follows the descheduler's strategy Drain as it empties the
cluster. Exits with 0 when nothing is left, 1 when something is, and 2 on bad input. Interrupting it stops nothing.

  moorage drain eu-west --context karmada --dry-run
  moorage drain eu-west --context karmada
  moorage drain eu-west --context karmada --undo"""
_PROGRESS_SECONDS = 5.0


class Karmada(Flags):
    """Control plane"""

    kubeconfig: str = flag("", "The kubeconfig of a Karmada API server; KUBECONFIG by default.", placeholder="PATH")
    context: str = flag("", "The context to use.", placeholder="NAME")


class Rehearsal(decision_flags.SchedulerDecisionFlags):
    """For --dry-run: give what the scheduler and the descheduler have"""

    descheduler_config: Path | None = flag(None, "The descheduler's DeschedulerConfiguration file.")


class Settings(Features):
    cluster: str = argument("CLUSTER", "The member cluster.")
    dry_run: bool = flag(False, "Show what would move and what would be left, and change nothing.")
    undo: bool = flag(False, "Lift the taint.")
    timeout: Duration = flag(0.0, "Stop following after this long, while the drain goes on. 0 for no limit.")
    may_lose: tuple[str, ...] = flag(
        (),
        "Losses to accept for all that is in the cluster, until --undo: volumes, running-work, availability, contents.",
        placeholder="LIST",
    )
    karmada: Karmada = group()
    rehearsal: Rehearsal = group()
    logging: Logging = group()

    def problems(self) -> Iterator[str]:
        if self.dry_run and self.undo:
            yield "--dry-run cannot be combined with --undo"
        if fault := losses.parse(",".join(self.may_lose))[1]:
            yield f"--may-lose: {fault}"
        if self.may_lose and self.undo:
            yield "--may-lose cannot be combined with --undo"
        if self.timeout < 0:
            yield "--timeout must not be negative"
        if self.timeout and (self.dry_run or self.undo):
            yield "--timeout does not apply to --dry-run or --undo, which wait for nothing"
        if self.rehearsal.explicit and not self.dry_run:
            yield "the scheduler's and the descheduler's settings are only for --dry-run; a drain runs with their own"


def run(settings: Settings, invocation: Invocation) -> int:
    from moorage.kube.errors import KubeError
    from moorage.runtime import loops

    try:
        with loops.runner() as runner:
            return loops.run(runner, _run(settings, invocation))
    except KubeError as error:
        raise errors.UsageError(f"cannot drain {settings.cluster}: {error}") from None


async def _run(settings: Settings, invocation: Invocation) -> int:
    from moorage.descheduler import configuration
    from moorage.drain import following, rehearsal, report, taint
    from moorage.drain.standing import Stage
    from moorage.preview.input import live

    cluster, config = settings.cluster, configuration.read(settings.rehearsal.descheduler_config)
    versioned = Versioned(settings, lambda each: each.rehearsal.setup(invocation, each))
    async with contextlib.AsyncExitStack() as stack:
        client = await stack.enter_async_context(live.connected(settings.karmada.kubeconfig, settings.karmada.context))
        # Lifting the taint decides nothing, so it needs no version.
        decider = (versioned.offline if settings.undo else await versioned.for_command(client)).decider()
        stack.push_async_callback(decider.close)
        await stack.enter_async_context(_watching(client, decider, cluster))
        may_lose = losses.parse(",".join(settings.may_lose))[0]
        if settings.undo:
            was_there = await taint.put(client, cluster, present=False)
            _say(f"{cluster} takes workloads again." if was_there else f"{cluster} was not being drained.")
            return 0
        if settings.dry_run:
            if settings.rehearsal.descheduler_config and not config.strategy("Drain"):
                output.print_notices([f"{settings.rehearsal.descheduler_config} does not list the strategy Drain"])
            standings, cut_short = await rehearsal.rehearse(decider, cluster, config, may_lose), ""
            moved = sum(each.stage is Stage.MOVING for each in standings)
            left = sum(each.stage in (Stage.LEFT, Stage.NEEDED) for each in standings)
        else:
            is_new = await taint.put(client, cluster, present=True, may_lose=may_lose)
            _say(f"Draining {cluster}." if is_new else f"{cluster} is being drained already.")
            standings, moved, cut_short = await following.follow(
                client, decider, cluster, limit=settings.timeout, show=_progress()
            )
            left = sum(each.stage is not Stage.STAYS for each in standings)
            _say("")
    output.print_lines(report.listing(standings, width=output.width(), is_dry=settings.dry_run))
    if cut_short:
        _say(cut_short)
    output.print_lines([report.verdict(cluster, moved, left, is_dry=settings.dry_run, is_over=not cut_short)])
    return int(left > 0 or bool(cut_short))


@contextlib.asynccontextmanager
async def _watching(client: "Client", decider: "Decider", cluster: str) -> AsyncIterator[None]:
    from moorage.decision.following import Following
    from moorage.decision.mirror import Mirror
    from moorage.schema import spelling

    following = Following(client, Mirror(decider))
    async with following.running():
        await following.loaded()
        if cluster not in (known := decider.clusters.clusters):
            raise errors.UsageError(f"there is no cluster {cluster}{spelling.suggestion(cluster, known)}")
        yield


def _progress() -> Callable[[Sequence["Standing"], int], None]:
    """Plain lines, which suit a pipeline's log as well as a terminal."""
    from moorage.api import move
    from moorage.drain import report
    from moorage.drain.standing import Stage

    began, told, last, last_at = time.monotonic(), set[str](), "", -_PROGRESS_SECONDS

    def show(standings: Sequence["Standing"], moved: int) -> None:
        nonlocal last, last_at
        elapsed, text = time.monotonic() - began, report.progress(standings, moved)
        if text != last and elapsed - last_at >= _PROGRESS_SECONDS:
            last, last_at = text, elapsed
            _say(f"{elapsed:5.0f}s  {text}")
        for each in standings:
            stored = move.under_way(each.binding)
            why = each.detail if each.stage in (Stage.JOB, Stage.LEFT) else stored.why if stored else ""
            if why and each.binding.is_workload and (news := f"{each.binding.key}: {why}") not in told:
                told.add(news)
                _say(f"        {news}")

    return show


def _say(text: str) -> None:
    print(errors.printable(text), flush=True)


COMMAND = Command(settings=Settings, run=run, description=_DESCRIPTION)
