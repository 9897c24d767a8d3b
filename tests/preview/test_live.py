"""Reading a control plane whose aggregated API server is restarting, which a plain API server cannot show."""

import http.server
import json
import threading
from pathlib import Path

import pytest

from moorage.preview.input import live
from tests.preview.objects import binding, cluster

ITEMS = {
    "clusters": [{key: value for key, value in cluster("a").items() if key not in ("apiVersion", "kind")}],
    "resourcebindings": [binding("web")],
}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        plural = self.path.partition("?")[0].rpartition("/")[2]
        status = next(self.server.refusals.get(plural, iter(())), 200)
        body = json.dumps({"items": ITEMS.get(plural)}).encode() if status == 200 else b"not now"
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_): ...


@pytest.fixture
def plan(moorage, monkeypatch):
    """Plan against a server that first answers each list with these statuses."""
    monkeypatch.setattr(live, "_PAUSES", (0,) * len(live._PAUSES))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
        }
        Path("kubeconfig").write_text(json.dumps(config))

        def plan(**refusals):
            server.refusals = {plural: iter(statuses) for plural, statuses in refusals.items()}
            return moorage("plan", "--kubeconfig", "kubeconfig", "--karmada-version=1.18")

        yield plan
        server.shutdown()


def test_passing_refusals_are_waited_out(plan):
    result = plan(clusters=[503, 403, 403, 503], resourcebindings=[503])
    assert (result.status, result.err) == (0, "")
    assert "a (4)" in result.out


@pytest.mark.parametrize("status", [403, 503])
def test_a_lasting_refusal_is_reported(plan, status):
    result = plan(clusters=[status] * 99)
    assert result.status == 2
    assert f"cannot list clusters: HTTP {status} not now" in result.err


def test_a_missing_right_to_bindings_is_not_waited_for(plan):
    assert "cannot list resourcebindings: HTTP 403" in plan(resourcebindings=[403]).err
