"""What a workload really runs, as it is kept among its facts."""

from collections.abc import Sequence

import msgspec

from moorage.api import wire
from moorage.api.metadata import Kind
from moorage.api.resources import Component, ReplicaRequirements

RUNTIME = Kind("trainer.kubeflow.org/v1alpha1", "TrainingRuntime")
CLUSTER_RUNTIME = Kind("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime")
TEACH = "give Karmada a ResourceInterpreterCustomization that counts it"


class Base(wire.Wire, frozen=True):
    """The object from which a workload takes its pods: a Rollout's Deployment, or a TrainJob's runtime."""

    api_version: str
    kind: str
    name: str


class Count(wire.Wire, frozen=True, omit_defaults=True, kw_only=True):
    pods: tuple[Component, ...] = ()
    """Of one replica, if it has `replicas`, and otherwise of a whole copy."""
    replicas: int | None = None
    karmadas: dict[str, int] | None = None
    """What Karmada's own interpreter says that a replica requests, if it has one."""
    base: Base | None = None
    doubt: str = ""
    """Why it may run more than this, and what would mend that."""
    asks: tuple[str, ...] | None = None
    """The resources that the doubt is about. None stands for any."""

    def on(self, base: "Count") -> "Count":
        """With the pods of its base. Its own pod of the same name gives another count or other requests."""
        own = {each.name: each for each in self.pods}
        pods = [_over(own.pop(each.name), each) if each.name in own else each for each in base.pods]
        return msgspec.structs.replace(self, pods=(*pods, *alone(list(own.values()))), base=None, doubt=base.doubt)


def alone(pods: Sequence[Component]) -> tuple[Component, ...]:
    """Where no base says how many there are of each."""
    return tuple(msgspec.structs.replace(each, replicas=each.replicas or 1) for each in pods)


def _over(own: Component, base: Component) -> Component:
    needs, more = base.requirements or ReplicaRequirements(), own.requirements.requests if own.requirements else {}
    merged = ReplicaRequirements({**needs.requests, **more}, needs.node_claim)
    return Component(base.name, own.replicas or base.replicas, merged)
