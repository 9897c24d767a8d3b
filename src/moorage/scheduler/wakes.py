"""Wakes bindings for what only plugins read: a workload's or a namespace's metadata, and whatever a plugin follows."""

from collections.abc import Callable, Iterable, Sequence

from moorage.api.binding import Binding, Key
from moorage.api.metadata import NAMESPACE, Observed, Reference
from moorage.decision.decider import Decider
from moorage.framework.metadata import workload_of


class Wakes:
    def __init__(self, decider: Decider, unsettled: Callable[[], Iterable[Key]], wake: Callable[[Key], None]) -> None:
        """`unsettled` gives the bindings that wait or follow the fleet."""
        self._decider, self._unsettled, self._wake = decider, unsettled, wake
        self._by_workload: dict[Reference, Key] = {}
        for binding in decider.bindings.stored.values():
            self.binding_changed(None, binding)

    def binding_changed(self, old: Binding | None, new: Binding | None) -> None:
        if kinds := self._decider.metadata.kinds:
            if old and self._by_workload.get(workload_of(old)) == old.key:
                del self._by_workload[workload_of(old)]
            if new and Reference.of(new.resource) in kinds:
                self._by_workload[workload_of(new)] = new.key

    def metadata_changed(self, reference: Reference, old: Observed | None, new: Observed) -> None:
        bindings = self._decider.bindings
        differs = old is None or (old.metadata, old.uid) != (new.metadata, new.uid)
        if (key := self._by_workload.get(reference)) and (binding := bindings.stored.get(key)):
            has_caught_up = old is not None and old.version < binding.workload_version <= new.version
            if differs or (has_caught_up and not binding.is_scheduled):
                self._wake_served([key])
        if differs and reference[:2] == Reference.of(NAMESPACE)[:2]:
            self._wake_served(each.key for each in bindings.in_namespace(reference.name))

    def plugin_asked(self, scheduler_name: str, keys: Sequence[Key] | None) -> None:
        self._wake_served(self._unsettled() if keys is None else keys, scheduler_name)

    def _wake_served(self, keys: Iterable[Key], scheduler_name: str | None = None) -> None:
        for binding in filter(None, map(self._decider.bindings.stored.get, keys)):
            if self._decider.serves(binding) and scheduler_name in (None, binding.scheduler_name):
                self._wake(binding.key)
