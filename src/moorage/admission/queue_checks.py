"""Guarantees and limits that do not match the fleet. They are only warned of, since clusters come and go."""

import collections
from collections.abc import Iterable, Iterator, Mapping

from moorage.api import resources
from moorage.api.cluster import Cluster
from moorage.framework.sharing import Flavor, Queue
from moorage.schema import quantity, spelling
from moorage.state import census


def warnings(queues: Mapping[tuple[str, str], Queue], clusters: Iterable[Cluster]) -> Iterator[str]:
    """`queues` are by profile and name. A cluster that is down counts as it last reported; no report proves nothing."""
    reporting = [each for each in clusters if each.summary.allocatable]
    if not reporting:
        return
    naming = collections.defaultdict[str, set[str]](set)
    # Each profile shares out the whole fleet, so their guarantees do not add up.
    by_profile = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
    flavors = {each.name: each for queue in queues.values() for each in queue.flavors}
    for (profile, name), queue in queues.items():
        by_profile[profile].update({} if queue.parent else queue.guaranteed)
        for resource in (*queue.guaranteed, *queue.limit):
            naming[resource].add(name)
    for name, named_by in sorted(naming.items()):
        flavor, guaranteed = flavors.get(name, Flavor(name, name)), max(each[name] for each in by_profile.values())
        labelled = [each for each in reporting if flavor.cluster_labels.items() <= each.labels.items()]
        resource, who = flavor.resource, f"queue{'s' if len(named_by) > 1 else ''} {', '.join(sorted(named_by))}"
        total = sum(census.at_its_largest(each, [resource])[resource] for each in labelled)
        if not labelled:
            yield f"No cluster has the labels of the flavor {name}, which is guaranteed or limited for the {who}."
        elif not (
            total or resources.is_device_class(resource) or any(resource in it.summary.allocatable for it in labelled)
        ):
            known = sorted({name for each in reporting for name in each.summary.allocatable})
            # Close, so that one vendor's GPU is not taken for a misspelling of another's.
            advice = spelling.suggestion(resource, known, 0.85) if resource not in known else ""
            yield f"No cluster reports {resource}, which is guaranteed or limited for the {who}{advice or '.'}"
        elif guaranteed > total:
            promised, has = (quantity.format_amount(name, each) for each in (guaranteed, total))
            yield f"The queues' guarantees add up to {promised} {name}, but the clusters report only {has}."
