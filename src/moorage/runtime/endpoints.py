"""/metrics, /healthz and /readyz.

They are served from the program's own event loop on purpose: when the loop is stuck, /healthz does not answer, and
the kubelet restarts the program.
"""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Any, NamedTuple

import prometheus_client
import structlog
from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from moorage import errors
from moorage.runtime import version

Check = Callable[[], str | None]
"""Returns None when all is well, and otherwise a few words on what is wrong. It must not block."""


class Addresses(NamedTuple):
    """Each is a host and a port, or None to serve nothing."""

    metrics: tuple[str, int] | None
    health: tuple[str, int] | None


class Health:
    """The named checks behind /healthz and /readyz. A program is not ready until it has a readiness check."""

    def __init__(self) -> None:
        self._liveness: dict[str, Check] = {}
        self._readiness: dict[str, Check] = {}

    def add_liveness(self, name: str, check: Check) -> None:
        """Add a check whose failure only a restart would cure. It also counts for readiness."""
        self._liveness[name] = check

    def add_readiness(self, name: str, check: Check) -> None:
        self._readiness[name] = check

    async def healthz(self, request: web.Request) -> web.Response:
        return _answer(request, self._liveness)

    async def readyz(self, request: web.Request) -> web.Response:
        return _answer(request, self._liveness | (self._readiness or {"started": lambda: "still starting"}))


def _answer(request: web.Request, checks: dict[str, Check]) -> web.Response:
    faults = {name: _fault(name, check) for name, check in checks.items()}
    lines = [f"[+]{name} ok" if fault is None else f"[-]{name} failed: {fault}" for name, fault in faults.items()]
    if any(fault is not None for fault in faults.values()):
        return web.Response(status=503, text="\n".join(map(errors.printable, lines)) + "\n")
    return web.Response(text="\n".join([*lines, "ok"]) if "verbose" in request.query else "ok")


def _fault(name: str, check: Check) -> str | None:
    try:
        return check()
    except Exception:
        structlog.get_logger().exception("A health check raised", check=name)
        return "the check raised an exception; see the log"


def new_registry() -> prometheus_client.CollectorRegistry:
    """Return a registry with the process's own metrics and `karmada_build_info`."""
    # The *_created series double the size of a scrape, and Karmada's programs serve none.
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = prometheus_client.CollectorRegistry()
    prometheus_client.ProcessCollector(registry=registry)
    prometheus_client.GCCollector(registry=registry)
    labels = version.build_info()
    build = prometheus_client.Gauge("karmada_build_info", "Which build this is; always 1.", labels, registry=registry)
    build.labels(**labels).set(1)
    return registry


class _WithPlugins(prometheus_client.CollectorRegistry):
    """Ours, and what plugins have put in prometheus-client's default registry under other names."""

    def __init__(self, ours: prometheus_client.CollectorRegistry) -> None:
        super().__init__()
        self._ours = ours

    def restricted_registry(self, names: Iterable[str]) -> Any:
        return self._ours.restricted_registry(names)

    def collect(self) -> Iterator[prometheus_client.Metric]:
        ours = list(self._ours.collect())
        yield from ours
        taken = {each.name for each in ours} | {"python_info"}
        try:
            yield from (each for each in prometheus_client.REGISTRY.collect() if each.name not in taken)
        except Exception:
            structlog.get_logger().exception("A plugin's metric cannot be read")


@contextlib.asynccontextmanager
async def serve(
    addresses: Addresses, *, registry: prometheus_client.CollectorRegistry, health: Health
) -> AsyncIterator[None]:
    """Listen for as long as the context lasts. Raises Failure when an address cannot be bound."""
    routes: dict[tuple[str, int], list[web.RouteDef]] = {}
    if address := addresses.metrics:
        routes.setdefault(address, []).append(web.get("/metrics", make_aiohttp_handler(_WithPlugins(registry))))
    if address := addresses.health:
        routes.setdefault(address, []).extend([web.get("/healthz", health.healthz), web.get("/readyz", health.readyz)])

    async with contextlib.AsyncExitStack() as servers:
        for (host, port), table in routes.items():
            application = web.Application()
            application.add_routes(table)
            runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
            await runner.setup()
            servers.push_async_callback(runner.cleanup)
            paths = ", ".join(route.path for route in table)
            try:
                await web.TCPSite(runner, host or None, port).start()
            except (OSError, UnicodeError) as error:
                raise errors.Failure(f"cannot serve {paths} on {host}:{port}: {error}") from error
            structlog.get_logger().info("Serving", paths=paths, address=f"{host}:{runner.addresses[0][1]}")
        yield
