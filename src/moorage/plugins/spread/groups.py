"""A spread constraint as the search reads it: which candidates are in which groups."""

import collections
import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from moorage import Cycle, Fleet, Ints, Mask, SchedulingError, SpreadConstraint

CLUSTER = "cluster"
_FIELDS = (CLUSTER, "region", "zone", "provider")
_LABEL = "label "


@dataclasses.dataclass(frozen=True, eq=False)
class Groups:
    """Member `members[i]` is in group `groups[i]`. Members are in rising order, and only zones give one several."""

    name: str
    """A field, or `label` and a key."""
    least: int
    most: int
    members: Ints
    groups: Ints
    values: Sequence[str]
    """The name of each group."""

    @property
    def may_overlap(self) -> bool:
        return self.name == "zone"

    def of(self, members: Mask) -> Mask:
        """The groups that these members are in."""
        found = np.zeros(len(self.values), bool)
        found[self.groups[members[self.members]]] = True
        return found

    def count(self, members: Mask) -> int:
        return int(np.count_nonzero(self.of(members)))

    def count_at(self, rows: Sequence[int]) -> int:
        """`count`, but quicker for a few members."""
        return len({group for row in rows for group in self._by_member.get(row, ())})

    @functools.cached_property
    def _by_member(self) -> Mapping[int, Sequence[int]]:
        found = collections.defaultdict(list)
        for member, group in zip(self.members.tolist(), self.groups.tolist(), strict=True):
            found[member].append(group)
        return found

    def among(self, groups: Mask, size: int) -> Ints:
        """For each of `size` members, how many of these groups it is in."""
        return np.bincount(self.members[groups[self.groups]], minlength=size)

    def in_order(self, rows: Ints, size: int) -> "Groups":
        """For only these of `size` members, each numbered by its position in `rows`."""
        if not self.may_overlap and len(self.members) == size:
            return Groups(self.name, self.least, self.most, np.arange(len(rows)), self.groups[rows], self.values)
        positions = np.full(size, -1)
        positions[rows] = np.arange(len(rows))
        members = positions[self.members]
        order = np.argsort(members)[np.count_nonzero(members < 0) :]
        return dataclasses.replace(self, members=members[order], groups=self.groups[order])

    def __str__(self) -> str:
        if self.most >= len(self.values) and self.most > self.least:
            return f"at least {self.least} by {self.name}"
        return f"{self.least if self.least == self.most else f'{self.least} to {self.most}'} by {self.name}"


def names(constraint: SpreadConstraint) -> list[str]:
    """What a constraint spreads by. Karmada's webhook takes one that says nothing to mean `cluster`."""
    return [name for name in (constraint.field, constraint.label and _LABEL + constraint.label) if name] or [CLUSTER]


def read(cycle: Cycle, constraints: Sequence[SpreadConstraint]) -> list[Groups]:
    """The constraints over the fleet's rows. Those on the same field or label are merged."""
    return cycle.fleet.cached((read, *constraints), lambda: _read(cycle.fleet, constraints))


def outside(fleet: Fleet, constraint: Groups) -> Mask | None:
    """The clusters that are in no group, if there are any."""

    def find() -> Mask | None:
        found: Mask = constraint.among(np.ones(len(constraint.values), bool), len(fleet)) == 0
        return found if found.any() else None

    return fleet.cached((outside, constraint.name), find)


def _read(fleet: Fleet, constraints: Sequence[SpreadConstraint]) -> list[Groups]:
    ranges: dict[str, tuple[int, int]] = {}
    for constraint in constraints:
        if constraint.field and constraint.field not in _FIELDS:
            raise SchedulingError(f"spreadByField is {constraint.field!r}, not one of {', '.join(_FIELDS)}")
        for name in names(constraint):
            least, most = ranges.get(name, (1, 2**63))
            least, most = ranges[name] = max(least, constraint.min_groups), min(most, constraint.max_groups or most)
            if least > most:
                raise SchedulingError(f"the spread by {name} asks for at least {least} group(s) and at most {most}")
    return [Groups(name, least, most, *_pairs(fleet, name)) for name, (least, most) in ranges.items()]


def _pairs(fleet: Fleet, name: str) -> tuple[Ints, Ints, Sequence[str]]:
    def build() -> tuple[Ints, Ints, Sequence[str]]:
        if name == CLUSTER:
            return np.arange(len(fleet)), np.arange(len(fleet)), fleet.names
        index: Mapping[str, Ints] = fleet.by_field(name) if name in _FIELDS else fleet.by_label(name[len(_LABEL) :])
        members = np.concatenate([np.zeros(0, np.int64), *index.values()])
        groups = np.repeat(np.arange(len(index)), [len(rows) for rows in index.values()])
        order = np.argsort(members)
        return members[order], groups[order], list(index)

    return fleet.cached((Groups, name), build)
