"""The real scheduler and descheduler beside members that are slow, report late, and fail. One step is one second.

Of Karmada it plays what moves depend on: Works that are applied and deleted late, and not at all in a cluster that is
down; reports that stay in the binding meanwhile; NoExecute taints; application failover; eviction tasks; and quota.
"""

import collections
import random

from moorage.api import move
from moorage.decision.commit import Superseded
from moorage.kube.errors import TransportError
from tests.descheduler import karmada
from tests.descheduler.world import World, cluster, only

SAFE = {"SafeMoves": {}}
DRAIN = {"key": "moorage/drain", "effect": "NoSchedule"}
DOWN = {"key": "down", "effect": "NoExecute"}
NEVER = float("inf")


class Copy:
    """One workload in one member."""

    def __init__(self, ready=0):
        self.count = ready or None  # as applied; None while there is no object
        self.pods = [0] * ready  # when each becomes ready
        self.asked = self.count
        self.orders, self.reports = collections.deque(), collections.deque()
        self.reported = (ready, ready) if ready else None
        self.unhealthy_since = None

    def ready(self, now):
        return sum(at <= now for at in self.pods)


class Simulation(World):
    is_karmadas = False

    def __init__(self, *objects, strategies=(), limits=None, args=None, config=None, seed=0, **options):
        self.chance = random.Random(seed)
        self.copies = collections.defaultdict(lambda: collections.defaultdict(Copy))  # by binding, then cluster
        self.start_seconds, self.lag, self.kill_chance = (3, 3), (1, 1), 0
        self.broken = set()  # clusters in which no new pod becomes ready
        self.history = collections.defaultdict(list)
        self.lowest, self._is_killed = {}, False
        config = config or only(*strategies, limits={"coolDown": "0", **(limits or {})})
        super().__init__(*objects, config=config, args=args, **options)

    def add(self, obj):
        super().add(obj)
        if obj["kind"].endswith("ResourceBinding"):
            name = obj["spec"]["resource"]["name"]
            self.history[name].append(self.targets(name))
            for where, count in self.targets(name).items():
                self.copies[name][where] = Copy(count)
                if not count:
                    self.copies[name][where].count = self.copies[name][where].asked = 0

    # What people and the fleet do

    def edit(self, name="web", **placement):
        self.change(name, {"spec": {"placement": placement}})

    def send(self, *clusters, name="web"):
        self.edit(name, clusterAffinity={"clusterNames": list(clusters)})

    def scale(self, replicas, name="web"):
        self.change(name, {"spec": {"replicas": replicas}})

    def taint(self, where, *taints):
        self.change(where, {"spec": {"taints": list(taints) or None}})

    def set_up(self, where, is_up):
        self.change(where, {"status": {"conditions": cluster(where, ready=is_up)["status"]["conditions"]}})

    def reschedule(self, name="web"):
        self.wait(1)
        self.change(name, {"spec": {"rescheduleTriggeredAt": karmada.timestamp(self.now)}})

    # What is seen

    def binding(self, name="web"):
        return self._decoded(name)

    def is_up(self, where):
        return self.clusters[where]["status"]["conditions"][0]["status"] == "True"

    def running(self, name="web"):
        counts = {where: copy.ready(self.now) for where, copy in self.copies[name].items() if self.is_up(where)}
        return {where: count for where, count in counts.items() if count}

    def move(self, name="web"):
        return move.of(self.binding(name))

    def condition(self, name="web"):
        return self.binding(name).scheduled.reason

    def told(self, reason):
        events = (*self.scheduler_events, *self.events)
        return [message for kind, each, message in events if each == reason and kind.endswith("Binding")]

    def gauge(self, name, **labels):
        return self.scheduler_registry.get_sample_value(name, labels)

    # Time

    async def run(self, seconds, *, until=None, step=1):
        for _ in range(0, seconds, step):
            await self.second(step)
            if until and until():
                break
        assert not self.metric("held_total", reason="Error")
        assert until is None or until(), (self.history, [self.move(name) for name in self.bindings])

    async def second(self, step=1):
        self.wait(step)
        self._play_karmada()
        if int(self.now) % 10 < step:
            await self._rounds.run_one()
        await self._draining.run_once()
        await self._rounds.follow_requests()
        await self.tend()
        if self._is_killed:
            self._is_killed = False
            self.restart()
        await self.schedule()
        if self._is_killed:
            self._is_killed = False
            self.restart_scheduler()
        self._play_members()
        for name in self.bindings:
            total = sum(self.running(name).values())
            self.lowest[name] = min(self.lowest.get(name, total), total)

    async def schedule(self):
        for name in self.bindings:
            for _ in range(5):
                try:
                    if not self._scheduler.serves(binding := self._decoded(name)):
                        break
                    if not (await self._placer.place(binding)).again:
                        break
                except Superseded:
                    pass
            else:
                raise AssertionError(f"{name} needs pass after pass")

    # As the API server

    def as_the_scheduler_reads(self, obj):
        return obj

    def scheduler_writes(self, name, patch):
        self._maybe_kill()
        super().scheduler_writes(name, patch)
        if self.targets(name) != self.history[name][-1]:
            self.history[name].append(self.targets(name))

    async def patch(self, path, body):
        self._maybe_kill()
        return await super().patch(path, body)

    def _maybe_kill(self):
        """A program that is killed before a write makes no further one, and starts again with nothing in memory."""
        self._is_killed |= self.chance.random() < self.kill_chance
        if self._is_killed:
            raise TransportError("killed")

    def _free(self, where):
        size = int(self.clusters[where]["status"]["resourceSummary"]["allocatable"]["cpu"])
        return max(0, self.usable.get(where, size) - self._used(where))

    def _used(self, where):
        return sum(len(copies[where].pods) for copies in self.copies.values() if where in copies)

    # As Karmada and its members

    def evict(self, name, where, reason):
        task = {"fromCluster": where, "purgeMode": "Gracefully", "reason": reason}
        staying = [each for each in self.bindings[name]["spec"]["clusters"] if each["name"] != where]
        tasks = list((self.tasks(name) | {where: task}).values())
        self.change(name, {"spec": {"clusters": staying or None, "gracefulEvictionTasks": tasks}})

    def _play_karmada(self):
        self.end_evictions()
        for name in self.bindings:
            tolerated = self.binding(name).failover.unhealthy_seconds
            for where in self.targets(name):
                copy = self.copies[name][where]
                is_unhealthy = copy.reported is not None and copy.reported[1] < copy.reported[0]
                copy.unhealthy_since = (copy.unhealthy_since or self.now) if is_unhealthy else None
                if DOWN in self.clusters[where]["spec"].get("taints", ()):
                    self.evict(name, where, "TaintUntolerated")
                elif tolerated and is_unhealthy and self.now - copy.unhealthy_since > tolerated:
                    self.evict(name, where, "ApplicationFailure")

    def _play_members(self):
        for name in self.bindings:
            targets, tasks, copies = self.targets(name), self.tasks(name), self.copies[name]
            is_waiting = any(task.get("purgeMode") == "Directly" and copies[at].pods for at, task in tasks.items())
            for where in filter(self.is_up, self.clusters):
                is_kept = where in tasks and tasks[where].get("purgeMode") != "Directly"
                if not is_kept and not (is_waiting and where in targets):
                    self._order(copies[where], targets.get(where))
                self._apply(copies[where], where)
            if self.binding(name).resource.kind in ("Deployment", "StatefulSet"):
                reports = [karmada.report(at, *copies[at].reported) for at in sorted(copies) if copies[at].reported]
                self.report(*reports, name=name)
        if int(self.now) % 5 == 0:
            for where in filter(self.is_up, self.clusters):
                self.change(where, {"status": {"resourceSummary": {"allocated": {"cpu": str(self._used(where))}}}})

    def _order(self, copy, count):
        if count != copy.asked:
            copy.asked = count
            copy.orders.append((self.now + self.chance.randint(*self.lag), count))

    def _apply(self, copy, where):
        while copy.orders and copy.orders[0][0] <= self.now:
            copy.count = copy.orders.popleft()[1]
            copy.pods = sorted(copy.pods)[: copy.count or 0]
        if where not in self.broken:
            copy.pods = [at for at in copy.pods if at != NEVER]
        for _ in range(min((copy.count or 0) - len(copy.pods), self._free(where))):
            copy.pods.append(NEVER if where in self.broken else self.now + self.chance.randint(*self.start_seconds))
        state = None if copy.count is None else (copy.count, copy.ready(self.now))
        if state != (copy.reports[-1][1] if copy.reports else copy.reported):
            copy.reports.append((self.now + self.chance.randint(*self.lag), state))
        while copy.reports and copy.reports[0][0] <= self.now:
            copy.reported = copy.reports.popleft()[1]
