"""Finding, merging and checking kubeconfigs. Nothing here opens a connection."""

import asyncio
import base64
import contextlib
import json
import os
from pathlib import Path

import pytest
import structlog.testing
import trustme
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moorage.kube import credentials, exec_plugin, kubeconfig
from moorage.kube.credentials import Credentials
from moorage.kube.errors import CredentialsError
from tests.support.kube import exec_credential, exec_entry
from tests.support.processes import soon

SERVER = "https://127.0.0.1:1"
V1 = "client.authentication.k8s.io/v1"


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith("KUBE") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def config(cluster=None, user=None, name="main"):
    return {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {"server": SERVER} | (cluster or {})}],
        "users": [{"name": name, "user": user}],
    }


def saved(document, name="config"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(document if isinstance(document, bytes) else yaml.safe_dump(document).encode())
    Path(name).chmod(0o700)
    return name


def embedded(content):
    return base64.b64encode(content).decode()


async def token_of(loaded):
    return dict((await loaded.current()).headers).get("Authorization")


def test_the_flag_comes_before_the_variable_and_that_before_the_home_folder(monkeypatch):
    saved(config(name="home"), ".kube/config")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    assert kubeconfig.load().context == "home"
    monkeypatch.setenv("KUBECONFIG", saved(config(name="variable"), "variable"))
    assert kubeconfig.load().context == "variable"
    assert kubeconfig.load(saved(config(name="flag"))).context == "flag"


def test_listed_files_merge_with_the_first_winning_and_paths_relative_to_their_own_file(monkeypatch):
    first = config({"server": "https://127.0.0.1:2"})
    del first["users"]
    second = config(user={"tokenFile": "token"}) | {"current-context": "other"}
    saved(b"\xef\xbb\xbfsecret\r\n", "two/token")
    files = ["", "missing", saved(b"", "empty"), saved(first, "one/config"), saved(second, "two/config")]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))
    access = kubeconfig.load()
    assert (access.server, access.authorization) == ("https://127.0.0.1:2", "Bearer secret")


def test_having_no_credentials_at_all_says_where_they_were_sought(monkeypatch):
    with pytest.raises(CredentialsError, match=r"no kubeconfig at .*/\.kube/config, and not running in a pod"):
        kubeconfig.load()
    with pytest.raises(CredentialsError, match="cannot read typo: No such file"):
        kubeconfig.load("typo")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBECONFIG", "typo")
    with pytest.raises(CredentialsError, match=r"no kubeconfig at typo$"):
        kubeconfig.load()


def test_a_pod_on_ipv6_gets_a_usable_address(monkeypatch, tmp_path):
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "6443")
    saved(b"t", "token"), saved(b"ca", "ca.crt")
    assert kubeconfig.load().server == "https://[::1]:6443"


@pytest.mark.parametrize(
    ("cluster", "master", "server"),
    [
        ({"server": f"{SERVER}/k8s/clusters/c-1/"}, "", f"{SERVER}/k8s/clusters/c-1"),
        ({"server": "localhost:8080"}, "", "http://localhost:8080"),
        ({"insecure-skip-tls-verify": True}, "localhost:6443", "https://localhost:6443"),
    ],
)
def test_the_server_may_have_a_path_lack_a_scheme_or_come_from_master(cluster, master, server):
    assert kubeconfig.load(saved(config(cluster)), master).server == server


def test_master_alone_is_anonymous():
    access = kubeconfig.load(master="http://127.0.0.1:1")
    assert (access.server, access.authorization) == ("http://127.0.0.1:1", "")


@pytest.mark.parametrize(
    "save",
    [
        lambda c: json.dumps(c, indent="\t").encode("utf-8-sig"),
        lambda c: json.dumps(c | {"preferences": {"note": "🚢"}}).encode(),
        lambda c: f"{json.dumps(c)[:-1]}, # a trailing comma\n}}\n# mine\n".encode(),
        lambda c: f"--- {json.dumps(c)}".encode(),
        lambda c: f"{yaml.safe_dump(c)}---\n[".encode(),
        lambda c: yaml.safe_dump(c).encode("utf-16"),
        lambda c: f"# mine\n---\n{yaml.safe_dump(c)}---\n".replace("\n", "\r\n").encode("utf-8-sig"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(save):
    document = config(user={"token": "t"})
    assert kubeconfig.load(saved(save(document))) == kubeconfig.load(saved(document))


async def test_certificates_may_carry_comments_and_wrapped_base64():
    ca = trustme.CA()
    leaf = ca.issue_cert("client.invalid")
    user = {
        "client-certificate": saved(b"\xef\xbb\xbf" + leaf.cert_chain_pems[0].bytes().rstrip(), "tls.crt"),
        "client-key-data": base64.encodebytes(leaf.private_key_pem.bytes()).decode(),
    }
    bundle = "# Zürich\n".encode() + ca.cert_pem.bytes().replace(b"\n", b"\r\n")
    loaded = await Credentials.load(saved(config({"certificate-authority-data": embedded(bundle)}, user)))
    assert (await loaded.current()).tls.cert_store_stats()["x509_ca"] == 1


@pytest.mark.parametrize(
    ("document", "complaint"),
    [
        (b"users:\n- name: a\n  user: {token: hunter2\n", r"line \d: not valid YAML"),
        (b"[" * 5000, "levels deep"),
        (b"\xff\x00\x00", "not valid UTF"),
        (b"users:\n- user: {password: *hunter2}\n", "line 2: this alias names no anchor"),
        (b"", "current-context is not set"),
        ({"kind": "Secret"}, "not a kubeconfig"),
        (config() | {"current-context": "mian"}, r'no context "mian" \(defined: main\)'),
        (config() | {"users": []}, 'no user "main"'),
        (config() | {"users": config()["users"] * 2}, 'user "main" is defined twice'),
        (config() | {"clusters": {"main": {}}}, "clusters must be a list"),
        (config({"server": None}), 'cluster "main": server is not set'),
        (config({"server": "https://127.0.0.1:port"}), "server must look like"),
        (config({"insecure-skip-tls-verify": "yes"}), "insecure-skip-tls-verify"),
        (config({"certificate-authority": "gone.crt"}), "certificate-authority: cannot read .*gone.crt"),
        (config({"certificate-authority-data": "DATA+OMITTED"}), "certificate-authority is not a PEM"),
        (config({"certificate-authority-data": "-----BEGIN"}), "certificate-authority-data is not base64"),
        (config({"certificate-authority-data": "YQ==", "insecure-skip-tls-verify": True}), "not both"),
        (config({"proxy-url": "socks5://jo:hunter2@127.0.0.1:1"}), "proxy-url .*SOCKS is not supported"),
        (config(user={"client-certificate-data": "YQ=="}), "needed together"),
        (config(user={"client-certificate-data": "YQ==", "client-key-data": "YQ=="}), "not a matching PEM pair"),
        (config(user={"client-certificate-data": "YQ==", "client-key-data": embedded(b"ENCRYPTED")}), "encrypted"),
        (config(user={"token": "hunter2\nX: y"}), 'user "main": token: the token must be one line'),
        (config(user={"token": "t", "password": "hunter2"}), "not both"),
        (config(user={"auth-provider": {"name": "oidc"}}), "auth-provider is not supported"),
        (config(user={"as-groups": ["a"]}), 'need "as"'),
        (config(user={"as": "a\nb"}), "control character"),
        (config(user={"exec": {"command": "x"}}), "apiVersion"),
        (config(user=exec_entry("", interactiveMode="Always")), "no terminal"),
        (config(user=exec_entry("", command="./gone", installHint="Install it")), "cannot be started.*Install it"),
        (config(user=exec_entry("raise SystemExit('log in first')")), "exited with 1: log in first"),
        (config(user=exec_entry("print('hunter2')")), "did not print an ExecCredential"),
        (config(user=exec_entry(f"print({exec_credential()!r})")), "must give a token"),
        (config(user=exec_entry(f"print({exec_credential()!r})", apiVersion=f"{V1}beta1")), "answered in"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_fault_is_named_with_its_file_and_without_secrets(document, complaint):
    with pytest.raises(CredentialsError, match=f"^config: .*{complaint}") as failure:
        await Credentials.load(saved(document))
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize(
    ("document", "warning", "authorization"),
    [
        (config(user={"tokenfile": "x"}), 'unknown field "tokenfile"', None),
        (config({"server": "http://127.0.0.1:1"}, {"token": "t"}), "does not use TLS", None),
        (config(user={"token": "t"} | exec_entry("")), "exec has no effect", "Bearer t"),
        (config(user={"token": "t", "tokenFile": "gone"}), "using token instead", "Bearer t"),
    ],
)
async def test_a_setting_without_effect_is_logged(document, warning, authorization):
    with structlog.testing.capture_logs() as logs:
        assert await token_of(await Credentials.load(saved(document))) == authorization
    assert [warning in entry["detail"] for entry in logs] == [True]


@pytest.mark.parametrize(
    ("host", "no_proxy", "proxied"),
    [
        ("api.corp.invalid", "", True),
        ("api.corp.invalid", "other.invalid, .CORP.invalid", False),
        ("api.corp.invalid", "api.corp.invalid:6443", False),
        ("api.corp.invalid", "orp.invalid,api.corp.invalid:443", True),
        ("api.corp.invalid", "*", False),
        ("192.0.2.1", "192.0.2.0/24", False),
        ("192.0.2.1", "192.0.2.128/25", True),
        ("localhost", "", False),
        ("[::1]", "", False),
    ],
)
def test_the_proxy_variables_are_read_as_kubectl_reads_them(monkeypatch, host, no_proxy, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    access = kubeconfig.load(saved(config({"server": f"https://{host}:6443"})))
    assert access.proxy == ("http://127.0.0.1:3128" if proxied else "")


async def test_an_exec_plugin_is_found_beside_the_file_and_told_about_the_cluster():
    script = f'#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" > "$TOLD"\necho \'{exec_credential(token="t")}\'\n'
    saved(script.encode(), "kube/login")
    plugin = {"apiVersion": V1, "command": "./login", "args": None, "provideClusterInfo": True}
    plugin["env"] = [{"name": "TOLD", "value": "told"}]
    cluster = {"extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}]}
    assert await token_of(await Credentials.load(saved(config(cluster, {"exec": plugin}), "kube/config"))) == "Bearer t"
    spec = {"interactive": False, "cluster": {"server": SERVER, "config": {"audience": "a"}}}
    told = await asyncio.to_thread(Path("told").read_text)
    assert json.loads(told) == {"apiVersion": V1, "kind": "ExecCredential", "spec": spec}


async def test_a_hung_exec_plugin_is_ended_with_its_children(monkeypatch):
    monkeypatch.setattr(exec_plugin, "TIMEOUT", 0.2)
    plugin = {"apiVersion": V1, "command": "sh", "args": ["-c", "sleep 600 & sleep 600"]}
    with pytest.raises(CredentialsError, match=r"did not finish in 0\.2s"):
        await Credentials.load(saved(config(user={"exec": plugin})))


async def test_an_answer_that_our_clock_calls_expired_does_not_hold_up_each_request():
    answer = exec_credential(token="t", expirationTimestamp="2001-01-01T00:00:00Z")
    loaded = await Credentials.load(saved(config(user=exec_entry(f"print({answer!r}); open('runs', 'a').write('.')"))))
    assert [await token_of(loaded) for _ in range(3)] == ["Bearer t"] * 3
    assert await asyncio.to_thread(Path("runs").read_text) == "."


async def test_switching_the_current_context_does_not_move_a_running_process(monkeypatch):
    monkeypatch.setattr(credentials, "RELOAD_EVERY", 0)
    monkeypatch.setattr(credentials, "RELOAD_AT_MOST_EVERY", 0)
    loaded = await Credentials.load(saved(config(user={"token": "old"})))
    main, other = config(user={"token": "new"}), config(user={"token": "other"}, name="other")
    saved(other | {kind: main[kind] + other[kind] for kind in ("contexts", "clusters", "users")})

    async def changed():
        return await token_of(loaded) != "Bearer old"

    await soon(changed)
    assert await token_of(loaded) == "Bearer new"
    await loaded.close()


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8) | st.sampled_from(["https://[", "http://a:99999"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "command", "a"]), inner),
    max_leaves=4,
)


def odd(*names):
    return st.dictionaries(st.sampled_from(names), anything, max_size=1)


@settings(suppress_health_check=list(HealthCheck), max_examples=200)
@given(
    odd("current-context", "contexts", "clusters", "users", "kind"),
    odd("server", "proxy-url", "certificate-authority", "certificate-authority-data", "extensions"),
    odd("token", "tokenFile", "exec", "as", "as-user-extra", "username", "client-key"),
)
def test_any_value_in_any_field_loads_or_is_refused_clearly(top, cluster, user):
    with contextlib.suppress(CredentialsError):
        assert kubeconfig.load(saved(config(cluster, user) | top)).server.startswith("http")
