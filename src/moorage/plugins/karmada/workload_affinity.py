"""The filters on where other workloads of the same group run. A binding's present targets always pass."""

from collections.abc import Iterable

from moorage import Binding, Cycle, Handle, Plugin, Refusal


class WorkloadAffinity(Plugin):
    """Keeps the clusters that all placed workloads of the same affinity group have in common."""

    def __init__(self, handle: Handle) -> None:
        self._bindings = handle.bindings

    def filter_fleet(self, cycle: Cycle) -> Refusal | None:
        binding = cycle.binding
        if not binding.affinity_group:
            return None
        peers = _peers(binding, self._bindings.in_affinity_group(binding.resource.namespace, binding.affinity_group))
        if not peers:
            return None
        shared = set(peers[0].targets).intersection(*(peer.targets for peer in peers))
        return Refusal(
            ~(cycle.fleet.named(shared) | cycle.current),
            "ResourceBinding with the same affinity group does not target this cluster",
            lambda cluster: f"does not run {_names(peer for peer in peers if cluster.name not in peer.targets)}",
        )


class WorkloadAntiAffinity(Plugin):
    """Refuses the clusters that run a workload of the same anti-affinity group."""

    def __init__(self, handle: Handle) -> None:
        self._bindings = handle.bindings

    def filter_fleet(self, cycle: Cycle) -> Refusal | None:
        binding = cycle.binding
        if not binding.anti_affinity_group:
            return None
        group = self._bindings.in_anti_affinity_group(binding.resource.namespace, binding.anti_affinity_group)
        peers = _peers(binding, group)
        return Refusal(
            cycle.fleet.named(name for peer in peers for name in peer.targets) & ~cycle.current,
            "cluster already has workload with the same anti-affinity group",
            lambda cluster: f"already runs {_names(peer for peer in peers if cluster.name in peer.targets)}",
        )


def _peers(binding: Binding, group: list[Binding]) -> list[Binding]:
    # Karmada recognises the binding itself by the name that it would derive from the workload.
    own_name = f"{binding.resource.name}-{binding.resource.kind}".lower().replace(":", ".")
    return [peer for peer in group if peer.targets and peer.name != own_name]


def _names(peers: Iterable[Binding]) -> str:
    return ", ".join(sorted(peer.name for peer in peers))
