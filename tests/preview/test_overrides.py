"""Override policies change what a cluster runs, but not where Karmada puts it."""

import pytest

from tests.preview.objects import (
    EVEN,
    binding,
    cluster,
    container,
    customization,
    deployment,
    override,
    policy,
    selecting,
    stored,
    thing,
)

CPU = "/spec/template/spec/containers/0/resources/requests/cpu"
FLEET = (
    cluster("a", cpu=100, used=50),
    cluster("b", cpu=100, used=50),
    policy("web", placement={"replicaScheduling": EVEN}),
)
RUNNING = binding("web", scheduling=EVEN, on={"a": 2, "b": 2})


@pytest.mark.parametrize(
    ("overrides", "more_cores"),
    [
        ([override("o", ("replace", CPU, "3"), on="a")], {"a": 6, "b": 2}),
        ([override("o", ("replace", "/spec/replicas", 4), on="b")], {"a": 2, "b": 4}),
        ([override("o", ("add", "/spec/template/spec/containers/-", container(cpu=2)))], {"a": 6, "b": 6}),
        ([override("o", ("remove", "/spec/template/spec/containers/0/resources", None))], {"a": 0, "b": 0}),
        ([override("o", ("replace", CPU, "3"), selector={"name": "other"})], {"a": 2, "b": 2}),
        ([override("o", ("replace", CPU, "3"), namespace="other")], {"a": 2, "b": 2}),
        ([override("o", ("replace", "/spec/strategy/type", "Recreate"))], {"a": 2, "b": 2}),
        (
            [override("a", ("replace", CPU, "3")), override("z", ("replace", CPU, "5"), namespace=None)],
            {"a": 6, "b": 6},
        ),
        (
            [override("a", ("replace", CPU, "3"), selector={"name": "web"}), override("z", ("replace", CPU, "5"))],
            {"a": 6, "b": 6},
        ),
        ([override("z", ("replace", CPU, "3")), override("a", ("replace", CPU, "5"))], {"a": 6, "b": 6}),
    ],
)
def test_overrides_count_in_the_load_and_not_in_the_decision(summary, overrides, more_cores):
    result = summary(*FLEET, deployment("web"), *overrides)
    assert (result.more_cores, result.bindings["web"]["after"], result.unknowns) == (more_cores, {"a": 2, "b": 2}, [])


def test_a_stored_override_is_part_of_what_already_runs(summary):
    objects = (*FLEET, RUNNING, stored(override("o", ("replace", CPU, "3"), on="a")))
    assert summary(*objects, deployment("web")).more_cores == {"a": 0, "b": 0}
    assert summary(*objects, deployment("web", replicas=6)).more_cores == {"a": 3, "b": 1}
    assert summary(*objects, deployment("web", containers=[container(cpu=2)])).more_cores == {"a": 0, "b": 2}
    assert summary(*objects, deployment("web"), override("o", ("replace", CPU, "2"), on="a")).more_cores == {
        "a": -2,
        "b": 0,
    }
    assert summary(*objects, deployment("web"), "--drain=b").more_cores["a"] == 6


def test_without_its_workload_an_override_of_replicas_is_exact_and_any_other_is_unknown(summary):
    scaled = summary(*FLEET, RUNNING, override("o", ("replace", "/spec/replicas", 9), on="a"))
    assert (scaled.more_cores, scaled.clusters["a"]["replicasAfter"], scaled.unknowns) == ({"a": 7, "b": 0}, 9, [])
    by_labels = override("o", ("replace", "/spec/replicas", 9), selector={"labelSelector": {"matchLabels": {"x": "y"}}})
    for each, more in ((override("o", ("replace", CPU, "3")), 4), (by_labels, 0)):
        result = summary(*FLEET, RUNNING, each)
        assert result.more_cores == {"a": more, "b": more}
        assert result.unknowns == [
            "may change the pods of Deployment shop/web; add that workload to the input to count it"
        ]
        assert summary(*FLEET, RUNNING, stored(each)).unknowns == []


@pytest.mark.parametrize(
    "patch", [("replace", "/spec/template/spec/containers/3/resources", {}), ("replace", CPU, "much")]
)
def test_an_override_that_cannot_be_applied_is_unknown(summary, patch):
    (unknown,) = summary(*FLEET, deployment("web"), override("o", patch)).unknowns
    assert unknown.startswith("cannot be applied to Deployment shop/web")


def test_an_override_of_a_custom_kind_is_read_through_its_scripts(summary):
    job = thing("example.com/v1", "Fleetjob", size=4, cores=1)
    scripts = customization(
        job,
        replicaResource="function GetReplicas(o) return o.spec.size, {resourceRequest = {cpu = o.spec.cores}} end",
        replicaRevision="function ReviseReplica(o, n) o.spec.size = n return o end",
    )
    kind = {"apiVersion": "example.com/v1", "kind": "Fleetjob"}
    larger = override("o", ("replace", "/spec/size", 4), ("replace", "/spec/cores", 2), on="a", selector=kind)
    fleet = (cluster(name, serves=[job]) for name in "ab")
    assert summary(*fleet, job, selecting(job, placement={"replicaScheduling": EVEN}), scripts, larger).more_cores == {
        "a": 8,
        "b": 2,
    }


def test_a_misspelt_override_is_a_fault(load):
    (fault,) = load(override("o", ("replce", CPU, "1"))).faults
    assert "spec.overrideRules[0].overriders.plaintext[0].operator: must be add or remove or replace" in fault
