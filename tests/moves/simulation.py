"""The simulated world for moves. Every pod takes one CPU, and the descheduler has a round every ten seconds."""

import collections
import random

from moorage.api import move
from moorage.api.merge import merge_patch
from moorage.kube.errors import ApiError
from moorage.simulation.members import Timing
from tests.descheduler import karmada
from tests.descheduler.world import only
from tests.support.world import Story, with_plugins

DRAIN = {"key": "moorage/drain", "effect": "NoSchedule"}
DOWN = {"key": "down", "effect": "NoExecute"}


class Simulation(Story):
    def __init__(self, *objects, strategies=(), limits=None, args=None, config=None, seed=0, **options):
        self.chance = chance = random.Random(seed)
        self.start_seconds, self.lag, self.kill_chance = (3, 3), (1, 1), 0
        self.quota = None  # the most replicas that all targets may add up to
        self.lowest = {}  # the fewest ready replicas that each workload has had
        self.requests, self.spec_writes = [], []  # of the descheduler
        super().__init__(
            *objects,
            config=args and with_plugins(args),
            strategies=config or only(*strategies, limits={"coolDown": "0", **(limits or {})}),
            timing=Timing(lambda: chance.uniform(*self.lag), lambda: chance.uniform(*self.start_seconds)),
            **options,
        )
        self.webhook = self._require_quota
        for program in (self.scheduler, self.descheduler):
            program.dies_now, program.takeover_seconds = lambda: chance.random() < self.kill_chance, 0.5

    # What people and the fleet do

    def edit(self, name="web", **placement):
        self.change(name, {"spec": {"placement": placement}})

    def send(self, *clusters, name="web"):
        self.edit(name, clusterAffinity={"clusterNames": list(clusters)})

    def scale(self, replicas, name="web"):
        self.change(name, {"spec": {"replicas": replicas}})

    def taint(self, where, *taints):
        self.change(where, {"spec": {"taints": list(taints) or None}})

    async def reschedule(self, name="web"):
        await self.wait(1)  # It counts only in a later second than the last decision.
        self.change(name, {"spec": {"rescheduleTriggeredAt": karmada.timestamp(self.clock.now())}})

    def set_broken(self, where, is_broken=True):
        self.members[where].set_broken(is_broken)

    # What is seen

    def move(self, name="web"):
        return move.of(self.binding(name))

    def held(self):
        """How often the descheduler has left a binding alone, by reason."""
        samples = (each for family in self.descheduler.registry.collect() for each in family.samples)
        counts = collections.Counter()
        for each in samples:
            if each.name == "moorage_descheduler_held_total":
                counts[each.labels["reason"]] += int(each.value)
        return dict(+counts)

    # Time

    async def run(self, seconds, *, until=None):
        for _ in range(seconds):
            await self.wait(1)
            if until and until():
                return
        assert until is None, (self.history, [self.move(name) for name in self.keys])

    async def react(self):
        """Long enough for the programs to act, and too short for any member to."""
        await self.wait(0.2)

    async def wait(self, seconds):
        for member in self.members.values():
            member.on_change = lambda copy: self.on_pods(copy.binding.resource.name)
        for name in self.keys:
            self.on_pods(name)
        await super().wait(seconds)

    def on_pods(self, name):
        total = sum(self.ready(name).values())
        self.lowest[name] = min(self.lowest.get(name, total), total)

    def on_write(self, program, old, new, patch):
        if program is self.descheduler and patch["metadata"].get("annotations", {}).get(move.REQUEST):
            self.requests.append(new.resource.name)
        elif program is self.descheduler and "spec" in patch:
            self.spec_writes.append(new.resource.name)

    def _require_quota(self, key, patch):
        if self.quota is not None:
            was = sum(sum(each.targets.values()) for each in self.api.bindings.values())
            others = was - sum(self.api.bindings[key].targets.values())
            if was != others + sum(karmada.targets(merge_patch(self.api.bodies[key], patch)).values()) > self.quota:
                raise ApiError(403, "QuotaExceeded", "FederatedResourceQuota(default/quota) exceeded for resource cpu")
