"""Make before break, for every decision. Karmada deletes an old copy as the new one starts."""

from moorage import Cycle, MoveRules, Plugin


class SafeMoves(Plugin):
    """Takes ready replicas from a healthy cluster only as their replacements become ready."""

    treats_alike = True

    def __init__(self, args: MoveRules) -> None:
        self._rules = args

    def pre_filter(self, cycle: Cycle) -> None:
        cycle.move_safely(self._rules)
