"""What is known of workloads, of namespaces, and of the objects that bear on a preemption.

What is not known never reads as empty: unknown labels end a decision, and unknown facts count as the dangerous answer.
"""

import collections
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from moorage.api import facts, natures, time_limits
from moorage.api.binding import Binding, Stated
from moorage.api.counting.count import CLUSTER_RUNTIME, Base, Count, alone
from moorage.api.devices import Devices, PodClaim
from moorage.api.facts import Budget, Facts, Observed
from moorage.api.metadata import NAMESPACE, Kind, Metadata, Reference
from moorage.api.resources import DEVICE_CLASS
from moorage.framework import claimed_devices, recounting
from moorage.framework.outcomes import PluginFault
from moorage.framework.recounting import Doubt

NOT_YET = "it has not been read yet"
_BUDGET, _PRIORITY_CLASS = Reference.of(facts.BUDGET)[:2], Reference.of(facts.PRIORITY_CLASS)[:2]
_CLAIMS = Reference.of(facts.CLAIM_TEMPLATE)[:2], Reference.of(facts.DEVICE_CLAIM)[:2]
_DEVICE_CLASS = Reference.of(facts.DEVICE_CLASS)[:2]


class Known(NamedTuple):
    facts: Facts = Facts()
    why_unknown: str = ""
    """Set if the workload exists, or may, and cannot be read as it is now. `facts` then says nothing."""
    is_absent: bool = False
    """There is no such workload to read, as in a plan of bindings alone. The binding is all there is to go by."""


class Completed(NamedTuple):
    binding: Binding
    of_pods: Doubt | None = None
    of_devices: str = ""
    """Why it may take devices that are not counted."""


class WorkloadStore:
    def __init__(self, metadata_of: Iterable[Kind] = ()) -> None:
        self.metadata_of = {Reference.of(each): each for each in metadata_of}
        """The kinds whose labels and annotations plugins may read."""
        self.objects: dict[Reference, Observed] = {}
        self.unread: dict[Reference, str] = {}
        """Why the objects of a kind are not known."""
        self.is_followed = False
        """Watches feed it, so that it can lag behind the bindings."""
        self.why_absent = "it has not been seen yet, or the scheduler may not read it"
        self._budgets: dict[str, dict[str, Budget]] = {}
        self._classes: dict[str, Facts] = {}
        self._completing: dict[Reference, Facts] = {}
        """The workloads whose facts add to their bindings."""
        self._claims_in = collections.Counter[str]()
        self.served_as: dict[str, str] = {}
        """The `extendedResourceName` of device classes, by their resource names."""

    def set(self, reference: Reference, new: Observed | None) -> None:
        if reference[:2] in _CLAIMS:
            self._claims_in[reference.namespace] += (new is not None) - (reference in self.objects)
        elif reference[:2] == _DEVICE_CLASS:
            self.served_as[DEVICE_CLASS + reference.name] = new.facts.served_as if new else ""
        elif new and (new.facts.claims or new.facts.count):
            self._completing[reference] = new.facts
        else:
            self._completing.pop(reference, None)
        if new is None:
            self.objects.pop(reference, None)
        else:
            self.objects[reference] = new
        if reference[:2] == _BUDGET:
            budgets = self._budgets.setdefault(reference.namespace, {})
            budgets.pop(reference.name, None)
            if new and new.facts.budget:
                budgets[reference.name] = new.facts.budget
        elif reference[:2] == _PRIORITY_CLASS:
            self._classes.pop(reference.name, None)
            if new:
                self._classes[reference.name] = new.facts

    def of(self, binding: Binding) -> Known:
        if not facts.are_read(binding.resource):
            return Known()
        if why := self.unread.get(Reference.of(binding.resource)):
            return Known(why_unknown=why)
        found = self.objects.get(workload_of(binding))
        # Karmada notes the workload's version in each binding that it makes.
        if self.is_followed and binding.workload_version and (found is None or _is_another(found, binding)):
            return Known(why_unknown=NOT_YET)
        return Known(found.facts) if found else Known(is_absent=True)

    def time_limit(self, binding: Binding) -> time_limits.TimeLimit:
        found = self.of(binding).facts
        return time_limits.of(
            found.deadline_seconds, found.time_limit or binding.annotations.get(time_limits.ANNOTATION, "")
        )

    def completed(self, binding: Binding, *, pods: bool = True, devices: bool = True) -> Completed:
        """With the pods and devices that Karmada leaves out, by the last that was seen of its workload."""
        stated = binding.as_stated()
        if not self._completing or not (found := self._completing.get(workload := workload_of(binding))):
            return Completed(stated)
        sized, doubt = recounting.apply(stated, count) if pods and (count := self.count(workload)) else (stated, None)
        if not (devices and found.claims):
            return Completed(sized, doubt)

        def find(claim: PodClaim) -> Devices | str:
            kind = facts.DEVICE_CLAIM if claim.is_shared else facts.CLAIM_TEMPLATE
            found = self.objects.get(Reference.of(kind, workload.namespace, claim.name))
            why = self.unread.get(Reference.of(kind))
            return (found and found.facts.devices) or (f"cannot be read: {why}" if why else "was not found")

        sized, of_devices = claimed_devices.add(sized, found.claims, find)
        return Completed(replace(sized, stated=Stated(stated.requirements, stated.components)), doubt, of_devices)

    def count(self, workload: Reference) -> Count | None:
        own = found.count if (found := self._completing.get(workload)) else None
        if not (own and own.base):
            return own
        base = self._completing.get(base_of(workload, own.base))
        return own.on(base.count) if base and base.count else replace(own, pods=alone(own.pods))

    def built_on(self, base: Reference) -> list[Reference]:
        """The workloads that take their pods from this object."""
        counts = ((each, found.count) for each, found in self._completing.items())
        return [each for each, count in counts if count and count.base and base_of(each, count.base) == base]

    def is_awaited(self, binding: Binding, *, pods: bool, devices: bool) -> bool:
        """Whether its workload is about to be read, and may well be larger than the binding says."""
        is_custom = binding.resource.api_version.rpartition("/")[0] not in natures.KUBERNETES_GROUPS
        may_add = (pods and is_custom) or (devices and bool(self._claims_in.get(binding.namespace)))
        return may_add and self.of(binding).why_unknown == NOT_YET

    def uncounted(self, binding: Binding) -> Doubt | None:
        """Why it may run pods that are not counted."""
        stated = binding.as_stated()
        if not stated.is_workload and facts.need_the_spec(binding.resource) and (why := self.of(binding).why_unknown):
            return None if binding.stated else Doubt(f"its workload cannot be read: {why}")
        return self.completed(stated, devices=False).of_pods

    def budgets(self, binding: Binding) -> dict[str, Budget] | None:
        """The PodDisruptionBudgets that select its pods, by name. None if they cannot be read."""
        if Reference.of(facts.BUDGET) in self.unread:
            return None
        budgets = self._budgets.get(binding.namespace, {})
        pods = list(self.of(binding).facts.pods()) if budgets else []
        return {name: each for name, each in budgets.items() if each.selector and any(map(each.selector.matches, pods))}

    def why_it_may_not_preempt(self, binding: Binding) -> str:
        known, kinds = self.of(binding), (facts.PRIORITY_CLASS, facts.POLICY, facts.CLUSTER_POLICY)
        if why := known.why_unknown or next(filter(None, (self.unread.get(Reference.of(each)) for each in kinds)), ""):
            return f"it is not known whether it may: {why}"
        if known.facts.is_suspended or (binding.dispatch_suspended and not binding.dispatch_suspended_on):
            return "it is suspended"
        never = [name for name in self._classes_of(binding, known.facts) if self._classes[name].never_preempts]
        return f"its PriorityClass {never[0]} says Never" if never else ""

    def of_workload(self, binding: Binding) -> Metadata:
        resource = binding.resource
        found = self._get(Kind(resource.api_version, resource.kind), resource.namespace, resource.name)
        if _is_another(found, binding):
            raise _unknown(resource.kind, resource.name, "the binding is of another copy than the one that was seen")
        return found.metadata

    def of_namespace(self, binding: Binding) -> Metadata:
        return self._get(NAMESPACE, "", binding.namespace).metadata if binding.namespace else Metadata()

    def _classes_of(self, binding: Binding, own: Facts) -> Iterator[str]:
        """Its pods' and its policy's. The binding has only the value, which several classes may share."""
        if own.priority_class in self._classes:
            yield own.priority_class
        policy = self.objects.get(policy_of(binding))
        if policy is None:
            yield from (name for name, each in self._classes.items() if 0 != each.priority == binding.priority)
        elif policy.facts.priority_class in self._classes:
            yield policy.facts.priority_class

    def _get(self, kind: Kind, namespace: str, name: str) -> Observed:
        if Reference.of(kind) not in self.metadata_of:
            entry = f"{{apiVersion: {kind.api_version}, kind: {kind.kind}}}"
            raise _unknown(kind.kind, name, f"add {entry} to metadataOf in the scheduler's configuration")
        if (found := self.objects.get(Reference.of(kind, namespace, name))) is None:
            raise _unknown(kind.kind, name, self.why_absent)
        return found


def workload_of(binding: Binding) -> Reference:
    return Reference.of(binding.resource, binding.resource.namespace, binding.resource.name)


def base_of(workload: Reference, base: Base) -> Reference:
    return Reference.of(base, "" if base.kind == CLUSTER_RUNTIME.kind else workload.namespace, base.name)


def policy_of(binding: Binding) -> Reference:
    if name := binding.annotations.get("propagationpolicy.karmada.io/name"):
        return Reference.of(facts.POLICY, binding.namespace, name)
    name = binding.annotations.get("clusterpropagationpolicy.karmada.io/name", "")
    return Reference.of(facts.CLUSTER_POLICY, "", name)


def _is_another(found: Observed, binding: Binding) -> bool:
    uid = binding.resource.uid
    return bool(found.uid and uid and found.uid != uid) or 0 < found.version < binding.workload_version


def _unknown(kind: str, name: str, why: str) -> PluginFault:
    return PluginFault(f"a plugin needs the labels of the {kind} {name}, which are unknown: {why}")
