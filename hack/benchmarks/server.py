"""Many requests at once to a test control plane."""

import asyncio
import base64
import contextlib
import itertools
import json
import ssl
import uuid

import aiohttp

from tests.support.kinds import collection_of

WIDTH = 16


@contextlib.asynccontextmanager
async def session(plane):
    tls = ssl.create_default_context(cafile=plane.ca_file)
    async with aiohttp.ClientSession(
        plane.url,
        connector=aiohttp.TCPConnector(ssl=tls),
        headers={"Authorization": f"Bearer {plane.token}"},
        timeout=aiohttp.ClientTimeout(total=None),
        raise_for_status=True,
        read_bufsize=2**22,
    ) as opened:
        yield opened


async def patch(http, path, body):
    async with http.patch(
        path, data=json.dumps(body), headers={"Content-Type": "application/merge-patch+json"}
    ) as reply:
        await reply.read()


async def for_all(items, action, width=WIDTH):
    remaining = iter(items)

    async def work():
        for item in remaining:
            await action(item)

    await asyncio.gather(*(work() for _ in range(width)))


def store(plane, objects, generation=1):
    """Put objects straight into etcd, status and all: some fifty times faster than creating them."""
    remaining = iter(objects)
    while batch := list(itertools.islice(remaining, 100)):
        plane.etcd("txn", {"success": [{"requestPut": _entry(each, generation)} for each in batch]})


def _entry(obj, generation):
    metadata = obj["metadata"]
    group, plural = obj["apiVersion"].partition("/")[0], collection_of(obj).rpartition("/")[2]
    group = "" if group == "apps" else group  # Kubernetes' own kinds are stored without theirs.
    key = "/".join(filter(None, ["/registry", group, plural, metadata.get("namespace"), metadata["name"]]))
    uid = metadata.get("uid") or str(uuid.uuid5(uuid.NAMESPACE_URL, key))
    metadata = metadata | {"uid": uid, "generation": generation, "creationTimestamp": "2026-01-01T00:00:00Z"}
    texts = {"key": key, "value": json.dumps(obj | {"metadata": metadata}, separators=(",", ":"))}
    return {field: base64.b64encode(text.encode()).decode() for field, text in texts.items()}
