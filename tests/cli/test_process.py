import json
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import aiohttp
import pytest

from moorage.cli.groups import service
from moorage.runtime import endpoints
from tests.support.processes import Moorage, eventually, free_port

SAMPLE = [sys.executable, str(Path(__file__).with_name("sample_program.py"))]
NO_ENDPOINTS = ["--metrics-bind-address=0", "--health-probe-bind-address=0"]


def run(*flags):
    return subprocess.run([*SAMPLE, *NO_ENDPOINTS, *flags], capture_output=True, text=True, timeout=60)


@pytest.fixture
def server(tmp_path):
    port = free_port()
    flags = [f"--metrics-bind-address=127.0.0.1:{port}", f"--health-probe-bind-address=127.0.0.1:{port}"]
    process = Moorage([*SAMPLE, *flags], tmp_path / "log", None, port, port)
    try:
        eventually(lambda: process.probe("/healthz") == 200, timeout=60)
        yield process
    finally:
        process.end()


def test_a_program_becomes_ready_serves_metrics_and_ends_gracefully(server):
    assert server.probe("/readyz") == 503
    server.send_signal(signal.SIGUSR1)
    eventually(lambda: server.probe("/readyz") == 200)
    assert server.metric("karmada_build_info") == 1
    assert server.metric("process_resident_memory_bytes") > 0
    assert server.stop() == 0
    assert "finished" in server.log()


def test_a_stuck_loop_fails_its_probe_and_yields_to_a_second_signal(server):
    server.send_signal(signal.SIGUSR2)
    eventually(lambda: "hanging" in server.log())
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(TimeoutError):
        direct.open(f"http://127.0.0.1:{server.health_port}/healthz", timeout=0.3)
    server.send_signal(signal.SIGINT)
    assert server.stop() in (130, 143)
    assert "finished" not in server.log()


def test_an_address_in_use_exits_1_without_a_traceback():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        done = run(f"--metrics-bind-address={address}")
    assert done.returncode == 1
    assert f"cannot serve /metrics on {address}" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_failure_is_logged_and_go_flags_say_once_that_they_do_nothing():
    done = run("--do=fail", "--logging-format=json", "--enable-pprof", "--enable-pprof=true")
    lines = [json.loads(line) for line in done.stderr.splitlines()]
    assert done.returncode == 1
    assert lines[-1]["error"] == "the Lease is lost"
    assert [line["flag"] for line in lines if "flag" in line] == ["--enable-pprof"]


def test_every_source_of_log_lines_comes_out_as_json():
    done = run("--do=log", "--logging-format=json", "--v=4")
    lines = [json.loads(line, parse_constant=pytest.fail) for line in done.stderr.splitlines()]
    assert [line["level"] for line in lines] == ["debug", "info", "warning", "warning", "critical", "critical"]
    assert (lines[1]["msg"], lines[1]["binding"]) == ("Placed", "a\x1b[2J\nforged line")
    assert lines[2]["msg"] == "From a library"
    assert "ZeroDivisionError" in lines[4]["exception"]
    assert (done.returncode, done.stdout) == (1, "")


def test_users_text_cannot_forge_a_line_or_reach_the_terminal():
    log = run("--do=log").stderr
    assert "forged line" in log
    assert "\x1b" not in log
    assert "\nforged line" not in log
    assert "etail" not in log


@pytest.mark.parametrize("end", ["closed pipe", "interrupt"])
def test_a_one_shot_command_ends_quietly(end):
    with subprocess.Popen([*SAMPLE, "--do=print"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        if end == "interrupt":
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait() == (130 if end == "interrupt" else 141)


async def test_failing_checks_are_named_and_each_address_serves_only_its_own_paths():
    metrics, probes = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    settings = service.Endpoints(metrics_bind_address=metrics, health_probe_bind_address=probes)
    health = endpoints.Health()

    async def get(address, path):
        async with aiohttp.request("GET", f"http://{address}{path}") as reply:
            return reply.status, await reply.text()

    async with endpoints.serve(settings.addresses(), registry=endpoints.new_registry(), health=health):
        assert await get(probes, "/healthz") == (200, "ok")
        assert await get(probes, "/readyz") == (503, "[-]started failed: still starting\n")
        assert (await get(probes, "/metrics"))[0] == (await get(metrics, "/healthz"))[0] == 404
        health.add_readiness("caches", lambda: None)
        assert await get(probes, "/readyz?verbose") == (200, "[+]caches ok\nok")
        health.add_liveness("lease", lambda: 1 / 0)
        for path in ("/healthz", "/readyz"):
            status, text = await get(probes, path)
            assert status == 503
            assert "[-]lease failed" in text
