"""The chart as a dependency of a platform's own."""

import pytest

from tests.chart.tools import all_values, of_kind, render, umbrella

ALIASES = [{"alias": "online", "condition": "online.enabled"}, {"alias": "Batch_Jobs"}, {}]
GLOBALS = {
    "imageRegistry": "example.com",
    "imagePullSecrets": [{"name": "pull"}],
    "commonLabels": {"cost-centre": 1000000, "audited": True, "gone": None},
    "storageClass": "fast",
    "image": {"registry": "other.example.com"},
}


def everything(name, **more):
    values = all_values()["everything-values"]
    members = values["schedulerEstimator"] | {"servicePrefix": name}
    return values | {"global": {}, "karmada": {}, "schedulerEstimator": members} | more


@pytest.mark.parametrize("helm", ["helm", "helm3"])
def test_a_condition_installs_and_removes_it_under_a_parents_globals(host, tmp_path, helm):
    chart = umbrella(tmp_path, [{"condition": "moorage.enabled"}])

    host.helm("install", "platform", chart, values={"global": GLOBALS, "moorage": {"enabled": True}}, helm=helm)

    [pod] = host.await_pods(1).values()
    assert pod["spec"]["containers"][0]["image"].startswith("example.com/moorage-scheduler:")
    assert pod["spec"]["imagePullSecrets"] == [{"name": "pull"}]
    assert [pod["metadata"]["labels"].get(key) for key in GLOBALS["commonLabels"]] == ["1000000", "true", None]
    host.helm("upgrade", "platform", chart, values={"moorage": {"enabled": False}}, helm=helm)
    assert host.deployments() == {}


def test_a_parents_tag_counts_while_the_condition_is_unset(tmp_path):
    chart = umbrella(tmp_path, [{"condition": "moorage.enabled", "tags": ["fleet"]}])
    assert [bool(render({"tags": {"fleet": on}}, chart=chart)) for on in (True, False)] == [True, False]


@pytest.mark.parametrize("helm", ["helm", "helm3"])
@pytest.mark.parametrize("overrides", [False, True])
def test_aliases_install_side_by_side_and_each_selects_only_its_own(host, tmp_path, helm, overrides):
    values = {
        key: everything(name, fullnameOverride=name * overrides)
        for key, name in (("online", "a"), ("Batch_Jobs", "b"), ("moorage", "c"))
    }

    host.helm("install", "platform", umbrella(tmp_path, ALIASES), values=values, helm=helm)

    deployments = host.deployments()
    assert len(deployments) == 12
    labels = [each["spec"]["template"]["metadata"]["labels"] for each in deployments.values()]
    for version, kind, selector_of in [
        ("apps/v1", "Deployment", lambda spec: spec["selector"]["matchLabels"]),
        ("v1", "Service", lambda spec: spec["selector"]),
        ("policy/v1", "PodDisruptionBudget", lambda spec: spec["selector"]["matchLabels"]),
        ("networking.k8s.io/v1", "NetworkPolicy", lambda spec: spec["podSelector"]["matchLabels"]),
    ]:
        selectors = [selector_of(each["spec"]) for each in host.list(version, kind).values()]
        assert [sum(each.items() <= pod.items() for each in selectors) for pod in labels] == [1] * 12, kind
    monitors = host.list("monitoring.coreos.com/v1", "ServiceMonitor").values()
    assert sorted(each["spec"]["selector"]["matchLabels"]["moorage/instance"] for each in monitors) == [
        "platform",
        "platform-batch-jobs",
        "platform-online",
    ]


def test_an_alias_renders_the_same_whether_or_not_it_has_others_beside_it(tmp_path):
    alone = render({}, chart=umbrella(tmp_path / "alone", ALIASES[:1]))
    together = render({}, chart=umbrella(tmp_path / "together", ALIASES))
    assert len(together) == 3 * len(alone)
    assert all(each in together for each in alone)


def test_long_aliases_give_valid_names_and_labels_that_differ(tmp_path):
    chart = umbrella(tmp_path, [{"alias": "a" * 30 + end} for end in "12"])
    services = of_kind("Service", render({}, chart=chart, release="r" * 53))
    names = {text for each in services for text in (each["metadata"]["name"], *each["spec"]["selector"].values())}
    assert len(names) == 5
    assert max(map(len, names)) <= 63
