"""Random teams, jobs and services, with slow victims and leaders that end at any moment.

SHARING_SEEDS=1000 runs more histories.
"""

import collections
import os
import random

import pytest

from moorage.api import sharing
from tests.sharing.objects import config, queue, service, workload
from tests.sharing.world import World
from tests.support.world import simulated

TEAMS = ("red", "green", "blue")
# Loops, limits that evictions in flight let through, and one preemptor taking the room of another.
HARD = (70, 130, 242, 387, 791)


class History(World):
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
        super().__init__(
            sizes,
            settings,
            heartbeat=dice.choice((0.5, 2)),
            latency=lambda: dice.uniform(0.005, 0.1),
            node_size=(None, 4, 2)[seed % 3],
            estimators=seed % 6 == 1,
        )
        self.written = {}

    def submit_one(self, name):
        dice = self.dice
        make = dice.choice((workload, workload, service))
        pinned = {"clusterAffinity": {"clusterNames": [dice.choice(list(self.sizes))]}} if dice.random() < 0.2 else None
        self.written[name] = make(
            name, dice.choice((1, 1, 2, 3, 4, 8)), dice.choice((0, 0, 1, 2)), team=dice.choice(TEAMS), placement=pinned
        )
        seconds = dice.uniform(3, 30) if make is workload and dice.random() < 0.7 else None
        self.submit(self.written[name], seconds, grace=dice.choice((0.2, 3, 25)))

    def use(self, team):
        live = self.unfinished().values()
        return sum(sum(each.targets.values()) for each in live if each.namespace == team)

    def on_write(self, program, old, new, patch):
        super().on_write(program, old, new, patch)
        if sharing.ADMISSION in patch["metadata"].get("annotations", {}):
            (self.check_eviction if sharing.preempted_by(new) else self.check_placement)(old, new)

    def check_placement(self, _old, new):
        assert sum(new.targets.values()) == new.replicas, "admitted in part"
        assert self.use(new.namespace) <= self.limits.get(new.namespace, 10**6)

    def check_eviction(self, old, new):
        team = new.namespace
        preemptor = next(each for each in self.api.bindings.values() if str(each.key) == sharing.preempted_by(new))
        assert any(each.name == new.name for each in sharing.claim(preemptor).victims), "the claim comes first"
        assert not any(each.finished for each in old.members)
        assert not new.targets or new.resource.kind != "Job"
        # What has finished since the victims were chosen can only have lowered a queue's use.
        lately = sum(
            self.binding(name).replicas
            for name, at in self.finished.items()
            if at > self.clock.monotonic() - 2 and self.binding(name).namespace == team
        )
        # A preemptor within its guarantee may take a workload that straddles another's.
        if team != preemptor.namespace and sharing.lacking(preemptor) > self.guaranteed[preemptor.namespace]:
            assert self.use(team) + lately >= self.guaranteed[team], "pushed below its guarantee"
        if new.priority >= preemptor.priority:
            assert team != preemptor.namespace
            assert sharing.lacking(preemptor) <= self.guaranteed[preemptor.namespace]

    async def watch(self, seconds):
        for _ in range(int(seconds * 4)):
            await self.wait(0.25)
            # A victim that was evicted before any summary showed it can be in a member unseen.
            for member, gpus in self.sizes.items() if self.min_runtime else ():
                assert self.used(member) <= gpus, "overcommitted"

    async def come_to_rest(self):
        for _ in range(20):
            before = len(self.writes), len(self.finished)
            await self.watch(45)
            if before == (len(self.writes), len(self.finished)):
                return
        pytest.fail(f"it never comes to rest: {self.evictions[-10:]}, {self.writes[-10:]}")

    def check_rest(self):
        free = {name: gpus - self.used(name) for name, gpus in self.sizes.items()}
        waiting = [each for each in self.unfinished().values() if sharing.lacking(each)]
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
        dice = self.dice
        for number in range(24):
            self.submit_one(f"w{number}")
            await self.wait(dice.choice((0.02, 0.1, 0.2)))
            if dice.random() < 0.2:
                self.scheduler.kill()
            await self.watch(dice.choice((0, 1, 6)))
        await self.come_to_rest()
        evictions = len(self.evictions)
        for victim in self.check_rest()[:2]:
            if self.binding(victim).namespace not in self.strict | self.limits.keys():
                preempted = len(self.told("Preempting", victim))
                self.delete(victim)
                self.submit(self.written[victim])
                await self.watch(15)
                assert not self.told("Preempting", victim)[preempted:], "it preempted when it was submitted again"
        return evictions


@pytest.mark.parametrize("seed", sorted({*range(int(os.environ.get("SHARING_SEEDS", "25"))), *HARD}))
@simulated
async def test_the_rules_hold_and_all_comes_to_rest(seed):
    await History(seed).run()


def test_these_histories_do_preempt():
    @simulated
    async def evictions(seed):
        return await History(seed).run()

    assert sum(map(evictions, range(3))) >= 5
