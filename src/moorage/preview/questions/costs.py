"""What the clusters' requested resources cost before and after a plan, by prices in their labels."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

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


def find(loads: Sequence[Load], named: Sequence[str], notices: list[Finding]) -> Costs | None:
    """Each of `named` is `LABEL` for the price of a core, or `RESOURCE=LABEL`. None if no cluster has a price."""
    by_cluster: dict[str, tuple[float, float]] = {}
    for text in named or [PRICE_LABEL]:
        resource, _, label = text.rpartition("=")
        resource = resource or "cpu"
        labelled = [load for load in loads if label in load.cluster.labels]
        if named and not labelled:
            raise BadInput(f"--price-label {text}: no cluster has the label {label}")
        unit = 1000 if resource == "cpu" else 1 << 30 if quantity.is_size(resource) else 1
        for load in labelled:
            try:
                price = float(quantity.Quantity(load.cluster.labels[label])) / unit
            except ValueError:
                notices.append(Finding(f"its label {label} is not a number", subject=f"Cluster {load.cluster.name}"))
                continue
            _, used_before, used_after, _ = load.usage.get(resource, Usage(0, 0, 0))
            before, after = by_cluster.get(load.cluster.name, (0.0, 0.0))
            by_cluster[load.cluster.name] = before + price * used_before, after + price * used_after
    unpriced = [load.cluster.name for load in loads if load.cluster.name not in by_cluster]
    return Costs(by_cluster, unpriced) if by_cluster else None
