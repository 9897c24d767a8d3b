import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.state import division


def seat_by_seat(replicas, weights):
    seats = [0] * len(weights)
    for _ in range(replicas if any(weights) else 0):
        seats[min(range(len(weights)), key=lambda at: (-float(weights[at]) / (2 * seats[at] + 1), seats[at], at))] += 1
    return {at: count for at, count in enumerate(seats) if count}


@given(st.integers(0, 300), st.lists(st.integers(0, 9) | st.integers(0, 2**62), min_size=1, max_size=20))
def test_the_closed_form_equals_handing_out_one_replica_at_a_time(replicas, weights):
    assert division.webster(replicas, np.array(weights)) == seat_by_seat(replicas, weights)


@pytest.mark.parametrize(
    ("replicas", "weights", "shares"),
    [(3, [1, 1], {0: 2, 1: 1}), (2, [3, 1], {0: 1, 1: 1}), (2**31 - 1, [2, 1], {0: 1431655765, 1: 715827882})],
)
def test_known_divisions(replicas, weights, shares):
    assert division.webster(replicas, np.array(weights)) == shares


@given(st.text(min_size=1))
def test_ties_follow_the_parity_of_the_uids_fnv_hash(uid):
    hashed = 2166136261
    for byte in uid.encode():
        hashed = (hashed ^ byte) * 16777619 % 2**32
    assert division.ties_favour_greater_name(uid) is bool(hashed % 2)


def test_without_a_uid_ties_favour_the_smaller_name():
    assert not division.ties_favour_greater_name("")
