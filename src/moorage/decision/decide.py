"""The decision: a function of one binding, one fleet and one profile. It writes nothing."""

import asyncio
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from moorage.admission.post_filter import ClaimWrite
from moorage.api.binding import Binding
from moorage.api.history import Why
from moorage.api.placement import AffinityTerm, Placement
from moorage.api.resources import Component
from moorage.clock import Clock
from moorage.decision import need
from moorage.framework import outcomes
from moorage.framework.answers import Answers
from moorage.framework.failures import Failure
from moorage.framework.hooks import Pending
from moorage.framework.pipeline import Attempt
from moorage.framework.profile import Profile
from moorage.framework.run import Notice, Restriction
from moorage.safety import threats
from moorage.safety.threats import Threat
from moorage.state import pausing
from moorage.state.fleet import Fleet


class _Pause:
    """See `moorage.state.pausing`."""

    plugin_name, paces_itself = "", False

    async def ask(self) -> None:
        await asyncio.sleep(0)


class MoveWrite(NamedTuple):
    """What a step of a move, or a decision that falls short, writes together with its targets."""

    annotations: Mapping[str, str | None]
    tasks: Sequence[Mapping[str, Any]] = ()
    """Further eviction tasks."""
    applies_placement: bool = True
    """False if the targets do not come from a decision under the present placement."""
    goal: Mapping[str, int] | None = None
    """Where the move ends. A queue has admitted that, and not the surge."""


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
    move: MoveWrite | None = None
    claim: ClaimWrite | None = None
    """What the postFilter step came to, if it ran."""
    partial: Attempt | None = None
    """The run for fewer replicas that `targets` come from, although the decision has failed."""
    why: Why | None = None
    """For the binding's history."""
    threats: Sequence[Threat] = ()
    """What it loses with its owner's leave, and what it would have lost had it not been held."""

    @property
    def placing(self) -> Attempt | None:
        """The run that gave the targets."""
        return self.partial or (self.attempts[-1] if self.attempts and not self.failure else None)

    @property
    def growing(self) -> Mapping[str, int]:
        """The replicas of its targets that have to wait for new nodes."""
        placing = self.placing
        # A partial placement supposes the room that its term's own try has found.
        tried = (each for each in self.attempts if placing and each.cycle.term is placing.cycle.term)
        return attempt.growing(self.targets) if self.targets and (attempt := next(tried, None)) else {}

    @property
    def notices(self) -> list[Notice]:
        found = [notice for attempt in self.attempts for notice in attempt.trace.notices]
        if held := threats.why_held(self.threats):
            # A failure says so itself.
            found += [] if self.failure else [Notice(threats.WOULD_LOSE, f"It stays where it is. {held}")]
        elif accepted := threats.what_is_accepted(self.threats):
            found.append(Notice(threats.LOSS_ACCEPTED, accepted))
        return list(dict.fromkeys(found))

    @property
    def annotations(self) -> Mapping[str, str | None]:
        """Those to write with its targets."""
        return self.move.annotations if self.move else {}


def decide(
    binding: Binding,
    fleet: Fleet,
    profile: Profile,
    clock: Clock,
    answers: Answers,
    instead: Placement | None = None,
    *,
    tracing: bool = False,
    with_capacity: bool = False,
    restriction: Restriction | None = None,
    may_preempt_first: bool = False,
) -> Decision:
    """Raises `Pending` when an async hook has to be asked first, or to pause. Ask, and call again with `answers`."""
    placement, fault = instead or binding.placement, need.fault(binding)
    if fault or placement is None:
        message = f"the binding is invalid: {fault or 'spec.placement: is missing'}"
        return Decision(binding, (), None, Failure(outcomes.SchedulingError.reason, message, is_fault=True))
    attempts = list(answers.failed)

    def pause() -> Pending:
        answers.failed = attempts
        return Pending(_Pause())

    allowance = pausing.Allowance(clock, profile.pipeline.work, clock.monotonic(), answers.worked_out, pause)
    token = pausing.current.set(allowance)
    try:
        for tried, term in enumerate((terms_to_try(binding, placement) or (None,))[len(attempts) :]):
            if tried:
                allowance.check()
            attempt = profile.pipeline.attempt(
                binding,
                placement,
                term,
                fleet,
                answers,
                tracing=tracing,
                with_capacity=with_capacity,
                restriction=restriction,
                suited_earlier=attempts[-1].suited() if attempts else frozenset(),
                may_preempt_first=may_preempt_first,
            )
            attempts.append(attempt)
            # A move to proposed targets stays in its affinity term.
            is_proposed = restriction is not None and restriction.by and restriction.exactly is not None
            if attempt.failure is None or attempt.failure.is_fault or is_proposed:
                break
    finally:
        pausing.current.reset(token)
    answers.failed, last = (), attempts[-1]
    if last.failure is None:
        return Decision(binding, attempts, last.targets, term=last.cycle.term.name if last.cycle.term else None)
    if last.failure.is_fault:
        return Decision(binding, attempts, None, last.failure)
    failure = _combined(attempts, binding.observed_term)
    # A control plane without a single Cluster is being restored. It has not lost its members.
    empties = failure.reason == outcomes.NoClusterFit.reason and (len(fleet) or not binding.targets)
    return Decision(binding, attempts, {} if empties else None, failure)


def terms_to_try(binding: Binding, placement: Placement) -> Sequence[AffinityTerm]:
    """From the term in use onwards. Only an explicit reschedule goes back to earlier ones."""
    terms = placement.cluster_affinities or ()
    if binding.is_fresh or not binding.observed_term:
        return terms
    return terms[next((at for at, term in enumerate(terms) if term.name == binding.observed_term), 0) :]


def _combined(attempts: Sequence[Attempt], in_use: str) -> Failure:
    """It tells of every term, but its reason is that of the term in use, or else of the first.

    A reschedule tries earlier terms too, and their having no cluster must not take running replicas away.
    """
    failures = [
        dataclasses.replace(each.failure, term=each.cycle.term.name) if each.cycle.term else each.failure
        for each in attempts
        if each.failure
    ]
    first, *others = sorted(failures, key=lambda failure: failure.term != in_use)
    return dataclasses.replace(first, others=tuple(others))
