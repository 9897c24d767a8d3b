from tests.preview.objects import AGGREGATED, binding, cluster, container, deployment, policy, stored, thing

FLEET = (cluster("a", cpu=100, used=4), policy("web", placement={"replicaScheduling": AGGREGATED}))
GATE = "--feature-gates=FederatedQuotaEnforcement=true"
RUNNING = binding("web", scheduling=AGGREGATED, on={"a": 4})


def quota(cpu, used=None, namespace="shop"):
    made = thing("policy.karmada.io/v1alpha1", "FederatedResourceQuota", "team", namespace, overall={"cpu": cpu})
    return made if used is None else stored(made) | {"status": {"overallUsed": {"cpu": used}}}


def reasons(result):
    return {name: each["reason"] for name, each in result.bindings.items()}


def test_a_quota_is_checked_only_under_its_gate_and_in_its_namespace(summary):
    refused = summary(*FLEET, deployment("web"), quota(3), GATE)
    assert (
        refused.bindings["web"]["message"]
        == "FederatedResourceQuota(shop/team) exceeded for resource cpu: requested sum 4, limit 3."
    )
    assert (refused.failedOn, refused.more_cores) == (["unschedulable"], {"a": 0})
    assert reasons(summary(*FLEET, deployment("web"), quota(3, namespace="other"), GATE)) == {"web": None}
    unchecked = summary(*FLEET, deployment("web"), quota(3))
    assert (reasons(unchecked), unchecked.notices[0]["message"]) == (
        {"web": None},
        "not checked, since the gate FederatedQuotaEnforcement is off",
    )


def test_use_is_that_of_the_status_or_else_of_the_bindings_and_earlier_decisions_add_to_it(summary):
    new = (deployment("x", replicas=3), deployment("y", replicas=3))
    assert reasons(summary(*FLEET, RUNNING, *new, quota(10), GATE)) == {"web": None, "x": None, "y": None}
    assert reasons(summary(*FLEET, RUNNING, *new, quota(9), GATE)) == {"web": None, "x": None, "y": "QuotaExceeded"}
    assert reasons(summary(*FLEET, RUNNING, *new, quota(10, used=8), GATE)) == {
        "web": None,
        "x": "QuotaExceeded",
        "y": "QuotaExceeded",
    }


def test_what_a_later_binding_gives_back_goes_to_one_that_was_refused(summary, moorage):
    objects = (*FLEET, RUNNING, deployment("web", replicas=1), deployment("api", replicas=3), quota(4), GATE)
    assert reasons(summary(*objects)) == {"api": None, "web": None}
    assert moorage("explain", "api", *objects).status == 0


def test_explain_names_the_quota_and_offers_no_other_remedy(moorage):
    out = moorage("explain", "web", *FLEET, deployment("web"), quota(3), GATE).out
    assert out.endswith(
        "(QuotaExceeded)\n  FederatedResourceQuota(shop/team) exceeded for resource cpu: requested sum 4, limit 3.\n"
    )


def test_larger_requests_are_refused_although_no_replica_is_added(summary):
    result = summary(*FLEET, RUNNING, deployment("web", containers=[container(cpu=3)]), quota(10), GATE)
    assert (reasons(result), result.more_cores) == ({"web": "QuotaExceeded"}, {"a": 0})


def test_a_namespace_over_its_quota_keeps_what_runs(summary):
    assert summary(*FLEET, RUNNING, deployment("web"), quota(1), GATE).failedOn == []
