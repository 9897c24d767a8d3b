"""The `moorage` command: finds the subcommand, parses its flags, runs it and turns its end into an exit status.

A command's module is imported only when it is named, so that `moorage --help` loads no numpy, aiohttp or grpc.
"""

import contextlib
import errno
import importlib
import os
import sys
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

from moorage import errors
from moorage.cli.flags import completion, declare, parser, usage
from moorage.cli.flags.command import Command, Invocation
from moorage.cli.groups import service
from moorage.schema import spelling


class Listing(NamedTuple):
    module: str
    """Has a `COMMAND`: see `moorage.cli.flags.command`."""
    summary: str


COMMANDS = {
    "scheduler": Listing(
        "moorage.cli.commands.scheduler", "Place workloads on clusters, in place of karmada-scheduler."
    ),
    "descheduler": Listing(
        "moorage.cli.commands.descheduler", "Take back replicas that would be better placed elsewhere."
    ),
    "estimator": Listing(
        "moorage.cli.commands.estimator", "Tell the scheduler what really fits in one member cluster."
    ),
    "doctor": Listing("moorage.cli.commands.doctor", "Find how Karmada is installed, and print the values that match."),
    "plan": Listing("moorage.cli.commands.plan", "Show what the scheduler would do, without writing anything."),
    "explain": Listing(
        "moorage.cli.commands.explain", "Show why one workload goes where it does, or what would make it fit."
    ),
    "status": Listing(
        "moorage.cli.commands.status", "Show what waits, who holds what, what moves and what has changed."
    ),
    "console": Listing("moorage.cli.commands.console", "Show the fleet, its workloads and what-ifs in a browser."),
    "usage": Listing("moorage.cli.commands.usage", "Show who used what, in resource-hours, and what it cost."),
    "simulate": Listing("moorage.cli.commands.simulate", "Replay a trace of jobs, to try queues before you use them."),
    "drain": Listing("moorage.cli.commands.drain", "Empty a cluster without losing a ready replica, or open it again."),
    "snapshot": Listing(
        "moorage.cli.commands.snapshot", "Save a control plane's clusters, policies and bindings to a file."
    ),
    "plugins": Listing(
        "moorage.cli.commands.plugins", "List the plugins and each profile's order; check a configuration."
    ),
    "new-plugin": Listing("moorage.cli.commands.new_plugin", "Write a plugin package to start from."),
}
_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF)
_BUILT_IN = {
    "version": "Print the version.",
    "completion": f"Print a completion script for {', '.join(completion.SHELLS)}.",
    "help": "Describe a command.",
}


def main(argv: Sequence[str] | None = None, *, program: str = "moorage", plugins: Sequence[type[Any]] = ()) -> int:
    """Run a command line (without the program's name) and return its exit status."""
    # numpy otherwise starts a thread for each of the node's cores, which a container's CPU limit then throttles.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    argv = sys.argv[1:] if argv is None else argv
    prefix = f"{program} {argv[0]}" if argv and argv[0] in COMMANDS else program
    # Python makes a closed stream None. Writes to the read-only stand-in for standard output fail, as they should.
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    faults: Sequence[object] = ()
    earlier_threads = set(threading.enumerate())
    try:
        status = _dispatch(argv, Invocation(program=program, plugins=tuple(plugins)))
        sys.stdout.flush()
    except (errors.UsageError, errors.Failure) as error:
        status, faults = 2 if isinstance(error, errors.UsageError) else 1, error.args
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        status = 141  # The reader has gone, as in `| head`.
    except OSError as error:
        if error.errno not in _WRITE_ERRORS:
            raise
        status, faults = 2, [f"{error.filename or 'cannot write the output'}: {error.strerror}"]
    with contextlib.suppress(OSError):
        for fault in faults:
            print(f"{prefix}: {errors.printable(str(fault))}", file=sys.stderr)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # Python flushes again at exit, and would change the status to 120.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    if lingering := [each for each in threading.enumerate() if not each.daemon and each not in earlier_threads]:
        from moorage.runtime import loops

        loops.exit_despite(lingering, status)
    return status


def load(name: str) -> Command[Any]:
    """Import a command. `load("scheduler").parse(args)` checks a command line without running it."""
    if name not in COMMANDS:
        hint = spelling.suggestion(name, [*COMMANDS, *_BUILT_IN]) or f"; the commands are {', '.join(COMMANDS)}"
        raise errors.UsageError(f'unknown command "{name}"{hint}')
    command: Command[Any] = importlib.import_module(COMMANDS[name].module).COMMAND
    return command


def _dispatch(argv: Sequence[str], invocation: Invocation) -> int:
    match argv:
        case []:
            print(_overview(invocation), file=sys.stderr)
            return 2
        case ["help" | "-h" | "--help"]:
            print(_overview(invocation))
        case ["help", name] | [name, "-h" | "--help"] if name in _BUILT_IN:
            print(_BUILT_IN[name])
        case ["help", name]:
            print(usage.of_command(name, load(name), summary=COMMANDS[name].summary, invocation=invocation))
        case ["version" | "--version"]:
            from moorage.runtime import version

            print(version.describe(invocation.program))
        case ["version" | "help", *_, extra]:
            raise errors.UsageError(f'unexpected argument "{extra}"')
        case ["completion", *rest]:
            print(completion.script(invocation.program, rest))
        case [completion.REQUEST, *words]:
            print(*_complete(words), sep="\n")
        case _:
            return _run(argv[0], argv[1:], invocation)
    return 0


def _run(name: str, argv: Sequence[str], invocation: Invocation) -> int:
    command = load(name)
    words = parser.split(command.settings, argv)
    # A command that takes arguments may well be given one called "version".
    takes_arguments = any(option.declared.positional for option in declare.options(command.settings))
    built_in = words.arguments[0] if words.arguments and not takes_arguments else None
    if words.wants_help or built_in == "help":
        return _dispatch(["help", name], invocation)
    if built_in in _BUILT_IN:
        return _dispatch(words.arguments, invocation)
    settings = parser.convert(command.settings, words)

    import structlog

    from moorage.runtime import logs

    logging = next((part for part in settings.parts() if isinstance(part, service.Logging)), None)
    logs.configure(*((logging.v, logging.logging_format) if logging else ()))
    for option in declare.inert_given(settings):
        structlog.get_logger().warning("This flag does nothing", flag=f"--{option.name}", reason=option.declared.help)
    return command.run(settings, invocation)


def _overview(invocation: Invocation) -> str:
    return usage.overview(invocation.program, {name: row.summary for name, row in COMMANDS.items()} | _BUILT_IN)


def _complete(words: Sequence[str]) -> Sequence[str]:
    if len(words) < 2 or words[0] == "help":
        return [*COMMANDS, *_BUILT_IN]
    if words[0] == "completion":
        return completion.SHELLS
    return completion.candidates(load(words[0]).settings, words[1:]) if words[0] in COMMANDS else []
