"""The two merge patches of a placement: first the spec, then the status. Each is None when it would change nothing."""

import dataclasses
import datetime
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from moorage.api import applied, jobs, spread, wire
from moorage.api.binding import OUR_PRODUCER, Binding
from moorage.api.resources import Component
from moorage.decision import decide
from moorage.framework import failures
from moorage.framework.failures import Failure
from moorage.state.fleet import Fleet

Patch = dict[str, Any]

SUCCESS = "Binding has been scheduled successfully."
TASKS = "gracefulEvictionTasks"
_OMITTED_IF_EMPTY = ("replicas", "components")


@dataclasses.dataclass(frozen=True, slots=True)
class Report:
    """What the status should say."""

    failure: Failure | None = None
    term: str | None = None
    stamp: bool = False
    """Move `lastScheduledTime` on, even if the condition stays as it is."""
    is_partial: bool = False
    """Targets were written despite the failure."""

    @classmethod
    def of(cls, decision: decide.Decision) -> "Report":
        if decision.partial:
            # A reschedule is still owed.
            return cls(decision.failure, decision.term, stamp=not decision.binding.is_fresh, is_partial=True)
        return cls(decision.failure, decision.term, stamp=changes_spec(decision) or decision.binding.is_fresh)

    @classmethod
    def of_settled(cls, binding: Binding, fleet: Fleet, *, inherited: bool = True) -> "Report":
        """For a binding whose targets are right, but whose status may lag behind them.

        The term in use is worked out only if its write may have been lost. Unless the lag was `inherited` from
        another scheduler, a term that is named stands: labels may have changed since it was chosen.
        """
        if jobs.is_finished(binding) and (binding.evicting or not binding.targets or _has_told_of_its_end(binding)):
            return cls(Failure(jobs.FINISHED, "The workload has finished, and is not given another cluster."))
        lags = binding.observed_generation != binding.generation
        is_unfinished = not binding.is_scheduled or (lags and binding.observed_generation > 0)
        is_named = binding.placement is not None and binding.placement.term(binding.observed_term) is not None
        is_in_doubt = is_unfinished and (not is_named or (lags and inherited))
        return cls(term=_term_of_targets(binding, fleet) if is_in_doubt else None)


def _has_told_of_its_end(binding: Binding) -> bool:
    return binding.scheduled is not None and binding.scheduled.reason == jobs.FINISHED


def changes_spec(decision: decide.Decision) -> bool:
    binding, targets = decision.binding, decision.targets
    return targets is not None and (
        targets != binding.targets or bool(spec_patch(binding, targets, decision.components, move=decision.move))
    )


def lists_other_components(binding: Binding, components: Sequence[Component] | None) -> bool:
    """Whether its targets list components, but no longer those that the workload has."""
    if components is None or b'"components"' not in binding.verbatim.targets:
        return False
    return clusters(binding, binding.targets, components) != clusters(binding, binding.targets)


def spec_patch(
    binding: Binding,
    targets: Mapping[str, int],
    components: Sequence[Component] | None = None,
    annotations: Mapping[str, str | None] | None = None,
    move: decide.MoveWrite | None = None,
) -> Patch | None:
    patch: Patch = {}
    given = {**(annotations or {}), **(move.annotations if move else {})}
    wanted = {key: value for key, value in given.items() if binding.annotations.get(key) != value}
    annotation, stored = applied.render(binding.verbatim.placement), binding.annotations.get(applied.ANNOTATION, "")
    applies = move is None or move.applies_placement
    if applies and stored != annotation and (not stored or applied.parse(stored) != binding.placement):
        wanted[applied.ANNOTATION] = annotation
    if wanted:
        patch["metadata"] = {"annotations": wanted}
    if targets != binding.targets or (
        components is not None and clusters(binding, targets, components) != clusters(binding, targets)
    ):
        patch["spec"] = {"clusters": clusters(binding, targets, components)}
    if move and (tasks := [task for task in move.tasks if task["fromCluster"] not in binding.evicting]):
        patch.setdefault("spec", {})[TASKS] = [*eviction_tasks(binding), *tasks]
    return patch or None


def stopping_task(cluster: str, reason: str) -> Patch:
    """While it lasts, Karmada starts no new copy until the old one is gone."""
    return {"fromCluster": cluster, "purgeMode": "Directly", "producer": OUR_PRODUCER, "reason": reason}


def eviction_tasks(binding: Binding) -> list[Patch]:
    return msgspec.json.decode(binding.verbatim.eviction_tasks) or []


def clusters(
    binding: Binding, targets: Mapping[str, int], components: Sequence[Component] | None = None
) -> list[Patch] | None:
    """`spec.clusters` for these targets. A merge patch replaces a list whole, so it keeps the fields we do not know."""
    entries = {entry["name"]: entry for entry in msgspec.json.decode(binding.verbatim.targets) or ()}
    ours = {} if components is None else {"components": [{"name": c.name, "replicas": c.replicas} for c in components]}
    wanted = ({**entries.get(name, {}), "name": name, "replicas": count, **ours} for name, count in targets.items())
    return [
        {key: value for key, value in each.items() if value or key not in _OMITTED_IF_EMPTY} for each in wanted
    ] or None


def status_patch(binding: Binding, report: Report, *, generation: int, now: datetime.datetime) -> Patch | None:
    """`binding` is the latest copy, and `generation` the one that holds the targets the report is about."""
    status: Patch = {}
    failure, old = report.failure, binding.scheduled
    wanted = ("False", failure.reason, failure.message) if failure else ("True", "Success", _success(binding))
    if old is None or (old.status, old.reason, old.message) != wanted:
        since = old.last_transition_time if old and old.status == wanted[0] else ""
        status["conditions"] = _with_condition(binding, *wanted, since=since or wire.timestamp(now))
    # Karmada ends a graceful eviction once the generations match, so a failure must never advance them.
    if failure is None and binding.observed_generation != generation:
        status["schedulerObservedGeneration"] = generation
    if failure is None or report.is_partial:
        if report.term is not None and report.term != binding.observed_term:
            status["schedulerObservingAffinityName"] = report.term
        if report.stamp or not (binding.is_scheduled or failure) or binding.last_scheduled_time is None:
            status["lastScheduledTime"] = wire.timestamp(now)
    return {"status": status} if status else None


def _success(binding: Binding) -> str:
    unmet = binding.annotations.get(spread.ANNOTATION)
    return f"{SUCCESS} But {failures.text(unmet)}." if unmet else SUCCESS


def _with_condition(binding: Binding, status: str, reason: str, message: str, *, since: str) -> list[Patch]:
    ours = {"type": "Scheduled", "status": status, "reason": reason, "message": message, "lastTransitionTime": since}
    conditions: list[Patch] = msgspec.json.decode(binding.verbatim.conditions) or []
    if binding.scheduled is None:
        return [*conditions, ours]
    return [each | ours if each.get("type") == "Scheduled" else each for each in conditions]


def _term_of_targets(binding: Binding, fleet: Fleet) -> str | None:
    """The term that a predecessor must have used: the first that it could have tried which covers every target."""
    terms = decide.terms_to_try(binding, binding.placement) if binding.placement else ()
    clusters = [cluster for cluster in map(fleet.get, binding.targets) if cluster]
    for term in terms:
        if all(any(each.matches(cluster, fleet.karmada) for each in (term, *term.overflow)) for cluster in clusters):
            return term.name
    return terms[0].name if terms else None
