"""Queues and preemption on a full fleet, with no server: handing out a freed slot, and choosing victims."""

import asyncio
import gc
import random
import statistics
import time

from moorage.admission.offers import Offers
from moorage.decision.mirror import Mirror
from moorage.scheduler.outlook import Outlook
from tests.sharing.objects import GPU, cluster, config, queue, service, workload
from tests.support.objects import a_decider, decoded

CLUSTERS, RUNNING_EACH, ROUNDS = 100, 100, 15


def add_arguments(parser):
    parser.add_argument("--waiting", type=int, default=50_000)
    parser.add_argument("--queues", type=int, default=1000)
    parser.add_argument("--tree", action="store_true", help="put the queues under two levels of parents, ten to each")


def measure(options):
    dice, teams = random.Random(1), [f"team-{number}" for number in range(options.queues)]
    guarantee = CLUSTERS * RUNNING_EACH // len(teams) // 2
    queues = [queue(team, guarantee) for team in teams]
    decider = a_decider(config=config(*(as_tree(queues) if options.tree else queues), queue("absent", 64)))
    mirror, used = Mirror(decider), {}
    for name in (f"member-{number}" for number in range(CLUSTERS)):
        sizes = [dice.choice((1, 1, 1, 2, 4)) for _ in range(RUNNING_EACH)]
        used[name] = sum(sizes)
        mirror.set_cluster(name, decoded(cluster(name, used[name], used[name])))
        for number, size in enumerate(sizes):
            make = dice.choice((workload, service))
            put(mirror, make(f"{name}-{number}", size, dice.randrange(3), team=dice.choice(teams), on=name))
    for number in range(options.waiting):
        requests = {GPU: 1, "memory": f"{dice.choice((1, 2, 4, 8))}Gi"}
        size, team = dice.choice((1, 1, 1, 2, 4, 8)), teams[number % len(teams)]
        put(mirror, workload(f"waiting-{number}", size, dice.randrange(3), team=team, requests=requests))

    gc.freeze()  # As the scheduler does once it has listed.
    row = {"clusters": CLUSTERS, "running": CLUSTERS * RUNNING_EACH, "waiting": options.waiting, "queues": len(teams)}
    yield {
        "what": "a freed slot",
        **row,
        **summed([freed_slot(mirror, name, used[name]) for name in list(used)[:ROUNDS]]),
    }
    for what, wanted in (
        ("preempting for a job of 8", workload("urgent", 8, 1000, team=teams[0])),
        ("preempting for a service of 40", service("urgent", 40, 1000, team=teams[0])),
        ("reclaiming for a job of 8", workload("urgent", 8, team="absent")),
    ):
        yield {"what": what, **row, **summed([preemption(mirror, wanted) for _ in range(ROUNDS)])}


def as_tree(queues):
    for level in ("group", "department"):
        yield from (each | {"parent": f"{level}-{at // 10}"} for at, each in enumerate(queues))
        queues = [{"name": f"{level}-{at}"} for at in range(-(-len(queues) // 10))]
    yield from queues


def put(mirror, written):
    binding = decoded(written)
    mirror.set_binding(binding.key, binding)
    return binding


def summed(seconds):
    return {"median_ms": round(1000 * statistics.median(seconds), 1), "worst_ms": round(1000 * max(seconds), 1)}


def freed_slot(mirror, name, gpus):
    """From the cluster's report to the decision that takes the slot, or holds it."""
    decider, admission, report = mirror.decider, mirror.decider.admission, decoded(cluster(name, gpus, gpus - 1))
    began = time.thread_time()
    mirror.set_cluster(name, report)
    chosen = next(filter(None, Offers(admission, Outlook(decider), decider.work, lambda _key: True).of_room(())))
    decision = asyncio.run(decider.decide(admission.stored(chosen.key), contend="hold"))
    seconds = time.thread_time() - began
    assert (decision.targets or decision.claim.record.replicas).keys() == {name}
    waiters = (each for waiters in admission.pending.by_queue.values() for each in waiters)
    best = min((each for each in waiters if each.need[GPU] == 1), key=admission.rank)
    assert admission.rank(chosen) <= admission.rank(best), "the slot went to the wrong binding"
    mirror.set_cluster(name, decoded(cluster(name, gpus, gpus)))
    return seconds


def preemption(mirror, written):
    binding = put(mirror, written)
    began = time.thread_time()
    decision = asyncio.run(mirror.decider.decide(binding, contend="evict"))
    seconds = time.thread_time() - began
    assert decision.claim.evictions, "nobody was preempted"
    mirror.set_binding(binding.key, None)
    return seconds
