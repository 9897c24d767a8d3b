"""The versions of Karmada that Moorage follows, and the one in which each behaviour first appeared."""

import re
from typing import NamedTuple


class Version(NamedTuple):
    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


OLDEST, DEFAULT, NEWEST = Version(1, 15), Version(1, 18), Version(1, 19)

WEBSTER_DIVISION = WORKLOADS_WITHOUT_REPLICAS = REPLICA_SET_COUNTS = Version(1, 16)
SCALE_DOWN_OVER_SELECTED = SETS_PACKED_IN_ORDER = WORKLOAD_AFFINITY = SELECTORS_IN_OWN_NAMESPACE = Version(1, 17)
REPLICAS_PACKED = SETS_OF_ONE_COMPONENT = ONE_ZONE_SUFFICES = Version(1, 18)
OVERFLOW = OVERCOMMIT_PROTECTION = NO_NUMERIC_TOLERATIONS = Version(1, 18)
COMPONENTS_IN_TARGETS = PRIORITIES_BY_DEFAULT = NO_OLD_PURGE_MODES = RESCHEDULE_FROM_FIRST_TERM = Version(1, 19)


def parse(text: str) -> Version:
    """Raises ValueError, also for a version that is too old."""
    found = re.fullmatch(r"v?([0-9]{1,3})\.([0-9]{1,3})(?:\.[0-9]+(?:[-+][\w.+-]+)?)?", text.strip())
    if not found:
        raise ValueError(f"expected auto, or a version such as {DEFAULT} or v{DEFAULT}.2")
    version = Version(int(found[1]), int(found[2]))
    if version < OLDEST:
        raise ValueError(f"Karmada {version} is too old; Moorage needs {OLDEST} or later")
    return version
