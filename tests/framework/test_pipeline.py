import pytest

import moorage
from moorage.testing import Scheduler, binding, cluster, decide

CLUSTERS = [
    cluster("a", labels={"cost": "30"}),
    cluster("b", labels={"cost": "10"}),
    cluster("c", labels={"cost": "20"}),
]


class Cheapest(moorage.Plugin):
    def score(self, cycle, cluster):
        return float(cluster.labels["cost"])

    def normalize(self, cycle, scores):
        return 100 * scores.min() / scores


def test_scores_are_normalized_over_the_feasible_clusters():
    written = binding(max_clusters=1, placement={"clusterAffinity": {"exclude": ["b"]}})
    outcome = decide(written, CLUSTERS, plugins=[Cheapest])
    assert outcome.scores["Cheapest"] == {"a": 67, "c": 100}
    assert outcome.targets == {"c": 1}


@pytest.mark.parametrize(("weight", "winner"), [(1, "a"), (2, "b")])
def test_weights_multiply_scores(weight, winner):
    config = {"profiles": [{"plugins": {"score": {"enabled": [{"name": "Cheapest", "weight": weight}]}}}]}
    web = binding(max_clusters=1, targets={"a": 1})
    outcome = decide(web, CLUSTERS, plugins=[Cheapest], config=config, flags=["--plugins=*,-TopologySpread"])
    assert outcome.targets == {winner: 1}


def test_a_plugin_can_sit_out_filtering_and_scoring():
    class Absent(moorage.Plugin):
        pre_filter = pre_score = lambda self, cycle: moorage.SKIP
        filter = score = lambda self, cycle, cluster: 1 / 0

    assert decide(binding(), CLUSTERS, plugins=[Absent]).reason == "Success"


def test_the_least_estimate_wins_and_no_opinion_changes_nothing():
    class Quota(moorage.Plugin):
        def estimate(self, cycle, cluster):
            return {"a": 1, "b": 10**6}.get(cluster.name)

    assert decide(binding(replicas=201, requests={"cpu": 1}), CLUSTERS, plugins=[Quota]).targets == {
        "a": 1,
        "b": 100,
        "c": 100,
    }


def test_each_assigner_sees_and_may_amend_the_assignment_so_far():
    class Canary(moorage.Plugin):
        def assign(self, cycle, selected, targets):
            return {"a": 1, "b": targets["b"] + targets["a"] - 1, "c": targets["c"]}

    assert decide(binding(replicas=9), CLUSTERS, plugins=[Canary]).targets == {"a": 1, "b": 5, "c": 3}


def steps(name, log, fails_at=None):
    def hook(step):
        async def run(self, cycle, targets):
            log.append(f"{name}.{step}")
            if step == fails_at:
                raise RuntimeError("broken")

        return run

    return type(
        name, (moorage.Plugin,), {step: hook(step) for step in ("reserve", "unreserve", "pre_bind", "post_bind")}
    )


@pytest.mark.parametrize(
    ("fails_at", "write_fails", "ran", "reason"),
    [
        (None, False, "A.reserve B.reserve A.pre_bind B.pre_bind A.post_bind B.post_bind", "Success"),
        ("post_bind", False, "A.reserve B.reserve A.pre_bind B.pre_bind A.post_bind B.post_bind", "Success"),
        ("reserve", False, "A.reserve B.reserve B.unreserve A.unreserve", "SchedulerError"),
        ("pre_bind", False, "A.reserve B.reserve A.pre_bind B.pre_bind B.unreserve A.unreserve", "SchedulerError"),
        ("unreserve", True, "A.reserve B.reserve A.pre_bind B.pre_bind B.unreserve A.unreserve", "SchedulerError"),
    ],
)
def test_hooks_around_the_write_run_in_order_and_are_undone_in_reverse(fails_at, write_fails, ran, reason):
    log = []
    with Scheduler(CLUSTERS, plugins=[steps("A", log), steps("B", log, fails_at)]) as scheduler:
        assert scheduler.place(binding(), write_fails=write_fails).reason == reason
    assert log == ran.split()


def test_the_first_binder_that_does_not_skip_binds():
    class Stamping(moorage.Plugin):
        async def bind(self, cycle, targets):
            if cycle.binding.replicas == 1:
                return moorage.SKIP
            return await cycle.write_targets({"example.com/bound": "yes"})

    with Scheduler(CLUSTERS, plugins=[Stamping]) as scheduler:
        stamped = [
            "example.com/bound" in scheduler.place(binding(replicas=n)).binding["metadata"]["annotations"]
            for n in (1, 2)
        ]
    assert stamped == [False, True]
