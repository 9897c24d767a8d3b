"""The two ways a command ends early, and wording shared by their messages."""

import re

# Control characters, line and paragraph separators, bidirectional overrides, and bytes that were not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class UsageError(Exception):
    """The command line, or a file that it names, is wrong. Each argument is one fault; the exit status is 2."""


class Failure(Exception):
    """The command cannot go on, for a reason that needs no traceback. The exit status is 1."""


def printable(text: str) -> str:
    """Escape whatever in `text` could move a terminal's cursor or forge a line of a log."""
    return _UNPRINTABLE.sub(lambda found: found.group().encode("unicode_escape").decode(), text)
