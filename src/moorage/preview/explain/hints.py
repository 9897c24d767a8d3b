"""Built-in plugins that are off and would change a decision. Each is tried, so none is named on a guess."""

from collections.abc import AsyncIterator

import numpy as np

from moorage import placing, plugins
from moorage.decision.decide import Decision
from moorage.decision.decider import Decider
from moorage.decision.need import Need
from moorage.decision.settled import recheck
from moorage.framework import plugin
from moorage.framework.pipeline import Attempt
from moorage.preview.plan import wording


async def find(decider: Decider, decision: Decision, *, is_decided: bool) -> AsyncIterator[str]:
    """For a binding that the scheduler leaves alone, only plugins that would have it decided."""
    binding = decision.binding
    profile = decider.profiles[binding.scheduler_name]
    if is_decided and decision.placing and _scores_are_idle(decision.placing):
        yield (
            "The scores changed nothing, as they only choose among clusters for a maxGroups. "
            "PreferHighScore makes them count under dynamic weights and Aggregated."
        )
    if decision.claim and decision.claim.evictions:
        return  # Its victims have gone by now, so that it would fit with any plugin.
    for each in plugins.BUILT_IN:
        if not each.remedy or each.name in profile.plugins:
            continue
        other = decider.snapshot()
        other.profiles = {
            **decider.profiles,
            binding.scheduler_name: profile.with_also(each.name, plugin.inspect_plugin(each.name, each.load())),
        }
        if not is_decided and (
            not other.serves(binding) or await recheck(other, binding, other.assess(binding)) is not Need.UNSUITED
        ):
            continue
        tried = await other.decide(binding)
        if not (tried.failure and tried.failure.is_fault) and (not is_decided or _result(tried) != _result(decision)):
            yield f"The plugin {each.name} {each.remedy}. With it, {_worded(tried)}."


def _result(decision: Decision) -> object:
    return decision.binding.targets if decision.targets is None else decision.targets, decision.failure is None


def _worded(decision: Decision) -> str:
    if decision.failure is None or decision.partial:
        rest = ", and wait for the rest" if decision.partial else ""
        return f"it would run on {wording.targets(decision.targets or {})}{rest}"
    stays = f" and stay on {wording.targets(decision.binding.targets)}" if decision.binding.targets else ""
    return f"it would be {decision.failure.reason}{stays}"


def _scores_are_idle(attempt: Attempt) -> bool:
    cycle, selected = attempt.cycle, attempt.selected
    is_plain = all(hook.is_karmadas for hook, _ in attempt.trace.assignments)
    if selected is None or len(selected) < cycle.feasible.sum() or not is_plain:
        return False
    if cycle.preference is not None and placing.is_steered(cycle) and cycle.minds_capacity:
        return False
    return any(
        not hook.plugin.scores_locality and np.ptp(values[cycle.feasible]) for hook, values in attempt.trace.scores
    )
