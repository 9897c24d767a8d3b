"""Keeps credentials fresh without holding up requests.

One rule covers every kind of rotation: load everything again, off the event loop, and compare. That happens in the
background every few seconds while requests are made. A request waits for it only after a 401 or an expiry.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import ssl
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from moorage.kube import exec_plugin
from moorage.kube import kubeconfig as kubeconfigs
from moorage.kube.errors import CredentialsError
from moorage.kube.kubeconfig import Access

RELOAD_EVERY = 10.0
RELOAD_AT_MOST_EVERY = 1.0  # however many requests are refused
RENEW_BEFORE_EXPIRY = 30.0

_log = structlog.get_logger()


@dataclass(frozen=True)
class Identity:
    """What one request needs. A new TLS context also makes the pool open new connections."""

    headers: tuple[tuple[str, str], ...] = field(repr=False)
    tls: ssl.SSLContext
    tls_server_name: str | None
    proxy: str | None = field(repr=False)


class Credentials:
    """Made with `await Credentials.load(...)`."""

    _identity: Identity

    def __init__(self, access: Access, kubeconfig: str, master: str) -> None:
        self.server = access.server
        self._kubeconfig, self._master = kubeconfig, master
        self._access = access
        self._issued: exec_plugin.Issued | None = None
        self._tls: tuple[object, ssl.SSLContext] | None = None  # what it was made from, and the context
        self._rejected = False
        self._failure = ""
        self._loaded_at = time.monotonic()
        self._reloading: asyncio.Task[None] | None = None
        self._warned: set[str] = set()

    @classmethod
    async def load(cls, kubeconfig: str = "", master: str = "", context: str = "") -> Credentials:
        """Read the credentials that the flags of these names select. Raises CredentialsError."""
        access = await asyncio.to_thread(kubeconfigs.load, kubeconfig, master, context)
        credentials = cls(access, kubeconfig, master)
        await credentials._adopt(access)
        return credentials

    async def current(self) -> Identity:
        now = time.monotonic()
        # An answer that was expired on arrival means that our clock is wrong: let the server judge it.
        if self._issued and self._loaded_at < self._issued.expires_at <= now:
            await asyncio.shield(self._reload_once())
        elif now - self._loaded_at >= RELOAD_EVERY:
            self._reload_once()
        return self._identity

    async def replace(self, rejected: Identity) -> bool:
        """After a 401: load again, and say whether there is something else to try.

        Raises CredentialsError when loading failed, since that explains the 401.
        """
        if self._identity == rejected:
            self._rejected = True
            await asyncio.shield(self._reload_once())
        if self._identity == rejected and self._failure:
            raise CredentialsError(f"the server rejected the credentials, and new ones failed to load: {self._failure}")
        return self._identity != rejected

    async def close(self) -> None:
        if self._reloading:
            self._reloading.cancel()
            await asyncio.wait([self._reloading])

    def _reload_once(self) -> asyncio.Task[None]:
        if self._reloading is None or self._reloading.done():
            self._reloading = asyncio.create_task(self._reload())
        return self._reloading

    async def _reload(self) -> None:
        await asyncio.sleep(max(0, self._loaded_at + RELOAD_AT_MOST_EVERY - time.monotonic()))
        try:
            # The context is the one chosen at start: `kubectl config use-context` must not move a running process.
            access = await asyncio.to_thread(kubeconfigs.load, self._kubeconfig, self._master, self._access.context)
            if access.server != self.server:
                raise CredentialsError(f"{access.cluster_source}: server changed to {access.server}; restart to use it")
            before = self._identity
            await self._adopt(access)
        except CredentialsError as error:
            if str(error) != self._failure:
                _log.error("Cannot reload credentials; keeping the old ones", error=str(error))
            self._failure = str(error)
        else:
            self._failure = ""
            if self._identity != before:
                _log.info("Credentials changed", source=access.user_source)
        finally:
            self._loaded_at = time.monotonic()

    async def _adopt(self, access: Access) -> None:
        issued = self._issued if access.plugin else None
        if access.plugin and (
            issued is None
            or self._rejected
            or access.plugin != self._access.plugin
            or issued.expires_at - time.monotonic() < RENEW_BEFORE_EXPIRY
        ):
            issued = await exec_plugin.issue(access.plugin, access)
        proof = issued or access
        material = (access.ca, access.insecure, proof.certificate, proof.key)
        if self._tls is None or self._tls[0] != material:
            self._tls = material, await asyncio.to_thread(_tls_context, access, proof.certificate, proof.key)
        headers = [("Accept-Encoding", "gzip" if access.compress else "identity"), *access.impersonation]
        if proof.authorization:
            headers.append(("Authorization", proof.authorization))
        self._identity = Identity(tuple(headers), self._tls[1], access.tls_server_name or None, access.proxy or None)
        self._access, self._issued, self._rejected = access, issued, False
        self._loaded_at = time.monotonic()
        for warning in access.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                _log.warning("A kubeconfig setting is not used", detail=warning)


def _tls_context(access: Access, certificate: bytes, key: bytes) -> ssl.SSLContext:
    # Not create_default_context(): from Python 3.13 its strict checks refuse the CAs of many older clusters.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # like Go, trust an intermediate CA given on its own
    if access.insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif access.ca:
        try:
            context.load_verify_locations(cadata=_pem(access.ca).decode("ascii"))
        except (ssl.SSLError, ValueError):
            raise CredentialsError(f"{access.cluster_source}: certificate-authority is not a PEM certificate") from None
    else:
        context.load_default_certs()
    if certificate:
        problem = f"{access.user_source}: the client certificate and key cannot be used"
        if b"ENCRYPTED" in key:
            raise CredentialsError(f"{problem}: the key is encrypted")
        try:
            with _as_file(_pem(certificate) + _pem(key)) as file:
                context.load_cert_chain(file, password=b"")
        except ssl.SSLError as error:
            raise CredentialsError(f"{problem}: they are not a matching PEM pair ({error.reason})") from None
        except OSError as error:
            raise CredentialsError(f"{problem}: {error}") from None
    return context


def _pem(content: bytes) -> bytes:
    """The PEM blocks alone, without the comments and byte order marks that OpenSSL or Python would trip on."""
    return b"".join(block + b"\n" for block in re.findall(rb"-----BEGIN [^-]+-----[^-]+-----END [^-]+-----", content))


@contextlib.contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    """The ssl module loads keys only from files. On Linux this one is in memory, and needs no writable disk."""
    if sys.platform == "linux" and hasattr(os, "memfd_create") and Path("/proc/self/fd").is_dir():
        with os.fdopen(os.memfd_create("client-key"), "wb", buffering=0) as memory:
            memory.write(content)
            yield f"/proc/self/fd/{memory.fileno()}"
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(content)
            yield file.name
