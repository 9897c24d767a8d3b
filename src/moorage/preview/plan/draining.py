"""What `--drain` leaves where it is, and what it loses, by the rules of the descheduler's own drain."""

from collections.abc import Collection
from typing import NamedTuple

from moorage.api import move
from moorage.api.binding import Binding
from moorage.decision.decider import Decider
from moorage.framework.failures import Failure
from moorage.moves import draining
from moorage.moves.held import Held, Reason
from moorage.safety import threats
from moorage.safety.check import Cause


class Verdict(NamedTuple):
    staying: Collection[str] = ()
    """The drained clusters that it does not leave."""
    words: str = ""
    failure: Failure | None = None
    """None also if it stays and does not fail the drain."""


def judge(binding: Binding, drained: Collection[str], decider: Decider) -> Verdict:
    """The drained clusters have the taint."""
    there, check = [name for name in binding.targets if name in drained], decider.check
    skipped = {name: why for name in there if (why := draining.why_it_stays(binding, name, check))}
    if skipped:
        return Verdict(there, f"it stays, and runs nothing: {next(iter(skipped.values()))}")
    try:
        if there:
            draining.require_movable(binding, there, decider)
    except Held as held:
        if held.reason is Reason.JOB_RUNNING:
            return Verdict(there, f"the drain waits for it. {held.detail}")
        words = held.detail if held.reason is Reason.WOULD_LOSE else f"The drain leaves it: {held.detail}."
        return Verdict(there, words, None if held.reason is Reason.DELETING else Failure(held.reason.value, words))
    others = {name: count for name, count in binding.targets.items() if name not in drained}
    return Verdict(words=threats.what_is_accepted(check.threats(binding, others, Cause(move.DRAIN)) if there else []))
