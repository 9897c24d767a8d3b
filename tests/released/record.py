"""The names that the last release's manual shows, one a line. Only hack/record-release writes these files."""

import re
from pathlib import Path

FOLDER = Path(__file__).parent


def read(part):
    return set((FOLDER / f"{part}.txt").read_text().splitlines())


def write(part, offered, manual):
    """Keeps each entry whose last name is a word of the manual."""
    words = set(re.findall(r"[\w-]+", manual))
    shown = sorted(each for each in offered if re.findall(r"[\w-]+", each)[-1] in words)
    (FOLDER / f"{part}.txt").write_text("".join(f"{each}\n" for each in shown))


def assert_kept(part, offered):
    released = read(part)
    assert released, f"{part}.txt is empty"
    gone = sorted(released - set(offered))
    assert not gone, "Released, but no longer offered:\n" + "\n".join(gone)
