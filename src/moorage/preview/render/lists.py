"""Objects as a v1 List in JSON or YAML, written one item at a time so that a large one is never held twice."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import yaml

from moorage.schema.trees import Object

# Text that PyYAML would leave unquoted, but that Kubernetes would read back as a boolean or a number.
_NOT_TEXT_TO_KUBERNETES = re.compile(r"[yYnN]|[-+]?(?:0[oOxXbB][0-9a-fA-F_]+|[0-9.][0-9._]*(?:[eE][-+]?[0-9_]+)?)")


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        style = '"' if _NOT_TEXT_TO_KUBERNETES.fullmatch(text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(str, _Dumper.represent_text)


def as_json(items: Iterable[Object]) -> Iterator[bytes]:
    yield b'{\n  "apiVersion": "v1",\n  "kind": "List",\n  "items": ['
    for number, item in enumerate(items):
        yield (b",\n    " if number else b"\n    ") + pretty_json(item).replace(b"\n", b"\n    ")
    yield b"\n  ]\n}\n"


def as_yaml(items: Iterable[Object]) -> Iterator[bytes]:
    """`kind` comes last, as it does from kubectl, so that a file cut short is not taken for a whole one."""
    yield b"apiVersion: v1\nitems:"
    is_empty = True
    for item in items:
        yield (b"\n" if is_empty else b"") + plain_yaml([item])
        is_empty = False
    yield (b" []\n" if is_empty else b"") + b"kind: List\n"


def pretty_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2)


def plain_yaml(value: object) -> bytes:
    text: bytes = yaml.dump(value, Dumper=_Dumper, encoding="utf-8", allow_unicode=True, sort_keys=False, width=2**20)
    return text
