"""An HTTPS proxy on loopback that stands before a test API server and injects faults.

It runs in a thread of its own, so sync and async tests can both use it. It passes tokens on, not client certificates.

    scheduler = plane.moorage("scheduler", kubeconfig=proxy.kubeconfig())
    outage = proxy.answer(503, "service unavailable", path="/clusters$")
    eventually(lambda: outage.hits >= 2)
    outage.remove()

Methods that add a rule take these keywords, and apply to every request without them: `method` (a regular expression
for the whole method, such as WRITES), `path` (one searched for in the path), `watch` (True or False), `when` (a
function of the `Seen` request) and `times` (how often, before the rule is spent).
"""

import asyncio
import json
import re
import ssl
import threading
import time
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web
from yarl import URL

from tests.support.processes import free_port

WRITES = "POST|PUT|PATCH|DELETE"
_POLL_SECONDS = 0.01
_PER_HOP = {"host", "connection", "content-length", "transfer-encoding", "accept-encoding", "content-encoding"}


@dataclass
class Seen:
    """A request that reached the proxy. `status` is the answer it got, or would have got had it not been lost."""

    method: str
    path: str
    query: dict
    headers: dict
    body: bytes
    at: float = field(default_factory=time.monotonic)
    status: int | None = None

    @property
    def watch(self):
        return self.query.get("watch") in ("true", "1")

    def json(self):
        return json.loads(self.body)


class Rule:
    def __init__(self, fault, detail=None, *, method=".*", path="", watch=None, when=None, times=None):
        self.fault, self.detail = fault, detail
        self.hits = 0
        self.removed = False
        self._method, self._path, self._watch, self._when, self._times = method, path, watch, when, times

    def remove(self):
        self.removed = True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.remove()

    def matches(self, seen):
        return bool(
            re.fullmatch(self._method, seen.method)
            and re.search(self._path, seen.path)
            and self._watch in (None, seen.watch)
            and (self._when is None or self._when(seen))
        )

    def take(self, seen):
        applies = not self.removed and self.hits != self._times and self.matches(seen)
        self.hits += applies
        return applies


def status_body(code, reason="", message="", causes=()):
    body = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure"}
    details = {"details": {"causes": [{"reason": cause} for cause in causes]}} if causes else {}
    return body | {"code": code, "reason": reason, "message": message or reason} | details


@dataclass(eq=False)
class _OpenWatch:
    seen: Seen
    fate: str | None = None


class Proxy:
    def __init__(self, plane):
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.requests = []
        self._plane = plane
        self._rules = []
        self._trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._watches = []
        self._listening, self._closing = threading.Event(), False
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self):
        self._thread.start()
        assert self._listening.wait(30), "the proxy did not start"
        return self

    def __exit__(self, *_):
        self._closing = True
        self._thread.join()

    def kubeconfig(self, **options):
        """Like `Plane.kubeconfig`, leading through this proxy."""
        return self._plane.kubeconfig(server=self.url, **options)

    def seen(self, **match):
        """The requests so far that a rule with these keywords would match."""
        return list(filter(Rule(None, **match).matches, self.requests))

    # Rules, for requests still to come

    def answer(self, status, body="", headers=None, **match):
        """Answer without asking the server. A dict is sent as JSON, a string as plain text."""
        return self._add("answer", (status, body, headers), match)

    def refuse(self, status, reason="", message="", *, causes=(), retry_after=None, **match):
        """Answer with a Kubernetes Status, such as `refuse(403, "QuotaExceeded", "...", method="PATCH")`."""
        headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
        return self.answer(status, status_body(status, reason, message, causes), headers, **match)

    def lose_reply(self, **match):
        """Let the server carry the request out, then cut the connection."""
        return self._add("lose reply", None, match)

    def delay(self, seconds, **match):
        return self._add("delay", seconds, match)

    def hold(self, **match):
        """Keep requests until the rule is removed, then pass them on, even if their sender has given up."""
        return self._add("hold", None, match)

    def partition(self, **match):
        """Nothing passes, open watches included, and nothing says so. On removal the connections caught are cut."""
        return self._add("partition", None, match)

    def split_watches(self, size=7, **match):
        """Send watch streams in pieces of this many bytes."""
        return self._add("split", size, match)

    def small_pages(self, size=2, **match):
        return self._add("small pages", size, match)

    def strip_kinds(self, **match):
        """Remove `kind` and `apiVersion` from list items, as an aggregated API server does."""
        return self._add("strip kinds", None, match)

    def lead_to(self, member, token, cluster="[^/]+"):
        """Be Karmada's cluster proxy for the clusters that match: pass requests on to `member`, with this token."""
        member.ca.configure_trust(self._trusting)
        return self._add("member", (member, token), {"path": f"/clusters/{cluster}/proxy/"})

    def clear(self):
        for rule in self._rules:
            rule.remove()

    # Faults for the watches that are open now. Each returns how many it struck, so it can be given to `eventually`.

    def expire_watches(self, path=""):
        """End them with the 410 message that calls for a new list."""
        return self._strike(path, "expire")

    def end_watches(self, path=""):
        return self._strike(path, "end")

    def cut_watches(self, path=""):
        """Break the connection in the middle of a message."""
        return self._strike(path, "cut")

    def stall_watches(self, path=""):
        """Keep them open and silent until the client leaves, or another fault strikes them."""
        return self._strike(path, "stall")

    def open_watches(self, path=""):
        return len(self._open(path))

    def _open(self, path):
        return [w for w in list(self._watches) if w.fate in (None, "stall") and re.search(path, w.seen.path)]

    def _strike(self, path, fate):
        struck = self._open(path)
        for watch in struck:
            watch.fate = fate
        return len(struck)

    def _add(self, fault, detail, match):
        rule = Rule(fault, detail, **match)
        self._rules.append(rule)
        return rule

    def _take(self, fault, seen):
        return next((rule for rule in self._rules if rule.fault == fault and rule.take(seen)), None)

    async def _serve(self):
        serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._plane.ca.issue_cert("127.0.0.1").configure_cert(serving)
        self._plane.ca.configure_trust(self._trusting)
        connector = aiohttp.TCPConnector(limit=0, ssl=self._trusting)
        async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as self._upstream:
            runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.1)
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", self.port, ssl_context=serving).start()
            self._listening.set()
            await self._until(lambda: False)
            await runner.cleanup()

    async def _until(self, condition):
        """Tests change rules from another thread; polling spares both sides a lock."""
        while not (self._closing or condition()):  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)

    async def _handle(self, request):
        try:
            seen = Seen(request.method, request.path, dict(request.query), request.headers, await request.read())
            self.requests.append(seen)
            return await self._apply_rules(request, seen)
        except (aiohttp.ClientError, ConnectionError):  # either side went away: let the other one see that
            return _cut(request)

    async def _apply_rules(self, request, seen):
        if rule := self._take("partition", seen):
            await self._until(lambda: rule.removed)
            return _cut(request)
        if rule := self._take("delay", seen):
            await asyncio.sleep(rule.detail)
        if rule := self._take("hold", seen):
            await self._until(lambda: rule.removed)
        if self._closing:
            return _cut(request)
        if rule := self._take("answer", seen):
            seen.status, body, headers = rule.detail
            if isinstance(body, dict):
                return web.json_response(body, status=seen.status, headers=headers)
            return web.Response(text=body, status=seen.status, headers=headers)
        url = URL(self._plane.url + request.raw_path, encoded=True)
        headers = [*_end_to_end(request.headers), ("Accept-Encoding", "identity")]
        if rule := self._take("member", seen):
            member, token = rule.detail
            url = URL(member.url + request.raw_path.partition("/proxy")[2], encoded=True)
            headers = [*(each for each in headers if each[0] != "Authorization"), ("Authorization", f"Bearer {token}")]
        if "limit" in seen.query and (rule := self._take("small pages", seen)):
            url = url.update_query(limit=rule.detail)
        async with self._upstream.request(seen.method, url, headers=headers, data=seen.body or None) as reply:
            seen.status = reply.status
            if seen.watch and reply.status == 200:
                return await self._relay_watch(request, seen, reply)
            body = await reply.read()
        if self._take("lose reply", seen):
            return _cut(request)
        if b'"items":' in body and self._take("strip kinds", seen):
            page = json.loads(body)
            page["items"] = [{k: v for k, v in i.items() if k not in ("kind", "apiVersion")} for i in page["items"]]
            body = json.dumps(page).encode()
        return web.Response(body=body, status=reply.status, headers=_end_to_end(reply.headers))

    async def _relay_watch(self, request, seen, reply):
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        watch, split = _OpenWatch(seen), self._take("split", seen)

        def partitioned():
            return any(r.fault == "partition" and not r.removed and r.matches(seen) for r in self._rules)

        def abandoned():
            return request.transport is None or request.transport.is_closing()

        async def relay():
            unfinished = b""
            async for chunk in reply.content.iter_any():
                if watch.fate or partitioned():
                    break
                lines, newline, unfinished = (unfinished + chunk).rpartition(b"\n")
                lines += newline
                size = split.detail if split else len(lines) + 1
                for start in range(0, len(lines), size):
                    await response.write(lines[start : start + size])
                    await asyncio.sleep(0)

        self._watches.append(watch)
        relaying = asyncio.create_task(relay())
        try:
            await self._until(lambda: relaying.done() or watch.fate or partitioned() or abandoned())
            relaying.cancel()
            await asyncio.gather(relaying, return_exceptions=True)
            if partitioned():
                await self._until(lambda: not partitioned() or abandoned())
                return _cut(request)
            await self._until(lambda: watch.fate != "stall" or abandoned())
        finally:
            self._watches.remove(watch)
        if watch.fate == "expire":
            expired = {"type": "ERROR", "object": status_body(410, "Expired", "too old resource version")}
            await response.write(json.dumps(expired).encode() + b"\n")
        elif watch.fate == "cut":
            await response.write(b'{"type":"MODIFIED","object":{"metadata":{"na')
            _cut(request)
        return response


def _end_to_end(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in _PER_HOP]


def _cut(request):
    if request.transport is not None:
        request.transport.abort()
    return web.Response()
