"""Alibaba's GPU nodes and pods, dealt into clusters of mixed models, in the simulated world.

The nodes are shuffled and dealt in turn. Pods arrive in the trace's order, ask for whole GPUs, and never end. Each
member schedules by best fit. The yardstick is that same scheduler with every node in one cluster.
"""

import collections
import csv
import random
from pathlib import Path

from moorage.simulation.members import Timing
from tests.pools.objects import GPU, MODEL, job, node, of_nodes, pool
from tests.support.world import Story, simulated

PODS_A_SECOND, SECONDS_TO_SETTLE = 20, 60


def add_arguments(parser):
    parser.add_argument(
        "--traces", type=Path, required=True, help="a folder with alibaba-nodes.csv and alibaba-pods.csv"
    )
    parser.add_argument("--clusters", type=int, default=30)
    parser.add_argument("--by", nargs="+", default=["estimators", "pools", "totals"])


def measure(options):
    nodes = [
        node(int(row["cpu_milli"]) // 1000, int(row["gpu"]), row["model"], int(row["memory_mib"]) >> 10)
        for row in rows(options.traces / "alibaba-nodes.csv")
    ]
    random.Random(1).shuffle(nodes)
    pods, total = rows(options.traces / "alibaba-pods.csv"), sum(each.node.get(GPU, 0) for each in nodes)
    yield {"what": "one best-fit scheduler", "gpus_allocated": round(100 * best_fit(nodes, pods) / total, 1)}
    for by in options.by:
        dealt = {f"member-{at:02}": nodes[at :: options.clusters] for at in range(options.clusters)}
        placed, stuck, absent, gpus = replay(dealt, pods, by)
        yield {
            "what": f"by {by}",
            "placed": placed,
            "where_its_model_is_absent": absent,
            "percent_stuck": round(100 * stuck / placed, 2),
            "gpus_allocated": round(100 * gpus / total, 1),
        }


def rows(file):
    with file.open(newline="") as text:
        return list(csv.DictReader(text))


def needs(pod):
    return {"cpu": int(pod["cpu_milli"]), "memory": int(pod["memory_mib"]) << 20, GPU: int(pod["num_gpu"]), "pods": 1}


def models(pod):
    return sorted(set(pod["gpu_spec"].split("|")) - {""})


def best_fit(nodes, pods):
    free, allocated = [collections.Counter(each.node) for each in nodes], 0
    for pod in pods:
        wanted, allowed = needs(pod), models(pod)
        suited = (
            has for has, each in zip(free, nodes, strict=True) if not allowed or each.labels.get(MODEL) in allowed
        )
        fitting = [has for has in suited if all(has[name] >= amount for name, amount in wanted.items())]
        if fitting:
            min(fitting, key=lambda has: (has[GPU], has["cpu"])).subtract(wanted)
            allocated += wanted[GPU]
    return allocated


@simulated
async def replay(dealt, pods, by):
    world = Story(estimators=by == "estimators", timing=Timing(summary=10))
    for name, shapes in dealt.items():
        world.add(of_nodes(name, shapes, *(pools_of(shapes) if by == "pools" else ())), nodes=shapes)
        world.members[name].fits_best = True
    for number, pod in enumerate(pods):
        term = {"matchExpressions": [{"key": MODEL, "operator": "In", "values": models(pod)}]}
        claim = {"hardNodeAffinity": {"nodeSelectorTerms": [term]}} if models(pod) else None
        memory = {"spec": {"replicaRequirements": {"resourceRequest": {"memory": f"{pod['memory_mib']}Mi"}}}}
        world.add(job(f"pod-{number}", cpu=f"{pod['cpu_milli']}m", gpus=int(pod["num_gpu"]), claim=claim, patch=memory))
        await world.wait(1 / PODS_A_SECOND)
    await world.wait(SECONDS_TO_SETTLE)
    sent = [(member, pod) for member in world.members.values() for copy in member.copies.values() for pod in copy.pods]
    absent = sum(not any(each.allows(pod.sort.claim) for each in member.shapes) for member, pod in sent)
    running = [pod for _, pod in sent if pod.node is not None]
    return len(sent), len(sent) - len(running), absent, sum(each.amounts.get(GPU, 0) for each in running)


def pools_of(shapes):
    counts = collections.Counter((tuple(each.node.items()), each.labels.get(MODEL)) for each in shapes)
    return [
        pool(f"pool-{at}", count, model=model, minNodes=count, node=dict(size) | {"cpu": f"{dict(size)['cpu']}m"})
        for at, ((size, model), count) in enumerate(counts.items())
    ]
