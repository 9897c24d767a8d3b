"""A cluster's node pools as a report shows them: one line for each, with its free and its obtainable room."""

from collections.abc import Iterator, Mapping

import msgspec

from moorage import placing
from moorage.api.cluster import Cluster
from moorage.api.pools import UNBOUNDED, Pool, Shape
from moorage.api.resources import Pod, is_device
from moorage.schema import quantity
from moorage.state import census

_OF_DEVICES = ("gpu.product", "accelerator", "instance-gpu-name")


class PoolLine(msgspec.Struct, kw_only=True, rename="camel"):
    """Amounts are of `resource`: its device, or else millicores."""

    cluster: str
    name: str
    node: dict[str, int]
    """The largest. Empty while no node has shown its size."""
    labels: dict[str, str]
    taints: list[str]
    nodes: int
    """Without an estimator it follows from the summary."""
    addable: int | None
    """None if that is not known."""
    resource: str
    free: int
    """At most, since a summary does not say in which pool its room is."""
    obtainable: int | None
    """None if nothing limits it."""
    resting: str


def of(cluster: Cluster, choosy: Mapping[Pod, int]) -> Iterator[PoolLine]:
    found, by_name = census.take(cluster, choosy, {}), dict[str, list[tuple[int, Pool]]]()
    for at, each in enumerate(cluster.pools):
        by_name.setdefault(each.name, []).append((at, each))
    for name, entries in by_name.items():
        shape = max((each.shape for _, each in entries), key=lambda it: (it.has_devices, it.amount(it.main)))
        main, resting = shape.main, max(each.resting for _, each in entries)
        has = sum(
            found.most[at] * each.shape.amount(main) - found.use.get(1 << at, {}).get(main, 0) for at, each in entries
        )
        addable = {at: each.max_nodes - found.likely[at] for at, each in entries}
        obtainable = 0 if resting else max(addable[at] * each.shape.amount(main) for at, each in entries)
        # A NodePool without nodes stands as one node as large as its limits.
        is_unseen = "karpenter.sh/nodepool" in shape.labels and not any(found.likely[at] for at, _ in entries)
        yield PoolLine(
            cluster=cluster.name,
            name=name,
            node={}
            if is_unseen
            else {key: n for key, n in shape.node.items() if key in ("cpu", "memory") or is_device(key)},
            labels=_telling_labels(cluster, shape),
            taints=list(map(str, shape.taints)),
            nodes=sum(found.likely[at] for at, _ in entries),
            addable=None if is_unseen else max(addable.values()),
            resource=main,
            free=max(0, min(has, cluster.summary.left(main))),
            obtainable=obtainable if obtainable < UNBOUNDED // 2 else None,
            resting=resting,
        )


def node(line: PoolLine) -> str:
    traits = [*(f"{key}={value}" for key, value in line.labels.items()), *line.taints]
    return "; ".join(filter(None, (placing.amounts(line.node) or "size not seen yet", ", ".join(traits))))


def nodes(line: PoolLine) -> str:
    return f"{line.nodes:,} of {line.nodes + line.addable:,}" if line.addable else f"{line.nodes:,}"


def amount(line: PoolLine, amount: int | None) -> str:
    return f"{'unlimited' if amount is None else quantity.format_amount(line.resource, amount)} {line.resource}"


def sentence(line: PoolLine) -> str:
    room = f"up to {amount(line, line.free)} free, {amount(line, line.obtainable)} obtainable"
    rests = f". It rests: {line.resting}" if line.resting else ""
    return f"{line.cluster} has the pool {line.name} ({node(line)}): {nodes(line)} node(s), {room}{rests}"


def _telling_labels(cluster: Cluster, shape: Shape) -> dict[str, str]:
    """A real node has dozens."""
    return {key: value for key, value in shape.labels.items() if not cluster.inventory or key.endswith(_OF_DEVICES)}
