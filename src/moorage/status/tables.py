"""Each part of a status as a table, for the terminal and the console."""

import datetime
import functools
from collections.abc import Iterator, Mapping, Sequence

from moorage import placing
from moorage.admission.admission import QUOTA_EXCEEDED
from moorage.api import history, sharing
from moorage.api.binding import Key
from moorage.framework.outcomes import Unschedulable
from moorage.preview.input.manifests import some
from moorage.preview.plan import pools, wording
from moorage.preview.render import explain_text
from moorage.preview.render.table import Figure, Name, Row, Table
from moorage.schema import quantity
from moorage.status import report

_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
_LONGEST_MESSAGE = 240
_MAY_BE_SHORT = (Unschedulable.reason, sharing.PREEMPTED, QUOTA_EXCEEDED, report.NOT_DECIDED)


def of(status: report.FleetStatus) -> Iterator[Table]:
    """Those that have something to say."""
    now = status.at
    everything = (
        leaders(status.leaders, status.leaders_unknown or "", now),
        waiting(status.waiting, len(status.waiting), now),
        queues(status.queues),
        *map(holders, status.scarce),
        node_pools(status.pools, status.pool_faults),
        moves(status.moves, now),
        drains(status.drains),
        held(status.drains, ()),
        violations(status.violations),
        changes(status.changes, now),
    )
    return (each for each in everything if each.rows or each.sentences)


def leaders(known: Sequence[report.Leader], why_none: str, now: datetime.datetime) -> Table:
    ordered = sorted(known, key=lambda each: not each.expired)
    rows = [
        (
            each.lease,
            (each.holder or "nobody") + (" (expired)" if each.expired and each.holder else ""),
            age(each.since, now),
            ago(each.renewed, now),
        )
        for each in ordered
    ]
    sentences = [f"Not known: {why_none}."] if why_none else []
    return Table(
        "Leaders", ("Lease", "Holder", "For", "Renewed"), rows, "Lease", sentences, sum(each.expired for each in known)
    )


def waiting(waiters: Sequence[report.Waiter], total: int, now: datetime.datetime) -> Table:
    rows = [
        (_binding(each.binding), age(each.since, now), _lack(each), _place(each), _starts(each, now), _why(each))
        for each in waiters
    ]
    header = ("Binding", "For", "Lacks", "Place in queue", "Expected start", "Why")
    unknown = dict.fromkeys(it.why for each in waiters if (it := each.expected_start) and not it.basis)
    sentences = [f"A start is unknown where {why}." for why in unknown]
    return Table("Waiting", header, rows, "binding", sentences, left_out=total - len(rows))


def _starts(waiter: report.Waiter, now: datetime.datetime) -> str:
    if (expected := waiter.expected_start) is None:
        return ""
    if expected.at is None:
        return "now" if expected.basis else "unknown"
    wait = age(now, expected.at)
    return Figure(f"in {wait}, by {'time limits' if expected.basis == 'limits' else 'past Jobs'}", wait.value)


def _lack(waiter: report.Waiter) -> Figure:
    """Amounts only if it is short of them, and then its devices if it asks for any."""
    devices = {name: amount for name, amount in waiter.lacks.items() if "/" in name}
    replicas = wording.count(waiter.lacks_replicas, "replica") if waiter.lacks_replicas else ""
    amounts = placing.amounts(devices or waiter.lacks) if waiter.reason in _MAY_BE_SHORT else ""
    return Figure(f"{replicas}: {amounts}" if replicas and amounts else replicas or amounts, waiter.lacks_replicas)


def _place(waiter: report.Waiter) -> str:
    if waiter.place is None:
        return ""
    return f"{waiter.place}{f' in {waiter.queue}' if waiter.queue else ''}" + (
        f", behind {waiter.ahead[0]}" if waiter.ahead else ""
    )


def _why(waiter: report.Waiter) -> str:
    message = waiter.message if len(waiter.message) <= _LONGEST_MESSAGE else f"{waiter.message[:_LONGEST_MESSAGE]}..."
    displaced = (
        f" It was preempted by {waiter.preempted_by}."
        if waiter.preempted_by and waiter.preempted_by not in message
        else ""
    )
    return f"{waiter.reason}: {message}{displaced}"


def queues(known: Sequence[report.Queue]) -> Table:
    """Each tree stays together. In `known`, a parent comes just before those under it."""
    trees: list[list[report.Queue]] = []
    for queue in known:
        trees += [] if queue.parent and trees else [[]]
        trees[-1].append(queue)
    trees.sort(key=lambda each: (-each[0].waiting, not each[0].guaranteed))
    rows, lent_by_some = [], {name for each in known for name in each.guaranteed}
    for top, queue in ((tree[0], each) for tree in trees for each in tree):
        named = {*queue.guaranteed, *queue.limit} or {*top.guaranteed, *top.limit}
        resources = sorted(named | (lent_by_some & queue.used.keys()) or queue.used.keys() - {"pods"})
        for at, name in enumerate(resources or [""]):
            used, guaranteed, limit = (
                amount(name, each[name]) if name in each else ""
                for each in ({name: 0} | queue.used, queue.guaranteed, queue.limit)
            )
            over = queue.used.get(name, 0) - queue.guaranteed.get(name, 0)
            lent = min(-over, queue.lending_limit.get(name, -over))
            borrowed, unused = (
                amount(name, each) if each > 0 and name in lent_by_some else "" for each in (over, lent)
            )
            waiting = "" if at else str(queue.waiting)
            rows.append((queue.name, queue.parent or "", name, used, guaranteed, borrowed, unused, limit, waiting))
    return Table(
        "Queues",
        ("Queue", "Under", "Resource", "Uses", "Guaranteed", "Borrows", "Lends", "Limit", "Waiting"),
        rows,
        "row",
    )


def amount(resource: str, of: int) -> Figure:
    return Figure(quantity.format_amount(resource, of), of)


def holders(scarce: report.Scarce) -> Table:
    shown = functools.partial(amount, scarce.resource)
    rows = [
        (
            _binding(each.binding),
            shown(each.amount),
            each.queue or "",
            str(each.priority),
            wording.targets(each.clusters, 3),
        )
        for each in scarce.holders
    ]
    by_namespace = some([f"{name or 'cluster-wide'} {shown(amount)}" for name, amount in scarce.by_namespace.items()])
    return Table(
        f"Who holds {scarce.resource}: {shown(scarce.used)} of {shown(scarce.capacity)} in use",
        ("Binding", "Holds", "Queue", "Priority", "On"),
        rows,
        "binding",
        [f"By namespace: {by_namespace}." if rows else "No binding holds any."],
        left_out=scarce.holder_count - len(rows),
    )


def node_pools(lines: Sequence[pools.PoolLine], faults: Mapping[str, str]) -> Table:
    rows = [
        (
            Name(each.cluster),
            each.name,
            pools.nodes(each),
            pools.amount(each, each.free),
            f"none: {each.resting}" if each.resting else pools.amount(each, each.obtainable),
            pools.node(each),
        )
        for each in lines
    ]
    header = ("Cluster", "Pool", "Nodes", "Free, at most", "Obtainable", "Each node")
    sentences = [f"{name} is judged by its summary: {fault}." for name, fault in faults.items()]
    return Table("Node pools", header, rows, "pool", sentences, sum(bool(each.resting) for each in lines))


def moves(under_way: Sequence[report.Move], now: datetime.datetime) -> Table:
    rows = [
        (
            _binding(each.binding),
            each.state,
            _route(each.origin, each.origin if each.goal is None else each.goal),
            ago(each.since, now),
            each.cause,
            each.waits_for,
        )
        for each in under_way
    ]
    return Table("Moves", ("Binding", "State", "Route", "Last progress", "Cause", "Waits for"), rows, "move")


def drains(under_way: Sequence[report.Drain]) -> Table:
    rows = [
        (
            Name(each.cluster),
            ", ".join(f"{number:,} {stage}" for stage, number in each.stages.items()) or "nothing: it is empty",
        )
        for each in under_way
    ]
    return Table("Drains", ("Cluster", "Still there"), rows, "cluster")


def held(under_way: Sequence[report.Drain], kept: Sequence[report.Waiter]) -> Table:
    rows: list[Row] = [
        (_binding(binding), f"the drain of {each.cluster}", why)
        for each in under_way
        for binding, why in each.held_up.items()
    ]
    rows += [(_binding(each.binding), "the scheduler", each.message) for each in kept]
    return Table("Held where they are", ("Binding", "By", "Why"), rows, "binding")


def violations(found: Sequence[report.Violation]) -> Table:
    rows = [(_binding(each.binding), each.rule, f"{each.cluster} {each.reason}".strip()) for each in found]
    return Table("Where the rules would not put them now", ("Binding", "Rule", "Why"), rows, "violation")


def changes(recent: Sequence[report.Change], now: datetime.datetime) -> Table:
    rows = [
        (
            ago(each.change.at, now) or "lately",
            _binding(each.binding),
            history.route(each.change) if each.change.sizes else _route(each.change.before, each.change.after),
            explain_text.cause(each.change),
        )
        for each in recent
    ]
    return Table("Recent changes", ("When", "Binding", "Change", "Why"), rows, "change")


def _route(before: Mapping[str, int], after: Mapping[str, int]) -> str:
    """Only the clusters that change, those that lose first."""
    shifts = (wording.Shift(name, before.get(name), after.get(name)) for name in sorted({*before, *after}))
    changed = sorted((each for each in shifts if each.sign != " "), key=lambda each: each.sign != "-")
    return some([f"{each.cluster} {wording.shift(each)}" for each in changed], 4)


def age(since: datetime.datetime | None, now: datetime.datetime) -> Figure:
    """In its two largest units, as in 3h12m."""
    if since is None:
        return Figure("", 0)
    left = seconds = max(0, int((now - since).total_seconds()))
    parts = list[str]()
    for unit, size in _UNITS:
        number, left = divmod(left, size)
        if number or parts:
            parts.append(f"{number}{unit}" if number else "")
    return Figure("".join(parts[:2]) or "0s", seconds)


def ago(since: datetime.datetime | None, now: datetime.datetime) -> str:
    return Figure(f"{(it := age(since, now))} ago", it.value) if since else ""


def _binding(name: str) -> Name:
    return Name(Key.parse(name))
