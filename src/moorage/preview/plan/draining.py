"""What a drain in a what-if leaves where it is, and what it loses: as `moorage drain` would, by the same check."""

from collections.abc import Collection
from typing import NamedTuple

from moorage.api import move, natures
from moorage.api.binding import Binding
from moorage.api.natures import Nature
from moorage.framework.failures import Failure
from moorage.safety import threats
from moorage.safety.check import Cause, Check


class Verdict(NamedTuple):
    staying: Collection[str] = ()
    """The drained clusters that it does not leave."""
    words: str = ""
    failure: Failure | None = None
    """None also for what stays and is in no one's way."""


def judge(binding: Binding, drained: Collection[str], check: Check) -> Verdict:
    leaving = [name for name in binding.targets if name in drained]
    others = {name: count for name, count in binding.targets.items() if name not in drained}
    found = check.threats(binding, others, Cause(move.DRAIN)) if leaving else []
    if not (why := threats.why_held(found)):
        return Verdict(words=threats.what_is_accepted(found))
    if natures.of(binding.resource) in (Nature.VOLUME, Nature.CONTAINER):
        return Verdict(leaving, f"it stays, and runs nothing. {why}")
    if binding.is_job and binding.resource.kind != "Pod":
        return Verdict(leaving, f"the drain waits for it. {why}")
    return Verdict(leaving, why, Failure(threats.WOULD_LOSE, why))
