"""FederatedResourceQuotas, enforced on each write to a binding as Karmada's webhook enforces them."""

import collections
import copy
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from moorage.api.binding import Binding
from moorage.api.counting.reading import AMOUNTS
from moorage.api.resources import demand, plus
from moorage.preview.input import kinds
from moorage.preview.input.inventory import Inventory
from moorage.preview.input.manifests import Findings, Identity
from moorage.schema import quantity
from moorage.schema.decoding import fields
from moorage.schema.trees import Object, mapping_at

GATE = "FederatedQuotaEnforcement"
_PARTS = {"spec": fields({"overall": AMOUNTS, "staticAssignments": list})}
_QUOTA = fields(_PARTS | {"status": fields({"overallUsed": AMOUNTS}, complete=False)}, complete=False)


class Quota(NamedTuple):
    identity: Identity
    limits: Mapping[str, int]
    used: Mapping[str, int]
    """What its status reports, which is nothing for a new quota."""


def read(inventory: Inventory, gates: frozenset[str], findings: Findings) -> list[Quota]:
    found = []
    for manifest in inventory.of_kind(kinds.POLICY_GROUP, kinds.QUOTA):
        if not findings.accepts(manifest, _QUOTA):
            continue
        if GATE in gates:
            limits, used = (
                mapping_at(manifest.body, "spec", "overall"),
                mapping_at(manifest.body, "status", "overallUsed"),
            )
            found.append(Quota(manifest.identity, _amounts(limits), _amounts(used)))
        elif manifest.may_change:
            findings.notices.append(manifest.finding(f"not checked, since the gate {GATE} is off"))
    return found


class Quotas:
    def __init__(self, quotas: Iterable[Quota], running: Iterable[Binding]) -> None:
        self._by_namespace: dict[str, list[Quota]] = collections.defaultdict(list)
        for quota in quotas:
            self._by_namespace[quota.identity.namespace].append(quota)
        self._charged = {each.key: _use(each, each.targets) for each in running if self.limits(each)}
        totals: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        for key, use in self._charged.items():
            totals[key.namespace].update(use)
        self._used = {
            quota.identity: {**totals[namespace], **quota.used}
            for namespace, its_quotas in self._by_namespace.items()
            for quota in its_quotas
        }
        self.releases = 0
        """How often something was given back."""

    def copy(self) -> "Quotas":
        other = copy.copy(self)
        other._charged, other._used = dict(self._charged), dict(self._used)
        return other

    def limits(self, binding: Binding) -> bool:
        return binding.namespace in self._by_namespace

    def refusal(self, binding: Binding, targets: Mapping[str, int]) -> str:
        """The webhook's message, if it would refuse. Over its limit, a quota refuses even a smaller use."""
        change = self._change(binding, targets)
        for identity, limits, _ in self._by_namespace.get(binding.namespace, ()):
            after = plus(self._used[identity], change) if change.keys() & limits.keys() else {}
            if name := next((name for name, limit in limits.items() if after.get(name, 0) > limit), None):
                total, limit = (quantity.canonical(name, each[name]) for each in (after, limits))
                which = f"{identity.kind}({identity.namespace}/{identity.name})"
                return f"{which} exceeded for resource {name}: requested sum {total}, limit {limit}."
        return ""

    def charge(self, binding: Binding, targets: Mapping[str, int]) -> str:
        """Count the binding with these targets, unless that is refused. Returns the refusal."""
        if refusal := self.refusal(binding, targets):
            return refusal
        self._apply(binding, targets)
        return ""

    def release(self, binding: Binding) -> None:
        self._apply(binding, {})

    def _apply(self, binding: Binding, targets: Mapping[str, int]) -> None:
        change = self._change(binding, targets)
        for quota in self._by_namespace.get(binding.namespace, ()):
            self._used[quota.identity] = plus(self._used[quota.identity], change)
        self._charged[binding.key] = _use(binding, targets)
        self.releases += any(amount < 0 for amount in change.values())

    def _change(self, binding: Binding, targets: Mapping[str, int]) -> dict[str, int]:
        return plus(_use(binding, targets), self._charged.get(binding.key, {}), -1)


def _use(binding: Binding, targets: Mapping[str, int]) -> dict[str, int]:
    binding = binding.as_stated()
    pods = binding.components * len(targets) or binding.pods(sum(targets.values()))
    return {name: amount for name, amount in demand(pods if targets else ()).items() if name != "pods"}


def _amounts(written: Object) -> dict[str, int]:
    stated = {name: quantity.Quantity(each) for name, each in written.items() if each is not None}
    return {name: quantity.amount(name, each.nanos) for name, each in stated.items()}
