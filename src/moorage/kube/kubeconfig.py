"""Reads kubeconfig files as kubectl does, or the pod's service account, into one `Access` value.

The `kubernetes` package is not used. Importing its loader costs about 20 MiB and more CPU than aiohttp does, and
it leaves most of the job undone: it ignores impersonation, never reads a token file or a certificate again, only logs
an exec plugin's failure, and copies embedded keys to temporary files.

Everything here blocks on files, and every file is read in full each time: equal values mean that nothing rotated.
"""

import base64
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar
from urllib.parse import quote

import msgspec
import yaml

from moorage.kube.addresses import proxy_from_environment, proxy_url, server_url
from moorage.kube.errors import CredentialsError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_LARGEST_FILE = 16 << 20
_Fields = TypeVar("_Fields", bound=msgspec.Struct)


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


class _Extension(msgspec.Struct):
    name: str = ""
    extension: Any = None


class _Context(msgspec.Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""
    extensions: tuple[_Extension, ...] = ()


class _Cluster(msgspec.Struct, rename="kebab"):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[_Extension, ...] = ()


class _User(msgspec.Struct, rename="kebab"):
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
    extensions: tuple[_Extension, ...] = ()


@dataclass(frozen=True)
class Access:
    """Where the server is and who we are to it, with every file already read."""

    server: str
    context: str = ""
    cluster_source: str = "--master"  # the two sources name the file and entry in messages
    user_source: str = ""
    ca: bytes = b""
    insecure: bool = False
    tls_server_name: str = ""
    proxy: str = field(default="", repr=False)
    compress: bool = True
    certificate: bytes = b""
    key: bytes = field(default=b"", repr=False)
    authorization: str = field(default="", repr=False)
    impersonation: tuple[tuple[str, str], ...] = ()
    plugin: ExecPlugin | None = field(default=None, repr=False)
    plugin_config: Any = field(default=None, repr=False)
    warnings: tuple[str, ...] = ()  # settings that have no effect


def load(kubeconfig: str = "", master: str = "", context: str = "") -> Access:
    """Use the given file, else those in KUBECONFIG, else ~/.kube/config, else the pod's service account."""
    listed = os.environ.get("KUBECONFIG", "")
    if kubeconfig:
        wanted = files = [Path(kubeconfig)]
    else:
        wanted = [Path(name) for name in listed.split(os.pathsep) if name] or [_home() / ".kube/config"]
        files = [file for file in wanted if os.access(file, os.F_OK)]
    if files:
        return _Merged(files).access(master, context)
    looked_at = ", ".join(map(str, wanted))
    # A mistyped KUBECONFIG must not quietly turn into the credentials of the cluster that the pod runs in.
    if listed or context:
        raise CredentialsError(f"no kubeconfig at {looked_at}")
    if master:
        server = server_url(master, "--master", tls=False)
        return Access(server, proxy=proxy_from_environment(server))
    if os.environ.get("KUBERNETES_SERVICE_HOST"):
        return _in_cluster()
    raise CredentialsError(f"no kubeconfig at {looked_at}, and not running in a pod: set --kubeconfig or KUBECONFIG")


def bearer(token: str, source: str) -> str:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise CredentialsError(f"{source}: the token must be one line of ASCII text, and not empty")
    return f"Bearer {token}"


def _home() -> Path:
    return Path(os.environ.get("HOME") or os.path.expanduser("~"))  # noqa: PTH111  Path.home() fails for unnamed users


def _in_cluster() -> Access:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = server_url(f"[{host}]:{port}" if ":" in host else f"{host}:{port}", "KUBERNETES_SERVICE_HOST", tls=True)
    source = "the pod's service account (no --kubeconfig was given)"
    return Access(
        server,
        cluster_source=source,
        user_source=source,
        authorization=_bearer_from(SERVICE_ACCOUNT / "token", source),
        ca=_read(SERVICE_ACCOUNT / "ca.crt", source),
        proxy=proxy_from_environment(server),
    )


@dataclass
class _Entry(Generic[_Fields]):
    """A named cluster, user or context. Its relative paths start at the folder of the file that defines it."""

    fields: _Fields
    source: str
    folder: Path


class _Merged:
    """Several files as one: the first to define a name, or the current context, wins."""

    def __init__(self, files: list[Path]) -> None:
        self._files = ", ".join(map(str, files))
        self._current = ""
        self._entries: dict[tuple[str, str], tuple[Path, Any]] = {}
        self._warnings: list[str] = []
        for file in files:
            document = _parse(file)
            self._current = self._current or str(document.get("current-context") or "")
            self._entries = _entries_of(file, document) | self._entries

    def access(self, master: str, context_name: str) -> Access:
        context_name = context_name or self._current
        if not context_name and not master:
            raise CredentialsError(f"{self._files}: current-context is not set")
        context = self._entry("context", context_name, _Context).fields
        cluster, user = self._entry("cluster", context.cluster, _Cluster), self._entry("user", context.user, _User)
        ca = self._material(cluster, "certificate-authority")
        certificate, key = self._material(user, "client-certificate"), self._material(user, "client-key")
        insecure = cluster.fields.insecure_skip_tls_verify
        if ca and insecure:
            raise CredentialsError(f"{cluster.source}: set certificate-authority or insecure-skip-tls-verify, not both")
        if bool(certificate) != bool(key):
            raise CredentialsError(f"{user.source}: client-certificate and client-key are needed together")
        server_source = "--master" if master else f"{cluster.source}: server"
        server = server_url(master or cluster.fields.server, server_source, tls=bool(ca or certificate or insecure))
        authorization = self._authorization(user)
        plugin = self._plugin(user, overridden=bool(authorization or certificate))
        if server.startswith("http:") and (authorization or certificate or plugin):
            self._warnings.append(f"{user.source}: credentials are not sent, because {server} does not use TLS")
            authorization, plugin = "", None
        extensions = {entry.name: entry.extension for entry in cluster.fields.extensions}
        return Access(
            server,
            context=context_name,
            cluster_source=cluster.source,
            user_source=user.source,
            ca=ca,
            insecure=insecure,
            tls_server_name=cluster.fields.tls_server_name,
            proxy=proxy_url(cluster.fields.proxy_url, f"{cluster.source}: proxy-url") or proxy_from_environment(server),
            compress=not cluster.fields.disable_compression,
            certificate=certificate,
            key=key,
            authorization=authorization,
            impersonation=_impersonation(user),
            plugin=plugin,
            plugin_config=extensions.get("client.authentication.k8s.io/exec"),
            warnings=tuple(self._warnings),
        )

    def _entry(self, kind: str, name: str, shape: type[_Fields]) -> _Entry[_Fields]:
        if (kind, name) not in self._entries:
            if not name:
                return _Entry(shape(), f"{self._files}: the context's {kind}", Path())
            known = ", ".join(sorted(other for of_kind, other in self._entries if of_kind == kind)) or "none"
            raise CredentialsError(f'{self._files}: there is no {kind} "{name}" (defined: {known})')
        file, raw = self._entries[kind, name]
        source = f'{file}: {kind} "{name}"'
        raw = _without_nulls(raw or {})
        if isinstance(raw, dict) and "exec" in raw:
            raw["exec"] = _without_nulls(raw["exec"])
        try:
            fields = msgspec.convert(raw, shape)
        except msgspec.ValidationError as error:
            raise CredentialsError(f"{source}: {error}") from None
        self._note_unknown(source, raw, shape)
        if shape is _User and "exec" in raw:
            self._note_unknown(f"{source}: exec", raw["exec"], ExecPlugin)
        return _Entry(fields, source, file.absolute().parent)

    def _note_unknown(self, source: str, raw: dict[str, Any], shape: type[msgspec.Struct]) -> None:
        known = shape.__struct_encode_fields__
        self._warnings += [f'{source}: the unknown field "{name}" has no effect' for name in raw if name not in known]

    def _material(self, entry: _Entry[Any], name: str) -> bytes:
        """A certificate or key, given as a path or embedded."""
        attribute = name.replace("-", "_")
        file, embedded = getattr(entry.fields, attribute), getattr(entry.fields, f"{attribute}_data")
        if not embedded:
            return _read(entry.folder / file, f"{entry.source}: {name}") if file else b""
        if file:
            self._warnings.append(f"{entry.source}: {name} has no effect beside {name}-data")
        try:
            return base64.b64decode("".join(embedded.split()), validate=True)
        except ValueError:
            raise CredentialsError(f"{entry.source}: {name}-data is not base64") from None

    def _authorization(self, entry: _Entry[_User]) -> str:
        user = entry.fields
        if user.auth_provider:
            raise CredentialsError(f"{entry.source}: auth-provider is not supported; use an exec plugin")
        if user.username or user.password:
            if user.token or user.token_file:
                raise CredentialsError(f"{entry.source}: set a token or a username and password, not both")
            return "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
        if user.token_file:
            try:
                return _bearer_from(entry.folder / user.token_file, f"{entry.source}: tokenFile")
            except CredentialsError as error:
                if not user.token:
                    raise
                self._warnings.append(f"{error}; using token instead")
        return bearer(user.token, f"{entry.source}: token") if user.token else ""

    def _plugin(self, entry: _Entry[_User], *, overridden: bool) -> ExecPlugin | None:
        plugin = entry.fields.exec
        if plugin is None:
            return None
        if overridden:
            self._warnings.append(f"{entry.source}: exec has no effect beside a token, password or certificate")
            return None
        if plugin.interactive_mode == "Always":
            raise CredentialsError(f"{entry.source}: exec.interactiveMode is Always, but a server has no terminal")
        if os.sep in plugin.command:
            plugin.command = str(entry.folder / plugin.command)
        return plugin


def _read(file: Path, source: str) -> bytes:
    try:
        with file.open("rb") as stream:
            content = stream.read(_LARGEST_FILE + 1)
    except (OSError, ValueError) as error:
        raise CredentialsError(f"{source}: cannot read {file}: {getattr(error, 'strerror', error)}") from None
    if len(content) > _LARGEST_FILE:
        raise CredentialsError(f"{source}: {file} is larger than {_LARGEST_FILE >> 20} MiB")
    if not content and source != "kubeconfig":
        raise CredentialsError(f"{source}: {file} is empty")
    return content


def _bearer_from(file: Path, source: str) -> str:
    return bearer(_read(file, source).decode("utf-8-sig", errors="replace"), f"{source}: {file}")


def _parse(file: Path) -> dict[str, Any]:
    content = _read(file, "kubeconfig")
    try:
        try:
            document = msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf"))  # JSON may be indented with tabs
        except ValueError:
            # Not the C loader, which crashes the process on deep nesting.
            document = next(yaml.safe_load_all(content), None)
    except yaml.MarkedYAMLError as error:  # its own text would quote the line, which may hold a secret
        line = f" line {error.problem_mark.line + 1}:" if error.problem_mark else ""
        raise CredentialsError(f"{file}:{line} not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise CredentialsError(f"{file}: not valid YAML: {error}") from None
    if document is None:
        return {}
    if not isinstance(document, dict) or document.get("kind", "Config") != "Config":
        raise CredentialsError(f"{file}: not a kubeconfig (expected a mapping of kind Config)")
    return document


def _entries_of(file: Path, document: dict[str, Any]) -> dict[tuple[str, str], tuple[Path, Any]]:
    entries: dict[tuple[str, str], tuple[Path, Any]] = {}
    for kind in ("cluster", "user", "context"):
        listed = document.get(f"{kind}s") or []
        if not isinstance(listed, list) or not all(isinstance(entry, dict) for entry in listed):
            raise CredentialsError(f"{file}: {kind}s must be a list of entries with a name and a {kind}")
        for entry in listed:
            name = str(entry.get("name") or "")
            if (kind, name) in entries:
                raise CredentialsError(f'{file}: {kind} "{name}" is defined twice')
            entries[kind, name] = file, entry.get(kind)
    return entries


def _without_nulls(raw: Any) -> Any:
    """kubectl itself writes `env: null` and the like."""
    return {name: value for name, value in raw.items() if value is not None} if isinstance(raw, dict) else raw


def _impersonation(entry: _Entry[_User]) -> tuple[tuple[str, str], ...]:
    user = entry.fields
    headers = [("Impersonate-Uid", user.as_uid)] if user.as_uid else []
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for name, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(name, safe='')}", value) for value in values]
    if user.as_user:
        headers.append(("Impersonate-User", user.as_user))
    elif headers:
        raise CredentialsError(f'{entry.source}: as-uid, as-groups and as-user-extra need "as"')
    if not all(value.isprintable() for _, value in headers):
        raise CredentialsError(f"{entry.source}: a name to impersonate holds a control character")
    return tuple(headers)
