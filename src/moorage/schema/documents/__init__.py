"""YAML or JSON bytes to plain documents, read the way kubectl reads them.

Values hold only dicts with string keys, lists, strings, integers, finite floats, booleans and None. A YAML alias shares
its anchor's object: copy before changing anything. No fault quotes a value, since a kubeconfig's may be a secret.
"""

import io
import json
import re
from collections.abc import Iterator

from moorage.schema.documents import json_text, yaml_text
from moorage.schema.documents.document import Document, Fault, FieldPath
from moorage.schema.documents.rules import MAX_DEPTH

__all__ = ["MAX_DEPTH", "Document", "Fault", "FieldPath", "format_path", "read_documents"]

# A byte-order mark stands before it where files were joined, and directives such as %YAML may.
_SEPARATOR = re.compile(rb"^(?:\xef\xbb\xbf)?(?:%.*\n){0,8}---(.*)\n?", re.MULTILINE)
_JSON_START = re.compile(rb'\s*+(?:\[\s*+)?\{\s*+"')
_PLAIN_KEY = re.compile(r"[\w-]+")


def format_path(path: FieldPath) -> str:
    """A field as Kubernetes names it in errors: `spec.taints[0].key`, `metadata.labels[example.com/tier]`."""
    steps = (f".{step}" if isinstance(step, str) and _PLAIN_KEY.fullmatch(step) else f"[{step}]" for step in path)
    return "".join(steps).removeprefix(".")


def read_documents(data: bytes, *, any_yaml: bool = False) -> tuple[list[Document], list[Fault]]:
    """The documents of a file that are not empty, and a fault for each that is broken. It raises nothing.

    `any_yaml` also takes YAML that starts like JSON, or on the line of its `---`.
    """
    try:
        data = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read().encode()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        advice = "save it in the UTF-8 encoding, or unpack it if it is compressed"
        return [], [Fault(line, f"not valid {error.encoding.upper()} text; {advice}")]
    documents: list[Document] = []
    faults: list[Fault] = []
    yaml_reader = yaml_text.Reader(len(data))
    for part, line in _split(data, faults, any_yaml):
        # The YAML parser refuses some JSON, such as an escaped emoji.
        is_json = _JSON_START.match(part) and (not any_yaml or json_text.is_valid(part))
        parse = json_text.parse if is_json else yaml_reader.parse
        try:
            documents += [each for each in parse(part, line) if each.value is not None]
        except Fault as fault:
            faults.append(fault)
            if yaml_reader.alias_allowance < 0:
                break
    return documents, faults


def _split(text: bytes, faults: list[Fault], any_yaml: bool) -> Iterator[tuple[bytes, int]]:
    """Cut at each `---` before parsing, as kubectl does, so that one broken document does not hide the next."""
    start, line = 0, 1
    for separator in _SEPARATOR.finditer(text):
        yield text[start : separator.start()], line
        end, has_content = separator.end(), separator[1].strip()[:1] not in (b"", b"#")
        if has_content and any_yaml and separator[1][:1].isspace():
            end = separator.start(1)
        elif has_content:
            at = line + text.count(b"\n", start, separator.start(1))
            faults.append(Fault(at, "only a comment may follow the document separator ---; start a new line after it"))
        start, line = end, line + text.count(b"\n", start, end)
    yield text[start:], line
