"""The names, attributes, arguments and hooks that a plugin or a test can use, found by running one."""

import contextlib
import inspect
import re

import numpy as np

import moorage
from moorage import app, testing

# Users call these classes. They are handed the others, whose constructors are private.
CONSTRUCTED = ("Bounds", "Estimate", "Limit", "Quantity", "Refusal", "Scheduler")


def offered(reference=None):
    """With the text of docs/plugin-api.md, only the attributes that it makes public."""
    facts = set()

    def describe(owner, obj):
        for name in dir(obj):
            if not name.startswith("_") and (reference is None or name in _documented(reference, owner)):
                with contextlib.suppress(AttributeError):
                    value = getattr(obj, name)
                    facts.add(f"{owner}.{name}")
                    if inspect.ismethod(value):
                        facts.update(_arguments(f"{owner}.{name}", value))

    for module in (moorage, app, testing):
        for name in module.__all__:
            value = getattr(module, name)
            facts.add(f"{module.__name__}.{name}")
            if inspect.isfunction(value) or name in CONSTRUCTED:
                facts.update(_arguments(f"{module.__name__}.{name}", value))
    facts.update(f"hook {name}" for name in _run_a_plugin(describe))
    return facts


def _arguments(name, function):
    for each in inspect.signature(function).parameters.values():
        if each.kind in (each.KEYWORD_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{name}({each.name})"


def _documented(reference, owner):
    """The names in the first column under the owner's heading, or else in the passages that mention it."""
    parent, _, attribute = owner.partition(".")
    section = re.search(rf"(?ms)^#+ `{parent}`\n(.*?)(?=^#|\Z)", reference)
    if attribute:
        passages = re.findall(rf"(?m)^\| [^|]*`{attribute}[`(][^|]*\|(.*)", section[1])
    elif section:
        passages = re.findall(r"(?m)^\| (`.*?) \|", section[1])
    else:
        passages = re.findall(rf"(?m)^\| `{owner}` \|(.*)", reference) or re.findall(rf"`{owner}`(.*)", reference)
    return set(re.findall(r"`(\w+)[`(]", " ".join(passages)))


def _objects(handle, cycle, candidates):
    binding, placement, cluster = cycle.binding, cycle.placement, candidates.clusters[0]
    return {
        "Affinity": placement.cluster_affinity,
        "Binding": binding,
        "Binding.components": binding.components[0],
        "Binding.key": binding.key,
        "Binding.requirements": binding.requirements,
        "Binding.resource": binding.resource,
        "Bounds": moorage.Bounds("reason"),
        "Candidate": next(iter(candidates)),
        "Candidates": candidates,
        "Cluster": cluster,
        "Cluster.summary": cluster.summary,
        "Cluster.taints": cluster.taints[0],
        "Cycle": cycle,
        "Estimate": moorage.Estimate(np.zeros(1, np.int64)),
        "Fleet": cycle.fleet,
        "Fleet.capacity": cycle.fleet.capacity,
        "Handle": handle,
        "Handle.bindings": handle.bindings,
        "LabelSelector": placement.cluster_affinity.label_selector,
        "Limit": moorage.Limit("cpu", "detail"),
        "Placement": placement,
        "Placement.static_weights": placement.static_weights[0],
        "Plugin": moorage.Plugin,
        "Quantity": moorage.Quantity("1"),
        "Refusal": moorage.Refusal(cycle.feasible, "reason"),
        "SpreadConstraint": placement.spread_constraints[0],
        "Strategy": moorage.Strategy,
    }


def _run_a_plugin(describe):
    """Describes each object while it is valid, and returns the hooks that were called."""
    called = set()

    def hook(name, answer):
        def noting(self, *arguments):
            called.add(name)
            return answer

        return noting

    class EachCluster(moorage.Plugin):
        pre_filter, filter, pre_score, estimate, reserve, unreserve, pre_bind, post_bind, close = (
            hook(name, None)
            for name in "pre_filter filter pre_score estimate reserve unreserve pre_bind post_bind close".split()  # noqa: SIM905
        )
        score, normalize, assign = hook("score", 1), hook("normalize", [1]), hook("assign", moorage.SKIP)

        async def bind(self, cycle, targets):
            called.add("bind")
            return moorage.SKIP

    class WholeFleet(moorage.Plugin):
        filter_fleet, score_fleet, estimate_fleet = (
            hook(f"{point}_fleet", None) for point in ("filter", "score", "estimate")
        )

        def __init__(self, handle):
            self.handle = handle

        def select(self, cycle, candidates):
            called.add("select")
            for owner, obj in _objects(self.handle, cycle, candidates).items():
                describe(owner, obj)
            return moorage.SKIP

    on_a = {"clusterNames": ["a"], "labelSelector": {}}
    rules = {"weightPreference": {"staticWeightList": [{"targetCluster": on_a, "weight": 1}]}}
    binding = testing.binding(
        requests={"cpu": 1},
        max_clusters=1,
        placement={"clusterAffinity": on_a, "replicaScheduling": rules},
        patch={"spec": {"components": [{"name": "main", "replicas": 1}]}},
    )
    cluster = testing.cluster("a", taints=["soft:PreferNoSchedule"])
    objects = [cluster, testing.workload(binding), testing.namespace()]
    with testing.Scheduler(objects, plugins=[EachCluster, WholeFleet]) as scheduler:
        scheduler.place(binding, write_fails=True)
        outcome = scheduler.place(binding)
        assert outcome.reason == "Success", outcome.message
        describe("Scheduler", scheduler)
        describe("Outcome", outcome)
    return called
