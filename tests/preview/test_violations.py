"""`plan` and `status` list the targets that the default's rules would not choose, and leave them alone."""

import json

import pytest

from tests.defaults.test_takeover import ZONED, in_one_zone
from tests.descheduler.karmada import placed
from tests.support.objects import spread, weights

CURRENT = {"patch": {"metadata": {"generation": 1}}}
ONE_ZONE = "the spread by zone needs 2 group(s), and it runs in 1"
BY_STAGE = {"spreadConstraints": [{"spreadByLabel": "stage", "minGroups": 0, "maxGroups": 2}]}


@pytest.mark.parametrize(
    ("binding", "rule", "reason"),
    [
        (in_one_zone("Duplicated", **CURRENT), "TopologySpread", ONE_ZONE),
        (in_one_zone("DynamicWeight", **CURRENT), "TopologySpread", ONE_ZONE),
        (
            placed(
                targets={"a": 1, "b": 1},
                strategy="StaticWeight",
                placement=spread(cluster=(1, 1)) | weights(a=1, b=1),
                **CURRENT,
            ),
            "TopologySpread",
            "the spread by cluster allows 1 group(s), and it runs in 2",
        ),
        (
            placed(targets={"a": 1}, placement=BY_STAGE, **CURRENT),
            "TopologySpread",
            "a has no label stage to be spread by",
        ),
        (placed(targets={"c": 80}, **CURRENT), "ExactCapacity", "can hold 50 of its 80 replicas"),
    ],
)
def test_both_name_the_rule_and_nothing_moves(moorage, binding, rule, reason):
    plan = moorage("plan", *ZONED, binding, "--fail-on=violations,moves", "-o=summary-json")
    summary = json.loads(plan.out)
    assert (plan.status, summary["failedOn"]) == (1, ["violations"])
    assert [(each["filter"], each["reason"]) for each in summary["violations"]] == [(rule, reason)]
    listed = json.loads(moorage("status", *ZONED, binding, "-o=json").out)["violations"]
    assert [(each["binding"], each["rule"], each["reason"]) for each in listed] == [
        ("default/web-deployment", rule, reason)
    ]
    for text in (moorage("status", *ZONED, binding), moorage("plan", *ZONED, binding, "--fail-on=violations")):
        assert reason in " ".join(text.out.split())
    assert moorage("plan", *ZONED, binding, "--fail-on=violations", "--preset=karmada").status == 0


def test_targets_that_meet_the_rules_are_not_listed(moorage):
    web = placed(targets={"a": 1}, placement=spread(zone=(2, 2), cluster=(2, 2)), **CURRENT)
    assert moorage("plan", *ZONED, web, "--fail-on=violations").status == 0


def test_a_drain_does_not_bend_the_spread_as_a_failure_does(moorage):
    web = placed(targets={"a": 2, "c": 2}, placement=spread(zone=(2, 2), cluster=(2, 2)), **CURRENT)
    failed = moorage("plan", *ZONED, web, "--fail=c")
    assert (failed.status, ONE_ZONE in " ".join((failed.out + failed.err).split())) == (0, True)
    assert moorage("plan", *ZONED, web, "--drain=c").status == 1
