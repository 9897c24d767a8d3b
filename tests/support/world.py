"""`moorage.simulation` for tests: bindings go by their workload's name, and what happens is noted."""

import collections
import functools
import json
import tempfile
from pathlib import Path

import structlog

from moorage.cli.commands import descheduler, scheduler
from moorage.cli.flags.command import Invocation
from moorage.simulation import api, controllers, virtual_time, world
from tests.support import workloads

HEADER = {"apiVersion": "moorage/v1alpha1"}


def simulated(test):
    """For an async test with a world. An error in the log fails it."""

    @functools.wraps(test)
    def run(*args, **arguments):
        with structlog.testing.capture_logs() as logged:
            result = virtual_time.run(test(*args, **arguments))
        assert [each for each in logged if each["log_level"] == "error"] == []
        return result

    return run


def with_plugins(args):
    """A scheduler's configuration that names these plugins, each with its arguments."""
    profile = {
        "plugins": {"multiPoint": {"enabled": [{"name": name} for name in args]}},
        "pluginConfig": [{"name": name, "args": given} for name, given in args.items() if given],
    }
    return {"profiles": [profile]}


def configured(of_descheduler=None, of_scheduler=None, flags=(), plugins=()):
    """The two files and the flags, as the descheduler reads them."""
    with tempfile.TemporaryDirectory() as folder:
        files = [("--config", "DeschedulerConfiguration", of_descheduler or {})]
        files += [("--scheduler-config", "SchedulerConfiguration", of_scheduler)] if of_scheduler else []
        for flag, kind, written in files:
            (path := Path(folder) / f"{kind}.yaml").write_text(json.dumps(HEADER | {"kind": kind} | written))
            flags = (f"{flag}={path}", *flags)
        return descheduler.configure(descheduler.COMMAND.parse(list(flags)), Invocation(plugins=plugins))


class Story(world.World):
    """Without `strategies`, the descheduler's configuration, no descheduler runs."""

    def __init__(self, *objects, config=None, strategies=None, flags=(), plugins=(), estimators=False, timing=None):
        of_descheduler = (strategies or {"strategies": []}) | {"predictWithEstimators": estimators}
        self.configured = configured(of_descheduler, config, ("--descheduling-interval=10s", *flags), plugins)
        setup = self.configured.setup
        super().__init__(
            setup,
            scheduler.RateLimiter().policy(setup.gates),
            descheduler=self.configured.for_the_loop() if strategies else None,
            timing=timing,
        )
        self.keys, self.history, self.writes, self._faults = {}, collections.defaultdict(list), [], []
        for program in filter(None, (self.scheduler, self.descheduler)):
            program.on_write = functools.partial(self._written, program)
        for each in objects:
            self.add(each)

    def on_write(self, program, old, new, patch):
        """For a subclass to judge. A failed assertion ends the next wait."""

    def add(self, obj, **options):
        if api.is_binding(obj):
            self.keys[name := obj["spec"]["resource"]["name"]] = api.key_of(obj)
        super().add(obj, **options)
        if api.is_binding(obj):
            self.history[name].append(self.targets(name))

    def change(self, name, patch):
        """A binding or a cluster."""
        self.api.change(self.keys.get(name, name), patch)

    def delete(self, name):
        self.api.delete(self.stored(name))
        del self.keys[name]

    def describe(self, name="web", **options):
        """Give a binding the workload that it propagates, or another version of it."""
        self.add(workloads.workload_of(self.stored(name), **options))
        return self

    def stored(self, name="web"):
        return self.api.bodies[self.keys.get(name, name)]

    def binding(self, name="web"):
        return self.api.bindings[self.keys[name]]

    def targets(self, name="web"):
        return dict(self.binding(name).targets)

    def tasks(self, name="web"):
        return controllers.tasks(self.stored(name))

    def reason(self, name="web"):
        return (condition := self.binding(name).scheduled) and condition.reason

    def message(self, name="web"):
        return self.binding(name).scheduled.message

    def copies(self, name="web"):
        found = {where: member.copies.get(self.keys[name]) for where, member in self.members.items()}
        return {where: copy for where, copy in found.items() if copy}

    def ready(self, name="web"):
        """In the clusters that are up."""
        return {at: copy.ready for at, copy in self.copies(name).items() if copy.ready and self.members[at].is_up}

    def told(self, reason, name=None):
        """The messages of the Events on bindings."""
        about = (each for each in self.api.events if each["involvedObject"]["kind"].endswith("Binding"))
        named = (each for each in about if name is None or each["involvedObject"]["name"] == self.keys[name].name)
        return [each["message"] for each in named if each["reason"] == reason]

    def metric(self, name, /, **labels):
        return self.scheduler.registry.get_sample_value(name, labels)

    async def wait(self, seconds):
        await super().wait(seconds)
        if self._faults:
            raise self._faults[0]

    def _written(self, program, old, new, patch):
        name = new.resource.name
        self.writes.append((name, "status" if "status" in patch else "spec"))
        if old.targets != new.targets and self.targets(name) != self.history[name][-1]:
            self.history[name].append(self.targets(name))
        try:
            self.on_write(program, old, new, patch)
        except AssertionError as fault:  # The program would take it for a failed write.
            self._faults.append(fault)
