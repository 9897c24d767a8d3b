"""Events about a binding. Each is recorded on the binding and on its workload."""

from typing import Protocol

from moorage.api.binding import API_VERSION, Binding
from moorage.kube.event_series import Reference


class Recorder(Protocol):
    def normal(self, about: Reference, reason: str, message: str) -> None: ...

    def warning(self, about: Reference, reason: str, message: str) -> None: ...


def tell(
    recorder: Recorder, binding: Binding, reason: str, message: str, *, warning: bool, on_workload: bool = True
) -> None:
    record, workload = recorder.warning if warning else recorder.normal, binding.resource
    record(Reference(API_VERSION, binding.key.kind, binding.name, binding.namespace, binding.uid), reason, message)
    if on_workload and workload.name:
        about = Reference(workload.api_version, workload.kind, workload.name, workload.namespace, workload.uid)
        record(about, reason, message)
