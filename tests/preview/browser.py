"""Headless Chromium, driven through the DevTools protocol over a pair of pipes. It can resolve no host name."""

import json
import os
import subprocess


class Browser:
    def __init__(self, program, profile):
        (its_input, self._commands), (replies, its_output) = os.pipe(), os.pipe()
        flags = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--no-proxy-server",
            "--remote-debugging-pipe",
            "--window-size=1280,900",
            f"--user-data-dir={profile}",
        ]
        # Chromium reads commands from descriptor 3 and replies on 4.
        launcher = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        self._process = subprocess.Popen([*launcher, program, *flags], stdin=its_input, stdout=its_output)
        os.close(its_input)
        os.close(its_output)
        self._replies, self._unread, self._serial, self._session = replies, b"", 0, {}
        self.events = []

    def open(self, path):
        self._session = {}
        target = self._call("Target.createTarget", url="about:blank")["targetId"]
        self._session = {"sessionId": self._call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]}
        self._call("Page.enable")
        self._call("Network.enable")
        self.events.clear()
        self._call("Page.navigate", url=path.resolve().as_uri())
        while not any(event["method"] == "Page.loadEventFired" for event in self.events):
            self.events.append(self._next_message())

    def evaluate(self, expression):
        reply = self._call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def close(self):
        self._session = {}
        self._send("Browser.close", {})
        try:
            self._process.wait(20)
        finally:
            self._process.kill()
            os.close(self._commands)
            os.close(self._replies)

    def _send(self, method, params):
        self._serial += 1
        message = {"id": self._serial, "method": method, "params": params, **self._session}
        os.write(self._commands, json.dumps(message).encode() + b"\0")

    def _call(self, method, **params):
        self._send(method, params)
        while "id" not in (message := self._next_message()):
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _next_message(self):
        while b"\0" not in self._unread:
            chunk = os.read(self._replies, 1 << 16)
            assert chunk, "Chromium has exited"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)
