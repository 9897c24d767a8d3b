import time

import pytest

from moorage.estimator.member.objects import OwnerReference
from tests.estimator.members import Fed
from tests.support.estimators import pod, workload


def stored(obj, created="2026-01-01T00:00:00Z"):
    obj["metadata"] |= {"uid": f"uid-{obj['kind']}-{obj['metadata']['name']}", "creationTimestamp": created}
    return obj


def custom(kind, name, version="example.com/v1"):
    return stored({"apiVersion": version, "kind": kind, "metadata": {"name": name}})


def replica_set(name, owner, image="app:1", **options):
    made = workload("ReplicaSet", name, owner=owner, image=image)
    made["spec"]["template"]["metadata"]["labels"]["pod-template-hash"] = name
    return stored(made, **options)


def stuck(count, owner, seconds=600):
    return [pod(f"{owner['metadata']['name']}-{seconds}-{n}", owner=owner, stuck_for=seconds) for n in range(count)]


async def never(namespace, owned):
    raise AssertionError(f"{owned} was looked up")


def count(member, obj, lookup=never, namespace="default", is_bound=None):
    named = OwnerReference(obj["apiVersion"], obj["kind"], obj["metadata"]["name"])
    stuck_pods = member.stuck_pods(namespace, time.time() - 300, time.time())
    return member.workloads.count_stuck(namespace, named, stuck_pods, lookup, is_bound)


async def test_only_pods_stuck_for_longer_than_the_threshold_count():
    db, job = stored(workload("StatefulSet", "db")), custom("Job", "load", "batch/v1")
    member = Fed(*stuck(2, db), *stuck(1, db, seconds=10), *stuck(4, job), pod("bare", stuck_for=600))
    assert [await count(member, db), await count(member, job), await count(member, db, namespace="other")] == [2, 4, 0]


@pytest.mark.parametrize(("pods", "removable"), [("BSS", 2), ("SB", 0), ("SBSS", 2), ("S--B", 0), ("S-S", 2)])
async def test_a_stateful_set_can_give_up_only_the_stuck_pods_above_every_bound_one(pods, removable):
    db, states = stored(workload("StatefulSet", "db")), {"B": {"node": "a"}, "S": {"stuck_for": 600}}
    member = Fed(*(pod(f"db-{at}", owner=db, **states[state]) for at, state in enumerate(pods) if state in states))
    assert await count(member, db, is_bound=member.pods.placed.__contains__) == removable
    assert await count(member, db) == pods.count("S")


async def test_a_pod_stops_counting_when_it_is_bound_gated_deleted_or_being_deleted():
    db = stored(workload("StatefulSet", "db"))
    bound, gated, deleted, leaving, _ = all_five = stuck(5, db)
    member = Fed(*all_five)
    bound["spec"]["nodeName"] = "a"
    gated["status"]["conditions"][0]["reason"] = "SchedulingGated"
    leaving["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    member.put(bound, gated, leaving)
    member.delete(deleted)
    assert await count(member, db) == 1


async def test_a_deployment_counts_the_oldest_replica_set_with_its_template():
    web = stored(workload("Deployment", "web", image="app:2"))
    old, new = replica_set("old", web), replica_set("new", web, "app:2")
    twin = replica_set("a-twin", web, "app:2", created="2026-02-01T00:00:00Z")
    member = Fed(web, old, new, twin, *stuck(1, old), *stuck(2, new), *stuck(4, twin))
    assert await count(member, web) == 2
    member.put(stored(workload("Deployment", "web", image="app:1")))
    assert await count(member, web) == 1
    member.put(stored(workload("Deployment", "web", image="app:3")))
    assert await count(member, web) == 0


async def test_a_deployment_made_again_does_not_inherit_its_predecessors_pods():
    web = stored(workload("Deployment", "web"))
    member = Fed(web, owned := replica_set("owned", web), *stuck(2, owned))
    web["metadata"]["uid"] = "another"
    member.put(web)
    assert await count(member, web) == 0


async def test_custom_workloads_are_reached_through_watched_kinds_under_any_version():
    rollout, stream = custom("Rollout", "shop"), custom("Stream", "clicks")
    manager = stored(workload("Deployment", "manager", owner=stream))
    sets = [replica_set("canary", rollout), replica_set("now", manager), replica_set("before", manager, "app:0")]
    member = Fed(manager, *sets, *stuck(1, sets[0]), *stuck(2, sets[1]), *stuck(4, sets[2]), *stuck(8, stream))

    async def unowned(namespace, owned):
        return None

    assert await count(member, rollout | {"apiVersion": "example.com/v2"}, unowned) == 1
    assert await count(member, rollout | {"apiVersion": "example.org/v1"}, unowned) == 0
    assert await count(member, stream, unowned) == 10


async def test_owners_that_form_a_circle_end_the_search():
    async def itself(namespace, owned):
        return owned

    assert await count(Fed(*stuck(1, custom("Loop", "a"))), custom("Other", "b"), itself) == 0
