"""`moorage usage`."""

import asyncio
import datetime
import re
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from moorage import errors
from moorage.cli import output
from moorage.cli.flags.command import Command, Invocation
from moorage.cli.flags.declare import Flags, flag, group
from moorage.cli.flags.values import Repeated
from moorage.cli.groups import previewing
from moorage.cli.groups.service import Logging
from moorage.schema import spelling

if TYPE_CHECKING:
    from moorage.preview.input.files import Found

_DESCRIPTION = """\
Shows who used what, in resource-hours, from the daily totals that a scheduler with queues or preemption keeps for 13
months. With prices in the Clusters' labels it also shows the cost. It only reads.

  moorage usage --context karmada --since 30d
  moorage usage --context karmada --since 2026-11-01 --until 2026-11-30 --by department,cluster -o csv"""
_NO_RECORDS = (
    "there are no usage records. A scheduler with queues or preemption stores them once a minute, as ConfigMaps in "
    "karmada-system; its log says if it cannot"
)


class Settings(Flags):
    since: str = flag("30d", "The first day, as in 2026-11-01; or so many days, today included.", placeholder="DAY")
    until: str = flag("", "The last day. By default today. Days are in UTC.", placeholder="DAY")
    by: tuple[str, ...] = flag(
        ("queue",), "Any of day, scheduler, department, queue, namespace and cluster.", placeholder="LIST"
    )
    namespace: str = flag("", "Count only this namespace.", short="n", placeholder="NAME")
    output: Literal["table", "csv", "json"] = flag("table", "The format.", short="o")
    price_label: Repeated = flag(
        (),
        "The Cluster label that has the price of a core for an hour, or of another resource or a flavor. "
        "May be repeated. By default moorage/price.",
        placeholder="[RESOURCE=]LABEL",
    )
    files: Repeated = flag(
        (),
        "Saved ConfigMaps and Clusters, in place of a control plane.",
        name="filename",
        short="f",
        placeholder="PATH",
    )
    control_plane: previewing.ControlPlane = group()
    logging: Logging = group()

    def problems(self) -> Iterator[str]:
        from moorage.accounting.report import GROUPS

        if not (self.files or self.control_plane.kubeconfig or self.control_plane.context):
            yield "name the input: a control plane with --kubeconfig or --context, or files with -f PATH"
        for each in self.by or ("",):
            if each not in GROUPS:
                yield f'--by: "{each}" is not one of {", ".join(GROUPS)}{spelling.suggestion(each, GROUPS)}'
        since, until = _day(self.since), _day(self.until or "1d")
        for name, text, day in (("since", self.since, since), ("until", self.until, until)):
            if day is None:
                yield f'--{name}: expected a day such as 2026-11-01, or a number of days such as 30d, not "{text}"'
        if since and until and since > until:
            yield f"--since {since} is after --until {until}"


def _day(text: str) -> datetime.date | None:
    if days := re.fullmatch(r"([1-9]\d{0,3})d", text):
        return datetime.datetime.now(datetime.UTC).date() - datetime.timedelta(int(days[1]) - 1)
    try:
        return max(datetime.date.fromisoformat(text), datetime.date(1970, 1, 1))
    except ValueError:
        return None


def run(settings: Settings, _invocation: Invocation) -> int:
    import msgspec

    from moorage.accounting import report, text
    from moorage.api import cluster
    from moorage.api.usage import Day
    from moorage.preview.input import files, manifests, records
    from moorage.preview.questions import costs
    from moorage.preview.render import lists

    findings, since, until = manifests.Findings(), _day(settings.since), _day(settings.until or "1d")
    assert since
    assert until
    others, days = records.take_out(
        [*asyncio.run(_read(settings)), *files.read(settings.files, findings)], Day, findings
    )
    findings.raise_faults()
    clusters = [cluster.decode(msgspec.json.encode(body)) for body, _ in others if body["kind"] == "Cluster"]
    prices = costs.prices(clusters, settings.price_label, findings.notices)
    output.print_notices(manifests.describe(findings.notices))
    if not days:
        raise errors.UsageError(_NO_RECORDS)
    by, namespace = tuple(dict.fromkeys(settings.by)), settings.namespace
    found = report.of(days, since=since, until=until, by=by, namespace=namespace, prices=prices, now=time.time())
    if settings.output == "table":
        output.print_lines(text.render(found, output.width()))
    elif settings.output == "csv":
        output.print_notices(text.remarks(found))
        output.print_bytes([text.as_csv(found).encode(errors="replace")])
    else:
        output.print_bytes([lists.pretty_json(found), b"\n"])
    return 0


async def _read(settings: Settings) -> list["Found"]:
    from moorage.api.metadata import Kind
    from moorage.api.usage import Day
    from moorage.kube.errors import KubeError
    from moorage.preview.input import live, records
    from moorage.preview.input.files import Found

    source = settings.control_plane
    if not (source.kubeconfig or source.context):
        return []
    async with live.connected(source.kubeconfig, source.context) as client:
        try:
            clusters = await live.all_pages(client, Kind("cluster.karmada.io/v1alpha1", "Cluster", "clusters"))
            return [*await records.listed(client, Day), *(Found(each, live.ORIGIN) for each in clusters)]
        except KubeError as error:
            raise errors.UsageError(f"cannot read the Clusters and the usage records: {error}") from None


COMMAND = Command(settings=Settings, run=run, description=_DESCRIPTION)
