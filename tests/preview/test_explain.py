import json
from pathlib import Path

import jsonschema
import pytest

from moorage import Plugin, Refusal
from tests.preview.objects import AGGREGATED, DUPLICATED, EVEN, binding, cluster, deployment, stored, waiting

KARMADA = "--preset=karmada"
TAINT = {"key": "gpu", "value": "only", "effect": "NoSchedule"}
PROD = {"labelSelector": {"matchLabels": {"env": "prod"}}}


@pytest.fixture
def explained(moorage):
    def explained(*arguments):
        result = moorage("explain", "web", "-o", "json", *arguments)
        assert result.status in (0, 1), result.err
        return json.loads(result.out)

    return explained


def rows(term):
    return {row["name"]: row for row in term["clusters"]}


def no_api(name):
    return cluster(name) | {"status": cluster(name)["status"] | {"apiEnablements": [{"groupVersion": "v1"}]}}


def test_an_explanation_reads_from_the_filters_to_the_result(moorage):
    prod = {"env": "prod"}
    fleet = (cluster("a", used=4, labels=prod), cluster("b", used=8, labels=prod), cluster("c", labels={"env": "dev"}))
    result = moorage(
        "explain", "deployment/web", "-n", "shop", *fleet, binding("web", 5, on={"b": 1}, clusterAffinity=PROD)
    )
    assert result.status == 0
    assert result.out == (
        "Deployment shop/web  (binding shop/web-deployment)\n"
        "  Policy    PropagationPolicy shop/web\n"
        "  Needs     5 replicas, each with 1 cpu\n"
        "  Strategy  divided in proportion to room\n"
        "  Runs on   b (1)\n"
        "  Decision  made because its targets do not add up to its replicas\n"
        "\n"
        "Clusters\n"
        "  CLUSTER  VERDICT  REPLICAS  ClusterLocality x1  ROOM  LIMITED BY\n"
        "  b        placed   1 -> 2    100                 2     2 cpu left, and a replica needs 1\n"
        "  a        placed   3         0                   6     6 cpu left, and a replica needs 1\n"
        "\n"
        "  REFUSED  FILTER           WHY\n"
        "  c        ClusterAffinity  has label env=dev; needs env=prod\n"
        "\n"
        "  Scores are from 0 to 100, times a weight. Room is how many more fit, according to ClusterCapacity.\n"
        "\n"
        "  2 clusters passed the filters, and DefaultSelector selected 2.\n"
        "  FairTies: equal clusters are ordered by the workload's UID.\n"
        "  1 replica(s) stay, and 4 more are divided by free capacity.\n"
        "  DefaultAssigner gave a (3), b (2): divided in proportion to room.\n"
        "\n"
        "Result: a (3), b (2); it gains 4 replicas on a, b\n"
    )


def test_each_refusal_names_its_filter_and_what_it_found(explained):
    fleet = (cluster("a", taints=[TAINT]), no_api("b"), cluster("c"), cluster("d"))
    (term,) = explained(*fleet, binding("web"), "--drain=c")["terms"]
    assert {
        name: (row["filter"], row["reason"]) for name, row in rows(term).items() if row["verdict"] == "refused"
    } == {
        "a": ("TaintToleration", "has the taint gpu=only:NoSchedule, which is not tolerated"),
        "b": ("APIEnablement", "does not serve apps/v1 Deployment"),
        "c": (None, "drained in this what-if"),
    }


def test_outside_plugins_show_with_their_scores_estimates_and_faults(explained):
    class Quota(Plugin):
        def filter_fleet(self, cycle):
            return Refusal(cycle.fleet.named(["c"]), "cluster(s) had no quota", lambda _: 1 / 0)

        def score(self, cycle, cluster):
            return {"a": 30, "b": 70}[cluster.name]

        def estimate(self, cycle, cluster):
            return {"a": 3, "b": 50}[cluster.name]

    found = rows(explained(cluster("a"), cluster("b"), cluster("c"), binding("web"), Quota)["terms"][0])
    assert {"plugin": "Quota", "score": 70, "weight": 1} in found["b"]["scores"]
    assert [(found[name]["room"]["estimator"], found[name]["room"]["replicas"]) for name in "ab"] == [
        ("Quota", 3),
        ("ClusterCapacity", 10),
    ]
    assert (found["b"]["rank"], found["c"]["reason"]) == (1, "had no quota")


@pytest.mark.parametrize(
    ("subject", "verdict", "reason"),
    [
        (binding("web", scheduling=AGGREGATED), "selected", "not needed"),
        (binding("web", 1), "selected", "share rounds to 0"),
        (binding("web", 4, on={"a": 4}), "selected", "nothing to add"),
        (binding("web", requests={"cpu": "11"}), "selected", "no room"),
        (
            binding("web", scheduling=DUPLICATED, spreadConstraints=[{"spreadByField": "cluster", "maxGroups": 1}]),
            "feasible",
            "outranked",
        ),
        (
            binding("web", spreadConstraints=[{"spreadByField": "region", "minGroups": 1, "maxGroups": 1}]),
            "feasible",
            "region not chosen",
        ),
        (
            binding(
                "web",
                scheduling=EVEN
                | {"weightPreference": {"staticWeightList": [{"targetCluster": {"clusterNames": ["a"]}, "weight": 1}]}},
            ),
            "selected",
            "no weight",
        ),
    ],
)
def test_a_cluster_that_gets_nothing_is_told_why(explained, subject, verdict, reason):
    row = rows(explained(cluster("a", cpu=100, region="eu"), cluster("b", region="us"), subject, KARMADA)["terms"][0])[
        "b"
    ]
    assert (row["verdict"], row["reason"]) == (verdict, reason)


def test_every_affinity_term_is_accounted_for(explained):
    terms = [{"affinityName": name, "clusterNames": [name]} for name in "abcd"]
    subject = binding("web", clusterAffinities=terms) | {"status": {"schedulerObservingAffinityName": "b"}}
    explanation = explained(cluster("a"), cluster("b", cpu=1), cluster("c"), cluster("d"), subject)
    assert [(term["name"], term["outcome"]) for term in explanation["terms"]] == [
        ("a", "not tried"),
        ("b", "failed"),
        ("c", "placed"),
        ("d", "not tried"),
    ]


def test_a_settled_binding_is_said_to_stay_even_if_a_decision_would_move_it(explained):
    explanation = explained(
        cluster("a"), cluster("b", labels={"env": "prod"}), binding("web", on={"a": 4}, clusterAffinity=PROD)
    )
    assert (explanation["decided"], explanation["targets"]) == (False, {"a": 4})
    assert rows(explanation["terms"][0])["a"]["verdict"] == "refused"


@pytest.mark.parametrize(
    ("objects", "changes"),
    [
        ([cluster("a"), binding("web", 12)], ["Scale down from 12 to 10 replicas"]),
        ([cluster("a"), binding("web", 12)], ["Add or free 2 cpu on a"]),
        ([cluster("a"), binding("web", 12)], ["Lower the cpu request from 1 to 830m"]),
        ([cluster("a", used=13), binding("web", 2)], ["Add or free 5 cpu on a"]),
        (
            [cluster("a", nodes={2: 1}), binding("web")],
            ["Add nodes to a that its resource models count as room for 2 more replicas"],
        ),
        (
            [cluster("a", nodes={8: 1}), binding("web", requests={"ephemeral-storage": "1Gi"})],
            ["Drop the ephemeral-storage request"],
        ),
        (
            [cluster("a", nodes={2: 1}), binding("web")],
            ["Estimate without the resource models (--feature-gates=CustomizedClusterResourceModeling=false)"],
        ),
        (
            [cluster("a", taints=[TAINT]), binding("web")],
            ["Tolerate gpu=only:NoSchedule in the policy's clusterTolerations"],
        ),
        ([no_api("a"), binding("web")], ["Install the API apps/v1 Deployment on a"]),
        (
            [cluster("a"), binding("web", clusterAffinity={"exclude": ["a"]})],
            ["Stop excluding a in the cluster affinity"],
        ),
        (
            [cluster("a"), binding("web", clusterAffinities=[{"affinityName": "t", "clusterNames": ["x"]}])],
            ["Add a to clusterNames in affinity term t"],
        ),
        (
            [
                cluster("a"),
                cluster("b"),
                binding("web", spreadConstraints=[{"spreadByField": "cluster", "minGroups": 4}]),
            ],
            ["Lower minGroups of the spread by cluster from 4 to 2"],
        ),
        (
            [
                *map(cluster, "abcd"),
                binding("web", 25, spreadConstraints=[{"spreadByField": "cluster", "maxGroups": 1}]),
            ],
            ["Raise maxGroups of the spread by cluster from 1 to 3"],
        ),
        (
            [cluster("a", taints=[TAINT]), binding("web", 12, clusterAffinity=PROD)],
            [
                "Tolerate gpu=only:NoSchedule in the policy's clusterTolerations",
                "Label the cluster a with env=prod",
                "Scale down from 12 to 10 replicas",
            ],
        ),
    ],
)
def test_a_failure_ends_with_the_smallest_changes_that_fit(explained, objects, changes):
    assert changes in [remedy["changes"] for remedy in explained(*objects, KARMADA)["remedies"]]


def test_a_change_that_another_plugin_would_still_refuse_is_not_offered(moorage):
    class Never(Plugin):
        def filter(self, cycle, cluster):
            return "is forbidden"

    result = moorage("explain", "web", cluster("a", taints=[TAINT]), binding("web"), Never)
    assert result.status == 1
    assert "No change to its replicas" in result.out
    assert "Tolerate" not in result.out


def test_trying_remedies_leaves_the_fleet_as_it_was(moorage):
    objects = (cluster("a"), binding("first", 12), binding("second", 11))
    page = moorage("plan", "-o", "html", *objects).out
    assert "12 to place, room for 10." in page
    assert "11 to place, room for 10." in page


def test_a_thousand_clusters_are_grouped(moorage):
    fleet = [cluster(f"c{n}", labels={"env": f"team-{n}" if n % 2 else "prod"}) for n in range(1000)]
    objects = (*fleet, binding("web", scheduling=AGGREGATED, clusterAffinity=PROD))
    out = moorage("explain", "web", *objects).out
    assert len(out.splitlines()) < 40
    assert "490 clusters more, selected: not needed; room limited by cpu; together room for 4,900" in out
    assert "500 clusters  ClusterAffinity  needs env=prod" in out
    assert "c999 " in moorage("explain", "web", "--all", *objects).out


@pytest.mark.parametrize(
    "name",
    [
        "web",
        "web-deployment",
        "shop/web-deployment",
        "rb/web-deployment",
        "deploy/web",
        "Deployments.apps/web",
        "shop/deployment/web",
    ],
)
def test_a_binding_is_found_by_its_own_name_or_its_workloads(moorage, name):
    assert moorage("explain", name, cluster("a"), binding("web"), binding("other")).out.startswith(
        "Deployment shop/web "
    )


def test_a_name_that_does_not_settle_one_binding_is_refused_with_advice(moorage):
    twin = binding("web")
    twin["metadata"]["namespace"] = "blog"
    objects = (cluster("a"), binding("web"), twin, deployment("loose"))
    assert "could be blog/web-deployment, shop/web-deployment" in moorage("explain", "web", *objects).err
    assert "did you mean blog/web-deployment?" in moorage("explain", "web", "-n", "news", *objects).err
    loose = moorage("explain", "deployment/loose", *objects)
    assert (loose.status, loose.err) == (
        2,
        "moorage explain: Deployment shop/loose has no binding: no policy selects it\n",
    )


def test_the_json_follows_the_published_schema(moorage):
    root = Path(__file__).parents[2]
    files = [f"--filename={root}/examples/{name}" for name in ("fleet", "workloads")]
    shown = json.loads(moorage("explain", "recommender", *files, "--fail=region=eu-west", "-o=json").out)
    assert shown["remedies"]
    jsonschema.validate(shown, json.loads((root / "docs/explanation.schema.json").read_text()))


ONLY_A = {"clusterNames": ["a"]}


@pytest.mark.parametrize(
    ("subject", "used", "reason"),
    [
        (binding("web", scheduling=AGGREGATED), 0, "others score higher"),
        (binding("web", scheduling=AGGREGATED), 10, "no room"),
        (
            binding(
                "web",
                scheduling=EVEN | {"weightPreference": {"staticWeightList": [{"targetCluster": ONLY_A, "weight": 1}]}},
            ),
            0,
            "no weight",
        ),
        (
            binding(
                "web",
                clusterAffinities=[
                    ONLY_A | {"affinityName": "a", "overflowAffinities": [{"affinityName": "b", "clusterNames": ["b"]}]}
                ],
            ),
            0,
            "overflow not needed",
        ),
    ],
)
def test_a_lower_score_is_blamed_only_where_it_is_the_cause(explained, subject, used, reason):
    class LikesA(Plugin):
        def score(self, cycle, cluster):
            return 100 * (cluster.name == "a")

    explanation = explained("--plugins=*,PreferHighScore", LikesA, cluster("a"), cluster("b", used=used), subject)
    assert rows(explanation["terms"][0])["b"]["reason"] == reason


GPU_JOB = binding("train", 1, requests={"cpu": "1", "a.io/gpu": "4"})


def with_gpus(name, total, used, **more):
    made = cluster(name, **more)
    made["status"]["resourceSummary"]["allocatable"]["a.io/gpu"] = str(total)
    made["status"]["resourceSummary"]["allocated"]["a.io/gpu"] = str(used)
    return made


def test_advice_is_about_the_clusters_that_have_the_resource_that_is_short(moorage):
    fleet = (*(cluster(name, cpu=1000) for name in "abcd"), with_gpus("y", 8, 8), with_gpus("z", 8, 6))
    explanation = json.loads(moorage("explain", "train", *fleet, GPU_JOB, "-o", "json").out)
    assert explanation["message"].endswith(
        "Most room: [z can take 0 more: 2 a.io/gpu left, and a replica needs 4; "
        "y can take 0 more: 0 a.io/gpu left, and a replica needs 4]"
    )
    assert ["Add or free 2 a.io/gpu on z"] in [each["changes"] for each in explanation["remedies"]]


def test_advice_names_a_refused_cluster_that_alone_has_the_resource(moorage):
    fleet = (*(cluster(name) for name in "abcd"), with_gpus("z", 8, 0, taints=[TAINT]))
    explanation = json.loads(moorage("explain", "train", *fleet, GPU_JOB, "-o", "json").out)
    assert explanation["message"].endswith("Short of a.io/gpu. Only clusters that it may not use have any, such as z.")
    assert explanation["remedies"][0]["targets"] == {"z": 1}


@pytest.mark.parametrize(
    ("reason", "more", "status", "why"),
    [
        ("Unschedulable", [], 1, "The two disagree because the scheduler asks estimators"),
        ("QuotaExceeded", [], 1, "quotas are checked only with --feature-gates=FederatedQuotaEnforcement=true"),
        (
            "QuotaExceeded",
            ["--feature-gates=FederatedQuotaEnforcement=true"],
            1,
            "FederatedResourceQuota is not in the input",
        ),
        ("Unschedulable", [deployment("web", replicas=2)], 0, "because the input changes the binding"),
        ("Unschedulable", [cluster("new")], 0, "because the input changes a Cluster or a quota"),
        ("Unschedulable", ["--scale=web=2"], 0, "because the condition is from before the what-if"),
    ],
)
def test_a_stored_condition_is_shown_with_why_it_disagrees(moorage, reason, more, status, why):
    objects = (stored(cluster("a")), waiting(binding("web"), reason), *more)
    result = moorage("explain", "web", *objects)
    assert f"Stored    not scheduled ({reason}): no room" in result.out
    assert (result.status, why in result.out) == (status, True)
    assert ("placed here but not by the scheduler" in moorage("plan", *objects).out) == bool(status)


def test_a_page_searches_for_remedies_within_a_bound_on_work(moorage):
    class Counting(Plugin):
        attempts = 0

        def pre_filter(self, cycle):
            Counting.attempts += 1

    terms = [{"affinityName": f"t{at}", "clusterNames": [f"c{at}"]} for at in range(30)]
    failing = [binding(f"w{at}", 500, clusterAffinities=terms) for at in range(20)]
    page = moorage("plan", *(cluster(f"c{at}") for at in range(30)), *failing, Counting, "-o", "html").out
    assert "Scale down from 500 to 10 replicas" in page and "run <code>moorage explain</code>" in page
    assert Counting.attempts < 8000
