"""Namespaces as users list them."""

import fnmatch
import re
from collections.abc import Sequence

_SPELLING = re.compile(r"[-a-z0-9*?]{1,63}")


class Namespaces:
    """Names, in which `*` and `?` are wildcards. Raises `ValueError` for one that can match nothing."""

    def __init__(self, listed: Sequence[str], key: str = "namespaces") -> None:
        """`key` begins each line of the error, so that it is reported at that key of a plugin's arguments."""
        if faults := [each for each in listed if not _SPELLING.fullmatch(each)]:
            hint = "can match nothing; write it as in shop or team-*"
            raise ValueError("\n".join(f"{key}: {each!r} {hint}" for each in faults))
        self._listed = tuple(listed)

    def __contains__(self, namespace: str) -> bool:
        return any(fnmatch.fnmatchcase(namespace, each) for each in self._listed)
