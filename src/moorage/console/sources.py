"""What the console shows: files as they were when it started, or a control plane as it is."""

import collections
import dataclasses
import datetime
from collections.abc import Iterator, Mapping
from typing import Protocol

import msgspec

from moorage.api import binding as binding_api
from moorage.api.binding import Binding, Key
from moorage.decision.decider import Decider
from moorage.kube.client import Client
from moorage.preview.explain.explainer import Explainer
from moorage.preview.explain.explanation import Explanation
from moorage.preview.input.readings import Readings
from moorage.preview.plan import planner
from moorage.preview.plan.quotas import Quotas
from moorage.preview.plan.rounds import Round
from moorage.preview.plan.scenario import Scenario
from moorage.preview.plan.state import Entry, State
from moorage.status import leaders
from moorage.status.index import Index
from moorage.status.live import Live


class Source(Protocol):
    title: str
    remark: str
    is_live: bool
    is_loaded: bool
    version: int
    index: Index
    leaders: leaders.Leaders
    state: State

    def staleness(self) -> str: ...


class Files:
    is_live, is_loaded, version = False, True, 0

    def __init__(self, title: str, state: State, decider: Decider, placed: int) -> None:
        self.title, self.state, self.index = title, state, Index(decider)
        self.leaders = leaders.in_files(state.leases)
        self.remark = f"New bindings ({placed:,}) are shown where the scheduler would put them." if placed else ""
        self.index.catch_up()

    @classmethod
    async def load(cls, title: str, state: State, decider: Decider) -> "Files":
        """What has been written but never applied is decided first. What was saved from a server stays as it is."""
        now = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
        await planner.start(decider, state, now)
        quotas = Quotas(state.quotas, (each.running for each in state.entries.values()))
        first = Round(decider, dict(state.entries), quotas)
        outcomes = await first.decide(each for each in state.entries.values() if _is_new(each.binding))
        first.settle(outcomes.values())
        return cls(title, dataclasses.replace(state, entries=first.entries), decider, len(outcomes))

    def staleness(self) -> str:
        return ""


def _is_new(binding: Binding) -> bool:
    return not (binding.uid or binding.resource_version or binding.targets or binding.scheduled)


class ControlPlane(Live):
    is_live, remark = True, ""

    def __init__(self, title: str, client: Client, decider: Decider, lease_namespace: str) -> None:
        entries = _Entries(decider)
        super().__init__(client, decider, lease_namespace, entries.decode, reads_workloads=True)
        self.mirror.binding_listeners.append(entries.binding_changed)
        self.title = title
        self.state: State = State({}, entries, {}, Readings(), frozenset(), {}, [], False, lambda: self.state)


class _Entries(Mapping[Key, Entry]):
    """Keeps each binding's JSON, which only the one that is being explained needs decoded."""

    def __init__(self, decider: Decider) -> None:
        self._stored = decider.bindings.stored
        self._json: dict[Key, bytes] = {}

    def decode(self, data: bytes) -> Binding:
        binding = binding_api.decode(data)
        self._json[binding.key] = bytes(data)
        return binding

    def binding_changed(self, old: Binding | None, new: Binding | None) -> None:
        # One that is replaced under the same name is first told as deleted.
        if old and not new and binding_api.decode(self._json[old.key]).uid == old.uid:
            del self._json[old.key]

    def __getitem__(self, key: Key) -> Entry:
        return Entry(msgspec.json.decode(self._json[key]), self._stored[key], self._stored[key])

    def __iter__(self) -> Iterator[Key]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)


async def explain(source: Source, key: Key) -> Explanation:
    """As `moorage explain`, but deciding this binding alone, and with no search for victims or for room to hold."""
    entry = source.state.entries[key]
    entries = collections.ChainMap({key: entry}, source.state.entries)  # type: ignore[arg-type]
    state = dataclasses.replace(source.state, entries=entries)
    quotas = Quotas(state.quotas, (each.running for each in state.entries.values()) if state.quotas else ())
    explainer = Explainer(state, Scenario(), key, is_brief=True)
    await Round(source.index.decider.snapshot(), entries.new_child(), quotas, contend="no").decide([entry], explainer)
    return explainer.explanations[key]
