"""The descheduler one round at a time, beside a scheduler like Karmada's, so that a test can order their writes.

Every pod takes one CPU. Time passes only in `tick` and `wait`. For the real loops, see tests/support/world.py.
"""

import collections
import copy
import json

from prometheus_client import CollectorRegistry

from moorage import testing
from moorage.api import binding as bindings
from moorage.api import cluster as clusters
from moorage.api.merge import merge_patch
from moorage.api.resources import Counts
from moorage.clock import Clock, Stopped
from moorage.decision.mirror import Mirror
from moorage.descheduler.handover_watcher import HandoverWatcher
from moorage.descheduler.loop import Descheduler
from moorage.descheduler.metrics import Metrics
from moorage.descheduler.writer import MoveWriter
from moorage.kube.errors import ApiError
from moorage.simulation import controllers
from moorage.testing._objects import merged
from moorage.writes.guarded import BindingWriter
from tests.descheduler import karmada
from tests.scheduler.parts import Recorder, a_placer
from tests.support import workloads
from tests.support.world import configured, with_plugins

HEADER = {"apiVersion": "moorage/v1alpha1", "kind": "DeschedulerConfiguration"}


def only(*names, **rest):
    return {"strategies": [{"name": name} for name in names], **rest}


def cluster(name, cpus=100, **options):
    return testing.cluster(name, allocatable={"cpu": cpus}, **options)


def configure(config=None, *flags, plugins=(), args=None):
    """`args` names the scheduler's further plugins, each with its arguments."""
    return configured(config, args and with_plugins(args), flags, plugins)


class _Ahead(Clock):
    def __init__(self, world):
        self._world = world

    def now(self):
        return self._world.now + self._world.scheduler_clock_ahead

    monotonic = now


class _Api:
    """The scheduler's way to the world's bindings, whose writes are not listed with the descheduler's."""

    def __init__(self, world):
        self._world = world

    async def patch(self, path, body):
        path, is_dry, _ = path.removesuffix("/status").partition("?dryRun=All")
        if not is_dry:
            self._world.scheduler_writes(self._world._name_at(path), json.loads(body))
        return await self.get(path)

    async def get(self, path):
        return json.dumps(self._world.as_the_scheduler_reads(json.loads(await self._world.get(path)))).encode()


class World:
    def __init__(self, *objects, config=None, flags=(), plugins=(), args=None):
        self._clock = Stopped(1_800_000_000.0)
        self.scheduler_clock_ahead = 0
        self.clusters, self.bindings, self.workloads = {}, {}, []
        self.usable = {}  # CPUs that pods can really get, where that is fewer than the cluster's status suggests
        self.stuck = None  # the estimators' answers by cluster, in place of the played members'
        self.asked, self.writes, self.events = [], [], []
        self.before_write = None
        self.wanted = collections.defaultdict(dict)  # by cluster, then by binding
        self.ready = collections.defaultdict(collections.Counter)
        self._configured = configure(config, *flags, plugins=plugins, args=args)
        self.requests, self.scheduler_events = [], Recorder()
        self.quota = None  # the most replicas that all targets may add up to
        self._mirrors = {}
        self.restart_scheduler()
        self.restart()
        for each in objects:
            self.add(each)

    @property
    def now(self):
        return self._clock.at

    def restart_scheduler(self):
        self._scheduler, self.scheduler_registry = (
            self._configured.setup.decider(estimators=self, clock=_Ahead(self)).as_karmada(),
            CollectorRegistry(),
        )
        self._mirrors["scheduler"] = mirror = Mirror(self._scheduler)
        for each in [*self.workloads, *self.clusters.values(), *self.bindings.values()]:
            self._publish(each)
        self._placer = a_placer(
            mirror,
            _Api(self),
            self.scheduler_events,
            self.scheduler_registry,
        )

    def as_the_scheduler_reads(self, obj):
        return merge_patch(obj, {"metadata": {"annotations": {"moorage/move-request": None, "moorage/move": None}}})

    def scheduler_writes(self, name, patch):
        self._admit(name, patch)
        self.change(name, patch)

    def restart(self):
        """A new descheduler, which remembers nothing."""
        self.registry = CollectorRegistry()
        metrics = Metrics(self.registry, [each.name for each in self._configured.file.strategies])
        self._decider = self._configured.setup.decider(estimators=self, clock=self._clock)
        self._mirrors["descheduler"] = mirror = Mirror(self._decider)
        writer = MoveWriter(BindingWriter(self, mirror), self)
        descheduler = Descheduler(mirror, self._configured.for_the_loop(), metrics, self)
        self._rounds, self._draining = descheduler.parts(None if self._configured.settings.dry_run else writer)
        self._watcher = HandoverWatcher(self._decider, writer, metrics)
        for each in [*self.workloads, *self.clusters.values(), *self.bindings.values()]:
            self._publish(each)

    # Objects

    def add(self, obj):
        if workloads.is_workload(obj):
            self.workloads.append(obj)
            self._publish(obj)
            return
        obj = merged(obj, {"metadata": {"generation": 1, "resourceVersion": "1", "uid": obj["metadata"]["name"]}})
        if obj["kind"] == "Cluster":
            self.clusters[obj["metadata"]["name"]] = obj
        else:
            name = obj["spec"]["resource"]["name"]
            self.bindings[name] = obj
            for each in obj.get("status", {}).get("aggregatedStatus", ()):
                if isinstance(status := each.get("status"), dict) and isinstance(status.get("readyReplicas", 0), int):
                    self.wanted[each["clusterName"]][name] = status.get("replicas", 0)
                    self.ready[each["clusterName"]][name] = status.get("readyReplicas", 0)
        self._publish(obj)

    def change(self, name, patch, *, watched=True):
        """Merge a patch into a binding or a cluster. Unless `watched`, no cache hears of it."""
        store = self.bindings if name in self.bindings else self.clusters
        old = store[name]
        new = merge_patch(old, patch)
        if new != old:
            generation = old["metadata"]["generation"] + (new["spec"] != old["spec"])
            version = str(int(old["metadata"]["resourceVersion"]) + 1)
            store[name] = new = merge_patch(new, {"metadata": {"generation": generation, "resourceVersion": version}})
            if watched:
                self._publish(new)

    def report(self, *reports, name="web"):
        self.change(name, {"status": {"aggregatedStatus": list(reports)}})

    def describe(self, name="web", **options):
        """Give a binding the workload that it propagates, or another version of it."""
        self.add(workloads.workload_of(self.bindings[name], **options))
        return self

    def targets(self, name="web"):
        return karmada.targets(self.bindings[name])

    def tasks(self, name="web"):
        return controllers.tasks(self.bindings[name])

    def running(self, name="web"):
        return {cluster: ready[name] for cluster, ready in self.ready.items() if ready[name]}

    def metric(self, name, **labels):
        samples = (sample for family in self.registry.collect() for sample in family.samples)
        named = (sample for sample in samples if sample.name == f"moorage_descheduler_{name}")
        return sum(sample.value for sample in named if labels.items() <= sample.labels.items())

    # The programs

    async def round(self):
        """Returns the reasons for which bindings were held back."""
        before, asked = self._held(), len(self.requests)
        await self._rounds.run_one()
        for name in self.requests[asked:]:
            await self._placer.place(self._decoded(name))
        await self._rounds.follow_requests()
        held = self._held() - before
        assert "Error" not in held
        return dict(held)

    async def tend(self):
        await self._watcher.run_once()

    async def schedule(self):
        for name in self.bindings:
            if self._scheduler.serves(binding := self._decoded(name)):
                await self._placer.place(binding)

    def end_evictions(self):
        for name, binding in self.bindings.items():
            self.change(name, {"spec": {"gracefulEvictionTasks": controllers.tasks_to_keep(binding, self.now) or None}})

    def run_members(self):
        """Pods that were asked for last time start if there is room; those no longer asked for stop at once."""
        for where, obj in self.clusters.items():
            ready, before, wanted = self.ready[where], self.wanted[where], {}
            for name in self.bindings:
                if where in self.targets(name):
                    wanted[name] = self.targets(name)[where]
                elif where in self.tasks(name):
                    wanted[name] = before.get(name, 0)
                ready[name] = min(ready[name], wanted.get(name, 0))
            for name, count in wanted.items():
                ready[name] += max(0, min(min(count, before.get(name, 0)) - ready[name], self._free(where)))
            self.wanted[where] = wanted
            usage = {"allocated": {"cpu": str(sum(wanted.values()))}}
            self.change(obj["metadata"]["name"], {"status": {"resourceSummary": usage}})
        for name in self.bindings:
            present = [where for where in self.clusters if name in self.wanted[where]]
            self.report(*(karmada.report(at, self.wanted[at][name], self.ready[at][name]) for at in present), name=name)

    async def react(self):
        """Everything but a round, with the eviction controller ahead of the members, as it usually is."""
        for _ in range(2):
            self.end_evictions()
            await self.schedule()
            await self.tend()
        self.run_members()

    async def tick(self, seconds=120):
        self.wait(seconds)
        held = await self.round()
        for _ in range(3):
            await self.react()
        return held

    def wait(self, seconds):
        self._clock.at += seconds

    # As the descheduler's API server, Event recorder and estimators

    async def get(self, path):
        return json.dumps(self.bindings[self._name_at(path)]).encode()

    async def patch(self, path, body):
        if self.before_write:
            self.before_write()
        path, is_dry, _ = path.removesuffix("/status").partition("?dryRun=All")
        name, patch = self._name_at(path), json.loads(body)
        self._admit(name, patch)
        if is_dry:
            return await self.get(path)
        if patch["metadata"]["resourceVersion"] != self.bindings[name]["metadata"]["resourceVersion"]:
            raise ApiError(409, "Conflict")
        if patch["metadata"].get("annotations", {}).get("moorage/move-request"):
            self.requests.append(name)
        elif "spec" in patch:
            self.writes.append((name, copy.deepcopy(patch["spec"])))
        self.change(name, patch)
        return await self.get(path)

    def normal(self, about, reason, message):
        self.events.append((about.kind, reason, message))

    warning = normal

    async def unschedulable(self, names, resource, threshold):
        self.asked.append(sorted(names))
        if self.stuck is not None:
            return {where: self.stuck[where] for where in names if where in self.stuck}
        waiting = {
            where: self.wanted[where].get(resource.name, 0) - self.ready[where][resource.name] for where in names
        }
        return {where: 0 if self._free(where) else count for where, count in waiting.items()}

    async def replicas(self, names, resource, requirements, assumed):
        taken = {at: sum(part.replicas for each in assumed.get(at, ()) for part in each.components) for at in names}
        return Counts({where: max(0, self._free(where) - taken[where]) for where in names})

    def put_cluster(self, name, sync_mode):
        pass

    def remove_cluster(self, name):
        pass

    def _admit(self, name, patch):
        after = {**self.bindings, name: merge_patch(self.bindings[name], patch)}
        was, will_be = (
            sum(sum(karmada.targets(each).values()) for each in state.values()) for state in (self.bindings, after)
        )
        if self.quota is not None and was != will_be > self.quota:
            raise ApiError(403, "QuotaExceeded", "FederatedResourceQuota(default/quota) exceeded for resource cpu")

    def _free(self, where):
        size = int(self.clusters[where]["status"]["resourceSummary"]["allocatable"]["cpu"])
        return max(0, self.usable.get(where, size) - self.ready[where].total())

    def _name_at(self, path):
        for name, binding in self.bindings.items():
            if path.endswith(f"/{binding['metadata']['name']}"):
                return name
        raise ApiError(404, "NotFound")

    def _decoded(self, name):
        return self._scheduler.bindings.stored[
            bindings.Key(self.bindings[name]["metadata"].get("namespace", ""), self.bindings[name]["metadata"]["name"])
        ]

    def _publish(self, obj):
        for program, mirror in self._mirrors.items():
            if workloads.is_workload(obj):
                workloads.publish(obj, mirror)
            elif obj["kind"] == "Cluster":
                mirror.set_cluster(obj["metadata"]["name"], clusters.decode(json.dumps(obj).encode()))
            else:
                seen = self.as_the_scheduler_reads(obj) if program == "scheduler" else obj
                binding = bindings.decode(json.dumps(seen).encode())
                mirror.set_binding(binding.key, binding)

    def _held(self):
        held = collections.Counter()
        for family in self.registry.collect():
            for sample in family.samples:
                if sample.name == "moorage_descheduler_held_total":
                    held[sample.labels["reason"]] += int(sample.value)
        return held
