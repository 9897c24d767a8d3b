"""How many replicas a PodDisruptionBudget lets go. It holds in each member by itself, as it does for a node's drain."""

from moorage.api import reports, sharing
from moorage.api.binding import Binding
from moorage.api.facts import Budget


def spare(binding: Binding, cluster: str, budget: Budget) -> int:
    """In the units of `sharing.counts`. Those that are not ready go first, and those already lost count as down."""
    held = sharing.counts(binding, binding.targets).get(cluster, 0)
    pods = sum(each.replicas for each in binding.pods(held))
    expected = pods + (sharing.lacking(binding) if binding.is_counted else 0)
    member = reports.by_cluster(binding).get(cluster)
    is_told = member is not None and member.has_status and reports.has_ready_count(binding)
    ready = min(pods, member.ready_replicas or 0) if member and is_told else pods
    if budget.max_unavailable is not None:
        needed = expected - _scaled(budget.max_unavailable, expected, unreadable=0)
    else:
        needed = _scaled(budget.min_available or 0, expected, unreadable=expected)
    staying = min(ready, max(0, needed))
    return pods - staying if binding.is_counted else int(not staying)


def _scaled(value: int | str, total: int, *, unreadable: int) -> int:
    """Kubernetes rounds both kinds of percentage up."""
    if isinstance(value, int):
        return value
    digits = value.removesuffix("%")
    return -(-total * int(digits) // 100) if value.endswith("%") and digits.isdecimal() else unreadable
