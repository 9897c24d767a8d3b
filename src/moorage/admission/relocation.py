"""Safe moves of services that would leave a waiting binding the room that it lacks in one cluster."""

import bisect
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from moorage.admission.admission import Admission
from moorage.api import move
from moorage.api.binding import Binding
from moorage.api.kinds import DEPLOYMENT, Kinds
from moorage.api.placement import Strategy
from moorage.api.resources import demand, is_device_class, plus
from moorage.framework.sharing import Amounts, Relocate, Trials, Victim
from moorage.state import suiting
from moorage.state.arrays import Ints
from moorage.state.fleet import Fleet

_MOST_CLUSTERS, _MOST_MOVES, _MOST_TRIED = 4, 8, 32
_KINDS = Kinds(DEPLOYMENT)


class Relocation(NamedTuple):
    binding: Binding
    intent: move.Intent


class Finder:
    def __init__(self, admission: Admission, trials: Trials, fleet: Fleet, need: Amounts) -> None:
        self._admission, self._trials, self._fleet, self._need = admission, trials, fleet, need

    def find(self, may_move: Callable[[Victim], bool]) -> Relocate | None:
        """In the clusters that lack least. It gives up at once if the fleet as a whole has too little."""
        capacity, need, trials = self._fleet.capacity, self._need, self._trials
        if any(
            capacity.left(name).sum(dtype=float) < amount for name, amount in need.items() if not is_device_class(name)
        ):
            return None
        services = {
            name: [each for each in trials.running(name) if each.binding.resource in _KINDS] for name in trials.clusters
        }
        lacks = {name: self._lack(trials.free(name)) for name, found in services.items() if found}
        for cluster in sorted(lacks, key=lambda name: (max(lacks[name].values(), default=0), name))[:_MOST_CLUSTERS]:
            if found := self._in(cluster, [each for each in services[cluster] if may_move(each)], lacks[cluster]):
                return found
        return None

    def _lack(self, free: Amounts) -> dict[str, float]:
        return {name: 1 - free[name] / amount for name, amount in self._need.items() if free[name] < amount}

    def _in(self, cluster: str, services: Sequence[Victim], lack: dict[str, float]) -> Relocate | None:
        def use(each: Victim) -> float:
            return sum(each.amounts.get(name, 0) / self._need[name] for name in lack or self._need)

        enough = max(lack.values(), default=0)
        # The smallest that would do by itself, or else the largest.
        ranked = sorted(
            (each for each in services if use(each)), key=lambda it: (use(it) < enough, abs(use(it) - enough))
        )
        leaving, moves, taken = list[Victim](), [], dict[str, Ints]()
        for service in ranked[:_MOST_TRIED]:
            if len(leaving) == _MOST_MOVES or not self._admission.may_move(service.binding):
                continue
            part = self._fewest(service, leaving)
            if (added := self._elsewhere(part, cluster, taken)) is None:
                continue
            if not self._is_within_its_queue(part.binding, added, leaving):
                continue
            leaving.append(part)
            moves.append((part.binding, plus(part.binding.targets, {cluster: -part.replicas, **added})))
            if (targets := self._trials.place(leaving)) is not None:
                return Relocate(targets, moves)
        return None

    def _is_within_its_queue(self, binding: Binding, added: Mapping[str, int], leaving: Sequence[Victim]) -> bool:
        """Nobody has asked for this move, so its surge must not pass a limit, nor take what is not lent."""
        queues = self._admission.queues(binding.scheduler_name)
        with_all = plus(binding.targets, added)
        # Those that move already are taken to be in its queue, with pods like its own.
        with_all[next(iter(added))] += sum(each.replicas for each in leaving)
        return not queues.excess(binding, with_all)

    def _fewest(self, service: Victim, leaving: Sequence[Victim]) -> Victim:
        if _is_whole(service.binding) or not service.is_divisible:
            return service
        counts, room = range(1, service.replicas + 1), self._trials.room
        most = room(service.cluster, [*leaving, service])
        is_enough = self._trials.place([*leaving, service]) is not None

        def does(count: int) -> bool:
            victims = [*leaving, service.part(count)]
            return room(service.cluster, victims) == most or self._trials.place(victims) is not None

        return service.part(counts[bisect.bisect_left(counts, True, key=does)]) if is_enough else service

    def _elsewhere(self, part: Victim, cluster: str, taken: dict[str, Ints]) -> dict[str, int] | None:
        """The replicas that other clusters would get. Their room is added to what is `taken`."""
        binding, fleet, placement = part.binding, self._fleet, part.binding.placement
        assert placement
        api, pods = (binding.resource.api_version, binding.resource.kind), binding.pods(1)
        allowed = suiting.open_to(fleet, placement, api, (each.pod for each in pods)) & ~fleet.named([cluster])
        allowed &= suiting.matching(fleet, suiting.terms_from(placement, binding.observed_term)[0][:1])
        needs, fit = demand(pods), np.where(allowed, part.replicas, 0)
        for name, amount in needs.items():
            fit = np.minimum(fit, (fleet.capacity.left(name) - taken.get(name, 0)) // amount)
        # The fullest that holds them all, so that large gaps stay whole.
        left = fleet.capacity.left(max(needs, key=lambda name: name in self._need and "/" in name))
        order = np.lexsort((left, -fit))
        counts = np.zeros(len(fleet), np.int64)
        counts[order] = np.diff(np.minimum(np.maximum(fit[order], 0).cumsum(), part.replicas), prepend=0)
        if counts.sum() < part.replicas or (_is_whole(binding) and counts.max() < part.replicas):
            return None
        taken |= {name: taken.get(name, 0) + counts * amount for name, amount in needs.items()}
        return {fleet.names[row]: int(counts[row]) for row in counts.nonzero()[0].tolist()}


def request(binding: Binding, targets: Mapping[str, int], waiter: Binding) -> Relocation:
    intent = move.Intent(
        cause=move.MAKE_ROOM,
        message=_message(waiter),
        max_surge=move.DEFAULT_SURGE,
        deadline_seconds=move.DEFAULT_DEADLINE,
        targets=dict(targets),
    )
    return Relocation(binding, intent)


def is_under_way(binding: Binding | None, waiter: Binding) -> bool:
    found = (move.request(binding) or move.under_way(binding)) if binding else None
    return found is not None and (found.intent.cause, found.intent.message) == (move.MAKE_ROOM, _message(waiter))


def _message(waiter: Binding) -> str:
    return f"it makes room for {waiter.key}"


def _is_whole(binding: Binding) -> bool:
    placement = binding.placement
    return placement is None or placement.strategy is Strategy.AGGREGATED or bool(placement.spread_constraints)
