"""Whether a drain whose bindings have all left is really over: the old copies are gone, and the new ones run."""

from collections.abc import Collection, Mapping

from moorage.api import history, reports
from moorage.api.binding import Binding, Key
from moorage.api.metadata import Kind
from moorage.decision.decider import Decider
from moorage.kube.client import Client
from moorage.kube.errors import ApiError, KubeError
from moorage.preview.input import live
from moorage.schema.trees import mapping_at

_WORK = Kind("work.karmada.io/v1alpha1", "Work")


class Unknowable(Exception):
    """Waiting would not tell."""


def ready(binding: Binding, decider: Decider) -> int:
    """Of a kind that reports no count, all the replicas of each copy that is healthy."""
    if reports.has_ready_count(binding):
        return sum(reports.ready(binding, decider.clusters.clusters).values())
    return sum(binding.targets.get(each.cluster, 0) for each in binding.members if each.health == "Healthy")


def not_ready(binding: Binding, cluster: str, decider: Decider, ready_before: Mapping[Key, int]) -> str:
    """Of a workload that has left the cluster. One that left before the command began has to run at all."""
    if not binding.is_counted or not binding.replicas or binding.is_job or binding.deleting:
        return ""
    now = ready(binding, decider)
    if binding.key in ready_before:
        is_short = now < min(ready_before[binding.key], binding.replicas)
    else:
        is_short = not now and any(
            cluster in each.before and each.need == history.MOVE for each in history.of(binding)[-1:]
        )
    return f"{now} of its {binding.replicas} replica(s) are ready in {', '.join(binding.targets)}" if is_short else ""


async def lingering(client: Client, decider: Decider, cluster: str, gone: Collection[Key]) -> str:
    """Why old copies may still be in the cluster, if they may. Raises `Unknowable`."""
    member, stored = decider.clusters.clusters.get(cluster), decider.bindings.stored
    if member is None:
        return ""
    if not member.ready:
        raise Unknowable(f"{cluster} is not ready, so Karmada cannot delete anything there. Old pods may still run.")
    # A report goes when Karmada begins to delete the copy, and its Work when the member has done so.
    if any(cluster in reports.by_cluster(stored[key]) for key in gone if key in stored):
        return f"Karmada has yet to delete old copies in {cluster}."
    try:
        works = await live.all_pages(client.metadata_only(), _WORK, f"karmada-es-{cluster}")
    except KubeError as error:
        status = error.status if isinstance(error, ApiError) else 0
        if status == 403:
            raise Unknowable(
                f"To tell that the old copies are gone, it needs the right to list works: {error}"
            ) from None
        return "" if status == 404 else f"It cannot tell whether the old copies are gone: {error}"
    left = sum("deletionTimestamp" in mapping_at(each, "metadata") for each in works)
    return f"{cluster} has yet to delete {left} old copies, whose pods may still run." if left else ""
