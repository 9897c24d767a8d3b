"""`--karmada-version` and `--feature-gates`, which together say what the control plane does."""

import functools
from collections.abc import Iterator, Sequence
from typing import Annotated

from moorage.api import versions
from moorage.cli.flags import values
from moorage.cli.flags.declare import Flags, flag
from moorage.config import gates
from moorage.schema import spelling

_NAMES = (*gates.KNOWN, "AllAlpha", "AllBeta")
_GATES_HELP = "Features to turn on or off, as in Name=true,Other=false. " + " ".join(
    f"{stage} (All{stage} sets those not named): "
    + ", ".join(name + (" (on)" if gate.default else "") for name, gate in gates.KNOWN.items() if gate.stage == stage)
    + "."
    for stage in ("Alpha", "Beta")
)
_GATES_HELP += " The default preset has SchedulingOvercommitProtection on, unless it is named here."


def _parse_gates(texts: Sequence[str]) -> tuple[tuple[str, bool], ...]:
    named = []
    for entry in filter(None, ",".join(texts).split(",")):
        name, equals, setting = (part.strip() for part in entry.partition("="))
        if name not in _NAMES:
            raise ValueError(f'unknown feature gate "{name}"{spelling.suggestion(name, _NAMES)}')
        if not equals:
            raise ValueError(f"write {name}=true or {name}=false")
        named.append((name, values.parse_bool(setting)))
    return tuple(named)


def _parse_version(text: str) -> versions.Version | None:
    return None if text.strip() == "auto" else versions.parse(text)


_GATES = values.Kind("NAME=BOOL,...", _parse_gates, lambda _: "", many=True, written=dict[str, bool | None], write=dict)
_Gates = Annotated[tuple[tuple[str, bool], ...], _GATES]
_Version = Annotated[versions.Version | None, values.Kind("VERSION", values.last(_parse_version), written=str | float)]


class Features(Flags):
    """A base for the settings of every command that depends on what Karmada does."""

    karmada_version: _Version = flag(
        None,
        f"The version of your Karmada, from {versions.OLDEST} to {versions.NEWEST}. Decisions follow it. "
        f"From {versions.PRIORITIES_BY_DEFAULT}, PriorityBasedScheduling is beta and on. With auto, a command that "
        f"decides asks the Karmada API server; without one, and in the estimator, auto is {versions.DEFAULT}. "
        "Default: auto",
        value="karmada.version",
    )
    """None for `auto`."""
    named_gates: _Gates = flag((), _GATES_HELP, name="feature-gates", value="scheduler.featureGates")

    @property
    def followed_version(self) -> versions.Version:
        """The version to follow. Where there is a server, `moorage.cli.groups.detecting` replaces `auto` first."""
        return self.karmada_version or versions.DEFAULT

    @functools.cached_property
    def feature_gates(self) -> frozenset[str]:
        """The gates that are on."""
        return gates.enabled(dict(self.named_gates), self.followed_version)

    def warnings(self) -> Iterator[str]:
        karmada = self.followed_version
        if karmada > versions.NEWEST:
            yield f"Karmada {karmada} is newer than this Moorage, which follows {versions.NEWEST}"
        if "WorkloadAffinity" in self.feature_gates and karmada < versions.WORKLOAD_AFFINITY:
            yield f"The gate WorkloadAffinity does nothing before Karmada {versions.WORKLOAD_AFFINITY}"
