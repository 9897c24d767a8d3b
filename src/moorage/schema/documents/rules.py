"""The limits on a document, and kubectl's rules for its scalars.

PyYAML's own rules differ: it reads `1:30` as 90, `1e3` as text and a date as an object.
"""

import base64
import functools
import math
import re
from typing import Any

import yaml

# The deepest objects in common use, CRDs with pod templates, stay under 50.
MAX_DEPTH = 200
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"

_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"([-+]?)(?:(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|[1-9][0-9]*)|(0[0-7]*))")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_LONGEST_NUMBER = 400
_TAG_TYPES: dict[str, tuple[type, ...]] = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}


def number(text: str) -> int | float:
    """A number written with a point or an exponent. kubectl sends `3.0` as `3`, so it is a valid replica count."""
    value = float(text)
    if not math.isfinite(value):
        raise ValueError("a number is out of range")
    return int(value) if value.is_integer() and abs(value) < 2**63 else value


def scalar(event: yaml.ScalarEvent) -> Any:
    """Raises ValueError."""
    if not event.tag:
        return event.value if event.style else _unquoted(event.value)
    name = event.tag.removeprefix("tag:yaml.org,2002:")
    if name == "binary":
        return base64.b64decode(event.value).decode(errors="replace")
    if name not in _TAG_TYPES:
        return event.value
    if type(value := _unquoted(event.value)) not in _TAG_TYPES[name]:
        raise ValueError(f"the value is not a !!{name}")
    return value


def key(value: object) -> str:
    """A key as JSON has it. Raises ValueError."""
    if value is None or isinstance(value, dict | list):
        raise ValueError("a key must be text, a number or a boolean")
    return value if isinstance(value, str) else str(value).lower()


# The cache also makes the repeated keys and values of a large dump share one string.
@functools.lru_cache(maxsize=8192)
def _unquoted(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or len(text) > _LONGEST_NUMBER:
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} has no JSON form; quote it if it is text")
    digits = text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        value = int(match[1] + match[2], 0) if match[2] else int(match[1] + match[3], 8)
        if -(2**63) <= value < 2**64:
            return value
    # A commit hash such as 12e45678 is out of range, and stays text.
    return number(digits) if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)) else text
