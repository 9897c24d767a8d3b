"""Why a binding cannot be placed, as data. It becomes prose last.

A condition's message keeps Karmada's wording, which alerts and scripts look for. The previews say it more plainly.
"""

import dataclasses
from typing import NamedTuple

from moorage.api.binding import Condition
from moorage.state.capacity import Limit

_LONGEST_MESSAGE = 4000
_MOST_REASONS = 20
_STEPS = {"select": "failed to select clusters: ", "assign": "failed to assign replicas: "}
_FEASIBLE = "{found} feasible, {needed} needed"
_NOT_ENOUGH = "Clusters available replicas {found} are not enough to schedule. Needs {needed}."
_ALL_TIERS = "All tiers together could hold {found} of {needed}."
_THE_BEST = "the best {among} could hold {found} of {needed}."
_LARGEST = "the {among} largest region(s) have " + _FEASIBLE
# Karmada's wording, and the plain one.
_WORDINGS = {
    "replicas": (_NOT_ENOUGH, "{needed} to place, room for {found}."),
    "replicas in all tiers": ("Clusters available replicas are not enough to schedule. " + _ALL_TIERS, _ALL_TIERS),
    "replicas within maxGroups": (
        "no enough resource when selecting {among} clusters: " + _THE_BEST,
        "Within maxGroups, " + _THE_BEST,
    ),
    "clusters": (
        "the number of feasible clusters is less than spreadConstraint.MinGroups: " + _FEASIBLE,
        "Too few clusters for minGroups: " + _FEASIBLE,
    ),
    "regions": (
        "the number of feasible region is less than spreadConstraint.MinGroups: " + _FEASIBLE,
        "Too few regions for minGroups: " + _FEASIBLE,
    ),
    "clusters in regions": (
        "the number of clusters is less than the cluster spreadConstraint.MinGroups: " + _LARGEST,
        "Too few clusters for minGroups: " + _LARGEST,
    ),
}
_PLAIN_REASONS = {"did not match the placement cluster affinity constraint": "did not match the cluster affinity"}


def text(value: object) -> str:
    """What a plugin gave, as text that can be encoded."""
    try:
        return str(value).encode(errors="backslashreplace").decode()
    except Exception:
        return f"an unprintable {type(value).__name__}"


class Unmet(NamedTuple):
    """Too few of something."""

    what: str
    found: int
    needed: int
    among: int = 0
    step: str = ""
    remark: str = ""

    def worded(self, *, plain: bool) -> str:
        step = f"failed to {self.step}: " if self.step and not plain else ""
        return step + _WORDINGS[self.what][plain].format_map(self._asdict()) + self.remark


class Refused(NamedTuple):
    """The filters left no cluster."""

    clusters: int
    counts: tuple[tuple[str, int], ...]
    """Each reason with its number of clusters, the most common first."""
    affinity_faults: tuple[str, ...]

    def worded(self, *, plain: bool) -> str:
        reasons = sorted(
            f"{count} {_plain_reason(reason) if plain else reason}" for reason, count in self.counts[:_MOST_REASONS]
        )
        if len(self.counts) > _MOST_REASONS:
            reasons.append(f"and {len(self.counts) - _MOST_REASONS} more reasons")
        start = "No cluster qualifies" if plain else f"0/{self.clusters} clusters are available"
        faults = "".join(f" The affinity's {fault}." for fault in self.affinity_faults)
        return f"{start}: {', '.join(reasons) or 'no cluster exists'}.{faults}"


class Shortage(NamedTuple):
    """What runs out, going by the clusters that can take most."""

    best: tuple[tuple[str, int, Limit], ...]
    in_sets: bool
    elsewhere: tuple[str, ...] = ()
    """Some clusters that have what it needs, if none of those that it may use has any."""

    @property
    def resources(self) -> list[str]:
        return sorted({limit.resource for _, _, limit in self.best})

    @property
    def headline(self) -> str:
        return f"Short of {' and '.join(self.resources)}."

    def each(self, verb: str) -> list[str]:
        unit = " set(s)" if self.in_sets else ""
        return [f"{name} {verb} {free} more{unit}: {limit.detail}" for name, free, limit in self.best]

    @property
    def where_it_is(self) -> str:
        return f"Only clusters that it may not use have any, such as {', '.join(self.elsewhere)}."

    def __str__(self) -> str:
        if self.elsewhere:
            return f"{self.headline} {self.where_it_is}"
        return f"{self.headline} Most room: [{'; '.join(self.each('can take'))}]"


@dataclasses.dataclass(frozen=True, slots=True)
class Failure:
    """What a False `Scheduled` condition stands for."""

    reason: str
    cause: Unmet | Refused | str
    shortage: Shortage | None = None
    point: str = ""
    plugin: str = ""
    """The plugin that gave up, unless it is the point's last resort."""
    is_fault: bool = False
    """Something is broken, as opposed to the binding not fitting."""
    term: str = ""
    others: tuple["Failure", ...] = ()
    """Those of the other affinity terms that were tried."""
    remark: str = ""
    """Its queue, and what it waits for there."""

    @property
    def is_for_room(self) -> bool:
        """Of this affinity term alone."""
        return bool(self.shortage) or self.reason == "Unschedulable"

    @property
    def message(self) -> str:
        message = self._start + self._sentence(str(self.shortage or ""))
        if self.others:
            message += f" That was affinity term {self.term!r}."
            message += "".join(f" Term {each.term!r}: {each.message}" for each in self.others)
        return message if len(message) <= _LONGEST_MESSAGE else message[: _LONGEST_MESSAGE - 3] + "..."

    def plain(self, *, with_best_cluster: bool) -> str:
        """Of this affinity term alone."""
        shortage = self.shortage.headline if self.shortage else ""
        if self.shortage and self.shortage.elsewhere:
            shortage += f" {self.shortage.where_it_is}"
        elif self.shortage and self.shortage.best and with_best_cluster:
            shortage += f" At best, {self.shortage.each('takes')[0]}."
        return self._sentence(shortage, plain=True)

    def is_told_by(self, condition: Condition | None) -> bool:
        """Whether a condition says the same, apart from figures and from which clusters have most room."""
        if condition is None or (condition.status, condition.reason) != ("False", self.reason):
            return False
        if not condition.message.startswith(self._start):
            return False
        told, failures = _without_figures(condition.message.removeprefix(self._start)), (self, *self.others)
        if not any(each.shortage for each in failures):
            return told == _without_figures(self.message.removeprefix(self._start))
        first, *rest = (
            _without_figures(each._sentence(each.shortage.headline if each.shortage else "")) for each in failures
        )
        return told.startswith(first) and all(gist in told for gist in rest)

    @property
    def _start(self) -> str:
        """Whom or what it waits for. Any change to that is news."""
        return f"{self.remark} " if self.remark else ""

    def _sentence(self, shortage: str, *, plain: bool = False) -> str:
        cause = self.cause if isinstance(self.cause, str) else self.cause.worded(plain=plain)
        start = ("" if plain else _STEPS.get(self.point, "")) + (f"{self.plugin}: " if self.plugin else "")
        return text(start + " ".join(filter(None, (cause, shortage))))


def _without_figures(words: str) -> str:
    """`3`, `500m` and `(2Gi)` are figures. A name such as `gpu-1` is not."""
    return " ".join("#" if word.lstrip("([{")[:1].isdigit() else word for word in words.split())


def _plain_reason(reason: str) -> str:
    reason = reason.removeprefix("cluster(s) ")
    return _PLAIN_REASONS.get(reason, reason)
