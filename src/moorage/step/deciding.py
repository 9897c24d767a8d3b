"""From a binding to its next writes: whether it needs a decision, the decision, and the step of a move towards it."""

from typing import NamedTuple

from moorage.admission.trials import Contend
from moorage.api import move
from moorage.api.binding import Binding
from moorage.decision import patches, settled
from moorage.decision.decide import Decision
from moorage.decision.decider import Ask, Decider, ask_at_once
from moorage.decision.need import Need
from moorage.decision.settled import Doubt
from moorage.framework.answers import Answers
from moorage.framework.run import Restriction
from moorage.moves import goals
from moorage.moves.steps import Step


class Options(NamedTuple):
    ask: Ask = ask_at_once
    doubt: Doubt = Doubt.NONE
    """Why it may need a decision although it looks settled."""
    need: Need | None = None
    """In place of what the binding shows."""
    is_inherited: bool = True
    """Another scheduler may have written its targets and not its status."""
    is_preview: bool = False
    """No hook from reserve on will run. However old the input is, a move in it has not run out of time."""
    tracing: bool = False
    contend: Contend = "evict"
    given: Answers | None = None
    """What async hooks have answered about its plain decision."""


async def next_step(decider: Decider, binding: Binding, options: Options) -> tuple[Need, Step]:
    """It does not wait after the decision that counts. So send or apply the step at once, to claim its room."""
    need = options.need or decider.assess(binding)
    cut = decider.outgrown(binding) if decider.admission and decider.can_decide(binding) else None
    # What cannot be cut must still be able to fail over, or to shrink.
    if cut and (cut.targets is not None or need in (Need.SETTLED, Need.FOLLOWS_FLEET)):
        return Need.OUTGROWN, Step(cut, patches.Report.of(cut))
    if need in (Need.SETTLED, Need.FOLLOWS_FLEET):
        need = await settled.recheck(decider, binding, need, options.doubt, options.ask)
    if not need.decides:
        return need, _without_decision(decider, binding, need, options)
    return need, await decided(decider, binding, options)


async def decided(decider: Decider, binding: Binding, options: Options) -> Step:
    """Whether or not it needs a decision."""
    # The hooks around a write may read capacity, and by then it is too late to wait for an estimate.
    is_read_later = not (options.is_preview or decider.profiles[binding.scheduler_name].commits_as_karmada)

    async def decide(
        binding: Binding, *, restriction: Restriction | None = None, with_capacity: bool = False
    ) -> Decision:
        return await decider.decide(
            binding,
            tracing=options.tracing,
            with_capacity=with_capacity or is_read_later,
            ask=options.ask,
            given=None if restriction or with_capacity else options.given,
            restriction=restriction,
            contend=options.contend,
        )

    stored = move.under_way(binding) if options.is_preview else None
    return await goals.next_step(decider, binding, (lambda: stored.since) if stored else decider.clock.date, decide)


def _without_decision(decider: Decider, binding: Binding, need: Need, options: Options) -> Step:
    """The targets stay. Their components and the status may lag behind."""
    if need not in (Need.SETTLED, Need.FINISHED):
        return Step(Decision(binding, (), None), None)
    components = decider.target_components(binding)
    targets = binding.targets if patches.lists_other_components(binding, components) else None
    report = patches.Report.of_settled(binding, decider.clusters.current(), inherited=options.is_inherited)
    return Step(Decision(binding, (), targets, components=components), report)
