"""A new or edited WorkloadRebalancer asks for its workloads to be rescheduled."""

import dataclasses
import datetime
from collections.abc import Iterable

from moorage.api import wire
from moorage.api.merge import merge_patch
from moorage.preview.derive.policies import Candidate
from moorage.preview.input import kinds
from moorage.preview.input.inventory import Inventory
from moorage.preview.input.manifests import Finding, Findings, Identity, Manifest
from moorage.schema.decoding import fields
from moorage.schema.trees import mapping_at

_WORKLOAD = fields({"apiVersion": str, "kind": str, "namespace": str, "name": str}, ("apiVersion", "kind", "name"))
_REBALANCER = fields({"spec": fields({"workloads": [_WORKLOAD]}, ("workloads",), complete=False)}, complete=False)


class Rebalancers:
    def __init__(self, inventory: Inventory, findings: Findings) -> None:
        self._findings = findings
        self._named: dict[Identity, Finding] = {}
        """Each workload, with what to say if it has no binding."""
        for manifest in inventory.of_kind("apps.karmada.io", "WorkloadRebalancer"):
            if manifest.may_change and findings.accepts(manifest, _REBALANCER):
                done = mapping_at(manifest.edited_from, "spec").get("workloads") or ()
                for at, each in enumerate(mapping_at(manifest.body, "spec").get("workloads") or ()):
                    group, namespace = kinds.group_of(each["apiVersion"]), each.get("namespace") or ""
                    workload = Identity(group, each["kind"], namespace, each["name"])
                    if each not in done:
                        message = f"{workload} has no binding in the input, so its move is not shown"
                        self._named[workload] = manifest.unknown(message, ("spec", "workloads", at))

    def applied(self, bindings: Iterable[Manifest]) -> list[Manifest]:
        found = [self._rescheduled(each) for each in bindings] if self._named else list(bindings)
        self._findings.notices += self._named.values()
        return found

    def _rescheduled(self, binding: Manifest) -> Manifest:
        of = Candidate.of_binding(binding)
        if self._named.pop(Identity(kinds.group_of(of.api_version), of.kind, of.namespace, of.name), None) is None:
            return binding
        # It counts only if it comes after the last decision.
        last = wire.epoch(str(mapping_at(binding.body, "status").get("lastScheduledTime"))) or 0
        asked = wire.timestamp(datetime.datetime.fromtimestamp(last + 1, datetime.UTC))
        return dataclasses.replace(binding, body=merge_patch(binding.body, {"spec": {"rescheduleTriggeredAt": asked}}))
