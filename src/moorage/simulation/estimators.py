"""The real estimator's answers, about the simulated members."""

from collections.abc import Iterable, Mapping, Sequence

from moorage.api.binding import Resource
from moorage.api.inventory import Inventory, Layout, NodesQuestion
from moorage.api.pools import Pool
from moorage.api.resources import AssumedWorkload, Component, Counts, ReplicaRequirements
from moorage.clock import Clock
from moorage.estimator.member import describing, objects, state
from moorage.estimator.member.demand import UNLIMITED
from moorage.estimator.member.pods import Placed, Unplaced
from moorage.estimator.member.question import PodGroup, Workload
from moorage.schema import quantity
from moorage.simulation.members import Member, Pod

Assumed = Mapping[str, Iterable[AssumedWorkload]] | None


class NodeEstimators:
    def __init__(self, members: Mapping[str, Member], clock: Clock) -> None:
        self._members, self._clock = members, clock
        self.are_karmadas = False
        """Then they only count."""
        self._views: dict[str, _View] = {}

    def put_cluster(self, cluster: str, sync_mode: str) -> None:
        """Every member has an estimator."""

    def remove_cluster(self, cluster: str) -> None:
        self._views.pop(cluster, None)

    async def replicas(
        self,
        clusters: Iterable[str],
        resource: Resource,
        requirements: ReplicaRequirements | None,
        assumed: Assumed = None,
    ) -> Counts:
        return await self.component_sets(clusters, resource, [Component("", 1, requirements)], assumed)

    async def component_sets(
        self, clusters: Iterable[str], resource: Resource, components: Sequence[Component], assumed: Assumed = None
    ) -> Counts:
        answers, asked = Counts(), _workload(components)
        for name, seen in self._reachable(clusters).items():
            others = [
                _workload(it.split()[0], keeps=0 if self.are_karmadas else it.keeps)
                for it in (assumed or {}).get(name, ())
            ]
            answers[name] = seen.sets_on_nodes(asked, others, UNLIMITED)
        return answers

    async def unschedulable(self, clusters: Iterable[str], resource: Resource, threshold: float) -> dict[str, int]:
        now, owner = self._clock.now(), _owner(resource)
        stuck = {
            name: seen.stuck_pods(resource.namespace, now - threshold, now)
            for name, seen in self._reachable(clusters).items()
        }
        return {name: sum(each == owner for _, each in pods) for name, pods in stuck.items()}

    async def inventories(self, declared: Mapping[str, Sequence[Pool]]) -> Mapping[str, Inventory | None]:
        if self.are_karmadas:
            return dict.fromkeys(declared)
        now = self._clock.now()
        return {
            name: describing.inventory_of(seen, declared[name], now) for name, seen in self._reachable(declared).items()
        }

    async def layouts(self, questions: Mapping[str, NodesQuestion]) -> Mapping[str, Layout]:
        found = self._reachable(questions)
        return {name: await describing.layout_of(seen, questions[name], _no_owner) for name, seen in found.items()}

    def _reachable(self, clusters: Iterable[str]) -> dict[str, state.Member]:
        members = [member for member in map(self._members.get, clusters) if member and member.is_up]
        for each in members:
            if each.name not in self._views:
                self._views[each.name] = _View()
            self._views[each.name].follow(each, with_signs=not self.are_karmadas)
        return {each.name: self._views[each.name].member for each in members}


class _View:
    """What an estimator's watches would have brought."""

    def __init__(self) -> None:
        self.member, self._version, self._nodes = state.Member(), -1, tuple[object, ...]()

    def follow(self, member: Member, *, with_signs: bool) -> None:
        if self._version == member.version:
            return
        self._version, seen = member.version, self.member
        if self._nodes != (nodes := tuple(member.shapes)):
            self._nodes = nodes
            for name in seen.nodes.keys()[len(nodes) :]:
                seen.nodes.remove(name)
            for at, shape in enumerate(member.shapes):
                size = {name: quantity.canonical(name, amount) for name, amount in shape.node.items()}
                spec, status = objects.NodeSpec(taints=shape.taints), objects.NodeStatus(size)
                seen.nodes.put(f"{at:05}", objects.Node(objects.NodeMetadata(labels=shape.labels), spec, status))
            seen.nodes.newest = member.grown_at
        pods = {f"leaving/{each.uid}": _as_seen(each, None) for each in member.stopping}
        for copy in member.copies.values():
            resource = copy.binding.resource
            pods |= {f"{resource.namespace}/{each.uid}": _as_seen(each, _owner(resource)) for each in copy.pods}
        for key in set(seen.pods.keys()) - pods.keys():
            seen.pods.remove(key)
        for key, pod in pods.items():
            seen.pods.put(key, pod)
        seen.growth.signs["cluster-autoscaler"].update(member.signs if with_signs else {})


def _as_seen(pod: Pod, owner: objects.OwnerReference | None) -> Placed | Unplaced:
    if pod.node is None:
        return Unplaced(pod.sort, owner, pod.created, pod.uid)
    return Placed(f"{pod.node:05}", pod.sort.needs, owner, is_leaving=owner is None)


def _owner(resource: Resource) -> objects.OwnerReference:
    return objects.OwnerReference(resource.api_version, resource.kind, resource.name)


async def _no_owner(_namespace: str, _owned: objects.OwnerReference) -> None:
    return None


def _workload(components: Iterable[Component], *, keeps: int = 0) -> Workload:
    return Workload("", tuple(PodGroup.of(each.pod, each.replicas) for each in components), keeps)
