"""Who holds the Leases of schedulers and deschedulers."""

import datetime
from collections.abc import Iterable
from typing import Annotated, NamedTuple

import msgspec

from moorage.api import wire
from moorage.kube import client as kube
from moorage.kube.errors import KubeError
from moorage.schema.trees import Object, mapping_at
from moorage.status.report import Leader

_Time = Annotated[datetime.datetime, msgspec.Meta(tz=True)]


class Leaders(NamedTuple):
    known: list[Leader]
    why_none: str = ""

    def why_no_scheduler(self, *, is_live: bool) -> str:
        """Nothing while the schedulers' Leases are held. Files need not have any."""
        own = [each for each in self.known if "descheduler" not in each.lease]
        if expired := [each.lease for each in own if each.expired]:
            return f"nobody holds the Lease {', '.join(expired)}"
        return (self.why_none or "there is no scheduler's Lease") if is_live and not own else ""


class _Spec(wire.Wire, frozen=True):
    holder_identity: str | None = None
    acquire_time: _Time | None = None
    renew_time: _Time | None = None
    lease_duration_seconds: wire.Int32 = 15


async def read(client: kube.Client, namespace: str) -> Leaders:
    try:
        listed = msgspec.json.decode(await client.get(kube.path("coordination.k8s.io/v1", "leases", namespace)))
    except (KubeError, msgspec.DecodeError) as error:
        return Leaders([], f"the Leases in {namespace} cannot be listed: {error}")
    found = of(listed.get("items") or (), datetime.datetime.now(datetime.UTC))
    return Leaders(found, "" if found else f"{namespace} has no scheduler's Lease, so none runs or it elects no leader")


def in_files(leases: Iterable[Object]) -> Leaders:
    """A saved Lease has not expired just because its file is old."""
    found = of(leases, None)
    return Leaders(found, "" if found else "the files hold no scheduler's Lease")


def of(leases: Iterable[Object], now: datetime.datetime | None) -> list[Leader]:
    found = []
    for lease in leases:
        metadata = mapping_at(lease, "metadata")
        if not any(word in str(metadata.get("name")) for word in ("scheduler", "moorage")):
            continue
        try:
            spec = msgspec.convert(mapping_at(lease, "spec"), _Spec)
        except msgspec.ValidationError:
            spec = _Spec()
        is_late = now and spec.renew_time and (now - spec.renew_time).total_seconds() > spec.lease_duration_seconds
        name, holder = f"{metadata.get('namespace')}/{metadata.get('name')}", spec.holder_identity or ""
        found.append(
            Leader(
                lease=name,
                holder=holder,
                since=spec.acquire_time,
                renewed=spec.renew_time,
                expired=bool(is_late or not holder),
            )
        )
    return found
