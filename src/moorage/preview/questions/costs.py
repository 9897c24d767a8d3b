"""What the clusters' requested resources cost before and after a plan, by prices in their labels."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from moorage.api.cluster import Cluster
from moorage.api.pools import PRICE_LABEL
from moorage.preview.input.manifests import BadInput, Finding
from moorage.preview.plan.loads import Load, Usage
from moorage.schema import quantity


class Costs(NamedTuple):
    by_cluster: Mapping[str, tuple[float, float]]
    """Before and after."""
    unpriced: Sequence[str]

    @property
    def total(self) -> tuple[float, float]:
        return sum(each[0] for each in self.by_cluster.values()), sum(each[1] for each in self.by_cluster.values())


def prices(clusters: Collection[Cluster], named: Sequence[str], notices: list[Finding]) -> dict[str, dict[str, float]]:
    """By cluster and resource, for a core, a GiB or a unit. `named` has `LABEL` for cores, or `RESOURCE=LABEL`."""
    found: dict[str, dict[str, float]] = {}
    for text in named or [PRICE_LABEL]:
        resource, _, label = text.rpartition("=")
        labelled = [each for each in clusters if label in each.labels]
        if named and not labelled:
            raise BadInput(f"--price-label {text}: no cluster has the label {label}")
        for cluster in labelled:
            try:
                price = float(quantity.Quantity(cluster.labels[label]))
            except ValueError:
                notices.append(Finding(f"its label {label} is not a number", subject=f"Cluster {cluster.name}"))
                continue
            own = found.setdefault(cluster.name, {})
            own[resource or "cpu"] = own.get(resource or "cpu", 0) + price
    return found


def find(loads: Sequence[Load], named: Sequence[str], notices: list[Finding]) -> Costs | None:
    """None if no cluster has a price."""
    priced, by_cluster = prices([each.cluster for each in loads], named, notices), dict[str, tuple[float, float]]()
    for load in loads:
        for resource, price in priced.get(load.cluster.name, {}).items():
            _, used_before, used_after, _ = load.usage.get(resource, Usage(0, 0, 0))
            each, (before, after) = price / quantity.unit(resource), by_cluster.get(load.cluster.name, (0.0, 0.0))
            by_cluster[load.cluster.name] = before + each * used_before, after + each * used_after
    unpriced = [load.cluster.name for load in loads if load.cluster.name not in by_cluster]
    return Costs(by_cluster, unpriced) if by_cluster else None
