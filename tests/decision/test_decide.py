import pytest

from moorage.testing import binding, cluster, decide
from tests.support.objects import FRESH, terms

CLUSTERS = [cluster("small", allocatable={"cpu": 2}), cluster("large"), cluster("spare")]
ORDER = terms(none=["gone"], small=["small"], large=["large"], spare=["spare"])


def ordered(replicas, *, observed=None, fresh=False, placement=ORDER, **options):
    patch = dict(FRESH) if fresh else {"status": {}}
    patch["status"] = patch["status"] | {"schedulerObservingAffinityName": observed}
    return decide(
        binding(replicas=replicas, requests={"cpu": 1}, placement=placement, patch=patch, **options), CLUSTERS
    )


@pytest.mark.parametrize(
    ("options", "term"),
    [
        ({"replicas": 2}, "small"),
        ({"replicas": 3}, "large"),
        ({"replicas": 2, "observed": "spare"}, "spare"),
        ({"replicas": 2, "observed": "renamed"}, "small"),
    ],
)
def test_the_first_term_that_works_wins_starting_from_the_one_in_use(options, term):
    outcome = ordered(**options)
    assert outcome.targets == {term: options["replicas"]}
    assert outcome.binding["status"]["schedulerObservingAffinityName"] == term


def test_an_explicit_reschedule_starts_again_at_the_first_term():
    assert ordered(2, observed="spare", targets={"spare": 2}, fresh=True).targets == {"small": 2}


def test_a_reschedule_that_fails_does_not_take_the_targets_because_an_earlier_term_has_no_cluster():
    placement = terms(none=["gone"], small=["small"])
    outcome = ordered(9, observed="small", targets={"small": 2}, fresh=True, placement=placement)
    assert (outcome.reason, outcome.targets) == ("Unschedulable", {"small": 2})


def test_when_all_terms_fail_the_first_gives_the_reason_and_the_message_tells_of_each():
    outcome = ordered(5, placement=terms(small=["small"], none=["gone"]), targets={"small": 1})
    assert (outcome.reason, outcome.targets) == ("Unschedulable", {"small": 1})
    assert "That was affinity term 'small'. Term 'none': 0/3 clusters are available" in outcome.message


def test_a_message_stays_short_enough_for_a_condition():
    outcome = ordered(1, placement=terms(**{f"term{at}": ["gone"] for at in range(1000)}))
    assert len(outcome.message) == 4000


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"replicas": -3}, "spec.replicas: -3 is negative"),
        ({"placement": {"clusterAffinities": []}}, "spec.placement.clusterAffinities: is empty"),
        ({"requests": {"cpu": "lots"}}, "'lots' is not a quantity"),
        ({"patch": {"spec": {"components": [{"name": "c", "replicas": -1}]}}}, "spec.components[0].replicas"),
    ],
)
def test_a_binding_that_makes_no_sense_keeps_its_targets_and_is_told_why(options, cause):
    outcome = decide(binding(targets={"large": 1}, **options), CLUSTERS)
    assert (outcome.reason, outcome.targets) == ("SchedulerError", {"large": 1})
    assert cause in outcome.message
