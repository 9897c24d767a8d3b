"""How much of a stored claim is believed. Whoever may edit a binding can write one, and it keeps others from room."""

from collections.abc import Mapping

from msgspec.structs import replace

from moorage.api import sharing as records
from moorage.api.binding import Binding, Key
from moorage.api.resources import demand

# For clocks that differ between leaders.
_SLACK_SECONDS = 300


def believed(binding: Binding, bindings: Mapping[Key, Binding], now: float) -> records.Claim | None:
    """No more room than the binding could use, and only the victims that say so themselves, at their real size.

    A claim that is left with no victims is decided anew in the binding's next pass.
    """
    if (record := records.claim(binding)) is None:
        return None
    counts, most = record.replicas.values(), binding.replicas if binding.is_counted else 1
    is_divided = binding.is_counted and not records.is_duplicated(binding)
    is_too_large = (sum(counts) if is_divided else max(counts, default=0)) > most
    if record.until and record.until.timestamp() > now + records.LONGEST_CLAIM_SECONDS + _SLACK_SECONDS:
        record = replace(record, victims=(), until=None, tried=())
    if record.since.timestamp() > now + _SLACK_SECONDS or record.since.timestamp() < 0:
        return None
    victims = []
    for each in () if is_too_large else record.victims:
        victim = bindings.get(Key(each.namespace, each.name))
        if victim and records.made_way_for(victim) == str(binding.key):
            whole = demand(victim.pods(max(1, victim.replicas)))
            victims.append(
                replace(each, amounts={name: min(n, whole.get(name, 0)) for name, n in each.amounts.items()})
            )
    until = record.until if victims or record.tried else None
    return replace(record, replicas={} if is_too_large else record.replicas, victims=tuple(victims), until=until)
