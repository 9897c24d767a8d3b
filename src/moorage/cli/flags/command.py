"""The shape of a command. Its module, listed in `moorage.cli.main`, ends with

    COMMAND = Command(settings=Settings, run=run)

Parsing is separate from running, so that a command line can be checked without starting anything.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from moorage.cli.flags import declare, parser


@dataclass(frozen=True, kw_only=True)
class Invocation:
    """What a command learns from its caller, apart from its settings."""

    program: str = "moorage"
    plugins: Sequence[type[Any]] = ()
    """Plugin classes passed in code, by one's own command."""


@dataclass(frozen=True, kw_only=True)
class Command(Generic[declare.F]):
    settings: type[declare.F]
    run: Callable[[declare.F, Invocation], int]
    """Returns the exit status, or raises UsageError or Failure. Logging is already set up."""
    description: str = ""
    """Shown at the top of `--help`, after the summary. Indented paragraphs are kept as they are."""
    epilogue: Callable[[Invocation], str] | None = None
    """Shown at the end of `--help`, for what is known only at run time, such as the plugins' names."""

    def parse(self, argv: Sequence[str]) -> declare.F:
        return parser.parse(self.settings, argv)
