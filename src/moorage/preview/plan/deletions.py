"""What goes when objects are deleted: their bindings, and with a Namespace or a CRD all that it holds."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from moorage.api import natures
from moorage.api.binding import Binding, Key
from moorage.api.losses import Loss
from moorage.api.metadata import Kind
from moorage.api.natures import Nature
from moorage.preview.input.manifests import Identity, Manifest
from moorage.preview.plan.identities import workload_identity
from moorage.safety.check import Cause, Check
from moorage.schema.trees import mapping_at


class Deletion(NamedTuple):
    identity: Identity
    binding: Binding | None = None
    """As it runs. None if the input has none for the object."""
    loses: str = ""
    remark: str = ""

    @property
    def freed(self) -> Mapping[str, int]:
        """The targets that it leaves."""
        return self.binding.targets if self.binding and not self.binding.preserves_resources else {}


def find(deleted: Sequence[Manifest], bindings: Iterable[Binding]) -> dict[Identity | Key, Deletion]:
    """By binding, or else by object."""
    named = {each.identity: each for each in deleted}
    namespaces = {each.name for each in named if each[:2] == ("", "Namespace")}
    specs = (mapping_at(each.body, "spec") for each in deleted if each.identity.kind == "CustomResourceDefinition")
    of_kinds = {(str(each.get("group")), str(mapping_at(each, "names").get("kind"))) for each in specs}
    found: dict[Identity | Key, Deletion] = {}
    for binding in bindings if deleted else ():
        identity = workload_identity(binding)
        if named.pop(identity, None) or identity.namespace in namespaces or identity[:2] in of_kinds:
            found[binding.key] = Deletion(identity, binding)
    return found | {identity: _without_a_binding(each) for identity, each in named.items()}


def judged(deletion: Deletion, check: Check) -> Deletion:
    if (binding := deletion.binding) is None:
        return deletion
    if binding.preserves_resources:
        return deletion._replace(remark="its copies run on, under preserveResourcesOnDeletion")
    found = [each for each in check.threats(binding, {}, Cause(is_edit=True)) if each.loss is not Loss.AVAILABILITY]
    return deletion._replace(loses="; ".join(map(str, found)))


def _without_a_binding(manifest: Manifest) -> Deletion:
    if manifest.identity.kind.endswith("PropagationPolicy"):
        return Deletion(manifest.identity, remark="what only it selects stays where it runs")
    nature = natures.of(Kind(manifest.body["apiVersion"], manifest.body["kind"]))
    loses = {Nature.VOLUME: "volumes", Nature.CONTAINER: "contents (all that it holds)"}.get(nature, "")
    return Deletion(manifest.identity, loses=loses)
