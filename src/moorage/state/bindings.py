"""Every binding that is known, indexed for the plugins that look at other bindings."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import NamedTuple

import msgspec

from moorage.api import move
from moorage.api.binding import Binding, Key
from moorage.state.tables import Table

Sizing = Callable[[Binding], Binding]


class _Intent(NamedTuple):
    targets: Mapping[str, int]
    goal: Mapping[str, int] | None


class BindingStore:
    """Plugins see a binding with the targets that are being written for it; `stored` gives it as the server has it."""

    def __init__(self, sized: Sizing = lambda binding: binding) -> None:
        """`sized` adds what a binding's workload says of its pods."""
        self._sized = sized
        self._stored = Table[Key, Binding]()
        self._intended = Table[Key, _Intent]()
        self._index = Table[Hashable, dict[Key, None]]()
        self.on_change: Callable[[Key], None] = lambda _key: None
        """Told of each binding for which `get` may now give something else."""
        self.on_pods: Callable[[Key], None] = lambda _key: None
        """The same, for the state that holds this store."""
        self.on_targets: Callable[[Key], None] = lambda _key: None
        """The same, for the reserve."""

    def snapshot(self) -> "BindingStore":
        other = BindingStore(self._sized)
        other._stored, other._index = self._stored.snapshot(), self._index.snapshot()
        other._intended = self._intended.snapshot()
        return other

    @property
    def stored(self) -> Mapping[Key, Binding]:
        return self._stored.entries

    def __len__(self) -> int:
        return len(self.stored)

    def __iter__(self) -> Iterator[Binding]:
        return map(self._as_intended, list(self.stored.values()))

    def get(self, key: Key) -> Binding | None:
        binding = self._stored.entries.get(key)
        return binding and self._as_intended(binding)

    def goal(self, key: Key) -> Mapping[str, int] | None:
        """Where its move ends, if it has one."""
        if intent := self._intended.entries.get(key):
            return intent.goal
        binding = self._stored.entries[key]
        return moving.goal if move.MOVE in binding.annotations and (moving := move.under_way(binding)) else None

    def in_namespace(self, namespace: str) -> list[Binding]:
        return self._indexed(namespace)

    def in_affinity_group(self, namespace: str, group: str) -> list[Binding]:
        return self._indexed(("affinity", namespace, group))

    def in_anti_affinity_group(self, namespace: str, group: str) -> list[Binding]:
        return self._indexed(("anti-affinity", namespace, group))

    def put(self, binding: Binding) -> Binding:
        old, binding = self._stored.entries.get(binding.key), self._sized(binding)
        self._stored.put(binding.key, binding)
        if old is None or _groups(old) != _groups(binding):
            if old:
                self._unindex(old)
            for entry in _index_entries(binding):
                self._index.edit(entry, {})[binding.key] = None
        self.changed(binding.key)
        return binding

    def remove(self, key: Key) -> None:
        self._intended.put(key, None)
        if old := self.stored.get(key):
            self._stored.put(key, None)
            self._unindex(old)
        self.changed(key)

    def intend(self, key: Key, targets: Mapping[str, int], goal: Mapping[str, int] | None = None) -> None:
        """The `goal` is given if the targets are a step of a move."""
        self._intended.put(key, _Intent(targets, goal))
        self.changed(key)

    def forget_intent(self, key: Key) -> None:
        if self._intended.entries.get(key) is not None:
            self._intended.put(key, None)
            self.changed(key)

    def changed(self, key: Key) -> None:
        self.on_pods(key)
        self.on_targets(key)
        self.on_change(key)

    def _as_intended(self, binding: Binding) -> Binding:
        intent = self._intended.entries.get(binding.key)
        return msgspec.structs.replace(binding, targets=intent.targets) if intent else binding

    def _indexed(self, entry: Hashable) -> list[Binding]:
        stored = self.stored
        return [self._as_intended(stored[key]) for key in self._index.entries.get(entry, ())]

    def _unindex(self, binding: Binding) -> None:
        for entry in _index_entries(binding):
            keys = self._index.edit(entry, {})
            del keys[binding.key]
            if not keys:
                self._index.put(entry, None)


def _groups(binding: Binding) -> tuple[str, str]:
    return binding.affinity_group, binding.anti_affinity_group


def _index_entries(binding: Binding) -> Iterator[Hashable]:
    yield binding.namespace
    # ClusterResourceBindings are never peers.
    if binding.namespace and binding.affinity_group:
        yield "affinity", binding.namespace, binding.affinity_group
    if binding.namespace and binding.anti_affinity_group:
        yield "anti-affinity", binding.namespace, binding.anti_affinity_group
