"""A plan's verdicts, loads and notices as data. These structs are the format of `-o summary-json`."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from moorage.preview.input import manifests
from moorage.preview.plan import results
from moorage.preview.plan.loads import Load
from moorage.preview.plan.results import Planned
from moorage.preview.questions import losses
from moorage.preview.questions.answers import Answers
from moorage.schema.documents import format_path

Verdict = Literal["unplaced", "uncounted", "moved", "new", "unchanged", "ignored"]


class _Part(msgspec.Struct, kw_only=True, rename="camel"):
    pass


class Binding(_Part, kw_only=True):
    namespace: str
    name: str
    verdict: Verdict
    before: dict[str, int]
    after: dict[str, int]
    reason: str | None
    message: str | None


class Usage(_Part, kw_only=True):
    """Millicores for cpu, bytes for sizes, and whole units for the rest."""

    capacity: int
    before: int
    after: int
    obtainable: int = 0
    """What new nodes could add to the capacity."""


class Cost(_Part, kw_only=True):
    before: float
    after: float


class Cluster(_Part, kw_only=True):
    name: str
    out: Literal["drained", "failed"] | None
    replicas_before: int
    replicas_after: int
    usage: dict[str, Usage]
    overloaded: list[str]
    cost: Cost | None


class Notice(_Part, kw_only=True):
    """With `unknown`, the plan may be wrong because something could not be counted."""

    unknown: bool
    source: str
    line: int | None
    object: str
    field: str
    message: str


class Queue(_Part, kw_only=True):
    name: str
    before: dict[str, int]
    after: dict[str, int]
    waiting: int


class Dependency(_Part, kw_only=True):
    kind: str
    namespace: str
    name: str
    needed_by: list[str]
    before: list[str]
    after: list[str]


class Regressions(_Part, kw_only=True):
    unplaced: list[str]
    overloaded: list[str]
    over_limit: list[str] = []
    """Queues."""


class Deletion(_Part, kw_only=True):
    kind: str
    namespace: str
    name: str
    leaves: dict[str, int]
    loses: str


class Violation(_Part, kw_only=True):
    binding: str
    cluster: str
    filter: str
    reason: str


class Fullest(_Part, kw_only=True):
    cluster: str
    resource: str
    capacity: int
    used: int


class Loss(_Part, kw_only=True):
    name: str
    clusters: list[str]
    survived: bool
    affected: int
    unplaced: list[str]
    overloaded: list[str]
    fullest: Fullest | None


class Sweep(_Part, kw_only=True):
    """`add` is by cluster and resource. With it, every loss is survived but those of `unmended`."""

    losses: list[Loss]
    add: dict[str, dict[str, int]]
    unmended: list[str]


class WorkloadRoom(_Part, kw_only=True):
    binding: str
    replicas: int
    most: int
    limit: str


class Headroom(_Part, kw_only=True):
    percent: int
    limit: str
    workloads: list[WorkloadRoom]


class Move(_Part, kw_only=True):
    binding: str
    goal: Literal["survive", "level", "cost"]
    before: dict[str, int]
    after: dict[str, int]
    why: str


class Standing(_Part, kw_only=True):
    """`margins` is by loss, as a share of the fleet. A loss is survived unless its margin is negative."""

    peak_load: float
    cost: float | None
    margins: dict[str, float]


class Optimization(_Part, kw_only=True):
    """The best move comes first."""

    moves: list[Move]
    budget: int
    before: Standing
    after: Standing


class PlanSummary(_Part, kw_only=True):
    """The output of `moorage plan -o summary-json`. Null stands for a question that was not asked.

    Later releases may add fields, and values of `failedOn`, under the same `apiVersion`.
    """

    api_version: Literal["moorage/v1alpha1"]
    kind: Literal["PlanSummary"]
    failed_on: list[str]
    what_if: str | None
    counts: dict[Verdict, int]
    bindings: list[Binding]
    clusters: list[Cluster]
    notices: list[Notice]
    queues: list[Queue]
    dependencies: list[Dependency]
    cost: Cost | None
    regressions: Regressions | None
    violations: list[Violation] | None
    sweep: Sweep | None
    headroom: Headroom | None
    deletions: list[Deletion] = []
    optimization: Optimization | None = None


def of(answers: Answers) -> PlanSummary:
    plan, regressions, violations, headroom = answers.plan, answers.regressions, answers.violations, answers.headroom
    costs = answers.costs.by_cluster if answers.costs else {}
    return PlanSummary(
        api_version="moorage/v1alpha1",
        kind="PlanSummary",
        failed_on=answers.failed_on,
        what_if=plan.scenario.summary or None,
        counts={fate.value: len(outcomes) for fate, outcomes in plan.by_fate.items()},
        bindings=[*map(_binding, plan.outcomes)],
        clusters=[_cluster(load, costs.get(load.cluster.name)) for load in plan.loads],
        notices=[_notice(*each) for each in manifests.located(plan.remarks)],
        queues=[
            Queue(name=each.name, before=dict(each.before), after=dict(each.after), waiting=each.waiting)
            for each in plan.queues
        ],
        dependencies=[
            Dependency(
                kind=kind,
                namespace=namespace,
                name=name,
                needed_by=[*map(str, needers)],
                before=[*before],
                after=[*after],
            )
            for (_, kind, namespace, name), _, needers, before, after in plan.dependencies
        ],
        cost=_cost(answers.costs and answers.costs.total),
        regressions=None
        if regressions is None
        else Regressions(
            unplaced=_keys(regressions.unplaced),
            overloaded=_names(regressions.overloaded),
            over_limit=[each.name for each in regressions.over_limit],
        ),
        violations=None
        if violations is None
        else [Violation(**each._asdict() | {"binding": str(each.binding)}) for each in violations],
        deletions=[
            Deletion(
                kind=each.identity.kind,
                namespace=each.identity.namespace,
                name=each.identity.name,
                leaves=dict(each.freed),
                loses=each.loses,
            )
            for each in plan.deletions
        ],
        optimization=_optimization(plan.optimization) if plan.optimization else None,
        sweep=answers.sweep and _sweep(answers.sweep),
        headroom=headroom
        and Headroom(
            percent=headroom.percent,
            limit=headroom.limit,
            workloads=[
                WorkloadRoom(binding=str(key), replicas=replicas, most=most, limit=limit)
                for key, replicas, most, limit in headroom.workloads
            ],
        ),
    )


def _binding(outcome: Planned) -> Binding:
    return Binding(
        namespace=outcome.binding.namespace,
        name=outcome.binding.name,
        verdict=outcome.fate.value,
        before=dict(outcome.before),
        after=dict(outcome.after),
        reason=outcome.failure.reason if outcome.failure else None,
        message=outcome.failure.message if outcome.failure else None,
    )


def _cluster(load: Load, cost: tuple[float, float] | None) -> Cluster:
    return Cluster(
        name=load.cluster.name,
        out="failed" if load.out == "failed" else "drained" if load.out else None,
        replicas_before=load.replicas_before,
        replicas_after=load.replicas_after,
        usage={resource: Usage(**usage._asdict()) for resource, usage in load.usage.items()},
        overloaded=load.overloaded,
        cost=_cost(cost),
    )


def _cost(cost: tuple[float, float] | None) -> Cost | None:
    return cost and Cost(before=round(cost[0], 6), after=round(cost[1], 6))


def _notice(finding: manifests.Finding, line: int) -> Notice:
    return Notice(
        unknown=finding.is_unknown,
        source=finding.origin.source if finding.origin else "",
        line=line or None,
        object=finding.subject,
        field=format_path(finding.field),
        message=finding.message,
    )


def _optimization(found: results.Optimization) -> Optimization:
    before, after = (
        Standing(peak_load=each.peak, cost=each.cost, margins=dict(each.margins))
        for each in (found.before, found.after)
    )
    moves = [
        Move(binding=str(binding.key), goal=goal, before=dict(binding.targets), after=dict(targets), why=why)
        for binding, targets, goal, _, why in found.moves
    ]
    return Optimization(moves=moves, budget=found.budget, before=before, after=after)


def _sweep(sweep: losses.Sweep) -> Sweep:
    return Sweep(
        losses=[
            Loss(
                name=loss.name,
                clusters=[*loss.clusters],
                survived=loss.is_survived,
                affected=loss.affected,
                unplaced=_keys(loss.unplaced),
                overloaded=_names(loss.overloaded),
                fullest=_fullest(loss.fullest) if loss.fullest else None,
            )
            for loss in sweep.losses
        ],
        add={name: dict(amounts) for name, amounts in sweep.additions.items()},
        unmended=[loss.name for loss in sweep.unmended],
    )


def _fullest(load: Load) -> Fullest:
    resource, usage = load.fullest_resource
    return Fullest(cluster=load.cluster.name, resource=resource, capacity=usage.capacity, used=usage.after)


def _keys(outcomes: Iterable[Planned]) -> list[str]:
    return [str(each.binding.key) for each in outcomes]


def _names(loads: Iterable[Load]) -> list[str]:
    return [each.cluster.name for each in loads]
