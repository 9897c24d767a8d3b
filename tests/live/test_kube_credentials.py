"""Each kind of credential, and its rotation, as a real API server judges it."""

import asyncio
import contextlib
import json
from datetime import UTC, datetime, timedelta

import pytest
import trustme

from moorage.kube import credentials, kubeconfig
from moorage.kube.errors import ApiError, CredentialsError, TransportError
from tests.support.kube import CONFIG_MAPS, client_for, exec_credential, exec_entry
from tests.support.plane import soon

ROBOT = "system:serviceaccount:default:robot"
PRINT_FILE = "import sys; print(open(sys.argv[1]).read())"


@pytest.fixture(autouse=True)
def prompt_reloads(monkeypatch):
    monkeypatch.setattr(credentials, "RELOAD_AT_MOST_EVERY", 0.01)


async def identity(client):
    reply = await client.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", b"{}")
    return json.loads(reply)["status"]["userInfo"]


async def username(client):
    return (await identity(client))["username"]


async def becomes(client, expected):
    async def arrived():
        return await username(client) == expected

    await soon(arrived)


def with_cluster(file, **fields):
    config = json.loads(file.read_text())
    config["clusters"][0]["cluster"] |= fields
    file.write_text(json.dumps(config))
    return file


def pem_pair(leaf):
    return leaf.cert_chain_pems[0].bytes().decode(), leaf.private_key_pem.bytes().decode()


async def test_impersonation_reaches_the_server(plane):
    user = {"as": "jo", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"example.com/scope": ["x", "y"]}}
    async with client_for(plane.kubeconfig(credentials={"token": plane.token} | user)) as client:
        assert await identity(client) == {
            "username": "jo",
            "uid": "7",
            "groups": ["a", "b", "system:authenticated"],
            "extra": {"example.com/scope": ["x", "y"]},
        }


async def test_a_401_loads_the_token_file_again_and_repeats_the_request(plane, tmp_path):
    token = tmp_path / "token"
    token.write_text("expired\n")
    async with client_for(plane.kubeconfig(credentials={"tokenFile": str(token)})) as client:
        with pytest.raises(ApiError, match="Unauthorized"):
            await username(client)
        token.unlink()
        with pytest.raises(CredentialsError, match=f"tokenFile: cannot read {token}"):
            await username(client)
        token.write_text(plane.token + "\n")
        assert await username(client) == "admin"


async def test_a_401_on_a_watch_loads_credentials_for_the_next_one(plane, tmp_path):
    token = tmp_path / "token"
    token.write_text("expired")
    async with client_for(plane.kubeconfig(credentials={"tokenFile": str(token)})) as client:
        token.write_text(plane.token)
        with pytest.raises(ApiError, match="Unauthorized"):
            await anext(client.stream(CONFIG_MAPS, silence=10))
        assert [chunk async for chunk in client.stream(CONFIG_MAPS, silence=10)]


async def test_an_expired_certificate_is_replaced_on_a_new_connection(plane, tmp_path):
    def install(leaf):
        for name, text in zip(("tls.crt", "tls.key"), pem_pair(leaf), strict=True):
            (tmp_path / name).write_text(text)

    install(plane.client_certificate("old", not_after=datetime.now(UTC) - timedelta(days=1)))
    files = {"client-certificate": str(tmp_path / "tls.crt"), "client-key": str(tmp_path / "tls.key")}
    async with client_for(plane.kubeconfig(credentials=files)) as client:
        with pytest.raises(ApiError, match="Unauthorized"):
            await username(client)
        install(plane.client_certificate("new"))
        assert await username(client) == "new"


async def test_a_mounted_kubeconfig_is_followed_through_a_bad_version_to_a_good_one(plane, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "RELOAD_EVERY", 0.01)
    mounted, broken = tmp_path / "kubeconfig", tmp_path / "broken"
    broken.write_text("users: [")

    def mount(file):  # as the kubelet does, by swapping a link
        (tmp_path / "next").symlink_to(file)
        (tmp_path / "next").rename(mounted)

    mount(plane.kubeconfig(user="old"))
    async with client_for(mounted) as client:
        for unusable in (broken, plane.kubeconfig(user="elsewhere", server=f"https://localhost:{plane.port}")):
            mount(unusable)
            for _ in range(4):
                await asyncio.sleep(0.03)
                assert await username(client) == "old"
        mount(plane.kubeconfig(user="new"))
        await becomes(client, "new")


async def test_a_pod_uses_its_service_account_and_follows_its_rotation(plane, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "RELOAD_EVERY", 0.01)
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(plane.port))
    (tmp_path / "ca.crt").write_bytes(plane.ca_file.read_bytes())
    (tmp_path / "token").write_text(plane.service_account_token("default/robot"))
    async with client_for("") as client:
        assert await username(client) == ROBOT
        (tmp_path / "token").write_text(plane.token)
        await becomes(client, "admin")


async def test_an_exec_plugin_is_asked_again_when_its_answer_expires(plane, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "RENEW_BEFORE_EXPIRY", 0.1)
    answer = tmp_path / "answer"
    certificate, key = pem_pair(plane.client_certificate("first"))
    expiry = (datetime.now(UTC) + timedelta(seconds=1.5)).isoformat()
    answer.write_text(exec_credential(clientCertificateData=certificate, clientKeyData=key, expirationTimestamp=expiry))
    async with client_for(plane.kubeconfig(credentials=exec_entry(PRINT_FILE, answer))) as client:
        answer.write_text(exec_credential(token=plane.token))
        assert await username(client) == "first"
        await asyncio.sleep(1.5)
        assert await username(client) == "admin"


async def test_many_rejected_requests_run_the_exec_plugin_once(plane, tmp_path):
    answer, runs = tmp_path / "answer", tmp_path / "runs"
    answer.write_text(exec_credential(token="revoked"))
    script = f"{PRINT_FILE}; open(sys.argv[2], 'a').write('.')"
    async with client_for(plane.kubeconfig(credentials=exec_entry(script, answer, runs))) as client:
        answer.write_text(exec_credential(token=plane.token))
        assert await asyncio.gather(*(username(client) for _ in range(10))) == ["admin"] * 10
    assert runs.read_text() == ".."


async def test_the_server_is_verified_against_the_ca_and_the_name_given(plane, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.crt")
    no_ca = {"certificate-authority-data": None}
    for fields in ({"tls-server-name": "kubernetes.default.svc"}, no_ca | {"insecure-skip-tls-verify": True}):
        async with client_for(with_cluster(plane.kubeconfig(), **fields)) as client:
            assert await username(client) == "admin"
    for fields in ({"tls-server-name": "other.invalid"}, no_ca | {"certificate-authority": f"{tmp_path}/other.crt"}):
        async with client_for(with_cluster(plane.kubeconfig(), **fields)) as client:
            with pytest.raises(TransportError, match="certificate verify failed"):
                await username(client)


async def test_requests_go_through_the_proxy_url(plane):
    tunnels = []

    async def pipe(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)

    async def tunnel(reader, writer):
        tunnels.append((await reader.readuntil(b"\r\n\r\n")).decode())
        from_server, to_server = await asyncio.open_connection("127.0.0.1", plane.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, to_server), pipe(from_server, writer))

    async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as server:
        url = f"http://jo:secret@127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with client_for(with_cluster(plane.kubeconfig(), **{"proxy-url": url})) as client:
            assert await username(client) == "admin"
    [request] = tunnels
    assert request.startswith(f"CONNECT 127.0.0.1:{plane.port} ")
    assert "Proxy-Authorization: Basic am86c2VjcmV0" in request
    assert plane.token not in request
