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
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import msgspec

from moorage.kube import kubeconfig_file
from moorage.kube.addresses import proxy_from_environment, proxy_url, server_url
from moorage.kube.errors import CredentialsError
from moorage.kube.kubeconfig_file import Cluster, Context, ExecPlugin, User

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_Fields = TypeVar("_Fields", bound=msgspec.Struct)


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
        ca=kubeconfig_file.read(SERVICE_ACCOUNT / "ca.crt", source),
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
            document = kubeconfig_file.parse(file)
            self._current = self._current or kubeconfig_file.current_context(file, document)
            self._entries = kubeconfig_file.entries_of(file, document) | self._entries

    def access(self, master: str, context_name: str) -> Access:
        context_name = context_name or self._current
        if not context_name and not master:
            raise CredentialsError(f"{self._files}: current-context is not set")
        context = self._entry("context", context_name, Context).fields
        cluster, user = self._entry("cluster", context.cluster, Cluster), self._entry("user", context.user, User)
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

    def _entry(self, kind: str, name: str, struct: type[_Fields]) -> _Entry[_Fields]:
        if (kind, name) not in self._entries:
            if not name:
                return _Entry(struct(), f"{self._files}: the context's {kind}", Path())
            known = ", ".join(sorted(other for of_kind, other in self._entries if of_kind == kind)) or "none"
            raise CredentialsError(f'{self._files}: there is no {kind} "{name}" (defined: {known})')
        file, raw = self._entries[kind, name]
        source = f'{file}: {kind} "{name}"'
        raw = kubeconfig_file.without_nulls(raw or {})
        if isinstance(raw, dict) and "exec" in raw:
            raw["exec"] = kubeconfig_file.without_nulls(raw["exec"])
        try:
            fields = msgspec.convert(raw, struct)
        except msgspec.ValidationError as error:
            raise CredentialsError(f"{source}: {error}") from None
        self._note_unknown(source, raw, struct)
        if struct is User and "exec" in raw:
            self._note_unknown(f"{source}: exec", raw["exec"], ExecPlugin)
        return _Entry(fields, source, file.absolute().parent)

    def _note_unknown(self, source: str, raw: dict[str, Any], struct: type[msgspec.Struct]) -> None:
        known = struct.__struct_encode_fields__
        self._warnings += [f'{source}: the unknown field "{name}" has no effect' for name in raw if name not in known]

    def _material(self, entry: _Entry[Any], name: str) -> bytes:
        """A certificate or key, given as a path or embedded."""
        attribute = name.replace("-", "_")
        file, embedded = getattr(entry.fields, attribute), getattr(entry.fields, f"{attribute}_data")
        if not embedded:
            return kubeconfig_file.read(entry.folder / file, f"{entry.source}: {name}") if file else b""
        if file:
            self._warnings.append(f"{entry.source}: {name} has no effect beside {name}-data")
        try:
            return base64.b64decode("".join(embedded.split()), validate=True)
        except ValueError:
            raise CredentialsError(f"{entry.source}: {name}-data is not base64") from None

    def _authorization(self, entry: _Entry[User]) -> str:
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

    def _plugin(self, entry: _Entry[User], *, overridden: bool) -> ExecPlugin | None:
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


def _bearer_from(file: Path, source: str) -> str:
    return bearer(kubeconfig_file.read(file, source).decode("utf-8-sig", errors="replace"), f"{source}: {file}")


def _impersonation(entry: _Entry[User]) -> tuple[tuple[str, str], ...]:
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
