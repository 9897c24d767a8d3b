"""Starts the real console, and asks it as a plain client would."""

import contextlib
import http.client
import re
import sys
from urllib.parse import urlsplit

from tests.support.processes import Process, eventually


@contextlib.contextmanager
def console(folder, *flags):
    """Gives its URL, without a slash at the end."""
    process = Process(
        [sys.executable, "-m", "moorage", "console", "--port=0", *map(str, flags)], folder / "console.log"
    )
    try:
        eventually(lambda: "http://" in process.log() or process.poll() is not None, timeout=60)
        assert process.poll() is None, process.log()
        yield re.search(r"(http://\S+)/", process.log())[1]
        assert process.stop() == 0 and "Traceback" not in process.log(), process.log()
    finally:
        process.end()


def fetch(url, method="GET", **headers):
    parts = urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(parts.netloc, timeout=60)) as connection:
        connection.request(
            method,
            url.partition(parts.netloc)[2],
            headers={key.replace("_", "-"): value for key, value in headers.items()},
        )
        reply = connection.getresponse()
        return reply.status, reply.read().decode()
