"""A filter and a score that are written in the configuration file, as CEL expressions."""

import operator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import numpy.typing as npt

from moorage import Args, Cluster, Cycle, Handle, Mask, Plugin, Refusal
from moorage.plugins.external import objects

if TYPE_CHECKING:
    from moorage.plugins.external.cel import Expression

Column = npt.NDArray[np.float64]

_RESULT_TYPES = {"filter": ("BOOL",), "score": ("INT", "UINT", "DOUBLE")}
_REMEMBERED_INPUTS = 256


class ClusterExpressionArgs(Args, frozen=True):
    """CEL over `cluster`, `binding`, `workload` and `namespaceObject`. `filter` is true to keep; `score` 0 to 100."""

    filter: str | None = None
    score: str | None = None
    reason: str | None = None

    def __post_init__(self) -> None:
        faults = []
        for point in _RESULT_TYPES:
            try:
                _compiled(self, point)
            except ValueError as error:
                faults += [f"{point}: {line}" for line in str(error).splitlines()]
        if self.filter is None and self.score is None:
            faults.append("needs filter, score or both")
        if self.reason is not None and self.filter is None:
            faults.append("reason: is the wording of a refusal, so it needs filter")
        if faults:
            raise ValueError("\n".join(faults))


class ClusterExpression(Plugin):
    """Filters and scores by CEL expressions over the cluster and the binding."""

    def __init__(self, args: ClusterExpressionArgs, handle: Handle) -> None:
        self._filter, self._score = _compiled(args, "filter"), _compiled(args, "score")
        self._reason = args.reason or f"cluster(s) did not pass the filter of {handle.name}"
        self._detail = f"is false: {' '.join((args.filter or '').split())}"

    def filter_fleet(self, cycle: Cycle) -> Refusal | None:
        if self._filter is None:
            return None
        return Refusal(cycle.feasible & (_column(self._filter, cycle) == 0), self._reason, lambda _: self._detail)

    def score_fleet(self, cycle: Cycle) -> Column | None:
        return None if self._score is None else _column(self._score, cycle)


class _Results(NamedTuple):
    values: Column
    known: Mask
    evaluated_on: list[Cluster]


def _compiled(args: ClusterExpressionArgs, point: str) -> "Expression | None":
    text = getattr(args, point)
    if text is None:
        return None
    # CEL's library is large, and listing the plugins imports this module.
    from moorage.plugins.external import cel

    return cel.Expression(text, *_RESULT_TYPES[point])


def _column(expression: "Expression", cycle: Cycle) -> Column:
    """The result for each feasible cluster. The others are not evaluated, so they cannot fail the decision."""
    from moorage.plugins.external import cel

    fleet, binding = cycle.fleet, objects.of_binding(cycle)
    remembered: dict[bytes, _Results] = fleet.cached(expression, dict)
    labelled = objects.labelled(cycle, expression.labelled)
    inputs = expression.inputs(binding, labelled)
    if inputs not in remembered:
        if len(remembered) >= _REMEMBERED_INPUTS:
            del remembered[next(iter(remembered))]
        remembered[inputs] = _Results(np.zeros(len(fleet)), np.zeros(len(fleet), bool), [])
    values, known, evaluated_on = remembered[inputs]
    if expression.reads_capacity:
        # The fleet's cache outlasts a change of capacity, which only replaces that cluster's object.
        known &= list(map(operator.is_, evaluated_on, fleet)) or False
        evaluated_on[:] = fleet
    if (wanted := cycle.feasible & ~known).any():
        clusters = fleet.at(wanted)
        others = {"binding": cel.variable(binding)} | {name: cel.variable(each) for name, each in labelled.items()}
        results: list[Any] = []
        for cluster, message in zip(clusters, objects.converted(fleet, clusters, cel.variable), strict=True):
            try:
                results.append(expression.evaluate(message, others))
            except cel.EvaluationError as error:
                raise cel.EvaluationError(f"for the cluster {cluster.name}: {error}") from None
        values[wanted], known[wanted] = results, True
    return values
