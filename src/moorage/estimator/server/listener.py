"""The gRPC port: TLS that follows its files, the health service, and a graceful stop."""

import contextlib
from collections.abc import AsyncIterator, Sequence

import grpc
import structlog
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from moorage.estimator import tls, wire

_GRACE = 5.0

log = structlog.get_logger()


class CannotListen(OSError):
    pass


class Certificates:
    """gRPC asks for these at every handshake, so a rotated file is used from the next connection on."""

    def __init__(self, files: tls.Files) -> None:
        self._files = files
        self._in_use = files.load()
        self._complaint = ""

    def credentials(self) -> grpc.ServerCredentials:
        return grpc.dynamic_ssl_server_credentials(
            _configuration(self._in_use),
            self._if_rotated,  # type: ignore[arg-type]  # The stubs omit that None means "no change".
            require_client_authentication=bool(self._files.ca),
        )

    def _if_rotated(self) -> grpc.ServerCertificateConfiguration | None:
        try:
            if self._files.read() == self._in_use:
                return None
            self._in_use = self._files.load()
        except tls.UnusableFiles as error:
            # Most likely a rotation that has replaced one file of the two so far.
            if str(error) != self._complaint:
                log.warning("Keeping the previous certificates", reason=str(error))
            self._complaint = str(error)
            return None
        self._complaint = ""
        log.info("Loaded rotated certificates", certificate=self._files.certificate)
        return _configuration(self._in_use)


def _configuration(pems: tls.Pems) -> grpc.ServerCertificateConfiguration:
    return grpc.ssl_server_certificate_configuration([(pems.key or b"", pems.certificate or b"")], pems.ca)


@contextlib.asynccontextmanager
async def listen(
    handlers: Sequence[grpc.GenericRpcHandler], host: str, port: int, certificates: Certificates | None
) -> AsyncIterator[int]:
    """Serve for as long as the context lasts, and yield the port. An empty host means every interface."""
    # With SO_REUSEPORT, gRPC's default, two clusters' estimators could share one port and each get half the calls.
    server = grpc.aio.server(handlers=handlers, options=[("grpc.so_reuseport", 0)])
    checks = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    await checks.set(wire.SERVICE, health_pb2.HealthCheckResponse.SERVING)
    address = f"[{host or '::'}]:{port}" if ":" in host or not host else f"{host}:{port}"
    try:
        if certificates:
            port = server.add_secure_port(address, certificates.credentials())
        else:
            port = server.add_insecure_port(address)
    except RuntimeError as error:
        raise CannotListen(f"cannot listen on {address}: the port is taken, or the address is not local") from error
    await server.start()
    log.info("Serving estimates", address=f"{host}:{port}", tls=certificates is not None)
    try:
        yield port
    finally:
        await checks.enter_graceful_shutdown()
        await server.stop(_GRACE)
