"""What a policy, a label or a scaling may not take away, and what becomes of the binding instead."""

import json

import pytest

from moorage import testing
from tests.descheduler.karmada import placed, report
from tests.support.objects import FRESH, terms, weights
from tests.support.workloads import CLAIM, CLAIM_TEMPLATES, RETAINED, serving, workload_of

SAFE, KARMADA = "--plugins=*,SafeMoves", "--preset=karmada"
CUSTOM = {"Database": "example.com/v1", "Rollout": "argoproj.io/v1alpha1", "Certificate": "cert-manager.io/v1"}


def fleet(**cpus):
    clusters = [testing.cluster(name, allocatable={"cpu": cpus.get(name, 100)}) for name in "abc"]
    for kind, version in (CUSTOM | {"PersistentVolumeClaim": "v1"}).items():
        clusters = [serving(each, version, kind) for each in clusters]
    return clusters


def among(*names):
    return {"clusterAffinity": {"clusterNames": list(names)}}


def running(kind="Deployment", targets=None, **options):
    """Placed in a, which its policy names."""
    targets = {"a": 2} if targets is None else targets
    options = {"placement": among(*targets)} | ({} if any(targets.values()) else {"requests": None}) | options
    binding = placed(kind=kind, targets=targets, **options)
    if kind in CUSTOM:
        binding["spec"]["resource"]["apiVersion"] = CUSTOM[kind]
    return binding


def thing(kind, **options):
    return running(kind, {"a": 0}, **options)


def changed(binding, **spec):
    return testing._objects.merged(binding, {"spec": spec})


def sent(binding, *names):
    return changed(binding, placement=among(*names))


def place(binding, *flags, clusters=None, config=None, is_there=True, **workload):
    objects = [*(clusters or fleet()), *([workload_of(binding, **workload)] if is_there else [])]
    with testing.Scheduler(objects, flags=flags, config=config) as scheduler:
        return scheduler.place(binding)


def goal(outcome):
    """Where it ends, if it has only begun to move."""
    record = outcome.binding["metadata"]["annotations"].get("moorage/move")
    return list(json.loads(record)["goal"] if record else outcome.targets)


ACTIVE = [{"clusterName": "a", "applied": True, "status": {"active": [{"name": "nightly-1"}]}}]
AT_STAKE = [
    (running(), {"pod": CLAIM}, "volumes", ()),
    (running("StatefulSet"), CLAIM_TEMPLATES, "volumes", ()),
    (thing("DaemonSet"), {"pod": CLAIM}, "volumes", ()),
    (thing("PersistentVolumeClaim"), {}, "volumes", ()),
    (running("Job"), {}, "running-work", ()),
    (running("Pod", {"a": 1}), {}, "running-work", ()),
    (thing("CronJob", reports=ACTIVE), {}, "running-work", ()),
    (thing("Namespace", namespace=""), {}, "contents", ["b"]),
    (thing("Database"), {}, "contents", ["b"]),
    (thing("Database"), {"storage": {"size": "1Gi"}}, "contents", ()),
]


@pytest.mark.parametrize(("binding", "workload", "loss", "also"), AT_STAKE)
def test_an_edit_is_held_until_the_loss_is_accepted(binding, workload, loss, also):
    edited, before = sent(binding, "b"), {each["name"]: each.get("replicas", 0) for each in binding["spec"]["clusters"]}
    held = place(edited, **workload)
    assert (held.reason, held.targets) == ("WouldLose", before | dict.fromkeys(also, 0))
    assert f"add {loss} to the workload's annotation moorage/may-lose" in held.message
    assert place(held.binding, **workload).reason == "WouldLose", "the edit has been forgotten"

    accepted = place(held.binding, may_lose=loss, **workload)
    assert (accepted.reason, goal(accepted), accepted.warnings[0][0]) == ("Success", ["b"], "LossAccepted")
    assert list(place(edited, KARMADA, **workload).targets) == ["b"]


def test_a_cron_job_that_is_held_in_a_cluster_that_is_down_starts_in_its_new_one():
    clusters = [testing.cluster("a", ready=False), testing.cluster("b")]
    held = place(sent(thing("CronJob", reports=ACTIVE), "b"), clusters=clusters)
    assert (held.reason, list(held.targets)) == ("WouldLose", ["a", "b"])


@pytest.mark.parametrize(
    "binding",
    [
        running(),
        running("StatefulSet"),
        thing("ConfigMap"),
        thing("Certificate"),
        thing("DaemonSet"),
        thing("CronJob", reports=[{"clusterName": "a", "applied": True}]),
    ],
)
def test_what_loses_nothing_follows_an_edit(binding):
    outcome = place(sent(binding, "b"))
    assert (outcome.reason, goal(outcome), outcome.warnings) == ("Success", ["b"], [])


@pytest.mark.parametrize(
    ("rule", "moves"),
    [
        ({"kinds": ["StatefulSet.apps"]}, True),
        ({"namespaces": ["def*"]}, True),
        ({"kinds": ["StatefulSet"], "namespaces": ["dev"]}, False),
        ({"kinds": ["Deployment"]}, False),
        ({"kinds": ["StatefulSet"], "losses": ["contents"]}, False),
    ],
)
def test_the_configuration_accepts_losses_for_kinds_and_namespaces(rule, moves):
    config = {"mayLose": [{"losses": ["volumes"]} | rule]}
    assert list(place(sent(running("StatefulSet"), "b"), config=config, **CLAIM_TEMPLATES).targets) == ["ab"[moves]]


@pytest.mark.parametrize(
    ("rule", "fault"),
    [({}, "name kinds or namespaces"), ({"kinds": ["jobs"]}, "not a kind"), ({"losses": ["data"]}, r"losses\[0\]")],
)
def test_a_rule_that_cannot_be_meant_is_refused(rule, fault):
    with pytest.raises(testing.ConfigurationError, match=fault):
        testing.Scheduler(config={"mayLose": [{"losses": ["volumes"]} | rule]})


def test_a_flag_overrides_the_preset_of_the_file():
    typo, config = sent(running(), "z"), {"preset": "karmada"}
    assert [place(typo, *flags, config=config).targets for flags in ([], ["--preset=default"])] == [{}, {"a": 2}]


def test_a_misspelt_annotation_accepts_nothing_and_is_named():
    outcome = place(sent(running(), "b"), pod=CLAIM, may_lose="volume")
    assert (outcome.targets, "did you mean volumes?" in outcome.message) == ({"a": 2}, True)


def test_without_the_workload_a_stateful_set_counts_as_having_volumes():
    assert place(sent(running("StatefulSet"), "b"), is_there=False).reason == "WouldLose"


@pytest.mark.parametrize("flags", [(), (SAFE,)])
@pytest.mark.parametrize("binding", [running(ready={"a": 0}), thing("ConfigMap"), *(each[0] for each in AT_STAKE)])
def test_a_decision_that_finds_no_cluster_keeps_the_targets(binding, flags):
    outcome = place(sent(binding, "z"), *flags, may_lose="volumes,running-work,availability,contents")
    assert (outcome.reason, list(outcome.targets)) == ("NoClusterFit", ["a"])


def test_what_is_held_follows_a_scale_down_with_its_unready_replicas_first():
    binding = changed(sent(running(targets={"a": 3, "b": 3}, ready={"b": 1}), "z"), replicas=4)
    assert place(binding).targets == {"a": 3, "b": 1}


def test_a_cluster_that_has_been_deleted_is_not_kept():
    assert place(sent(running(targets={"a": 1, "gone": 1}), "z"), pod=CLAIM).targets == {"a": 1}


@pytest.mark.parametrize("requests", [{"cpu": 1}, None])
@pytest.mark.parametrize("strategy", ["Aggregated", "DynamicWeight"])
def test_scaled_to_nothing_and_back_it_starts_where_its_data_is(strategy, requests):
    binding, clusters = running(placement={}, strategy=strategy, requests=requests, max_clusters=1), fleet(a=3)
    paused = place(changed(binding, replicas=0), clusters=clusters, pod=CLAIM)
    assert (paused.reason, paused.targets) == ("Success", {"a": 0})
    again = place(paused.binding, clusters=clusters, pod=CLAIM)
    assert place(changed(again.binding, replicas=2), clusters=clusters, pod=CLAIM).targets == {"a": 2}


def test_what_outgrows_its_cluster_stays_and_says_why():
    binding = changed(running(placement={}, strategy="Aggregated", max_clusters=1), replicas=9)
    outcome = place(binding, clusters=fleet(a=3), pod=CLAIM)
    assert (outcome.targets, outcome.reason != "Success") == ({"a": 2}, True)
    assert outcome.message.startswith("It cannot grow where it is, and does not move. It would lose volumes in a")


def test_a_failover_replaces_the_lost_replicas_and_leaves_the_others():
    binding = running(targets={"a": 2}, replicas=4, placement=terms(one=["a", "c"], two=["b"]), term="one")
    binding = changed(binding, gracefulEvictionTasks=[{"fromCluster": "c", "replicas": 2}])
    assert place(binding, clusters=fleet(a=1), pod=CLAIM).targets == {"a": 2, "b": 2}


def test_a_reschedule_that_would_lose_volumes_ends_where_it_began_with_a_warning():
    binding = changed(running(placement={}, strategy="Aggregated"), **FRESH["spec"])
    outcome = place(binding, clusters=fleet(a=3), pod=CLAIM)
    assert (outcome.reason, outcome.targets, outcome.warnings[0][0]) == ("Success", {"a": 2}, "WouldLose")


def test_other_static_weights_are_held_and_not_passed_over():
    binding = running(targets={"a": 2, "b": 2}, strategy="StaticWeight")
    outcome = place(changed(binding, placement=weights(a=3, b=1)), pod=CLAIM)
    assert (outcome.reason, outcome.targets) == ("WouldLose", {"a": 2, "b": 2})


@pytest.mark.parametrize(
    ("options", "workload"),
    [({}, {"labels": RETAINED}), ({"reports": [report("a", 6)]}, {})],
    ids=["an autoscaler in the member", "an override"],
)
def test_a_safe_move_is_not_begun_by_a_count_that_is_not_what_runs(options, workload):
    outcome = place(sent(running(**options), "b"), SAFE, **workload)
    assert (outcome.reason, outcome.targets, "availability in a" in outcome.message) == ("WouldLose", {"a": 2}, True)


def test_a_report_that_was_cleared_does_not_pass_for_no_ready_replica():
    cleared = running(reports=[{"clusterName": "a", "applied": False}])
    assert place(sent(cleared, "b"), SAFE).targets["a"] == 2


def test_only_an_edit_stops_what_cannot_run_twice():
    selecting = {"clusterAffinity": {"labelSelector": {"matchLabels": {"env": "prod"}}}}
    clusters = [testing.cluster("a"), testing.cluster("b", labels={"env": "prod"})]
    relabelled = running("StatefulSet", strategy="Duplicated", placement=selecting)
    assert place(relabelled, SAFE, clusters=clusters).reason == "WouldLose"
    assert place(sent(running("StatefulSet"), "b"), SAFE).targets == {"b": 2}


def test_a_config_map_stays_with_a_workload_of_its_policy_that_is_held():
    web, settings = sent(running(), "b"), sent(thing("ConfigMap", name="settings"), "b")
    with testing.Scheduler([*fleet(), web, workload_of(web, pod=CLAIM)], flags=["--plugins=*,-SafeMoves"]) as scheduler:
        assert scheduler.place(settings).targets.keys() == {"a", "b"}
        scheduler.apply(workload_of(web))
        scheduler.place(web)
        assert scheduler.place(scheduler.stored(settings)).targets.keys() == {"b"}


def test_leave_to_lose_a_namespace_does_not_cover_the_volumes_in_it():
    namespace, inside = sent(thing("Namespace", name="default", namespace=""), "b"), running()
    objects = [*fleet(), inside, workload_of(inside, pod=CLAIM), workload_of(namespace, may_lose="contents")]
    outcome = testing.decide(namespace, objects)
    assert ("a" in outcome.targets, "default/web-deployment keeps data in it" in outcome.message) == (True, True)
