"""The prices in clusters' labels."""

from collections.abc import Callable, Collection, Sequence

from moorage.api.cluster import Cluster
from moorage.api.pools import PRICE_LABEL
from moorage.schema import quantity


def of(
    clusters: Collection[Cluster], named: Sequence[str], unreadable: Callable[[Cluster, str], object]
) -> dict[str, dict[str, float]]:
    """By cluster and resource, for a core, a GiB or a unit. `named` has `LABEL` for cores, or `RESOURCE=LABEL`."""
    found: dict[str, dict[str, float]] = {}
    for text in named or [PRICE_LABEL]:
        resource, _, label = text.rpartition("=")
        for cluster in (each for each in clusters if label in each.labels):
            try:
                price = float(quantity.Quantity(cluster.labels[label]))
            except ValueError:
                unreadable(cluster, label)
                continue
            own = found.setdefault(cluster.name, {})
            own[resource or "cpu"] = own.get(resource or "cpu", 0) + price
    return found
