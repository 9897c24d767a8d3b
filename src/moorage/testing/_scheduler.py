"""A scheduler whose control plane is in memory.

pytest imports this at every start wherever Moorage is installed, so the rest of Moorage is imported on first use.
"""

import asyncio
import concurrent.futures
import contextlib
import dataclasses
import json
import os
import textwrap
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from moorage.runtime import loops
from moorage.testing._objects import Object, merged

if TYPE_CHECKING:
    from moorage import Binding, Plugin
    from moorage.config.setup import Setup
    from moorage.decision.decide import Decision
    from moorage.framework.failures import Failure

T = TypeVar("T")

_HEADER = {"apiVersion": "moorage/v1alpha1", "kind": "SchedulerConfiguration"}


class ConfigurationError(ValueError):
    """The real scheduler would refuse to start. The message has one fault a line."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Outcome:
    """A decision. The details are those of the last affinity term that was tried."""

    targets: dict[str, int]
    """Replicas by cluster afterwards. A failure takes none away, but for `NoClusterFit` under the preset `karmada`."""
    reason: str
    """Of the `Scheduled` condition: `Success`, `NoClusterFit`, `Unschedulable`, `WouldLose` or `SchedulerError`."""
    message: str
    refused: dict[str, str]
    """Why each cluster was filtered out."""
    scores: dict[str, dict[str, int]]
    """For each score plugin, its score of each cluster that passed, before weighting."""
    notes: list[str]
    """What plugins gave to `cycle.note`, with `explain=True`."""
    warnings: list[tuple[str, str]]
    """The reason and message of each `cycle.warn`."""
    binding: Object = dataclasses.field(repr=False)
    """The binding with the decision written into it, fit to be decided again."""
    claim: dict[str, int] = dataclasses.field(default_factory=dict)
    """The further replicas, by cluster, that room is held for."""
    victims: dict[str, dict[str, int]] = dataclasses.field(default_factory=dict)
    """The replicas, by cluster, that each preempted binding loses. Its key is `namespace/name`."""


class Scheduler:
    """Keeps its plugins, and so their state, from one decision to the next. Raises `ConfigurationError`.

    `objects` are clusters, other bindings, workloads and namespaces. The labels of the last two are known only if a
    `config` names their kinds, as in the real scheduler; without one, any kind will do.

    `plugins` are classes, on by default as with `moorage.app`. `flags` are
    the scheduler's, such as `--plugins=*,Foo` and `--feature-gates=WorkloadAffinity=true`. `config` is a
    configuration file: its `Path`, its text, or a mapping that may leave out `apiVersion` and `kind`. `args`, by
    plugin name, is short for a file that holds only a `pluginConfig`.
    """

    def __init__(
        self,
        objects: Iterable[Mapping[str, Any]] = (),
        *,
        plugins: Sequence[type["Plugin"]] = (),
        flags: Sequence[str] = (),
        args: Mapping[str, Mapping[str, Any]] | None = None,
        config: "os.PathLike[str] | str | Mapping[str, Any] | None" = None,
    ) -> None:
        from moorage import errors
        from moorage.decision.mirror import Mirror
        from moorage.simulation.api import ApiServer

        _log_plainly()
        self._takes_any_kind = config is None and not any(str(each).startswith("--config") for each in flags)
        if args is not None:
            if config is not None:
                raise TypeError("give args or config, not both: a config has its own pluginConfig")
            config = {"profiles": [{"pluginConfig": [{"name": name, "args": args[name]} for name in args]}]}
        try:
            self._decider = _setup(plugins, flags, config).decider()
        except errors.UsageError as error:
            raise ConfigurationError("\n".join(error.args)) from None
        self._mirror, self._api = Mirror(self._decider), ApiServer()
        self._api.watch(self._mirror)
        self._closing = contextlib.ExitStack()
        self._runner = self._closing.enter_context(loops.runner())
        self._closed = False
        self._decider.workloads.why_absent = "it was not among the objects; see testing.workload and testing.namespace"
        self._decider.on_wake = self._note_wake
        self.wakes: list[list[str] | None] = []
        """For each `handle.wake` so far, the `namespace/name` of its bindings, or None if it named none."""
        self.apply(*objects)
        self._run(self._decider.start())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def apply(self, *objects: Mapping[str, Any]) -> None:
        """Add objects, or replace those of the same names."""
        for each in objects:
            self._api.apply(self._checked(each))

    def delete(self, *objects: Mapping[str, Any]) -> None:
        for each in objects:
            self._api.delete(self._checked(each))

    def poll(self) -> None:
        """Call each function that a plugin gave to `handle.every`, once. Nothing else calls them here."""
        for profile in self._decider.profiles.values():
            self._run(profile.lifetime.poll_once())

    def stored(self, binding: Mapping[str, Any]) -> Object:
        """A binding as it is now, after any `place` has changed it."""
        return merged(self._api.bodies[_decoded(binding).key], {"metadata": {"resourceVersion": None}})

    def plugin(self, name: str, scheduler_name: str | None = None) -> Any:
        """The instance that runs under this name, in the first profile unless one is named."""
        profiles = self._decider.profiles
        return profiles[scheduler_name or next(iter(profiles))].plugins[name]

    def decide(self, binding: Mapping[str, Any], *, explain: bool = False) -> Outcome:
        """Decide as `moorage plan` does, whether or not the binding needs it. Nothing is reserved, bound or kept."""
        from moorage.decision import patches
        from moorage.step.applying import Writes

        served, decider = self._served(binding), self._decider
        if decider.admission:
            decider = decider.snapshot()
            decider.bindings.put(served)
        decision = self._run(decider.decide(served, tracing=explain, contend="evict"))
        after = Writes.of(decider, decision, patches.Report.of(decision)).applied(binding, served, decider.clock.date())
        return _outcome(merged(after, {}), decision, decision.failure)

    def place(self, binding: Mapping[str, Any], *, write_fails: bool = False) -> Outcome:
        """Decide, write, and keep the binding for later decisions to see.

        As in the scheduler, the hooks from reserve on run only after a success that changes something. Of a move,
        one call makes one step. A preemption evicts; free the victims' room with `apply`, and place the binding again.
        """
        return self._run(self._place(binding, write_fails))

    def close(self) -> None:
        """Run the plugins' `close` hooks."""
        if not self._closed:
            self._run(self._decider.close())
            _outside_any_loop(self._closing.close)
            self._closed = True

    async def _place(self, written: Mapping[str, Any], write_fails: bool) -> Outcome:
        from moorage.decision.need import Need
        from moorage.kube.errors import ApiError
        from moorage.simulation.api import Connection
        from moorage.step import deciding, sending
        from moorage.writes.guarded import BindingWriter
        from moorage.writes.placement import PlacementWriter

        async def admit(_key: object, patch: Object) -> None:
            if write_fails and "status" not in patch:
                raise ApiError(403, "Forbidden", "the API server refused the write")

        decider, key = self._decider, self._served(written).key
        self.apply(written)
        binding = decider.bindings.stored[key]
        writer = PlacementWriter(
            BindingWriter(Connection(self._api, admit), self._mirror, keeps_history=False), decider
        )
        if (need := decider.assess(binding)) is Need.FINISHED:
            need, step = await deciding.next_step(decider, binding, deciding.Options())
        else:
            step = await deciding.decided(decider, binding, deciding.Options())
        async with sending.send(decider, need, step, writer) as sent:
            if sent.report:
                await writer.status(sent.binding, sent.report, wrote_spec=sent.wrote_spec)
        version = written["metadata"].get("resourceVersion")
        after = merged(self._api.bodies[key], {"metadata": {"resourceVersion": version}})
        return _outcome(after, sent.step.decided or sent.step.decision, sent.failure)

    def _note_wake(self, _scheduler_name: str, keys: Sequence[object] | None) -> None:
        self.wakes.append(None if keys is None else list(map(str, keys)))

    def _checked(self, written: Mapping[str, Any]) -> Object:
        from moorage.api import metadata

        if not (written.get("apiVersion") and written.get("kind") and written.get("metadata", {}).get("name")):
            raise TypeError("expected an object with an apiVersion, a kind and a name")
        if self._takes_any_kind and written["kind"] != "Cluster" and not _is_binding(written):
            kind = metadata.Kind(written["apiVersion"], written["kind"])
            self._decider.workloads.metadata_of[metadata.Reference.of(kind)] = kind
        return merged(written, {})

    def _served(self, written: Mapping[str, Any]) -> "Binding":
        binding, names = _decoded(written), ", ".join(self._decider.profiles)
        if binding.scheduler_name not in self._decider.profiles:
            raise ValueError(f"the binding asks for the scheduler {binding.scheduler_name}; the profiles are {names}")
        return binding

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        return _outside_any_loop(lambda: loops.run(self._runner, work))


def decide(
    binding: Mapping[str, Any], objects: Iterable[Mapping[str, Any]], *, explain: bool = False, **options: Any
) -> Outcome:
    """One decision by a new `Scheduler(objects, **options)`."""
    with Scheduler(objects, **options) as scheduler:
        return scheduler.decide(binding, explain=explain)


def _log_plainly() -> None:
    """Left to itself, structlog takes a second to draw a plugin's traceback with every local variable."""
    import structlog

    if not structlog.is_configured():
        renderer = structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
        structlog.configure([structlog.processors.add_log_level, renderer])


def _outside_any_loop(call: Callable[[], T]) -> T:
    """An async test already runs a loop, and a thread has room for only one."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            return thread.submit(call).result()
    return call()


def _setup(plugins: Sequence[type["Plugin"]], flags: Sequence[str], config: object) -> "Setup":
    from moorage.cli.flags import command, parser
    from moorage.cli.groups import config_keys, decision_flags, features
    from moorage.schema import config_file

    class Settings(decision_flags.DecisionFlags, features.Features):
        pass

    if isinstance(flags, str):
        raise TypeError(f"flags is a list, such as [{flags!r}]")
    if isinstance(config, os.PathLike):
        flags, config = [*flags, f"--config={Path(config)}"], None
    settings = parser.parse(Settings, flags)
    if config is not None:
        text = json.dumps(_HEADER | dict(config)) if isinstance(config, Mapping) else textwrap.dedent(str(config))
        vars(settings)["file"] = config_file.parse(text.encode(), "config", config_keys.WholeFile)
    return settings.setup(command.Invocation(plugins=tuple(plugins)), settings)


def _is_binding(written: Mapping[str, Any]) -> bool:
    return str(written.get("kind")).endswith("ResourceBinding")


def _decoded(written: Mapping[str, Any]) -> "Binding":
    from moorage.api import binding

    if not _is_binding(written):
        raise TypeError(f"expected a binding, not an object of the kind {written.get('kind')}")
    return binding.decode(json.dumps(written).encode())


def _outcome(after: Object, decision: "Decision", failure: "Failure | None") -> Outcome:
    from moorage.decision import patches
    from moorage.framework import refusals

    refused: dict[str, str] = {}
    scores, notes, claim = {}, [], decision.claim
    for attempt in decision.attempts[-1:]:
        cycle, notes = attempt.cycle, attempt.trace.notes
        for _, refusal, dropped in refusals.first(attempt.run, cycle):
            refused |= {cluster.name: refusal.reason for cluster in cycle.fleet.at(dropped)}
        rows = cycle.feasible.nonzero()[0].tolist()
        scores = {
            hook.plugin_name: {cycle.fleet.names[row]: int(values[row]) for row in rows}
            for hook, values in attempt.trace.scores
        }
    return Outcome(
        targets=dict(_decoded(after).targets),
        reason=failure.reason if failure else "Success",
        message=failure.message if failure else patches.SUCCESS,
        refused=refused,
        scores=scores,
        notes=list(notes),
        warnings=[(each.reason, each.message) for each in decision.notices],
        binding=after,
        claim=dict(claim.record.replicas) if claim and claim.record else {},
        victims={str(each.binding.key): each.lost for each in (claim.evictions if claim else ())},
    )
