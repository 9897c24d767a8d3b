"""How much of a summary's use is taken to go by itself."""

import pytest

from moorage.clock import Stopped
from moorage.decision.mirror import Mirror
from tests.sharing.objects import GPU, cluster, config, workload
from tests.support.objects import a_decider, decoded


class Member:
    """Three GPUs are used by pods that no binding stands for, and two by each of three bindings."""

    def __init__(self):
        self.clock = Stopped(0)
        self.mirror = Mirror(a_decider(config=config(), clock=self.clock))
        self.running = [decoded(workload(f"job-{n}", 2, on="a")) for n in range(3)]
        for each in self.running:
            self.mirror.set_binding(each.key, each)
        self.report(9)

    def report(self, used):
        self.mirror.set_cluster("a", decoded(cluster("a", 16, used)))

    def end_one(self):
        self.mirror.set_binding(self.running.pop().key, None)

    @property
    def leaving(self):
        return self.mirror.decider.state.overstated("a").get(GPU, 0)


@pytest.fixture
def member():
    return Member()


def test_pods_are_leaving_until_the_summary_drops_them(member):
    member.end_one()
    member.end_one()
    for used, leaving in ((9, 4), (8, 3), (5, 0)):
        member.report(used)
        assert member.leaving == leaving


def test_others_pods_are_never_leaving_for_long(member):
    member.report(12)
    assert member.leaving == 0
    member.end_one()
    assert member.leaving == 2
    member.clock.at += 61
    assert member.leaving == 0


def test_a_summary_that_is_ahead_of_the_binding_leaves_nothing_to_wait_for(member):
    member.report(7)
    member.end_one()
    assert member.leaving == 0
    member.end_one()
    assert member.leaving == 2
