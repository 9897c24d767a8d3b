"""Headless Chromium, driven through the DevTools protocol over a pair of pipes. It can reach only loopback."""

import base64
import json
import os
import subprocess

from tests.support.browser import HEIGHT, WIDTH, Browser


class Chromium(Browser):
    def __init__(self, program, profile):
        (its_input, self._commands), (replies, its_output) = os.pipe(), os.pipe()
        flags = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--no-proxy-server",
            "--remote-debugging-pipe",
            f"--window-size={WIDTH},{HEIGHT}",
            f"--user-data-dir={profile}",
        ]
        # Chromium reads commands from descriptor 3 and replies on 4.
        launcher = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        self._process = subprocess.Popen([*launcher, program, *flags], stdin=its_input, stdout=its_output)
        os.close(its_input)
        os.close(its_output)
        self._replies, self._unread, self._serial, self._session = replies, b"", 0, {}
        self._target, self.events = None, []

    def navigate(self, url):
        self._session = {}
        earlier, self._target = self._target, self._call("Target.createTarget", url="about:blank")["targetId"]
        if earlier:
            self._call("Target.closeTarget", targetId=earlier)
        self._session = {
            "sessionId": self._call("Target.attachToTarget", targetId=self._target, flatten=True)["sessionId"]
        }
        self._call("Page.enable")
        self._call("Network.enable")
        self.events.clear()
        self._call("Page.navigate", url=url)
        while not any(event["method"] == "Page.loadEventFired" for event in self.events):
            self.events.append(self._next_message())

    def evaluate(self, expression):
        reply = self._call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def resize(self, width):
        self._call("Emulation.setDeviceMetricsOverride", width=width, height=HEIGHT, deviceScaleFactor=1, mobile=False)

    def screenshot(self):
        return base64.b64decode(self._call("Page.captureScreenshot", captureBeyondViewport=True)["data"])

    def press(self, *keys):
        """Each is a character, or Tab, Enter or Escape."""
        for key in keys:
            code = {"Tab": 9, "Enter": 13, "Escape": 27}.get(key, 0)
            text = "\r" if key == "Enter" else "" if code else key
            self._call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text, windowsVirtualKeyCode=code)
            self._call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)

    def requests(self):
        self.text()  # Events are read only during a call.
        return [
            each["params"]["request"]["url"] for each in self.events if each["method"] == "Network.requestWillBeSent"
        ]

    def statuses(self):
        self.text()
        replies = (each for each in self.events if each["method"] == "Network.responseReceived")
        return [each["params"]["response"]["status"] for each in replies]

    def prefer(self, scheme):
        self._call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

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
