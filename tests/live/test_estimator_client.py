"""The client over real gRPC and TLS. It finds scripted estimators through Services on a real API server."""

import asyncio
import contextlib
import shutil
import ssl

import grpc
import prometheus_client
import pytest
import structlog.testing
import trustme
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from moorage.api.binding import Resource
from moorage.api.resources import AssumedWorkload, Component
from moorage.cli.flags import parser
from moorage.cli.groups.estimator_client import OptionalEstimatorClient
from moorage.estimator import tls, wire
from moorage.estimator.server import listener
from moorage.estimator.wire import estimator_pb2 as pb
from moorage.kube.client import connect
from moorage.kube.credentials import Credentials
from tests.support.estimators import EXPIRED, Certificates, Scripted, node, pod, service, start_estimator, workload
from tests.support.plane import free_port, soon

WEB = Resource("apps/v1", "Deployment", "shop", "web")
SKIP_VERIFY = "--insecure-skip-estimator-verify"


class World:
    def __init__(self, plane, stack, logs):
        self.plane, self.stack, self.logs = plane, stack, logs
        self.registry = prometheus_client.CollectorRegistry()

    async def serve(self, cluster, answer=7, files=None, port=0, host="127.0.0.1"):
        scripted = Scripted(answer)
        scripted.running = await self.stack.enter_async_context(contextlib.AsyncExitStack())
        certificates = files and listener.Certificates(files)
        listening = listener.listen(scripted.handlers(), "127.0.0.1", port, certificates)
        scripted.port = await scripted.running.enter_async_context(listening)
        scripted.running.callback(scripted.proceed.set)
        if not port:
            self.plane.create(service(cluster, scripted.port, host))
        return scripted

    async def client(self, clusters, *flags, kubeconfig=None):
        credentials = await Credentials.load(str(kubeconfig or self.plane.kubeconfig()))
        api = await self.stack.enter_async_context(connect(credentials, self.registry))
        flags = ["--enable-scheduler-estimator", "--scheduler-estimator-timeout=20s", *flags]
        client = parser.parse(OptionalEstimatorClient, flags).client(api, self.registry)
        await self.stack.enter_async_context(client)
        client.set_clusters(clusters if isinstance(clusters, dict) else dict.fromkeys(clusters, "Push"))
        return client

    def count(self, cluster, result):
        labels = {"cluster": cluster, "method": wire.REPLICAS, "result": result}
        return self.registry.get_sample_value("moorage_estimator_client_requests_total", labels)

    def up(self, cluster):
        return self.registry.get_sample_value("moorage_estimator_client_up", {"cluster": cluster})

    def reasons(self, cluster):
        return " | ".join(line["reason"] for line in self.logs if line.get("cluster") == cluster and "reason" in line)


@pytest.fixture
async def world(plane):
    with structlog.testing.capture_logs() as logs:
        async with contextlib.AsyncExitStack() as stack:
            yield World(plane, stack, logs)
    assert not [line for line in logs if line["log_level"] == "error"]


def ask(client, *clusters):
    return client.replicas(clusters, WEB, None)


async def test_each_cluster_gets_its_own_name_and_assumptions(world):
    east, west = await world.serve("east", 3), await world.serve("west", 0, host="localhost")
    client = await world.client(["east", "west"])
    assumed = {"west": [AssumedWorkload("other", (Component("db", 2),))]}

    assert await client.replicas(["east", "west"], WEB, None, assumed) == {"east": 3, "west": 0}
    assert await client.component_sets(["west"], WEB, [Component("a", 1)], assumed) == {"west": 0}
    assert await client.unschedulable(["east"], WEB, 300) == {"east": 3}

    sent = [pb.AssumedWorkload(namespace="other", components=[pb.Component(name="db", replicas=2)])]
    assert pb.ReplicasRequest.FromString(east.calls[0][0]) == pb.ReplicasRequest(cluster="east")
    assert pb.ReplicasRequest.FromString(west.calls[0][0]) == pb.ReplicasRequest(cluster="west", assumed_workloads=sent)
    assert pb.SetsRequest.FromString(west.calls[1][0]) == pb.SetsRequest(
        cluster="west", namespace="shop", components=[pb.Component(name="a", replicas=1)], assumed_workloads=sent
    )
    assert pb.UnschedulableRequest.FromString(east.calls[1][0]).unschedulable_threshold == 300 * 10**9
    assert east.calls[0][1]["object"] == "kind=Deployment, name=shop/web"


async def test_a_cluster_that_fails_in_any_way_costs_only_its_own_answer(world):
    await world.serve("good")
    await world.serve("refusing", grpc.StatusCode.UNKNOWN)
    await world.serve("garbled", b"\xff")
    await world.serve("unsure", -1)
    await world.serve("overdrawn", -4)
    pull = await world.serve("pull")
    world.plane.create(service("missing", free_port()))
    names = ["good", "refusing", "garbled", "unsure", "overdrawn", "missing"]
    modes = dict.fromkeys(names, "Push") | {"pull": "Pull"}
    client = await world.client(modes, "--disable-scheduler-estimator-in-pull-mode")

    assert await ask(client, *modes, "unheard-of") == {"good": 7, "overdrawn": 0}
    results = {"good": "success", "refusing": "error", "garbled": "error", "missing": "unavailable", "pull": "skipped"}
    assert [world.count(*each) for each in results.items()] == [1] * 5
    assert (world.up("good"), world.up("missing"), pull.calls) == (1, 0, [])
    assert "the connection was refused" in world.reasons("missing")
    assert "UNKNOWN: scripted fault" in world.reasons("refusing")


async def test_a_slow_estimator_is_waited_for_twice_and_comes_back_by_itself(world):
    await world.serve("quick")
    slow = await world.serve("slow")
    client = await world.client(["quick", "slow"], "--scheduler-estimator-timeout=500ms")
    await soon(lambda: world.up("quick") and world.up("slow"))
    slow.proceed.clear()

    for _ in range(20):
        assert await ask(client, "quick", "slow") == {"quick": 7}
    assert (world.count("slow", "timeout"), world.count("slow", "unavailable")) == (2, 18)
    await soon(lambda: "still takes more than 0.5s" in world.reasons("slow"))
    assert world.up("slow") == 0

    slow.proceed.set()
    await soon(lambda: world.up("slow"))
    assert await ask(client, "slow") == {"slow": 7}


async def test_one_pause_that_makes_many_calls_late_does_not_put_an_estimator_down(world):
    paused = await world.serve("east")
    client = await world.client(["east"], "--scheduler-estimator-timeout=500ms")
    await soon(lambda: world.up("east"))
    paused.proceed.clear()

    assert await asyncio.gather(*(ask(client, "east") for _ in range(5))) == [{}] * 5
    assert (world.count("east", "timeout"), world.up("east")) == (5, 1)


async def test_a_question_in_flight_is_shared_by_workloads_of_one_namespace(world):
    east = await world.serve("east")
    client = await world.client(["east"])
    east.proceed.clear()
    alike, elsewhere = (
        Resource("apps/v1", "Deployment", "shop", "api"),
        Resource("apps/v1", "Deployment", "other", "web"),
    )
    assumed = {"east": [AssumedWorkload("other", (Component("db", 2),))]}
    questions = [(WEB, None), (alike, None), (elsewhere, None), (WEB, assumed)]
    first, *others = (asyncio.create_task(client.replicas(["east"], who, None, more)) for who, more in questions)
    await soon(lambda: len(east.calls) == 3)

    first.cancel()
    east.proceed.set()

    assert await asyncio.gather(*others) == [{"east": 7}] * 3
    assert await ask(client, "east") == {"east": 7}
    assert len(east.calls) == 4


async def test_many_calls_go_out_in_turns_that_silent_estimators_do_not_hold_up(world):
    shared, names = await world.serve("c0"), [f"c{n}" for n in range(150)]
    world.plane.create(*(service(name, shared.port) for name in names[1:]))
    client = await world.client(names)
    shared.proceed.clear()

    asking = asyncio.create_task(ask(client, *names))
    await soon(lambda: len(shared.calls) == len(names))
    shared.proceed.set()

    assert await asking == dict.fromkeys(names, 7)


async def test_an_address_that_never_responds_is_waited_for_once(world):
    held = []
    silent = await asyncio.start_server(lambda _, writer: held.append(writer), "127.0.0.1", 0)
    world.plane.create(service("east", silent.sockets[0].getsockname()[1]))
    client = await world.client(["east"], "--scheduler-estimator-timeout=300ms")

    assert await ask(client, "east") == {}
    assert "still connecting at the deadline" in world.reasons("east")
    with pytest.raises(StopIteration):  # it returns without ever waiting
        ask(client, "east").send(None)
    silent.close()
    for writer in held:
        writer.close()


async def test_an_estimator_is_found_again_when_its_service_points_elsewhere(world):
    first = await world.serve("east", 1)
    client = await world.client(["east"])
    assert await ask(client, "east") == {"east": 1}

    second = await world.serve("east", 2, port=free_port())
    world.plane.patch(service("east", 0), service("east", second.port))
    await first.running.aclose()

    async def answers():
        return await ask(client, "east") == {"east": 2}

    await soon(answers)


async def test_removing_a_cluster_mid_call_drops_its_answer_and_its_metrics(world):
    await world.serve("stays")
    leaves = await world.serve("leaves")
    client = await world.client(["stays", "leaves"])
    await ask(client, "leaves")
    leaves.proceed.clear()
    asking = asyncio.create_task(ask(client, "stays", "leaves"))
    await soon(lambda: len(leaves.calls) == 2)

    client.set_clusters({"stays": "Push"})

    assert await asking == {"stays": 7}
    assert (world.up("leaves"), world.count("leaves", "success"), world.count("leaves", "unavailable")) == (None,) * 3


async def test_a_service_that_may_not_be_read_is_reported(world):
    await world.serve("east")
    client = await world.client(["east"], kubeconfig=world.plane.kubeconfig(user="nobody"))

    assert await ask(client, "east") == {}
    assert "cannot read its Service" in world.reasons("east")
    assert "forbidden" in world.reasons("east")


async def test_each_fault_of_an_estimators_certificate_is_named(world, tmp_path):
    ours, theirs = Certificates(tmp_path), Certificates(tmp_path)
    estimators = {
        "good": (tls.Files(ours.ca_file, *ours.issue()), ""),
        "foreign": (tls.Files("", *theirs.issue()), f"certificate is not from the CA in {ours.ca_file}"),
        "expired": (tls.Files("", *ours.issue(**EXPIRED)), "the estimator's certificate has expired"),
        "misnamed": (tls.Files("", *ours.issue("other.invalid")), "is not for the name localhost"),
        "distrustful": (tls.Files(theirs.ca_file, *ours.issue()), "refused the client certificate"),
        "plain": (None, "does the estimator serve TLS?"),
    }
    served = {name: await world.serve(name, files=files, host="localhost") for name, (files, _) in estimators.items()}
    client = await world.client(list(estimators), *ours.client_flags())

    assert await ask(client, *estimators) == {"good": 7}
    for name, (_, reason) in estimators.items():
        assert reason in world.reasons(name)
    assert [name for name, scripted in served.items() if scripted.calls] == ["good"]


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (lambda ca: ca.client_flags()[:1], "wants a client certificate"),
        (lambda ca: [SKIP_VERIFY], "wants a client certificate"),
        (lambda ca: ca.client_flags(**EXPIRED), "it has expired or is from another CA"),
        (lambda ca: [], "if the estimator serves TLS, give --scheduler-estimator-ca-file"),
    ],
    ids=["none", "none and unverified", "expired", "plain text"],
)
async def test_a_client_without_a_good_certificate_is_told_so(world, tmp_path, flags, reason):
    ca = Certificates(tmp_path)
    scripted = await world.serve("east", files=tls.Files(ca.ca_file, *ca.issue()))
    client = await world.client(["east"], *flags(ca))

    assert await ask(client, "east") == {}
    assert reason in world.reasons("east")
    assert not scripted.calls


async def test_skipping_verification_accepts_any_certificate_and_still_offers_ours(world, tmp_path):
    ours, theirs = Certificates(tmp_path), Certificates(tmp_path)
    await world.serve("mutual", files=tls.Files(ours.ca_file, *theirs.issue("other.invalid", **EXPIRED)))
    await world.serve("one-way", files=tls.Files("", *theirs.issue(key_type=trustme.KeyType.RSA)))
    await world.serve("plain")
    client = await world.client(["mutual", "one-way", "plain"], SKIP_VERIFY, *ours.client_flags())

    assert await ask(client, "mutual", "one-way", "plain") == {"mutual": 7, "one-way": 7}


async def test_p384_keys_work_and_an_estimator_with_a_key_that_does_not_is_named(world, tmp_path):
    ca = Certificates(tmp_path)
    await world.serve("p384", files=tls.Files(ca.ca_file, *ca.issue_for(ec.generate_private_key(ec.SECP384R1()))))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*ca.issue_for(ed25519.Ed25519PrivateKey.generate()))
    async with await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0, ssl=context) as foreign:
        world.plane.create(service("foreign", foreign.sockets[0].getsockname()[1]))
        client = await world.client(["p384", "foreign"], *ca.client_flags())

        assert await ask(client, "p384", "foreign") == {"p384": 7}
        assert "has a key of type Ed25519, which gRPC cannot use" in world.reasons("foreign")


async def test_an_intermediate_ca_can_be_the_only_one_trusted(world, tmp_path):
    ca = Certificates(tmp_path, trustme.CA().create_child_ca())
    await world.serve("east", files=tls.Files(ca.ca_file, *ca.issue()))

    assert await ask(await world.client(["east"], *ca.client_flags()), "east") == {"east": 7}


@pytest.mark.parametrize("extra", [[], [SKIP_VERIFY]], ids=["verified", "unverified"])
async def test_both_sides_take_up_rotated_files(world, tmp_path, extra):
    old, new = Certificates(tmp_path), Certificates(tmp_path)
    served = tls.Files(shutil.copy(old.ca_file, tmp_path / "clients.crt"), *old.issue(**EXPIRED))
    await world.serve("east", files=served)
    flags = old.client_flags(**EXPIRED)
    client = await world.client(["east"], *flags, *extra)
    assert await ask(client, "east") == {}

    certificate, key = new.issue()
    shutil.copy(certificate, served.certificate)
    await soon(lambda: any(line["event"] == "Keeping the previous certificates" for line in world.logs))
    shutil.copy(key, served.key)
    shutil.copy(new.ca_file, served.ca)
    for flag, replacement in zip(flags, new.client_flags(), strict=True):
        shutil.copy(replacement.partition("=")[2], flag.partition("=")[2])

    await soon(lambda: world.up("east"))
    assert await ask(client, "east") == {"east": 7}


async def test_files_saved_with_a_byte_order_mark_and_crlf_work(world, tmp_path):
    ca = Certificates(tmp_path)
    files, flags = tls.Files(ca.ca_file, *ca.issue()), ca.client_flags()
    for file in ca.folder.iterdir():
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    await world.serve("east", files=files)

    assert await ask(await world.client(["east"], *flags), "east") == {"east": 7}


async def test_of_a_stateful_set_only_the_stuck_pods_that_can_go_are_counted(world, member):
    db = member.create(workload("StatefulSet", "db"))
    member.create(
        node("a"), pod("db-1", owner=db, node="a"), *(pod(f"db-{n}", owner=db, stuck_for=600) for n in (0, 2))
    )
    world.plane.create(service("east", start_estimator(member, "east").port, "127.0.0.1"))
    client = await world.client(["east"])
    assert await client.unschedulable(["east"], Resource("apps/v1", "StatefulSet", "default", "db"), 300) == {"east": 1}
