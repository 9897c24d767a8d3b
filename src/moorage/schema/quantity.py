"""Kubernetes resource quantities, held exactly.

The `kubernetes` package parses these too, but it accepts text that the API server refuses (`NaN`, `1_000`)
and importing it costs more than a whole `moorage plan` of a small fleet.
"""

import functools
import re

_NANO = 10**9
# Far beyond any real capacity; keeps `1e999999999` from becoming a gigabyte of digits.
_LARGEST_EXPONENT = 120
_LONGEST_TEXT = 64
_SYNTAX = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:([KMGTPE]i)|([numkMGTPE])|[eE]([+-]?[0-9]+))?")
_BINARY = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}


class Quantity:
    """An amount such as `500m` or `4Gi`. Two spellings of one amount are equal."""

    __slots__ = ("_nanos", "_text")

    def __init__(self, value: str | int | float) -> None:
        self._text = str(value).strip()
        self._nanos = _parse_nanos(self._text)

    @property
    def nanos(self) -> int:
        return self._nanos

    @property
    def milli(self) -> int:
        """Thousandths, rounded away from zero."""
        return _divide_away_from_zero(self.nanos, _NANO // 1000)

    @property
    def units(self) -> int:
        """Whole units, rounded away from zero."""
        return _divide_away_from_zero(self.nanos, _NANO)

    def __float__(self) -> float:
        return self.nanos / _NANO

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quantity) and self.nanos == other.nanos

    def __hash__(self) -> int:
        return hash(self.nanos)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"Quantity({self._text!r})"


def amount(resource: str, nanos: int) -> int:
    """The integer that scheduling counts in: millicores for `cpu`, whole units for everything else."""
    return _divide_away_from_zero(nanos, _NANO // 1000 if resource == "cpu" else _NANO)


def format_amount(resource: str, value: int) -> str:
    """An `amount` as a person would write it, to at most one decimal for sizes."""
    if resource == "cpu":
        if value % 1000 and abs(value) < 10_000:
            return f"{value}m"
        return f"{value // 1000}.{value % 1000 // 100}".removesuffix(".0") if value >= 0 else f"{value}m"
    if is_size(resource):
        for suffix, size in reversed(_BINARY.items()):
            if abs(value) >= size:
                return f"{value / size:.1f}".removesuffix(".0") + suffix
    return str(value)


def is_size(resource: str) -> bool:
    return resource in ("memory", "storage", "ephemeral-storage") or resource.startswith("hugepages-")


def unit(resource: str) -> int:
    """The `amount` that prices and bills are by: a core, a GiB, or one."""
    return 1000 if resource == "cpu" else 1 << 30 if is_size(resource) else 1


def canonical(resource: str, value: int) -> str:
    """An `amount` exactly, in the form in which Kubernetes writes it."""
    if is_size(resource) and value % 1024 == 0:
        base, suffixes = 1024, ["", *_BINARY]
    else:
        base, suffixes = 1000, (["m"] if resource == "cpu" else []) + ["", "k", "M", "G", "T", "P", "E"]
    while value and value % base == 0 and len(suffixes) > 1:
        value, suffixes = value // base, suffixes[1:]
    return f"{value}{suffixes[0]}" if value else "0"


def decode_hook(kind: type, value: object) -> Quantity:
    """msgspec's `dec_hook` for structs with `Quantity` fields. Equal spellings share one object."""
    if kind is not Quantity:
        raise NotImplementedError(kind)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise TypeError(f"Expected a quantity such as 500m or 4Gi, got `{type(value).__name__}`")
    return _shared(value)


_shared = functools.lru_cache(maxsize=4096, typed=True)(Quantity)


def _parse_nanos(text: str) -> int:
    match = _SYNTAX.fullmatch(text) if len(text) <= _LONGEST_TEXT else None
    if not match or not (match[2] or match[3]):
        raise ValueError(f"{text[:_LONGEST_TEXT]!r} is not a quantity such as 500m, 2 or 4Gi")
    sign, whole, fraction, binary, decimal, exponent = match.groups("")
    power = _DECIMAL[decimal] if decimal else max(-_LARGEST_EXPONENT, min(int(exponent or 0), _LARGEST_EXPONENT))
    power += 9 - len(fraction)
    digits = int(whole + fraction) * _BINARY.get(binary, 1)
    nanos: int = digits * 10**power if power >= 0 else _divide_away_from_zero(digits, 10**-power)
    return -nanos if sign == "-" else nanos


def _divide_away_from_zero(value: int, divisor: int) -> int:
    return -(-value // divisor) if value > 0 else value // divisor
