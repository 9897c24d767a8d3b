"""Taints and tolerations, of clusters and of nodes alike."""

from collections.abc import Iterable

from moorage.api import wire


class Toleration(wire.Wire, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: wire.Int64 | None = None


class Taint(wire.Wire, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""

    def repels(self, tolerations: Iterable[Toleration]) -> bool:
        """Whether the taint keeps new work with these tolerations away."""
        return self.effect in ("NoSchedule", "NoExecute") and not any(map(self._is_tolerated_by, tolerations))

    def evicts_in_time(self, tolerations: Iterable[Toleration]) -> bool:
        """Whether it is tolerated only for some seconds, which may have run out already."""
        matching = next(filter(self._is_tolerated_by, tolerations), None)
        return self.effect == "NoExecute" and matching is not None and matching.toleration_seconds is not None

    def _is_tolerated_by(self, toleration: Toleration) -> bool:
        if toleration.effect not in ("", self.effect) or toleration.key not in ("", self.key):
            return False
        if toleration.operator in ("", "Equal"):
            return toleration.value == self.value
        return toleration.operator == "Exists"

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"
