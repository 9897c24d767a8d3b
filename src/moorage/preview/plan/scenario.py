"""What-ifs: changes to the clusters and bindings, made as Karmada's other controllers would make them."""

import datetime
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from moorage.api import affinity, wire
from moorage.api.binding import Key
from moorage.api.cluster import Cluster
from moorage.optimize.aims import Aims
from moorage.preview.input.manifests import BadInput, some
from moorage.preview.plan import lookup
from moorage.preview.plan.state import Entry, State
from moorage.schema import spelling

_FIELDS = ("region", "zone", "provider")


@dataclass(frozen=True, slots=True)
class Scenario:
    out: Mapping[str, str] = field(default_factory=dict)
    """The clusters that are taken away, each `drained` or `failed`."""
    replicas: Mapping[Key, int] = field(default_factory=dict)
    rebalance: bool = False
    summary: str = ""
    """In words; empty when there is no what-if."""
    losses: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The clusters of each loss that a sweep tries afterwards, by its name."""
    optimize: Aims | None = None

    def apply(self, entry: Entry, now: datetime.datetime, staying: Collection[str] = ()) -> Entry:
        """It keeps its targets in the clusters of `staying`."""
        binding = entry.binding
        if self.evicts(entry) or binding.key in self.replicas:
            entry = entry.resized(self.replicas.get(binding.key, binding.replicas), self.out.keys() - staying)
        if not self.rebalance or binding.placement is None:
            return entry
        # A reschedule counts only if it was asked for after the last decision.
        earlier = now - datetime.timedelta(seconds=1)
        last = wire.timestamp(min(binding.last_scheduled_time or earlier, earlier))
        return entry.patched(
            {"spec": {"rescheduleTriggeredAt": wire.timestamp(now)}, "status": {"lastScheduledTime": last}}
        )

    def evicts(self, entry: Entry) -> bool:
        return bool(self.out) and any(name in self.out for name in entry.running.targets)


def resolve(
    state: State,
    *,
    drain: tuple[str, ...],
    fail: tuple[str, ...],
    scale: tuple[str, ...],
    rebalance: bool,
    namespace: str,
    optimize: Aims | None = None,
) -> Scenario:
    """Raises BadInput for each flag that names nothing, since a what-if without effect would seem to pass."""
    out: dict[str, str] = {}
    replicas: dict[Key, int] = {}
    losses: dict[str, list[str]] = {}
    phrases, faults = [], []
    for flag, verb, status, texts in (("drain", "is drained", "drained", drain), ("fail", "fails", "failed", fail)):
        for text in texts:
            try:
                if flag == "fail" and is_sweep(text):
                    losses |= _losses(text, state.clusters)
                    continue
                names = _clusters(text, state.clusters)
            except BadInput as error:
                faults.append(f"--{flag} {text}: {error}")
                continue
            out |= dict.fromkeys(names, status)
            phrases.append(f"{text} {verb}" if names == [text] else f"{text} {verb} ({some(names)})")
    for text in scale:
        try:
            key, replicas[key] = _scaling(text, state, namespace)
        except BadInput as error:
            faults.append(f"--scale {text}: {error}")
            continue
        phrases.append(f"{key} is scaled from {state.entries[key].binding.replicas} to {replicas[key]}")
    if faults:
        raise BadInput(*faults)
    phrases += ["everything is rebalanced"] if rebalance else []
    phrases += [f"the fleet is optimized for {', then '.join(optimize.goals)}"] if optimize else []
    return Scenario(out, replicas, rebalance, ", and ".join(phrases), losses, optimize)


def is_sweep(text: str) -> bool:
    return any(pair.endswith("=*") for pair in text.split(","))


def _losses(text: str, clusters: Mapping[str, Cluster]) -> dict[str, list[str]]:
    """Each value that `key=*` stands for, among the clusters that have the other pairs."""
    pairs = text.split(",")
    keys, fixed = [each[:-2] for each in pairs if is_sweep(each)], [each for each in pairs if not is_sweep(each)]
    losses: dict[str, list[str]] = {}
    for name in _clusters(",".join(fixed), clusters) if fixed else clusters:
        for values in itertools.product(*(set(_values(clusters[name], key)) for key in keys)):
            losses.setdefault(",".join([*map("=".join, zip(keys, values, strict=True)), *fixed]), []).append(name)
    if not losses:
        raise BadInput(f"no cluster has a {' and a '.join(keys)}")
    return dict(sorted(losses.items()))


def _clusters(text: str, clusters: Mapping[str, Cluster]) -> list[str]:
    """A cluster's name, or `key=value` pairs that must all hold."""
    if "=" not in text:
        names = text.split(",")
        for name in names:
            if name not in clusters:
                raise BadInput(f"there is no cluster {name}{_advice(name, list(clusters))}")
        return names
    chosen = list(clusters.values())
    for pair in text.split(","):
        key, equals, value = pair.partition("=")
        if not equals:
            raise BadInput("write a cluster's name, or KEY=VALUE pairs such as region=eu-west")
        known = sorted({each for cluster in clusters.values() for each in _values(cluster, key)})
        if value not in known:
            raise BadInput(f"no cluster has {pair}{_advice(value, known)}")
        chosen = [cluster for cluster in chosen if value in _values(cluster, key)]
    if not chosen:
        raise BadInput("no cluster has all of these")
    return [cluster.name for cluster in chosen]


def _values(cluster: Cluster, key: str) -> Iterator[str]:
    """What a cluster has under a key: its name, a field of its spec, or a label."""
    if key in ("cluster", "name"):
        yield cluster.name
    if key in _FIELDS:
        yield from affinity.field_values(cluster, key)
    if key in cluster.labels:
        yield cluster.labels[key]


def _advice(word: str, known: list[str]) -> str:
    return spelling.suggestion(word, known, 0.8) or (f"; the input has {some(known)}" if known else "")


def _scaling(text: str, state: State, namespace: str) -> tuple[Key, int]:
    name, _, count = text.rpartition("=")
    if not (name and count.isascii() and count.isdecimal() and len(count) <= 10 and int(count) < 2**31):
        raise BadInput("write a workload and a number of replicas, as in deployment/web=40")
    key = lookup.find(name, state, namespace)
    binding = state.entries[key].binding
    has_replicas = binding.is_counted or binding.resource.kind in ("Deployment", "StatefulSet", "ReplicaSet", "Job")
    if not has_replicas:
        raise BadInput(f"{key} has no replica count")
    return key, int(count)
