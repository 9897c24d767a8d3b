"""The kubeconfig file format: its fields, and reading one file. Errors never quote a value, which may be a secret."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from moorage.kube.errors import CredentialsError
from moorage.schema import documents

_LARGEST_FILE = 16 << 20


class Variable(msgspec.Struct):
    name: str
    value: str = ""


class ExecPlugin(msgspec.Struct, rename="camel"):
    command: str
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"


class Extension(msgspec.Struct):
    name: str = ""
    extension: Any = None


class Context(msgspec.Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""
    extensions: tuple[Extension, ...] = ()


class Cluster(msgspec.Struct, rename="kebab"):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Extension, ...] = ()


class User(msgspec.Struct, rename="kebab"):
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}
    exec: ExecPlugin | None = None
    auth_provider: Any = None
    extensions: tuple[Extension, ...] = ()


def read(file: Path, source: str, *, may_be_empty: bool = False) -> bytes:
    try:
        with file.open("rb") as stream:
            content = stream.read(_LARGEST_FILE + 1)
    except (OSError, ValueError) as error:
        raise CredentialsError(f"{source}: cannot read {file}: {getattr(error, 'strerror', error)}") from None
    if len(content) > _LARGEST_FILE:
        raise CredentialsError(f"{source}: {file} is larger than {_LARGEST_FILE >> 20} MiB")
    if not content and not may_be_empty:
        raise CredentialsError(f"{source}: {file} is empty")
    return content


def parse(file: Path) -> dict[str, Any]:
    found, faults = documents.read_documents(read(file, "kubeconfig", may_be_empty=True), any_yaml=True)
    # Only the first document counts, as for kubectl.
    if faults and not (found and found[0].line < faults[0].line):
        raise CredentialsError(f"{file}: line {faults[0].line}: {faults[0].message}")
    document = found[0].value if found else {}
    if not isinstance(document, dict) or document.get("kind", "Config") != "Config":
        raise CredentialsError(f"{file}: not a kubeconfig (expected a mapping of kind Config)")
    return document


def entries_of(file: Path, document: dict[str, Any]) -> dict[tuple[str, str], tuple[Path, Any]]:
    entries: dict[tuple[str, str], tuple[Path, Any]] = {}
    for kind in ("cluster", "user", "context"):
        listed = document.get(f"{kind}s") or []
        if not isinstance(listed, list) or not all(isinstance(entry, dict) for entry in listed):
            raise CredentialsError(f"{file}: {kind}s must be a list of entries with a name and a {kind}")
        for entry in listed:
            name = _name(entry.get("name"), f"{file}: the name of a {kind}")
            if (kind, name) in entries:
                raise CredentialsError(f'{file}: {kind} "{name}" is defined twice')
            entries[kind, name] = file, entry.get(kind)
    return entries


def current_context(file: Path, document: dict[str, Any]) -> str:
    return _name(document.get("current-context"), f"{file}: current-context")


def _name(raw: object, source: str) -> str:
    if not isinstance(raw, str | None):
        raise CredentialsError(f"{source} must be text; put it in quotes")
    return raw or ""


def without_nulls(raw: Any) -> Any:
    """kubectl itself writes `env: null` and the like."""
    return {name: value for name, value in raw.items() if value is not None} if isinstance(raw, dict) else raw
