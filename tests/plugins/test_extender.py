"""The Extender plugin against real HTTP and TLS servers on loopback."""

import contextlib
import functools
import http.server
import json
import re
import ssl
import sys
import threading
from pathlib import Path

import prometheus_client
import pytest
import structlog
import trustme

from moorage import testing
from moorage.config.setup import Setup
from moorage.framework.metrics import FrameworkMetrics
from tests.support.processes import Process, eventually, free_port

ROOT = Path(__file__).parents[2]
CLUSTERS = [testing.cluster("a", region="eu-north"), testing.cluster("b", region="us-east"), testing.cluster("c")]
PLACED = testing.binding(replicas=2, targets={"a": 2})


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.server.requests.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        answer = self.server.answers[min(len(self.server.requests), len(self.server.answers)) - 1]
        with contextlib.suppress(OSError):
            answer(self) if callable(answer) else self.send(200, json.dumps(answer).encode())

    def send(self, status, body, **headers):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_): ...


def hangs(handler):
    handler.server.ended.wait()


def hangs_up(handler):
    handler.close_connection = True


def never_ends(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
    while not handler.server.ended.is_set():
        handler.wfile.write(b" " * 65536)


@pytest.fixture
def serve():
    """Starts a server that gives these answers in turn, and the last one from then on."""
    with contextlib.ExitStack() as started:

        def start(*answers, context=None):
            server = started.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            server.answers, server.requests, server.ended = answers, [], threading.Event()
            server.url = f"{'https' if context else 'http'}://127.0.0.1:{server.server_port}"
            if context:
                server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            started.callback(server.shutdown)
            started.callback(server.ended.set)
            return server

        yield start


def options(**args):
    return {"flags": ["--plugins=*,Extender"], "args": {"Extender": args}}


def decide(binding, **args):
    return testing.decide(binding, CLUSTERS, **options(**args))


def test_each_point_is_one_call_with_the_clusters_that_are_left(serve):
    server = serve({"refused": {"a": "cluster(s) were\nbusy"}, "later": 1}, {"scores": {"c": 99.6}})
    outcome = decide(testing.binding(max_clusters=1), filterURL=f"{server.url}/f", scoreURL=f"{server.url}/s")
    assert (outcome.targets, outcome.refused) == ({"c": 1}, {"a": "cluster(s) were busy"})
    assert outcome.scores["Extender"] == {"b": 0, "c": 100}
    calls = [(path, body["kind"], [c["metadata"]["name"] for c in body["clusters"]]) for path, body in server.requests]
    assert calls == [("/f", "FilterRequest", ["a", "b", "c"]), ("/s", "ScoreRequest", ["b", "c"])]


def test_labels_are_sent_when_asked_for_and_unknown_ones_fail_even_an_ignorable_extender(serve):
    server = serve({"refused": {}})
    settings = options(filterURL=server.url, send=["workload"], ignorable=True)
    assert (testing.decide(PLACED, CLUSTERS, **settings).reason, server.requests) == ("SchedulerError", [])
    testing.decide(PLACED, [*CLUSTERS, testing.workload(PLACED, labels={"pci": "true"})], **settings)
    [(_, body)] = server.requests
    assert body["workload"] == {"metadata": {"labels": {"pci": "true"}, "annotations": {}}}
    assert "namespaceObject" not in body


@pytest.mark.parametrize("path", ["examples/extender/request.json", "tests/released/stored/extender-request.json"])
def test_the_request_is_the_one_in_the_manual(serve, path):
    documented = json.loads((ROOT / path).read_text())
    server = serve({"refused": None})
    testing.decide(documented["binding"], documented["clusters"], **options(filterURL=server.url))
    assert server.requests == [("/", documented)]


@pytest.mark.parametrize(("keep", "reason"), [(False, "NoClusterFit"), (True, "Unschedulable")])
def test_refusing_every_cluster_is_for_lack_of_room_if_the_reply_keeps_the_targets(serve, keep, reason):
    outcome = decide(PLACED, filterURL=serve({"refused": dict.fromkeys("abc", ""), "keepTargets": keep}).url)
    assert (outcome.reason, outcome.targets) == (reason, {"a": 2})
    assert "3 cluster(s) were refused by Extender" in outcome.message


@pytest.mark.parametrize(
    ("point", "answer", "cause"),
    [
        ("filter", lambda handler: handler.send(503, b"\x1b[2Jwarming up"), "answered 503: [2Jwarming up"),
        ("filter", lambda handler: handler.send(307, b"", Location="/elsewhere"), "answered 307"),
        ("filter", lambda handler: handler.send(200, b"<html>"), "not valid"),
        ("filter", lambda handler: handler.send(200, b'{"refused": {"a": "\xff"}}'), "not valid"),
        ("filter", lambda handler: handler.send(200, b'{"x":' + b"[" * 100_000), "not valid"),
        ("filter", lambda handler: handler.wfile.write(b"SSH-2.0\r\n\r\n"), "could not be asked"),
        ("filter", {"rejected": {"a": "no"}}, "missing required field `refused`"),
        ("filter", {"apiVersion": "moorage/v2", "refused": {}}, "moorage/v2"),
        ("filter", {"refused": {"z": "no"}}, "named 'z', which was not in the request"),
        ("filter", hangs, "did not answer within 0.2s"),
        ("filter", hangs_up, "could not be asked: Server disconnected"),
        ("filter", never_ends, "more than maxReplyBytes, 200000"),
        ("score", {"scores": {"a": 101}}, "<= 100"),
        ("score", {"scores": {"a": "9"}}, "not valid"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_fails_the_decision_or_if_ignorable_only_warns(serve, point, answer, cause):
    args = {f"{point}URL": f"{serve(answer).url}/?token=secret", "maxReplyBytes": 200_000}
    args["timeoutSeconds"] = 0.2 if answer is hangs else 30
    failed, ignored = decide(PLACED, **args), decide(testing.binding(replicas=3), **args, ignorable=True)
    assert (failed.reason, failed.targets) == ("SchedulerError", {"a": 2})
    assert failed.message.startswith("plugin Extender failed")
    assert cause in failed.message
    assert "secret" not in failed.message
    assert ignored.targets == {"a": 1, "b": 1, "c": 1}
    assert [(reason, cause in message) for reason, message in ignored.warnings] == [("ExtenderIgnored", True)]


def test_an_extender_that_is_down_fails_the_decision():
    assert "could not be asked" in decide(PLACED, filterURL=f"http://127.0.0.1:{free_port()}").message


def test_an_outage_of_an_ignorable_extender_is_logged_once(serve, moorage_scheduler):
    server = serve({}, {}, {"refused": {}}, {})
    scheduler = moorage_scheduler(CLUSTERS, **options(filterURL=server.url, ignorable=True))
    with structlog.testing.capture_logs() as logged:
        assert [len(scheduler.decide(PLACED).warnings) for _ in range(4)] == [1, 1, 0, 1]
    assert len(logged) == 2


@pytest.mark.parametrize("ignorable", [False, True])
@pytest.mark.parametrize("point", ["filter", "score"])
def test_each_failure_is_counted_once(serve, monkeypatch, point, ignorable):
    registry = prometheus_client.CollectorRegistry()
    measured = functools.partialmethod(Setup.decider, timings=FrameworkMetrics(registry))
    monkeypatch.setattr(Setup, "decider", measured)
    decide(PLACED, **{f"{point}URL": serve({}).url}, ignorable=ignorable)
    labels = {"plugin": "Extender", "extension_point": point.title()}
    assert registry.get_sample_value("moorage_plugin_errors_total", labels) == 1


def test_a_connection_that_the_server_closes_is_tried_once_more(serve):
    assert decide(PLACED, filterURL=serve(hangs_up, {"refused": {}}).url).reason == "Success"


def test_a_proxy_in_the_environment_is_not_used(serve, monkeypatch):
    proxy = serve({"refused": {}})
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    assert decide(PLACED, filterURL=serve({"refused": {}}).url).reason == "Success"
    assert proxy.requests == []


@pytest.mark.parametrize(
    ("args", "fault"),
    [
        ({}, "args: needs filterURL, scoreURL or both"),
        ({"filterUrl": "http://127.0.0.1"}, "args.filterUrl: unknown field; did you mean filterURL?"),
        ({"filterURL": "127.0.0.1:80"}, "args.filterURL: must be a URL"),
        ({"scoreURL": "http://127.0.0.1:99999"}, "args.scoreURL: must be a URL"),
        ({"scoreURL": "http://me:pw@127.0.0.1"}, "args.scoreURL: cannot hold a user or password"),
        ({"scoreURL": "http://127.0.0.1", "tls": {}}, "args.scoreURL: must start with https://"),
        ({"scoreURL": "http://127.0.0.1", "timeoutSeconds": 0}, "args.timeoutSeconds: must be a number > 0"),
        ({"scoreURL": "https://127.0.0.1", "tls": {"certFile": "c"}}, "args.tls: certFile and keyFile must be given"),
        ({"scoreURL": "https://127.0.0.1", "tls": {"caFile": "gone"}}, "tls.caFile: gone is unusable: No such file"),
    ],
)
def test_arguments_that_cannot_work_stop_the_start(args, fault):
    with pytest.raises(testing.ConfigurationError) as raised:
        testing.Scheduler(**options(**args))
    assert fault in str(raised.value)


@pytest.fixture
def authority(tmp_path):
    ca = trustme.CA()
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    ca.issue_cert("scheduler").private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")
    ca.issue_cert("extender.test").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    client = str(tmp_path / "client.pem")
    ca.files = {
        "caFile": str(tmp_path / "ca.pem"),
        "certFile": client,
        "keyFile": client,
        "serverName": "extender.test",
    }
    return ca


def test_a_renewed_client_certificate_is_used_without_a_restart(serve, authority, tmp_path, moorage_scheduler):
    context, renewed = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), trustme.CA()
    context.load_cert_chain(tmp_path / "server.pem")
    renewed.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    url = serve({"refused": {}}, context=context).url
    scheduler = moorage_scheduler(CLUSTERS, **options(filterURL=url, tls=authority.files))
    assert scheduler.decide(PLACED).reason == "SchedulerError"
    renewed.issue_cert("scheduler").private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")
    assert scheduler.decide(PLACED).reason == "Success"
    (tmp_path / "client.pem").write_text("half written")
    assert scheduler.decide(PLACED).reason == "Success"


def test_the_example_extender_is_reached_with_mutual_tls_and_in_no_other_way(authority, tmp_path):
    flags = ["--port=0", f"--cert={tmp_path / 'server.pem'}", f"--client-ca={tmp_path / 'ca.pem'}"]
    process = Process([sys.executable, ROOT / "examples/extender/extender.py", *flags], tmp_path / "log")
    try:
        url = f"https://127.0.0.1:{eventually(lambda: re.search(r'port ([0-9]+)', process.log()))[1]}"

        def ask(**changes):
            tls = authority.files | changes
            return decide(testing.binding(max_clusters=1), filterURL=f"{url}/filter", scoreURL=f"{url}/score", tls=tls)

        outcome = ask()
        assert (outcome.targets, outcome.refused) == ({"a": 1}, {"b": "cluster(s) ran on dirty power"})
        assert "could not be asked" in ask(certFile="", keyFile="").message
        assert "certificate verify failed" in ask(caFile="").message
        assert "mismatch" in ask(serverName="other.test").message
    finally:
        process.end()
