import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.estimator.members import Fed, pods
from tests.support.estimators import node, pod


def one_pod_at_a_time(machines, groups, assumed=()):
    """First fit, the slow way. A machine is (pool, cpu, memory, slots); a group is (pool, cpu, memory, replicas)."""
    free = [list(machine) for machine in machines]

    def place(workload):
        for pool, cpu, memory, replicas in workload:
            for _ in range(replicas):
                room = (m for m in free if pool in ("", m[0]) and m[1] >= cpu and m[2] >= memory and m[3])
                if not (machine := next(room, None)):
                    return False
                machine[1:] = machine[1] - cpu, machine[2] - memory, machine[3] - 1
        return True

    for workload in assumed:
        place(workload)
    sets = 0
    while place(groups):
        sets += 1
    return sets


def estimate(machines, groups, assumed=()):
    def components(workload):
        return [
            pods(replicas, cpu=cpu, memory=memory, claim={"nodeSelector": {"pool": pool}} if pool else None)
            for pool, cpu, memory, replicas in workload
        ]

    member = Fed(
        *(
            node(f"n{n:04}", labels={"pool": pool}, cpu=str(cpu), memory=str(memory), pods=str(slots))
            for n, (pool, cpu, memory, slots) in enumerate(machines)
        )
    )
    answers = {member.fit(*components(groups), assumed=[("", components(each)) for each in assumed]) for _ in range(2)}
    assert len(answers) == 1, "a question must leave the member as it was"
    return answers.pop()


size, small = st.integers(0, 60), st.integers(0, 5)
machines = st.lists(st.tuples(st.sampled_from("xy"), size, size, size), max_size=8)
workloads = st.lists(
    st.tuples(st.sampled_from(["", "x", "y"]), small, small, st.integers(1, 5)), min_size=1, max_size=3
)


@settings(max_examples=300)
@given(machines, workloads, st.lists(workloads, max_size=2))
def test_sets_are_counted_as_first_fit_would_place_them(machines, groups, assumed):
    assert estimate(machines, groups, assumed) == one_pod_at_a_time(machines, groups, assumed)


@pytest.mark.parametrize("seed", range(12))
def test_on_many_nodes_the_count_is_near_first_fit_and_within_the_room(seed):
    rng = random.Random(seed)
    machines = [(rng.choice("xy"), rng.randint(0, 16), rng.randint(0, 32), 30) for _ in range(400)]
    groups = [(rng.choice(["", "", "x"]), rng.randint(1, 4), rng.randint(1, 8), rng.randint(1, 4)) for _ in range(3)]

    sets = estimate(machines, groups)

    assert sets >= 0.85 * one_pod_at_a_time(machines, groups)
    for column in (1, 2):
        assert sets * sum(group[column] * group[3] for group in groups) <= sum(m[column] for m in machines)


def test_sets_that_must_span_nodes_are_found_among_many():
    assert 495 <= estimate([("x", 3, 0, 9)] * 1000, [("", 2, 0, 2), ("", 1, 0, 2)]) <= 500
    assert estimate([("x", 3, 0, 9)] * 1000, [("", 2, 0, 600), ("", 3, 0, 401)]) == 0
    assert estimate([("x", 3, 0, 9)] * 1000, [("", 2, 0, 600), ("", 3, 0, 400)]) == 1


def test_remembered_assumptions_follow_the_nodes_and_the_assumptions():
    chance, objects = random.Random(1), {}
    member, assumed = Fed(), []
    for _ in range(400):
        name, step = f"n{chance.randrange(4)}", chance.randrange(6)
        if step == 0:
            objects[name] = node(name, cpu=str(chance.randint(1, 9)), unschedulable=chance.random() < 0.2)
            member.put(objects[name])
        elif step == 1:
            objects[f"on-{name}"] = pod(f"on-{name}", node=name, cpu=str(chance.randint(1, 3)))
            member.put(objects[f"on-{name}"])
        elif step == 2 and objects:
            member.delete(objects.pop(chance.choice(sorted(objects))))
        elif step == 3 and assumed:
            assumed.pop(chance.randrange(len(assumed)))
        elif step == 4 and len(assumed) < 4:
            assumed.append(("", [pods(chance.randint(1, 2), cpu=str(chance.randint(1, 3)))]))
        asked = (pods(cpu="2"), pods(cpu="1"))[: chance.randint(1, 2)]
        assert member.fit(*asked, assumed=assumed) == Fed(*objects.values()).fit(*asked, assumed=assumed)


def test_assumed_pods_pass_over_many_full_nodes():
    assert estimate([("x", 0, 0, 9)] * 300 + [("x", 9, 0, 9)], [("", 1, 0, 1)], [[("", 2, 0, 2)]]) == 5


def test_the_work_does_not_grow_with_the_number_of_sets():
    assert estimate([("x", 10**9, 0, 10**9)] * 2, [("", 1, 0, 1), ("", 1, 0, 1)]) == 10**9


def test_a_set_without_pods_has_no_limit_unless_there_are_no_nodes():
    assert Fed(node("a")).fit(pods(0, cpu="1")) == Fed(node("a")).fit() == 2**31 - 1
    assert Fed().fit() == 0


def test_zones_take_turns():
    def member(second_zone):
        zones = {"a": ("1", "1"), "b": ("1", "1"), "c": (second_zone, "2")}
        return Fed(
            *(node(n, cpu=cpu, labels={"topology.kubernetes.io/zone": zone}) for n, (zone, cpu) in zones.items())
        )

    assumed = [("", [pods(2, cpu="1")])]
    assert [member(zone).fit(pods(cpu="2"), assumed=assumed) for zone in "12"] == [1, 0]
