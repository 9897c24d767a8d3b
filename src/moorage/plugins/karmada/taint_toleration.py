"""The filter on cluster taints."""

import collections
import functools

from moorage import Cycle, Plugin, Refusal


class TaintToleration(Plugin):
    """Refuses clusters with a NoSchedule or NoExecute taint that is not tolerated, unless they are targets already."""

    def filter_fleet(self, cycle: Cycle) -> list[Refusal]:
        refusals = cycle.fleet.cached((TaintToleration, cycle.placement.cluster_tolerations), lambda: _by_taint(cycle))
        if refusals and cycle.binding.targets:
            others = ~cycle.current
            return [refusal._replace(clusters=refusal.clusters & others) for refusal in refusals]
        return refusals


def _by_taint(cycle: Cycle) -> list[Refusal]:
    fleet, tolerations = cycle.fleet, cycle.placement.cluster_tolerations
    repelled: dict[str, list[str]] = collections.defaultdict(list)
    by_key = collections.defaultdict(list)
    for each in dict.fromkeys(tolerations):
        by_key[each.key].append(each)
    repels = functools.cache(lambda taint: taint.repels([*by_key[taint.key], *by_key[""]]))
    for cluster in fleet.cached(TaintToleration, lambda: [each for each in fleet if each.taints]):
        if first := next(filter(repels, cluster.taints), None):
            repelled[str(first)].append(cluster.name)
    return [_refusal(cycle, taint, names) for taint, names in repelled.items()]


def _refusal(cycle: Cycle, taint: str, names: list[str]) -> Refusal:
    return Refusal(
        cycle.fleet.named(names),
        f"cluster(s) had untolerated taint {{{taint}}}",
        lambda _: f"has the taint {taint}, which is not tolerated",
    )
