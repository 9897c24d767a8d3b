import pytest

from tests.support.objects import AS_KARMADA, a_binding, a_cluster, a_decider

FLEET = [a_cluster(name, region=name, allocatable={"cpu": "2", "pods": "9"}) for name in "ab"]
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


@pytest.mark.parametrize(("placement", "expected"), CASES)
async def test_a_failure_is_put_in_plain_words(placement, expected):
    subject = a_binding(replicas=9, requests={"cpu": "1"}, strategy="DynamicWeight", placement=placement)
    failure = (await a_decider(*FLEET, config=AS_KARMADA).decide(subject)).failure
    assert failure.plain(with_best_cluster=True).startswith(expected)
