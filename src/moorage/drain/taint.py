"""Setting and lifting the drain taint."""

import urllib.parse

import msgspec

from moorage.api import cluster as cluster_api
from moorage.api.move import DRAIN_TAINT
from moorage.kube.client import Client
from moorage.kube.errors import ApiError

_MOST_CONFLICTS = 10


async def put(client: Client, cluster: str, *, present: bool) -> bool:
    """Returns whether it had to change. Raises `KubeError`."""
    path, conflicts = f"{cluster_api.PATH}/{urllib.parse.quote(cluster, safe='')}", 0
    while True:
        stored = msgspec.json.decode(await client.get(path))
        taints = stored.get("spec", {}).get("taints") or []
        others = [each for each in taints if (each.get("key"), each.get("effect")) != (DRAIN_TAINT, "NoSchedule")]
        if (others != taints) == present:
            return False
        wanted = others + [{"key": DRAIN_TAINT, "effect": "NoSchedule"}] * present
        # The list is replaced whole, so a taint that a controller has just added would be lost without the guard.
        patch = {
            "metadata": {"resourceVersion": stored["metadata"]["resourceVersion"]},
            "spec": {"taints": wanted or None},
        }
        try:
            await client.patch(path, msgspec.json.encode(patch))
        except ApiError as error:
            conflicts += 1
            if error.status != 409 or conflicts == _MOST_CONFLICTS:
                raise
        else:
            return True
