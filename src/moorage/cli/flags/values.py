"""How the text of a flag becomes a value, for each type that a flag may have. The rules are those of Go's pflag."""

import csv
import math
import re
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from moorage.schema import durations, spelling

_BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True) | dict.fromkeys(
    ("0", "f", "F", "false", "False", "FALSE"), False
)
_LEADING_ZERO_OCTAL = re.compile(r"[+-]?0[0-7_]+")


@dataclass(frozen=True)
class Kind:
    """One type of flag. Name a new one with `Annotated[T, Kind(...)]`."""

    placeholder: str
    """What `--help` shows after the flag. Empty for a switch, which takes a value only after `=`."""
    parse: Callable[[Sequence[str]], Any]
    """Turns the text of every occurrence, in order, into the value. Raises ValueError."""
    show: Callable[[Any], str] = str
    choices: tuple[str, ...] = ()
    many: bool = False
    """Whether occurrences add up, instead of the last one winning."""
    written: Any = str
    """Its type in a YAML file."""
    write: Callable[[Any], object] = str
    """Turns the value into what a YAML file holds."""


def last(parse: Callable[[str], Any]) -> Callable[[Sequence[str]], Any]:
    """For a flag whose last occurrence wins. The earlier ones must still be valid."""
    return lambda texts: [parse(text) for text in texts].pop()


def parse_bool(text: str) -> bool:
    if text not in _BOOLEANS:
        raise ValueError("expected true or false")
    return _BOOLEANS[text]


def _parse_int(text: str) -> int:
    try:
        value = int(_bare(text), 8 if _LEADING_ZERO_OCTAL.fullmatch(text) else 0)
    except ValueError:
        raise ValueError("expected a whole number") from None
    if not -(2**63) <= value < 2**63:
        raise ValueError("the number is out of range")
    return value


def _parse_float(text: str) -> float:
    try:
        value = float(_bare(text))
    except ValueError:
        raise ValueError("expected a number") from None
    if not math.isfinite(value):
        raise ValueError("expected a finite number")
    return value


def _without_point(number: float) -> float:
    return int(number) if number.is_integer() else number


def _bare(text: str) -> str:
    """Python reads numbers with blanks around them and in other scripts' digits; Go does not."""
    if not text.isascii() or text != text.strip():
        raise ValueError(text)
    return text


def _parse_comma_lists(texts: Sequence[str]) -> tuple[str, ...]:
    try:
        return tuple(item for text in texts for row in csv.reader([text], strict=True) for item in row)
    except csv.Error:
        raise ValueError("expected a list separated by commas, on one line and with its quotes closed") from None


def _parse_path(text: str) -> Path:
    if not text:
        raise ValueError("expected a path")
    return Path(text)


def _one_of(choices: tuple[str, ...]) -> Kind:
    def parse(text: str) -> str:
        if text not in choices:
            raise ValueError(f"expected one of {', '.join(choices)}{spelling.suggestion(text, choices)}")
        return text

    return Kind("|".join(choices), last(parse), choices=choices)


Duration = Annotated[
    float, Kind("DURATION", last(durations.parse), durations.show, written=durations.Duration, write=durations.show)
]
"""Seconds, written as `1m30s`."""

Repeated = Annotated[tuple[str, ...], Kind("STRING", tuple, ",".join, many=True)]
"""One item for each occurrence, commas and all. A plain `tuple[str, ...]` is also split at commas."""

_KINDS: dict[object, Kind] = {
    bool: Kind("", last(parse_bool), lambda value: str(value).lower(), written=bool, write=bool),
    int: Kind("INT", last(_parse_int), written=int, write=int),
    float: Kind("NUMBER", last(_parse_float), "{:g}".format, written=float, write=_without_point),
    str: Kind("STRING", last(str)),
    Path: Kind("PATH", last(_parse_path)),
    # An empty value means no file, as in `--kubeconfig=`.
    Path | None: Kind("PATH", last(lambda text: Path(text) if text else None)),
    tuple[str, ...]: Kind("LIST", _parse_comma_lists, ",".join, many=True, written=tuple[str, ...], write=list),
    tuple[Path, ...]: Kind(
        "PATH", lambda texts: tuple(map(_parse_path, texts)), lambda paths: ",".join(map(str, paths)), many=True
    ),
}


def kind_of(annotation: object) -> Kind:
    """Return the kind of a flag that is declared with this type."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated and isinstance(arguments[1], Kind):
        return arguments[1]
    if origin is Literal:
        return _one_of(arguments)
    if annotation in _KINDS:
        return _KINDS[annotation]
    if origin in (Union, types.UnionType) and arguments[1:] == (type(None),):
        return kind_of(arguments[0])
    raise TypeError(f"a flag cannot have the type {annotation}")
