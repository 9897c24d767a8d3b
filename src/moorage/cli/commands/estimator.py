"""`moorage estimator`: answers for one member cluster or for all, in place of karmada-scheduler-estimator."""

import gc
import ipaddress
from collections.abc import Iterator
from typing import TYPE_CHECKING

from moorage import errors
from moorage.cli.flags.command import Command, Invocation
from moorage.cli.flags.declare import flag, group, inert
from moorage.cli.groups import service

if TYPE_CHECKING:
    from moorage.estimator.server.listener import Certificates
    from moorage.runtime.process import Runtime

_MOST_OBJECTS = 250_000


class Settings(service.Service):
    """Estimating"""

    cluster_name: str = flag("", "Answer for this member, whose API server --kubeconfig names.", placeholder="NAME")
    all_members: bool = flag(False, "Answer for every member, through the cluster proxy. --kubeconfig is Karmada's.")
    cluster_selector: str = flag("", "With --all-members, only for Clusters with these labels.", placeholder="SELECTOR")
    max_member_objects: int = flag(
        _MOST_OBJECTS,
        "With --all-members, give up a member that has more nodes, pods and workloads.",
        placeholder="COUNT",
    )
    bind_address: str = flag("", "The IP address to serve gRPC on; by default every interface.", placeholder="IP")
    server_port: int = flag(10352, "The port to serve gRPC on.", placeholder="PORT")
    grpc_auth_cert_file: str = flag("", "Serve TLS with this certificate. It may be rotated.", placeholder="PATH")
    grpc_auth_key_file: str = flag("", "The key of that certificate.", placeholder="PATH")
    grpc_client_ca_file: str = flag("", "Require client certificates from this CA.", placeholder="PATH")
    insecure_skip_grpc_client_verify: bool = flag(False, "Ask for no client certificate, even with a client CA.")
    parallelism: int = inert(0, "all nodes are counted at once, as arrays")
    api: service.ApiConnection = group(kube_api_qps=20.0, kube_api_burst=30)

    def problems(self) -> Iterator[str]:
        if self.all_members and self.cluster_name:
            yield "--cluster-name and --all-members exclude each other"
        elif not (self.all_members or self.cluster_name):
            yield "--cluster-name is required, or else --all-members"
        if not self.all_members and (self.cluster_selector or self.max_member_objects != _MOST_OBJECTS):
            yield "--cluster-selector and --max-member-objects need --all-members"
        if self.max_member_objects < 1:
            yield "--max-member-objects must be at least 1"
        if not 0 <= self.server_port <= 65535:
            yield "--server-port must be between 0 and 65535"
        if self.bind_address not in ("", "localhost"):
            try:
                ipaddress.ip_address(self.bind_address)
            except ValueError:
                yield f'--bind-address: "{self.bind_address}" is not an IP address; the port goes in --server-port'
        if bool(self.grpc_auth_cert_file) != bool(self.grpc_auth_key_file):
            yield "--grpc-auth-cert-file and --grpc-auth-key-file must be given together"
        elif self.grpc_client_ca_file and not self.grpc_auth_cert_file:
            yield "--grpc-client-ca-file needs --grpc-auth-cert-file and --grpc-auth-key-file"


def run(settings: Settings, invocation: Invocation) -> int:
    from moorage.runtime import process

    certificates = _certificates(settings)
    if settings.all_members:
        process.keep_large_buffers_apart()
    return process.run(settings.endpoints.addresses(), lambda runtime: _serve(settings, certificates, runtime))


def _certificates(settings: Settings) -> "Certificates | None":
    import structlog

    from moorage.estimator import tls
    from moorage.estimator.server.listener import Certificates

    ca = settings.grpc_client_ca_file
    if settings.insecure_skip_grpc_client_verify:
        structlog.get_logger().warning("Clients are not verified", unused_ca_file=ca or None)
        ca = ""
    if not settings.grpc_auth_cert_file:
        return None
    try:
        return Certificates(tls.Files(ca, settings.grpc_auth_cert_file, settings.grpc_auth_key_file))
    except tls.UnusableFiles as error:
        raise errors.UsageError(str(error)) from error


async def _serve(settings: Settings, certificates: "Certificates | None", runtime: "Runtime") -> None:
    import structlog

    from moorage.estimator.server import listener
    from moorage.estimator.server.all_members import AllMembers, InvalidSelector
    from moorage.estimator.server.member_cache import MemberCache
    from moorage.estimator.server.members import Members, OneMember
    from moorage.estimator.server.metrics import Metrics
    from moorage.estimator.server.proxied_member import Rules
    from moorage.estimator.server.service import Service

    if dict(settings.named_gates).get("SchedulingOvercommitProtection") is False:
        structlog.get_logger().warning(
            "SchedulingOvercommitProtection=false does nothing in an estimator; turn it off in the scheduler"
        )
    async with settings.api.connected(runtime) as api:
        quotas = "ResourceQuotaEstimate" in settings.feature_gates
        cache: AllMembers | MemberCache
        members: Members
        if settings.all_members:
            rules = Rules(quotas, settings.max_member_objects, settings.api.kube_api_qps, settings.api.kube_api_burst)
            cache = members = AllMembers(api, settings.cluster_selector, rules, runtime.registry)
        else:
            cache = MemberCache(api, quotas=quotas)
            members = OneMember(settings.cluster_name, cache)
        service = Service(members, metrics=Metrics(runtime.registry))
        serving = False

        def unready() -> str | None:
            return cache.why_not_current() or (None if serving else "the gRPC port is not open")

        runtime.health.add_readiness("estimates", unready)
        async with cache:
            try:
                if not await runtime.unless_stopped(cache.loaded()):
                    return
            except InvalidSelector as error:
                raise errors.UsageError(f"--cluster-selector: {error}") from error
            gc.freeze()  # Otherwise each full collection walks all the imported modules while a call waits.
            try:
                async with listener.listen(
                    service.handlers(), settings.bind_address, settings.server_port, certificates
                ):
                    serving = True
                    await runtime.stop.wait()
                    serving = False
            except listener.CannotListen as error:
                raise errors.Failure(str(error)) from error


COMMAND = Command(settings=Settings, run=run)
