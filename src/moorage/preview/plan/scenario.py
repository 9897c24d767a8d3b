"""What-ifs: changes to the clusters and bindings, made as Karmada's other controllers would make them."""

import datetime
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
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
    doubts: Sequence[str] = ()
    """Where the question could have meant something else."""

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
    label: Callable[[str], str] = "--{}".format,
) -> Scenario:
    """Raises BadInput for each answer that names nothing, since a what-if without effect would seem to pass.

    `label` gives what the person knows an argument as.
    """
    out: dict[str, str] = {}
    replicas: dict[Key, int] = {}
    losses: dict[str, list[str]] = {}
    phrases, faults, doubts = [], [], []
    for flag, verb, status, texts in (("drain", "is drained", "drained", drain), ("fail", "fails", "failed", fail)):
        for text in map(tidied, texts):
            try:
                if flag == "fail" and is_sweep(text):
                    losses |= _losses(text, state.clusters)
                    continue
                names = _clusters(text, state.clusters)
            except BadInput as error:
                faults.append(f"{label(flag)} {text}: {error}")
                continue
            out |= dict.fromkeys(names, status)
            doubts += (own := list(_doubts(text, state.clusters)))
            subject = f"the cluster {text}" if own and names == [text] else text
            phrases.append(f"{subject} {verb}" if names == [text] else f"{subject} {verb} ({some(names)})")
    for text in map(tidied, scale):
        try:
            key, replicas[key] = _scaling(text, state, namespace)
        except BadInput as error:
            faults.append(f"{label('scale')} {text}: {error}")
            continue
        phrases.append(f"{key} is scaled from {state.entries[key].binding.replicas} to {replicas[key]}")
    if faults:
        raise BadInput(*faults)
    phrases += ["everything is rebalanced"] if rebalance else []
    phrases += [f"the fleet is optimized for {', then '.join(optimize.goals)}"] if optimize else []
    return Scenario(out, replicas, rebalance, ", and ".join(phrases), losses, optimize, doubts)


def tidied(text: str) -> str:
    """No name, key or value has a space in it."""
    return re.sub(r" ?([=,]) ?", r"\1", " ".join(text.split())).strip(",")


def is_sweep(text: str) -> bool:
    return any(pair.endswith("=*") for pair in tidied(text).split(","))


def _losses(text: str, clusters: Mapping[str, Cluster]) -> dict[str, list[str]]:
    """Each value that `key=*` stands for, among the clusters that have the other pairs."""
    pairs = text.split(",")
    keys, fixed = [each[:-2] for each in pairs if is_sweep(each)], [each for each in pairs if not is_sweep(each)]
    losses: dict[str, list[str]] = {}
    for name in _clusters(",".join(fixed), clusters) if fixed else clusters:
        for values in itertools.product(*(set(_values(clusters[name], key)) for key in keys)):
            losses.setdefault(",".join([*map("=".join, zip(keys, values, strict=True)), *fixed]), []).append(name)
    if not losses:
        unknown = next((key for key in keys if key not in _keys(clusters)), None)
        raise BadInput(f"no cluster has a {' and a '.join(keys)}{_advice(unknown, _keys(clusters)) if unknown else ''}")
    return dict(sorted(losses.items()))


def _clusters(text: str, clusters: Mapping[str, Cluster]) -> list[str]:
    """A cluster's name, or `key=value` pairs that must all hold."""
    if "=" not in text:
        names = text.split(",")
        for name in names:
            if name not in clusters:
                raise BadInput(f"there is no cluster {name}{_meant(name, clusters) or _advice(name, list(clusters))}")
        return names
    chosen, keys = list(clusters.values()), []
    for pair in text.split(","):
        key, equals, value = pair.partition("=")
        if not equals:
            raise BadInput("write a cluster's name, or KEY=VALUE pairs such as region=eu-west")
        known = sorted({each for cluster in clusters.values() for each in _values(cluster, key)})
        if value not in known:
            advice = _meant(value, clusters) or (_advice(value, known) if known else _advice(key, _keys(clusters)))
            raise BadInput(f"no cluster has {pair}{advice}")
        keys.append(key)
        chosen = [cluster for cluster in chosen if value in _values(cluster, key)]
    if not chosen:
        advice = "; a comma means that all must hold, so give each by itself" if len(set(keys)) < len(keys) else ""
        raise BadInput(f"no cluster has all of these{advice}")
    return [cluster.name for cluster in chosen]


def _values(cluster: Cluster, key: str) -> Iterator[str]:
    """What a cluster has under a key: its name, a field of its spec, or a label."""
    if key in ("cluster", "name"):
        yield cluster.name
    if key in _FIELDS:
        yield from affinity.field_values(cluster, key)
    if key in cluster.labels:
        yield cluster.labels[key]


def _keys(clusters: Mapping[str, Cluster]) -> list[str]:
    """Those under which some cluster has a value."""
    labels = sorted({key for cluster in clusters.values() for key in cluster.labels})
    fields = (key for key in _FIELDS if any(any(_values(each, key)) for each in clusters.values()))
    return list(dict.fromkeys(["cluster", *fields, *labels]))


def _groups(value: str, clusters: Mapping[str, Cluster]) -> dict[str, list[str]]:
    """Each `key=value` that some clusters have, with those."""
    found: dict[str, list[str]] = {}
    for cluster in clusters.values():
        for key in dict.fromkeys(("cluster", *_FIELDS, *cluster.labels)):
            if value in _values(cluster, key):
                found.setdefault(f"{key}={value}", []).append(cluster.name)
    return found


def _meant(value: str, clusters: Mapping[str, Cluster]) -> str:
    """It comes before a guess at the spelling, which would offer eu-west-2 for the region eu-west."""
    return f"; did you mean {' or '.join(list(groups)[:3])}?" if (groups := _groups(value, clusters)) else ""


def _doubts(text: str, clusters: Mapping[str, Cluster]) -> Iterator[str]:
    for name in () if "=" in text else text.split(","):
        for pair, names in _groups(name, clusters).items():
            if names != [name]:
                yield f"{name} is taken as the one cluster of that name. For {some(names, 3)}, write {pair}."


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
