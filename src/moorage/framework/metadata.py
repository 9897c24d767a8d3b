"""What is known of workloads' and namespaces' labels. What is not known ends a decision, and never reads as empty."""

from collections.abc import Iterable

from moorage.api.binding import Binding
from moorage.api.metadata import NAMESPACE, Kind, Metadata, Observed, Reference
from moorage.framework.outcomes import PluginFault


class MetadataStore:
    def __init__(self, kinds: Iterable[Kind] = ()) -> None:
        self.kinds = {Reference.of(each): each for each in kinds}
        self.objects: dict[Reference, Observed] = {}
        self.why_absent = "it has not been seen yet, or the scheduler may not read it"

    def of_workload(self, binding: Binding) -> Metadata:
        resource = binding.resource
        found = self._get(Kind(resource.api_version, resource.kind), resource.namespace, resource.name)
        is_another = found.uid and resource.uid and found.uid != resource.uid
        if is_another or 0 < found.version < binding.workload_version:
            raise _unknown(resource.kind, resource.name, "the binding is of another copy than the one that was seen")
        return found.metadata

    def of_namespace(self, binding: Binding) -> Metadata:
        return self._get(NAMESPACE, "", binding.namespace).metadata if binding.namespace else Metadata()

    def _get(self, kind: Kind, namespace: str, name: str) -> Observed:
        if Reference.of(kind) not in self.kinds:
            entry = f"{{apiVersion: {kind.api_version}, kind: {kind.kind}}}"
            raise _unknown(kind.kind, name, f"add {entry} to metadataOf in the scheduler's configuration")
        if (found := self.objects.get(Reference.of(kind, namespace, name))) is None:
            raise _unknown(kind.kind, name, self.why_absent)
        return found


def workload_of(binding: Binding) -> Reference:
    return Reference.of(binding.resource, binding.resource.namespace, binding.resource.name)


def _unknown(kind: str, name: str, why: str) -> PluginFault:
    return PluginFault(f"a plugin needs the labels of the {kind} {name}, which are unknown: {why}")
