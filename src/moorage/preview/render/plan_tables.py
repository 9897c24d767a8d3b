"""The parts of a plan's report that are plain tables."""

import itertools
from collections.abc import Mapping, Sequence

from moorage import placing
from moorage.decision.violations import Violation
from moorage.preview.input.manifests import some
from moorage.preview.plan import wording
from moorage.preview.plan.loads import Load
from moorage.preview.plan.results import Plan
from moorage.preview.questions.answers import Answers
from moorage.preview.questions.costs import Costs
from moorage.preview.questions.headroom import Headroom
from moorage.preview.questions.losses import Loss, Sweep
from moorage.preview.render import optimization
from moorage.preview.render.table import Lost, Name, Row, Table
from moorage.schema import quantity


def effects(answers: Answers, *, everything: bool = False) -> list[Table]:
    """What follows from the bindings' changes."""
    plan = answers.plan
    costs = answers.costs and _costs(answers.costs)
    return _filled(_deletions(plan), _queues(plan), _dependencies(plan, everything), costs)


def asked_for(answers: Answers, *, with_reasons: bool = False) -> list[Table]:
    return _filled(
        *(optimization.tables(answers.plan.optimization) if answers.plan.optimization else ()),
        answers.headroom and _headroom(answers.headroom),
        _violations(answers.violations or ()),
        answers.sweep and _losses(answers.sweep),
        _reasons(answers.sweep) if answers.sweep and with_reasons else None,
        answers.sweep and _additions(answers.sweep),
    )


def _filled(*tables: Table | None) -> list[Table]:
    return [table for table in tables if table and table.rows]


def _deletions(plan: Plan) -> Table:
    rows = [
        (str(each.identity), wording.targets(each.freed) if each.freed else each.remark, each.loses)
        for each in sorted(plan.deletions, key=lambda each: not each.loses)
    ]
    return Table("To delete", ("Object", "Leaves", "Loses"), rows, "object")


def _queues(plan: Plan) -> Table:
    rows = []
    for name, queue, before, after, waiting in sorted(
        plan.queues, key=lambda each: (each.before == each.after, -each.waiting)
    ):
        resources = sorted({*queue.guaranteed, *queue.limit} or {*before, *after} - {"pods"})
        used = (
            f"{wording.change(*(quantity.format_amount(each, use.get(each, 0)) for use in (before, after)))} {each}"
            for each in resources
        )
        rows.append((name, ", ".join(used), *map(placing.amounts, (queue.guaranteed, queue.limit)), str(waiting)))
    return Table("Queues", ("Queue", "Uses", "Guaranteed", "Limit", "Waiting"), rows, "queue")


def _dependencies(plan: Plan, everything: bool) -> Table:
    rows = [
        (str(each.identity), wording.dependency_change(each), some([*map(str, each.needed_by)], 2))
        for each in plan.dependencies
        if everything or each.before != each.after
    ]
    return Table("Dependencies", ("Object", "Clusters", "Needed by"), rows, "object")


def _costs(costs: Costs) -> Table:
    changed = sorted(costs.by_cluster.items(), key=lambda each: -abs(each[1][1] - each[1][0]))
    rows = [("all", *_money(*costs.total)), *((name, *_money(*each)) for name, each in changed if each[0] != each[1])]
    unpriced = [f"Left out, for lack of a price: {some(costs.unpriced)}."] if costs.unpriced else []
    return Table("Cost", ("Cluster", "Before", "After", "Change"), rows, "cluster", unpriced)


def _money(before: float, after: float) -> Row:
    return f"{before:,.2f}", f"{after:,.2f}", f"{after - before:+,.2f}"


def _headroom(headroom: Headroom) -> Table:
    rows = [
        (Name(key), f"{replicas:,}", f"{most:,}", f"+{100 * (most - replicas) // replicas:,}%", limit)
        for key, replicas, most, limit in headroom.workloads
    ]
    limit = f" (limit: {headroom.limit})" if headroom.limit else ""
    together = f"All workloads together can grow by {headroom.percent:,}%{limit}"
    return Table(
        "Headroom", ("Binding", "Replicas", "Alone up to", "Growth", "Limited by"), rows, "workload", [f"{together}."]
    )


def _violations(violations: Sequence[Violation]) -> Table:
    rows = [(Name(key), Name(cluster) if cluster else "", *rest) for key, cluster, *rest in violations]
    title = "Where the rules would not put them now"
    return Table(title, ("Binding", "Cluster", "Rule", "Why"), rows, "violation", alarming=len(rows))


def _losses(sweep: Sweep) -> Table:
    worst = sorted(
        sweep.losses,
        key=lambda each: (each.is_survived, -len(each.unplaced), -(each.fullest.peak if each.fullest else 0)),
    )
    rows = [
        (
            Name(Lost(loss.name)),
            "yes" if loss.is_survived else "no",
            f"{loss.affected:,}",
            _fullest(loss.fullest),
            some([str(each.binding.key) for each in loss.unplaced], 2) or "-",
        )
        for loss in worst
    ]
    header = ("Loss of", "Survived", "Bindings hit", "Fullest afterwards", "No longer fit")
    return Table("Losses", header, rows, "loss", _unmended(sweep), len(sweep.failed))


def _reasons(sweep: Sweep) -> Table:
    """The first of each loss come first, so that a table which is cut short has some of each."""
    by_loss = (
        [(Name(Lost(loss.name)), Name(each.binding.key), " ".join(wording.remarks(each))) for each in loss.unplaced]
        + [
            (Name(Lost(loss.name)), Name(it.cluster.name), f"Too little {' and '.join(it.overloaded)}.")
            for it in loss.overloaded
        ]
        for loss in sweep.failed
    )
    rows = [row for turn in itertools.zip_longest(*by_loss) for row in turn if row]
    return Table("Why they are not survived", ("Loss of", "Binding or cluster", "Why"), rows, "reason")


def _fullest(load: Load | None) -> str:
    if load is None:
        return "-"
    resource, usage = load.fullest_resource
    share = f"{usage.percent(usage.after)}% of its" if usage.capacity else "which has no"
    return f"{load.cluster.name}, {share} {resource}"


def _unmended(sweep: Sweep) -> list[str]:
    if not sweep.is_searched:
        return (
            ["Capacity to add is not worked out with estimators, which answer only for nodes that exist."]
            if sweep.failed
            else []
        )
    sentences = [f"No capacity was found that mends {loss.name}: {_obstacle(loss)}" for loss in sweep.unmended[:3]]
    others = [loss.name for loss in sweep.unmended[3:]]
    return sentences + ([f"Nor for {some(others)}."] if others else [])


def _obstacle(loss: Loss) -> str:
    if not loss.unplaced:
        return f"{loss.overloaded[0].cluster.name} stays overloaded."
    first = loss.unplaced[0]
    return " ".join([f"{first.binding.key} {wording.headline(first)}.", *first.obstacles[:1]])


def _additions(sweep: Sweep) -> Table:
    together = sweep.total_addition
    largest = sorted(sweep.additions.items(), key=lambda each: -sum(n / together[name] for name, n in each[1].items()))
    rows = [(Name(name), _amounts(each)) for name, each in largest]
    total = [f"Together: {_amounts(together)}."] if len(rows) > 1 else []
    title = (
        "Capacity to add for the other losses" if sweep.unmended else "Capacity to add, so that every loss is survived"
    )
    return Table(title, ("Cluster", "Add"), rows, "cluster", total)


def _amounts(of: Mapping[str, int]) -> str:
    spelled = {name: (quantity.format_amount if name == "cpu" else quantity.canonical)(name, of[name]) for name in of}
    return ", ".join(f"{amount} {name}" for name, amount in spelled.items())
