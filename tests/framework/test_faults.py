"""A plugin that misbehaves fails the one decision, by name, and moves nothing."""

import asyncio
import sys

import numpy as np
import prometheus_client
import pytest

import moorage
from moorage.framework.metrics import FrameworkMetrics
from moorage.testing import binding, cluster, decide
from tests.support.objects import a_binding, a_cluster, a_decider, terms

CLUSTERS = [cluster("a"), cluster("b"), cluster("tainted", taints=["k"])]


def plugin(**members):
    return type("Odd", (moorage.Plugin,), members)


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
def test_a_hook_that_raises_or_returns_nonsense(hook, body, cause, form):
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
