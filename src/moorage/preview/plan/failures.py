"""A failure's message in plain words. The condition keeps Karmada's wording, which alerts and scripts look for."""

import re

from moorage.decision.decide import Decision

# Text that no pattern knows is left as it is.
_REWORDINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"^failed to (?:assign replicas|select clusters): (?:failed to [a-z ]+: )?", ""),
        (r"Clusters available replicas (\d+) are not enough to schedule\. Needs (\d+)\.", r"\2 to place, room for \1."),
        (r"Clusters available replicas are not enough to schedule\. ", ""),
        (r"no enough resource when selecting \d+ clusters: the best", "Within maxGroups, the best"),
        (
            r"the number of feasible (cluster|region)s? is less than spreadConstraint\.MinGroups",
            r"Too few \1s for minGroups",
        ),
        (
            r"the number of clusters is less than the cluster spreadConstraint\.MinGroups",
            "Too few clusters for minGroups",
        ),
        (r"^0/\d+ clusters are available: ", "No cluster qualifies: "),
        (r"(\d) cluster\(s\) ", r"\1 "),
        (r"the placement cluster affinity constraint", "the cluster affinity"),
    )
]
_MOST_ROOM = re.compile(r" Most room: \[(\S+) can take (\d+ more[^:]*): (.*?)(?:; \S+ can take \d+ more.*)?\]")


def plain(message: str, *, with_best_cluster: bool) -> str:
    for pattern, replacement in _REWORDINGS:
        message = pattern.sub(replacement, message)
    return _MOST_ROOM.sub(r" At best, \1 takes \2: \3." if with_best_cluster else "", message)


def by_term(decision: Decision) -> list[str]:
    """A sentence for each affinity term that failed; nothing for a success."""
    if decision.failure is None:
        return []
    sentences = []
    for attempt in decision.attempts:
        if attempt.failure:
            term = f"Term {attempt.cycle.term.name}: " if attempt.cycle.term else ""
            sentences.append(term + plain(attempt.failure.message, with_best_cluster=True))
    return sentences or [decision.failure.message]
