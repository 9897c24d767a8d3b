"""A filter and a score that another program answers, over HTTP(S). docs/extender.md is the contract."""

import asyncio
import ssl
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import aiohttp
import msgspec
import structlog
import yarl

from moorage import Args, Cycle, Handle, Plugin, Refusal
from moorage.plugins.external import objects

API_VERSION = "moorage/v1alpha1"

_LONGEST_REASON = 200
_HEADERS = {"Content-Type": "application/json", "Accept": "application/json", "Accept-Encoding": "identity"}
_log = structlog.get_logger()


class ExtenderTLS(Args, frozen=True):
    """`caFile` replaces the system's CAs. `certFile` and `keyFile` are the scheduler's client certificate."""

    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    server_name: str = ""

    def __post_init__(self) -> None:
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("certFile and keyFile must be given together")


class ExtenderArgs(Args, frozen=True):
    """Where to post the feasible clusters, and what a failure means."""

    filter_url: str | None = msgspec.field(default=None, name="filterURL")
    score_url: str | None = msgspec.field(default=None, name="scoreURL")
    timeout_seconds: Annotated[float, msgspec.Meta(gt=0, le=600)] = 5.0
    ignorable: bool = False
    max_reply_bytes: Annotated[int, msgspec.Meta(gt=0, le=1 << 28)] = 4 << 20
    tls: ExtenderTLS | None = None
    send: tuple[Literal["workload", "namespaceObject"], ...] = ()

    def __post_init__(self) -> None:
        urls = {"filterURL": self.filter_url, "scoreURL": self.score_url}
        faults = [
            f"{key}: {fault}"
            for key, url in urls.items()
            if url is not None and (fault := _url_fault(url, needs_tls=self.tls is not None))
        ]
        if self.filter_url is None and self.score_url is None:
            faults.append("needs filterURL, scoreURL or both")
        if faults:
            raise ValueError("\n".join(faults))


class ExtenderFailure(Exception):
    pass


class _Reply(msgspec.Struct, rename="camel", kw_only=True):
    api_version: Literal["moorage/v1alpha1"] = "moorage/v1alpha1"


class _FilterReply(_Reply):
    # Required, so that a misspelt key cannot pass every cluster. Go writes an empty map as null.
    refused: dict[str, str] | None
    keep_targets: bool = False


class _ScoreReply(_Reply):
    scores: dict[str, Annotated[float, msgspec.Meta(ge=0, le=100)]] | None


R = TypeVar("R", _FilterReply, _ScoreReply)


class Extender(Plugin):
    """Filters and scores by asking an HTTP(S) service, once for all clusters."""

    # It keeps its own time, since running out of it may be ignorable.
    timeout = None

    def __init__(self, args: ExtenderArgs, handle: Handle) -> None:
        self._args, self._name, self._handle = args, handle.name, handle
        self._trust = _Trust(args.tls) if args.tls else None
        self._session: aiohttp.ClientSession | None = None
        self._failing: set[str] = set()

    async def filter_fleet(self, cycle: Cycle) -> list[Refusal] | None:
        reply = await self._ask(self._args.filter_url, "filter", cycle, _FilterReply)
        if reply is None:
            return None
        by_reason: dict[str, list[str]] = {}
        for cluster, reason in (reply.refused or {}).items():
            by_reason.setdefault(_one_line(reason) or f"cluster(s) were refused by {self._name}", []).append(cluster)
        return [
            Refusal(cycle.fleet.named(clusters), reason, for_lack_of_room=reply.keep_targets)
            for reason, clusters in by_reason.items()
        ]

    async def score_fleet(self, cycle: Cycle) -> dict[str, float] | None:
        reply = await self._ask(self._args.score_url, "score", cycle, _ScoreReply)
        return reply.scores if reply else None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _ask(self, url: str | None, point: str, cycle: Cycle, reply_type: type[R]) -> R | None:
        if url is None:
            return None
        clusters = cycle.fleet.at(cycle.feasible)
        request = {
            "apiVersion": API_VERSION,
            "kind": f"{point.title()}Request",
            "binding": objects.of_binding(cycle),
            **objects.labelled(cycle, self._args.send),
            "clusters": objects.converted(cycle.fleet, clusters, _as_json),
        }
        try:
            reply = _decoded(await self._answer(url, msgspec.json.encode(request)), reply_type)
            named = reply.refused if isinstance(reply, _FilterReply) else reply.scores
            if strangers := (named or {}).keys() - {cluster.name for cluster in clusters}:
                raise ExtenderFailure(f"named {_one_line(min(strangers))!r}, which was not in the request")
        except ExtenderFailure as failure:
            # A query may hold a token, and this text goes into the binding's status.
            cause = f"{yarl.URL(url).with_query(None)} {failure}"
            if not self._args.ignorable:
                raise ExtenderFailure(cause) from None
            if url not in self._failing:
                self._failing.add(url)
                _log.warning("Deciding without an ignorable extender until it answers", plugin=self._name, cause=cause)
            self._handle.count_error(point)
            cycle.warn("ExtenderIgnored", f"{self._name} was ignored: {cause}")
            return None
        self._failing.discard(url)
        return reply

    async def _answer(self, url: str, body: bytes) -> bytes:
        try:
            async with asyncio.timeout(self._args.timeout_seconds):
                try:
                    return await self._post(url, body)
                except (aiohttp.ServerDisconnectedError, ConnectionResetError, aiohttp.ClientOSError) as error:
                    if isinstance(error, aiohttp.ClientConnectorError):
                        raise
                    # The server may have closed an idle connection just as it was taken up again.
                    return await self._post(url, body)
        except TimeoutError:
            raise ExtenderFailure(f"did not answer within {self._args.timeout_seconds:g}s") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise ExtenderFailure(f"could not be asked: {_cause(error)}") from None

    async def _post(self, url: str, body: bytes) -> bytes:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                headers=_HEADERS,
                timeout=aiohttp.ClientTimeout(),
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
            )
        options: dict[str, Any] = self._trust.options() if self._trust else {}
        async with self._session.post(url, data=body, allow_redirects=False, **options) as response:
            if response.status != 200:
                said = _one_line((await response.content.read(_LONGEST_REASON)).decode(errors="replace"))
                raise ExtenderFailure(f"answered {response.status}: {said}".removesuffix(": "))
            reply = bytearray()
            async for chunk in response.content.iter_any():
                reply += chunk
                if len(reply) > self._args.max_reply_bytes:
                    raise ExtenderFailure(f"answered with more than maxReplyBytes, {self._args.max_reply_bytes}")
            return bytes(reply)


class _Trust:
    """The TLS files, read again when they change, as they do when a certificate is renewed."""

    def __init__(self, files: ExtenderTLS) -> None:
        self._files = files
        self._seen = self._stamps()
        self._context = self._load()

    def options(self) -> dict[str, Any]:
        if (stamps := self._stamps()) != self._seen:
            self._seen = stamps
            try:
                self._context = self._load()
            except ValueError as error:
                _log.warning("Keeping an extender's earlier TLS files", cause=str(error))
        return {"ssl": self._context, "server_hostname": self._files.server_name or None}

    def _stamps(self) -> list[object]:
        return [_stamp(path) for path in (self._files.ca_file, self._files.cert_file, self._files.key_file) if path]

    def _load(self) -> ssl.SSLContext:
        files = self._files
        try:
            context = ssl.create_default_context(cafile=files.ca_file or None)
        except OSError as error:
            raise ValueError(f"tls.caFile: {files.ca_file} is unusable: {error.strerror}") from None
        try:
            if files.cert_file:
                # Without a password OpenSSL would ask the terminal for that of an encrypted key.
                context.load_cert_chain(files.cert_file, files.key_file, password="")
        except OSError as error:
            pair = f"{files.cert_file} and {files.key_file}"
            raise ValueError(f"tls.certFile and tls.keyFile: {pair} are unusable: {error.strerror}") from None
        return context


def _stamp(path: str) -> object:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def _url_fault(text: str, *, needs_tls: bool) -> str | None:
    try:
        url = yarl.URL(text)
        usable = url.scheme in ("http", "https") and url.host and url.port and not any(map(str.isspace, text))
    except ValueError:
        usable = False
    if not usable:
        return "must be a URL such as https://extender.example:8443/filter"
    if url.user is not None or url.password is not None:
        return "cannot hold a user or password; use a client certificate under tls"
    return "must start with https://, as tls is given" if needs_tls and url.scheme != "https" else None


def _as_json(cluster: objects.Cluster) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(cluster))


def _decoded(data: bytes, reply_type: type[R]) -> R:
    try:
        return msgspec.json.decode(data, type=reply_type)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ExtenderFailure(f"gave a reply that is not valid: {_one_line(str(error))}") from None


def _cause(error: Exception) -> str:
    """aiohttp's own text may repeat the whole URL, and the address of an SSL context."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return _one_line(str(error.certificate_error))
    if isinstance(error, aiohttp.ClientConnectorError):
        return _one_line(error.os_error.strerror or type(error.os_error).__name__)
    return _one_line(error.message if isinstance(error, aiohttp.ClientResponseError) else str(error))


def _one_line(text: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text[:_LONGEST_REASON]).split())
