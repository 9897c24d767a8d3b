"""Targets that stay as they are, although the rules of spread and capacity would not choose them."""

from collections.abc import Iterator
from typing import NamedTuple

from moorage.api import jobs, move, spread
from moorage.api.binding import Binding, Key
from moorage.decision import settled
from moorage.decision.decider import Decider
from moorage.framework.answers import Answers
from moorage.framework.hooks import Pending
from moorage.framework.run import Restriction

SPREAD, CAPACITY = "TopologySpread", "ExactCapacity"


class Violation(NamedTuple):
    binding: Key
    cluster: str
    """Empty if it is the targets together."""
    filter: str
    reason: str


def find(binding: Binding, decider: Decider) -> Iterator[Violation]:
    """Quick enough for every binding of a fleet."""
    if not (binding.targets and decider.serves(binding)) or move.under_way(binding) or jobs.is_finished(binding):
        return
    plugins = decider.profiles[binding.scheduler_name].plugins
    if SPREAD in plugins or spread.ANNOTATION in binding.annotations:
        for fault in spread.faults(binding, binding.targets, decider.clusters.clusters):
            yield Violation(binding.key, "", SPREAD, fault)
    if CAPACITY in plugins and decider.wants_recheck(binding):
        try:
            checked = decider.decide_now(binding, Answers(), restriction=Restriction({}, binding.targets))
        except Pending:
            return
        for attempt in checked.attempts[:1]:
            for name in settled.outgrown(attempt):
                fit = attempt.cycle.held[attempt.cycle.fleet.rows[name]]
                yield Violation(binding.key, name, CAPACITY, f"can hold {fit} of its {binding.targets[name]} replicas")
