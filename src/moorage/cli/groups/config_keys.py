"""The sections of the `SchedulerConfiguration` file that stand for flags. They follow from the flags' `key`."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from moorage.cli.flags import declare
from moorage.cli.flags.declare import F, Flags, Option, Problem
from moorage.cli.groups import estimator_client, service
from moorage.config.scheduler_config import SchedulerConfiguration
from moorage.schema.decoding import Section
from moorage.schema.durations import Duration
from moorage.schema.faults import Fault

_GROUPS = (service.LeaderElection, service.ApiConnection, estimator_client.OptionalEstimatorClient)
_COUNTS = (0, 2**31 - 1)


def _keyed(group: type[Flags]) -> tuple[str, dict[str, Option]]:
    """The section that a group has in the file, and its flags by their keys there."""
    places = {tuple(each.declared.key.split(".")): each for each in declare.options(group) if each.declared.key}
    [section] = {section for section, _ in places}
    return section, {key: option for (_, key), option in places.items()}


def _written(option: Option) -> Any:
    least, most = option.declared.bounds or _COUNTS
    return Annotated[int, msgspec.Meta(ge=least, le=most)] if option.kind.written is int else option.kind.written


def _section(name: str, options: Mapping[str, Option]) -> tuple[str, type[Section], Section]:
    about = f"Each key stands for a flag: {', '.join(f'--{each.name}' for each in options.values())}."
    fields = [(key, _written(option) | None, None) for key, option in options.items()]
    kind: Any = msgspec.defstruct(name[0].upper() + name[1:], fields, bases=(Section,), namespace={"__doc__": about})
    return name, kind, kind()


SECTIONS = {group: _keyed(group) for group in _GROUPS}
WholeFile: Any = msgspec.defstruct(
    SchedulerConfiguration.__name__,
    [_section(*each) for each in SECTIONS.values()],
    bases=(SchedulerConfiguration,),
    namespace={"__doc__": SchedulerConfiguration.__doc__},
)


def enables_estimators(written: Any) -> bool | None:
    """None if the file does not say."""
    enabled: bool | None = written.estimator.enabled
    return enabled


def underlay(settings: F, written: SchedulerConfiguration, faults: list[Fault]) -> F:
    """A command's settings with the file's values wherever no flag was given. Adds what is wrong to `faults`."""
    inner: dict[str, Any] = {
        name: underlay(part, written, faults) for name, part in vars(settings).items() if isinstance(part, Flags)
    }
    if any(part is not getattr(settings, name) for name, part in inner.items()):
        settings = dataclasses.replace(settings, **inner)
    for group, (section, options) in SECTIONS.items():
        if isinstance(settings, group):
            unset = {key: option for key, option in options.items() if not settings.given(option.path[0])}
            said = {key: value for key in unset if (value := getattr(getattr(written, section), key)) is not None}
            values: dict[str, Any] = {
                unset[key].path[0]: float(value) if isinstance(value, Duration) else value
                for key, value in said.items()
            }
            merged = dataclasses.replace(settings, **values, explicit=settings.explicit.union(values))
            keys = {f"--{option.name}": key for key, option in unset.items()}
            from_file = {flag for flag, key in keys.items() if key in said}
            found = [
                _as_in_file(each, section, keys) if from_file.intersection(each) else Fault((), "".join(each))
                for each in merged.all_problems()
            ]
            faults += found
            settings = settings if found else merged
    return settings


def _as_in_file(problem: Problem, section: str, keys: Mapping[str, str]) -> Fault:
    """`keys` has the file's key for each flag that was not given."""
    first, *rest = (keys.get(part, part) for part in problem)
    if problem[0] in keys and rest[0] != " and ":
        return Fault((section, first), "".join(rest).lstrip(": "))
    return Fault((section,), first + "".join(rest))
