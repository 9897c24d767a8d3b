"""Watches a drain until nothing more will come of waiting."""

import asyncio
import collections
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from moorage.api import move as records
from moorage.api.binding import Binding, Key
from moorage.decision.decider import Decider
from moorage.descheduler import draining, notes
from moorage.drain import aftermath, standing
from moorage.drain.standing import Stage, Standing
from moorage.kube.client import Client

_LOOK_SECONDS = 0.5
# The descheduler looks at what it has held back again, and may find room by then.
_SETTLE_SECONDS = draining.LOOK_AGAIN_SECONDS + 5
_UNHEARD_SECONDS = 60.0


class Ending(NamedTuple):
    standings: Sequence[Standing]
    moved: int
    cut_short: str = ""
    """Why it stopped waiting for what is still on its way. Nothing if the drain has come to its end."""


async def follow(
    client: Client, decider: Decider, cluster: str, *, limit: float, show: Callable[[Sequence[Standing], int], None]
) -> Ending:
    """`limit` is in seconds, and 0 for none. `show` gets the standings, and how many bindings have gone."""
    began = changed_at = time.monotonic()
    ready_before: dict[Key, int] = {}
    last: object = None
    has_seen_taint = has_heard = False
    while True:
        now, stored, member = time.monotonic(), decider.bindings.stored, decider.clusters.clusters.get(cluster)
        standings = [each for binding in stored.values() if (each := standing.of(binding, cluster, decider.check))]
        here = {each.binding.key for each in standings}
        ready_before |= {key: aftermath.ready(stored[key], decider) for key in here - ready_before.keys()}
        gone = ready_before.keys() - here
        standings += [
            Standing(binding, Stage.STARTING, detail=why)
            for key, binding in stored.items()
            if key not in here and (why := aftermath.not_ready(binding, cluster, decider, ready_before))
        ]
        stages = collections.Counter(each.stage for each in standings)
        if stages != last:
            last, changed_at = stages, now
        show(standings, len(gone))
        has_heard = has_heard or any(map(_shows_a_descheduler, stored.values()))
        is_tainted = member is not None and records.is_draining(member)
        has_seen_taint |= is_tainted

        is_busy = stages[Stage.QUEUED] or stages[Stage.MOVING] or stages[Stage.JOB]
        is_empty, doubt = stages.keys() <= {Stage.STAYS}, ""
        if is_empty:
            try:
                doubt = await aftermath.lingering(client, decider, cluster, gone)
            except aftermath.Unknowable as error:
                return Ending(standings, len(gone), str(error))
        patience = records.DEFAULT_DEADLINE if doubt or stages[Stage.STARTING] else _SETTLE_SECONDS
        if (is_empty and not doubt) or (not is_busy and now - changed_at >= patience):
            return Ending(standings, len(gone), doubt)
        if has_seen_taint and not is_tainted:
            return Ending(standings, len(gone), "The taint was lifted, or the cluster removed.")
        if limit and now - began >= limit:
            return Ending(standings, len(gone), f"{doubt} The time is up. The drain goes on.".strip())
        if stages[Stage.QUEUED] and not (has_heard or gone) and now - began >= _UNHEARD_SECONDS:
            return Ending(standings, 0, "No descheduler has taken it up. One has to run, with the strategy Drain.")
        await asyncio.sleep(_LOOK_SECONDS)


def _shows_a_descheduler(binding: Binding) -> bool:
    move = records.under_way(binding)
    return bool(records.request(binding) or notes.of(binding) or (move and move.intent.was_asked))
