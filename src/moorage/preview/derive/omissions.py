"""Says what a change asks for that a plan cannot count, so that it never passes for "unchanged"."""

import collections

from moorage.api.counting import pods
from moorage.api.counting.reading import Reading
from moorage.preview.input.inventory import Inventory
from moorage.preview.input.manifests import Findings, Identity, Manifest, some

_KINDS_BY_EFFECT = {
    "it makes manifests that are not in the input": """
        argoproj.io/Application argoproj.io/ApplicationSet helm.toolkit.fluxcd.io/HelmRelease
        kustomize.toolkit.fluxcd.io/Kustomization helm.cattle.io/HelmChart""",
    "it changes a replica count at set times": "autoscaling.karmada.io/CronFederatedHPA",
    "it taints clusters": "policy.karmada.io/ClusterTaintPolicy",
    "it puts objects into a cluster with no decision": "work.karmada.io/Work",
    "it changes what pods request": "autoscaling.k8s.io/VerticalPodAutoscaler /LimitRange node.k8s.io/RuntimeClass",
    "it may change pods as they are created": """
        admissionregistration.k8s.io/MutatingWebhookConfiguration admissionregistration.k8s.io/MutatingAdmissionPolicy
        kyverno.io/ClusterPolicy kyverno.io/Policy""",
}
_EFFECTS = {tuple(kind.split("/")): effect for effect, kinds in _KINDS_BY_EFFECT.items() for kind in kinds.split()}


class Omissions:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._by_reason: dict[str, list[Manifest]] = collections.defaultdict(list)
        self.bindings: set[Identity] = set()
        """Those whose change is not counted, or not all of it."""

    def of_kind(self, binding: Identity, source: Manifest, reason: str) -> None:
        if reason:
            self._by_reason[reason].append(source)
            self.bindings.add(binding)

    def of_workload(self, binding: Identity, template: Manifest, reading: Reading, *, is_resized: bool) -> None:
        for path, message in reading.omissions:
            self._findings.notices.append(template.unknown(message, path))
            self.bindings.add(binding)
        for where, what in pods.node_rules(template.body):
            message = f"{what} is not counted, so a cluster may get more replicas than it has nodes"
            # It changes no result unless there are pods to place.
            self._findings.notices.append((template.unknown if is_resized else template.finding)(message, where))

    def of_controls(self, inventory: Inventory) -> None:
        """The objects that act on placement, or on other objects' pods, in ways that a plan does not follow."""
        for manifest in (*(each for each in inventory.templates if each.may_change), *inventory.deleted):
            if effect := _EFFECTS.get(manifest.identity[:2]):
                self._findings.notices.append(manifest.unknown(f"{effect}, which is not counted"))

    def close(self) -> None:
        """One notice for each kind."""
        for reason, (first, *others) in self._by_reason.items():
            names = some([str(each.identity) for each in others], 3)
            self._findings.notices.append(first.unknown(reason + (f" (the same goes for {names})" if others else "")))
