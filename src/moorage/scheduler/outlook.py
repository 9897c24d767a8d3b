"""What a pass would come to for a binding that waits, found without estimators and without writing."""

from collections.abc import Callable, Collection

from moorage.admission.offers import Tried
from moorage.admission.trials import Contend
from moorage.admission.waiting import Wait
from moorage.api.binding import Binding
from moorage.decision.decider import Decider
from moorage.framework.answers import Answers
from moorage.framework.hooks import Pending
from moorage.scheduler.changes import ClusterChanges


class Outlook:
    def __init__(self, decider: Decider) -> None:
        self._decider, self.serves = decider, decider.serves

    def tried(self, binding: Binding, contend: Contend) -> Tried | None:
        try:
            decision = self._decider.decide_now(binding, Answers(), contend=contend)
        except Pending:
            return None
        changes_claim = decision.claim is not None and decision.claim.changes(binding)
        return Tried(decision.placing is not None, changes_claim, decision.failure)

    def with_room_in(self, clusters: Collection[str]) -> Callable[[Binding, Wait], bool]:
        """The cheapest checks come first: the affinity, then one replica by the summaries, then a decision."""
        fleet = self._decider.clusters.current()
        freed = fleet.named(clusters)
        changes = ClusterChanges([(each, each) for each in fleet.at(freed)], fleet.karmada, roomier=True)
        takes_one: dict[object, bool] = {}

        may_grow = any(pool.can_grow for each in fleet.at(freed) for pool in each.pools)

        def fits_a_replica(binding: Binding) -> bool:
            size = binding.requirements and tuple(binding.requirements.amounts.items())
            if size not in takes_one:
                takes_one[size] = bool(fleet.capacity.replicas(binding.requirements, models=False)[freed].any())
            return takes_one[size]

        def could_help(binding: Binding, wait: Wait) -> bool:
            is_usual = self._decider.profiles[binding.scheduler_name].is_usual
            if not changes.affect(binding, waiting=True, plain=is_usual):
                return False
            if not wait.reason or wait.was_refused:
                return True
            if is_usual and not may_grow and not fits_a_replica(binding):
                return False
            tried = self.tried(binding, "no")
            return (
                tried is None or tried.is_placed or (tried.failure is not None and tried.failure.reason != wait.reason)
            )

        return could_help
