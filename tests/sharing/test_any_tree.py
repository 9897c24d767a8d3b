"""Random trees of queues: limits hold, guarantees are met, and all comes to rest.

SHARING_SEEDS=1000 runs more.
"""

import os
import random

import pytest

from moorage.api import sharing
from tests.sharing.objects import GPU, config, queue, service, workload
from tests.sharing.world import World
from tests.support.world import simulated

CORES_A_GPU = 4


class Organisation(World):
    """A fleet of one cluster has no fragments, so there every guarantee can be met."""

    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        sizes = {"a": 24} if seed % 2 else dict.fromkeys("abc", 8)
        self.queues, self.is_fair = {}, seed % 4 > 1
        self.grow("", sum(sizes.values()), dice.randint(1, 3))
        self.teams = [name for name, each in self.queues.items() if each["namespaces"]]
        rules = {"reclaim": "FairShare" if self.is_fair else "Guarantees"}
        rules |= {"usageHalfLife": "1m"} if dice.random() < 0.3 else {}
        super().__init__(sizes, config(*self.queues.values(), **rules), cores=CORES_A_GPU)

    def grow(self, parent, gpus, levels):
        dice = self.dice
        for number in range(dice.randint(2, 3)):
            name, own = f"{parent or 'q'}{number}", dice.randint(0, gpus)
            gpus, is_parent = gpus - own, levels > 1 and dice.random() < 0.6
            limit = own + dice.randint(1, 8) if dice.random() < 0.25 else None
            self.queues[name] = queue(name, own, limit, parent=parent, weight=dice.randint(1, 3))
            if own and dice.random() < 0.2:
                self.queues[name]["lendingLimit"] = {GPU: dice.randint(0, own)}
            if is_parent:
                self.queues[name]["namespaces"] = []
                self.grow(name, own, levels - 1)

    def path(self, name):
        return [name, *self.path(self.queues[name]["parent"])] if name else []

    def use(self, name):
        under = (each for each in self.unfinished().values() if name in self.path(each.namespace))
        return sum(sum(each.targets.values()) * each.requirements.amounts.get(GPU, 0) for each in under)

    def kept(self, name):
        below = sum(self.kept(each) for each, written in self.queues.items() if written["parent"] == name)
        lent = self.queues[name].get("lendingLimit", {}).get(GPU, 10**6)
        return max(below, self.queues[name]["guaranteed"][GPU] - lent - self.use(name))

    def on_write(self, program, old, new, patch):
        super().on_write(program, old, new, patch)
        if sum(new.targets.values()) <= sum(old.targets.values()) or GPU not in new.requirements.amounts:
            return
        path = self.path(new.namespace)
        for name in path:
            assert self.use(name) <= self.queues[name].get("limit", {}).get(GPU, 10**6), f"{name} is over its limit"
        if all(self.use(name) > self.queues[name]["guaranteed"][GPU] for name in path) and not self.finished:
            free = sum(self.sizes.values()) - sum(self.use(name) for name in self.queues if len(self.path(name)) == 1)
            others = (name for name, each in self.queues.items() if name not in path and each["parent"] in (*path, ""))
            assert free >= sum(map(self.kept, others)), "it took what is not lent"

    async def run(self):
        dice = self.dice
        for number in range(30):
            make, team = dice.choice((workload, workload, service)), dice.choice(self.teams)
            requests = {GPU: 1, "cpu": dice.randint(1, CORES_A_GPU)} if dice.random() < 0.9 else {"cpu": 6}
            made = make(f"w{number}", dice.choice((1, 1, 2, 3, 4, 8)), dice.randrange(3), team=team, requests=requests)
            self.submit(made, dice.uniform(40, 90) if make is workload and dice.random() < 0.4 else None)
            await self.wait(dice.choice((0.1, 0.2, 3)))
            if dice.random() < 0.05:
                self.scheduler.kill()
        for _ in range(12):
            before = len(self.writes), len(self.finished)
            await self.wait(100)
            if before == (len(self.writes), len(self.finished)):
                return self.check_guarantees()
        pytest.fail(f"it never comes to rest: {self.evictions[-10:]}")

    def check_guarantees(self):
        for each in self.unfinished().values() if len(self.sizes) == 1 else ():
            # Its own queue may be keeping its limit for an earlier one.
            if "limit" in self.queues[each.namespace]:
                continue
            if lacking := sharing.lacking(each) * each.requirements.amounts.get(GPU, 0):
                guaranteed = self.queues[each.namespace]["guaranteed"][GPU]
                assert self.use(each.namespace) + lacking > guaranteed, f"{each.key} is owed its GPUs"


@pytest.mark.parametrize("seed", range(int(os.environ.get("SHARING_SEEDS", "24"))))
@simulated
async def test_limits_hold_guarantees_are_met_and_all_comes_to_rest(seed):
    await Organisation(seed).run()
