"""What the `SchedulerConfiguration` file says about decisions. `moorage.cli` adds the sections that stand for flags."""

import re
from typing import Literal

from moorage.config.profile_config import ProfileConfig
from moorage.safety.acceptance import MayLose
from moorage.schema.decoding import Int32, Section


class WatchedKind(Section, frozen=True):
    """A kind whose labels and annotations plugins may read. `resource` is its plural, if that is irregular."""

    api_version: str
    kind: str
    resource: str = ""

    def __post_init__(self) -> None:
        forms = (
            ("apiVersion", self.api_version, r"([a-z0-9][-a-z0-9.]*/)?v\d[a-z0-9]*", "apps/v1"),
            ("kind", self.kind, r"[A-Z][A-Za-z0-9]*", "Deployment"),
            ("resource", self.resource, r"([a-z][-a-z0-9]*)?", "deployments"),
        )
        if faults := [
            f"{key}: write it as in {like}" for key, text, form, like in forms if not re.fullmatch(form, text)
        ]:
            raise ValueError("\n".join(faults))


class SchedulerConfiguration(Section, frozen=True):
    """Moorage's `--config` file. A flag that is given overrides the setting here."""

    api_version: Literal["moorage/v1alpha1"]
    kind: Literal["SchedulerConfiguration"]
    preset: Literal["default", "karmada"] | None = None
    profiles: tuple[ProfileConfig, ...] = ()
    survive: str | None = None
    protect_priority: Int32 | None = None
    may_lose: tuple[MayLose, ...] = ()
    metadata_of: tuple[WatchedKind, ...] = ()
