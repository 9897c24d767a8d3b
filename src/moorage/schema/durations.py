"""Durations as Go writes them (`500ms`, `1m30s`), to and from seconds.

Written here because the libraries for this accept units that Go refuses (`1d`) and add up in floating point.
"""

import re
from typing import Self

_NANOSECONDS = {
    "ns": 1,
    "us": 10**3,
    "\N{MICRO SIGN}s": 10**3,
    "\N{GREEK SMALL LETTER MU}s": 10**3,
    "ms": 10**6,
    "s": 10**9,
    "m": 60 * 10**9,
    "h": 3600 * 10**9,
}
_TERM = re.compile(r"([0-9]*)(?:\.([0-9]*))?([^0-9.]*)")
_LONGEST_TEXT = 256


class Duration(float):
    """Seconds, written as `1m30s`."""

    @classmethod
    def from_written(cls, value: object) -> Self:
        return cls(parse(str(value)))


def parse(text: str) -> float:
    """Return the seconds that `text` stands for, or raise ValueError."""
    negative = text.startswith("-")
    body = text[1:] if text.startswith(("-", "+")) else text
    if body == "0":
        return 0.0
    if not body or len(body) > _LONGEST_TEXT:
        raise ValueError("expected a duration such as 500ms or 1m30s")
    total = 0
    for term in _TERM.finditer(body):
        if not term.group():
            continue
        whole, fraction, unit = term.groups("")
        if not (whole or fraction) or unit not in _NANOSECONDS:
            raise ValueError("expected a duration such as 500ms or 1m30s (the units are ns, us, ms, s, m and h)")
        total += int(whole + fraction) * _NANOSECONDS[unit] // 10 ** len(fraction)
    if total >= 2**63 + negative:
        raise ValueError("a duration must be shorter than 292 years")
    return (-total if negative else total) / 10**9


def show(seconds: float) -> str:
    """Write `seconds` in a form that `parse` reads back."""
    nanoseconds = round(abs(seconds) * 10**9)
    sign = "-" if seconds < 0 and nanoseconds else ""
    if 0 < nanoseconds < 10**9:
        return f"{sign}{_decimal(nanoseconds, places=6)}ms"
    hours, rest = divmod(nanoseconds, _NANOSECONDS["h"])
    minutes, rest = divmod(rest, _NANOSECONDS["m"])
    terms = [f"{hours}h" if hours else "", f"{minutes}m" if minutes else ""]
    if rest or not nanoseconds:
        terms.append(f"{_decimal(rest, places=9)}s")
    return sign + "".join(terms)


def _decimal(value: int, *, places: int) -> str:
    whole, fraction = divmod(value, 10**places)
    return f"{whole}.{fraction:0{places}}".rstrip("0").rstrip(".")
