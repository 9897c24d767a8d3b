"""Runs a kubeconfig's credential plugin, by the client.authentication.k8s.io protocol."""

import asyncio
import base64
import contextlib
import os
import signal
import subprocess
import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec

from moorage.kube.errors import CredentialsError
from moorage.kube.kubeconfig import Access, bearer
from moorage.kube.kubeconfig_file import ExecPlugin

TIMEOUT = 60.0


@dataclass(frozen=True)
class Issued:
    authorization: str = field(repr=False)
    certificate: bytes
    key: bytes = field(repr=False)
    expires_at: float  # on the monotonic clock


class _Status(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class _ExecCredential(msgspec.Struct, rename="camel"):
    api_version: str
    kind: Literal["ExecCredential"]
    status: _Status


async def issue(plugin: ExecPlugin, access: Access) -> Issued:
    source = f"{access.user_source}: exec plugin {plugin.command}"
    output = await _run(plugin, _request(plugin, access), source)
    try:
        answer = msgspec.json.decode(output, type=_ExecCredential)
    except (ValueError, RecursionError) as error:
        raise CredentialsError(f"{source} did not print an ExecCredential: {error}") from None
    if answer.api_version != plugin.api_version:
        raise CredentialsError(f"{source} answered in {answer.api_version}, not {plugin.api_version}")
    status = answer.status
    certificate, key = status.client_certificate_data or "", status.client_key_data or ""
    if bool(certificate) != bool(key) or not (status.token or certificate):
        raise CredentialsError(f"{source} must give a token, or both clientCertificateData and clientKeyData")
    lifetime = status.expiration_timestamp.timestamp() - time.time() if status.expiration_timestamp else float("inf")
    authorization = bearer(status.token, source) if status.token else ""
    return Issued(authorization, certificate.encode(), key.encode(), time.monotonic() + lifetime)


def _request(plugin: ExecPlugin, access: Access) -> str:
    spec: dict[str, Any] = {"interactive": False}
    if plugin.provide_cluster_info:
        cluster = {
            "server": access.server,
            "tls-server-name": access.tls_server_name,
            "insecure-skip-tls-verify": access.insecure,
            "certificate-authority-data": base64.b64encode(access.ca).decode(),
            "proxy-url": access.proxy,
            "disable-compression": not access.compress,
            "config": access.plugin_config,
        }
        spec["cluster"] = {name: value for name, value in cluster.items() if value}
    return msgspec.json.encode({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}).decode()


async def _run(plugin: ExecPlugin, request: str, source: str) -> bytes:
    variables = {variable.name: variable.value for variable in plugin.env}
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env={**os.environ, **variables, "KUBERNETES_EXEC_INFO": request},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # so that a hung script can be ended together with its children
        )
    except (OSError, ValueError) as error:
        raise CredentialsError(f"{source} cannot be started: {error}. {plugin.install_hint}".strip()) from None
    try:
        async with asyncio.timeout(TIMEOUT):
            output, complaints = await process.communicate()
    except (TimeoutError, asyncio.CancelledError) as interruption:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        if isinstance(interruption, TimeoutError):
            raise CredentialsError(f"{source} did not finish in {TIMEOUT:g}s") from None
        raise
    if process.returncode:
        said = " ".join(complaints[-1000:].decode(errors="replace").split())
        raise CredentialsError(f"{source} exited with {process.returncode}: {said}")
    return output
