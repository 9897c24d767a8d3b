"""Bounds as a plugin author meets them, and the division that honours them."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage import Bounds, Plugin, testing
from moorage.state import division
from tests.plugins.placements import binding, cluster, fleet


class TwoInA(Plugin):
    def filter_fleet(self, cycle):
        return Bounds("cluster(s) had no licence", most=np.where(cycle.fleet.named("a"), 2, 99))


@st.composite
def divisions(draw):
    weight = st.integers(1, 9) | st.integers(1, 2**40)
    rows = draw(st.lists(st.tuples(weight, st.integers(0, 4), st.integers(0, 40)), min_size=1, max_size=8))
    weights, least, spans = map(np.array, zip(*rows, strict=True))
    return draw(st.integers(int(least.sum()), int((least + spans).sum()))), weights, least, least + spans


@given(divisions())
def test_the_bounded_division_equals_handing_replicas_out_one_at_a_time(case):
    replicas, weights, least, most = case
    given = least.tolist()
    for _ in range(replicas - sum(given)):
        below_most = (at for at in range(len(given)) if given[at] < most[at])
        given[min(below_most, key=lambda at: (-Fraction(int(weights[at]), 2 * given[at] + 1), given[at]))] += 1
    assert division.bounded_webster(*case) == {at: count for at, count in enumerate(given) if count}


@given(st.integers(0, 2**31 - 1), st.lists(st.integers(1, 2**62), min_size=1, max_size=8))
def test_bounds_that_do_not_bind_change_nothing(replicas, weights):
    weights = np.array(weights)
    bounded = division.bounded_webster(replicas, weights, weights * 0, np.full(len(weights), 2**31 - 1))
    assert bounded == division.webster(replicas, weights)


def test_another_plugins_division_honours_them_without_knowing():
    class Evenly(Plugin):
        def assign(self, cycle, selected, targets):
            return selected.divide(cycle.binding.replicas, np.ones(len(cycle.fleet)))

    outcome = testing.decide(binding(12), fleet(a=99, b=99, c=3), plugins=[TwoInA, Evenly])
    assert outcome.targets == {"a": 2, "b": 7, "c": 3}


def test_an_assignment_that_breaks_them_is_that_plugins_fault():
    class AllInA(Plugin):
        def assign(self, cycle, selected, targets):
            return {"a": cycle.binding.replicas}

    outcome = testing.decide(binding(6), fleet(a=99, b=99), plugins=[TwoInA, AllInA])
    assert outcome.message == "plugin AllInA failed: assign gave a 6 replicas; its bounds allow at most 2"


def test_an_async_hooks_bounds_hold_even_if_the_fleet_changes_while_it_is_asked():
    class Slowly(Plugin):
        async def filter_fleet(self, cycle):
            scheduler.delete(cluster("a"))
            return Bounds("cluster(s) had no licence", most={"b": 2})

    with testing.Scheduler(fleet(a=99, b=99, c=99), plugins=[Slowly]) as scheduler:
        assert scheduler.decide(binding(10)).targets == {"b": 2, "c": 8}


@pytest.mark.parametrize(("most", "fault"), [([1], "each of the fleet's 2"), ([1, -1], "gave b a bound of -1")])
def test_bounds_that_make_no_sense_are_that_plugins_fault(most, fault):
    class Wrong(Plugin):
        def filter_fleet(self, cycle):
            return Bounds("cluster(s) were wrong", most=np.array(most))

    message = testing.decide(binding(1), fleet(a=9, b=9), plugins=[Wrong]).message
    assert message.startswith("plugin Wrong failed")
    assert fault in message
