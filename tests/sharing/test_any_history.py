"""Random teams, jobs and services, with slow victims and leaders that end at any moment.

SHARING_SEEDS=1000 runs more histories.
"""

import asyncio
import collections
import os
import random

import pytest
import structlog

from moorage.api import sharing
from tests.sharing.objects import config, queue, service, workload
from tests.sharing.world import World, play

TEAMS = ("red", "green", "blue")
# Loops, limits that evictions in flight let through, and one preemptor taking the room of another.
HARD = (70, 130, 242, 387, 791)


class History:
    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        sizes = {name: dice.choice((4, 8, 8)) for name in "abc"[: dice.randint(1, 3)]}
        has_queues, self.min_runtime = dice.random() < 0.8, dice.choice((0, 5))
        self.guaranteed = {team: dice.choice((0, 2, sum(sizes.values()) // 3)) * has_queues for team in TEAMS}
        self.limits = {
            team: n + dice.randint(4, 8) for team, n in self.guaranteed.items() if has_queues and dice.random() < 0.3
        }
        self.strict = {team for team in TEAMS if has_queues and dice.random() < 0.2}
        queues = [
            queue(
                team,
                n or None,
                self.limits.get(team),
                weight=dice.randint(1, 3),
                order="Strict" if team in self.strict else "BestEffort",
            )
            for team, n in self.guaranteed.items()
        ]
        settings = config(
            *queues * has_queues, preemption={"delay": dice.choice(("0s", "4s")), "minRuntime": f"{self.min_runtime}s"}
        )
        self.world = World(sizes, settings, heartbeat=dice.choice((0.5, 2)), latency=lambda: dice.uniform(0.005, 0.1))
        self.world.on_write, self.written, self.faults = self.check_write, {}, []

    def submit(self, name):
        dice = self.dice
        make = dice.choice((workload, workload, service))
        pinned = (
            {"clusterAffinity": {"clusterNames": [dice.choice(list(self.world.sizes))]}}
            if dice.random() < 0.2
            else None
        )
        self.written[name] = make(
            name, dice.choice((1, 1, 2, 3, 4, 8)), dice.choice((0, 0, 1, 2)), team=dice.choice(TEAMS), placement=pinned
        )
        seconds = dice.uniform(3, 30) if make is workload and dice.random() < 0.7 else None
        self.world.submit(self.written[name], seconds, grace=dice.choice((0.2, 3, 25)))

    def use(self, team):
        live = (each for name, each in self.world.seen.items() if name not in self.world.finished)
        return sum(sum(each.targets.values()) for each in live if each.namespace == team)

    def check_write(self, old, new):
        """The scheduler would take a failed assertion for a failed write."""
        try:
            (self.check_eviction if sharing.preempted_by(new) else self.check_placement)(old, new)
        except AssertionError as fault:
            self.faults.append(fault)

    def check_placement(self, _old, new):
        assert sum(new.targets.values()) == new.replicas, "admitted in part"
        assert self.use(new.namespace) <= self.limits.get(new.namespace, 10**6)

    def check_eviction(self, old, new):
        world, team = self.world, new.namespace
        preemptor = next(each for each in world.seen.values() if str(each.key) == sharing.preempted_by(new))
        assert any(each.name == new.name for each in sharing.claim(preemptor).victims), "the claim comes first"
        assert not any(each.finished for each in old.members)
        assert not new.targets or new.resource.kind != "Job"
        # What has finished since the victims were chosen can only have lowered a queue's use.
        lately = sum(
            world.seen[name].replicas
            for name, at in world.finished.items()
            if at > asyncio.get_running_loop().time() - 2 and world.seen[name].namespace == team
        )
        if team != preemptor.namespace:
            assert self.use(team) + lately >= self.guaranteed[team], "pushed below its guarantee"
        if new.priority >= preemptor.priority:
            assert team != preemptor.namespace
            assert sharing.lacking(preemptor) <= self.guaranteed[preemptor.namespace]

    async def wait(self, seconds):
        for _ in range(int(seconds * 4)):
            await asyncio.sleep(0.25)
            # A victim that was evicted before any summary showed it can be in a member unseen.
            for member, gpus in self.world.sizes.items() if self.min_runtime else ():
                assert self.world.used(member) <= gpus, "overcommitted"
        assert not self.faults

    async def come_to_rest(self):
        for _ in range(20):
            before = len(self.world.writes), len(self.world.finished)
            await self.wait(45)
            if before == (len(self.world.writes), len(self.world.finished)):
                return
        pytest.fail(f"it never comes to rest: {self.world.evictions[-10:]}, {self.world.writes[-10:]}")

    def check_rest(self):
        world, free = self.world, {name: gpus - self.world.used(name) for name, gpus in self.world.sizes.items()}
        waiting = [each for name, each in world.seen.items() if name not in world.finished and sharing.lacking(each)]
        held = collections.Counter()
        for each in waiting:
            assert not each.is_scheduled, "reported as placed"
            if claim := sharing.claim(each):
                assert not claim.victims, "victims went, and it was not placed"
                held.update(claim.replicas)
        for each in waiting:
            if each.namespace not in self.strict | self.limits.keys() and not each.targets:
                allowed = each.placement.cluster_affinity.cluster_names if each.placement.cluster_affinity else free
                room = [max(0, free[name] - held[name]) for name in allowed]
                assert (max if each.resource.kind == "Job" else sum)(room) < each.replicas, f"{each.key} would fit"
        return [each.resource.name for each in waiting if sharing.preempted_by(each) and not each.targets]

    async def run(self):
        world, dice = self.world, self.dice
        async with world.running():
            for number in range(24):
                self.submit(f"w{number}")
                await asyncio.sleep(dice.choice((0.02, 0.1, 0.2)))
                if dice.random() < 0.2:
                    await world.kill()
                await self.wait(dice.choice((0, 1, 6)))
            await self.come_to_rest()
            evictions = len(world.evictions)
            for victim in self.check_rest()[:2]:
                if world.seen[victim].namespace not in self.strict | self.limits.keys():
                    preempted = len(world.told(victim, "Preempting"))
                    world.delete(victim)
                    world.submit(self.written[victim])
                    await self.wait(15)
                    assert not world.told(victim, "Preempting")[preempted:], "it preempted when it was submitted again"
        return evictions


@pytest.mark.parametrize("seed", sorted({*range(int(os.environ.get("SHARING_SEEDS", "25"))), *HARD}))
def test_the_rules_hold_and_all_comes_to_rest(seed):
    with structlog.testing.capture_logs() as logged:
        play(lambda: History(seed).run())
    assert [each for each in logged if each["log_level"] == "error"] == []


def test_these_histories_do_preempt():
    assert sum(play(lambda seed=seed: History(seed).run()) for seed in range(3)) >= 5
