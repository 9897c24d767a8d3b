"""Whether the Karmada API server keeps a namespace's editors from writing bindings."""

import msgspec

from moorage.api.wire import Wire
from moorage.kube import client as kube
from moorage.kube.errors import ApiError, KubeError

_NAME = "moorage-binding-guard"
_API_VERSION = "admissionregistration.k8s.io/v1"
_RISK = "a namespace's editors can write their bindings' targets and priority, and so get round queues and preemption"
_CURE = "Apply deploy/binding-guard.yaml to the Karmada API server, which must be Kubernetes 1.30 or later."


class _Spec(Wire, frozen=True):
    policy_name: str = ""
    validation_actions: tuple[str, ...] = ()


class _PolicyBinding(Wire, frozen=True):
    spec: _Spec


async def warnings(karmada: kube.Client | None) -> list[str]:
    """Empty if the guard is in force."""
    if karmada is None:
        return [f"The admission policy {_NAME} was not checked: give --karmada-context. Without the policy, {_RISK}."]
    try:
        await karmada.get(kube.path(_API_VERSION, "validatingadmissionpolicies", name=_NAME))
        reply = await karmada.get(kube.path(_API_VERSION, "validatingadmissionpolicybindings", name=_NAME))
        spec = msgspec.json.decode(reply, type=_PolicyBinding).spec
    except (KubeError, msgspec.DecodeError) as error:
        if isinstance(error, ApiError) and error.status == 404:
            return [f"The admission policy {_NAME} or its binding is missing, so {_RISK}. {_CURE}"]
        return [f"The admission policy {_NAME} was not checked: {error}"]
    if spec.policy_name != _NAME or "Deny" not in spec.validation_actions:
        return [f"The admission policy {_NAME} is not bound with the action Deny, so {_RISK}. {_CURE}"]
    return []
