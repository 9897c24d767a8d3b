"""The ways a request fails, told apart by what the caller may conclude about a write."""

from __future__ import annotations

import msgspec


class KubeError(Exception):
    """Any failure of this package."""


class CredentialsError(KubeError):
    """Credentials could not be loaded. Nothing was sent."""


class NotLeader(KubeError):
    """The Lease is no longer certainly ours. Nothing was sent."""


class TransportError(KubeError):
    """No complete answer came. With `maybe_applied`, a write was sent and only a new read can tell its fate."""

    def __init__(self, message: str, *, maybe_applied: bool = False) -> None:
        super().__init__(message)
        self.maybe_applied = maybe_applied


class Cause(msgspec.Struct, frozen=True):
    """One entry of a Status's `details.causes`, such as the reason `NamespaceTerminating`."""

    reason: str = ""
    message: str = ""
    field: str = ""


class _Details(msgspec.Struct, rename="camel"):
    causes: tuple[Cause, ...] | None = None
    retry_after_seconds: int | None = None


class _Status(msgspec.Struct):
    code: int = 0
    reason: str = ""
    message: str = ""
    details: _Details | None = None


class ApiError(KubeError):
    """The server said no. A write refused with a 4xx status was not applied; after a 5xx it may have been.

    `reason` is the Status's own (`Conflict`, `QuotaExceeded`), and empty when the body was not a Status.
    """

    def __init__(
        self,
        status: int,
        reason: str = "",
        message: str = "",
        causes: tuple[Cause, ...] = (),
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message or f"HTTP {status}")
        self.status = status
        self.reason = reason
        self.message = str(self)
        self.causes = causes
        self.retry_after = retry_after

    @classmethod
    def parse(cls, status: int, body: bytes, retry_after: str = "") -> ApiError:
        """Read a refusal. A `status` of 0 takes the code from the body, as in a watch's ERROR message."""
        try:
            found = msgspec.json.decode(body, type=_Status)
        except (ValueError, RecursionError):
            found = _Status()
        status = status or found.code
        details = found.details or _Details()
        # Proxies, and aggregated servers that are restarting, answer in plain text or HTML.
        message = found.message or " ".join([f"HTTP {status}", *body[:500].decode(errors="replace").split()])
        wait = float(retry_after) if retry_after.isdecimal() else details.retry_after_seconds
        return cls(status, found.reason, message, details.causes or (), wait)

    def has_cause(self, reason: str) -> bool:
        return any(cause.reason == reason for cause in self.causes)
