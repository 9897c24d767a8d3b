"""`moorage console`."""

import asyncio
import contextlib
import dataclasses
import gc
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from moorage import errors, garbage
from moorage.cli import output
from moorage.cli.flags.command import Command, Invocation
from moorage.cli.flags.declare import flag
from moorage.cli.groups import from_values, previewing

if TYPE_CHECKING:
    from moorage.config.setup import Setup
    from moorage.console.questions import Question
    from moorage.console.what_ifs import Answer, Progress
    from moorage.preview.input.files import Found

_DESCRIPTION = """\
Serves the fleet, its workloads, queues and history, and a what-if form, on loopback. It only reads, with your own
kubeconfig. Open the address that it prints: its token lets your browser in, and is new each time. Give it the
scheduler's settings, so that its queues and explanations are the scheduler's.

  moorage console --context karmada --values moorage.yaml
  moorage console -f examples/fleet -f examples/workloads"""


class Settings(previewing.Looking):
    port: int = flag(8470, "The port on 127.0.0.1. With 0, any that is free.")

    def problems(self) -> Iterator[str]:
        if not 0 <= self.port < 2**16:
            yield "--port must be from 0 to 65535"


def run(settings: Settings, invocation: Invocation) -> int:
    from moorage.kube.errors import KubeError
    from moorage.runtime import loops

    announce = sys.stdout
    try:
        with contextlib.redirect_stdout(sys.stderr), loops.runner() as runner:
            loops.run(
                runner,
                _serve(from_values.underlay(settings), invocation, lambda text: print(text, file=announce, flush=True)),
            )
    except KubeError as error:
        raise errors.UsageError(f"cannot follow the control plane: {error}") from None
    except asyncio.CancelledError:
        pass
    return 0


async def _serve(settings: Settings, invocation: Invocation, say: Callable[[str], None]) -> None:
    from moorage.api.usage import Day
    from moorage.console import server, sources
    from moorage.console.what_ifs import WhatIfs
    from moorage.preview.input import files, manifests, records

    findings, plane = manifests.Findings(), settings.control_plane
    async with contextlib.AsyncExitStack() as cleanup:
        client, setup = await previewing.set_up(settings, invocation, cleanup, estimators=settings.estimators.in_use())
        # So that a what-if warns if Karmada has been upgraded since the start.
        settings = dataclasses.replace(settings, karmada_version=setup.karmada)
        written = list(files.read(settings.files, findings))
        estimators = await previewing.estimators_of(client, settings.estimators, cleanup)
        cleanup.push_async_callback((decider := setup.decider(estimators=estimators)).close)
        source: sources.ControlPlane | sources.Files
        if client:
            source = sources.ControlPlane(plane.context or plane.kubeconfig, client, decider, settings.lease_namespace)
            await cleanup.enter_async_context(source.running())
        else:
            written, days = records.take_out(written, Day, findings)
            state = previewing.load(settings, setup, previewing.Stored(), written, findings)
            output.print_notices(manifests.describe(findings.notices))
            source = await sources.Files.load(", ".join(settings.files), state, decider, days)
        what_ifs = WhatIfs(_answering(settings, setup, written))
        url = await cleanup.enter_async_context(server.serving(source, what_ifs, settings.port))
        if task := asyncio.current_task():
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        say(f"The console is at {url} until you press Ctrl-C.")
        if isinstance(source, sources.ControlPlane):
            await source.wait_until_loaded()
        # Otherwise a view now and then pays for a walk over everything that was loaded.
        gc.freeze()
        await asyncio.Event().wait()


def _answering(settings: Settings, setup: "Setup", written: Sequence["Found"]) -> "Answer":
    """Each what-if is a plan of its own, with its own plugins, of the control plane as it is then."""
    from moorage.console import server
    from moorage.console.questions import FIELDS
    from moorage.preview.input.manifests import Findings
    from moorage.preview.questions.asking import Questions
    from moorage.runtime import loops

    async def plan(question: "Question", progress: "Progress") -> previewing.Result:
        findings, what_if = Findings(), previewing.WhatIf(**question.asked)
        async with contextlib.AsyncExitStack() as cleanup:
            cleanup.enter_context(garbage.rarely_collected())
            client = await previewing.connect(settings, cleanup)
            stored = await previewing.fetch(client, settings, settings.estimators, setup, findings, cleanup)
            state = previewing.load(settings, setup, stored, written, findings)
            if any(what_if.problems()):
                raise errors.UsageError("It is optimized: choose from the list")
            scenario = what_if.scenario(state, "", lambda name: f"{FIELDS[name]}:")
            return await previewing.answer(
                Questions(), state, scenario, setup, stored, findings, lambda _: None, progress
            )

    def answer(question: "Question", progress: "Progress") -> str:
        with loops.runner() as runner:
            return server.report(question, *loops.run(runner, plan(question, progress)))

    return answer


COMMAND = Command(settings=Settings, run=run, description=_DESCRIPTION)
