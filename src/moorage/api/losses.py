"""What can be lost when a target or replicas are taken away, and the words in which an owner accepts that."""

import enum
import functools

from moorage.schema import spelling

MAY_LOSE = "moorage/may-lose"
"""An annotation of a workload, or of a Cluster that is being drained."""


class Loss(enum.StrEnum):
    VOLUMES = "volumes"
    RUNNING_WORK = "running-work"
    AVAILABILITY = "availability"
    CONTENTS = "contents"


@functools.lru_cache(maxsize=256)
def parse(text: str) -> tuple[frozenset[Loss], str]:
    """The losses in a list such as `volumes, availability`, and what is wrong with it. A misspelt one is not taken."""
    words, known = text.replace(",", " ").split(), [each.value for each in Loss]
    odd = next((word[:40] for word in words if word not in known), None)
    fault = f"{odd!a} is not one of {', '.join(known)}{spelling.suggestion(odd, known)}" if odd else ""
    return frozenset(Loss(word) for word in words if word in known), fault


def listed(losses: frozenset[Loss] | set[Loss]) -> str:
    """What `parse` reads."""
    return ",".join(each for each in Loss if each in losses)
