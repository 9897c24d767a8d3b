"""`moorage doctor`."""

import asyncio
import collections
import contextlib
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from moorage import errors
from moorage.cli import output
from moorage.cli.commands import descheduler, scheduler
from moorage.cli.flags import declare, parser
from moorage.cli.flags.command import Command, Invocation
from moorage.cli.flags.declare import Flags, flag, group
from moorage.cli.groups.features import Features
from moorage.cli.groups.service import Logging

if TYPE_CHECKING:
    from moorage.api.versions import Version
    from moorage.doctor.examination import Examination
    from moorage.doctor.gate_checks import Asked
    from moorage.doctor.programs import CommandLine, Flag
    from moorage.kube.client import Client

_DESCRIPTION = """\
Reads the cluster that runs Karmada's pods. The chart values go to standard output, in shadow mode, and what would go
wrong to standard error; a problem makes the exit status 1. It writes nothing, and uses only the keys of Secrets.

  moorage doctor --context host --karmada-context karmada >moorage.yaml"""
_FLAG = re.compile(r"--[\w-]*(?==|$)|-v(?=[=\d]|$)")


class Settings(Flags):
    """Host cluster"""

    kubeconfig: str = flag("", "The kubeconfig file.", placeholder="PATH")
    context: str = flag("", "The context of the cluster that runs Karmada's pods.", placeholder="NAME")
    namespace: str = flag("", "Look only in this namespace.", short="n", placeholder="NAME")
    deployment: str = flag("", "The Deployment of Karmada's scheduler, if there are several.", placeholder="NAME")
    karmada_context: str = flag(
        "",
        "The context of the Karmada API server, to check that bindings are guarded, and its version against the "
        "images'.",
        placeholder="NAME",
    )
    image_registry: str = flag("", "Where you pushed the images, for global.imageRegistry.", placeholder="REGISTRY")
    values: tuple[Path, ...] = flag(
        (),
        "Values that you will lay over the printed ones, to check that Karmada's controller manager has the feature "
        "gates that they need. They are not printed.",
        placeholder="FILE",
    )
    logging: Logging = group()


def run(settings: Settings, _invocation: Invocation) -> int:
    examination = asyncio.run(_examine(settings))
    output.print_bytes([examination.as_file()])
    sys.stdout.flush()
    findings = examination.findings
    for kind, texts in (("warning", findings.warnings), ("problem", findings.problems)):
        for text in dict.fromkeys(texts):
            print(f"{kind}: {errors.printable(text)}", file=sys.stderr)
    return 1 if findings.problems else 0


async def _examine(settings: Settings) -> "Examination":
    from moorage.doctor import binding_guard, examination
    from moorage.preview.input import live

    context, asked = settings.karmada_context, _asked(settings.values)
    async with live.connected(settings.kubeconfig, context) if context else contextlib.nullcontext() as karmada:
        version = await _version_of_api_server(karmada) if karmada else None
        of_guard = await binding_guard.warnings(karmada)
    async with live.connected(settings.kubeconfig, settings.context) as host:
        examined = await examination.examine(
            host,
            _read_flags,
            namespace=settings.namespace,
            deployment=settings.deployment,
            of_api_server=version,
            registry=settings.image_registry,
            asked=asked,
        )
    examined.findings.warnings += of_guard
    return examined


def _asked(paths: Sequence[Path]) -> "Asked":
    from moorage.cli.groups.chart import plugin_values
    from moorage.doctor.gate_checks import Asked

    chart, named = plugin_values.Values(paths), dict[str, bool]()
    if chart.config and not chart.config.is_sound:
        raise errors.UsageError(*chart.config.report())
    [gates] = (each.kind for each in declare.options(Features) if each.name == "feature-gates")
    for name, text, place in chart.arguments():
        try:
            named.update(gates.parse([text]) if name == "feature-gates" else ())
        except ValueError as error:
            raise errors.UsageError(f"{place}: {error}") from None
    return Asked(named, chart.estimator_gates, chart.named_plugins)


async def _version_of_api_server(karmada: "Client") -> "Version":
    from moorage.kube import karmada_version
    from moorage.kube.errors import KubeError

    try:
        version = await karmada_version.detect(karmada)
    except KubeError as error:
        raise errors.UsageError(f"--karmada-context: cannot read the schema of Karmada's bindings: {error}") from None
    if version is None:
        raise errors.UsageError("--karmada-context: the schema of its bindings does not tell Karmada's version")
    return version


def _read_flags(component: str, arguments: Sequence[str]) -> "CommandLine":
    """As Moorage's program would, but one flag at a time, so that a refused one hides no other."""
    from moorage.doctor.programs import CommandLine

    settings = scheduler.Settings if component == "scheduler" else descheduler.Settings
    options = {option.name: option for option in declare.options(settings)}
    texts, refused = collections.defaultdict[str, list[str]](list), []
    for name, words in _one_by_one(arguments):
        try:
            for known, given in parser.split(settings, words).texts.items():
                options[known].kind.parse(given)
                texts[known] += given
        except (errors.UsageError, ValueError):
            refused.append(name)
    return CommandLine({name: _flag(options[name], given, component) for name, given in texts.items()}, refused)


def _flag(option: declare.Option, texts: Sequence[str], component: str) -> "Flag":
    from moorage.doctor.programs import Flag

    value, declared = option.kind.parse(texts), option.declared
    is_default = value == (option.default if declared.chart_default is None else declared.chart_default)
    written = None if is_default or not declared.value else option.kind.write(value)
    return Flag(value, texts, declared.inert, option.in_chart(component), written)


def _one_by_one(arguments: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """Each flag's name, and its words up to the next flag."""
    starts = [(at, found[0]) for at, word in enumerate(arguments) if (found := _FLAG.match(word))]
    for (start, name), (end, _) in zip(starts, [*starts[1:], (len(arguments), "")], strict=False):
        yield name, arguments[start:end]


COMMAND = Command(settings=Settings, run=run, description=_DESCRIPTION)
