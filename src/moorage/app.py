"""One's own `moorage` command, with plugins that are passed in code and are on by default.

from moorage import app
from my_plugins import NeedsGpu

app.main([NeedsGpu])
"""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from moorage.cli import main as cli

if TYPE_CHECKING:
    from moorage import Plugin

__all__ = ["main"]


def main(plugins: Iterable[type["Plugin"]], *, argv: Sequence[str] | None = None, program: str = "") -> NoReturn:
    """Run the command line and exit. `argv` and `program`, its name in messages, default to the process's own.

    It has all of `moorage`'s commands. Flags with no command before them are those of `scheduler`, so that the
    Deployment of a custom karmada-scheduler keeps its arguments.
    """
    if isinstance(plugins, type):
        raise TypeError(f"main takes a list of plugins: main([{plugins.__name__}])")
    argv = sys.argv[1:] if argv is None else argv
    if argv and argv[0].startswith("-") and argv[0] not in ("-h", "--help", "--version"):
        argv = ["scheduler", *argv]
    script = Path(sys.argv[0])
    program = program or (script.parent.name if script.name == "__main__.py" else script.name)
    sys.exit(cli.main(argv, program=program, plugins=list(plugins)))
