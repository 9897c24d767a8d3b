"""The decision: a function of one binding, one fleet and one profile. It writes nothing and reads no clock."""

import dataclasses
from collections.abc import Mapping, Sequence

from moorage.api.binding import Binding
from moorage.api.placement import AffinityTerm, Placement
from moorage.api.resources import Component
from moorage.decision import need
from moorage.fleet.fleet import Fleet
from moorage.framework import outcomes
from moorage.framework.answers import Answers
from moorage.framework.failures import Failure
from moorage.framework.pipeline import Attempt
from moorage.framework.profile import Profile
from moorage.framework.run import Notice


@dataclasses.dataclass(frozen=True, slots=True)
class Decision:
    binding: Binding
    attempts: Sequence[Attempt]
    """One for each affinity term that was tried. After a success, the last is the one that worked."""
    targets: Mapping[str, int] | None
    """What `spec.clusters` should become; None when a failure leaves it alone."""
    failure: Failure | None = None
    term: str | None = None
    """The name of the affinity term that worked."""
    components: Sequence[Component] | None = None
    """What each target should list. None for a Karmada whose targets list none."""

    @property
    def notices(self) -> list[Notice]:
        return list(dict.fromkeys(notice for attempt in self.attempts for notice in attempt.trace.notices))


def decide(binding: Binding, fleet: Fleet, profile: Profile, answers: Answers, *, tracing: bool = False) -> Decision:
    """Raises `Pending` when an async hook has to be asked first; ask it, then call again with the same `answers`."""
    placement, fault = binding.placement, need.fault(binding)
    if fault or placement is None:
        message = f"the binding is invalid: {fault or 'spec.placement: is missing'}"
        return Decision(binding, (), None, Failure(outcomes.SchedulingError.reason, message, is_fault=True))
    attempts: list[Attempt] = []
    failures: list[Failure] = []
    for term in terms_to_try(binding, placement) or (None,):
        attempt = profile.pipeline.attempt(binding, placement, term, fleet, answers, tracing=tracing)
        attempts.append(attempt)
        if attempt.failure is None:
            return Decision(binding, attempts, attempt.targets, term=term.name if term else None)
        if attempt.failure.is_fault:
            return Decision(binding, attempts, None, attempt.failure)
        failures.append(dataclasses.replace(attempt.failure, term=term.name) if term else attempt.failure)
    failure = _combined(failures, binding.observed_term)
    # A control plane without a single Cluster is being restored. It has not lost its members.
    empties = failure.reason == outcomes.NoClusterFit.reason and (len(fleet) or not binding.targets)
    return Decision(binding, attempts, {} if empties else None, failure)


def terms_to_try(binding: Binding, placement: Placement) -> Sequence[AffinityTerm]:
    """From the term in use onwards. Only an explicit reschedule goes back to earlier ones."""
    terms = placement.cluster_affinities or ()
    if binding.is_fresh or not binding.observed_term:
        return terms
    return terms[next((at for at, term in enumerate(terms) if term.name == binding.observed_term), 0) :]


def _combined(failures: Sequence[Failure], in_use: str) -> Failure:
    """It tells of every term, but its reason is that of the term in use, or else of the first.

    A reschedule tries earlier terms too, and their having no cluster must not take running replicas away.
    """
    first, *others = sorted(failures, key=lambda failure: failure.term != in_use)
    return dataclasses.replace(first, others=tuple(others))
