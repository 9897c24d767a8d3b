"""How a scheduler or descheduler reaches estimators."""

from dataclasses import dataclass, field

from moorage.estimator import tls


@dataclass(frozen=True, kw_only=True)
class Settings:
    service_prefix: str = "karmada-scheduler-estimator"
    service_namespace: str = "karmada-system"
    port: int = 10352
    timeout: float = 3.0
    fleet_estimators: tuple[tuple[str, int], ...] = ()
    skip_pull_clusters: bool = False
    files: tls.Files = field(default_factory=tls.Files)
    skip_verify: bool = False

    @property
    def uses_tls(self) -> bool:
        return self.skip_verify or bool(self.files.ca)
