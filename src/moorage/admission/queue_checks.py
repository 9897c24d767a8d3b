"""Guarantees and limits that do not match the fleet. They are only warned of, since clusters come and go."""

import collections
from collections.abc import Iterable, Iterator, Mapping

from moorage.api.cluster import Cluster
from moorage.framework.sharing import Queue
from moorage.schema import quantity, spelling


def warnings(queues: Mapping[tuple[str, str], Queue], clusters: Iterable[Cluster]) -> Iterator[str]:
    """`queues` are by profile and name. A cluster that is down counts as it last reported; no report proves nothing."""
    summaries = [each.summary for each in clusters if each.summary.allocatable]
    if not summaries:
        return
    naming = collections.defaultdict[str, set[str]](set)
    # Each profile shares out the whole fleet, so their guarantees do not add up.
    by_profile = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
    for (profile, name), queue in queues.items():
        by_profile[profile].update(queue.guaranteed)
        for resource in (*queue.guaranteed, *queue.limit):
            naming[resource].add(name)
    for resource, names in sorted(naming.items()):
        guaranteed = max(each[resource] for each in by_profile.values())
        if not any(resource in each.allocatable for each in summaries):
            who = f"queue{'s' if len(names) > 1 else ''} {', '.join(sorted(names))}"
            # Close, so that one vendor's GPU is not taken for a misspelling of another's.
            advice = spelling.suggestion(
                resource, sorted({name for each in summaries for name in each.allocatable}), 0.85
            )
            yield f"No cluster reports {resource}, which is guaranteed or limited for the {who}{advice or '.'}"
        elif guaranteed > (total := sum(each.total(resource) for each in summaries)):
            promised, has = (quantity.format_amount(resource, each) for each in (guaranteed, total))
            yield f"The queues' guarantees add up to {promised} {resource}, but the clusters report only {has}."
