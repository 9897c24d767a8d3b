"""The reasons to move a workload, one module each."""

from collections.abc import Mapping
from typing import Protocol

from moorage.api.binding import Binding, Key
from moorage.descheduler.prediction import Predictor
from moorage.descheduler.proposals import Proposal


class Strategy(Protocol):
    name: str
    moves_running_replicas: bool
    """All its moves rest on a prediction, take capacity and count against `maxMoving`, not only those that evict."""

    def concerns(self, binding: Binding, predictor: Predictor) -> bool:
        """A cheap first look, which every binding gets in every round."""

    async def propose(self, binding: Binding, predictor: Predictor) -> Proposal | None:
        """None when there is nothing to do. Raises `Held` when there may be, but not now."""

    def made(self, move: Proposal) -> None:
        """The move was written, or may have been."""

    def forget_all_but(self, bindings: Mapping[Key, Binding]) -> None:
        """Drop what is remembered of bindings that are gone."""
