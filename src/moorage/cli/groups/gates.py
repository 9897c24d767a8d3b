"""`--feature-gates`."""

from collections.abc import Sequence
from typing import Annotated

from moorage.cli.flags import values
from moorage.config.gates import KNOWN
from moorage.schema import spelling

_NAMES = (*KNOWN, "AllAlpha", "AllBeta")


def parse(texts: Sequence[str]) -> frozenset[str]:
    """Return the gates that are on after these `Name=true,Other=false` lists, or raise ValueError."""
    named: dict[str, bool] = {}
    for entry in ",".join(texts).split(","):
        if not entry:
            continue
        name, equals, setting = (part.strip() for part in entry.partition("="))
        if name not in _NAMES:
            raise ValueError(f'unknown feature gate "{name}"{spelling.suggestion(name, _NAMES)}')
        if not equals:
            raise ValueError(f"write {name}=true or {name}=false")
        named[name] = values.parse_bool(setting)
    return frozenset(
        name for name, gate in KNOWN.items() if named.get(name, named.get(f"All{gate.stage}", gate.default))
    )


DEFAULT = parse([])

HELP = "Features to turn on or off, as in Name=true,Other=false. " + " ".join(
    f"{stage} (All{stage} sets those not named): "
    + ", ".join(name + (" (on)" if gate.default else "") for name, gate in KNOWN.items() if gate.stage == stage)
    + "."
    for stage in ("Alpha", "Beta")
)

Gates = Annotated[frozenset[str], values.Kind("NAME=BOOL,...", parse, lambda _: "", many=True)]
"""The names of the gates that are on. Declare it as `feature_gates: Gates = flag(gates.DEFAULT, gates.HELP)`."""
