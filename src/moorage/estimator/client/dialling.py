"""Opening one channel to one address, or saying clearly why that failed."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator

import grpc

from moorage.estimator import tls
from moorage.estimator.client.addresses import Address, Unreachable
from moorage.estimator.client.settings import Settings
from moorage.estimator.client.tunnel import tunnel

_PATIENCE = 5.0
_HEALTH_CHECK = "/grpc.health.v1.Health/Check"
_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"
_EXPIRED, _NOT_YET_VALID, _WRONG_HOST, _WRONG_IP = 10, 9, 62, 64  # OpenSSL's X509_V_ERR_* codes
# No keepalive: Go servers hang up on clients that ping more than once in five minutes.
_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.client_idle_timeout_ms", 2**31 - 1),
    # Otherwise a new channel inherits the reconnection backoff of an old one to the same address.
    ("grpc.use_local_subchannel_pool", 1),
)


@contextlib.asynccontextmanager
async def dial(address: Address, settings: Settings) -> AsyncIterator[grpc.aio.Channel]:
    """Yields a channel that has carried one call, or raises Unreachable. Certificate files are read anew each time."""
    async with contextlib.AsyncExitStack() as stack:
        try:
            channel = await stack.enter_async_context(await _open(address, settings, stack))
        except (tls.UnusableFiles, OSError) as error:
            raise Unreachable(str(error)) from error
        check: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(_HEALTH_CHECK)
        try:
            await check(b"", timeout=_PATIENCE)
        except grpc.aio.AioRpcError as error:
            if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                raise Unreachable(f"{address} did not respond within {_PATIENCE:g}s") from error
            # Any other status came from a server. Karmada's has no health service, and says so.
            if error.code() == grpc.StatusCode.UNAVAILABLE:
                raise Unreachable(f"{address}: {await _explain(address, settings, error.details() or '')}") from error
        yield channel


async def _open(address: Address, settings: Settings, stack: contextlib.AsyncExitStack) -> grpc.aio.Channel:
    if settings.skip_verify:
        target = await stack.enter_async_context(tunnel(address, settings.files.client_context()))
        return grpc.aio.insecure_channel(target, (*_OPTIONS, ("grpc.default_authority", str(address))))
    if not settings.uses_tls:
        return grpc.aio.insecure_channel(f"dns:///{address}", _OPTIONS)
    pems = settings.files.load()
    credentials = grpc.ssl_channel_credentials(pems.ca, pems.key, pems.certificate)
    return grpc.aio.secure_channel(f"dns:///{address}", credentials, _OPTIONS)


async def _explain(address: Address, settings: Settings, details: str) -> str:
    # `details` tells only of the last IP address tried, which may not be the one that has a server.
    if "errors resolving" in details or "DNS resolution failed" in details:
        return f"the name does not resolve ({details})"
    if not settings.uses_tls:
        if "refused" in details:
            return "the connection was refused"
        return f"{details} (if the estimator serves TLS, give --scheduler-estimator-ca-file)"
    try:
        async with asyncio.timeout(_PATIENCE):
            return await _handshake_fault(address, settings.files) or details
    except (TimeoutError, tls.UnusableFiles):
        return details


async def _handshake_fault(address: Address, files: tls.Files) -> str | None:
    """gRPC reports most TLS faults as a closed socket, so shake hands once more with a library that says more."""
    try:
        context, name = files.client_context(), address.host.rstrip(".")
        reader, writer = await asyncio.open_connection(*address, ssl=context, server_hostname=name)
    except ssl.SSLCertVerificationError as error:
        return {
            _EXPIRED: "the estimator's certificate has expired",
            _NOT_YET_VALID: "the estimator's certificate is not valid yet",
            _WRONG_HOST: f"the estimator's certificate is not for the name {address.host}",
            _WRONG_IP: f"the estimator's certificate is not for the address {address.host}",
        }.get(
            error.verify_code, f"the estimator's certificate is not from the CA in {files.ca}: {error.verify_message}"
        )
    except (ssl.SSLError, ConnectionResetError) as error:
        return f"the TLS handshake failed; does the estimator serve TLS? ({error!r})"
    except ConnectionRefusedError:
        return "the connection was refused"
    except OSError as error:
        return str(error)
    try:
        if fault := tls.key_fault(writer.get_extra_info("ssl_object").getpeercert(binary_form=True)):
            return f"the estimator's certificate {fault}"
        # In TLS 1.3 a server judges the client's certificate after the client has finished its handshake.
        with contextlib.suppress(OSError):
            writer.write(_HTTP2_GREETING)
            if await reader.read(1):
                return None
    finally:
        writer.transport.abort()
    if not files.certificate:
        return "the estimator wants a client certificate; give --scheduler-estimator-cert-file and its key file"
    return f"the estimator refused the client certificate {files.certificate}: it has expired or is from another CA"
