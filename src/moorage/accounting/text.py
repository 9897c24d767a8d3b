"""A usage report for the terminal, and for a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator

from moorage import errors
from moorage.accounting.report import UsageReport
from moorage.preview.input.manifests import some
from moorage.preview.render import table
from moorage.preview.render.terminal import Line
from moorage.schema import durations, quantity

_MOST_GAPS = 10
_DATE = re.compile(r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[-/. ]?\d[-/.\d]*", re.IGNORECASE)


def render(report: UsageReport, width: int | None) -> Iterator[Line]:
    header, resources = _header(report), _resources(report)
    rows = [
        [*it.names.values(), *(_number(it.hours.get(name)) for name in resources), _number(it.cost)]
        for it in report.lines
    ]
    if len(rows) > 1:
        totals = (sum(each.hours.get(name, 0) for each in report.lines) for name in resources)
        cost = sum(each.cost or 0 for each in report.lines)
        rows.append(["(all)", *[""] * (len(report.by) - 1), *map(_number, totals), _number(cost)])
    title = f"Resource-hours from {report.since} to {report.until}, UTC"
    sentences = [*remarks(report)] if rows else ["Nothing was used.", *remarks(report)]
    yield from table.lines(table.Table(title, header, rows, "row", sentences), width, None)


def as_csv(report: UsageReport) -> str:
    writer, resources = csv.writer(text := io.StringIO()), _resources(report)
    has_cost = any(each.cost is not None for each in report.lines)
    writer.writerow(map(_as_text, _header(report)[: None if has_cost else -1]))
    for each in report.lines:
        names = (name if group == "day" else _as_text(name) for group, name in each.names.items())
        cost = ["" if each.cost is None else f"{each.cost:.6f}"] if has_cost else []
        writer.writerow([*names, *(f"{each.hours.get(name, 0):.6f}" for name in resources), *cost])
    return text.getvalue()


def remarks(report: UsageReport) -> Iterator[str]:
    longest = sorted(report.gaps, key=lambda each: each.begin - each.end)
    has_several = len({each.scheduler for each in longest}) > 1
    for gap in sorted(longest[:_MOST_GAPS], key=lambda each: each.begin):
        whose, length = (
            f" by {gap.scheduler}" if has_several else "",
            durations.show((gap.end - gap.begin).total_seconds()),
        )
        yield f"Not counted{whose}: {gap.begin:%Y-%m-%d %H:%M:%S} to {gap.end:%Y-%m-%d %H:%M:%S} ({length})."
    if longest[_MOST_GAPS:]:
        yield f"There are {len(longest) - _MOST_GAPS:,} shorter gaps; -o json lists them."
    if report.unpriced:
        yield f"The cost leaves out what has no price: {some(report.unpriced)}."


def _resources(report: UsageReport) -> list[str]:
    return sorted(
        {name for each in report.lines for name in each.hours}, key=lambda it: (it not in ("cpu", "memory"), it)
    )


def _header(report: UsageReport) -> list[str]:
    return [*report.by, *(f"{name} (GiB)" if quantity.is_size(name) else name for name in _resources(report)), "cost"]


def _number(value: float | None) -> str:
    return f"{value:,.2f}" if value else ""


def _as_text(name: str) -> str:
    """A spreadsheet would take `=A1` for a formula, `1e5` or `007` for a number, and `mar-1` for a date."""
    name = errors.printable(name)
    is_plain = (name[:1].isalpha() or name[:1] in ("", "(")) and name.lower() not in ("true", "false")
    return name if is_plain and not _DATE.fullmatch(name) else f"'{name}"
