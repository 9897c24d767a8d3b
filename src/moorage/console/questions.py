"""A what-if as its form asks it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import yarl

from moorage.api.cluster import Cluster
from moorage.console import addresses
from moorage.preview.plan import scenario
from moorage.preview.render.table import Lost, Named

FIELDS = {"fail": "These fail", "drain": "These are drained", "scale": "These are scaled"}


class Question(NamedTuple):
    fail: tuple[str, ...] = ()
    drain: tuple[str, ...] = ()
    scale: tuple[str, ...] = ()
    rebalance: bool = False
    optimize: tuple[str, ...] = ()
    uncut: bool = False

    @classmethod
    def at(cls, address: yarl.URL) -> "Question":
        query = address.query
        fail, drain, scale = (scenario.tidied(" ".join(query.getall(key, ()))) for key in FIELDS)
        return cls(
            tuple(fail.split()),
            tuple(drain.split()),
            tuple(scale.replace(",", " ").split()),
            "rebalance" in query,
            tuple(query.get("optimize", "").split()),
            addresses.UNCUT in query,
        )

    @property
    def asked(self) -> dict[str, Any]:
        """As the flags of a plan."""
        return {name: answer for name, answer in self._asdict().items() if answer and name != "uncut"}

    @property
    def address(self) -> str:
        query = {name: "on" if answer is True else " ".join(answer) for name, answer in self.asked.items()}
        return addresses.with_query("/what-if", **query, **{addresses.UNCUT: "on" if self.uncut else ""})

    def address_of(self, thing: Named) -> str:
        """A loss of its sweep leads to the same question about that loss alone."""
        if not isinstance(thing, Lost):
            return addresses.of(thing)
        certain = (each for each in self.fail if not scenario.is_sweep(each))
        return self._replace(fail=(*certain, thing.name), uncut=False).address


def choices(clusters: Iterable[Cluster]) -> dict[str, list[str]]:
    """What its fields offer."""
    places, names = set[str](), []
    for each in clusters:
        places |= {f"region={each.region}", f"provider={each.provider}", *(f"zone={zone}" for zone in each.zones)}
        names.append(each.name)
    named = sorted(each for each in places if not each.endswith("="))
    sweeps = sorted({f"{each.partition('=')[0]}=*" for each in named})
    return {"places": [*named, *sweeps, "cluster=*"], "clusters": sorted(names)}
