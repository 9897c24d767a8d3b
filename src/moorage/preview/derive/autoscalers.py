"""The fewest replicas that FederatedHPAs allow their workloads."""

from typing import NamedTuple

from moorage.preview.derive.policies import Candidate
from moorage.preview.input import kinds
from moorage.preview.input.inventory import Inventory
from moorage.preview.input.manifests import Findings, Identity, Manifest
from moorage.schema.decoding import fields

_TARGET = fields({"apiVersion": str, "kind": str, "name": str}, ("kind", "name"))
_SPEC = fields({"scaleTargetRef": _TARGET, "minReplicas": int}, ("scaleTargetRef",), complete=False)
_AUTOSCALER = fields({"spec": _SPEC}, ("spec",), complete=False)


class Minimum(NamedTuple):
    replicas: int
    autoscaler: Manifest


class Autoscalers:
    def __init__(self, inventory: Inventory, findings: Findings) -> None:
        self._minimums: dict[Identity, Minimum] = {}
        self._findings = findings
        for manifest in inventory.of_kind(kinds.AUTOSCALING_GROUP, kinds.AUTOSCALER):
            if findings.accepts(manifest, _AUTOSCALER):
                spec, namespace = manifest.body["spec"], manifest.identity.namespace
                target = spec["scaleTargetRef"]
                key = Identity(
                    kinds.group_of(target.get("apiVersion") or ""), target["kind"], namespace, target["name"]
                )
                found = Minimum(spec.get("minReplicas") or 1, manifest)
                self._minimums[key] = max(self._minimums.get(key, found), found, key=lambda each: each.replicas)

    def __bool__(self) -> bool:
        return bool(self._minimums)

    def raised(self, workload: Candidate, replicas: int, *, is_applied: bool) -> int:
        """The count once its autoscaler has acted. A stored one has done so, unless the workload is applied anew."""
        identity = Identity(kinds.group_of(workload.api_version), workload.kind, workload.namespace, workload.name)
        minimum = self._minimums.get(identity)
        # An autoscaler leaves a workload at zero alone.
        if not minimum or not 0 < replicas < minimum.replicas or not (is_applied or minimum.autoscaler.may_change):
            return replicas
        message = f"raises {identity} from {replicas} to {minimum.replicas} replicas"
        self._findings.notices.append(minimum.autoscaler.finding(message, ("spec", "minReplicas")))
        return minimum.replicas
