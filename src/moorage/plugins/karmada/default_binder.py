"""The write of a decision's targets."""

from collections.abc import Mapping

from moorage import Cycle, Plugin


class DefaultBinder(Plugin):
    """Stores the targets and the applied placement on the binding."""

    last_resort = True
    # The write has its own deadlines, and giving up half-way would leave its fate unknown.
    timeout = None

    async def bind(self, cycle: Cycle, targets: Mapping[str, int]) -> None:
        await cycle.write_targets()
