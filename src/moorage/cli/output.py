"""Output of the one-off commands: colour and progress on a terminal, plain text anywhere else."""

import contextlib
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, TextIO

from moorage import errors

if TYPE_CHECKING:
    from moorage.preview.render.terminal import Line

_WIDEST = 140
_PROGRESS_AFTER_SECONDS = 1.0


def width() -> int | None:
    """How wide paragraphs may be; None in a pipe."""
    return max(40, min(shutil.get_terminal_size().columns, _WIDEST)) if sys.stdout.isatty() else None


def print_lines(lines: Iterable["Line"]) -> None:
    from rich.style import Style

    colours = not os.environ.get("NO_COLOR") and (_is_terminal(sys.stdout) or os.environ.get("FORCE_COLOR"))
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        # Console.print would lay each line out again, which is too slow for a large plan.
        text = "".join(Style.parse(style if colours else "").render(errors.printable(part)) for part, style in line)
        print(text if text.isascii() else text.encode(encoding, "backslashreplace").decode(encoding))


def print_bytes(chunks: Iterable[bytes]) -> None:
    """For formats that are UTF-8 whatever the locale."""
    sys.stdout.flush()
    sys.stdout.buffer.writelines(chunks)


def print_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        print(f"notice: {errors.printable(notice)}", file=sys.stderr)


@contextlib.contextmanager
def progress(doing: str = "Deciding") -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error, if that is a terminal and the work lasts. Report decisions as `(done, total)`."""
    if not _is_terminal(sys.stderr):
        yield lambda _done, _total: None
        return
    from rich import console, progress

    columns = ("{task.description}", progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn())
    bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("Reading", total=None)
    delayed_start = threading.Timer(_PROGRESS_AFTER_SECONDS, bar.start)
    delayed_start.start()
    try:
        yield lambda done, total: bar.update(task, description=doing, completed=done, total=total)
    finally:
        delayed_start.cancel()
        delayed_start.join()
        bar.live.stop()


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"
