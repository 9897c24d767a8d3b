"""Every binding that is known, indexed for the plugins that look at other bindings."""

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping

import msgspec

from moorage.api.binding import Binding, Key


class BindingStore:
    """Plugins see a binding with the targets that are being written for it; `stored` gives it as the server has it."""

    def __init__(self, bindings: Iterable[Binding] = ()) -> None:
        self._stored: dict[Key, Binding] = {}
        self._intended: dict[Key, Mapping[str, int]] = {}
        self._index: dict[Hashable, dict[Key, None]] = {}
        self._is_shared = False
        self.on_change: Callable[[Key], None] = _ignore
        """Told of each binding for which `get` may now give something else."""
        for binding in bindings:
            self.put(binding)

    @property
    def stored(self) -> Mapping[Key, Binding]:
        return self._stored

    def __len__(self) -> int:
        return len(self._stored)

    def __iter__(self) -> Iterator[Binding]:
        return map(self._as_intended, list(self._stored.values()))

    def get(self, key: Key) -> Binding | None:
        binding = self._stored.get(key)
        return binding and self._as_intended(binding)

    def in_namespace(self, namespace: str) -> list[Binding]:
        return self._indexed(namespace)

    def in_affinity_group(self, namespace: str, group: str) -> list[Binding]:
        return self._indexed(("affinity", namespace, group))

    def in_anti_affinity_group(self, namespace: str, group: str) -> list[Binding]:
        return self._indexed(("anti-affinity", namespace, group))

    def overlay(self) -> "BindingStore":
        """A store that shows this one's bindings, and keeps its own changes to itself."""
        other = copy.copy(self)
        other._intended, other._is_shared = dict(self._intended), True
        other.on_change = _ignore
        return other

    def put(self, binding: Binding) -> None:
        self._unshare()
        old = self._stored.get(binding.key)
        self._stored[binding.key] = binding
        self.on_change(binding.key)
        if old and (old.affinity_group, old.anti_affinity_group) == (
            binding.affinity_group,
            binding.anti_affinity_group,
        ):
            return
        if old:
            self._unindex(old)
        for entry in _index_entries(binding):
            self._index.setdefault(entry, {})[binding.key] = None

    def remove(self, key: Key) -> None:
        self._unshare()
        self._intended.pop(key, None)
        if old := self._stored.pop(key, None):
            self._unindex(old)
        self.on_change(key)

    def intend(self, key: Key, targets: Mapping[str, int]) -> None:
        self._intended[key] = targets
        self.on_change(key)

    def forget_intent(self, key: Key) -> None:
        if self._intended.pop(key, None) is not None:
            self.on_change(key)

    def _unshare(self) -> None:
        if self._is_shared:
            self._stored, self._is_shared = dict(self._stored), False
            self._index = {entry: dict(keys) for entry, keys in self._index.items()}

    def _as_intended(self, binding: Binding) -> Binding:
        targets = self._intended.get(binding.key)
        return binding if targets is None else msgspec.structs.replace(binding, targets=targets)

    def _indexed(self, entry: Hashable) -> list[Binding]:
        return [self._as_intended(self._stored[key]) for key in self._index.get(entry, ())]

    def _unindex(self, binding: Binding) -> None:
        for entry in _index_entries(binding):
            del self._index[entry][binding.key]
            if not self._index[entry]:
                del self._index[entry]


def _ignore(_key: Key) -> None:
    pass


def _index_entries(binding: Binding) -> Iterator[Hashable]:
    yield binding.namespace
    # ClusterResourceBindings are never peers.
    if binding.namespace and binding.affinity_group:
        yield "affinity", binding.namespace, binding.affinity_group
    if binding.namespace and binding.anti_affinity_group:
        yield "anti-affinity", binding.namespace, binding.anti_affinity_group
