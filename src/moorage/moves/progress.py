"""How a move is getting on: its deadline, and words for it."""

import datetime
from collections.abc import Iterator, Mapping

from moorage.api import move as records
from moorage.api import reports
from moorage.api.binding import Binding
from moorage.api.history import counts
from moorage.api.move import Move
from moorage.moves import cron_jobs
from moorage.schema import durations
from moorage.state.division import surplus

# A copy that grows is unhealthy. The move has to give up before application failover evicts all of that copy.
_SHARE_OF_TOLERATION = 0.8
_STALLED_SECONDS = 300.0


def deadline(binding: Binding, move: Move) -> float:
    tolerated = binding.failover.unhealthy_seconds
    if tolerated is None or not starting(binding, move):
        return move.intent.deadline_seconds
    return min(move.intent.deadline_seconds, max(1.0, tolerated * _SHARE_OF_TOLERATION))


def seconds_left(binding: Binding, move: Move, now: datetime.datetime) -> float:
    return deadline(binding, move) - (now - move.since).total_seconds()


def is_stalled(binding: Binding, move: Move, now: datetime.datetime) -> bool:
    """An object without replicas only waits for workloads, which are counted themselves."""
    idle = (now - move.since).total_seconds()
    return binding.is_workload and idle >= min(_STALLED_SECONDS, deadline(binding, move) / 2)


def starting(binding: Binding, move: Move) -> Mapping[str, int]:
    """The replicas whose readiness it waits for."""
    return surplus(binding.targets, move.proven)


def waits_for(binding: Binding, move: Move) -> str:
    unready = starting(binding, move)
    parts = [f"{count} replica(s) in {name} are not ready yet" for name, count in unready.items()]
    return "; ".join(filter(None, [move.why, *parts[:3]]))


def overdue(binding: Binding, move: Move) -> str:
    limit = deadline(binding, move)
    source = " (application failover would evict it next)" if limit < move.intent.deadline_seconds else ""
    why = "; ".join(_other_counts(binding, move)) or waits_for(binding, move) or "it could not go on"
    return f"no progress in {durations.show(limit)}{source}: {why}"


def _other_counts(binding: Binding, move: Move) -> Iterator[str]:
    """Just after a step this is only a report that lags."""
    members = reports.by_cluster(binding)
    for name in sorted(starting(binding, move).keys() & members.keys()):
        count, given = members[name].ready_replicas, binding.targets[name]
        if count and count != given and reports.serves(members[name], count):
            yield f"{name} runs {count} replica(s) and was given {given}, as when an override sets the count"


def describe(binding: Binding, move: Move) -> str:
    """What follows "It", for the binding as it is stored with this move."""
    if move.state == "Moving":
        waiting = waits_for(binding, move)
        return f"is moving to {counts(move.goal or {})}" + (f"; waiting, as {waiting}" if waiting else "")
    where = "" if move.goal in (None, binding.targets) else f", and is returning to {counts(move.goal or {})}"
    verdict = "stays where it runs" if move.state == "Blocked" else "has given up its move"
    return f"{verdict}{where}: {move.why}"


def manner(binding: Binding, move: Move) -> str:
    """For a preview: how it gets to the goal."""
    if move.state != "Moving":
        return f"It {describe(binding, move)}."
    # A preview writes nothing, so it learns of a refused write only from the stored move.
    stored = records.under_way(binding)
    why = move.why or (stored.why if stored and (stored.state, stored.goal) == (move.state, move.goal) else "")
    waiting = f" For now it waits, as {why.rstrip('.')}." if why else ""
    if cron_jobs.is_cron_job(binding):
        return f"It moves between two of its runs, for {move.intent.cause}."
    if not binding.is_workload:
        return f"It leaves a cluster only after the workloads that may need it, for {move.intent.cause}."
    surge = move.intent.surge(binding.replicas)
    return f"It moves in steps for {move.intent.cause}, keeping its ready replicas, with a surge of {surge}.{waiting}"
