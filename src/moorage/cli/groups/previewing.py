"""What the commands that only read share: the flags that name the input and the what-if, loading, and planning."""

import contextlib
import datetime
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from moorage import garbage
from moorage.cli import output
from moorage.cli.flags.command import Invocation
from moorage.cli.flags.declare import Flags, flag, group
from moorage.cli.flags.values import Repeated
from moorage.cli.groups import from_values
from moorage.cli.groups.detecting import Versioned
from moorage.cli.groups.estimator_client import OptionalEstimatorClient
from moorage.cli.groups.features import Features
from moorage.cli.groups.service import Logging
from moorage.schema import spelling

if TYPE_CHECKING:
    from moorage.api.binding import Key
    from moorage.config.setup import Setup
    from moorage.estimator.client.estimators import Estimators
    from moorage.kube.client import Client
    from moorage.preview.explain.explanation import Explanation
    from moorage.preview.input.files import Found
    from moorage.preview.input.manifests import Findings
    from moorage.preview.input.readings import Readings
    from moorage.preview.plan.scenario import Scenario
    from moorage.preview.plan.state import State
    from moorage.preview.questions.answers import Answers
    from moorage.preview.questions.asking import Questions

_GOALS = ("survive", "level", "cost")


class ControlPlane(Flags):
    """Control plane"""

    kubeconfig: str = flag("", "The kubeconfig of a Karmada API server, which is only read.", placeholder="PATH")
    context: str = flag("", "The context to use, in that file or else in KUBECONFIG.", placeholder="NAME")


class WhatIf(Flags):
    """What if"""

    drain: Repeated = flag((), "Move everything off this cluster. May be repeated.", placeholder="CLUSTER")
    fail: Repeated = flag(
        (),
        "Lose the clusters with this region, zone, provider or label, or one by name. May be repeated. "
        "In plan, a value of * tries each loss in turn.",
        placeholder="KEY=VALUE",
    )
    scale: Repeated = flag(
        (), "Change a replica count, as in deployment/web=40. May be repeated.", placeholder="NAME=N"
    )
    rebalance: bool = flag(False, "Reschedule every binding, as a WorkloadRebalancer would.")
    optimize: tuple[str, ...] = flag(
        (),
        "Make the moves of the strategy Optimize, for these goals in turn: survive, level, cost.",
        placeholder="LIST",
    )
    max_moved: str = flag("10%", "The most replicas that --optimize moves, or a percentage of all.", placeholder="N|P%")
    max_load: str = flag("90%", "The highest load to which --optimize fills a cluster.", placeholder="P%")

    def problems(self) -> Iterator[str]:
        for at, goal in enumerate(self.optimize):
            if goal not in _GOALS or goal in self.optimize[:at]:
                advice = spelling.suggestion(goal, _GOALS) if goal not in _GOALS else ""
                yield f'--optimize: name each of {", ".join(_GOALS)} at most once, not "{goal}"{advice}'
        if not re.fullmatch(r"[1-9][0-9]{0,8}|(100|[1-9][0-9]?)%", self.max_moved):
            yield "--max-moved: write a number of replicas or a whole percentage, as in 200 or 10%"
        if not re.fullmatch(r"(100|[1-9][0-9]?)%", self.max_load):
            yield "--max-load: write a whole percentage, as in 90%"
        if not self.optimize and (self.given("max_moved") or self.given("max_load")):
            yield "--max-moved and --max-load need --optimize"

    @property
    def is_sweep(self) -> bool:
        from moorage.preview.plan import scenario

        return any(map(scenario.is_sweep, self.fail))

    def scenario(self, state: "State", namespace: str, label: Callable[[str], str] = "--{}".format) -> "Scenario":
        from moorage.optimize import aims
        from moorage.preview.plan import scenario

        goals = [each for goal in self.optimize for each in aims.GOALS if each == goal]
        return scenario.resolve(
            state,
            drain=self.drain,
            fail=self.fail,
            scale=self.scale,
            rebalance=self.rebalance,
            namespace=namespace,
            optimize=aims.Aims(goals, self.max_moved, int(self.max_load[:-1]) / 100) if goals else None,
            label=label,
        )


class Reading(Features):
    """The settings of a command that reads files or a control plane."""

    files: Repeated = flag(
        (),
        "A YAML or JSON file, a folder of them, or - for standard input. Later objects edit or replace earlier ones.",
        name="filename",
        short="f",
        placeholder="PATH",
    )
    namespace: str = flag(
        "", "The namespace of objects that name none, and of workloads named here.", short="n", placeholder="NAME"
    )
    control_plane: ControlPlane = group()
    deciding: from_values.DecisionFlagsOrValues = group()
    logging: Logging = group()

    @property
    def is_live(self) -> bool:
        return bool(self.control_plane.kubeconfig or self.control_plane.context)

    def problems(self) -> Iterator[str]:
        if not self.files and not self.is_live:
            yield "name the input: files with -f PATH, a control plane with --kubeconfig or --context, or both"
        if self.files.count("-") > 1:
            yield "standard input can be read only once"
        if "" in self.files:
            yield "-f needs a path"


class Asking(Reading):
    """The settings of a command that may ask the members' estimators too."""

    estimators: OptionalEstimatorClient = group()

    def problems(self) -> Iterator[str]:
        if self.estimators.in_use() and not self.is_live:
            yield "--enable-scheduler-estimator needs --kubeconfig or --context, to find the estimators' Services"


class Looking(Asking):
    """The settings of `status` and `console`, which show one source as it is."""

    lease_namespace: str = flag("karmada-system", "Where the schedulers' Leases are.", placeholder="NAME")

    def problems(self) -> Iterator[str]:
        if self.files and self.is_live:
            yield "give files or a control plane, not both; moorage plan shows what files would change"


class Previewing(Asking):
    """The settings that `plan` and `explain` start from."""

    everything: bool = flag(False, "List every binding and cluster, however many there are.", name="all")
    base: Repeated = flag(
        (),
        "The manifests before the change, such as the main branch's render. What is the same in -f is unchanged, "
        "and what -f lacks is deleted.",
        placeholder="PATH",
    )
    what_if: WhatIf = group()

    def problems(self) -> Iterator[str]:
        if self.base and not self.files:
            yield "--base needs -f, with the manifests after the change"
        if "-" in self.base and [*self.base, *self.files].count("-") > 1:
            yield "standard input can be read only once"
        if "" in self.base:
            yield "--base needs a path"


Choice = Callable[["State"], "Key | None"]
Result = tuple["Answers", dict["Key", "Explanation"]]


class Stored(NamedTuple):
    """What a control plane has given."""

    objects: Sequence["Found"] = ()
    workloads: "Readings | None" = None
    estimators: "Estimators | None" = None


def make_plan(
    settings: Previewing,
    invocation: Invocation,
    questions: "Questions",
    *,
    explain: Choice | None,
    base_values: tuple[Path, ...] = (),
) -> Result:
    """`explain` picks the binding to explain, or None for as many as a page holds."""
    from moorage.preview.input import files, manifests
    from moorage.runtime import loops

    async def make() -> Result:
        findings = manifests.Findings()
        async with contextlib.AsyncExitStack() as cleanup:
            cleanup.enter_context(garbage.rarely_collected())
            # Before any progress is drawn, since a credential plugin may have to ask something.
            client, setup = await set_up(settings, invocation, cleanup, estimators=settings.estimators.in_use())
            stored = await fetch(client, settings, settings.estimators, setup, findings, cleanup)
            progress = cleanup.enter_context(output.progress())
            # Of the base only the faults matter. It is empty for a repository's first change.
            base = files.read(settings.base, manifests.Findings(findings.faults))
            state = load(settings, setup, stored, files.read(settings.files, findings), findings, base)
            scenario = settings.what_if.scenario(state, settings.namespace)
            earlier = await _setup(before, invocation, client, settings.estimators.in_use()) if before else None
            return await answer(questions, state, scenario, setup, stored, findings, explain, progress, earlier)

    # Whatever a plugin prints must not end up in the report.
    with contextlib.redirect_stdout(sys.stderr), loops.runner() as runner:
        before = from_values.underlay(settings, in_place=base_values) if base_values else None
        settings = from_values.underlay(settings)
        return loops.run(runner, make())


def load(
    settings: Reading,
    setup: "Setup",
    stored: Stored,
    written: Iterable["Found"],
    findings: "Findings",
    base: Iterable["Found"] = (),
) -> "State":
    from moorage.preview.plan import state

    return state.load(
        itertools.chain(stored.objects, written),
        namespace=settings.namespace or "default",
        gates=setup.gates,
        karmada=setup.karmada,
        findings=findings,
        metadata_of=setup.metadata_of,
        stored_workloads=stored.workloads,
        base=base,
    )


async def answer(
    questions: "Questions",
    state: "State",
    scenario: "Scenario",
    setup: "Setup",
    stored: Stored,
    findings: "Findings",
    explain: Choice | None,
    progress: Callable[[int, int], None],
    base: "Setup | None" = None,
) -> Result:
    from moorage.preview.explain.explainer import Explainer
    from moorage.preview.questions import asking

    explainer = Explainer(state, scenario, explain(state)) if explain else None
    answers = await asking.ask(
        questions,
        state,
        scenario,
        lambda: setup.decider(estimators=stored.estimators),
        findings,
        now=datetime.datetime.now(datetime.UTC).replace(microsecond=0),
        explainer=explainer,
        progress=progress,
        base_decider=(lambda: base.decider(estimators=stored.estimators)) if base else None,
    )
    if explainer:
        explainer.add_dependencies(answers.plan.dependencies)
    return answers, explainer.explanations if explainer else {}


async def set_up(
    settings: Reading, invocation: Invocation, cleanup: contextlib.AsyncExitStack, *, estimators: bool = False
) -> tuple["Client | None", "Setup"]:
    """A client, if the settings name a control plane, and the setup for its version of Karmada."""
    versioned = Versioned(settings, lambda each: each.deciding.setup(invocation, each, estimators=estimators))
    client = await connect(settings, cleanup)
    return client, await versioned.for_command(client) if client else versioned.offline


async def _setup(settings: Reading, invocation: Invocation, client: "Client | None", estimators: bool) -> "Setup":
    versioned = Versioned(settings, lambda each: each.deciding.setup(invocation, each, estimators=estimators))
    return await versioned.for_command(client) if client else versioned.offline


async def connect(settings: Reading, cleanup: contextlib.AsyncExitStack) -> "Client | None":
    """None, unless the settings name a control plane."""
    if not settings.is_live:
        return None
    from moorage.preview.input import live

    source = settings.control_plane
    return await cleanup.enter_async_context(live.connected(source.kubeconfig, source.context))


async def fetch(
    client: "Client | None",
    settings: Reading,
    asking: OptionalEstimatorClient | None,
    setup: "Setup",
    findings: "Findings",
    cleanup: contextlib.AsyncExitStack,
) -> Stored:
    """Nothing without a client."""
    if not client:
        return Stored()
    from moorage.kube import karmada_version
    from moorage.preview.input import live, manifests, records

    stored = await live.read(client, findings)
    labels = await live.read_workloads(client, stored, setup.metadata_of, findings)
    stored += await records.recent(client, findings) if setup.shares_capacity else []
    if mismatch := await karmada_version.mismatch(client, settings.karmada_version):
        findings.notices.append(manifests.Finding(mismatch, live.ORIGIN))
    return Stored(stored, labels, await estimators_of(client, asking, cleanup))


async def estimators_of(
    client: "Client | None", asking: OptionalEstimatorClient | None, cleanup: contextlib.AsyncExitStack
) -> "Estimators | None":
    if not (client and asking and asking.in_use()):
        return None
    import prometheus_client

    return await cleanup.enter_async_context(asking.client(client, prometheus_client.CollectorRegistry()))
