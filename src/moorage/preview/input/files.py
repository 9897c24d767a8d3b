"""Files, folders and standard input to the objects in them, with Lists taken apart."""

import os
import shlex
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from moorage.preview.input.manifests import Finding, Findings, Origin
from moorage.schema import documents
from moorage.schema.trees import Object

STDIN = "-"
_SUFFIXES = (".yaml", ".yml", ".json")
_CHUNK = 1 << 20
# `kubectl get -o json` of 5,000 clusters and 100,000 bindings is about a quarter of this.
MAX_BYTES = 2 << 30
_TOO_LARGE = f"larger than the limit of {MAX_BYTES >> 30} GiB"


class Found(NamedTuple):
    """An object that has an `apiVersion` and a `kind`. Nothing else about it has been checked."""

    body: Object
    origin: Origin


def read(paths: Iterable[str], findings: Findings) -> Iterator[Found]:
    """The objects under each path, in the order given. A folder is read with its subfolders, in the order of names."""
    for path in paths:
        if path == STDIN or not Path(path).is_dir():
            yield from _read_file(path, findings, in_folder=False)
            continue
        files = list(_files_under(path, findings))
        if not files:
            findings.refuse(Finding("the folder has no .yaml, .yml or .json file", Origin(path)))
        for file in files:
            yield from _read_file(file, findings, in_folder=True)


def _files_under(folder: str, findings: Findings) -> Iterator[str]:
    def unreadable(error: OSError) -> None:
        findings.refuse(Finding(error.strerror or str(error), Origin(error.filename)))

    visited = set()
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if (name.lower().endswith(_SUFFIXES) or name == "Kustomization") and not name.startswith("."):
                yield str(Path(parent, name))


def _read_file(path: str, findings: Findings, *, in_folder: bool) -> Iterator[Found]:
    source = "<stdin>" if path == STDIN else path
    try:
        found, faults = documents.read_documents(_contents(path))
    except OSError as error:
        advice = "; download it first, or pipe it to -f -" if "://" in path else ""
        findings.refuse(Finding(f"{error.strerror or error}{advice}", Origin(source)))
        return
    for fault in faults:
        findings.refuse(Finding(fault.message, Origin(source, line=fault.line)))
    if not found and not faults and not in_folder:
        # With `helm template | moorage plan -f -`, this is the only sign that helm failed.
        findings.notices.append(Finding("holds no objects", Origin(source), is_unknown=True))
    for document in found:
        if tool := _renderer(Path(path), document.value):
            message = f"is not a manifest, and its edits would go unseen; render it: {tool} | moorage plan -f -"
            findings.refuse(Finding(message, Origin(source, document)))
            continue
        if in_folder and not _may_be_object(document.value):
            findings.notices.append(Finding("skipped: not a Kubernetes object", Origin(source, document)))
            continue
        for repeat in document.repeated_keys:
            findings.notices.append(Finding(f"{repeat.message}; the last one counts", Origin(source, line=repeat.line)))
        yield from _objects(document.value, Origin(source, document), {}, findings)


def _contents(path: str) -> bytes:
    if path == STDIN:
        if sys.stdin is None:
            raise OSError("standard input is closed")
        return _read_up_to_limit(sys.stdin.buffer)
    if Path(path).stat().st_size > MAX_BYTES:
        raise OSError(_TOO_LARGE)
    with Path(path).open("rb") as file:
        return _read_up_to_limit(file)


def _read_up_to_limit(stream: BinaryIO) -> bytes:
    chunks, size = [], 0
    while chunk := stream.read(_CHUNK):
        size += len(chunk)
        if size > MAX_BYTES:
            raise OSError(_TOO_LARGE)
        chunks.append(chunk)
    return b"".join(chunks)


def _renderer(file: Path, value: Any) -> str:
    """The command that makes manifests of this document, if it is a kustomization or describes a chart."""
    folder, version = shlex.quote(str(file.parent)), isinstance(value, dict) and value.get("apiVersion")
    if str(version).startswith("kustomize.config.k8s.io/") or (file.stem.lower() == "kustomization" and not version):
        return f"kubectl kustomize {folder}"
    return f"helm template {folder}" if file.name == "Chart.yaml" and file.with_name("templates").is_dir() else ""


def _may_be_object(value: Any) -> bool:
    """False for what else lives in a Git folder: Helm values, Chart.yaml, JSON patches, a tool's settings."""
    if isinstance(value, list):
        return any(isinstance(item, dict) and _may_be_object(item) for item in value)
    return isinstance(value, dict) and len(value.keys() & {"apiVersion", "kind", "metadata", "items", "spec"}) > 1


def _objects(value: Any, origin: Origin, implied: Object, findings: Findings) -> Iterator[Found]:
    """`implied` is the type that a typed list, such as a ClusterList, gives to items that do not state their own."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            if item is not None:
                yield from _objects(item, _within(origin, index), implied, findings)
        return
    if not isinstance(value, dict):
        findings.refuse(Finding(f"expected a Kubernetes object, got {str(value)[:60]!r}", origin))
        return
    if implied and not value.keys() >= implied.keys():
        value = implied | value
    kind = value.get("kind")
    if isinstance(kind, str) and kind.endswith("List") and "items" in value:
        if isinstance(value["items"], list | None):
            item_type = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")}
            items = value["items"] or []
            yield from _objects(items, _within(origin, "items"), item_type if kind != "List" else {}, findings)
        else:
            findings.refuse(Finding("must be a list", origin, kind, ("items",)))
    elif missing := [key for key in ("apiVersion", "kind") if not (value.get(key) and isinstance(value[key], str))]:
        # kubectl writes a List's kind after its items.
        cause = "; is the file cut short?" if "items" in value else ""
        findings.refuse(Finding(f"not a Kubernetes object: it has no {' and no '.join(missing)}{cause}", origin))
    else:
        yield Found(value, origin)


def _within(origin: Origin, step: str | int) -> Origin:
    return Origin(origin.source, origin.document, (*origin.path, step))
