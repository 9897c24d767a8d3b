"""Seeded histories in which everything happens during moves. Ready replicas never dip, and all comes to rest."""

import os

import pytest

from moorage import testing
from tests.descheduler.world import cluster
from tests.moves.simulation import DOWN, DRAIN, Simulation
from tests.support.objects import weights
from tests.support.world import simulated

SEEDS = range(int(os.environ.get("MOVE_SEEDS", "60")))
NAMES = ("a", "b", "c", "d")
PROD = {"env": "prod"}
NOWHERE = {"clusterAffinity": {"clusterNames": ["none"], "labelSelector": None}, "clusterAffinities": None}
DEADLINE = 40


def a_placement(chance):
    some = sorted(chance.sample(NAMES, chance.randint(1, 3)))
    nothing = dict.fromkeys(("clusterAffinity", "clusterAffinities", "spreadConstraints"))
    terms = [{"affinityName": "first", "clusterNames": some[:1]}, {"affinityName": "second"}]
    return nothing | chance.choice(
        [
            {"clusterAffinity": {"clusterNames": some, "labelSelector": None}},
            {"clusterAffinity": {"clusterNames": some, "labelSelector": None}},
            {"clusterAffinity": {"clusterNames": None, "labelSelector": {"matchLabels": PROD}}},
            {"clusterAffinities": terms},
            {"spreadConstraints": [{"spreadByField": "cluster", "minGroups": 1, "maxGroups": chance.randint(1, 2)}]},
        ]
    )


class History(Simulation):
    """`floor` is what each workload had ready when it was last whole, less what failures have taken since."""

    def __init__(self, seed):
        self.floor = {}
        surge = [1, 3, "25%", "100%"][seed % 4]
        super().__init__(
            *(cluster(name, 40, labels=PROD) for name in NAMES),
            strategies=("Drain", "Rebalance", "ViolatedAffinity"),
            limits={"maxSurge": surge, "moveDeadline": f"{DEADLINE}s", "coolDown": "5s"},
            args={"SafeMoves": {"maxSurge": surge, "deadline": f"{DEADLINE}s"}},
            seed=seed,
        )
        self.karmada.on_eviction = lambda key, where: self.lose(where, self.api.bindings[key].resource.name)
        for name in ("w0", "w1"):
            strategy = self.chance.choice(["Duplicated", "StaticWeight", "DynamicWeight", "Aggregated"])
            options = {"replicas": self.chance.randint(1, 10), "requests": {"cpu": 1}, "strategy": strategy}
            self.add(testing.binding(name, placement=a_placement(self.chance), **options))

    def is_whole(self, name):
        binding = self.binding(name)
        reported = {each.cluster: each.ready_replicas for each in binding.members}
        is_placed = binding.observed_generation == binding.generation and not binding.evicting
        is_quiet = not any(copy.orders or copy.reports for copy in self.copies(name).values())
        return is_placed and is_quiet and self.ready(name) == reported == binding.targets

    def on_pods(self, name):
        story = name, self.history[name][-6:], self.ready(name), self.move(name)
        assert sum(self.ready(name).values()) >= self.floor.get(name, 0), story

    async def wait(self, seconds):
        await super().wait(seconds)
        for name in self.keys:
            ready, replicas = sum(self.ready(name).values()), self.binding(name).replicas
            if self.is_whole(name):
                self.floor[name] = min(ready, replicas)
            elif self._has_grown(name):
                self.floor[name] = replicas

    def _has_grown(self, name):
        """A scale-up during a move is ready, and is not being undone."""
        stored, replicas = self.move(name), self.binding(name).replicas
        is_moving = stored is not None and stored.state == "Moving" and stored.replicas == replicas
        is_proven = is_moving and sum(stored.proven.values()) >= replicas and self._is_all_proven(name)
        return is_proven and stored.targets == self.targets(name) and not self.tasks(name)

    def lose(self, where, *names):
        for name in names or self.keys:
            if copy := self.copies(name).get(where):
                self.floor[name] = max(0, self.floor.get(name, 0) - len(copy.pods))

    async def disturb(self):
        chance = self.chance
        name, where = chance.choice(list(self.keys)), chance.choice(NAMES)
        match chance.choice(
            ["nowhere"] + ["edit"] * 4 + ["scale"] * 3 + ["weights", "fresh", "label", "drain", "lift", "lift", "fail"]
        ):
            case "edit":
                self.edit(name, **a_placement(chance))
            case "nowhere":
                self.edit(name, **a_placement(chance) | NOWHERE)
            case "weights":
                if self.binding(name).placement.strategy.value == "StaticWeight":
                    self.edit(name, **weights(**{each: chance.randint(1, 3) for each in NAMES}))
            case "scale":
                was, now = self.binding(name).replicas, chance.randint(1, 10)
                # A scale-down does not wait, and takes from all clusters alike, ready or not.
                is_blind = now < was and (self.floor.get(name, 0) < was or len(self.history[name][-1]) > 1)
                self.floor[name] = (
                    0 if is_blind and not self._is_all_proven(name) else min(self.floor.get(name, 0), now)
                )
                self.scale(now, name)
            case "fresh":
                await self.reschedule(name)
            case "label":
                self.change(where, {"metadata": {"labels": chance.choice([PROD, None])}})
            case "drain":
                self.taint(where, DRAIN)
            case "lift":
                self.heal(where)
            case "fail":
                self._fail(where)

    def _is_all_proven(self, name):
        stored = self.move(name)
        relied_on = stored.proven if stored and stored.goal is not None else self.targets(name)
        return all(self.ready(name).get(where, 0) >= count for where, count in relied_on.items())

    def _fail(self, where):
        how = self.chance.choice(["no pod starts", "outage", "evicted", "outage and evicted", "quota"])
        if how == "no pod starts":
            self.set_broken(where)
        if how == "quota":
            self.quota = sum(sum(self.targets(name).values()) for name in self.keys) + self.chance.randint(0, 2)
        if "outage" in how and self.members[where].is_up:
            self.lose(where)
            self.set_up(where, False)
        if "evicted" in how:
            self.taint(where, DOWN)

    def heal(self, where):
        self.quota = None
        self.set_broken(where, False)
        self.taint(where)
        self.set_up(where, True)


@pytest.mark.parametrize("seed", SEEDS)
@simulated
async def test_ready_replicas_never_dip_and_all_comes_to_rest(seed):
    world = History(seed)
    await world.run(12)
    world.start_seconds, world.lag, world.kill_chance = (1, 8), (0, 4), 0.1
    for _ in range(10):
        await world.disturb()
        await world.run(world.chance.choice([1, 2, 5, 10, 30]))

    for where in NAMES:
        world.heal(where)
        world.change(where, {"metadata": {"labels": PROD}})
    for name in world.keys:
        if world.stored(name)["spec"]["placement"].get("clusterAffinity") == {"clusterNames": ["none"]}:
            world.edit(name, **a_placement(world.chance))
    world.kill_chance, quiet = 0, 0
    for _ in range(1000):
        before = dict(world.api.bindings)
        await world.run(5)
        quiet = quiet + 1 if before == world.api.bindings else 0
        if quiet * 5 > 2 * DEADLINE and not any(map(world.tasks, world.keys)):
            break
    else:
        pytest.fail(f"no rest: {[each[-6:] for each in world.history.values()]}")
    for name in world.keys:
        targets, replicas, stored = world.targets(name), world.binding(name).replicas, world.move(name)
        assert world.ready(name) == targets
        assert stored is None or stored.state == "GivenUp", stored
        is_duplicated = world.binding(name).placement.strategy.value == "Duplicated"
        assert set(targets.values()) == {replicas} if is_duplicated else sum(targets.values()) == replicas, stored
