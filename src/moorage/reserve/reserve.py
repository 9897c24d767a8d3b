"""What a change of one binding's targets would do to the room that is kept for a failover."""

import asyncio
import copy
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from moorage.api import sharing
from moorage.api.binding import Binding, Key
from moorage.api.cluster import Cluster
from moorage.api.resources import plus
from moorage.reserve import displaced
from moorage.reserve.allowance import Allowance, Doubt
from moorage.reserve.displaced import NOW, Displaced, Piece, Record, Role, Size
from moorage.reserve.packing import Packed
from moorage.reserve.parts import Part, Parts
from moorage.state import census
from moorage.state.arrays import LARGEST_AMOUNT, Ints, Mask
from moorage.state.fleet import Fleet
from moorage.state.state import State

_NOISE = 1e-12
# Room is summed over clusters, and a pool may have no ceiling.
_MOST_ROOM = min(LARGEST_AMOUNT, 2**50)


class Terms(NamedTuple):
    survive: str
    """`region`, `zone`, `provider`, `cluster`, or the key of a label."""
    protect_priority: int = 0


class Reserve:
    def __init__(self, terms: Terms, state: State, role_of: Callable[[Binding], Role]) -> None:
        self.terms, self._displaced = terms, Displaced(terms.survive)
        self._stale = set(state.bindings.stored)
        self._begin(("cpu", "memory", "pods"), state.clusters.current(), {})
        self._structure: object = None
        self._allowance: Allowance | None = None
        self._until_renewal = 0
        self._obtainable: dict[str, tuple[Cluster, Size]] = {}
        self._attach(state, role_of)

    def snapshot(self, state: State, role_of: Callable[[Binding], Role]) -> "Reserve":
        self.catch_up()
        other = copy.copy(self)
        other._displaced, other._stale, other._filled = self._displaced.snapshot(), set(), self._filled.copy()
        other._attach(state, role_of)
        return other

    @property
    def losses(self) -> list[str]:
        self.catch_up()
        return sorted(self._lost.keys() - {NOW})

    def clusters_of(self, loss: str) -> Mask:
        return self._lost[loss]

    def owed(self, binding: Binding) -> int | None:
        """The `spec.replicas` that a binding may have again whatever the reserve. None unless it is failing over."""
        self.catch_up()
        record = self._displaced.records.entries.get(binding.key)
        return record.replicas if record and record.is_failing_over else None

    def packed(self, loss: str) -> Packed:
        """As things stand."""
        self.catch_up()
        return self._pack(loss, self._room())

    def margin(self, loss: str) -> float:
        """The share of the fleet that is to spare for the pieces with the least; if negative, that finds no room."""
        packed, totals = self.packed(loss), np.maximum(self._sizes.sum(axis=1), 1)
        spare = (
            (packed.slack(*each) / totals)[np.array(each[1]) > 0].min(initial=1) for each in packed.largest.items()
        )
        return -packed.short if packed.short else float(min(spare, default=1))

    async def margins(self) -> dict[str, float]:
        """Other tasks get a turn after each, and may change the fleet."""
        found = {}
        for loss in self.losses:
            if loss in self.losses:
                found[loss] = self.margin(loss)
            await asyncio.sleep(0)
        return found

    def endangered(self, binding: Binding, targets: Mapping[str, int], *, only_now: bool = False) -> dict[str, Packed]:
        """The losses after which more would find no room than today, each as it would be packed."""
        old, new = self._records(binding, targets)
        if not new.pieces and not any(self._displaced.by_loss.entries.values()):
            return {}
        room = self._room()
        # Packing every loss again pays once as much has been packed in doubt.
        if self._allowance is None or self._until_renewal < 0:
            every = {loss: self._pack(loss, room) for loss in self._lost}
            self._allowance, self._until_renewal = Allowance(every, room), 2 * sum(it.parts for it in every.values())
        after, found = self._after(room, old, new), {}
        doubts = self._allowance.doubtful(after, (after < room).nonzero()[1].tolist(), self._growth(old, new))
        for loss in sorted(doubts.keys() & {NOW} if only_now else doubts):
            packed = self._pack(loss, after, old, new, only=(doubt := doubts[loss]))
            self._until_renewal -= packed.parts
            # Room does not fall below nothing, so overfilling a cluster would not show as worse.
            is_overfilled = (after < np.minimum(room, 0))[:, packed.wanted].any()
            if packed.short and (is_overfilled or packed.short > self._pack(loss, room, only=doubt).short + _NOISE):
                found[loss] = packed
        return found

    def overfills(self, binding: Binding, targets: Mapping[str, int]) -> bool:
        old, new = self._records(binding, targets)
        after = self._after(room := self._room(), old, new)
        return bool((after < np.minimum(room, 0)).any())

    def shortfall(self, binding: Binding, targets: Mapping[str, int], losses: Collection[str]) -> float:
        """What would find no room after these losses, in all, if the binding had these targets."""
        old, new = self._records(binding, targets)
        after = self._after(self._room(), old, new)
        return sum(self._pack(loss, after, old, new).short for loss in losses)

    def backup(self, binding: Binding) -> dict[str, int] | None:
        """Targets for a binding that is failing over which leave the others their room."""
        self.catch_up()
        record = self._displaced.records.entries.get(binding.key)
        if not (record and NOW in record.pieces) or record.pieces[NOW][0].how != "anywhere":
            return None
        (piece, count), names = record.pieces[NOW], self._fleet.names
        own, missing = self._pack(NOW, self._room(), about=piece).own, count
        where = self._displaced.losses_by_cluster
        targets = {name: n for name, n in binding.targets.items() if NOW not in where.get(name, (NOW,))}
        replicas = dict(piece.size).get("pods", 1) // dict(displaced.size_of(binding, 1)).get("pods", 1)
        for row, fit in own.items():
            if taken := min(fit, missing):
                targets[names[row]] = targets.get(names[row], 0) + taken * replicas * binding.is_counted
                missing -= taken
        return None if missing else targets

    def catch_up(self) -> None:
        """With the bindings and clusters that have changed since it was last asked."""
        fleet = self._state.clusters.current()
        if (structure := fleet.cached(Reserve, object)) is not self._structure:
            self._structure, self._stale = structure, self._stale.union(self._displaced.follow(fleet))
            lost = {NOW: np.zeros(len(fleet), bool)}
            for name, losses in self._displaced.losses_by_cluster.items():
                for loss in losses:
                    lost.setdefault(loss, np.zeros(len(fleet), bool))[fleet.rows[name]] = True
            self._begin(self._resources, fleet, lost)
        while self._stale:
            binding = self._state.bindings.get(key := self._stale.pop())
            old, new = self._displaced.records.entries.get(key), self._record(binding) if binding else None
            self._displaced.put(key, new, self._fill)
            if self._allowance and new:
                self._allowance.add(self._growth(old, new))

    def _attach(self, state: State, role_of: Callable[[Binding], Role]) -> None:
        self._state, self._role_of, state.bindings.on_targets = state, role_of, self._changed

    def _changed(self, key: Key) -> None:
        if key in self._state.bindings.stored or key in self._displaced.records.entries:
            self._stale.add(key)
        else:
            self._stale.discard(key)

    def _begin(self, resources: Collection[str], fleet: Fleet, lost: Mapping[str, Mask]) -> None:
        self._resources, self._fleet, self._lost = sorted(resources), fleet, lost
        self._parts = Parts(fleet, self._resources, lost)
        self._allowance = None
        sizes = [[each.summary.total(name) for each in fleet] for name in self._resources]
        self._sizes = np.array(sizes, np.float64).reshape(len(resources), len(fleet))
        self._filled = np.zeros(self._sizes.shape, np.int64)
        for name, amounts in self._displaced.filled.entries.items():
            self._fill(name, tuple(amounts.items()), 1)

    def _fill(self, cluster: str, size: Size, sign: int) -> None:
        if (row := self._fleet.rows.get(cluster)) is not None:
            self._filled[:, row] += sign * np.array(self._parts.vector(size))

    def _record(self, binding: Binding) -> Record:
        record = self._displaced.record(binding, self._role_of(binding))
        names = {name for piece, _ in record.pieces.values() for name, _ in piece.size}
        if not names.issubset(self._resources):
            self._begin(names.union(self._resources), self._fleet, self._lost)
        return record

    def _records(self, binding: Binding, targets: Mapping[str, int]) -> tuple[Record | None, Record]:
        self.catch_up()
        return self._displaced.records.entries.get(binding.key), self._record(replace(binding, targets=targets))

    def _room(self) -> Ints:
        """By resource and cluster: what is free, what fillers would give up, and what new nodes could add."""
        fleet = self._state.clusters.current()
        room = np.array([fleet.capacity.left(name) for name in self._resources]) + self._filled
        growing = fleet.cached(census, lambda: fleet.where(lambda it: any(pool.can_grow for pool in it.pools)))
        for cluster in fleet.at(growing) if fleet.pools else ():
            if self._obtainable.get(cluster.name, (None,))[0] is not cluster:
                self._obtainable[cluster.name] = cluster, tuple(census.obtainable(cluster).items())
            room[:, fleet.rows[cluster.name]] += self._parts.vector(self._obtainable[cluster.name][1])
        most: Ints = np.minimum(room, _MOST_ROOM)
        return most

    def _after(self, room: Ints, old: Record | None, new: Record) -> Ints:
        if new.is_filler:
            return room
        after, rows, more = room.copy(), self._fleet.rows, sharing.counts(new.binding, new.binding.targets)
        more = plus(more, sharing.counts(old.binding, old.binding.targets), -1) if old else more
        if changes := {rows[name]: count for name, count in more.items() if name in rows}:
            size = self._parts.vector(displaced.size_of(new.binding, 1))
            after[:, list(changes)] -= np.outer(size, list(changes.values()))
        return after

    def _growth(self, old: Record | None, new: Record) -> Iterator[tuple[str, Part]]:
        for loss, (piece, count) in new.pieces.items():
            earlier, had = old.pieces.get(loss, (None, 0)) if old else (None, 0)
            if (more := count - had if earlier == piece else count) > 0:
                yield from ((loss, part) for part in self._parts.of(piece, more, loss))

    def _pack(
        self,
        loss: str,
        room: Ints,
        old: Record | None = None,
        new: Record | None = None,
        *,
        about: Piece | None = None,
        only: Doubt | None = None,
    ) -> Packed:
        every = self._displaced.by_loss.entries.get(loss, {})
        pieces = {each: n for each, n in every.items() if only is None or each.placement in only.placements}
        for record, sign in ((old, -1), (new, 1)):
            if (
                record
                and loss in record.pieces
                and (only is None or record.pieces[loss][0].placement in only.placements)
            ):
                displaced.add(pieces, record.pieces[loss][0], sign * record.pieces[loss][1])
        parts = (part for piece, count in pieces.items() for part in self._parts.of(piece, count, loss))
        return Packed(
            (it for it in parts if not only or it.kin in only.kins), self._lost[loss], room, self._sizes, about
        )
