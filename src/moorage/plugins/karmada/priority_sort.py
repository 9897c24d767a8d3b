"""The order of the queue."""

from moorage import Binding, Handle, Plugin


class PrioritySort(Plugin):
    """Higher `schedulePriority` first with the PriorityBasedScheduling gate; otherwise first come, first served."""

    def __init__(self, handle: Handle) -> None:
        self._by_priority = "PriorityBasedScheduling" in handle.gates

    def queue_sort(self, binding: Binding) -> int:
        return -binding.priority if self._by_priority else 0
