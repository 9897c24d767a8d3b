import msgspec
import pytest

from moorage.estimator.member.demand import pod_demand
from moorage.estimator.member.objects import Pod
from tests.support.estimators import container

MAIN = {"containers": [container(cpu="1")]}
SIDECAR = container("sidecar", sidecar=True, cpu="500m")
INFEASIBLE = {"conditions": [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]}


def demand(spec, status=None):
    return dict(pod_demand(msgspec.convert({"metadata": {}, "spec": spec, "status": status or {}}, Pod)))


def running_with(cpu, name="main"):
    return [{"name": name, "resources": {"requests": {"cpu": cpu}}, "allocatedResources": {"cpu": cpu}}]


@pytest.mark.parametrize(
    ("spec", "millicores"),
    [
        pytest.param({"containers": [container(cpu="1"), container(cpu="250m")]}, 1250, id="containers add up"),
        pytest.param({"containers": [container(cpu="500u")] * 2}, 1, id="only the sum is rounded"),
        pytest.param({"initContainers": [container(cpu="3"), container(cpu="2")]}, 3000, id="largest init container"),
        pytest.param({"initContainers": [SIDECAR]}, 1500, id="a sidecar runs beside the containers"),
        pytest.param({"initContainers": [SIDECAR, container(cpu="2")]}, 2500, id="and beside later init containers"),
        pytest.param({"initContainers": [container(cpu="2"), SIDECAR]}, 2000, id="but not beside earlier ones"),
        pytest.param({"overhead": {"cpu": "100m"}}, 1100, id="overhead"),
        pytest.param({"resources": {"requests": {"cpu": "4"}}, "overhead": {"cpu": "1"}}, 5000, id="pod-level request"),
        pytest.param({"resources": {"requests": {"memory": "1Gi"}}}, 1000, id="pod-level request for something else"),
    ],
)
def test_a_pods_cpu_is_counted_as_kube_scheduler_counts_it(spec, millicores):
    assert demand(MAIN | spec)["cpu"] == millicores


@pytest.mark.parametrize(
    ("spec", "status", "millicores"),
    [
        ({}, {"containerStatuses": running_with("3")}, 3000),
        ({}, {"containerStatuses": running_with("200m")}, 1000),
        ({}, {"containerStatuses": running_with("200m")} | INFEASIBLE, 200),
        ({"initContainers": [SIDECAR]}, {"initContainerStatuses": running_with("2", "sidecar")}, 3000),
        ({"resources": {"requests": {"cpu": "2"}}}, {"resources": {"requests": {"cpu": "5"}}}, 5000),
        ({"resources": {"requests": {"cpu": "9"}}}, {"resources": {"requests": {"cpu": "5"}}} | INFEASIBLE, 5000),
    ],
)
def test_a_pod_being_resized_holds_the_larger_size_unless_the_node_refused(spec, status, millicores):
    assert demand(MAIN | spec, status)["cpu"] == millicores


def test_only_resources_that_nodes_hand_out_are_demanded():
    asked = {"storage": "1Gi", "pods": "5", "memory": "0", "hugepages-2Mi": "2Mi", "example.com/fpga": "2"}
    assert demand({"containers": [container(requests=asked)]}) == {
        "pods": 1,
        "hugepages-2Mi": 2**21,
        "example.com/fpga": 2,
    }
