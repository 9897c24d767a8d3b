"""The feature gates without which Karmada's controller manager leaves out of bindings what Moorage is to decide by.

The webhook needs none of them: with MultiplePodTemplatesScheduling it only checks the components' names.
"""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from moorage.api.versions import Version
from moorage.config import gates
from moorage.doctor.findings import Findings
from moorage.doctor.installation import Installation

_PRIORITIES, _QUOTAS = "PriorityBasedScheduling", "ResourceQuotaEstimate"
_WITHOUT = {
    _PRIORITIES: "no binding gets a priority",
    "MultiplePodTemplatesScheduling": "no binding lists its several pod templates",
    "WorkloadAffinity": "no binding gets its affinity groups",
    _QUOTAS: "no binding tells the estimators the namespace and priority class by which quotas apply",
}
_USE_PRIORITIES = ("Preemption", "TenantQueues")


class Asked(NamedTuple):
    """By values that will be laid over the doctor's."""

    scheduler_gates: Mapping[str, bool]
    estimator_gates: Mapping[str, bool]
    plugins: Set[str]


def check(karmada: Installation, version: Version, asked: Asked, findings: Findings) -> None:
    """`version` is the controller manager's."""
    needed, manager = dict(_needed(karmada, version, asked)), karmada.controller_manager
    named = _named_gates(manager.arguments) if manager else None
    if manager is None or named is None:
        if needed:
            why = (
                f"The --feature-gates of {manager.name} cannot be read"
                if manager
                else "No controller manager was found"
            )
            findings.warnings.append(f"{why}. See for yourself that it has {', '.join(needed)}.")
        return
    has = gates.enabled(named, version)
    for gate, user in needed.items():
        if version < (since := gates.KNOWN[gate].since):
            findings.warnings.append(f"{user} needs the gate {gate}, which Karmada has only from {since}.")
        elif gate not in has:
            findings.warnings.append(
                f"{manager.name} lacks the gate {gate}, which {user} needs: {_WITHOUT[gate]}. "
                f"Add {gate}=true to its --feature-gates."
            )


def _needed(karmada: Installation, version: Version, asked: Asked) -> Iterator[tuple[str, str]]:
    """Each gate, and what asks for it. One that is merely on by default is not asked for."""
    of_scheduler = dict(karmada.scheduler.flag("feature-gates", ())) | dict(asked.scheduler_gates)
    for gate in _WITHOUT:
        key, named = ("schedulerEstimator", asked.estimator_gates) if gate == _QUOTAS else ("scheduler", of_scheduler)
        if gate == _PRIORITIES and (users := [name for name in _USE_PRIORITIES if name in asked.plugins]):
            yield gate, users[0]
        elif named.get(gate) or gate in gates.enabled(named, version) - gates.enabled({}, version):
            yield gate, f"{key}.featureGates"


def _named_gates(arguments: Sequence[str]) -> dict[str, bool] | None:
    """None if a part is not `Name=bool`, as with a variable. A gate that Moorage does not know is no fault."""
    named = {}
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if flag := re.fullmatch(r"--feature[-_]gates(?:=(.*))?", word, re.DOTALL):
            for entry in filter(str.strip, (following if flag[1] is None else flag[1]).split(",")):
                if not (found := re.fullmatch(r"\s*(\w+)\s*=\s*(?:(1|t|true)|0|f|false)\s*", entry, re.IGNORECASE)):
                    return None
                named[found[1]] = bool(found[2])
    return named
