"""A limit also holds when a pod template asks for more.

Karmada sends the new template to the members without asking the scheduler. So the replicas that no longer fit under the
limit are taken back, and wait like any others. A lowered limit takes nothing: only what has grown counts.
"""

import math
from collections.abc import Mapping

from msgspec.structs import replace

from moorage import placing
from moorage.admission.admission import Admission
from moorage.api import applied, move, sharing
from moorage.api.binding import Binding
from moorage.decision.decide import Decision, MoveWrite
from moorage.framework.failures import Failure
from moorage.framework.outcomes import Unschedulable
from moorage.framework.sharing import Amounts
from moorage.safety import threats
from moorage.safety.check import Cause, Check

_AS_A_SCALE_DOWN = Cause(is_edit=True, is_surged=False)


def excess(admission: Admission, binding: Binding) -> Amounts:
    """How much of its queue's use beyond a limit is due to an edit of its pods that has yet to be admitted."""
    queues, held = admission.queues(binding.scheduler_name), admission.usage.get(binding.key)
    queue = queues.of(binding.namespace)
    is_edited = binding.observed_generation != binding.generation or not binding.observed_generation
    # What Karmada does not count may be read only after the binding's edit has been answered.
    is_edited |= not binding.as_stated().is_workload
    if not (held and queue.is_limited and is_edited):
        return {}
    replicas, found = sharing.count(binding, binding.targets), dict[str, int]()
    for name, more in admission.sizes.growth(binding, queue).items():
        over = (queues.use(each).get(name, 0) - each.limit[name] for each in queue.path if name in each.limit)
        if (amount := min(max(over, default=0), more * replicas, held.total.get(name, 0))) > 0:
            found[name] = amount
    return found


def size(admission: Admission, binding: Binding, targets: Mapping[str, int]) -> Amounts:
    """What to store as admitted with these targets. Growth is not, for as long as some of it is over the limit."""
    if not admission.queue_of(binding.scheduler_name, binding.namespace).is_limited:
        return {}
    now, fewer = (
        admission.charges.size(binding),
        sharing.count(binding, binding.targets) - sharing.count(binding, targets),
    )
    is_over = any(amount > now.get(name, 0) * fewer for name, amount in excess(admission, binding).items())
    return admission.sizes.admitted(binding) if is_over or admission.uncounted(binding) else now


def note(admission: Admission, binding: Binding) -> str | None:
    """What its annotation `moorage/admission` should be, after an edit that needs no decision."""
    stored = binding.annotations.get(sharing.ADMISSION)
    if not (admission.usage.get(binding.key) and admission.sizes.admitted(binding)):
        return stored
    record = sharing.admission(binding) or sharing.Admission(
        api_version="moorage/v1alpha1", replicas=sharing.admitted(binding)
    )
    now = dict(size(admission, binding, binding.targets))
    if record.size == now:
        return stored
    if admission.sizes.growth(binding, admission.queue_of(binding.scheduler_name, binding.namespace)):
        # The replicas that a failure took were smaller, so larger ones have no right to their place.
        record = replace(record, replicas=sharing.count(binding, binding.targets))
    return replace(record, size=now).encode()


def decide(admission: Admission, check: Check, binding: Binding) -> Decision:
    """It fails either way. It has no targets if nothing can be taken without a loss."""
    over = excess(admission, binding)
    targets = _within_the_limit(admission, check, binding, over)
    words = f"Its pods now ask for {placing.amounts(over)} more than its queue's limit allows."
    if not binding.is_counted and 0 < max(binding.targets.values(), default=0) < binding.replicas:
        # It is placed whole, but Karmada adds no pods until its targets say so.
        return Decision(binding, (), None, Failure(Unschedulable.reason, words))
    held = threats.why_held(check.threats(binding, targets, _AS_A_SCALE_DOWN))
    if held or targets == binding.targets:
        why = held or "Taking replicas away would lose volumes, or break a disruption budget."
        return Decision(binding, (), None, Failure(Unschedulable.reason, f"{words} {why}"))
    # As after an eviction, it is decided anew.
    ended = dict.fromkeys((move.MOVE, move.REQUEST, applied.ANNOTATION) if move.needs_attention(binding) else ())
    failure = Failure(Unschedulable.reason, f"{words} It keeps what fits.")
    return Decision(binding, (), targets, failure, move=MoveWrite(ended, applies_placement=False))


def _within_the_limit(admission: Admission, check: Check, binding: Binding, over: Amounts) -> Mapping[str, int]:
    """The largest targets give first."""
    held, targets, left = admission.usage.get(binding.key), dict(binding.targets), dict(over)
    assert held
    is_suspended = check.workloads.of(binding).facts.is_suspended
    spare = sharing.counts(binding, targets) if is_suspended else check.spare(binding)
    for part in sorted(held.parts.values(), key=lambda each: -each.replicas):
        each = {name: part.total[name] / part.replicas for name in over if name in part.total}
        wanted = max((math.ceil(left[name] / amount) for name, amount in each.items()), default=0)
        taken = min(wanted if part.is_divisible or wanted <= 0 else part.replicas, spare.get(part.cluster, 0))
        if taken > 0 and part.is_job:
            return {}
        if taken == part.replicas:
            del targets[part.cluster]
        elif taken > 0 and part.is_divisible:
            targets[part.cluster] -= taken
        else:
            continue
        left |= {name: left[name] - math.floor(amount * taken) for name, amount in each.items()}
    return targets
