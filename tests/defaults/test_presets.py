"""Which plugins each preset has, and that being on by default puts none before those that somebody chose."""

import pytest

from moorage import MoveRules, Plugin, testing
from tests.descheduler.karmada import placed
from tests.descheduler.world import cluster
from tests.support.objects import spread

MENDING = {"HoldUnavailable", "ExactCapacity", "TopologySpread", "FairTies", "SafeMoves"}


def having(**options):
    with testing.Scheduler(**options) as scheduler:
        return MENDING & scheduler._decider.profiles["default-scheduler"].plugins.keys()


def multi_point(**sets):
    return {"profiles": [{"plugins": {"multiPoint": {key: [{"name": n} for n in sets[key]] for key in sets}}}]}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, MENDING),
        ({"flags": ["--plugins=*,FairTies"]}, MENDING),
        ({"flags": ["--plugins=*,-FairTies"]}, MENDING - {"FairTies"}),
        ({"flags": ["--disable-plugins=SafeMoves"]}, MENDING - {"SafeMoves"}),
        ({"flags": ["--plugins=ClusterAffinity,FairTies"]}, {"FairTies"}),
        ({"config": multi_point(enabled=["SafeMoves"], disabled=["FairTies"])}, MENDING - {"FairTies"}),
        ({"flags": ["--preset=karmada"]}, set()),
        ({"flags": ["--preset=karmada", "--plugins=*,FairTies,-SafeMoves"]}, {"FairTies"}),
        ({"config": {"preset": "karmada"} | multi_point(enabled=["SafeMoves"])}, {"SafeMoves"}),
        ({"config": {"preset": "karmada"}, "flags": ["--preset=default"]}, MENDING),
    ],
)
def test_naming_one_turns_it_on_or_off_under_either_preset(options, expected):
    assert having(**options) == expected


class Last(Plugin):
    def select(self, cycle, candidates):
        return candidates.by_name()[-1:]


@pytest.mark.parametrize(
    ("config", "is_last"),
    [
        (None, True),
        ({"profiles": [{"plugins": {"select": {"enabled": [{"name": "Last"}]}}}]}, True),
        ({"profiles": [{"plugins": {"select": {"enabled": [{"name": "TopologySpread"}]}}}]}, False),
    ],
)
def test_a_selector_of_ones_own_goes_before_topology_spread_unless_that_is_named(config, is_last):
    web, fleet = testing.binding(replicas=4, placement=spread(cluster=(2, 2))), list(map(cluster, "abc"))
    assert (testing.decide(web, fleet, plugins=[Last], config=config).targets == {"c": 4}) == is_last


def test_a_plugins_own_rules_for_moves_beat_the_defaults():
    class Faster(Plugin):
        def pre_filter(self, cycle):
            cycle.move_safely(MoveRules(max_surge=3))

    web = placed(targets={"a": 4}, patch={"spec": {"placement": {"clusterAffinity": {"clusterNames": ["b"]}}}})
    with testing.Scheduler(map(cluster, "ab"), plugins=[Faster]) as scheduler:
        assert scheduler.place(web).targets == {"a": 4, "b": 3}
