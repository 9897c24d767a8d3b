"""What the clusters' requested resources cost before and after a plan, by prices in their labels."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from moorage.api import prices as price_labels
from moorage.api.cluster import Cluster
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
    for text in named:
        if not any(text.rpartition("=")[2] in each.labels for each in clusters):
            raise BadInput(f"--price-label {text}: no cluster has the label {text.rpartition('=')[2]}")

    def say(cluster: Cluster, label: str) -> None:
        notices.append(Finding(f"its label {label} is not a number", subject=f"Cluster {cluster.name}"))

    return price_labels.of(clusters, named, say)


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
