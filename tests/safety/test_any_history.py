"""No sequence of edits, taints, scalings, drains and preemptions causes a loss that its owner has not accepted.

Each write of the real scheduler and descheduler is judged here by what the test knows of the workload, and not by the
check itself. `LOSS_SEEDS` runs more histories.
"""

import collections
import os
import random
from typing import NamedTuple

import pytest

from moorage.api import move
from tests.descheduler.karmada import placed
from tests.descheduler.world import cluster
from tests.moves.simulation import DOWN, DRAIN, Simulation
from tests.support.workloads import CLAIM, CLAIM_TEMPLATES, RETAINED, budget, serving, workload_of
from tests.support.world import simulated

CLUSTERS, SIZE = "abc", 14
LOSSES = ("volumes", "running-work", "availability", "contents")
PROD = {"labelSelector": {"matchLabels": {"env": "prod"}}, "clusterNames": None}
CUSTOM = {"spec": {"resource": {"apiVersion": "example.com/v1"}}}
ARGS = {"Preemption": {"delay": "0s", "minRuntime": "0s"}}


class Sort(NamedTuple):
    kind: str
    stake: str = ""
    """What goes with a target."""
    spec: dict = {}
    has_replicas: bool = True
    min_available: int = 0


SORTS = {
    "web": Sort("Deployment"),
    "guarded": Sort("Deployment", min_available=2),
    "autoscaled": Sort("Deployment", spec={"labels": RETAINED}),
    "mounting": Sort("Deployment", "volumes", {"pod": CLAIM}),
    "db": Sort("StatefulSet", "volumes", CLAIM_TEMPLATES),
    "cache": Sort("StatefulSet"),
    "train": Sort("Job", "running-work"),
    "nightly": Sort("CronJob", "running-work", has_replicas=False),
    "disk": Sort("PersistentVolumeClaim", "volumes", has_replicas=False),
    "tenant": Sort("Namespace", "contents", has_replicas=False),
    "custom": Sort("Database", "contents", has_replicas=False),
}


class Judged(Simulation):
    def __init__(self, seed, flags=()):
        chance = random.Random(seed)
        self.accepted, self.floors = {}, {}
        clusters = [cluster(name, SIZE, labels={"env": "prod"}) for name in CLUSTERS]
        clusters = [
            serving(serving(each, "example.com/v1", "Database"), "v1", "PersistentVolumeClaim") for each in clusters
        ]
        super().__init__(
            *clusters, strategies=["Rebalance", "ViolatedAffinity", "Drain"], args=ARGS, seed=seed, flags=flags
        )
        self.start_seconds, self.lag, self.kill_chance = (1, 4), (1, 2), chance.choice([0, 0.05])
        for name in chance.sample(sorted(SORTS), 4):
            self._create(name, chance)

    def _create(self, name, chance):
        sort, where = SORTS[name], chance.sample(CLUSTERS, chance.randint(1, 2))
        strategy = chance.choice(["Duplicated", "StaticWeight", "DynamicWeight", "Aggregated"])
        count = 3 if sort.has_replicas else 0
        options = {"kind": sort.kind, "strategy": strategy, "placement": {"clusterAffinity": {"clusterNames": where}}}
        options |= {"replicas": count} if strategy == "Duplicated" else {}
        options |= {} if sort.has_replicas else {"requests": None}
        options |= {"namespace": ""} if sort.kind == "Namespace" else {"patch": CUSTOM} if name == "custom" else {}
        if sort.stake == "running-work":
            options["reports"] = [{"clusterName": at, "applied": True, "status": {"active": [{}]}} for at in CLUSTERS]
        binding = placed(name, targets=dict.fromkeys(where, count), **options)
        self.accepted[name] = [each for each in LOSSES if chance.random() < 0.2]
        self.add(workload_of(binding, may_lose=",".join(self.accepted[name]), **sort.spec))
        if sort.min_available:
            self.add(budget(name, minAvailable=sort.min_available))
        self.add(binding)

    async def disturb(self):
        chance, name, where = self.chance, self.chance.choice(sorted(self.accepted)), self.chance.choice(CLUSTERS)
        match chance.choice(["edit", "edit", "typo", "select", "label", "scale", "scale", "taint", "again", "urgent"]):
            case "edit":
                names = chance.sample(CLUSTERS, chance.randint(1, 3))
                self.edit(name, clusterAffinity={"clusterNames": names, "labelSelector": None})
            case "typo":
                self.send("nowhere", name=name)
            case "select":
                self.edit(name, clusterAffinity=PROD)
            case "label":
                self.change(where, {"metadata": {"labels": {"env": chance.choice(["prod", "test"])}}})
            case "scale" if SORTS[name].has_replicas and SORTS[name].kind != "Job":
                self.scale(chance.choice([0, 1, 2, 4, 7, 12, 20]), name)
            case "taint":
                self.taint(where, *chance.choice([[], [], [DRAIN], [DRAIN], [DOWN]]))
            case "again":
                await self.reschedule(name)
            case "urgent":
                patch = {"spec": {"schedulePriority": {"priority": 9}}, "status": {"aggregatedStatus": []}}
                urgent = f"urgent{len(self.keys)}"
                options = {"strategy": "Aggregated", "placement": {"clusterAffinity": {"clusterNames": [where]}}}
                self.add(placed(urgent, targets={}, replicas=chance.randint(8, SIZE), patch=patch, **options))

    def on_write(self, program, old, new, patch):
        self._judge(new.resource.name, old, new, "preemptedBy" in str(patch))

    def _judge(self, name, old, new, is_preempted):
        if not move.under_way(old):
            self.floors[name] = sum(self.ready(name).values())  # A move answers for those that were ready at its start.
        if name not in self.accepted or old.targets == new.targets:
            return
        sort, accepted, story = SORTS[name], self.accepted[name], (name, old.targets, new.targets, self.history[name])
        removed = old.targets.keys() - new.targets.keys()
        lowered = {at for at, count in old.targets.items() if new.targets.get(at, 0) < count}
        is_duplicated = old.placement.replica_scheduling.type == "Duplicated"
        kept = min(new.targets.get(at, 0) for at in lowered) if is_duplicated and lowered else sum(new.targets.values())
        is_raised = any(count > old.targets.get(at, 0) for at, count in new.targets.items())
        is_scale_down = kept >= old.replicas and (is_duplicated or not is_raised)
        if sort.stake and sort.stake not in accepted and not (is_preempted and sort.stake == "running-work"):
            assert not removed, story
            assert not lowered or is_scale_down, story
            has_left_all = old.targets and any(new.targets.values()) and not any(map(new.targets.get, old.targets))
            assert not has_left_all or old.evicting, story
        if is_preempted and "availability" not in accepted:
            assert name != "autoscaled", story
            ready = {each.cluster: each.ready_replicas or 0 for each in old.members}
            for at in lowered if not move.under_way(old) else ():
                assert new.targets.get(at, 0) >= min(sort.min_available, ready.get(at, 0), old.targets[at]), story
        elif sort.has_replicas and sort.kind != "Job" and "availability" not in accepted:
            self._judge_ready_replicas(name, old, new, story)

    def _judge_ready_replicas(self, name, old, new, story):
        """By the reports, since no program can know of a pod that has only just become ready."""
        running, is_edit = collections.Counter(self.ready(name)), old.is_fresh or old.annotations != new.annotations
        if SORTS[name].kind == "StatefulSet" and is_edit and not old.annotations.get("moorage/move-request"):
            return  # An edit may stop what cannot run twice.
        reported = {each.cluster: each.ready_replicas or 0 for each in old.members}
        ready = {at: min(count, reported.get(at, 0), running[at]) for at, count in old.targets.items()}
        left = sum(min(running[at], new.targets.get(at, 0)) for at in ready)
        is_moved = any(at not in new.targets or new.targets[at] < min(n, old.replicas) for at, n in ready.items() if n)
        is_only_fewer = all(count <= old.targets.get(at, 0) for at, count in new.targets.items())
        if is_moved and not (is_only_fewer and sum(new.targets.values()) >= old.replicas):
            assert left >= min(sum(ready.values()), old.replicas, self.floors[name]), story


@pytest.mark.parametrize("seed", range(int(os.environ.get("LOSS_SEEDS", "40"))))
@simulated
async def test_nothing_is_lost_that_was_not_accepted(seed):
    world = Judged(seed)
    for _ in range(14):
        await world.disturb()
        await world.run(world.chance.choice([1, 3, 12]))


def test_the_judge_sees_a_loss_without_the_check():
    @simulated
    async def is_faulted(seed):
        world = Judged(seed, ["--preset=karmada"])
        try:
            for _ in range(14):
                await world.disturb()
                await world.run(3)
        except AssertionError:
            return True
        return False

    assert sum(map(is_faulted, range(16))) >= 4
