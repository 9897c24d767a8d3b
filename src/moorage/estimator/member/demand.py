"""How much of a node a pod takes, by kube-scheduler's rules."""

import functools
from collections.abc import Callable, Mapping

from moorage.api.resources import is_node_resource
from moorage.estimator.member.objects import Container, ContainerStatus, Pod, Resources
from moorage.schema.quantity import Quantity, amount

# Resource names with their amounts (see `quantity.amount`), sorted, all above zero.
Demand = tuple[tuple[str, int], ...]

# Every pod takes one of a node's `pods`. Counting that as a resource leaves a single kind of arithmetic.
SLOTS = "pods"
# The largest answer that the wire can carry, which Karmada reads as "no limit".
UNLIMITED = 2**31 - 1


@functools.lru_cache(maxsize=8192)
def nanos_of(text: str) -> int:
    return Quantity(text).nanos


def demand_of(requests: Mapping[str, int]) -> Demand:
    """The demand of a pod that requests these nano-units in all. Equal demands are one object."""
    return _shared_demand(tuple(requests.items()))


def pod_demand(pod: Pod) -> Demand:
    spec, status = pod.spec, pod.status
    reports = {report.name: report for report in status.container_statuses + status.init_container_statuses}
    resize_refused = any(c.type == "PodResizePending" and c.reason == "Infeasible" for c in status.conditions)

    def held_by(container: Container) -> dict[str, int]:
        return _held(container, reports.get(container.name), resize_refused)

    total: dict[str, int] = {}
    start_up_peak: dict[str, int] = {}
    for container in spec.init_containers:
        if container.restart_policy == "Always":  # a sidecar: it stays, beside all that start after it
            _merge(total, held_by(container), int.__add__)
        else:
            alongside_sidecars = _parse(container.resources.requests)
            _merge(alongside_sidecars, total, int.__add__)
            _merge(start_up_peak, alongside_sidecars, max)
    for container in spec.containers:
        _merge(total, held_by(container), int.__add__)
    _merge(total, start_up_peak, max)

    for resource, asked in _parse(spec.resources.requests).items():
        if resource in ("cpu", "memory") or resource.startswith("hugepages-"):
            running_with = nanos_of(status.resources.requests.get(resource, "0"))
            total[resource] = running_with if resize_refused and running_with else max(asked, running_with)
    _merge(total, _parse(spec.overhead), int.__add__)
    return demand_of(total)


def _held(container: Container, report: ContainerStatus | None, resize_refused: bool) -> dict[str, int]:
    """During an in-place resize a container holds the larger of its old and its new size."""
    asked = container.resources.requests
    if report is None or report.resources is None:
        return _parse(asked)
    held = {} if resize_refused else _parse(asked)
    _merge(held, _parse(report.resources.requests), max)
    _merge(held, _parse(report.allocated_resources), max)
    return held


def _parse(resources: Resources) -> dict[str, int]:
    return {resource: nanos_of(text) for resource, text in resources.items()}


def _merge(total: dict[str, int], more: dict[str, int], combine: Callable[[int, int], int]) -> None:
    for resource, value in more.items():
        total[resource] = combine(total.get(resource, 0), value)


@functools.lru_cache(maxsize=8192)
def _shared_demand(requests: tuple[tuple[str, int], ...]) -> Demand:
    counted = [(name, amount(name, nanos)) for name, nanos in requests if nanos > 0 and is_node_resource(name)]
    return tuple(sorted([*counted, (SLOTS, 1)]))
