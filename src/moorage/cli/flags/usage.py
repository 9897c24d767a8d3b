"""The text of `--help`."""

import shutil
import textwrap
from collections.abc import Mapping
from typing import Any

from moorage.cli.flags import declare
from moorage.cli.flags.command import Command, Invocation

_HELP_INDENT = " " * 8


def overview(program: str, summaries: Mapping[str, str]) -> str:
    width = max(map(len, summaries))
    return "\n".join(
        [
            "A scheduler, descheduler and estimator for Karmada.",
            "",
            f"Usage: {program} COMMAND [flags]",
            "",
            "Commands:",
            *(f"  {name:{width}}  {summary}" for name, summary in summaries.items()),
            "",
            f'Run "{program} COMMAND --help" for its flags.',
        ]
    )


def of_command(name: str, command: Command[Any], *, summary: str, invocation: Invocation) -> str:
    options = declare.options(command.settings)
    synopsis = [invocation.program, name, *(_argument(o) for o in options if o.declared.positional), "[flags]"]
    sections: dict[str, list[str]] = {}
    for option in sorted(options, key=lambda option: not option.declared.positional):
        if not option.declared.inert:
            sections.setdefault("Arguments" if option.declared.positional else option.heading, []).append(
                _entry(option)
            )
    if inert := [f"--{option.name}" for option in options if option.declared.inert]:
        sections["Accepted as in Karmada's programs, without effect"] = [_fill(", ".join(inert), indent="  ")]
    blocks = [
        summary,
        _prose(command.description),
        f"Usage: {' '.join(synopsis)}",
        *("\n".join([f"{heading}:", *entries]) for heading, entries in sections.items()),
        _prose(command.epilogue(invocation)) if command.epilogue else "",
    ]
    return "\n\n".join(filter(None, blocks))


def _argument(option: declare.Option) -> str:
    text = option.declared.placeholder + ("..." if option.kind.many else "")
    return text if option.declared.required else f"[{text}]"


def _entry(option: declare.Option) -> str:
    declared = option.declared
    if declared.positional:
        return f"  {declared.placeholder}\n{_fill(declared.help, indent=_HELP_INDENT)}"
    short = f"-{declared.short}, " if declared.short else ""
    title = f"  {short}--{option.name} {declared.placeholder or option.kind.placeholder}".rstrip()
    default = option.kind.show(option.default) if option.default else ""
    return f"{title}\n{_fill(declared.help + (f' Default: {default}' if default else ''), indent=_HELP_INDENT)}"


def _prose(text: str) -> str:
    paragraphs = textwrap.dedent(text).strip("\n").split("\n\n")
    return "\n\n".join(part if "\n " in f"\n{part}" else _fill(part, indent="") for part in paragraphs)


def _fill(text: str, *, indent: str) -> str:
    width = max(40, min(shutil.get_terminal_size((100, 24)).columns, 100))
    return textwrap.fill(
        text, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )
