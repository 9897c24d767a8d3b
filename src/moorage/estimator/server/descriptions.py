"""Our two methods that describe members. A member that cannot be described is left out of the answer."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

import msgspec
import structlog

from moorage.api.inventory import Inventory, Layout, NodesQuestion
from moorage.api.pools import Pool
from moorage.estimator.member import describing
from moorage.estimator.member.objects import OwnerReference
from moorage.estimator.server.member_cache import MemberCache
from moorage.estimator.server.members import Members, Refusal

_Question = TypeVar("_Question")
_LOOKUP_SECONDS = 1.0

log = structlog.get_logger()


async def inventories(members: Members, data: bytes) -> bytes:
    async def answer(cache: MemberCache, declared: tuple[Pool, ...]) -> Inventory:
        return describing.inventory_of(cache.member, declared, time.time())

    return await _each(members, msgspec.json.decode(data, type=dict[str, tuple[Pool, ...]]), answer)


async def layouts(members: Members, data: bytes) -> bytes:
    deadline = asyncio.get_running_loop().time() + _LOOKUP_SECONDS

    async def answer(cache: MemberCache, question: NodesQuestion) -> Layout:
        async def lookup(namespace: str, owned: OwnerReference) -> OwnerReference | None:
            """A pod that is not traced in time is nobody's victim. The next question goes on from there."""
            try:
                async with asyncio.timeout_at(deadline):
                    return await cache.owners.controller_of(namespace, owned)
            except TimeoutError:
                return None

        return await describing.layout_of(cache.member, question, lookup)

    return await _each(members, msgspec.json.decode(data, type=dict[str, NodesQuestion]), answer)


async def _each(
    members: Members, questions: Mapping[str, _Question], answer: Callable[[MemberCache, _Question], Awaitable[object]]
) -> bytes:
    answers = {}
    for cluster, question in questions.items():
        try:
            answers[cluster] = await answer(members.cache_of(cluster), question)
        except Refusal:
            continue  # A member's trouble is logged when it begins.
        except Exception:
            log.exception("Describing a member failed unexpectedly", cluster=cluster)
        await asyncio.sleep(0)
    return msgspec.json.encode(answers)
