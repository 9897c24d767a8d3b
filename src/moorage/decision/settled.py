"""A second look at a binding that nothing of its own has changed: whether it has to be decided after all.

The default's rules apply only once something else calls for a decision. So a takeover or an upgrade moves nothing.
"""

import enum

from moorage.api import spread
from moorage.api.binding import Binding
from moorage.decision import rules
from moorage.decision.decider import Ask, Decider, ask_at_once
from moorage.decision.need import Need
from moorage.framework.cycle import column
from moorage.framework.pipeline import Attempt
from moorage.framework.run import Restriction


class Doubt(enum.Flag):
    NONE = 0
    PLUGINS = enum.auto()
    """Something has changed that only plugins read."""
    LABELS = enum.auto()
    """Those of the workload or its namespace may have changed unseen."""
    GROUPS = enum.auto()
    """One of its clusters is in other groups of its spread than before."""


async def recheck(
    decider: Decider, binding: Binding, found: Need, doubt: Doubt = Doubt.NONE, ask: Ask = ask_at_once
) -> Need:
    """`found` is what the decider has assessed."""
    if spread.ANNOTATION in binding.annotations and rules.BEND in decider.rules:
        return Need.SPREAD_UNMET if found is Need.SETTLED else found
    if found is Need.FOLLOWS_FLEET and Doubt.GROUPS not in doubt and await _is_as_karmada_has_it(decider, binding, ask):
        return Need.SETTLED
    return Need.UNSUITED if found is Need.SETTLED and await _is_unsuited(decider, binding, doubt, ask) else found


def outgrown(attempt: Attempt) -> list[str]:
    """The targets that cannot hold the replicas that they have."""
    cycle = attempt.cycle
    return [each.name for each in cycle.fleet.at(cycle.held < column(cycle.fleet, cycle.binding.targets))]


async def _is_as_karmada_has_it(decider: Decider, binding: Binding, ask: Ask) -> bool:
    profile = decider.profiles[binding.scheduler_name]
    # Any other goes to every cluster that passes Karmada's filters, under either preset.
    may_differ = (binding.placement and binding.placement.spread_constraints) or profile.minds_capacity
    is_edited = binding.observed_generation not in (0, binding.generation) or _has_failed(binding)
    if is_edited or not (profile.implied and binding.targets and (may_differ or binding.components)):
        return False
    decision = await decider.as_karmada().decide(binding, ask=ask)
    is_same_term = decision.term in (None, binding.observed_term)
    return decision.failure is None and decision.targets == binding.targets and is_same_term


async def _is_unsuited(decider: Decider, binding: Binding, doubt: Doubt, ask: Ask) -> bool:
    """Only what a plugin beyond Karmada's has against a target unsettles it: Karmada's leave a placed binding alone."""
    reads_labels, has_failed = bool(decider.workloads.metadata_of), _has_failed(binding)
    is_edited = binding.observed_generation != binding.generation or not binding.observed_generation
    is_resized = is_edited and decider.wants_recheck(binding)
    is_woken = is_resized or Doubt.PLUGINS in doubt or (has_failed and reads_labels)  # perhaps under an earlier leader
    if not (is_woken or (reads_labels and Doubt.LABELS in doubt)):
        return False
    decider = decider if is_resized else decider.as_karmada()
    checked = await decider.decide(binding, ask=ask, restriction=Restriction({}, binding.targets))
    hooks = decider.profiles[binding.scheduler_name].hooks["filter"]
    theirs = {hook.plugin_name for hook in hooks if not hook.is_karmadas}
    for attempt in checked.attempts[:1]:
        if not (is_woken or attempt.trace.labels_read):
            return False
        refused = (each.clusters for plugin, each in attempt.trace.refusals if plugin in theirs)
        if outgrown(attempt) or any((each & attempt.cycle.current).any() for each in refused):
            return True
        if attempt.failure and attempt.failure.is_fault and has_failed:
            return True  # It has failed before, and nothing shows that it is well now.
    return False


def _has_failed(binding: Binding) -> bool:
    return binding.scheduled is not None and not binding.is_scheduled
