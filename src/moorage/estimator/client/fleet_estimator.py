"""An estimator that answers for many clusters, and says which."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence

from google.protobuf.message import DecodeError

from moorage.estimator import wire
from moorage.estimator.client.addresses import Address
from moorage.estimator.client.link import Call, Link
from moorage.estimator.client.settings import Settings
from moorage.estimator.wire import estimator_pb2 as pb

LIST_EVERY = 2.0
_LONGEST_PAUSE = 2.0
# Well within gRPC's 4 MiB for a message, either way.
_MOST_CLUSTERS, _MOST_ASSUMED_BYTES = 1000, 2**20


class FleetEstimator:
    def __init__(self, address: Address, settings: Settings, on_members: Callable[[], None]) -> None:
        async def discover() -> list[Address]:
            return [address]

        self.link = Link({"estimator": str(address)}, settings, discover=discover, longest_pause=lambda: _LONGEST_PAUSE)
        self.members: frozenset[str] = frozenset()
        """As last listed. They stay while it is down, since they have no estimators of their own to turn to."""
        self.has_been_tried = False
        self._on_members, self._listing = on_members, b""

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.link.keep_connected())
            while True:
                await self.list_members()
                await asyncio.sleep(LIST_EVERY)

    async def list_members(self) -> None:
        result, reply = await asyncio.shield(self.link.ask(Call(wire.MEMBERS, b"")))
        self.has_been_tried = True
        if result != "success" or reply == self._listing:
            return
        try:
            self.members, self._listing = frozenset(pb.Members.FromString(reply).clusters), reply
        except DecodeError:
            self.link.warn("Estimator's answer cannot be read", wire.MEMBERS)
        else:
            self._on_members()


def calls(question: Call, clusters: Sequence[str], assumed: Mapping[str, bytes]) -> Iterator[tuple[list[str], Call]]:
    """One of Karmada's calls, without its cluster, as calls about many."""
    groups, size = [list[str]()], 0
    for cluster in clusters:
        own = len(assumed.get(cluster, b""))
        if groups[-1] and (len(groups[-1]) >= _MOST_CLUSTERS or size + own > _MOST_ASSUMED_BYTES):
            groups.append([])
            size = 0
        groups[-1].append(cluster)
        size += own
    for group in groups:
        theirs = {cluster: assumed[cluster] for cluster in group if cluster in assumed}
        request = pb.FleetRequest(method=question.method, request=question.request, clusters=group, assumed=theirs)
        yield group, question._replace(method=wire.MANY, request=request.SerializeToString(deterministic=True))
