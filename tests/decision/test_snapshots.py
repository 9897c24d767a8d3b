"""A snapshot answers "what if", and changes nothing that it shares."""

import asyncio

import moorage
from tests.support.objects import a_binding, a_cluster, a_decider


async def test_what_is_supposed_in_a_snapshot_counts_there_and_nowhere_else():
    decider = a_decider(a_cluster("a", allocatable={"cpu": 10}), a_cluster("b", allocatable={"cpu": 9}))
    web, other = (a_binding(name, replicas=8, requests={"cpu": 1}, strategy="Aggregated") for name in ("web", "other"))
    taken, lost = decider.snapshot(), decider.snapshot()
    taken.bindings.put(other)
    taken.state.suppose(other, {"a": 8})
    lost.clusters.remove("a")
    assert [(await each.decide(web)).targets for each in (taken, lost, decider)] == [{"b": 8}, {"b": 8}, {"a": 8}]
    assert (len(decider.bindings), len(decider.ledger)) == (0, 0)


async def test_a_plugins_handle_shows_the_snapshot_that_is_deciding():
    class Looks(moorage.Plugin):
        def __init__(self, handle):
            self.handle = handle

        async def pre_filter(self, cycle):
            await asyncio.sleep(0)
            cycle.warn("Saw", f"{len(self.handle.fleet)} and {len(self.handle.bindings)}")

    decider = a_decider(a_cluster("a"), plugins=[Looks])
    snapshot = decider.snapshot()
    snapshot.clusters.put(a_cluster("b"))
    snapshot.bindings.put(a_binding("other"))
    decisions = await asyncio.gather(*(each.decide(a_binding()) for each in (snapshot, decider)))
    assert [each.notices[0].message for each in decisions] == ["2 and 1", "1 and 0"]
