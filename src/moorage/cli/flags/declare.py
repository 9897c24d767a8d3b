"""Declares a command's flags once, as the typed fields of a frozen settings class.

    class Settings(Flags):
        '''Scheduling'''                                                 # the heading in --help

        scheduler_name: str = flag("default-scheduler", "Which bindings to serve.")
        timeout: Duration = flag(3.0, "How long to wait.")               # --timeout=1m30s
        files: tuple[Path, ...] = flag((), "What to read.", name="filename", short="f")
        workload: str = argument("NAME", "What to explain.")             # positional
        election: LeaderElection = group(leader_elect_resource_name="karmada-descheduler")

        def problems(self) -> Iterator[str]:
            if not self.scheduler_name:
                yield "--scheduler-name should not be empty"

`moorage.cli.flags.values` lists the types that a flag may have. argparse and click are not used because an existing
Deployment's args must mean here what they mean to Go's pflag: `--switch=false`, `-v=4`, `--plugins -Foo`.
"""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, Self, TypeVar, cast, dataclass_transform, get_type_hints

from moorage import errors
from moorage.cli.flags import values

T = TypeVar("T")
Problem = str | tuple[str, ...]
"""A sentence. If a file can set its flags it comes in parts, each flag by itself, so that keys can take their place."""


@dataclasses.dataclass(frozen=True)
class Declaration:
    """What `flag` or `argument` was told."""

    help: str
    name: str = ""
    short: str = ""
    placeholder: str = ""
    key: str = ""
    value: str = ""
    chart_default: object = None
    bounds: tuple[int, int] | None = None
    inert: bool = False
    positional: bool = False
    required: bool = False


def flag(
    default: T,
    help: str,
    *,
    name: str = "",
    short: str = "",
    placeholder: str = "",
    key: str = "",
    value: str = "",
    chart_default: T | None = None,
    bounds: tuple[int, int] | None = None,
) -> T:
    """Declare a flag, named after its field unless `name` is given.

    `key` is its place in a SchedulerConfiguration, as `section.key`. `value` is its place in the chart's values, where
    `*` stands for the program's own section; give `chart_default` if the chart's default is not the flag's. From these
    follow the file's schema, the reading of `--values`, and what `moorage doctor` prints.
    """
    return _field(default, Declaration(help, name, short, placeholder, key, value, chart_default, bounds))


def inert(default: T, reason: str) -> T:
    """Declare a flag that is accepted for compatibility. Giving it logs once that it does nothing, and why."""
    return _field(default, Declaration(reason, inert=True))


def argument(placeholder: str, help: str, *, default: object = dataclasses.MISSING) -> Any:
    """Declare a positional argument, required unless it has a default. A tuple takes all that are left."""
    required = default is dataclasses.MISSING
    return _field(default, Declaration(help, placeholder=placeholder, positional=True, required=required))


def group(**defaults: object) -> Any:
    """Include the flags of the field's class, with other defaults for the fields named."""
    return dataclasses.field(metadata={"defaults": defaults})


def _name(field: dataclasses.Field[Any]) -> str:
    return str(field.metadata["declaration"].name or field.name.replace("_", "-"))


def _field(default: T, declaration: Declaration) -> T:
    return dataclasses.field(default=default, metadata={"declaration": declaration})


@dataclass_transform(frozen_default=True, kw_only_default=True)
class _Frozen:
    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)


class Flags(_Frozen):
    """The base of a command's settings and of each group in them. Subclasses are frozen dataclasses."""

    explicit: frozenset[str] = frozenset()
    """The names of this object's fields that the command line gave, or a file in its place."""

    def given(self, field: str) -> bool:
        """Tell whether the command line gave this field, even if with its default value."""
        if field not in vars(self):
            raise AttributeError(f"{type(self).__name__} has no field {field}")
        return field in self.explicit

    def underlay(self, **fields: Any) -> Self:
        """Return a copy with values from a configuration file. A flag that was given wins, and None is skipped."""
        merged = dataclasses.replace(
            self, **{name: value for name, value in fields.items() if not self.given(name) and value is not None}
        )
        merged.validate()
        return merged

    def problems(self) -> Iterator[Problem]:
        """Yield a sentence for each fault. Those of base classes and groups are collected without `super()`."""
        for field in dataclasses.fields(self):
            declared: Declaration | None = field.metadata.get("declaration")
            if (
                declared
                and declared.bounds
                and not declared.bounds[0] <= getattr(self, field.name) <= declared.bounds[1]
            ):
                yield f"--{_name(field)}", " must be between {} and {}".format(*declared.bounds)

    def all_problems(self) -> Iterator[Problem]:
        for part in self.parts():
            for base in type(part).__mro__:
                if "problems" in vars(base):
                    yield from vars(base)["problems"](part)

    def validate(self) -> None:
        """Raise UsageError with every fault of these settings."""
        if faults := dict.fromkeys(map("".join, self.all_problems())):
            raise errors.UsageError(*faults)

    def parts(self) -> Iterator["Flags"]:
        """Yield these settings and every group within them."""
        yield self
        for value in vars(self).values():
            if isinstance(value, Flags):
                yield from value.parts()


F = TypeVar("F", bound=Flags)


@dataclasses.dataclass(frozen=True)
class Option:
    """One flag or positional argument of a settings class, ready for parsing and for help."""

    path: tuple[str, ...]
    """The fields that lead to it from the outermost settings."""
    name: str
    kind: values.Kind
    default: object
    heading: str
    declared: Declaration

    def in_chart(self, program: str) -> str:
        """The path of the chart value that sets it for this program, with dots. Empty if there is none."""
        return self.declared.value.replace("*", program)


def options(settings: type[Flags]) -> list[Option]:
    """List everything that the command line may give: a class's own flags first, then its groups'."""
    found = list(_options(settings, path=(), defaults={}))
    spellings = [f"--{option.name}" for option in found if not option.declared.positional]
    spellings += [f"-{option.declared.short}" for option in found if option.declared.short]
    if twice := {spelling for spelling in spellings if spellings.count(spelling) > 1}:
        raise TypeError(f"{settings.__qualname__} declares {', '.join(sorted(twice))} twice")
    return found


def _options(settings: type[Flags], *, path: tuple[str, ...], defaults: Mapping[str, object]) -> Iterator[Option]:
    hints = get_type_hints(settings, include_extras=True)
    if unknown := defaults.keys() - hints.keys():
        raise TypeError(f"{settings.__qualname__} has no field {', '.join(sorted(unknown))}")
    title = (settings.__doc__ or "").strip().partition("\n")[0].rstrip(".")
    # A dataclass without a docstring is given its signature as one.
    heading = "Flags" if not title or title.startswith(f"{settings.__name__}(") else title
    inherited = get_type_hints(settings.__bases__[0])
    fields = sorted(dataclasses.fields(settings), key=lambda field: field.name in inherited)
    for field in fields:
        if declared := field.metadata.get("declaration"):
            yield Option(
                path=(*path, field.name),
                name=_name(field),
                kind=values.kind_of(hints[field.name]),
                default=defaults.get(field.name, field.default),
                heading=heading,
                declared=declared,
            )
    for field in fields:
        if "defaults" in field.metadata:
            yield from _options(hints[field.name], path=(*path, field.name), defaults=field.metadata["defaults"])


def build(settings: type[F], given: Mapping[tuple[str, ...], object]) -> F:
    """Make settings from the values of the options at these paths, and the defaults of the others."""
    everything = {option.path: option.default for option in options(settings)} | dict(given)

    def assemble(part: type[Flags], path: tuple[str, ...]) -> Any:
        hints = get_type_hints(part)
        fields: dict[str, Any] = {"explicit": frozenset(key[-1] for key in given if key[:-1] == path)}
        for field in dataclasses.fields(part):
            if "defaults" in field.metadata:
                fields[field.name] = assemble(hints[field.name], (*path, field.name))
            elif "declaration" in field.metadata:
                fields[field.name] = everything[(*path, field.name)]
        return part(**fields)

    return cast(F, assemble(settings, ()))


def inert_given(settings: Flags) -> Iterator[Option]:
    """Yield the options that the command line gave although they do nothing."""
    for option in options(type(settings)):
        owner = settings
        for field in option.path[:-1]:
            owner = getattr(owner, field)
        if option.declared.inert and owner.given(option.path[-1]):
            yield option
