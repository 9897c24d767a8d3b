"""Clusters' loads, region by region."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from moorage.preview.plan import wording
from moorage.preview.plan.loads import Load, Usage

NO_REGION = "no region"
NEARLY_FULL = 90
"""In percent, of any resource."""


class Region(NamedTuple):
    name: str
    loads: Sequence[Load]
    """The worst first."""
    replicas: tuple[int, int]
    usage: Mapping[str, Usage]

    @property
    def troubled(self) -> int:
        return sum(map(_is_troubled, self.loads))

    @property
    def peak(self) -> int:
        return max(load.peak for load in self.loads)


class Bar(NamedTuple):
    """Widths in percent of the capacity."""

    kept: int
    added: int
    freed: int


def of(loads: Iterable[Load], resources: Sequence[str]) -> list[Region]:
    """Trouble comes first, then what changes, then the fullest."""
    by_name = collections.defaultdict(list)
    for load in loads:
        by_name[load.cluster.region or NO_REGION].append(load)
    found = [
        Region(
            name,
            sorted(
                each,
                key=lambda load: (
                    not wording.load_state(load),
                    not _is_troubled(load),
                    not load.is_changed,
                    -load.peak,
                ),
            ),
            (sum(load.replicas_before for load in each), sum(load.replicas_after for load in each)),
            {
                resource: _total([load.usage[resource] for load in each if resource in load.usage])
                for resource in resources
            },
        )
        for name, each in by_name.items()
    ]
    return sorted(
        found,
        key=lambda each: (not each.troubled, not any(load.is_changed for load in each.loads), -each.peak, each.name),
    )


def bar(usage: Usage) -> Bar:
    before, after = (max(0, min(100, usage.percent(amount))) for amount in (usage.before, usage.after))
    return Bar(min(before, after), max(0, after - before), max(0, before - after))


def _is_troubled(load: Load) -> bool:
    return bool(wording.load_state(load)) or load.peak >= NEARLY_FULL


def _total(usages: Sequence[Usage]) -> Usage:
    return Usage(*(sum(each[at] for each in usages) for at in range(len(Usage._fields))))
