"""The size that each binding's replicas were admitted with, so that a limit can tell when its pods ask for more."""

from moorage.admission.charges import Charges
from moorage.api import sharing
from moorage.api.binding import Binding, Key
from moorage.api.resources import plus
from moorage.framework.sharing import Amounts, Queue


class Sizes:
    def __init__(self, charges: Charges, base: "Sizes | None" = None) -> None:
        self._charges = charges
        self._before: dict[Key, Amounts] = dict(base._before) if base else {}
        """Of those that were placed before their queue had a limit, from their first edit until it is stored."""

    def edited(self, old: Binding, new: Binding) -> None:
        if _stored(new):
            self._before.pop(new.key, None)
        elif old.is_workload and old.pods(1) != new.pods(1):
            self._before.setdefault(new.key, self._charges.size(old))

    def forget(self, key: Key) -> None:
        self._before.pop(key, None)

    def admitted(self, binding: Binding) -> Amounts:
        """Empty if it is not known."""
        return _stored(binding) or self._before.get(binding.key, {})

    def growth(self, binding: Binding, queue: Queue) -> Amounts:
        """Of one replica or a set, in what is limited. A flavor that has been named since is no growth."""
        if not (admitted := self.admitted(binding)):
            return {}
        size, limited = self._charges.size(binding), {name for each in queue.path for name in each.limit}
        before = {each.name: size.get(each.name, 0) for each in queue.flavors} | dict(admitted)
        return {name: more for name, more in plus(size, before, -1).items() if more > 0 and name in limited}


def _stored(binding: Binding) -> Amounts:
    return record.size if (record := sharing.admission(binding)) else {}
