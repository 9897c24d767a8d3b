"""The pods that ask for particular nodes or for devices, by cluster, as the bindings' targets have them.

A summary does not say in which pool its use is. These tell, where there is no estimator.
"""

from collections.abc import Mapping

from moorage.api import jobs
from moorage.api.binding import Binding, Key
from moorage.api.resources import Pod
from moorage.state.tables import Table

_Placed = tuple[tuple[str, Pod, int], ...]


class ChoosyPods:
    def __init__(self) -> None:
        self._by_binding, self._by_cluster = Table[Key, _Placed](), Table[str, dict[Pod, int]]()
        self._changed: set[str] = set()

    def snapshot(self) -> "ChoosyPods":
        other = ChoosyPods()
        other._by_binding, other._by_cluster = self._by_binding.snapshot(), self._by_cluster.snapshot()
        return other

    def on(self, cluster: str) -> Mapping[Pod, int]:
        return self._by_cluster.entries.get(cluster, {})

    def take_changed(self) -> set[str]:
        changed, self._changed = self._changed, set()
        return changed

    def put(self, key: Key, binding: Binding | None) -> None:
        old, new = self._by_binding.entries.get(key, ()), _placed(binding) if binding and binding.targets else ()
        if old == new:
            return
        self._by_binding.put(key, new or None)
        for sign, placed in ((-1, old), (1, new)):
            for cluster, pod, count in placed:
                pods = self._by_cluster.edit(cluster, {})
                pods[pod] = pods.get(pod, 0) + sign * count
                if not pods[pod]:
                    del pods[pod]
                self._changed.add(cluster)


def _placed(binding: Binding) -> _Placed:
    if not (binding.components or binding.group or (binding.requirements and binding.requirements.pod.is_choosy)):
        return ()
    finished = jobs.finished_in(binding)
    return tuple(
        (name, each.pod, each.replicas)
        for name, count in binding.targets.items()
        for each in binding.pods(None if name in finished else count)
        if each.replicas > 0 and each.pod.is_choosy
    )
