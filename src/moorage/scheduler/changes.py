"""Which bindings a batch of cluster changes can affect."""

from collections.abc import Hashable, Mapping, Sequence

from moorage.api import spread
from moorage.api.affinity import Affinity
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.versions import Version
from moorage.decision import decide
from moorage.state.arrays import Mask
from moorage.state.store import FleetStore, sorts_of_nodes


def has_more_room(old: Cluster, new: Cluster) -> bool:
    before, after = old.summary, new.summary
    if (old.model_nodes, old.pools, old.inventory) != (new.model_nodes, new.pools, new.inventory):
        return True
    has_fewer_waiting = bool(new.pools) and before.allocating != after.allocating
    return has_fewer_waiting or any(after.left(name) > before.left(name) for name in after.allocatable)


class ClusterChanges:
    """The changed clusters as two small fleets, before and after, so that an affinity is matched once for them all."""

    def __init__(
        self, changed: Sequence[tuple[Cluster | None, Cluster]], karmada: Version, *, roomier: bool = False
    ) -> None:
        """`changed` holds each cluster before and after. With `roomier`, all of them have gained capacity."""
        earlier: Mapping[str, Cluster | None] = {new.name: old for old, new in changed}
        self._before = FleetStore((old or new for old, new in changed), karmada).current()
        self._after = after = FleetStore((new for _, new in changed), karmada).current()
        self._changed = after.where(lambda new: _filtered_fields(earlier[new.name]) != _filtered_fields(new))
        self._relabelled = after.where(lambda new: _other_fields(earlier[new.name]) != _other_fields(new))
        self._recovered = after.where(lambda new: bool((old := earlier[new.name]) and old.down and not new.down))
        self._roomier = roomier
        self._pairs = {new.name: (old, new) for old, new in changed if old and old is not new}
        self._verdicts: dict[Hashable, bool] = {}
        self.leaving = {new.name for old, new in changed if new.terminating and not (old and old.terminating)}

    def affect(self, binding: Binding, *, waiting: bool, plain: bool) -> bool:
        """`waiting`: its last decision failed, `plain`: only what its placement names is read of a cluster."""
        api = (binding.resource.api_version, binding.resource.kind)
        is_unspread = spread.ANNOTATION in binding.annotations
        alike = (binding.verbatim.placement, binding.observed_term, binding.is_fresh, api, waiting, is_unspread, plain)
        verdict = self._verdicts.get(alike)
        if verdict is None:
            matter = self._changed | (self._after.serving(*api) > self._before.serving(*api))
            if waiting or is_unspread:
                matter |= self._recovered
            if self._roomier:
                matter[:] = True
            constraints = binding.placement.spread_constraints if binding.placement else ()
            if not plain or any(each.label for each in constraints):
                matter |= self._relabelled
            affinities = _affinities(binding, waiting=waiting)
            verdict = self._verdicts[alike] = any(self._touch(each, matter) for each in affinities)
        return verdict

    def regroup(self, binding: Binding) -> bool:
        """Whether one of its targets is in other groups of its spread than before."""
        constraints = binding.placement.spread_constraints if binding.placement else ()
        pairs = filter(None, map(self._pairs.get, binding.targets)) if constraints else ()
        return any(spread.groups(by, [old]) != spread.groups(by, [new]) for old, new in pairs for by in constraints)

    def _touch(self, affinity: Affinity, matter: Mask) -> bool:
        before, after = self._before.matching(affinity), self._after.matching(affinity)
        return bool(((before != after) | (after & matter)).any())


def _affinities(binding: Binding, *, waiting: bool) -> Sequence[Affinity]:
    placement = binding.placement
    if placement is None:
        return ()
    if placement.cluster_affinity is not None:
        return (placement.cluster_affinity,)
    terms = decide.terms_to_try(binding, placement)
    # A placed binding leaves its term only when that term's own clusters change.
    return [each for term in (terms if waiting else terms[:1]) for each in (term, *term.overflow)] or (Affinity(),)


def _filtered_fields(cluster: Cluster | None) -> object:
    """What Karmada's filters and its spreading read, apart from labels and APIs."""
    if cluster is None:
        return None
    return (
        cluster.uid,
        cluster.terminating,
        cluster.taints,
        cluster.provider,
        cluster.region,
        cluster.zones,
        cluster.faults,
        sorts_of_nodes(cluster),
    )


def _other_fields(cluster: Cluster | None) -> object:
    """What only an affinity or another plugin reads."""
    return cluster and (cluster.labels, cluster.annotations, cluster.ready, cluster.down, cluster.sync_mode)
