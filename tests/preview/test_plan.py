import asyncio
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage import Plugin
from moorage.preview.render import lists
from moorage.schema.documents import read_documents
from tests.preview.objects import AGGREGATED, DUPLICATED, EVEN, binding, cluster, deployment, policy, stored, targets

EXAMPLES = Path(__file__).parents[2] / "examples"
UNPROTECTED = "--feature-gates=SchedulingOvercommitProtection=false"
FLEET = (cluster("a"), cluster("b"))


def items(result):
    return json.loads(result.out)["items"]


def test_the_examples_are_all_placed_without_a_notice_or_an_overload(moorage):
    files = ("-f", EXAMPLES / "fleet", "-f", EXAMPLES / "workloads")
    result = moorage("plan", *files, "--fail-on=unschedulable,overload")
    assert (result.status, result.err) == (0, "")
    assert "Notices" not in result.out
    assert result.out.endswith("Plan: 9 to place, 0 to move, 0 unchanged, 0 cannot be placed.\n")


def test_json_has_each_binding_as_the_scheduler_would_leave_it(moorage):
    pending = binding("web")
    pending["spec"]["fromTheFuture"] = {"kept": True}
    pending["status"] = {"conditions": [{"type": "FullyApplied", "status": "False"}]}
    (written,) = items(moorage("plan", "-o", "json", *FLEET, pending))
    assert targets(written) == {"a": 2, "b": 2}
    assert written["spec"]["fromTheFuture"] == {"kept": True}
    annotation = written["metadata"]["annotations"]["policy.karmada.io/applied-placement"]
    assert json.loads(annotation) == pending["spec"]["placement"]
    assert written["metadata"]["generation"] == written["status"]["schedulerObservedGeneration"] == 2
    conditions = [(each["type"], each["status"]) for each in written["status"]["conditions"]]
    assert conditions == [("FullyApplied", "False"), ("Scheduled", "True")]


@pytest.mark.parametrize("output", ["json", "yaml"])
def test_planning_a_plans_own_output_changes_nothing(moorage, output):
    objects = (binding("web"), binding("copy", scheduling=DUPLICATED), binding("huge", 99))
    first = moorage("plan", "-o", output, UNPROTECTED, *FLEET, *objects)
    Path("planned").write_text(first.out)
    assert moorage("plan", "-o", output, "-f", "planned", UNPROTECTED, *FLEET).out == first.out


@given(st.lists(st.text("yYnNoO01789xe.+-_:~ \n", max_size=5) | st.text(max_size=20), max_size=8))
def test_text_written_as_yaml_is_read_back_as_the_same_text(texts):
    objects = [{"text": text} for text in texts]
    (document,), faults = read_documents(b"".join(lists.as_yaml(objects)))
    assert (document.value["items"], faults) == (objects, [])


@pytest.mark.parametrize(
    ("objects", "flags", "status"),
    [
        ([binding("web")], [], 0),
        ([binding("web", 99)], [], 1),
        ([binding("web", "many")], [], 2),
        ([binding("web", 99)], ["--fail-on=none"], 0),
        ([binding("web", 99), binding("new")], ["--fail-on=moves"], 0),
        ([binding("web", 5, on={"a": 4})], ["--fail-on=moves"], 1),
        ([binding("web", on={"a": 4})], ["--fail-on=moves,unschedulable"], 0),
        ([binding("web", 99, EVEN)], [], 0),
        ([binding("web", 99, EVEN)], ["--fail-on=overload"], 1),
        ([binding("web")], ["--fail-on=move"], 2),
        ([binding("web")], ["--enable-scheduler-estimator"], 2),
    ],
)
def test_the_exit_status_gates_a_pull_request(moorage, objects, flags, status):
    assert moorage("plan", *flags, *FLEET, *objects).status == status


def test_without_input_the_flags_to_give_are_named(moorage):
    result = moorage("plan")
    assert (result.status, result.out) == (2, "")
    assert "-f PATH" in result.err


def test_bindings_that_the_scheduler_leaves_alone_come_out_untouched(moorage):
    foreign, suspended, unclaimed = (binding(name) for name in ("foreign", "suspended", "unclaimed"))
    foreign["spec"]["schedulerName"] = "other"
    suspended["spec"]["suspension"] = {"scheduling": True}
    del unclaimed["metadata"]["labels"]
    assert items(moorage("plan", "-o", "json", *FLEET, foreign, suspended, unclaimed)) == [
        foreign,
        suspended,
        unclaimed,
    ]
    result = moorage("plan", *FLEET, foreign, suspended, unclaimed)
    assert result.status == 0
    assert "shop/foreign-deployment: it names the scheduler other" in result.out


def test_earlier_decisions_take_room_unless_overcommit_protection_is_off(moorage, placed):
    objects, karmada = (cluster("a"), binding("one", 8), binding("two", 8)), "--preset=karmada"
    assert placed(*objects, UNPROTECTED) == placed(*objects, karmada) == {"one": {"a": 8}, "two": {"a": 8}}
    assert "Overloaded: a (cpu)" in moorage("plan", *objects, karmada).out
    protected = placed(*objects, karmada, "--feature-gates=SchedulingOvercommitProtection=true")
    assert placed(*objects) == protected == {"one": {"a": 8}, "two": {}}


def test_higher_priority_is_decided_first(placed):
    urgent = binding("two", 8)
    urgent["spec"]["schedulePriority"] = {"priority": 5}
    gates = "--feature-gates=SchedulingOvercommitProtection=true,PriorityBasedScheduling=true"
    assert placed(cluster("a"), binding("one", 8), urgent, gates) == {"one": {}, "two": {"a": 8}}


@pytest.mark.parametrize(
    ("workload", "is_tie"),
    [(deployment("web", 3), True), (deployment("web", 4), False), (stored(deployment("web", 3)), False)],
)
def test_a_tie_that_depends_on_a_future_uid_is_mentioned(moorage, workload, is_tie):
    result = moorage("plan", "-o", "json", *FLEET, workload, policy("p", placement={"replicaScheduling": EVEN}))
    assert ("it may instead start on a (1), b (2)" in result.err) is is_tie


def test_a_policy_edit_shows_what_it_moves(moorage):
    only_b = policy("web", placement={"replicaScheduling": AGGREGATED, "clusterAffinity": {"clusterNames": ["b"]}})
    fleet = (cluster("a", used=4, region="eu"), cluster("b", used=1, region="us"))
    assert moorage("plan", *fleet, binding("web", 5, on={"a": 4, "b": 1}), only_b).out == (
        "To move\n"
        "  ~ shop/web-deployment  moves 4 replicas from a to b\n"
        "      - a  4 -> 0\n"
        "      + b  1 -> 5\n"
        "\n"
        "Cluster load (requested share of allocatable, before -> after)\n"
        "  CLUSTER  REGION  REPLICAS  CPU         MEMORY\n"
        "  a        eu      4 -> 0    40% -> 0%   0%\n"
        "  b        us      1 -> 5    10% -> 50%  0%\n"
        "\n"
        "Plan: 0 to place, 1 to move, 0 unchanged, 0 cannot be placed.\n"
    )


def test_larger_requests_show_in_the_load_although_nothing_moves(moorage):
    larger = deployment("web", containers=[{"resources": {"requests": {"cpu": "2"}}}])
    assert "40% -> 80%" in moorage("plan", cluster("a", used=4), binding("web", on={"a": 4}), larger).out


def test_no_hook_around_the_write_runs(placed):
    called = []

    class Writes(Plugin):
        def reserve(self, cycle, targets):
            called.append("reserve")

        async def pre_bind(self, cycle, targets):
            called.append("pre_bind")

        async def post_bind(self, cycle, targets):
            called.append("post_bind")

        async def close(self):
            called.append("close")

    assert placed(*FLEET, binding("web"), Writes) == {"web": {"a": 2, "b": 2}}
    assert called == ["close"]


def test_async_hooks_are_asked_together_and_once_for_each_binding(placed):
    asked, waiting, most_waiting = [], set(), [0]

    class Slow(Plugin):
        async def filter_fleet(self, cycle):
            asked.append(cycle.binding.name)
            waiting.add(cycle.binding.name)
            most_waiting[0] = max(most_waiting[0], len(waiting))
            await asyncio.sleep(0.001 * (len(asked) % 3))
            waiting.remove(cycle.binding.name)
            return {"a": "is busy"}

    objects = [binding(f"w{n:02}", 1) for n in range(70)]
    result = placed(*FLEET, *objects, Slow, "--feature-gates=SchedulingOvercommitProtection=true")
    assert result == {f"w{n:02}": {"b": 1} if n < 10 else {} for n in range(70)}
    assert len(asked) == len(set(asked)) == 70
    assert most_waiting == [32]


def test_another_configuration_moves_what_runs_only_with_rebalance(placed):
    profile = {"schedulerName": "default-scheduler", "plugins": {"filter": {"disabled": [{"name": "TaintToleration"}]}}}
    config = {"apiVersion": "moorage/v1alpha1", "kind": "SchedulerConfiguration", "profiles": [profile]}
    Path("config.yaml").write_text(json.dumps(config))
    objects = (
        cluster("a", used=4),
        cluster("b", taints=[{"key": "k", "effect": "NoSchedule"}]),
        binding("web", on={"a": 4}),
    )
    assert placed(*objects, "--config=config.yaml") == placed(*objects, "--rebalance") == {"web": {"a": 4}}
    assert placed(*objects, "--config=config.yaml", "--rebalance") == {"web": {"a": 2, "b": 2}}


@pytest.mark.parametrize("command", [["plan"], ["explain", "web"]])
def test_what_a_plugin_prints_stays_out_of_the_report(moorage, command):
    class Chatty(Plugin):
        def filter(self, cycle, cluster):
            print("looking at", cluster.name)

    result = moorage(*command, "-o", "json", Chatty, cluster("a"), binding("web"))
    assert json.loads(result.out)
    assert "looking at a" in result.err
