"""Finds the binding that a person means."""

from moorage.api.binding import Binding, Key
from moorage.preview.input import kinds
from moorage.preview.input.manifests import BadInput, Identity, some
from moorage.preview.plan.identities import workload_identity
from moorage.preview.plan.state import State
from moorage.schema import spelling


def find(text: str, state: State, namespace: str) -> Key:
    """`text` is `[NAMESPACE/][KIND/]NAME`, of a binding or its workload. With no namespace, all are searched."""
    bindings = [entry.binding for entry in state.entries.values()]
    for identity_of in (_own_identity, workload_identity):
        found = [each.key for each in bindings if _is_named(identity_of(each), text, namespace)]
        if len(found) == 1:
            return found[0]
        if found:
            raise BadInput(f"{text} could be {some([str(key) for key in found])}; name one of them")
    for identity, reason in state.unbound.items():
        if _is_named(identity, text, namespace):
            raise BadInput(f"{identity} has no binding: {reason}")
    elsewhere = [str(each.key) for each in bindings if _is_named(workload_identity(each), text, "")]
    by_name = {each.resource.name: str(each.key) for each in bindings} | {each.name: str(each.key) for each in bindings}
    near = by_name.get(spelling.nearest(text.rpartition("/")[2], by_name, 0.8) or "")
    advice = f"; did you mean {elsewhere[0] if elsewhere else near}?" if elsewhere or near else ""
    raise BadInput(f"there is no binding or workload {text}{f' in namespace {namespace}' if namespace else ''}{advice}")


def _own_identity(binding: Binding) -> Identity:
    return Identity(kinds.WORK_GROUP, binding.key.kind, binding.namespace, binding.name)


def _is_named(identity: Identity, text: str, namespace: str) -> bool:
    *qualifiers, name = text.split("/")
    if name != identity.name:
        return False
    in_scope = not namespace or identity.namespace in ("", namespace)
    match qualifiers:
        case []:
            return in_scope
        case [word]:
            return word == identity.namespace or (
                in_scope and kinds.is_spelling_of(word, identity.kind, identity.group)
            )
        case [its_namespace, word]:
            return its_namespace == identity.namespace and kinds.is_spelling_of(word, identity.kind, identity.group)
    return False
