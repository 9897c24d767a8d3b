"""Seeded fleets of nodes that are full of small Jobs, and one urgent Job that has to preempt."""

import collections
import itertools
import random
from typing import NamedTuple

from moorage.api.taints import Taint
from moorage.simulation.members import Timing
from tests.pools.objects import GPU, job, node, of_nodes, pool
from tests.sharing.objects import config
from tests.support.world import Story

CORDON = (Taint("node.kubernetes.io/unschedulable", "", "NoSchedule"),)
MOST_FOR_BRUTE_FORCE = 14


class Outcome(NamedTuple):
    victims: int
    runs: bool
    fewest: int | None
    """By brute force. None if the fleet is too large for that, or nothing makes it fit."""


async def play(seed, *, estimators=True):
    """Without estimators the pools are declared, and no node is cordoned, since nothing would tell."""
    dice = random.Random(seed)
    graces = collections.defaultdict(lambda: dice.choice([0, 2, 30]))
    world = Story(config=config(), estimators=estimators, timing=Timing(stop=graces.__getitem__, summary=10))
    for name in "abc"[: dice.randint(1, 3)]:
        _fill(world, name, dice, estimators)
    await world.wait(20)
    size = {"gpus": dice.choice([1, 2, 4, 4, 8]), "cpu": dice.choice([1, 8, 24]), "memory": dice.choice([8, 64, 200])}
    world.add(job("urgent", dice.choice([1, 1, 2, 3]), model=dice.choice([None, "A100"]), priority=9, **size))
    counts = [_fewest(world, member) for member in world.members.values()]
    is_small = all(len(each.copies) <= MOST_FOR_BRUTE_FORCE for each in world.members.values())
    fewest = min((each for each in counts if each is not None), default=None) if is_small else None
    await world.wait(150)
    victims = sum({} in targets[1:] for targets in world.history.values())
    return Outcome(victims, sum(world.ready("urgent").values()) == world.binding("urgent").replicas, fewest)


def _fill(world, name, dice, with_cordons):
    gpus = {model: dice.choice([4, 8]) for model in ("A100", "T4")}
    models = [dice.choice(list(gpus)) for _ in range(dice.choice([2, 2, 3, 4, 8]))]
    shapes = [
        node(32, gpus[each], each, taints=CORDON if with_cordons and dice.random() < 0.1 else ()) for each in models
    ]
    counts = {} if with_cordons else collections.Counter(models)
    pools = [
        pool(model.lower(), n, model=model, minNodes=n, node={"cpu": 32, "memory": "256Gi", GPU: gpus[model]})
        for model, n in counts.items()
    ]
    world.add(of_nodes(name, shapes, *pools), nodes=shapes)
    member = world.members[name]
    for number in range(6 * len(shapes)):
        size = {
            "gpus": dice.choice([0, 1, 1, 1, 2, 4]),
            "cpu": dice.choice([1, 4, 8]),
            "memory": dice.choice([8, 32, 100]),
        }
        needs, free = {GPU: size["gpus"], "cpu": size["cpu"] * 1000, "memory": size["memory"] << 30}, member.free()
        model, places = dice.choice([None, None, *gpus]), []
        for _ in range(dice.choice([1, 1, 1, 2, 3])):
            fitting = [at for at, has in enumerate(free) if all(has[key] >= n for key, n in needs.items())]
            if fitting := [at for at in fitting if model in (None, models[at])]:
                places.append(dice.choice(fitting))
                free[places[-1]].subtract(needs)
        if places:
            world.add(job(f"{name}-{number}", len(places), model=model, targets={name: len(places)}, **size))
            for pod, at in zip(world.copies(f"{name}-{number}")[name].pods, places, strict=True):
                pod.node = at
    world.karmada.summarize()


def _fewest(world, member):
    binding = world.binding("urgent")
    pod, copies = binding.requirements.pod, [each for each in member.copies.values() if each.pods]
    allowed, free = [at for at, each in enumerate(member.shapes) if each.allows(pod.claim)], member.free()

    def fits(victims):
        left = {at: free[at].copy() for at in allowed}
        for each in (each for victim in victims for each in victim.pods if each.node in left):
            left[each.node].update(each.amounts)
        return sum(min(has[name] // need for name, need in pod.needs) for has in left.values()) >= binding.replicas

    if len(copies) > MOST_FOR_BRUTE_FORCE or not fits(copies):
        return None
    return next(n for n in range(len(copies) + 1) if any(map(fits, itertools.combinations(copies, n))))
