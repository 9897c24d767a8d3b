"""Each queue's use before and after a plan."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from moorage.api.cluster import Cluster
from moorage.decision.sharing.line import QueueKey
from moorage.decision.sharing.state import Sharing
from moorage.fleet import queue_checks
from moorage.framework.sharing import Amounts, Queue

Uses = Mapping[QueueKey, Amounts]


class QueueLoad(NamedTuple):
    name: str
    queue: Queue
    before: Amounts
    after: Amounts
    waiting: int


def uses(sharing: Sharing | None) -> Uses:
    return {key: sharing.books.of_queue(key) for key in sharing.known_queues()} if sharing else {}


def warnings(sharing: Sharing | None, clusters: Iterable[Cluster]) -> list[str]:
    return list(queue_checks.warnings(sharing.known_queues(), clusters)) if sharing else []


def loads(sharing: Sharing | None, before: Uses) -> Sequence[QueueLoad]:
    known = sharing.known_queues() if sharing else {}
    has_several_profiles = len({profile for profile, _ in known}) > 1
    return [
        QueueLoad(
            "/".join(key) if has_several_profiles else queue.name,
            queue,
            before.get(key, {}),
            sharing.books.of_queue(key),
            len(sharing.line.by_queue.get(key, ())),
        )
        for key, queue in sorted(known.items())
        if sharing
    ]
