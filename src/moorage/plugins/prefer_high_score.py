"""Scores that count in the division. In Karmada they only order the clusters."""

from moorage import Cycle, Plugin


class PreferHighScore(Plugin):
    """Makes Aggregated fill the best-scored clusters first, and scales dynamic weights by score."""

    def pre_score(self, cycle: Cycle) -> None:
        # A steady division leaves replicas in place anyway, and a reschedule should find the best clusters rather than
        # the present ones.
        cycle.count_scores(locality=False)
