"""Estimators that see the simulated members' nodes."""

from collections.abc import Iterable, Mapping, Sequence

from moorage.api.binding import Resource
from moorage.api.cluster import ModelNodes
from moorage.api.resources import AssumedWorkload, Component, ReplicaRequirements
from moorage.simulation.members import Member
from moorage.state import packing

Assumed = Mapping[str, Iterable[AssumedWorkload]] | None


class NodeEstimators:
    def __init__(self, members: Mapping[str, Member]) -> None:
        self._members = members

    async def replicas(
        self,
        clusters: Iterable[str],
        resource: Resource,
        requirements: ReplicaRequirements | None,
        assumed: Assumed = None,
    ) -> Mapping[str, int]:
        return await self.component_sets(clusters, resource, [Component("", 1, requirements)], assumed)

    async def component_sets(
        self, clusters: Iterable[str], resource: Resource, components: Sequence[Component], assumed: Assumed = None
    ) -> Mapping[str, int]:
        answers = {}
        for member in self._reachable(clusters):
            nodes = [ModelNodes(1, {"pods": 0, **+free}) for free in member.free()]
            for workload in (assumed or {}).get(member.name, ()):
                for each in workload.components:
                    packing.place(nodes, packing.node_needs(each.amounts), each.replicas)
            answers[member.name] = packing.count_sets(nodes, components, packing.MOST_PODS)
        return answers

    async def unschedulable(self, clusters: Iterable[str], resource: Resource, threshold: float) -> dict[str, int]:
        """A pod without a node counts at once."""
        return {
            member.name: sum(
                pod.node is None
                for copy in member.copies.values()
                if copy.binding.resource == resource
                for pod in copy.pods
            )
            for member in self._reachable(clusters)
        }

    def _reachable(self, clusters: Iterable[str]) -> list[Member]:
        return [member for member in map(self._members.get, clusters) if member and member.is_up]
