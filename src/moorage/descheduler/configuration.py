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
from moorage.descheduler.strategies.optimize import Optimize
from moorage.descheduler.strategies.rebalance import Rebalance
from moorage.descheduler.strategies.unschedulable_replicas import StuckCounts, UnschedulableReplicas
from moorage.descheduler.strategies.violated_affinity import ViolatedAffinity
from moorage.descheduler.windows import Window
from moorage.optimize import aims
from moorage.schema import config_file
from moorage.schema.decoding import Section
from moorage.schema.durations import Duration
from moorage.schema.faults import Fault

_Count = Annotated[int, msgspec.Meta(ge=1)]
_MIN_GAIN_PERCENT = 20
_OF_OPTIMIZE = ("goals", "max_moved_per_hour", "max_load_percent", "windows", "price_labels")


class StrategyConfig(Section, frozen=True):
    """One strategy that is on."""

    name: Literal["UnschedulableReplicas", "ViolatedAffinity", "Rebalance", "Optimize", "Drain"]
    additional_kinds: tuple[str, ...] = ()
    min_gain_percent: Annotated[int, msgspec.Meta(ge=0, le=100)] | None = None
    goals: Annotated[tuple[aims.Goal, ...], msgspec.Meta(min_length=1)] | None = None
    """This and the rest are of `Optimize`."""
    max_moved_per_hour: move.Surge | None = None
    max_load_percent: Annotated[int, msgspec.Meta(ge=1, le=100)] | None = None
    windows: tuple[Window, ...] | None = None
    price_labels: tuple[str, ...] | None = None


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
    cool_down: float,
) -> list[Strategy]:
    """Those of a round: the most urgent first, whatever their order in the file: they share one cap."""
    built: list[Strategy] = []
    if estimators and written.strategy(UnschedulableReplicas.name):
        built.append(
            UnschedulableReplicas(estimators, kinds=kinds.Kinds(kinds.DEPLOYMENT, *stuck_kinds), threshold=threshold)
        )
    if chosen := written.strategy(ViolatedAffinity.name):
        built.append(ViolatedAffinity(kinds=kinds.Kinds(kinds.DEPLOYMENT, *chosen.additional_kinds)))
    optimize = _optimize(written, decider, cool_down)
    if chosen := written.strategy(Rebalance.name):
        gain = _MIN_GAIN_PERCENT if chosen.min_gain_percent is None else chosen.min_gain_percent
        listed = kinds.Kinds(kinds.DEPLOYMENT, *chosen.additional_kinds)
        built.append(
            Rebalance(
                kinds=listed,
                min_gain_percent=gain,
                fleet=decider.clusters.current,
                clock=decider.clock,
                is_optimized=optimize.places if optimize else lambda _binding: False,
            )
        )
    return [*built, optimize] if optimize else built


def _optimize(written: DeschedulerConfiguration, decider: Decider, cool_down: float) -> Optimize | None:
    if (chosen := written.strategy(Optimize.name)) is None:
        return None
    gain = aims.MIN_GAIN_PERCENT if chosen.min_gain_percent is None else chosen.min_gain_percent
    return Optimize(
        decider,
        aims.Aims(
            chosen.goals or (("survive", "level") if decider.reserve else ("level",)),
            chosen.max_moved_per_hour or aims.MAX_MOVED,
            (chosen.max_load_percent or aims.MAX_LOAD_PERCENT) / 100,
            gain / 100,
            kinds.Kinds(kinds.DEPLOYMENT, *chosen.additional_kinds),
        ),
        windows=chosen.windows or (),
        price_labels=chosen.price_labels or (),
        exclusions=written.exclude,
        at_once=written.limits.max_moving,
        cool_down=cool_down,
    )


def drain(written: DeschedulerConfiguration, *, cool_down: float) -> Drain | None:
    if (chosen := written.strategy(Drain.name)) is None:
        return None
    return Drain(opted_in=kinds.Kinds(*chosen.additional_kinds), cool_down=cool_down)


def _faults(written: DeschedulerConfiguration) -> Iterator[Fault]:
    for at, each in enumerate(written.strategies):
        if written.strategy(each.name) is not each:
            yield Fault(("strategies", at, "name"), f"{each.name} is listed twice")
        if each.min_gain_percent is not None and each.name not in (Rebalance.name, Optimize.name):
            yield Fault(
                ("strategies", at, "minGainPercent"), f"is a setting of Rebalance and Optimize, not of {each.name}"
            )
        for field in msgspec.structs.fields(each) if each.name != Optimize.name else ():
            if field.name in _OF_OPTIMIZE and getattr(each, field.name) is not None:
                yield Fault(("strategies", at, field.encode_name), f"is a setting of Optimize, not of {each.name}")
        if each.goals and len(set(each.goals)) < len(each.goals):
            yield Fault(("strategies", at, "goals"), "names a goal twice")
        for position, kind in enumerate(each.additional_kinds):
            if fault := kinds.fault(kind):
                yield Fault(("strategies", at, "additionalKinds", position), fault)
    if (written.limits.cool_down or 0) < 0:
        yield Fault(("limits", "coolDown"), "must not be negative")
    if written.limits.pace.deadline <= 0:
        yield Fault(("limits", "moveDeadline"), "must be more than 0")
