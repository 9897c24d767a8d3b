"""Output of the one-off commands: colour and progress on a terminal, plain text anywhere else."""

import contextlib
import os
import shutil
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from moorage import errors

if TYPE_CHECKING:
    from moorage.preview.render.terminal import Line

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_WIDEST = 140
_PATIENCE_SECONDS = 1.0


def width() -> int | None:
    """How wide paragraphs may be; None in a pipe."""
    return max(40, min(shutil.get_terminal_size().columns, _WIDEST)) if sys.stdout.isatty() else None


def print_lines(lines: Iterable["Line"]) -> None:
    is_capable = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    colours = not os.environ.get("NO_COLOR") and (is_capable or bool(os.environ.get("FORCE_COLOR")))
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        text = "".join(
            f"\x1b[{_CODES[style]}m{errors.printable(part)}\x1b[0m" if colours and style else errors.printable(part)
            for part, style in line
        )
        print(text if text.isascii() else text.encode(encoding, "backslashreplace").decode(encoding))


def print_bytes(chunks: Iterable[bytes]) -> None:
    """For formats that are UTF-8 whatever the locale."""
    sys.stdout.flush()
    sys.stdout.buffer.writelines(chunks)


def print_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        print(f"notice: {errors.printable(notice)}", file=sys.stderr)


class Progress:
    """What the work has come to. The work only notes it; another thread draws it."""

    def __init__(self) -> None:
        self.state: tuple[str, int, int | None] = ("Reading", 0, None)

    def deciding(self, done: int, total: int) -> None:
        self.state = ("Deciding", done, total)


@contextlib.contextmanager
def progress() -> Iterator[Progress]:
    """Shown on standard error, if that is a terminal and the work takes more than a moment."""
    noted, finished = Progress(), threading.Event()
    painter = threading.Thread(target=_draw, args=(noted, finished), daemon=True)
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        painter.start()
    try:
        yield noted
    finally:
        finished.set()
        if painter.is_alive():
            painter.join()


def _draw(noted: Progress, finished: threading.Event) -> None:
    if finished.wait(_PATIENCE_SECONDS):
        return
    from rich import console, progress

    columns = ("{task.description}", progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn())
    terminal = console.Console(stderr=True)
    with progress.Progress(
        *columns, console=terminal, transient=True, auto_refresh=False, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=None)
        while True:
            description, done, total = noted.state
            bar.update(task, description=description, completed=done, total=total, refresh=True)
            if finished.wait(0.1):
                return
