import http.server
import json
import threading

import pytest
from moorage_example_plugins.live_prices import LivePrices

from moorage import testing

CLUSTERS = [testing.cluster("a"), testing.cluster("b")]


@pytest.fixture
def market():
    class Prices(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if server.prices else 503)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(server.prices).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Prices) as server:
        server.prices, server.args = {"a": 1, "b": 2}, {"LivePrices": {"url": f"http://127.0.0.1:{server.server_port}"}}
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_it_follows_the_prices_and_wakes_bindings_only_when_they_change(moorage_scheduler, market):
    scheduler = moorage_scheduler(CLUSTERS, plugins=[LivePrices], args=market.args)
    assert scheduler.decide(testing.binding(max_clusters=1)).targets == {"a": 1}
    scheduler.poll()
    market.prices = {"a": 3, "b": 2}
    scheduler.poll()
    assert scheduler.decide(testing.binding(max_clusters=1)).targets == {"b": 1}
    assert scheduler.wakes == [None, None]


def test_without_prices_nothing_is_placed_until_they_come(moorage_scheduler, market):
    market.prices = None
    scheduler = moorage_scheduler(CLUSTERS, plugins=[LivePrices], args=market.args)
    assert scheduler.decide(testing.binding()).message == "LivePrices: no prices have been read yet"
    market.prices = {"a": 1}
    scheduler.poll()
    assert scheduler.decide(testing.binding()).reason == "Success"
