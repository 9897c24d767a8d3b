"""What the console shows: files as they were when it started, or a control plane as it is."""

import collections
import dataclasses
import datetime
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import msgspec

from moorage.api import binding as binding_api
from moorage.api.binding import Binding, Key
from moorage.api.usage import Day
from moorage.console import trends
from moorage.console.trends import Trend
from moorage.decision import forecast
from moorage.decision.decider import Decider
from moorage.decision.forecast import Starts
from moorage.kube.client import Client
from moorage.kube.errors import KubeError
from moorage.preview.explain.explainer import Explainer
from moorage.preview.explain.explanation import Explanation
from moorage.preview.input import records
from moorage.preview.input.manifests import Findings
from moorage.preview.input.readings import Readings
from moorage.preview.plan import dependencies, planner, wording
from moorage.preview.plan.identities import workload_identity
from moorage.preview.plan.quotas import Quotas
from moorage.preview.plan.results import Dependency
from moorage.preview.plan.rounds import Round
from moorage.preview.plan.scenario import Scenario
from moorage.preview.plan.state import Entry, State
from moorage.status import forecaster, leaders
from moorage.status.index import Index
from moorage.status.live import Live

_SIMULATED = "{} marked as simulated: new ones are shown where the scheduler would put them, with any victims."
_MARGIN_SECONDS, _PATIENCE_SECONDS = 10.0, 0.05


class Source(Protocol):
    title: str
    remark: str
    is_live: bool
    is_loaded: bool
    version: int
    index: Index
    leaders: leaders.Leaders
    state: State
    trends: Sequence[Trend]
    why_no_trends: str
    margins: Mapping[str, float]
    """The reserve's, by loss."""
    simulated: Mapping[Key, str]
    """The bindings that are shown otherwise than they are stored, each with its part in a preemption."""

    def staleness(self) -> str: ...

    async def starts(self) -> Starts: ...


class Files:
    is_live, is_loaded, version, why_no_trends = False, True, 0, ""

    def __init__(self, title: str, state: State, decider: Decider, simulated: Mapping[Key, str]) -> None:
        self.title, self.state, self.simulated = title, state, simulated
        self.index, self.leaders = Index(decider, simulated=simulated), leaders.in_files(state.leases)
        self.remark = _SIMULATED.format(wording.count(len(simulated), "binding")) if simulated else ""
        self.trends: Sequence[Trend] = ()
        self.margins: Mapping[str, float] = {}
        self._starts = forecast.starts(decider, forecaster.WORK_SECONDS)
        self.index.catch_up()

    @classmethod
    async def load(cls, title: str, state: State, decider: Decider, days: Sequence[Day]) -> "Files":
        """What has been written but never applied is decided first. That may preempt what was saved from a server."""
        now = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
        await planner.start(decider, state, now)
        quotas = Quotas(state.quotas, (each.running for each in state.entries.values()))
        first = Round(decider, dict(state.entries), quotas)
        outcomes = await first.decide(each for each in state.entries.values() if _is_new(each.binding))
        first.settle(outcomes.values())
        simulated = {key: each.preemption for key, each in outcomes.items() if each.report}
        files = cls(title, dataclasses.replace(state, entries=first.entries), decider, simulated)
        files.trends = trends.of(days, max(each.day for each in days)) if days else ()
        files.margins = await _margins(decider)
        return files

    def staleness(self) -> str:
        return ""

    async def starts(self) -> Starts:
        return self._starts


def _is_new(binding: Binding) -> bool:
    return not (binding.uid or binding.resource_version or binding.targets or binding.scheduled)


class ControlPlane(Live):
    is_live, remark = True, ""

    def __init__(self, title: str, client: Client, decider: Decider, lease_namespace: str) -> None:
        entries = _Entries(decider)
        super().__init__(client, decider, lease_namespace, entries.decode, reads_workloads=True)
        self.mirror.binding_listeners.append(entries.binding_changed)
        self.title, self.why_no_trends, self._margins_due = title, "", 0.0
        self.state: State = State({}, entries, {}, Readings(), frozenset(), {}, [], False, lambda: self.state)
        self.trends: Sequence[Trend] = ()
        self.margins: Mapping[str, float] = {}
        self.simulated: Mapping[Key, str] = {}

    async def starts(self) -> Starts:
        return await self.forecaster.latest(_PATIENCE_SECONDS)

    async def read_the_past(self) -> None:
        await super().read_the_past()
        if not self.mirror.decider.admission:
            return
        today = datetime.datetime.now(datetime.UTC).date()
        try:
            listed = await records.listed(self._client, Day, trends.days_until(today))
        except KubeError as error:
            self.trends, self.why_no_trends = (), f"The usage records cannot be read: {error}"
            return
        self.trends = trends.of(records.take_out(listed, Day, Findings())[1], today)
        self.why_no_trends = "The scheduler has stored no use of the last two weeks."

    async def look_again(self) -> None:
        await super().look_again()
        if time.monotonic() >= self._margins_due:
            self.margins, self._margins_due = await _margins(self.mirror.decider), time.monotonic() + _MARGIN_SECONDS


async def _margins(decider: Decider) -> dict[str, float]:
    return await decider.reserve.margins() if decider.reserve else {}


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
    if needers := dependencies.required_by(entry):
        clusters = sorted(set(entry.binding.targets).union(*needers.values()))
        explainer.add_dependencies(
            [Dependency(workload_identity(entry.binding), key, sorted(needers), clusters, clusters)]
        )
    explanation = explainer.explanations[key]
    if key in source.simulated:
        explanation.stored = None
    return explanation
