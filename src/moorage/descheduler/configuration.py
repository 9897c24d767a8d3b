"""The `DeschedulerConfiguration` file, and the strategies that it describes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from moorage import errors
from moorage.api import kinds, move
from moorage.decision.decider import Decider
from moorage.descheduler.exclusions import Exclusions
from moorage.descheduler.prediction import Pace
from moorage.descheduler.strategies import Strategy
from moorage.descheduler.strategies.drain import Drain
from moorage.descheduler.strategies.rebalance import Rebalance
from moorage.descheduler.strategies.unschedulable_replicas import StuckCounts, UnschedulableReplicas
from moorage.descheduler.strategies.violated_affinity import ViolatedAffinity
from moorage.schema import config_file
from moorage.schema.decoding import Section
from moorage.schema.durations import Duration
from moorage.schema.faults import Fault

_Count = Annotated[int, msgspec.Meta(ge=1)]
_MIN_GAIN_PERCENT = 20


class StrategyConfig(Section, frozen=True):
    """One strategy that is on."""

    name: Literal["UnschedulableReplicas", "ViolatedAffinity", "Rebalance", "Drain"]
    additional_kinds: tuple[str, ...] = ()
    min_gain_percent: Annotated[int, msgspec.Meta(ge=0, le=100)] | None = None


class LimitsConfig(Section, frozen=True):
    """`coolDown` and `maxPerRound` have flags too, and take their defaults from those."""

    cool_down: Duration | None = None
    max_per_round: _Count | None = None
    max_moving: _Count = 5
    max_shift_percent: Annotated[int, msgspec.Meta(ge=1, le=100)] = 25
    max_surge: move.Surge | None = None
    move_deadline: Duration | None = None

    @property
    def pace(self) -> Pace:
        deadline = move.DEFAULT_DEADLINE if self.move_deadline is None else float(self.move_deadline)
        return Pace(self.max_surge or f"{self.max_shift_percent}%", deadline)


class DeschedulerConfiguration(Section, frozen=True):
    """The descheduler's `--config` file. A flag that is given overrides the setting here."""

    api_version: Literal["moorage/v1alpha1"]
    kind: Literal["DeschedulerConfiguration"]
    strategies: tuple[StrategyConfig, ...] = (StrategyConfig("UnschedulableReplicas"),)
    limits: LimitsConfig = LimitsConfig()
    exclude: Exclusions = Exclusions()
    predict_with_estimators: bool | None = None

    def strategy(self, name: str) -> StrategyConfig | None:
        return next((each for each in self.strategies if each.name == name), None)

    @property
    def moves_running_replicas(self) -> bool:
        return any(each.name != UnschedulableReplicas.name for each in self.strategies)


def read(path: Path | None) -> DeschedulerConfiguration:
    """Raises UsageError with every fault of the file."""
    if path is None:
        return DeschedulerConfiguration("moorage/v1alpha1", "DeschedulerConfiguration")
    file = config_file.read(path, DeschedulerConfiguration)
    if report := file.report(_faults(file.value)):
        raise errors.UsageError(*report)
    return file.value


def strategies(
    written: DeschedulerConfiguration,
    estimators: StuckCounts | None,
    *,
    stuck_kinds: tuple[str, ...],
    threshold: float,
    decider: Decider,
) -> list[Strategy]:
    """Those of a round: the most urgent first, whatever their order in the file: they share one cap."""
    built: list[Strategy] = []
    if estimators and written.strategy(UnschedulableReplicas.name):
        built.append(
            UnschedulableReplicas(estimators, kinds=kinds.Kinds(kinds.DEPLOYMENT, *stuck_kinds), threshold=threshold)
        )
    if chosen := written.strategy(ViolatedAffinity.name):
        built.append(ViolatedAffinity(kinds=kinds.Kinds(kinds.DEPLOYMENT, *chosen.additional_kinds)))
    if chosen := written.strategy(Rebalance.name):
        gain = _MIN_GAIN_PERCENT if chosen.min_gain_percent is None else chosen.min_gain_percent
        listed = kinds.Kinds(kinds.DEPLOYMENT, *chosen.additional_kinds)
        built.append(
            Rebalance(kinds=listed, min_gain_percent=gain, fleet=decider.clusters.current, clock=decider.clock)
        )
    return built


def drain(written: DeschedulerConfiguration, *, cool_down: float) -> Drain | None:
    if (chosen := written.strategy(Drain.name)) is None:
        return None
    return Drain(opted_in=kinds.Kinds(*chosen.additional_kinds), cool_down=cool_down)


def _faults(written: DeschedulerConfiguration) -> Iterator[Fault]:
    for at, each in enumerate(written.strategies):
        if written.strategy(each.name) is not each:
            yield Fault(("strategies", at, "name"), f"{each.name} is listed twice")
        if each.min_gain_percent is not None and each.name != Rebalance.name:
            yield Fault(("strategies", at, "minGainPercent"), f"is a setting of Rebalance, not of {each.name}")
        for position, kind in enumerate(each.additional_kinds):
            if fault := kinds.fault(kind):
                yield Fault(("strategies", at, "additionalKinds", position), fault)
    if (written.limits.cool_down or 0) < 0:
        yield Fault(("limits", "coolDown"), "must not be negative")
    if written.limits.pace.deadline <= 0:
        yield Fault(("limits", "moveDeadline"), "must be more than 0")
