"""Picks the interpreter for a kind as Karmada does: the user's script, a webhook, a third party's, then its own."""

from collections.abc import Callable, Iterator

from moorage.api import natures, versions
from moorage.api.counting import counter, native, pods, third_party
from moorage.api.counting.reading import Field, Reading, Unreadable
from moorage.api.merge import merge_patch
from moorage.api.metadata import Kind
from moorage.api.natures import Nature
from moorage.preview.input import kinds
from moorage.preview.input.inventory import Inventory
from moorage.preview.input.manifests import Findings, Identity, Manifest
from moorage.preview.interpret import customizations
from moorage.preview.interpret.customizations import COMPONENTS, REPLICAS
from moorage.schema.faults import Fault
from moorage.schema.trees import Object, mapping_at

COMPONENTS_GATE = "MultiplePodTemplatesScheduling"
_RULES = {REPLICAS: {**native.REPLICAS, **third_party.REPLICAS}, COMPONENTS: third_party.COMPONENTS}
_KINDS_WITH_PODS = (
    "CronJob",
    "DaemonSet",
    "Deployment",
    "Job",
    "Pod",
    "ReplicaSet",
    "ReplicationController",
    "StatefulSet",
)
_COUNT_FIELDS = dict.fromkeys(("Job", "BroadcastJob", "Workflow"), "parallelism") | dict.fromkeys(
    ("Deployment", "ReplicaSet", "StatefulSet", "CloneSet", "UnitedDeployment"), "replicas"
)
_CUSTOM_KINDS_WITH_DEPENDENCIES = {
    "apps.kruise.io": ("AdvancedCronJob", "BroadcastJob", "CloneSet", "DaemonSet", "StatefulSet", "UnitedDeployment"),
    "kubeflow.org": ("PyTorchJob", "TFJob"),
    "ray.io": ("RayJob", "RayService"),
}


class Interpreters:
    """Methods that take an object raise Unreadable."""

    def __init__(
        self, inventory: Inventory, gates: frozenset[str], karmada: versions.Version, findings: Findings
    ) -> None:
        self._for_quota, self._karmada = "ResourceQuotaEstimate" in gates, karmada
        self._operations = (COMPONENTS, REPLICAS) if COMPONENTS_GATE in gates else (REPLICAS,)
        self._custom = customizations.Customizations(inventory, findings, for_quota=self._for_quota)

    def read(self, body: Object) -> Reading | None:
        """What Karmada puts in the binding. None if it has no interpreter for the kind, or one that we cannot ask."""
        for operation in self._operations:
            if rule := self._rule(body, operation):
                return self._as_admitted(rule(), body)
            if self._custom.webhook(body, operation):
                return None
        return None

    def why_uncounted(self, body: Object) -> str:
        """For a kind that `read` gives nothing for. Empty if it runs no pods."""
        kind = f"{body['apiVersion']} {body['kind']}"
        for operation in self._operations:
            if webhook := self._custom.webhook(body, operation):
                return f"{kind} is counted by {webhook}, which a plan does not call"
        typed = Kind(body["apiVersion"], body["kind"])
        if natures.of(typed) is Nature.PLAIN or (counter.knows(typed) and "metadata" in body):
            return ""
        if counter.knows(typed):
            return f"{kind} is counted from the workload; add that to the input"
        if kinds.is_custom(kinds.group_of(body["apiVersion"])):
            advice = "; if Karmada has a ResourceInterpreterCustomization for it, add that to the input"
        elif body["kind"] in _KINDS_WITH_PODS:
            advice = ""
        else:
            return ""
        return f"{kind} has no known replica count, so neither its size nor an edit to it is counted{advice}"

    def counts(self, body: Object) -> bool:
        return any(self._rule(body, operation) for operation in self._operations)

    def may_run_pods(self, body: Object) -> bool:
        typed = Kind(body["apiVersion"], body["kind"])
        if natures.of(typed) is Nature.PLAIN:
            return False
        is_counted = (
            natures.of(typed).runs_pods
            or counter.knows(typed)
            or any(self._rule(body, operation) for operation in _RULES)
        )
        return (
            is_counted
            or bool(pods.specs_within(body))
            or bool(mapping_at(body, "spec").keys() & {"replicas", "template", "jobTemplate"})
        )

    def with_replicas(self, body: Object, replicas: int) -> Object:
        """As Karmada hands it to a cluster. Unchanged if we do not know where the kind keeps its count."""
        if script := self._custom.script(body, customizations.REVISION):
            return self._custom.revise(script, body, replicas)
        field = _COUNT_FIELDS.get(body["kind"]) if (body["apiVersion"], body["kind"]) in _RULES[REPLICAS] else None
        revised: Object = merge_patch(body, {"spec": {field: replicas}}) if field else body
        return revised

    def dependencies(self, template: Manifest) -> set[Identity] | None:
        """What `propagateDeps` takes along. None if we cannot tell."""
        body, (group, kind, namespace, _) = template.body, template.identity
        if script := self._custom.script(body, customizations.DEPENDENCIES):
            return self._custom.dependencies(script, body)
        if kinds.is_custom(group) and kind not in _CUSTOM_KINDS_WITH_DEPENDENCIES.get(group, ()):
            return None
        named = {each for pod in pods.specs_within(body) for each in pods.references(pod)}
        named = (named | set(_certificates(body))) - set(_own_claims(body))
        return {Identity("", its_kind, namespace, name) for its_kind, name in named}

    def _rule(self, body: Object, operation: str) -> Callable[[], Reading] | None:
        if script := self._custom.script(body, operation):
            return lambda: self._custom.read(script, body)
        rule = _RULES[operation].get((body["apiVersion"], body["kind"]))
        is_too_new = body["kind"] == "ReplicaSet" and self._karmada < versions.REPLICA_SET_COUNTS
        if not rule or is_too_new or self._custom.webhook(body, operation):
            return None
        return lambda: rule(Field(body), pods.Way(self._for_quota))

    def _as_admitted(self, reading: Reading, body: Object) -> Reading:
        names = [each["name"] for each in reading.components]
        if "" in names or len(set(names)) < len(names):
            raise Unreadable(Fault((), f"Karmada needs a different name for each component, not {names!a:.200}"))
        if self._for_quota and reading.requirements is not None and (namespace := body["metadata"].get("namespace")):
            return reading._replace(requirements=reading.requirements | {"namespace": namespace})
        return reading


def _certificates(body: Object) -> Iterator[tuple[str, str]]:
    for each in Field(body)["spec"]["tls"] if body["kind"] == "Ingress" else ():
        if name := each["secretName"].text():
            yield "Secret", name


def _own_claims(body: Object) -> Iterator[tuple[str, str]]:
    """Each cluster makes a StatefulSet's claims itself."""
    for each in Field(body)["spec"]["volumeClaimTemplates"] if body["kind"] == "StatefulSet" else ():
        yield "PersistentVolumeClaim", each["metadata"]["name"].text()
