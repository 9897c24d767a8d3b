"""Headless Firefox, driven through WebDriver BiDi on loopback. It resolves no names."""

import base64
import contextlib
import itertools
import json
import re

from websockets.sync.client import connect

from tests.support.browser import HEIGHT, WIDTH, Browser
from tests.support.processes import Process, eventually

_PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0}
_KEYS = {"Tab": "\ue004", "Enter": "\ue007", "Escape": "\ue00c"}
_ASKED, _ANSWERED = "network.beforeRequestSent", "network.responseStarted"


class Firefox(Browser):
    def __init__(self, program, profile):
        lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _PREFERENCES.items())
        (profile / "user.js").write_text("".join(lines))
        argv = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
        self._process = Process(argv, profile / "firefox.log", {"HOME": str(profile)})
        address = eventually(lambda: re.search(r"ws://\S+", self._process.log()), timeout=120)[0]
        self._closing = contextlib.ExitStack()
        self._closing.callback(self._process.end)
        self._socket = self._closing.enter_context(
            connect(f"{address}/session", max_size=None, max_queue=None, ping_interval=None, proxy=None)
        )
        self._serial, self._events, self._tab = itertools.count(), [], None
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=[_ASKED, _ANSWERED])

    def navigate(self, url):
        earlier, self._tab = self._tab, self._call("browsingContext.create", type="tab")["context"]
        if earlier:
            self._call("browsingContext.close", context=earlier)
        self.resize(WIDTH)
        self._events.clear()
        self._call("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, expression):
        as_json = f"JSON.stringify(({expression}) ?? null)"
        reply = self._call("script.evaluate", expression=as_json, target={"context": self._tab}, awaitPromise=False)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def press(self, *keys):
        """Each is a character, or Tab, Enter or Escape."""
        strokes = [{"type": way, "value": _KEYS.get(key, key)} for key in keys for way in ("keyDown", "keyUp")]
        self._call("input.performActions", context=self._tab, actions=[{"type": "key", "id": "k", "actions": strokes}])

    def resize(self, width):
        self._call("browsingContext.setViewport", context=self._tab, viewport={"width": width, "height": HEIGHT})

    def screenshot(self):
        return base64.b64decode(self._call("browsingContext.captureScreenshot", context=self._tab)["data"])

    def requests(self):
        return [each["request"]["url"] for each in self._heard(_ASKED)]

    def statuses(self):
        return [each["response"]["status"] for each in self._heard(_ANSWERED)]

    def close(self):
        self._closing.close()

    def _heard(self, method):
        self.text()
        return [each["params"] for each in self._events if each["method"] == method and each["params"]["context"]]

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._serial), "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(120)))["type"] == "event":
            self._events.append(message)
        assert message["type"] == "success", message
        return message["result"]
