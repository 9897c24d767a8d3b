"""Wakes bindings for what only plugins read: a workload's or a namespace's metadata, and whatever a plugin follows."""

from collections.abc import Callable, Iterable, Sequence

from moorage.api.binding import Key
from moorage.api.facts import Observed
from moorage.api.metadata import NAMESPACE, Reference
from moorage.decision.mirror import Mirror


class Wakes:
    def __init__(self, mirror: Mirror, unsettled: Callable[[], Iterable[Key]], wake: Callable[[Key], None]) -> None:
        """`unsettled` gives the bindings that wait or follow the fleet."""
        self._mirror, self._decider, self._unsettled, self._wake = mirror, mirror.decider, unsettled, wake

    def metadata_changed(self, reference: Reference, old: Observed | None, new: Observed) -> None:
        if reference._replace(namespace="", name="") not in self._decider.workloads.metadata_of:
            return
        differs = old is None or (old.metadata, old.uid) != (new.metadata, new.uid)
        if binding := self._mirror.workloads.binding_of(reference):
            has_caught_up = old is not None and old.version < binding.workload_version <= new.version
            if differs or (has_caught_up and not binding.is_scheduled):
                self._wake_served([binding.key])
        if differs and reference[:2] == Reference.of(NAMESPACE)[:2]:
            self._wake_served(each.key for each in self._decider.bindings.in_namespace(reference.name))

    def plugin_asked(self, scheduler_name: str, keys: Sequence[Key] | None) -> None:
        self._wake_served(self._unsettled() if keys is None else keys, scheduler_name)

    def _wake_served(self, keys: Iterable[Key], scheduler_name: str | None = None) -> None:
        for binding in filter(None, map(self._decider.bindings.stored.get, keys)):
            if self._decider.serves(binding) and scheduler_name in (None, binding.scheduler_name):
                self._wake(binding.key)
