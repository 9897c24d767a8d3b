"""Changes that let a binding use more clusters: past the built-in filters, and with looser spread."""

import datetime
import functools
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from moorage.api.affinity import Affinity, FieldSelector, field_values, needs_every_zone
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.placement import SpreadConstraint
from moorage.api.selectors import LabelSelector
from moorage.api.taints import Toleration
from moorage.framework.cycle import Cycle
from moorage.preview.explain import traces
from moorage.preview.explain.remedies.edits import LARGE, MEDIUM, SMALL, Change, Edit, roomiest, with_placement

_CLUSTERS_TRIED = 3


def past_filters(cycle: Cycle, *, models: bool) -> Iterator[Change]:
    """Ways to let the roomiest refused clusters in. It guesses the obstacle from the objects, whoever enforces it."""
    binding, fleet, tolerations = cycle.binding, cycle.fleet, cycle.placement.cluster_tolerations
    refused = fleet.where(lambda cluster: not cluster.terminating) & ~cycle.feasible & ~cycle.short_of_room
    unserved = refused & ~cycle.current & ~fleet.serving(binding.resource.api_version, binding.resource.kind)
    refused &= ~unserved
    tainted = refused & ~cycle.current & fleet.where(lambda each: any(t.repels(tolerations) for t in each.taints))
    refused &= ~tainted
    outside = refused & traces.unmatched(cycle)
    refused &= ~outside
    for clusters, mend in ((tainted, _tolerate), (outside, _admit), (unserved, _install)):
        for cluster in roomiest(cycle, clusters, _CLUSTERS_TRIED, models=models):
            yield from mend(cycle, cluster)
    if (refused & fleet.named(binding.evicting)).any():
        phrase = f"Wait for its eviction from {', '.join(binding.evicting)} to end"
        yield Change.whole("eviction", phrase, SMALL, replace(binding, evicting=()))
    if refused.any() and binding.affinity_group:
        phrase = f"Leave the affinity group {binding.affinity_group}"
        yield Change.whole("group", phrase, MEDIUM, replace(binding, affinity_group=""))
    if refused.any() and binding.anti_affinity_group:
        phrase = f"Leave the anti-affinity group {binding.anti_affinity_group}"
        yield Change.whole("anti-group", phrase, MEDIUM, replace(binding, anti_affinity_group=""))


def reschedule(binding: Binding) -> Change:
    last = binding.last_scheduled_time or datetime.datetime.fromtimestamp(0, datetime.UTC)
    fresh = replace(binding, last_scheduled_time=last, reschedule_triggered_at=last + datetime.timedelta(seconds=1))
    phrase = "Reschedule it with a WorkloadRebalancer, which starts again at the first affinity term"
    return Change.whole("reschedule", phrase, SMALL, fresh)


def looser_spread(cycle: Cycle) -> Iterator[Change]:
    constraints, clusters = cycle.placement.spread_constraints, len(cycle.fleet)
    for constraint in constraints:
        if constraint.min_groups > 1:
            yield Change("spread", functools.partial(_move_bound, cycle, constraint, "min"), constraint.min_groups - 1)
        if 0 < constraint.max_groups < clusters and not cycle.counts_sets:
            steps = clusters - constraint.max_groups
            yield Change("spread", functools.partial(_move_bound, cycle, constraint, "max"), steps)
    # Without its constraint, the components' requests would no longer be counted at all.
    if constraints and not cycle.counts_sets:
        unspread = with_placement(cycle, spread_constraints=())
        yield Change.whole("spread", "Remove the policy's spreadConstraints", LARGE, unspread)


def _move_bound(cycle: Cycle, constraint: SpreadConstraint, bound: str, steps: int) -> Edit:
    old: int = getattr(constraint, f"{bound}_groups")
    verb, new = ("Lower", old - steps) if bound == "min" else ("Raise", old + steps)
    looser = replace(constraint, **{f"{bound}_groups": new})
    constraints = tuple(looser if each is constraint else each for each in cycle.placement.spread_constraints)
    phrase = f"{verb} {bound}Groups of the spread by {constraint.field or constraint.label} from {old} to {new}"
    return Edit(phrase, MEDIUM * steps / max(old, new), with_placement(cycle, spread_constraints=constraints))


def _install(cycle: Cycle, cluster: Cluster) -> Iterator[Change]:
    api = (cycle.binding.resource.api_version, cycle.binding.resource.kind)
    phrase = f"Install the API {' '.join(api)} on {cluster.name}"
    yield Change.whole("api", phrase, MEDIUM, cycle.binding, [replace(cluster, apis=cluster.apis | {api})])


def _tolerate(cycle: Cycle, cluster: Cluster) -> Iterator[Change]:
    tolerations = cycle.placement.cluster_tolerations
    taints = [taint for taint in cluster.taints if taint.repels(tolerations)]
    tolerations += tuple(Toleration(taint.key, "Equal", taint.value, taint.effect) for taint in taints)
    phrase = f"Tolerate {' and '.join(map(str, taints))} in the policy's clusterTolerations"
    yield Change.whole("taint", phrase, SMALL, with_placement(cycle, cluster_tolerations=tolerations))


def _admit(cycle: Cycle, cluster: Cluster) -> Iterator[Change]:
    """Mend the first part of the affinity that the cluster fails."""
    wanted, name = cycle.affinities[0], cluster.name
    where = f"affinity term {cycle.term.name}" if cycle.term and wanted is cycle.term else "the cluster affinity"

    def change(kind: str, phrase: str, **parts: Any) -> Change:
        size = SMALL if kind == "widen" else MEDIUM
        return Change.whole(kind, f"{phrase} {where}", size, _with_affinity(cycle, replace(wanted, **parts)))

    labels, fields = wanted.label_requirements, wanted.field_requirements
    label = next((each for each in labels if each.fault() or not each.holds_for(cluster.labels.get(each.key))), None)
    alone = ((each, Affinity(field_selector=FieldSelector((each,)))) for each in fields)
    field = next((each for each, affinity in alone if not affinity.matches(cluster, cycle.fleet.karmada)), None)
    if name in wanted.exclude:
        yield change("widen", f"Stop excluding {name} in", exclude=tuple(set(wanted.exclude) - {name}))
    elif wanted.cluster_names and name not in wanted.cluster_names:
        yield change("widen", f"Add {name} to clusterNames in", cluster_names=(*wanted.cluster_names, name))
    elif label:
        if label.operator == "In" and not label.fault():
            labelled = replace(cluster, labels={**cluster.labels, label.key: label.values[0]})
            phrase = f"Label the cluster {name} with {label.key}={label.values[0]}"
            yield Change.whole("label", phrase, MEDIUM, cycle.binding, [labelled])
        rest = LabelSelector({}, tuple(each for each in labels if each != label))
        yield change("drop", f"Drop the requirement {label} from", label_selector=rest)
    elif field:
        others = tuple(each for each in fields if each != field)
        if field.operator == "In" and (values := field_values(cluster, field.key)):
            needs_all = needs_every_zone(field, cycle.fleet.karmada)
            more = [each for each in values if each not in field.values] if needs_all else values[:1]
            wider = FieldSelector((*others, replace(field, values=(*field.values, *more))))
            yield change("widen", f"Also allow {field.key} {', '.join(more)} in", field_selector=wider)
        yield change("drop", f"Drop the requirement {field} from", field_selector=FieldSelector(others))


def _with_affinity(cycle: Cycle, edited: Affinity) -> Binding:
    if cycle.placement.cluster_affinity is not None:
        return with_placement(cycle, cluster_affinity=edited)
    terms = cycle.placement.cluster_affinities or ()
    return with_placement(cycle, cluster_affinities=tuple(edited if term is cycle.term else term for term in terms))
