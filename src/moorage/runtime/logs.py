"""Sends structlog, the standard library's logging, warnings and uncaught exceptions to standard error, in one format.

Everywhere else, `structlog.get_logger()` is all that is needed. structlog writes directly, not through the standard
library's handlers, because a line for each placement would otherwise cost as much as the decision.
"""

import contextlib
import contextvars
import json
import logging
import re
import sys
import threading
import time
from collections.abc import Iterator
from types import TracebackType

import structlog
from structlog.dev import Column
from structlog.typing import EventDict, Processor

from moorage import errors

_DEBUG_FROM = 4
_LIBRARY_DEBUG_FROM = 6
_NEEDS_NO_QUOTES = re.compile(r'[^\s"=\\]+')

_said = contextvars.ContextVar[set[str] | None]("said", default=None)


def configure(verbosity: int | None = None, form: str = "text") -> None:
    """Set up logging for this process. Without a verbosity it reports only warnings and errors."""
    if verbosity is None:
        level = library_level = logging.WARNING
    else:
        level = logging.DEBUG if verbosity >= _DEBUG_FROM else logging.INFO
        library_level = logging.DEBUG if verbosity >= _LIBRARY_DEBUG_FROM else logging.INFO
    render = _JSON if form == "json" else _TEXT
    enrich: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[_drop_repeats, *enrich, *render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _StandardError(),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(_StandardError())
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*enrich, structlog.stdlib.add_logger_name],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *render],
        )
    )
    logging.basicConfig(handlers=[handler], level=library_level, force=True)
    logging.captureWarnings(True)
    sys.excepthook = _log_uncaught
    threading.excepthook = lambda raised: _log_uncaught(raised.exc_type, raised.exc_value, raised.exc_traceback)


@contextlib.contextmanager
def without_repeats(said: set[str]) -> Iterator[None]:
    """Meanwhile a message that is in `said` is dropped, and any other is added to it."""
    token = _said.set(said)
    try:
        yield
    finally:
        _said.reset(token)


def _drop_repeats(_logger: object, _method: str, event: EventDict) -> EventDict:
    if (said := _said.get()) is not None:
        if (text := str(event.get("event"))) in said:
            raise structlog.DropEvent
        said.add(text)
    return event


class _StandardError:
    """Looks up `sys.stderr` for every line, since loggers are cached and the stream may be replaced."""

    def write(self, text: str) -> None:
        try:
            sys.stderr.write(text)
            sys.stderr.flush()
        except OSError:
            pass  # A full disk or a dead log reader must not fail the work that was being logged.

    def msg(self, line: str) -> None:
        self.write(line + "\n")

    debug = info = warning = error = critical = msg


def _log_uncaught(kind: type[BaseException], error: BaseException | None, traceback: TracebackType | None) -> None:
    if not issubclass(kind, SystemExit):
        structlog.get_logger().critical("Uncaught exception", exc_info=(kind, error, traceback))


def _kubernetes_keys(_logger: object, _method: str, event: EventDict) -> EventDict:
    """`ts`, in milliseconds, and `msg` are what log pipelines already read from Kubernetes components."""
    line = {"ts": round(time.time() * 1000, 3), "level": event.pop("level"), "msg": str(event.pop("event", ""))}
    return line | {f"{key}_" if key in line else key: _as_json(value) for key, value in event.items()}


def _as_json(value: object) -> object:
    """Text in place of what JSON cannot hold, such as NaN or a mapping whose keys are tuples."""
    try:
        if not isinstance(value, str | int):
            json.dumps(value, default=str, allow_nan=False)
    except (TypeError, ValueError):
        return str(value)
    return value


def _indent_tracebacks(_logger: object, _method: str, event: EventDict) -> EventDict:
    """No text in a traceback may pass for a line of the log."""
    for key in event.keys() & {"exception", "stack"}:
        event[key] = "\n".join(f"    {errors.printable(line)}" for line in str(event[key]).split("\n") if line)
    return event


def _field(key: str, value: object) -> str:
    text = str(value)
    return errors.printable(
        f"{key}={text if _NEEDS_NO_QUOTES.fullmatch(text) else json.dumps(text, ensure_ascii=False)}"
    )


_JSON: list[Processor] = [_kubernetes_keys, structlog.processors.JSONRenderer(default=str, separators=(",", ":"))]
_TEXT: list[Processor] = [
    structlog.processors.TimeStamper(fmt="%Y-%m-%dT%H:%M:%S.%f", key="_time"),
    _indent_tracebacks,
    structlog.dev.ConsoleRenderer(
        sort_keys=False,
        columns=[
            Column("_time", lambda key, value: f"{value!s:.23}Z"),
            Column("level", lambda key, value: f"{value!s:7}".upper()),
            Column("event", lambda key, value: errors.printable(str(value))),
            Column("", _field),
        ],
    ),
]
