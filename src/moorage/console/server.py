"""The console's routes. It answers only on loopback, to loopback's names, and to those who have its token."""

import contextlib
import importlib.resources
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping

import markupsafe
import structlog
from aiohttp import web

from moorage import errors
from moorage.api.binding import Key
from moorage.console import addresses, questions, views
from moorage.console.access import Access
from moorage.console.questions import Question
from moorage.console.sources import Source
from moorage.console.views import View
from moorage.console.what_ifs import WhatIfs
from moorage.preview.explain.explanation import Explanation
from moorage.preview.input import manifests
from moorage.preview.questions.answers import Answers
from moorage.preview.render import page, templating

_HOSTS = ("127.0.0.1", "localhost")
_HEADERS = {
    # The bars' widths are inline styles.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_PATIENCE_SECONDS = 1.0
_AGES_REDRAWN_SECONDS = 10

_templates = templating.environment("moorage.console")
_templates.globals |= {"url": addresses.of, "with_query": addresses.with_query, "some": manifests.some}
_log = structlog.get_logger()


def report(question: Question, answers: Answers, explanations: Mapping[Key, Explanation]) -> str:
    """A what-if's result, as a part of a page."""
    return _templates.get_template("answer.html").render(
        view=page.view(answers, explanations, uncut=question.uncut),
        url=question.address_of,
        uncut=question.uncut,
        rest=question._replace(uncut=True).address,
    )


@contextlib.asynccontextmanager
async def serving(source: Source, what_ifs: WhatIfs, port: int) -> AsyncIterator[str]:
    """Gives its URL, with the token."""
    access = Access()
    runner = web.AppRunner(application(source, what_ifs, access), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, _HOSTS[0], port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise errors.Failure(f"cannot listen on port {port}: {cause}; choose another with --port") from None
        yield f"http://{_HOSTS[0]}:{runner.addresses[0][1]}/{access.query}"
    finally:
        what_ifs.close()
        await runner.cleanup()


def application(source: Source, what_ifs: WhatIfs, access: Access) -> web.Application:
    pages = _Pages(source, what_ifs, access)
    app = web.Application(middlewares=[pages.guard])
    app.add_routes(
        [
            web.get("/", pages.of(views.fleet)),
            web.get("/clusters/{name:.+}", pages.cluster),
            web.get("/workloads", pages.of(views.workloads)),
            web.get("/workloads/{namespace}/{name:.+}", pages.workload),
            web.get("/queues", pages.queues),
            web.get("/activity", pages.of(views.activity)),
            web.get("/what-if", pages.what_if),
            web.get("/version", pages.version),
            web.get(
                "/console.css", _asset("text/css", "moorage.preview.render:plan.css", "moorage.console:console.css")
            ),
            web.get(
                "/console.js", _asset("text/javascript", "moorage.console:sorting.js", "moorage.console:console.js")
            ),
        ]
    )
    return app


Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def _asset(content_type: str, *names: str) -> Handler:
    parts = (name.split(":") for name in names)
    body = b"".join(
        importlib.resources.files(package).joinpath("templates", file).read_bytes() for package, file in parts
    )

    async def handle(_request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=content_type, charset="utf-8")

    return handle


class _Pages:
    def __init__(self, source: Source, what_ifs: WhatIfs, access: Access) -> None:
        self._source, self._what_ifs, self._access = source, what_ifs, access

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another name means that some site has pointed its own at loopback, to read the console through a browser.
        if request.headers.get("Host", "").lower().partition(":")[0] not in _HOSTS:
            return web.Response(status=403, text=f"Open the console as {' or '.join(_HOSTS)}.\n", headers=_HEADERS)
        is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if is_foreign and request.headers.get("Sec-Fetch-Dest") != "document":
            return web.Response(status=403, text="Other sites may only link to the console.\n", headers=_HEADERS)
        intercepted = self._access.intercept(request)
        response = await self._answer(request, handler) if intercepted is None else intercepted
        response.headers.update(_HEADERS)
        return response

    async def _answer(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if not self._source.is_loaded and request.path not in ("/version", "/console.css", "/console.js"):
                return self._message(
                    request, "Loading", "The control plane is being read. This page goes on by itself.", 503
                )
            return await handler(request)
        except views.Missing as missing:
            return self._message(request, "Not found", str(missing), 404)
        except web.HTTPNotFound:
            return self._message(request, "Not found", "The console has no such page.", 404)
        except web.HTTPMethodNotAllowed:
            return self._message(
                request, "Read-only", "The console changes nothing. Use kubectl or moorage drain.", 405
            )
        except Exception:
            _log.exception("A view has failed", path=request.path)
            return self._message(
                request, "This view has failed", "The terminal that runs the console has the error.", 500
            )

    def of(self, view: Callable[[Source, Mapping[str, str]], View]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            return self._page(request, view(self._source, request.query))

        return handle

    async def cluster(self, request: web.Request) -> web.Response:
        return self._page(request, views.cluster(self._source, request.match_info["name"], request.query))

    async def workload(self, request: web.Request) -> web.Response:
        namespace, name = request.match_info["namespace"], request.match_info["name"]
        key = Key("" if namespace == addresses.NO_NAMESPACE else namespace, name)
        return self._page(request, await views.workload(self._source, key))

    async def queues(self, request: web.Request) -> web.Response:
        return self._page(request, await views.queues(self._source, request.query))

    async def what_if(self, request: web.Request) -> web.Response:
        question = Question.at(request.rel_url)
        job = await self._what_ifs.ask(question, _PATIENCE_SECONDS) if question.asked else None
        is_running = job is not None and not (job.html or job.faults)
        content = {"question": question, "job": job, "answer": markupsafe.Markup(job.html if job else "")}
        clusters = self._source.index.decider.clusters.clusters.values()
        view = View("what_if", "What if", content | {"fields": questions.FIELDS} | questions.choices(clusters))
        follows = "always" if is_running else "never" if job else "changes"
        return self._page(request, view, 400 if job and job.faults else 200, follows)

    async def version(self, _request: web.Request) -> web.Response:
        return web.Response(text=self._version())

    def _version(self) -> str:
        """Differs whenever a page would."""
        source = self._source
        leaders = hash(tuple((each.holder, each.expired) for each in source.leaders.known))
        parts = (
            source.version,
            source.is_loaded,
            bool(source.staleness()),
            leaders,
            time.time() // _AGES_REDRAWN_SECONDS,
        )
        return str(hash(parts))

    def _message(self, request: web.Request, title: str, message: str, status: int) -> web.Response:
        return self._page(request, View("message", title, {"message": message, "status": status}), status)

    def _page(self, request: web.Request, view: View, status: int = 200, follows: str = "changes") -> web.Response:
        """`follows` says when the page's script fetches it again."""
        source = self._source
        html = _templates.get_template(f"{view.template}.html").render(
            view.content,
            title=view.title,
            source=source,
            stale=source.staleness(),
            path=request.path,
            address=request.rel_url.raw_path,
            query=request.query,
            uncut=addresses.UNCUT in request.query,
            rest=addresses.with_query(request.rel_url.raw_path, **{**request.query, addresses.UNCUT: "on"}),
            simulated=source.simulated,
            version=self._version(),
            follows="never" if follows == "changes" and not source.is_live else follows,
        )
        return web.Response(
            body=html.encode(errors="replace"), status=status, content_type="text/html", charset="utf-8"
        )
