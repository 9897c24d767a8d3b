"""Finds the name that a misspelt word was meant to be."""

import difflib
from collections.abc import Iterable


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name most like `word`, if their likeness reaches `cutoff` (0 to 1). Case, `-` and `_` do not count."""
    by_folded = {_folded(name): name for name in known}
    found = difflib.get_close_matches(_folded(word[:253]), by_folded, 1, cutoff)
    return by_folded[found[0]] if found else None


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """The end of a message, "; did you mean X?", or "" when no name is near."""
    meant = nearest(word, known, cutoff)
    return f"; did you mean {meant}?" if meant else ""


def _folded(name: str) -> str:
    return name.casefold().replace("_", "").replace("-", "")
