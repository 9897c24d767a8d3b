"""A new leader must not offer the room that its predecessor has just given away, and that no summary shows yet."""

from moorage.api import reports
from moorage.decision.decider import Decider


def assume_recent(decider: Decider) -> None:
    state = decider.state
    places_parts = not all(profile.is_usual for profile in decider.profiles.values())
    for binding in state.bindings.stored.values():
        if not (binding.namespace and state.is_just_placed(binding)):
            continue
        if places_parts and 0 < sum(binding.targets.values()) < binding.replicas and not binding.is_scheduled:
            state.assume_again(binding, is_partial=True)
        elif decider.protects_from_overcommit and decider.as_seen(binding).is_workload:
            state.assume_again(binding, shown=reports.ready(binding, state.clusters.clusters))
