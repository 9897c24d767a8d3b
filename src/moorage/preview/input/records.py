"""The scheduler's usage records, from a control plane or from files."""

import datetime
from collections.abc import Iterable, Sequence

from moorage.api import usage
from moorage.api.metadata import Kind
from moorage.api.usage import R, Recent
from moorage.kube.client import Client
from moorage.kube.errors import KubeError
from moorage.preview.input import live
from moorage.preview.input.files import Found
from moorage.preview.input.manifests import Finding, Findings
from moorage.schema.trees import mapping_at

_CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")


async def listed(client: Client, kind: type[usage.Record], days: Sequence[datetime.date] = ()) -> list[Found]:
    """Raises `KubeError`."""
    selector = f"{usage.LABEL}={usage.label_of(kind)}"
    selector += f",{usage.DAY_LABEL} in ({','.join(map(str, days))})" if days else ""
    return [Found(each, live.ORIGIN) for each in await live.all_pages(client, _CONFIG_MAP, usage.NAMESPACE, selector)]


async def recent(client: Client, findings: Findings) -> list[Found]:
    try:
        return await listed(client, Recent)
    except KubeError as error:
        findings.notices.append(Finding(f"going on without the queues' past: {error}", live.ORIGIN))
        return []


def take_out(found: Iterable[Found], kind: type[R], findings: Findings) -> tuple[list[Found], list[R]]:
    """The other objects, and these records. Of two with one name, the later counts."""
    others, records = [], dict[str, R]()
    for each in found:
        if not usage.is_stored_in(each.body, kind):
            others.append(each)
            continue
        try:
            record = usage.read(each.body, kind)
            records[f"{record.name} {getattr(record, 'day', '')}"] = record
        except ValueError as error:
            name = f"ConfigMap {mapping_at(each.body, 'metadata').get('name')}"
            findings.notices.append(Finding(f"left out: {error}", each.origin, name))
    return others, list(records.values())
