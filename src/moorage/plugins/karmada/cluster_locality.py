"""The score that keeps workloads where they are."""

from moorage import Cycle, Ints, Plugin


class ClusterLocality(Plugin):
    """Scores the binding's present targets 100 and the rest 0."""

    scores_locality = True

    def score_fleet(self, cycle: Cycle) -> Ints | None:
        return cycle.current * 100 if cycle.binding.targets else None
