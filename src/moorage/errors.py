"""The two ways a command ends early, and the escaping of text that is shown to a person."""


class UsageError(Exception):
    """The command line, or a file that it names, is wrong. Each argument is one fault; the exit status is 2."""


class Failure(Exception):
    """The command cannot go on, for a reason that needs no traceback. The exit status is 1."""


def printable(text: str) -> str:
    """Escape whatever in `text` is invisible, or could move a terminal's cursor or forge a line of a log."""
    return text if text.isprintable() else "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
