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

    def _is_tolerated_by(self, toleration: Toleration) -> bool:
        if toleration.effect not in ("", self.effect) or toleration.key not in ("", self.key):
            return False
        if toleration.operator in ("", "Equal"):
            return toleration.value == self.value
        return toleration.operator == "Exists"

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"
