"""Child processes with captured logs, and waiting for something to become true."""

import asyncio
import contextlib
import inspect
import os
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

_ports_handed_out = set()


def free_port():
    """A loopback port that is free now and that no earlier call returned."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _ports_handed_out:
            _ports_handed_out.add(port)
            return port


def eventually(probe, timeout=20, interval=0.05):
    """Call `probe` until it answers something true, and return that.

    An AssertionError or OSError (so also an ApiFailure) means "not yet"; the last one is shown when time runs out.
    """
    deadline = time.monotonic() + timeout
    while True:
        try:
            if outcome := probe():
                return outcome
        except (AssertionError, OSError) as error:
            outcome = error
        if time.monotonic() > deadline:
            raise AssertionError(f"still not true after {timeout}s; last outcome: {outcome!r}")
        time.sleep(interval)


async def soon(probe, timeout=20, interval=0.02):
    """`eventually` for async tests: the event loop keeps running, and `probe` may be async."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            outcome = probe()
            if inspect.isawaitable(outcome):
                outcome = await outcome
            if outcome:
                return outcome
        except (AssertionError, OSError) as error:
            outcome = error
        if time.monotonic() > deadline:
            raise AssertionError(f"still not true after {timeout}s; last outcome: {outcome!r}")
        await asyncio.sleep(interval)


class Process(subprocess.Popen):
    """A child in its own process group, with both output streams in one file."""

    def __init__(self, argv, log_path, env=None):
        self.log_path = Path(log_path)
        with self.log_path.open("ab") as log:
            super().__init__(
                [str(word) for word in argv],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | (env or {}),
                process_group=0,
            )

    def log(self):
        return self.log_path.read_text(errors="replace")

    def freeze(self):
        self.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.send_signal(signal.SIGCONT)

    def stop(self, timeout=30):
        """Send SIGTERM and return the exit code."""
        self.terminate()
        return self.wait(timeout)

    def end(self):
        """Kill it and whatever it started."""
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self.wait()


class Moorage(Process):
    """A running Moorage command, with its metrics and health endpoints."""

    def __init__(self, argv, log_path, env, metrics_port, health_port):
        super().__init__(argv, log_path, env)
        self.metrics_port, self.health_port = metrics_port, health_port

    def probe(self, path="/healthz", timeout=10):
        """The HTTP status of a health endpoint."""
        return _fetch(self.health_port, path, timeout)[0]

    def metrics(self):
        return _fetch(self.metrics_port, "/metrics")[1]

    def metric(self, name, /, **labels):
        """The sum of a metric's samples that carry these labels."""
        return sum(value for found, value in samples(self.metrics(), name) if labels.items() <= found.items())


def samples(exposition, name):
    """The labels and value of each sample called `name` in Prometheus' text format."""
    from prometheus_client.parser import text_string_to_metric_families

    lines = [line for line in exposition.splitlines() if line.startswith((f"{name}{{", f"{name} "))]
    families = text_string_to_metric_families("\n".join(lines))
    return [(sample.labels, sample.value) for family in families for sample in family.samples]


def _fetch(port, path, timeout=10):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://127.0.0.1:{port}{path}", timeout=timeout) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as refusal:
        with refusal:
            return refusal.code, refusal.read().decode()
