"""Starts the real console, and asks it as a plain client would."""

import contextlib
import http.client
import json
import re
import sys
from urllib.parse import urlsplit

from tests.support.processes import Process, eventually

_cookies = {}  # by host and port


@contextlib.contextmanager
def started(folder, *flags):
    """Gives the URL that it prints, with the token."""
    log = folder / "console.log"
    log.unlink(missing_ok=True)
    process = Process([sys.executable, "-m", "moorage", "console", "--port=0", *map(str, flags)], log)
    try:
        eventually(lambda: "http://" in process.log() or process.poll() is not None, timeout=60)
        assert process.poll() is None, process.log()
        yield re.search(r"http://\S+", process.log())[0]
        assert process.stop() == 0 and "Traceback" not in process.log(), process.log()
    finally:
        process.end()


@contextlib.contextmanager
def console(folder, browser, *flags):
    """Lets the browser and `fetch` in. Gives its URL, without the token or a slash at the end."""
    with started(folder, *flags) as printed:
        browser.open(printed)
        yield enter(printed)


def over(folder, browser, objects, *flags):
    """The console of a file with these objects."""
    (folder / "fleet.json").write_text(json.dumps(objects))
    return console(folder, browser, "-f", folder / "fleet.json", *flags)


def enter(printed):
    """Keeps the cookie for `fetch`, and returns the URL without the token or a slash at the end."""
    address = urlsplit(printed).netloc
    _cookies[address] = ask(printed)[0].getheader("Set-Cookie").partition(";")[0]
    return f"http://{address}"


def fetch(url, method="GET", **headers):
    reply, text = ask(url, method, Cookie=_cookies[urlsplit(url).netloc], **headers)
    return reply.status, text


def ask(url, method="GET", **headers):
    """With no cookie but one that is given. It follows no redirect."""
    parts = urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(parts.netloc, timeout=60)) as connection:
        connection.request(
            method,
            url.partition(parts.netloc)[2],
            headers={key.replace("_", "-"): value for key, value in headers.items()},
        )
        reply = connection.getresponse()
        return reply, reply.read().decode()
