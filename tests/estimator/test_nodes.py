import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.estimator.members import Fed, pods
from tests.support.estimators import node, pod

# One digit of the answer for each node, so that the answer shows which nodes counted.
MEMBER = Fed(
    node("a", pods="1", labels={"disk": "ssd", "cores": "8"}, taints=[("spot", "", "PreferNoSchedule")]),
    node("b", pods="10", labels={"disk": "hdd", "cores": "many"}),
    node("tainted", pods="100", taints=[("team", "db", "NoSchedule"), ("team", "db", "NoExecute")]),
    node("cordoned", pods="1000", unschedulable=True),
)


def term(*requirements, on="matchExpressions"):
    return {on: [{"key": key, "operator": operator, "values": values} for key, operator, *values in requirements]}


@pytest.mark.parametrize(
    ("terms", "answer"),
    [
        ([term(("disk", "In", "ssd", "nvme"))], 1),
        ([term(("disk", "NotIn", "ssd"))], 1110),
        ([term(("disk", "Exists"))], 11),
        ([term(("disk", "DoesNotExist"))], 1100),
        ([term(("cores", "Gt", "7"))], 1),
        ([term(("cores", "Lt", "8"))], 0),
        ([term(("disk", "Exists"), ("disk", "NotIn", "ssd"))], 10),
        ([term(("disk", "In", "ssd")), term(("disk", "DoesNotExist"))], 1101),
        ([term(("metadata.name", "In", "b"), on="matchFields")], 10),
        ([term(("metadata.name", "NotIn", "b"), on="matchFields")], 1101),
        ([term(("metadata.name", "In", "a", "b"), on="matchFields")], 0),
        ([term(("disk", "NotIn")), term(("disk", "In", "hdd"))], 10),
        ([term(("disk", "Exists", "ssd"))], 0),
        ([term(("no such key!", "DoesNotExist"))], 0),
        ([{}], 0),
        ([], 0),
    ],
)
def test_an_affinity_picks_the_nodes_that_match_a_well_formed_term(terms, answer):
    claim = {"hardNodeAffinity": {"nodeSelectorTerms": terms}, "tolerations": [{"operator": "Exists"}]}
    assert MEMBER.fit(pods(claim=claim)) == answer


@pytest.mark.parametrize(
    ("toleration", "answer"),
    [
        ({"key": "team", "value": "db"}, 111),
        ({"key": "team", "value": "web"}, 11),
        ({"key": "team", "operator": "Exists", "effect": "NoSchedule"}, 11),
        ({"key": "team", "operator": "Gt", "value": "db"}, 11),
        ({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}, 1011),
        ({"operator": "Exists"}, 1111),
    ],
)
def test_every_hard_taint_and_a_cordon_must_be_tolerated(toleration, answer):
    assert MEMBER.fit(pods(claim={"tolerations": [toleration]})) == answer


def test_a_node_selector_needs_all_its_labels():
    assert MEMBER.fit(pods(claim={"nodeSelector": {"disk": "ssd", "cores": "8"}})) == 1
    assert MEMBER.fit(pods(claim={"nodeSelector": {"disk": "ssd", "cores": "many"}})) == 0


def test_an_overcommitted_node_takes_nothing_from_the_others():
    member = Fed(node("a", cpu="1"), node("b", cpu="2"), pod("hog", node="a", cpu="9"))
    assert member.fit(pods(cpu="1")) == 2


def test_finished_and_waiting_pods_hold_no_room():
    done = pod("done", node="a", cpu="1") | {"status": {"phase": "Succeeded"}}
    assert Fed(node("a", cpu="4"), pod("done", node="a", cpu="1"), done, pod("waits", cpu="1")).fit(pods(cpu="1")) == 4


def test_absurd_amounts_neither_overflow_nor_leave_a_trace():
    giants = [pod(f"giant-{n}", node="a", memory="7Ei") for n in range(3)]
    member = Fed(node("a", memory="7Ei", pods="7Ei"), node("b", memory="1e30", pods="7Ei"), *giants)
    assert [member.fit(pods(memory=size)) for size in ("1", "7Ei", "1e40")] == [2**31 - 1, 1, 0]
    assert member.fit(pods(2**31 - 1, memory="1"), pods(2**31 - 1, memory="1e40")) == 0
    for giant in giants:
        member.delete(giant)
    assert member.fit(pods(memory="7Ei")) == 2


def test_the_columns_grow_with_the_cluster():
    member = Fed(*(node(f"n{n}", cpu="2", labels={"odd": str(n % 2)}) for n in range(700)))
    assert member.fit(pods(cpu="1", claim={"nodeSelector": {"odd": "1"}})) == 700


async def test_a_new_list_drops_what_is_gone_and_keeps_what_could_not_be_read():
    member = Fed(node("a", cpu="16"), *(pod(name, node="a", cpu=cpu) for name, cpu in [("gone", "1"), ("odd", "2")]))
    feed = member.feeds["pods"]
    await feed.replace(
        {"default/new": feed.decode(json.dumps(pod("new", node="a", cpu="4")).encode())}, {"default/odd"}
    )
    assert member.fit(pods(cpu="1")) == 10


names, sizes = st.sampled_from("abc"), st.sampled_from("1237")
nodes = st.builds(
    node,
    names,
    cpu=sizes,
    pods=sizes,
    unschedulable=st.booleans(),
    labels=st.dictionaries(st.sampled_from(["disk", "topology.kubernetes.io/zone"]), names),
    allocatable=st.dictionaries(st.just("example.com/gpu"), sizes),
)
resident = st.builds(
    pod, names, node=names, requests=st.dictionaries(st.sampled_from(["cpu", "example.com/gpu"]), sizes)
)


@given(st.lists(st.tuples(nodes | resident, st.integers(0, 3)), max_size=25))
def test_any_history_gives_the_answers_of_its_end_state(events):
    gpu, on_disk = pods(requests={"example.com/gpu": "1"}), pods(cpu="1", claim={"nodeSelector": {"disk": "a"}})
    questions = [[pods()], [gpu], [on_disk], [pods(cpu="1"), on_disk]]
    member, current = Fed(), {}
    for obj, keep in events:
        key = obj["kind"], obj["metadata"]["name"]
        current.pop(key, None)
        if keep:
            member.put(current.setdefault(key, obj))
        else:
            member.delete(obj)
        fresh = Fed(*(current[key] for key in sorted(current)))
        assert [member.fit(*each) for each in questions] == [fresh.fit(*each) for each in questions]
