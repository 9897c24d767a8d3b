"""The score by a number that each cluster carries, such as its cost, or by its free capacity."""

import contextlib
from typing import Literal

import numpy as np
import numpy.typing as npt

from moorage import Args, Cluster, Cycle, Handle, LabelSelector, Plugin, Quantity, placing

Floats = npt.NDArray[np.float64]

_WORST, _BEST = 1, 100


class ClusterPropertyArgs(Args, frozen=True):
    """Exactly one of `label`, `annotation` and `free`."""

    label: str = ""
    """The key of a cluster label whose value is a number."""
    annotation: str = ""
    """The key of a cluster annotation whose value is a number."""
    free: str = ""
    """`replicas` for the room for this workload, or a resource such as `cpu` for the amount left."""
    order: Literal["Ascending", "Descending"] = "Ascending"
    """Ascending gives the lowest value the best score."""

    def __post_init__(self) -> None:
        given = {field: key for field in ("label", "annotation", "free") if (key := getattr(self, field))}
        if len(given) != 1:
            raise ValueError(f"give exactly one of label, annotation and free, not {' and '.join(given) or 'none'}")
        for field, key in given.items():
            # Annotation keys and resource names have the syntax of label keys.
            if LabelSelector({key.lower() if field == "annotation" else key: ""}).fault():
                raise ValueError(f"{field}: {key!r} is not a valid {'resource name' if self.free else 'key'}")
        known = self.free in ("", "replicas", "cpu", "memory", "pods", "ephemeral-storage")
        if not (known or "/" in self.free or self.free.startswith(("hugepages-", "attachable-volumes-"))):
            raise ValueError(f"free: {self.free!r} is neither replicas nor a resource such as cpu or nvidia.com/gpu")


class ClusterProperty(Plugin):
    """Scores clusters by a numeric label or annotation, or by free capacity. One without a number scores 0."""

    def __init__(self, args: ClusterPropertyArgs, handle: Handle) -> None:
        self._args, self._name = args, handle.name
        self._source = (
            f"free {args.free}"
            if args.free
            else f"label {args.label}"
            if args.label
            else f"annotation {args.annotation}"
        )

    def score_fleet(self, cycle: Cycle) -> Floats:
        values = self._values(cycle)
        known = cycle.feasible & ~np.isnan(values)
        scores = np.zeros(len(values))
        scores[known] = _spread_out(-values[known] if self._args.order == "Ascending" else values[known])
        if cycle.tracing:
            self._explain(cycle, values, scores)
        return scores

    def _values(self, cycle: Cycle) -> Floats:
        """NaN where a cluster has no number."""
        fleet, resource = cycle.fleet, self._args.free
        if not resource:
            return fleet.cached(
                (ClusterProperty, self._source), lambda: np.array([_number(self._text(each)) for each in fleet])
            )
        # The binding's own share counts as free, or placing it would turn it away from where it is.
        if resource == "replicas":
            return (cycle.free + (cycle.current if cycle.counts_sets else cycle.held)).astype(np.float64)
        return fleet.capacity.left(resource) + _own_use(cycle, resource)

    def _text(self, cluster: Cluster) -> str | None:
        args = self._args
        return cluster.labels.get(args.label) if args.label else cluster.annotations.get(args.annotation)

    def _explain(self, cycle: Cycle, values: Floats, scores: Floats) -> None:
        rows, names = (cycle.feasible & ~np.isnan(values)).nonzero()[0], cycle.fleet.names
        if rows.size:
            best_first = [f"{names[row]} {values[row]:.12g}" for row in rows[np.argsort(-scores[rows], kind="stable")]]
            cycle.note(f"{self._name}: {self._source}, best first: {placing.some(best_first)}")
        unknown = [
            f"{cluster.name} ({'missing' if (text := self._text(cluster)) is None else repr(text[:40])})"
            for cluster in cycle.fleet.at(cycle.feasible & np.isnan(values))
        ]
        if unknown:
            cycle.note(f"{self._name}: no number in {self._source}, so a score of 0: {placing.some(unknown)}")


def _number(text: str | None) -> float:
    if text is not None:
        with contextlib.suppress(ValueError):
            return float(Quantity(text))
    return np.nan


def _own_use(cycle: Cycle, resource: str) -> Floats:
    """How much of a resource the binding takes in each cluster now."""
    binding, per_pod = cycle.binding, {"pods": 1}
    if binding.is_counted:
        amounts = binding.requirements.amounts if binding.requirements else {}
        return cycle.held.astype(np.float64) * float({**amounts, **per_pod}.get(resource, 0))
    per_set = sum(each.replicas * {**each.amounts, **per_pod}.get(resource, 0) for each in binding.components)
    return cycle.current.astype(np.float64) * float(per_set)


def _spread_out(values: Floats) -> Floats:
    """From 1 for the lowest to 100 for the highest, in proportion.

    Scores are whole numbers, so one outlier would make all the rest equal. A point is therefore set aside for each step
    from one value to the next, as long as there are enough points.
    """
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return np.full(len(values), float(_BEST))
    fraction = (distinct - distinct[0]) / (distinct[-1] - distinct[0])
    steps = np.arange(len(distinct)) * (len(distinct) <= _BEST)
    scores: Floats = _WORST + steps + np.rint(fraction * (_BEST - _WORST - steps[-1]))
    return scores[places]
