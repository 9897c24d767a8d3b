"""From a binding to the object of the input that it stands for."""

from moorage.api.binding import Binding
from moorage.preview.input import kinds
from moorage.preview.input.manifests import Identity


def workload_identity(binding: Binding) -> Identity:
    resource = binding.resource
    return Identity(kinds.group_of(resource.api_version), resource.kind, resource.namespace, resource.name)
