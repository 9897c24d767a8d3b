"""postFilter, permit and queueOf, as a plugin's author meets them."""

import asyncio

import pytest

import moorage
from moorage import SKIP, Hold, Plugin, Preempt, Queue, Unschedulable, testing
from moorage.api.resources import Counts
from tests.scheduler.parts import Plane, until
from tests.sharing.objects import GPU, cluster, config, service, workload
from tests.support.objects import a_decider, decoded


class EvictsAll(Plugin):
    def post_filter(self, cycle, trials):
        return Preempt([each for name in trials.clusters for each in trials.running(name)])


def test_a_preemption_can_be_followed_through(moorage_scheduler):
    low, high = service("low", 8, on="a"), workload("high", 3, 5)
    scheduler = moorage_scheduler([cluster("a", used=8), low], config=config())
    assert scheduler.decide(high).victims == {"default/low-deployment": {"a": 3}}
    assert scheduler.stored(low)["spec"]["clusters"] == [{"name": "a", "replicas": 8}], "decide keeps nothing"
    waiting = scheduler.place(high).binding
    assert scheduler.stored(low)["spec"]["clusters"] == [{"name": "a", "replicas": 5}]
    assert scheduler.stored(low)["status"]["conditions"][0]["reason"] == "Preempted"
    assert scheduler.place(waiting).victims == {}
    scheduler.apply(cluster("a", used=5))
    assert scheduler.place(scheduler.stored(low)).targets == {"a": 5}
    assert scheduler.place(waiting).targets == {"a": 3}


@pytest.mark.parametrize(
    ("running", "replicas", "evicts"),
    [
        (workload("low", 8, on="a"), 8, True),
        (workload("low", 8, on="a"), 9, False),
        (workload("low", 8, on="a", scheduler_name="another"), 8, False),
    ],
)
def test_whatever_a_plugin_asks_only_safe_victims_go_and_only_if_it_then_fits(running, replicas, evicts):
    outcome = testing.decide(workload("new", replicas), [cluster("a", used=8), running], plugins=[EvictsAll])
    assert (outcome.reason, bool(outcome.victims)) == ("Unschedulable", evicts)


def test_post_filter_runs_only_after_a_failure_and_the_first_answer_counts():
    asked = []

    def named(name, answer):
        return type(name, (Plugin,), {"post_filter": lambda self, cycle, trials: asked.append(name) or answer})

    plugins = [named("First", SKIP), named("Second", Hold({"a": 9}, "a new node")), named("Third", SKIP)]
    assert testing.decide(workload("new", 8), [cluster("a")], plugins=plugins).targets == {"a": 8}
    outcome = testing.decide(workload("new", 9), [cluster("a")], plugins=plugins)
    assert (asked, outcome.claim) == (["First", "Second"], {"a": 9})
    assert outcome.message.startswith("Waits for a new node. ")


def test_an_async_post_filter_can_make_trials():
    class Asks(EvictsAll):
        async def post_filter(self, cycle, trials):
            await asyncio.sleep(0)
            wish = super().post_filter(cycle, trials)
            return wish if trials.place(wish.victims) else SKIP

    assert testing.decide(
        workload("new", 8), [cluster("a", used=8), workload("low", 8, on="a")], plugins=[Asks]
    ).victims


@pytest.mark.parametrize("answer", [True, Hold({"nowhere": 1}, "x"), Preempt(["low"]), Preempt([])])
def test_an_invalid_answer_is_the_plugins_fault(answer):
    broken = type("Broken", (Plugin,), {"post_filter": lambda self, cycle, trials: answer})
    outcome = testing.decide(workload("new", 9), [cluster("a")], plugins=[broken])
    assert outcome.reason == "SchedulerError"
    assert outcome.message.startswith("plugin Broken failed: post_filter returned")


def test_queues_of_ones_own_get_their_guarantees_from_preemption():
    class ByPrefix(Plugin):
        def queue_of(self, namespace):
            return Queue(namespace.partition("-")[0], guaranteed={GPU: 4})

    objects = [cluster("a", used=8), service("web", 8, team="blue-1", on="a")]
    outcome = testing.decide(workload("new", 4, team="red-1"), objects, plugins=[ByPrefix], config=config())
    assert outcome.victims == {"blue-1/web-deployment": {"a": 4}}


class Gang(Plugin):
    """Lets bindings go on in pairs."""

    timeout = 5

    def __init__(self):
        self.calls, self._pair = [], asyncio.Barrier(2)

    def reserve(self, cycle, targets):
        self.calls.append("reserve")

    def unreserve(self, cycle, targets):
        self.calls.append("unreserve")

    async def permit(self, cycle, targets):
        self.calls.append("permit")
        if cycle.binding.labels.get("deny"):
            raise Unschedulable("it is not wanted")
        await self._pair.wait()

    def pre_bind(self, cycle, targets):
        self.calls.append("pre_bind")


async def test_permit_keeps_its_room_while_it_waits_and_others_go_on():
    plane = Plane(cluster("a"), workload("first", 5), plugins=[Gang], on=["SchedulingOvercommitProtection"])
    gang = plane.decider.profiles["default-scheduler"].plugins["Gang"]
    async with plane.scheduling():
        await until(lambda: gang.calls == ["reserve", "permit"])
        plane.add(workload("too-large", 4))
        await until(lambda: plane.reason("too-large"))
        assert plane.binding("first").targets == {}
        plane.add(workload("second", 3))
        await until(lambda: plane.reason("first") == plane.reason("second") == "Success")


@pytest.mark.parametrize(
    ("labels", "message"),
    [({"deny": "yes"}, "Gang: it is not wanted"), ({}, "Gang: it was not permitted within 0.01s")],
)
def test_a_denial_or_a_timeout_undoes_the_reservation(moorage_scheduler, labels, message):
    scheduler = moorage_scheduler([cluster("a")], plugins=[Gang])
    scheduler.plugin("Gang").timeout = 0.01
    outcome = scheduler.place(workload("new", 1, labels=labels))
    assert (outcome.reason, outcome.message, outcome.targets) == ("Unschedulable", message, {})
    assert scheduler.plugin("Gang").calls == ["reserve", "permit", "unreserve"]


def test_a_hook_runs_whatever_its_parameters_are_called():
    class Gate(Plugin):
        def permit(self, cycle, clusters):
            raise Unschedulable(f"not on {', '.join(clusters)}")

    with testing.Scheduler([cluster("a")], plugins=[Gate]) as scheduler:
        outcome = scheduler.place(workload("new", 1))
    assert (outcome.targets, outcome.message) == ({}, "Gate: not on a")


def test_a_plugin_whose_only_hook_has_the_wrong_parameters_is_refused():
    wrong = type("Wrong", (Plugin,), {"permit": lambda self, cycle: None})
    with pytest.raises(testing.ConfigurationError, match=r"permit must take \(self, cycle, targets\)"):
        testing.Scheduler(plugins=[wrong])


class Estimators:
    def __init__(self, answer):
        self.answer, self.asked = answer, 0

    async def replicas(self, clusters, *_):
        self.asked += 1
        return Counts.fromkeys(clusters, self.answer)


def selecting(**labels):
    return {"spec": {"replicaRequirements": {"nodeClaim": {"nodeSelector": labels}}}}


@pytest.mark.parametrize(
    ("used", "wanted", "lost"),
    [
        (8, workload("new", 2, 5, each=2), 2),
        (8, workload("new", 3, 5, each=1), 2),
        (4, workload("new", 1, 5, each=2), 1),
        (4, workload("new", 1, 5), 0),
        (8, workload("new", 1, 5, each=4), 0),
        (8, workload("new", 1, 5, patch=selecting(gpu="new")), 0),
        (8, workload("new", 1, 5, patch=selecting(gpu="old")), 1),
    ],
    ids=["same size", "smaller", "fragmented", "refused for another reason", "larger", "other nodes", "same nodes"],
)
async def test_with_estimators_only_gaps_that_the_preemptor_can_use_count(used, wanted, lost):
    estimators = Estimators(0)
    decider = a_decider(
        decoded(cluster("a", used=used, patch={"status": {"nodeSummary": {"totalNum": 4}}})),
        config=config(),
        estimators=estimators,
    )
    for each in (service("low", used // 2, on="a", each=2, patch=selecting(gpu="old")), wanted):
        decider.bindings.put(decoded(each))
    claim = (await decider.decide(decoded(wanted), contend="evict")).claim
    assert sum(each.lost["a"] for each in claim.evictions) == lost
    assert estimators.asked <= 1


def test_handle_queues_says_what_it_needs():
    class Reads(Plugin):
        def __init__(self, handle: moorage.Handle):
            self.handle = handle

        def pre_filter(self, cycle):
            self.handle.queues().of("default")

    assert (
        "without a queueOf or postFilter plugin"
        in testing.decide(workload("new", 1), [cluster("a")], plugins=[Reads]).message
    )
