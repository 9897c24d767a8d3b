"""Changes that might make a failed binding fit. These are only guesses; `remedies` tries each."""

import datetime
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from moorage.api import affinity as affinities
from moorage.api.affinity import Affinity, FieldSelector
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.placement import Placement, SpreadConstraint
from moorage.api.quantity import Quantity
from moorage.api.selectors import LabelSelector, Requirement
from moorage.api.taints import Taint, Toleration
from moorage.decision.decide import Decision
from moorage.fleet import room
from moorage.fleet.arrays import Mask
from moorage.framework import pipeline
from moorage.framework.cycle import Cycle
from moorage.preview import loads, wording, workloads

_MODELS_GATE = "CustomizedClusterResourceModeling"
_CLUSTERS_TRIED = 2
_CPU_STEPS = (10, 100)
_SIZE_STEPS = (1 << 20, 1 << 24, 1 << 27, 1 << 30)
# How large a change feels, on a scale where giving up all replicas or all of a request is 1.
_SMALL, _MEDIUM, _LARGE = 0.3, 0.5, 0.9


class Edit(NamedTuple):
    phrase: str
    size: float
    binding: Binding
    clusters: Sequence[Cluster] = ()


@dataclass(frozen=True, slots=True)
class Change:
    """An edit that can be made in 1 to `steps` steps."""

    edit: Callable[[int], Edit]
    steps: int
    opens_the_way: bool = False
    """If it is not enough alone, it may be together with another."""


class Trial(NamedTuple):
    binding: Binding
    clusters: Mapping[str, Cluster]
    phrases: tuple[str, ...]
    size: float

    def after(self, change: Change, steps: int) -> "Trial":
        edit = change.edit(steps)
        clusters = {**self.clusters, **{cluster.name: cluster for cluster in edit.clusters}}
        return Trial(edit.binding, clusters, (*self.phrases, edit.phrase), self.size + edit.size)


def worth_trying(failed: Decision, gates: frozenset[str]) -> list[Change]:
    binding, models = failed.binding, _MODELS_GATE in gates
    cycles = [attempt.cycle for attempt in failed.attempts]
    if not cycles:
        return []
    edits = [edit for cycle in cycles for edit in _past_refusals(cycle, models)]
    gradual: list[Change] = []
    if binding.observed_term and len(cycles) < len(cycles[0].placement.cluster_affinities or ()):
        edits.append(_reschedule(binding))
    if cycles[0].placement.spread_constraints:
        unspread = _with_placement(binding, replace(cycles[0].placement, spread_constraints=()))
        edits.append(Edit("Remove the policy's spreadConstraints", _LARGE, unspread))
    if with_clusters := [cycle for cycle in cycles if _short_of_room(cycle).any()]:
        gradual += _looser_spread(cycles[0])
        gradual += _smaller_workload(binding)
        gradual += (change for cycle in with_clusters for change in _more_room(cycle, models))
        if models and (modelled := [cluster for cluster in cycles[0].fleet if cluster.model_nodes is not None]):
            phrase = f"Estimate from resource summaries, not resource models: --feature-gates={_MODELS_GATE}=false"
            edits.append(Edit(phrase, _LARGE, binding, [replace(cluster, model_nodes=None) for cluster in modelled]))
    return [*gradual, *(Change(functools.partial(_whole, edit), 1, opens_the_way=True) for edit in edits)]


def _whole(edit: Edit, _steps: int) -> Edit:
    return edit


def _with_placement(binding: Binding, placement: Placement) -> Binding:
    return replace(binding, placement=placement)


def _reschedule(binding: Binding) -> Edit:
    last = binding.last_scheduled_time or datetime.datetime.fromtimestamp(0, datetime.UTC)
    fresh = replace(binding, last_scheduled_time=last, reschedule_triggered_at=last + datetime.timedelta(seconds=1))
    return Edit("Reschedule it with a WorkloadRebalancer, which starts again at the first affinity term", _SMALL, fresh)


def _short_of_room(cycle: Cycle) -> Mask:
    """The clusters that would do if they had the room."""
    mask = cycle.feasible.copy()
    for _, refusal, dropped in pipeline.first_refusals(cycle):
        mask |= dropped & refusal.for_lack_of_room
    return mask


def _roomiest(cycle: Cycle, among: Mask, models: bool) -> list[Cluster]:
    rows = among.nonzero()[0]
    free = cycle.fleet.capacity.replicas(cycle.binding.requirements, models=models)[rows]
    return cycle.fleet.at(rows[np.argsort(-free, kind="stable")[:_CLUSTERS_TRIED]])


def _past_refusals(cycle: Cycle, models: bool) -> Iterator[Edit]:
    """Ways to let the roomiest refused clusters through each filter."""
    binding = cycle.binding
    refused: dict[str, Mask] = {}
    for plugin, _, dropped in pipeline.first_refusals(cycle):
        refused[plugin] = refused.get(plugin, dropped) | dropped
    for plugin, dropped in refused.items():
        for cluster in _roomiest(cycle, dropped, models):
            if plugin == "TaintToleration":
                yield _tolerate(cycle, cluster)
            elif plugin == "ClusterAffinity":
                yield from _admit(cycle, cluster)
            elif plugin == "APIEnablement":
                api = (binding.resource.api_version, binding.resource.kind)
                phrase = f"Install the API {' '.join(api)} on {cluster.name}"
                yield Edit(phrase, _MEDIUM, binding, [replace(cluster, apis=cluster.apis | {api})])
        if plugin == "ClusterEviction":
            yield Edit(
                f"Wait for its eviction from {', '.join(binding.evicting)} to end",
                _SMALL,
                replace(binding, evicting=()),
            )
        elif plugin == "WorkloadAffinity":
            yield Edit(
                f"Leave the affinity group {binding.affinity_group}", _MEDIUM, replace(binding, affinity_group="")
            )
        elif plugin == "WorkloadAntiAffinity":
            phrase = f"Leave the anti-affinity group {binding.anti_affinity_group}"
            yield Edit(phrase, _MEDIUM, replace(binding, anti_affinity_group=""))


def _tolerate(cycle: Cycle, cluster: Cluster) -> Edit:
    tolerations = cycle.placement.cluster_tolerations
    taints: list[Taint] = [taint for taint in cluster.taints if taint.repels(tolerations)]
    tolerations += tuple(Toleration(taint.key, "Equal", taint.value, taint.effect) for taint in taints)
    placement = replace(cycle.placement, cluster_tolerations=tolerations)
    phrase = f"Tolerate {' and '.join(map(str, taints))} in the policy's clusterTolerations"
    return Edit(phrase, _SMALL, _with_placement(cycle.binding, placement))


def _admit(cycle: Cycle, cluster: Cluster) -> Iterator[Edit]:
    """Mend the first part of the affinity that the cluster fails."""
    wanted, name = cycle.affinities[0], cluster.name
    where = f"affinity term {cycle.term.name}" if cycle.term and wanted is cycle.term else "the cluster affinity"

    def edit(phrase: str, size: float, **parts: object) -> Edit:
        return Edit(f"{phrase} {where}", size, _with_affinity(cycle, replace(wanted, **parts)))

    labels, fields = wanted.label_requirements, wanted.field_requirements
    label = next((each for each in labels if each.fault() or not each.holds_for(cluster.labels.get(each.key))), None)
    field = next((each for each in fields if not _field_holds(each, cluster)), None)
    if name in wanted.exclude:
        yield edit(f"Stop excluding {name} in", _SMALL, exclude=tuple(each for each in wanted.exclude if each != name))
    elif wanted.cluster_names and name not in wanted.cluster_names:
        yield edit(f"Add {name} to clusterNames in", _SMALL, cluster_names=(*wanted.cluster_names, name))
    elif label:
        if label.operator == "In" and not label.fault():
            labelled = replace(cluster, labels={**cluster.labels, label.key: label.values[0]})
            yield Edit(
                f"Label the cluster {name} with {label.key}={label.values[0]}", _MEDIUM, cycle.binding, [labelled]
            )
        rest = LabelSelector({}, tuple(each for each in labels if each != label))
        yield edit(f"Drop the requirement {label} from", _MEDIUM, label_selector=rest)
    elif field:
        others = tuple(each for each in fields if each != field)
        if field.operator == "In" and (values := affinities.field_values(cluster, field.key)):
            wider = FieldSelector((*others, replace(field, values=(*field.values, values[0]))))
            yield edit(f"Also allow {field.key} {values[0]} in", _SMALL, field_selector=wider)
        yield edit(f"Drop the requirement {field} from", _MEDIUM, field_selector=FieldSelector(others))


def _field_holds(requirement: Requirement, cluster: Cluster) -> bool:
    return Affinity(field_selector=FieldSelector((requirement,))).matches(cluster)


def _with_affinity(cycle: Cycle, edited: Affinity) -> Binding:
    placement = cycle.placement
    if placement.cluster_affinity is not None:
        return _with_placement(cycle.binding, replace(placement, cluster_affinity=edited))
    terms = tuple(edited if term is cycle.term else term for term in placement.cluster_affinities or ())
    return _with_placement(cycle.binding, replace(placement, cluster_affinities=terms))


def _looser_spread(cycle: Cycle) -> Iterator[Change]:
    def edit(constraint: SpreadConstraint, direction: int, steps: int) -> Edit:
        verb, bound, old = (
            ("Lower", "min", constraint.min_groups) if direction < 0 else ("Raise", "max", constraint.max_groups)
        )
        new = old + direction * steps
        looser = replace(constraint, **{f"{bound}_groups": new})
        constraints = tuple(looser if each is constraint else each for each in cycle.placement.spread_constraints)
        binding = _with_placement(cycle.binding, replace(cycle.placement, spread_constraints=constraints))
        phrase = f"{verb} {bound}Groups of the spread by {constraint.field or constraint.label} from {old} to {new}"
        return Edit(phrase, _MEDIUM * steps / max(old, new), binding)

    for constraint in cycle.placement.spread_constraints:
        if constraint.min_groups > 1:
            yield Change(functools.partial(edit, constraint, -1), constraint.min_groups - 1)
        if 0 < constraint.max_groups < len(cycle.fleet) and not cycle.counts_sets:
            yield Change(functools.partial(edit, constraint, 1), len(cycle.fleet) - constraint.max_groups)


def _smaller_workload(binding: Binding) -> Iterator[Change]:
    if not binding.is_counted:
        return
    if (replicas := binding.replicas) > 1:
        phrase = f"Scale down from {replicas} to {{}} replicas"
        yield Change(
            lambda n: Edit(phrase.format(replicas - n), n / replicas, replace(binding, replicas=replicas - n)),
            replicas - 1,
        )
    amounts = binding.requirements.amounts if binding.requirements else {}
    for name, amount in amounts.items():
        step = _round_step(name, amount)
        # A pod that asks for no cpu or no memory would fit, but not for long.
        most = -(-amount // step) - (name in ("cpu", "memory"))
        if most:
            yield Change(functools.partial(_lower_request, binding, name), most)


def _round_step(name: str, amount: int) -> int:
    """A unit in which people would write a request of this size."""
    units = _SIZE_STEPS if workloads.is_size(name) else _CPU_STEPS if name == "cpu" else ()
    return max((unit for unit in units if unit * 16 <= amount), default=1)


def _lower_request(binding: Binding, name: str, steps: int) -> Edit:
    requirements = binding.requirements
    assert requirements is not None
    amount = requirements.amounts[name]
    step = _round_step(name, amount)
    lower = (-(-amount // step) - steps) * step
    spelled = workloads.spelled(name, lower) if lower else "0"
    phrase = f"Lower the {name} request from {requirements.requests[name]} to {spelled}"
    smaller = replace(requirements, requests=requirements.requests | {name: Quantity(spelled)})
    return Edit(
        phrase if lower else f"Drop the {name} request", 1 - lower / amount, replace(binding, requirements=smaller)
    )


def _more_room(cycle: Cycle, models: bool) -> Iterator[Change]:
    binding = cycle.binding
    needs = room.demand(loads.pods_of(binding, 1))
    for cluster in _roomiest(cycle, _short_of_room(cycle), models)[:1] if needs else ():
        row = cycle.fleet.rows[cluster.name]
        left = {name: min(cluster.summary.left(name), int(cycle.fleet.capacity.left(name)[row])) for name in needs}
        if not models or cluster.model_nodes is None:
            edit = functools.partial(_larger_summary, binding, cluster, left)
            yield Change(edit, max(1, binding.replicas))
        elif all(any(name in run.capacity for run in cluster.model_nodes) for name in needs):
            yield Change(functools.partial(_more_nodes, binding, cluster), max(1, binding.replicas))


def _larger_summary(binding: Binding, cluster: Cluster, left: Mapping[str, int], steps: int) -> Edit:
    needs = room.demand(loads.pods_of(binding, 1))
    wanted = steps + max(0, min(left[name] // need for name, need in needs.items()))
    lacking = {name: wanted * need - left[name] for name, need in needs.items() if wanted * need > left[name]}
    # Rounded up, so that what is printed is enough.
    lacking = {name: -(-amount // (step := _round_step(name, amount))) * step for name, amount in lacking.items()}
    summary = replace(cluster.summary, allocatable=loads.plus(cluster.summary.allocatable, lacking))
    what = " and ".join(f"{workloads.spelled(name, amount)} {name}" for name, amount in sorted(lacking.items()))
    size = _MEDIUM * steps / max(1, binding.replicas)
    return Edit(f"Add or free {what} on {cluster.name}", size, binding, [replace(cluster, summary=summary)])


def _more_nodes(binding: Binding, cluster: Cluster, steps: int) -> Edit:
    pods = loads.pods_of(binding, steps)
    summary = replace(cluster.summary, allocatable=loads.plus(cluster.summary.allocatable, room.demand(pods)))
    larger = replace(cluster, summary=summary, model_nodes=(*loads.gaps(pods), *(cluster.model_nodes or ())))
    what = wording.count(steps, "more replica") if binding.is_counted else "one set of its components"
    phrase = f"Add nodes to {cluster.name} that its resource models count as room for {what}"
    return Edit(phrase, _MEDIUM * steps / max(1, binding.replicas), binding, [larger])
