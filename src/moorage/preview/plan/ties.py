"""Whether a workload that does not exist yet may start elsewhere than planned, because its UID will break a tie."""

import msgspec

from moorage.api.placement import Strategy
from moorage.decision.decide import Decision
from moorage.decision.decider import Decider
from moorage.framework.answers import Answers
from moorage.preview.input.manifests import Finding
from moorage.preview.plan import wording
from moorage.state import division

# No UID at all breaks ties one way; this one breaks them the other way.
_OPPOSITE_UID = next(uid for uid in "01" if division.ties_favour_greater_name(uid))
# A plugin's order of ties has no opposite. These all break a tie of two alike once in 256 times.
_SOME_UIDS = "01234567"


async def find(decider: Decider, decision: Decision, given: Answers) -> Finding | None:
    binding = decision.binding
    if decision.failure or not binding.placement or binding.placement.strategy is Strategy.DUPLICATED:
        return None
    for uid in (_OPPOSITE_UID,) if decision.attempts[-1].run.tie_order is None else _SOME_UIDS:
        resource = msgspec.structs.replace(binding.resource, uid=uid)
        other = await decider.decide(msgspec.structs.replace(binding, resource=resource), given=given)
        if other.targets and other.targets != decision.targets:
            message = "a tie depends on the workload's UID, which does not exist yet; it may instead start on"
            return Finding(f"{message} {wording.targets(other.targets)}", subject=str(binding.key))
    return None
