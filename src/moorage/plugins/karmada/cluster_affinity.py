"""The filter on a placement's cluster affinity."""

from moorage import Cycle, Plugin, Refusal


class ClusterAffinity(Plugin):
    """Refuses clusters that match none of the affinities in force."""

    def filter_fleet(self, cycle: Cycle) -> Refusal | None:
        affinities, karmada = cycle.affinities, cycle.fleet.karmada
        if not affinities:
            return None
        matching = cycle.fleet.matching(affinities[0])
        for overflow in affinities[1:]:
            matching = matching | cycle.fleet.matching(overflow)
        return Refusal(
            ~matching,
            "cluster(s) did not match the placement cluster affinity constraint",
            lambda cluster: "; ".join(dict.fromkeys(each.mismatch(cluster, karmada) or "" for each in affinities)),
        )
