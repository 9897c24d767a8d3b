"""`moorage snapshot`."""

import asyncio
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from moorage import errors
from moorage.cli import output
from moorage.cli.flags.command import Command, Invocation
from moorage.cli.flags.declare import Flags, argument, flag, group
from moorage.cli.groups import previewing
from moorage.cli.groups.service import Logging

_DESCRIPTION = """\
Saves the Clusters, the bindings, the policies that shape them and what their workloads could lose, for plan and explain
to read with -f. It only reads, and leaves out how Karmada reaches each member: its address, proxy settings and the
names of its Secrets.

  moorage snapshot --context karmada fleet.json"""
_FORMATS = ("yaml", "json")


class Settings(Flags):
    file: str = argument("FILE", "Where to save it; standard output if omitted.", default="")
    output: str = flag(
        "",
        "yaml or json, or the file as FILE. By default json for a .json file, else yaml.",
        short="o",
        placeholder="FORMAT",
    )
    control_plane: previewing.ControlPlane = group()
    logging: Logging = group()

    def problems(self) -> Iterator[str]:
        if self.output not in ("", *_FORMATS) and (self.file or not set("./") & set(self.output)):
            yield f'--output: expected yaml or json, not "{self.output}"'


def run(settings: Settings, _invocation: Invocation) -> int:
    from moorage.preview.derive import overrides
    from moorage.preview.input import files, kinds, live, manifests, readings, records
    from moorage.preview.render import lists

    findings, source = manifests.Findings(), settings.control_plane

    async def read() -> tuple[list[files.Found], readings.Readings]:
        async with live.connected(source.kubeconfig, source.context) as client:
            stored = await live.read(client, findings)
            workloads = await live.read_workloads(client, stored, (), findings)
            # Only a scheduler with queues has any, so lacking the right to them is no news.
            return [*stored, *await records.recent(client, manifests.Findings())], workloads

    found, workloads = asyncio.run(read())
    output.print_notices(manifests.describe(findings.notices))
    file = settings.file or ("" if settings.output in _FORMATS else settings.output)
    is_json = settings.output == "json" or (settings.output != "yaml" and file.lower().endswith(".json"))
    bodies = (overrides.only_what_counts(body) if body["kind"] in kinds.OVERRIDES else body for body, _ in found)
    chunks = (lists.as_json if is_json else lists.as_yaml)(
        [*map(live.without_credentials, bodies), *readings.saved(workloads)]
    )
    if file in ("", "-"):
        output.print_bytes(chunks)
        return 0
    try:
        _save(Path(file), chunks)
    except OSError as error:
        raise errors.UsageError(f"cannot write {file}: {error.strerror}") from None
    print(f"Saved {len(found):,} objects to {errors.printable(file)}.", file=sys.stderr)
    return 0


def _save(path: Path, chunks: Iterable[bytes]) -> None:
    """An earlier snapshot is replaced only by a whole one."""
    is_special = path.is_symlink() or (path.exists() and not path.is_file())
    draft = path if is_special else path.with_name(f".{path.name}.partial")
    try:
        with draft.open("wb") as file:
            file.writelines(chunks)
        if draft != path:
            draft.replace(path)
    finally:
        if draft != path:
            draft.unlink(missing_ok=True)


COMMAND = Command(settings=Settings, run=run, description=_DESCRIPTION)
