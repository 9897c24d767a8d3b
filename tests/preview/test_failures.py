"""The plain wording is made by pattern from the decision's messages, so each pattern is tried on a real failure."""

import pytest

from moorage import testing
from moorage.preview.plan import failures

FLEET = [testing.cluster(name, region=name, allocatable={"cpu": "2", "pods": "9"}) for name in "ab"]
OVERFLOW = {"affinityName": "p", "clusterNames": ["a"], "overflowAffinities": [{"affinityName": "o"}]}
SHORT = "Short of cpu. At best, a takes 2 more: 2 cpu left, and a replica needs 1."


def spread(**bounds):
    constraints = [{"spreadByField": by, "minGroups": least, "maxGroups": most} for by, (least, most) in bounds.items()]
    return {"spreadConstraints": constraints}


CASES = [
    ({}, f"9 to place, room for 4. {SHORT}"),
    ({"clusterAffinities": [OVERFLOW]}, f"All tiers together could hold 4 of 9. {SHORT}"),
    (spread(cluster=(1, 1)), f"Within maxGroups, the best 1 could hold 2 of 9. {SHORT}"),
    (spread(cluster=(3, 3)), "Too few clusters for minGroups"),
    (spread(region=(3, 3), cluster=(1, 3)), "Too few regions for minGroups"),
    (spread(region=(1, 1), cluster=(2, 2)), "Too few clusters for minGroups"),
    ({"clusterAffinity": {"clusterNames": ["z"]}}, "No cluster qualifies: 2 did not match the cluster affinity."),
]


def message(placement):
    subject = testing.binding(replicas=9, requests={"cpu": "1"}, strategy="DynamicWeight", placement=placement)
    return testing.decide(subject, FLEET).message


@pytest.mark.parametrize(("placement", "expected"), CASES)
def test_a_real_failure_is_put_in_plain_words(placement, expected):
    assert failures.plain(message(placement), with_best_cluster=True).startswith(expected)


def test_every_pattern_still_matches_something_that_a_decision_says():
    messages = [message(placement) for placement, _ in CASES]
    assert [pattern.pattern for pattern, _ in failures._REWORDINGS if not any(map(pattern.search, messages))] == []
