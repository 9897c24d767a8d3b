"""The pools that an estimator finds, and what it makes of the autoscalers' signs."""

import datetime
import json

import msgspec
import pytest
import yaml

from moorage.api import declared_pools
from moorage.api.inventory import Inventory
from moorage.estimator.member import describing
from tests.estimator.members import Fed, pods
from tests.pools.objects import GPU, GPU_TAINT, MODEL, TOLERANT, pool

NOW = 1_800_000_000
KARPENTER = "karpenter.sh/nodepool"
OWNER = {"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": "1", "controller": True}


def at(seconds):
    return datetime.datetime.fromtimestamp(NOW + seconds, datetime.UTC).isoformat()


def node(name, labels=None, cpu="7900m", created=-9000, **more):
    status = {"allocatable": {"cpu": cpu, "memory": "30Gi", "pods": "110", **more}, "capacity": {"cpu": "8", **more}}
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": labels or {}, "creationTimestamp": at(created)},
        "status": status,
    }


def pod(name="p", cpu="6", on="", since=0, owner=OWNER, **spec):
    waiting = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": at(since)}
    return {
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "uid": name, "ownerReferences": [owner]},
        "spec": {"nodeName": on, "containers": [{"resources": {"requests": {"cpu": cpu}}}], **spec},
        "status": {"conditions": [] if on else [waiting]},
    }


def node_pool(limits=None, status=None, labels=None, spec=None, **of_nodes):
    template = {"metadata": {"labels": labels or {}}, "spec": of_nodes}
    spec = {"template": template, "limits": limits or {}} | (spec or {})
    return {"kind": "NodePool", "metadata": {"name": "burst"}, "spec": spec, "status": status or {}}


def status(name="burst", most=3, backoff=False):
    up = {"status": "Backoff", "backoffInfo": {"errorCode": "STOCKOUT"}} if backoff else {"status": "NoActivity"}
    text = yaml.safe_dump({"nodeGroups": [{"name": name, "health": {"maxSize": most}, "scaleUp": up}]})
    return {"kind": "ConfigMap", "metadata": {"namespace": "kube-system", "name": "s"}, "data": {"status": text}}


def event(reason, message="", seconds=0, source="cluster-autoscaler", kind="Pod", name="p"):
    return {
        "kind": "Event",
        "metadata": {"namespace": "default", "name": reason},
        "source": {"component": source},
        "involvedObject": {"kind": kind, "name": name, "uid": name},
        "reason": reason,
        "message": message,
        "lastTimestamp": at(seconds),
    }


def inventory(member, *declared, seconds=0):
    """As it arrives over the wire."""
    found = describing.inventory_of(member, declared_pools.parse(json.dumps(declared)).pools, NOW + seconds)
    return msgspec.json.decode(msgspec.json.encode(found), type=Inventory)


def obtainable(member, asked, *declared, seconds=0):
    growing = [each for each in inventory(member, *declared, seconds=seconds).pools if not each.resting]
    return max([(each.max_nodes - each.min_nodes) * each.shape.holds(asked.pod) for each in growing], default=0)


def is_stuck(member, seconds, threshold=300):
    return bool(member.stuck_pods("default", NOW + seconds - threshold, NOW + seconds))


def test_a_declared_pool_has_the_nodes_with_its_labels_and_its_size():
    own = {"pool": "burst"}
    member = Fed(node("a", own), node("other"), node("small", own, cpu="2"))
    assert obtainable(member, pods(cpu=8), pool(most=3, labels=own)) == 2


@pytest.mark.parametrize(
    ("found", "count"),
    [
        (node_pool({"cpu": 31}), 2),
        (node_pool({"cpu": "32", "nodes": 2}), 1),
        (node_pool({"cpu": 32}, {"resources": {"cpu": "24"}}), 1),
        (node_pool(), 5000),
        (node_pool(spec={"replicas": 1}), 0),
        (node_pool(status={"conditions": [{"type": "Ready", "status": "False"}]}), 0),
        (node_pool(taints=GPU_TAINT), 0),
        (node_pool({"cpu": 16}, startupTaints=GPU_TAINT), 1),
    ],
)
def test_a_node_pool_grows_by_whole_nodes_like_those_that_it_has(found, count):
    member = Fed(node("a", {KARPENTER: "burst"}), found)
    assert (obtainable(member, pods(cpu=7)), obtainable(member, pods(cpu=8))) == (count, 0)


def test_a_new_node_has_to_hold_the_daemons_too():
    daemon = pod("logs", "1", on="a", owner=OWNER | {"apiVersion": "apps/v1", "kind": "DaemonSet"})
    member = Fed(node("a", {KARPENTER: "burst"}), node_pool({"cpu": 16}), daemon)
    assert [obtainable(member, pods(cpu=each)) for each in ("6900m", "7")] == [1, 0]


@pytest.mark.parametrize(
    ("selector", "count"),
    [({MODEL: "H100"}, 2), ({MODEL: "T4"}, 0), ({"gen": "5"}, 2), ({"gen": "4"}, 0), ({"x": "y"}, 0)],
)
def test_a_node_pool_without_nodes_goes_by_its_limits_and_requirements(selector, count):
    wanted = [
        {"key": MODEL, "operator": "In", "values": ["A100", "H100"]},
        {"key": "gen", "operator": "Gte", "values": ["5"]},
    ]
    member = Fed(node_pool({"cpu": 64, GPU: 16}, requirements=wanted, taints=GPU_TAINT))
    asked = pods(requests={GPU: 8}, claim={"nodeSelector": selector, "tolerations": TOLERANT})
    assert obtainable(member, asked) == count


@pytest.mark.parametrize(("found", "has_gpus"), [(node_pool({"cpu": 64}), False), (node_pool(taints=GPU_TAINT), True)])
def test_a_node_pool_without_nodes_has_gpus_only_if_something_says_so(found, has_gpus):
    assert bool(obtainable(Fed(found), pods(requests={GPU: 1}, claim={"tolerations": TOLERANT}))) is has_gpus


def test_a_declared_pool_gives_a_node_pool_of_its_name_a_size_and_keeps_its_limits():
    member = Fed(node_pool({"cpu": 20}))
    assert [obtainable(member, pods(cpu=each), pool("burst", 9)) for each in (8, 9)] == [2, 0]


@pytest.mark.parametrize(
    ("group", "own"),
    [
        ("burst", node("a", {"pool": "burst"})),
        ("eks-burst-1a2b", node("ip-10-0-0-1", {"eks.amazonaws.com/nodegroup": "burst"})),
        ("https://example.com/instanceGroups/gke-prod-burst-1a2b-grp", node("gke-prod-burst-1a2b-x7k2")),
        ("aks-burst-123-vmss", node("aks-burst-123-vmss000004")),
    ],
)
def test_a_group_of_the_cluster_autoscaler_grows_like_its_nodes(group, own):
    member = Fed(own, node("other", cpu="64"), status(group))
    assert [obtainable(member, pods(cpu=each)) for each in (7, 8)] == [2, 0]
    member.put(status(group, backoff=True))
    assert obtainable(member, pods(cpu=7)) == 0


@pytest.mark.parametrize(
    "text", ["Cluster-autoscaler status at 2020:\nCluster-wide:\n  Health: Healthy (ready=1", "[1]", ""]
)
def test_a_status_that_cannot_be_read_shows_only_that_there_is_an_autoscaler(text):
    found = inventory(Fed(node("a"), status() | {"data": {"status": text}}))
    assert ([each.can_grow for each in found.pools], found.is_complete) == ([False], False)


@pytest.mark.parametrize(
    ("objects", "stuck_after"),
    [
        ([], 300),
        ([node_pool()], 900),
        ([node_pool(taints=GPU_TAINT)], 300),
        ([event("TriggeredScaleUp")], 900),
        ([node_pool(), event("Nominated", source="karpenter")], 900),
        ([node_pool(), event("FailedScheduling", "anti-affinity", source="karpenter")], 300),
    ],
)
def test_a_pod_is_stuck_once_no_node_can_be_on_its_way(objects, stuck_after):
    member = Fed(pod(), *objects)
    assert [is_stuck(member, stuck_after + each) for each in (-1, 1, 20)][::2] == [False, True]


@pytest.mark.parametrize(
    "signs",
    [
        [event("TriggeredScaleUp", seconds=-5), event("NotTriggerScaleUp", "1 in backoff after failed scale-up")],
        [
            event("Nominated", source="karpenter"),
            event("InsufficientCapacityError", "", 0, "karpenter", "NodeClaim", "burst-x7k2p"),
        ],
    ],
)
def test_failed_growth_rests_the_pool_first_and_then_gives_the_pod_up(signs):
    member = Fed(pod(), node_pool({"cpu": 16}), *signs)
    assert (obtainable(member, pods(cpu=8)), is_stuck(member, 0), inventory(member).failed) == (0, False, 0)
    assert (is_stuck(member, 15), inventory(member, seconds=15).failed) == (True, 1)
    member.delete(pod())
    assert [obtainable(member, pods(cpu=8), seconds=each) for each in (599, 601)] == [0, 2]


def test_a_pod_that_new_nodes_have_not_helped_says_nothing_against_its_pool():
    member = Fed(pod(), node_pool({"cpu": 16}), node("a", {KARPENTER: "burst"}, created=60))
    assert (is_stuck(member, 920), obtainable(member, pods(cpu=7), seconds=920)) == (True, 1)


def test_one_more_node_changes_only_a_count():
    member = Fed(*(node(name, {"kubernetes.io/hostname": name}) for name in "a"))
    [before] = inventory(member).pools
    member.put(node("b", {"kubernetes.io/hostname": "b"}))
    assert inventory(member).pools == (msgspec.structs.replace(before, min_nodes=2, max_nodes=2),)
