"""Work with a time limit may use gathered room if it will be gone before the room is complete."""

from collections.abc import Mapping

from moorage.api.resources import AssumedWorkload, demand, plus
from moorage.state.state import State


def complete_at(held: Mapping[str, AssumedWorkload], state: State) -> float | None:
    """When the time limits of what runs will have freed all of a claim. None if they do not tell."""
    latest = state.clock.now()
    for name, workload in held.items():
        if (cluster := state.clusters.clusters.get(name)) is None:
            return None
        coming = plus(state.overstated(name), state.ledger.taken(name), -1)
        missing = {
            resource: amount - cluster.summary.left(resource) - coming.get(resource, 0)
            for resource, amount in demand(workload.components).items()
        }
        for each in sorted((it for it in state.usage.running(name) if it.ends_at), key=lambda it: it.ends_at or 0):
            if all(amount <= 0 for amount in missing.values()):
                break
            missing = {resource: amount - each.amounts.get(resource, 0) for resource, amount in missing.items()}
            latest = max(latest, each.ends_at or 0)
        if any(amount > 0 for amount in missing.values()):
            return None
    return latest
