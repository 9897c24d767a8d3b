"""The clusters that a move must not give replicas to, though the scheduler's filters may let them pass."""

from collections.abc import Mapping

from moorage.api import move as records
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.move import Intent, Move
from moorage.decision import need
from moorage.decision.decide import Decision
from moorage.state.fleet import Fleet


def unfit(cluster: Cluster, binding: Binding, *, minds_taints: bool = True) -> str | None:
    """Karmada's filter passes a tainted cluster that is a target already. Only `minds_taints` does not."""
    tolerations = binding.placement.cluster_tolerations if binding.placement else ()
    if not cluster.ready or cluster.faults:
        return "is not ready"
    for taint in cluster.taints:
        if (minds_taints or taint.effect == "NoExecute") and taint.repels(tolerations):
            return f"has the taint {taint}"
        if taint.evicts_in_time(tolerations):
            return f"has the taint {taint}, which is tolerated only for a while"
    return None


def caps(binding: Binding, intent: Intent, held: Mapping[str, int], fleet: Fleet) -> dict[str, tuple[int, str]]:
    """Such a cluster may keep what it has `held`, and one that is being drained nothing."""
    found = {}
    suspects = fleet.cached(caps, lambda: [each for each in fleet if each.taints or each.faults or not each.ready])
    for cluster in (*filter(None, map(fleet.get, intent.avoid)), *suspects):
        name = cluster.name
        if intent.cause == records.DRAIN and records.is_draining(cluster, binding):
            found[name] = 0, "is being drained"
        elif name in held and not binding.is_counted:
            continue
        elif why := unfit(cluster, binding, minds_taints=intent.was_asked or name not in held):
            found[name] = held.get(name, 0), why
        elif name in intent.avoid:
            found[name] = held.get(name, 0), "has failed to run it lately"
    return found


def still_suit(binding: Binding, move: Move, checked: Decision) -> bool:
    """Whether the goal holds, going by a run of the filters."""
    if checked.failure or checked.term != move.term:
        return False
    goal, held, cycle = move.goal or {}, records.relied_on(binding, move), checked.attempts[-1].cycle
    most = {name: count for name, (count, _) in caps(binding, move.intent, held, cycle.fleet).items()}
    if any(name in goal and max(1, goal[name]) > count for name, count in most.items()):
        return False
    leaving = filter(None, map(cycle.fleet.get, binding.targets.keys() - goal.keys()))
    if move.intent.cause == records.DRAIN and not any(map(records.is_draining, leaving)):
        return False
    allowed = {each.name for each in cycle.fleet.at(cycle.feasible | cycle.short_of_room)}
    if need.follows_fleet(binding) and not cycle.placement.spread_constraints and not cycle.is_bounded:
        return allowed - {name for name, count in most.items() if count < max(1, binding.replicas)} == goal.keys()
    return all(name in allowed for name in goal if name not in held or goal[name] > held[name])
