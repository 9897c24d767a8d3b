"""`--base`, `--base-values`, and what would go wrong inside a member."""

import json
from pathlib import Path

import pytest

from tests.preview.objects import (
    AGGREGATED,
    DYNAMIC,
    binding,
    cluster,
    container,
    customization,
    deployment,
    policy,
    selecting,
    stored,
    thing,
)
from tests.support import newer_kinds as kinds

GATE = "--fail-on=regressions,unknown"
WEB = policy("web", placement={"replicaScheduling": DYNAMIC})
CRON_JOB = thing("batch/v1", "CronJob", schedule="@daily")
CLAIM = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


def file(name, *objects):
    Path(name).write_text("\n".join(map(json.dumps, objects)))
    return name


@pytest.fixture
def review(summary):
    """`fleet` is what is stored. By default web runs 4 replicas on a, which has 10 cores."""

    def review(before, after, *flags, fleet=None):
        fleet = fleet or [cluster("a", used=4, serves=[*before, *after]), binding("web", on={"a": 4})]
        stored_file, base = file("fleet.json", *map(stored, fleet)), file("before.json", *before)
        return summary("-f", stored_file, "--base", base, "-f", file("after.json", *after), GATE, *flags)

    return review


@pytest.mark.parametrize("body", [CRON_JOB, thing("example.com/v1", "Widget"), thing("apps/v1", "DaemonSet")])
def test_what_is_the_same_in_both_is_unchanged_whatever_its_kind(review, body):
    render = [body, selecting(body), deployment("web"), WEB]
    assert review(render, render).failedOn == []
    edited = [body | {"spec": {"edited": True}}, *render[1:]]
    assert review(render, edited).failedOn == ["unknown"]


def test_an_unchanged_workload_keeps_the_count_that_an_autoscaler_gave_it(review):
    render = [deployment("web", 1), WEB]
    assert review(render, render).bindings["web"]["after"] == {"a": 4}
    assert review(render, [deployment("web", 2), WEB]).bindings["web"]["after"] == {"a": 2}


def test_a_change_that_does_not_fit_is_a_regression_and_one_that_never_fitted_is_not(review):
    huge = [deployment("huge", 1000), WEB]
    assert review([deployment("huge", 1), WEB], huge).regressions["unplaced"] == ["shop/huge-deployment"]
    assert review(huge, huge).failedOn == []


def test_a_deletion_frees_its_room_and_says_what_it_loses(review):
    plan = review([deployment("web", **CLAIM), WEB], [deployment("new", 10), WEB])
    assert (plan.failedOn, plan.bindings["new"]["after"], "web" in plan.bindings) == ([], {"a": 10}, False)
    [deleted] = plan.deletions
    assert (deleted["name"], deleted["leaves"]) == ("web", {"a": 4})
    assert deleted["loses"] == "volumes in a (it has a PersistentVolumeClaim)"
    assert (plan.clusters["a"]["replicasBefore"], plan.more_cores["a"]) == (4, 6)


def test_a_deletion_is_a_move_and_is_in_every_report(moorage):
    fleet = file("fleet.json", cluster("a", used=4), binding("web", on={"a": 4}))
    base = file("before.json", deployment("web", **CLAIM), WEB)
    for form in ("table", "markdown", "html"):
        result = moorage("plan", "-f", fleet, "--base", base, WEB, "--fail-on=moves", "-o", form)
        assert result.status == 1 and "To delete" in result.out and "loses data or running work" in result.out


def test_a_namespace_takes_all_that_it_holds(review):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}
    plan = review([namespace, WEB], [WEB])
    assert {each["kind"]: each["leaves"] for each in plan.deletions} == {"Namespace": {}, "Deployment": {"a": 4}}


def test_preserved_copies_free_nothing(review):
    kept = binding("web", on={"a": 4})
    kept["spec"]["preserveResourcesOnDeletion"] = True
    plan = review([deployment("web"), WEB], [WEB], fleet=[cluster("a", used=4), kept])
    assert (plan.deletions[0]["leaves"], plan.more_cores) == ({}, {"a": 0})


def test_a_deleted_cluster_loses_its_workloads(review):
    fleet = [cluster("a", used=4), cluster("b"), binding("web", on={"a": 4})]
    spec_only = {key: value for key, value in cluster("a").items() if key != "status"}
    assert review([spec_only, WEB], [WEB], fleet=fleet).bindings["web"]["after"] == {"b": 4}


def test_a_field_that_only_the_base_has_is_removed(review):
    large = deployment("web", overhead={"cpu": "1"})
    running = binding("web", on={"a": 4}, requests={"cpu": "2"})
    plan = review([large, WEB], [deployment("web"), WEB], fleet=[cluster("a", used=8), running, large])
    assert plan.more_cores == {"a": -4}


def test_an_edit_that_only_we_count_shows_as_the_difference(review):
    before, after = (kinds.job_set(kinds.job(replicas=count, gpus=0)) for count in (2, 5))
    running = binding("it", on={"a": 0}, scheduling=AGGREGATED)
    running["metadata"]["name"] = "it-jobset"
    running["spec"]["resource"] |= {"apiVersion": before["apiVersion"], "kind": "JobSet"}
    del running["spec"]["replicas"], running["spec"]["replicaRequirements"]
    fleet = [cluster("a", used=2, serves=[before]), running]
    assert review([before], [after], fleet=fleet).more_cores == {"a": 3}
    assert review([], [after], fleet=fleet).unknowns == [
        "its size before the change is not known; give that with --base"
    ]


def values(name, *cores):
    """A document for each."""
    documents = [{"queues": {"shop": {"namespaces": ["shop"], "limit": {"cpu": each}}}} for each in cores]
    Path(name).write_text("\n---\n".join(json.dumps({"scheduler": each}) for each in documents))
    return name


@pytest.mark.parametrize(("before", "after", "worse"), [(8, 2, ["shop"]), (8, 4, []), (2, 2, []), (1, 2, [])])
def test_a_limit_below_what_a_queue_uses_is_a_regression(summary, before, after, worse):
    flags = "--base-values", values("before.yaml", before), "--values", values("after.yaml", 100, after), GATE
    plan = summary(cluster("a", used=4), binding("web", on={"a": 4}), *flags)
    assert (plan.regressions["overLimit"], bool(plan.failedOn)) == (worse, bool(worse))


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("kustomization.yaml", "resources: [web.yaml]", "kubectl kustomize app"),
        ("Kustomization", "resources: [web.yaml]", "kubectl kustomize app"),
        ("part.yaml", "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component", "kubectl kustomize app"),
        ("Chart.yaml", "apiVersion: v2\nname: shop", "helm template app"),
    ],
)
def test_what_has_to_be_rendered_is_refused(moorage, name, text, advice):
    Path("app/templates").mkdir(parents=True)
    Path("app", name).write_text(text)
    result = moorage("plan", "-f", "app", cluster("a"))
    assert (result.status, advice in result.err) == (2, True)


@pytest.mark.parametrize(
    "body",
    [
        thing("helm.toolkit.fluxcd.io/v2", "HelmRelease"),
        thing("argoproj.io/v1alpha1", "Application"),
        thing("autoscaling.karmada.io/v1alpha1", "CronFederatedHPA"),
        thing("policy.karmada.io/v1alpha1", "ClusterTaintPolicy"),
        thing("v1", "LimitRange"),
        thing(
            "apps.karmada.io/v1alpha1", "WorkloadRebalancer", workloads=[{"apiVersion": "v1", "kind": "X", "name": "y"}]
        ),
        thing("batch/v1", "CronJob", "unselected"),
        deployment("ports", containers=[container() | {"ports": [{"hostPort": 80}]}]),
    ],
    ids=lambda each: each["kind"],
)
def test_what_a_plan_cannot_follow_fails_it_only_when_it_changes(review, body):
    assert review([WEB], [body, WEB]).failedOn == ["unknown"]
    assert review([body, WEB], [body, WEB]).failedOn == []


def mounting(**source):
    return deployment("new", 1, volumes=[{"name": "it", "configMap": {"name": "it", **source}}])


def test_an_object_that_pods_need_has_to_be_where_they_are(review):
    settings, along = thing("v1", "ConfigMap"), policy("web", placement={}, propagateDeps=True)
    [lack] = review([WEB], [mounting(), settings, WEB]).unknowns
    assert lack == "its pods cannot start in a without ConfigMap shop/it; set propagateDeps in its policy"
    assert review([WEB], [mounting(), settings, along]).unknowns == []
    assert review([WEB], [mounting(), settings, selecting(settings), WEB]).unknowns == []
    assert review([WEB], [mounting(optional=True), settings, WEB]).unknowns == []
    assert "which is deleted" in review([mounting(), settings, along], [mounting(), along]).unknowns[0]


@pytest.mark.parametrize(("replicas", "is_told"), [(5, False), (6, True)])
def test_a_members_quota_is_told_once_it_would_be_passed(review, replicas, is_told):
    quota = thing("v1", "ResourceQuota", hard={"requests.cpu": "5", "services": "1"})
    rest = [quota, selecting(quota), WEB]
    assert bool(review([deployment("web"), *rest], [deployment("web", replicas), *rest]).unknowns) == is_told


@pytest.mark.parametrize(("least", "is_told"), [(4, False), (5, True)])
def test_a_members_autoscaler_is_told_once_it_would_add_replicas(review, least, is_told):
    scaler = thing("keda.sh/v1alpha1", "ScaledObject", scaleTargetRef={"name": "web"}, minReplicaCount=least)
    assert bool(review([WEB], [scaler, selecting(scaler), WEB]).unknowns) == is_told


def test_a_script_has_only_what_karmada_gives_it_and_is_read_as_by_go(moorage, summary):
    body = thing("example.com/v1", "Widget")
    given = cluster("a", serves=[body]), body, selecting(body)
    script = 'function GetReplicas(o) return 2, {ResourceRequest = {cpu = kube.resourceAdd("1", "2")}} end'
    refused = moorage("plan", *given, customization(body, replicaResource=script))
    assert (refused.status, 'local kube = require("kube")' in refused.err) == (2, True)
    mended = customization(body, replicaResource=f'local kube = require("kube") {script}')
    assert summary(*given, mended).more_cores == {"a": 6}
