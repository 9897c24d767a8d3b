"""Why a decision changes a binding's targets, in the words of its history."""

from collections.abc import Iterator, Mapping

import msgspec

from moorage import placing
from moorage.api import applied, history, sharing, wire
from moorage.api import move as records
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.move import Move
from moorage.decision.decide import Decision
from moorage.decision.need import Need
from moorage.framework import refusals

_MOST_CLUSTERS = 2


def of(decision: Decision, need: Need, move: Move | None, clusters: Mapping[str, Cluster]) -> history.Why:
    """`move` is as this write leaves it."""
    binding, earlier = decision.binding, records.under_way(decision.binding)
    if move and move.state != "Moving":
        return history.Why(
            history.SCHEDULER, history.MOVE + move.state, move.why, bool(earlier and earlier.state == move.state)
        )
    if move and need is Need.MOVING:
        is_same = earlier is not None and (earlier.state, earlier.intent) == (move.state, move.intent)
        continues = is_same and move.origin != binding.targets  # It may have had to wait before its first step.
        return history.Why(history.SCHEDULER, history.MOVE, f"{move.intent.cause}: {move.intent.message}", continues)
    is_new = applied.ANNOTATION not in binding.annotations and not binding.targets
    parts = (
        ["it is placed for the first time"] if is_new else [*_triggers(binding, need, clusters), *_refused(decision)]
    )
    if need is Need.FOLLOWS_FLEET and (
        added := [name for name in decision.targets or () if name not in binding.targets]
    ):
        parts.append(f"{placing.some(added)} now qualifies")
    if (claim := sharing.claim(binding)) and claim.victims and not decision.failure:
        victims = dict.fromkeys(f"{each.namespace}/{each.name}" for each in claim.victims)
        parts.append(f"it preempted {placing.some(list(victims))}")
    if binding.scheduled and not binding.is_scheduled and not decision.failure:
        parts.append(f"it had waited since {binding.scheduled.last_transition_time} ({binding.scheduled.reason})")
    word = "New" if is_new else need.name.title().replace("_", "")
    return history.Why(history.SCHEDULER, word, "; ".join(filter(None, parts)) or need.value)


def _triggers(binding: Binding, need: Need, clusters: Mapping[str, Cluster]) -> Iterator[str]:
    yield history.evictions(binding)
    if preemptor := sharing.preempted_by(binding):
        yield f"it was preempted by {preemptor}"
    if need is Need.PLACEMENT_CHANGED:
        yield f"{' and '.join(_changed_fields(binding)) or 'spec.placement'} changed"
    elif need is Need.REPLICAS_CHANGED and binding.is_counted:
        held = binding.targets.values()
        had = max(held, default=0) if sharing.is_duplicated(binding) else sum(held)
        yield f"spec.replicas is {binding.replicas}, and it had {had}"
    elif need is Need.FRESH and binding.reschedule_triggered_at:
        yield f"a reschedule was asked for at {wire.timestamp(binding.reschedule_triggered_at)}"
    if leaving := [name for name in binding.targets if name not in clusters or clusters[name].terminating]:
        yield f"{placing.some(leaving)} is leaving the fleet"


def _changed_fields(binding: Binding) -> list[str]:
    if applied.parse(text := binding.annotations.get(applied.ANNOTATION, "")) is None:
        return []
    old, new = (msgspec.json.decode(applied.render(each)) or {} for each in (text.encode(), binding.verbatim.placement))
    return [f"placement.{key}" for key in {**old, **new} if old.get(key) != new.get(key)]


def _refused(decision: Decision) -> Iterator[str]:
    """What the filters have against the clusters that it leaves."""
    left = decision.binding.targets.keys() - (decision.targets or {}).keys()
    for attempt in decision.attempts[:1] if left else ():
        fleet = attempt.cycle.fleet
        for plugin, refusal, dropped in refusals.first(attempt.run, attempt.cycle):
            for cluster in fleet.at(dropped & fleet.named(left))[:_MOST_CLUSTERS]:
                yield f"{cluster.name} {refusals.reason_for(refusal, cluster)} ({plugin})"
        if attempt.failure and attempt.cycle.term:
            yield f"the affinity term {attempt.cycle.term.name} no longer fits"
