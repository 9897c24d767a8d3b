"""Setting and lifting the drain taint."""

import urllib.parse

import msgspec

from moorage.api import cluster as cluster_api
from moorage.api import losses
from moorage.api.losses import Loss
from moorage.api.move import DRAIN_TAINT
from moorage.kube.client import Client
from moorage.kube.errors import ApiError

_MOST_CONFLICTS = 10


async def put(client: Client, cluster: str, *, present: bool, may_lose: frozenset[Loss] = frozenset()) -> bool:
    """Returns whether the taint had to change. Raises `KubeError`.

    The losses that a drain accepts are an annotation of the Cluster. They last until the taint is lifted.
    """
    path, conflicts = f"{cluster_api.PATH}/{urllib.parse.quote(cluster, safe='')}", 0
    while True:
        stored = msgspec.json.decode(await client.get(path))
        taints = stored.get("spec", {}).get("taints") or []
        others = [each for each in taints if (each.get("key"), each.get("effect")) != (DRAIN_TAINT, "NoSchedule")]
        is_new = (others != taints) != present
        accepted = (stored["metadata"].get("annotations") or {}).get(losses.MAY_LOSE)
        # A command that only comes to wait changes nothing.
        wanted = losses.listed(may_lose) or (accepted if present and not is_new else None)
        if not is_new and wanted == accepted:
            return False
        # The list is replaced whole, so a taint that a controller has just added would be lost without the guard.
        patch = {
            "metadata": {
                "resourceVersion": stored["metadata"]["resourceVersion"],
                "annotations": {losses.MAY_LOSE: wanted},
            },
            "spec": {"taints": [*others, {"key": DRAIN_TAINT, "effect": "NoSchedule"}] if present else others or None},
        }
        try:
            await client.patch(path, msgspec.json.encode(patch))
        except ApiError as error:
            conflicts += 1
            if error.status != 409 or conflicts == _MOST_CONFLICTS:
                raise
        else:
            return is_new
