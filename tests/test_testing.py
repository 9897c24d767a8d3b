import subprocess
import sys

import pytest

from moorage import SKIP, Plugin, SchedulingError, testing

CLUSTERS = [testing.cluster("a", allocatable={"cpu": 6}), testing.cluster("b", allocatable={"cpu": 3})]


def recorder(name, calls, fails_at=None):
    def hook(method):
        def call(self, cycle, targets):
            calls.append(f"{name}.{method}")
            if method == fails_at:
                raise SchedulingError("not now")
            return SKIP if method == "bind" else None

        return call

    return type(
        name, (Plugin,), {each: hook(each) for each in ("reserve", "unreserve", "pre_bind", "bind", "post_bind")}
    )


@pytest.mark.parametrize(
    ("strategy", "targets"),
    [
        ("Duplicated", {"a": 6, "b": 6}),
        ("StaticWeight", {"a": 3, "b": 3}),
        ("DynamicWeight", {"a": 4, "b": 2}),
        ("Aggregated", {"a": 6}),
    ],
)
def test_the_builders_give_objects_that_the_real_decision_places(strategy, targets):
    assert (
        testing.decide(testing.binding(replicas=6, requests={"cpu": 1}, strategy=strategy), CLUSTERS).targets == targets
    )


def test_a_binding_without_a_namespace_or_replicas_goes_everywhere_that_is_not_tainted():
    binding = testing.binding("admin", namespace="", kind="ClusterRole", replicas=0, strategy="Duplicated")
    outcome = testing.decide(binding, [*CLUSTERS, testing.cluster("c", taints=["spot=yes"])])
    assert (binding["kind"], outcome.targets, list(outcome.refused)) == (
        "ClusterResourceBinding",
        {"a": 0, "b": 0},
        ["c"],
    )


def test_a_patch_sets_and_removes_fields_and_objects_share_nothing():
    first = testing.binding(patch={"spec": {"schedulePriority": {"priority": 5}, "replicas": None}})
    first["spec"]["placement"]["replicaScheduling"].clear()
    assert first["spec"]["schedulePriority"] == {"priority": 5}
    assert "replicas" not in first["spec"]
    assert testing.binding()["spec"]["placement"]["replicaScheduling"]


def test_place_runs_the_hooks_around_the_write_and_decide_runs_none(moorage_scheduler):
    calls = []
    scheduler = moorage_scheduler(CLUSTERS, plugins=[recorder("X", calls)])
    scheduler.decide(testing.binding())
    assert calls == []
    placed = scheduler.place(testing.binding()).binding
    assert calls == ["X.reserve", "X.pre_bind", "X.bind", "X.post_bind"]
    assert scheduler.place(placed).reason == "Success"
    assert len(calls) == 4, "nothing changed, so nothing is written"


@pytest.mark.parametrize(
    ("fails_at", "before"),
    [
        ("reserve", "X.reserve Y.reserve"),
        ("pre_bind", "X.reserve Y.reserve X.pre_bind Y.pre_bind"),
        (None, "X.reserve Y.reserve X.pre_bind Y.pre_bind X.bind Y.bind"),
    ],
)
def test_any_failure_after_reserve_unreserves_in_reverse(moorage_scheduler, fails_at, before):
    calls = []
    scheduler = moorage_scheduler(CLUSTERS, plugins=[recorder("X", calls), recorder("Y", calls, fails_at)])
    outcome = scheduler.place(testing.binding(), write_fails=True)
    assert (outcome.reason, outcome.targets) == ("SchedulerError", {})
    assert calls == [*before.split(), "Y.unreserve", "X.unreserve"]


def test_a_binders_annotations_are_written_and_one_that_stores_nothing_is_at_fault(moorage_scheduler):
    class Stamps(Plugin):
        async def bind(self, cycle, targets):
            if cycle.binding.replicas == 1:
                await cycle.write_targets({"example.com/by": "me"})

    scheduler = moorage_scheduler(CLUSTERS, plugins=[Stamps])
    assert scheduler.place(testing.binding()).binding["metadata"]["annotations"]["example.com/by"] == "me"
    assert scheduler.place(testing.binding(replicas=2)).message.startswith("plugin Stamps failed")


def test_later_decisions_see_what_was_placed_applied_and_deleted(moorage_scheduler):
    flags = ["--feature-gates=WorkloadAffinity=true"]
    apart = {"max_clusters": 1, "patch": {"spec": {"workloadAffinityGroups": {"antiAffinityGroup": "db"}}}}
    scheduler, second = moorage_scheduler(CLUSTERS, flags=flags), testing.binding("two", **apart)
    first = scheduler.place(testing.binding("one", **apart))
    assert (first.targets, scheduler.decide(second).targets) == ({"a": 1}, {"b": 1})
    scheduler.delete(CLUSTERS[1])
    assert scheduler.decide(second).reason == "NoClusterFit"
    scheduler.delete(first.binding)
    assert scheduler.decide(second).targets == {"a": 1}


async def test_it_works_inside_an_async_test_and_closes_its_plugins():
    class Talks(Plugin):
        closed = False

        async def pre_score(self, cycle):
            cycle.note("thinking")
            cycle.warn("Slow", "took a while")

        async def close(self):
            self.closed = True

    with testing.Scheduler(CLUSTERS, plugins=[Talks]) as scheduler:
        outcome = scheduler.decide(testing.binding(), explain=True)
    assert "thinking" in outcome.notes
    assert outcome.warnings == [("Slow", "took a while")]
    assert scheduler.plugin("Talks").closed


def test_a_binding_for_another_scheduler_is_a_mistake_of_the_test():
    with pytest.raises(ValueError, match="asks for the scheduler batch; the profiles are default-scheduler"):
        testing.decide(testing.binding(scheduler_name="batch"), CLUSTERS)


def test_importing_it_loads_neither_pytest_nor_the_scheduler():
    script = "import sys, moorage.testing; sys.exit(bool({'pytest', 'numpy', 'msgspec'} & sys.modules.keys()))"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_deleting_a_binding_gives_its_capacity_back():
    first, second = (testing.binding(name, replicas=8, requests={"cpu": 1}) for name in ("one", "two"))
    flags = ["--feature-gates=SchedulingOvercommitProtection=true"]
    with testing.Scheduler([testing.cluster("a", allocatable={"cpu": 10})], flags=flags) as scheduler:
        scheduler.place(first)
        assert scheduler.place(second).reason == "Unschedulable"
        scheduler.delete(first)
        assert scheduler.place(second).targets == {"a": 8}
