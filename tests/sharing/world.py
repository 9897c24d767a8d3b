"""A fleet of GPUs in the simulated world. A replica takes one, and its pod starts at once."""

from moorage.api import sharing
from moorage.simulation.members import Timing
from tests.sharing.objects import GPU, cluster
from tests.support.world import Story


class World(Story):
    """`sizes` are the clusters' GPUs."""

    def __init__(
        self,
        sizes,
        config,
        *,
        grace=3.0,
        heartbeat=1.0,
        latency=lambda: 0.01,
        node_size=None,
        cores=0,
        grain=0,
        **options,
    ):
        self.sizes, self.grace, self.seconds, self.graces = sizes, grace, {}, {}
        self.finished, self.evictions = {}, []
        timing = Timing(lambda: 0.02, lambda: 0, lambda key: self.graces[key], self.seconds.get, heartbeat, grain)
        super().__init__(config=config, timing=timing, **options)
        self.latency = latency
        for name, gpus in sizes.items():
            nodes = gpus // (node_size or gpus)
            patch = {"status": {"nodeSummary": {"totalNum": nodes, "readyNum": nodes}}} if node_size else None
            made = cluster(name, gpus, patch=patch)
            made["status"]["resourceSummary"]["allocatable"] |= {"cpu": str(cores * gpus)} if cores else {}
            self.add(made, nodes=nodes)
            self.members[name].on_change = self._note_an_end

    def submit(self, binding, seconds=None, grace=None):
        key = binding["metadata"]["namespace"], binding["metadata"]["name"]
        self.seconds[key], self.graces[key] = seconds, self.grace if grace is None else grace
        self.add(binding)

    def used(self, member):
        """By its pods, those that wait for a node too."""
        return sum(self.members[member].used(pending=each)[GPU] for each in (False, True))

    def unfinished(self):
        return {name: self.binding(name) for name in self.keys if name not in self.finished}

    def on_write(self, program, old, new, patch):
        if "preemptedBy" in (patch["metadata"].get("annotations", {}).get(sharing.ADMISSION) or ""):
            self.evictions.append(new.resource.name)

    def _note_an_end(self, copy):
        if copy.is_finished:
            self.finished.setdefault(copy.binding.resource.name, self.clock.monotonic())
