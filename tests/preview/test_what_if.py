import asyncio
import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage import testing
from moorage.cli.flags.command import Invocation
from moorage.cli.groups.decision_flags import DecisionFlags
from moorage.cli.groups.features import Features
from moorage.preview.input.files import Found
from moorage.preview.input.manifests import Findings, Origin
from moorage.preview.plan import scenario, state
from moorage.preview.plan.planner import Planner
from tests.preview.objects import AGGREGATED, DUPLICATED, DYNAMIC, EVEN, binding, cluster

FLEET = (
    cluster("eu-1", region="eu", zones=["eu-a"], provider="aws", labels={"tier": "gold"}),
    cluster("eu-2", region="eu", provider="gcp"),
    cluster("us-1", region="us", provider="aws"),
)
EVERYWHERE = binding("web", 1, DUPLICATED, on={"eu-1": 1, "eu-2": 1, "us-1": 1})


@pytest.mark.parametrize(
    ("flags", "left"),
    [
        (["--drain", "eu-1"], ["eu-2", "us-1"]),
        (["--drain", "eu-1", "--drain", "us-1"], ["eu-2"]),
        (["--fail", "eu-2"], ["eu-1", "us-1"]),
        (["--fail", "cluster=eu-2"], ["eu-1", "us-1"]),
        (["--fail", "region=eu"], ["us-1"]),
        (["--fail", "zone=eu-a"], ["eu-2", "us-1"]),
        (["--fail", "tier=gold"], ["eu-2", "us-1"]),
        (["--fail", "region=eu,provider=aws"], ["eu-2", "us-1"]),
        (["--fail", "region=eu", "--fail", "region=us"], []),
    ],
)
def test_clusters_are_taken_away_by_name_field_or_label(placed, flags, left):
    assert list(placed(*FLEET, EVERYWHERE, *flags)["web"]) == left


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--drain=eu1", "there is no cluster eu1; did you mean eu-1?"),
        ("--fail=region=asia", "no cluster has region=asia; the input has eu, us"),
        ("--fail=region=us,provider=gcp", "no cluster has all of these"),
        ("--scale=deployment/webb=3", "did you mean shop/web-deployment?"),
        ("--scale=deployment/web", "as in deployment/web=40"),
        ("--scale=deployment/web=-1", "as in deployment/web=40"),
    ],
)
def test_a_what_if_that_names_nothing_is_refused(moorage, flag, message):
    result = moorage("plan", *FLEET, EVERYWHERE, flag)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_no_toleration_keeps_a_workload_on_a_lost_cluster(placed):
    tolerant = binding("web", on={"eu-1": 4}, clusterTolerations=[{"operator": "Exists"}])
    assert placed(*FLEET, tolerant, "--fail=region=eu", "--plugins=ClusterLocality") == {"web": {"us-1": 4}}


@pytest.mark.parametrize("survivor", [cluster("b"), cluster("b", cpu=100, nodes={5: 2})], ids=["summary", "models"])
def test_a_later_move_finds_the_room_that_an_earlier_one_took(moorage, placed, survivor):
    objects = (cluster("a"), survivor, binding("one", 6, on={"a": 6}), binding("two", 6, on={"a": 6}), "--drain=a")
    assert placed(*objects) == {"one": {"b": 6}, "two": {"a": 6}}
    result = moorage("plan", *objects)
    assert result.status == 1
    assert "no longer fits, and stays on a" in result.out
    assert "6 to place, room for 4. Short of cpu." in result.out


@pytest.mark.parametrize("full", [cluster("b", used=10), cluster("b", nodes={0: 2})], ids=["summary", "models"])
def test_room_that_a_later_binding_gives_up_goes_to_one_that_was_waiting(placed, full):
    objects = (cluster("a"), full, binding("first", 6, on={"a": 6}), binding("second", 10, on={"b": 10}), "--drain=a")
    assert placed(*objects, "--scale=second=5")["first"] == {"a": 6}
    assert placed(*objects, "--scale=second=4") == {"first": {"b": 6}, "second": {"b": 4}}


def test_the_overcommit_gate_does_not_count_a_move_twice(placed):
    objects = (cluster("a"), cluster("b"), binding("one", 5, on={"a": 5}), binding("two", 5, on={"a": 5}))
    result = placed(*objects, "--drain=a", "--feature-gates=SchedulingOvercommitProtection=true")
    assert result == {"one": {"b": 5}, "two": {"b": 5}}


def test_a_move_that_ignores_capacity_is_reported_as_an_overload(moorage):
    result = moorage(
        "plan", cluster("a"), cluster("b", used=8), binding("web", 16, EVEN, on={"a": 8, "b": 8}), "--drain=a"
    )
    assert "80% -> 160%" in result.out
    assert "Overloaded: b (cpu)" in result.out


def test_scaling_keeps_what_runs(placed):
    running = binding("web", on={"eu-1": 4})
    assert placed(*FLEET, running, "--scale=deployment/web=10") == {"web": {"eu-1": 6, "eu-2": 2, "us-1": 2}}
    assert placed(*FLEET, running, "--scale=shop/web-deployment=0") == {"web": {}}


def test_an_added_cluster_gets_copies_at_once_and_divided_replicas_on_rebalance(placed):
    objects = (
        cluster("old", used=4),
        cluster("new"),
        binding("web", on={"old": 4}),
        binding("dns", 1, DUPLICATED, on={"old": 1}),
    )
    assert placed(*objects) == {"dns": {"new": 1, "old": 1}, "web": {"old": 4}}
    assert placed(*objects, "--rebalance")["web"] == {"new": 2, "old": 2}


def test_what_has_no_clusters_yet_is_placed_first_so_that_its_moves_show(moorage):
    result = moorage("plan", cluster("a"), cluster("b"), binding("web"), "--drain=a", "--fail-on=moves")
    assert result.status == 1
    assert "moves 2 replicas from a to b" in result.out


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--fail=cluster=eu-1", "this scheduler does not replace them: it names the scheduler other"),
        ("--drain=eu-1", "The drain leaves it: it is not placed by default-scheduler"),
    ],
)
def test_another_schedulers_binding_is_not_taken_to_survive(moorage, flag, words):
    foreign = binding("web", on={"eu-1": 4})
    foreign["spec"]["schedulerName"] = "other"
    result = moorage("plan", *FLEET, foreign, flag)
    assert result.status == 1
    assert words in " ".join(result.out.split())


@pytest.mark.parametrize(("replicas", "lost"), [(4, ["a"]), (9, []), (0, ["a", "b"])])
def test_resizing_an_entry_gives_what_patching_it_gives(replicas, lost):
    body = binding("web", on={"a": 1, "b": 3})
    entry = state.Entry(body, state.decode_binding(body), state.decode_binding(body))
    kept = [each for each in body["spec"]["clusters"] if each["name"] not in lost]
    assert entry.resized(replicas, lost) == entry.patched(
        {"spec": {"replicas": replicas or None, "clusters": kept or None}}
    )


RUNNING = st.tuples(
    st.sampled_from([DYNAMIC, AGGREGATED]),
    st.integers(1, 3),
    st.dictionaries(st.sampled_from("abcd"), st.integers(1, 4), min_size=1),
)


@settings(max_examples=60)
@given(st.lists(RUNNING, max_size=6), st.lists(st.integers(0, 20), min_size=4, max_size=4), st.booleans())
def test_strategies_that_heed_capacity_never_overload_a_cluster_in_a_what_if(running, spare, rebalance):
    bodies = [
        binding(f"w{n}", sum(on.values()), scheduling, on=on, requests={"cpu": str(cpu)})
        for n, (scheduling, cpu, on) in enumerate(running)
    ]
    for name, free in zip("abcd", spare, strict=True):
        used = sum(cpu * on.get(name, 0) for _, cpu, on in running)
        bodies.append(cluster(name, cpu=used + free, used=used))
    findings = Findings()
    features = Features()
    loaded = state.load(
        (Found(body, Origin("test")) for body in bodies),
        namespace="shop",
        gates=features.feature_gates,
        karmada=features.followed_version,
        findings=findings,
    )
    drained = scenario.resolve(loaded, drain=("a",), fail=(), scale=(), rebalance=rebalance, namespace="")
    decider = DecisionFlags().setup(Invocation(), features).decider()
    plan = asyncio.run(Planner(loaded, drained, decider).run(findings, datetime.datetime.now(datetime.UTC)))
    assert plan.overloaded == []
    for outcome in plan.outcomes:
        assert "a" not in outcome.after or (outcome.failure and outcome.after == outcome.before)
        assert outcome.failure or sum(outcome.after.values()) == outcome.binding.replicas


@pytest.mark.parametrize("scheduler", ["default-scheduler", "other"])
def test_a_drain_waits_for_a_running_job_whoever_has_placed_it(moorage, scheduler):
    job = testing.binding("train", kind="Job", targets={"a": 1}, patch={"spec": {"schedulerName": scheduler}})
    result = moorage("plan", cluster("a"), cluster("b"), job, "--drain=a", "--all")
    assert (result.status, "the drain waits for it" in result.out) == (0, True)
