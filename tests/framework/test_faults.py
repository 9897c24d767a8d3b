"""A plugin that misbehaves fails the one decision, by name, and moves nothing."""

import asyncio
import json
import signal
import subprocess
import sys

import numpy as np
import prometheus_client
import pytest

import moorage
from moorage.framework.metrics import FrameworkMetrics
from moorage.testing import Scheduler, binding, cluster, decide
from tests.support.objects import a_binding, a_cluster, a_decider, terms

CLUSTERS = [cluster("a"), cluster("b"), cluster("tainted", taints=["k"])]


def plugin(**members):
    return type("Odd", (moorage.Plugin,), members)


def raises(error):
    def hook(*_):
        raise error

    return hook


class Unprintable(Exception):
    def __str__(self):
        raise ValueError


def as_async(hook):
    async def wrapped(*arguments):
        await asyncio.sleep(0)
        return hook(*arguments)

    return wrapped


@pytest.mark.parametrize("form", [lambda hook: hook, as_async], ids=["sync", "async"])
@pytest.mark.parametrize(
    ("hook", "body", "cause"),
    [
        ("pre_filter", lambda *_: 1 / 0, "raised ZeroDivisionError"),
        ("pre_filter", lambda *_: "no", "returned 'no'; expected None or SKIP"),
        ("filter", lambda *_: sys.exit(3), "called sys.exit"),
        ("filter", raises(asyncio.CancelledError()), "ancelled"),
        ("pre_score", raises(asyncio.CancelledError()), "ancelled"),
        ("pre_score", raises(KeyboardInterrupt()), "raised KeyboardInterrupt"),
        ("pre_score", raises(GeneratorExit()), "raised GeneratorExit"),
        ("score", raises(BaseExceptionGroup("some", [SystemExit()])), "raised BaseExceptionGroup"),
        ("score", raises(Unprintable()), "an unprintable Unprintable"),
        ("estimate", lambda _, cycle, cluster: cycle.free[0], "cannot read cycle.free"),
        ("filter", lambda *_: False, "returned False; expected None to accept"),
        ("filter_fleet", lambda *_: np.ones(3, bool), "expected Refusals"),
        ("filter_fleet", lambda *_: moorage.Refusal(np.ones(2, bool), "short"), "a boolean array of 3"),
        ("filter_fleet", lambda *_: {"nowhere": "reason"}, "named 'nowhere', which is no cluster"),
        ("filter_fleet", lambda _, cycle: cycle.feasible.fill(False), "read-only"),
        ("score", lambda *_: 101, "gave a 101"),
        ("score", lambda *_: float("nan"), "gave a nan"),
        ("score", lambda *_: "high", "returned 'high'"),
        ("score", lambda *_: 10**30, "expected a number"),
        ("estimate", lambda *_: -5, "cannot be negative"),
        ("estimate", lambda *_: 1.5, "expected a whole number"),
        ("select", lambda *_: None, "returned None"),
        ("select", lambda *_: ["tainted"], "expected candidates, each at most once"),
        ("select", lambda _, cycle, candidates: candidates[[0, 0]], "selected a cluster twice"),
        ("assign", lambda *_: {"a": 1}, "assigned 1 replicas of 4"),
        ("assign", lambda *_: {"tainted": 4}, "which was not selected"),
        ("assign", lambda *_: {"a": 5, "b": -1}, "gave b -1 replicas"),
    ],
)
def test_a_hook_that_raises_or_returns_something_invalid(hook, body, cause, form):
    outcome = decide(binding(replicas=4, targets={"b": 1}), CLUSTERS, plugins=[plugin(**{hook: form(body)})])
    assert (outcome.reason, outcome.targets) == ("SchedulerError", {"b": 1})
    assert outcome.message.startswith(f"plugin Odd failed: {hook} ")
    assert cause in outcome.message


@pytest.mark.parametrize("hook", ["pre_filter", "filter", "estimate_fleet"])
def test_an_async_hook_that_overruns_its_time(hook):
    async def never(*_):
        await asyncio.Event().wait()

    outcome = decide(binding(), CLUSTERS, plugins=[plugin(timeout=0.01, **{hook: never})])
    assert outcome.message == f"plugin Odd failed: {hook} did not answer within 0.01s"


def test_a_fault_never_sends_a_workload_on_to_its_next_term_or_takes_its_targets():
    def score(self, cycle, cluster):
        return 1 // (cluster.name != "a")

    written = binding(targets={"a": 1}, placement=terms(none=["gone"], first=["a"], second=["b"]))
    outcome = decide(written, CLUSTERS, plugins=[plugin(score=score)])
    assert (outcome.reason, outcome.targets) == ("SchedulerError", {"a": 1})


def test_a_deliberate_refusal_names_the_plugin_and_goes_on_to_the_next_term():
    def pre_filter(self, cycle):
        if cycle.term.name == "first":
            raise moorage.Unschedulable("over budget")

    options = {"plugins": [plugin(pre_filter=pre_filter)]}
    assert decide(binding(placement=terms(first=["a"], second=["b"])), CLUSTERS, **options).targets == {"b": 1}
    outcome = decide(binding(placement=terms(first=["a"])), CLUSTERS, **options)
    assert (outcome.reason, outcome.message) == ("Unschedulable", "Odd: over budget")


async def test_a_fault_is_counted_and_spares_other_bindings():
    registry = prometheus_client.CollectorRegistry()
    odd = plugin(filter=lambda _, cycle, cluster: {"web-deployment": None}[cycle.binding.name])
    decider = a_decider(a_cluster("a"), plugins=[odd], timings=FrameworkMetrics(registry))
    assert (await decider.decide(a_binding("other"))).failure.is_fault
    assert (await decider.decide(a_binding("web"))).targets == {"a": 1}
    assert registry.get_sample_value("moorage_plugin_errors_total", {"plugin": "Odd", "extension_point": "Filter"}) == 1


@pytest.mark.parametrize("hook", ["pre_filter", "reserve"])
@pytest.mark.parametrize("error", [SystemExit(1), KeyboardInterrupt()])
def test_an_exit_inside_a_hooks_own_task_is_a_fault_like_any_other(hook, error):
    async def gathers(*_):
        await asyncio.gather(as_async(raises(error))())

    with Scheduler(CLUSTERS, plugins=[plugin(**{hook: gathers})]) as scheduler:
        assert scheduler.place(binding()).message.startswith(f"plugin Odd failed: {hook} ")


def test_ctrl_c_during_a_hook_still_interrupts():
    async def interrupted(*_):
        signal.raise_signal(signal.SIGINT)
        await asyncio.Event().wait()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it as ignored.
    try:
        with pytest.raises(KeyboardInterrupt):
            decide(binding(), CLUSTERS, plugins=[plugin(pre_filter=interrupted)])
    finally:
        signal.signal(signal.SIGINT, previous)


ODD = "half \ud83d a pair"


@pytest.mark.parametrize(
    "members",
    [
        {"filter": lambda *_: ODD},
        {"filter": raises(ValueError(ODD))},
        {"reserve": raises(moorage.Unschedulable(ODD))},
        {"estimate_fleet": lambda *_: moorage.Estimate(np.zeros(3, int), lambda _: moorage.Limit("room", ODD))},
    ],
)
def test_text_that_cannot_be_encoded_still_reaches_the_condition(members):
    with Scheduler(CLUSTERS, plugins=[plugin(**members)]) as scheduler:
        assert "half \\ud83d a pair" in scheduler.place(binding()).binding["status"]["conditions"][0]["message"]


def test_a_description_that_breaks_costs_only_itself():
    odd = plugin(estimate_fleet=lambda *_: moorage.Estimate(np.zeros(3, int), lambda _: 1 / 0))
    outcome = decide(binding(), CLUSTERS, plugins=[odd])
    assert (outcome.reason, "according to Odd" in outcome.message) == ("Unschedulable", True)


@pytest.mark.parametrize(("command", "status"), [("plan", 1), ("scheduler", 0)])
def test_a_hook_that_is_stuck_in_a_thread_does_not_keep_the_process_alive(command, status, tmp_path):
    (tmp_path / "in.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": [*CLUSTERS, binding()]}))
    (tmp_path / "run.py").write_text(STUCK)
    flags = ["plan", "-f", tmp_path / "in.json"] if command == "plan" else ["serve"]
    done = subprocess.run([sys.executable, tmp_path / "run.py", *flags], capture_output=True, text=True, timeout=60)
    assert (done.returncode, "Exiting without waiting for the thread" in done.stderr) == (status, True)


STUCK = """
import asyncio, os, signal, sys, threading
import moorage
from moorage.cli.commands import scheduler

class Stuck(moorage.Plugin):
    timeout = 0.05
    async def pre_filter(self, cycle):
        await asyncio.to_thread(threading.Event().wait)

async def serve(versioned, runtime):
    hook = asyncio.create_task(Stuck().pre_filter(None))
    os.kill(os.getpid(), signal.SIGTERM)
    await runtime.stop.wait()

if sys.argv[1] == "serve":
    scheduler._serve = serve
    sys.argv[1:] = ["scheduler", "--metrics-bind-address=0", "--health-probe-bind-address=0"]
moorage.app.main([Stuck])
"""


def test_bucket_bounds_have_karmadas_last_digits():
    registry = prometheus_client.CollectorRegistry()
    FrameworkMetrics(registry).plugin("Odd", "Filter", "Success")
    name = "karmada_scheduler_plugin_execution_duration_seconds_bucket"
    bounds = [each.labels["le"] for family in registry.collect() for each in family.samples if each.name == name]
    assert bounds[:4] + bounds[-2:] == [
        "1e-05",
        "1.5000000000000002e-05",
        "2.2500000000000005e-05",
        "3.375000000000001e-05",
        "0.02216837820053101",
        "+Inf",
    ]
