"""Each queue's use before and after a plan."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from moorage.admission import queue_checks
from moorage.admission.admission import Admission
from moorage.admission.pending import QueueKey
from moorage.api.cluster import Cluster
from moorage.framework.sharing import Amounts, Queue

Uses = Mapping[QueueKey, Amounts]


class QueueLoad(NamedTuple):
    name: str
    queue: Queue
    before: Amounts
    after: Amounts
    waiting: int


def uses(admission: Admission | None) -> Uses:
    return {key: admission.usage.of_queue(key) for key in admission.known_queues()} if admission else {}


def warnings(admission: Admission | None, clusters: Iterable[Cluster]) -> list[str]:
    return list(queue_checks.warnings(admission.known_queues(), clusters)) if admission else []


def loads(admission: Admission | None, before: Uses) -> Sequence[QueueLoad]:
    known = admission.known_queues() if admission else {}
    waiting = collections.Counter[QueueKey]()
    for key, line in admission.pending.by_queue.items() if admission else ():
        waiting.update({(key[0], each.name): len(line) for first in line[:1] for each in first.queue.path})
    has_several_profiles = len({profile for profile, _ in known}) > 1
    return [
        QueueLoad(
            "/".join(key) if has_several_profiles else queue.name,
            queue,
            before.get(key, {}),
            admission.usage.of_queue(key),
            waiting[key],
        )
        for key, queue in sorted(known.items(), key=lambda it: (it[0][0], [each.name for each in reversed(it[1].path)]))
        if admission
    ]
