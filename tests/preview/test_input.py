import io
import json
import os
from pathlib import Path

import pytest
import yaml

from moorage.preview.input import files
from tests.preview.objects import binding, cluster, deployment, policy, stored


def save(path, *objects):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("---\n".join(each if isinstance(each, str) else yaml.safe_dump(each) for each in objects))
    return path


def untyped(body):
    return {key: value for key, value in body.items() if key not in ("apiVersion", "kind")}


def as_list(*items):
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


@pytest.mark.parametrize(
    "document",
    [
        as_list(cluster("a"), cluster("b")),
        as_list(as_list(cluster("a")), None, cluster("b"), as_list() | {"items": None}),
        [cluster("a"), cluster("b")],
        {
            "apiVersion": "cluster.karmada.io/v1alpha1",
            "kind": "ClusterList",
            "items": [untyped(cluster("a")), cluster("b")],
        },
    ],
)
def test_lists_of_every_form_are_taken_apart(load, document):
    assert list(load(paths=[save("list.yaml", document)]).clusters) == ["a", "b"]


def test_a_folder_is_read_with_its_subfolders_and_without_what_is_not_kubernetes(load):
    save("git/a.YAML", cluster("a"))
    save("git/deep/er/b.yml", cluster("b"))
    save("git/.github/ci.yaml", "broken: [")
    save("git/README.md", "broken: [")
    save("git/values.yaml", {"replicaCount": 3})
    Path("git/deep/loop").symlink_to("..")
    loaded = load(paths=["git"])
    assert list(loaded.clusters) == ["a", "b"]
    assert loaded.notices == ["git/values.yaml:1: skipped: not a Kubernetes object"]


def test_standard_input_is_read_and_an_empty_pipe_is_mentioned(load, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(cluster("a")).encode("utf-16"))))
    assert list(load(paths=["-"]).clusters) == ["a"]
    assert load(paths=["-", save("b.yaml", cluster("b"))]).notices == ["<stdin>: holds no objects"]


def test_other_projects_kinds_are_passed_over(load):
    other = {"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Cluster", "metadata": {"name": "capi"}}
    loaded = load(other, {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}})
    assert (list(loaded.clusters), loaded.bindings, loaded.notices) == (["spare"], {}, [])


def test_all_faults_come_at_once_with_file_line_object_and_field(load):
    Path("a.yaml").write_text(
        "apiVersion: work.karmada.io/v1alpha2\nkind: ResourceBinding\nmetadata: {name: web}\nspec:\n"
        "  replicas: many\n  clusters:\n  - name: a\n  - name: b\n    replicas: []\n"
        "---\nkey: [\n"
        "---\napiVersion: v1\nkind: Service\nmetadata:\n  name: web\n  labels:\n    version: 1.5\n"
        "---\nkind: Cluster\n"
    )
    Path("empty").mkdir()
    assert sorted(load(paths=["a.yaml", "missing.yaml", "empty"]).faults) == [
        "a.yaml:12: not valid YAML: did not find expected node content",
        "a.yaml:18: Service default/web: metadata.labels.version: must be text, not 1.5; put it in quotes",
        "a.yaml:20: not a Kubernetes object: it has no apiVersion",
        "a.yaml:5: ResourceBinding default/web: spec.replicas: Expected `int`, got `str`",
        "a.yaml:9: ResourceBinding default/web: spec.clusters[1].replicas: Expected `int`, got `array`",
        "empty: the folder has no .yaml, .yml or .json file",
        "missing.yaml: No such file or directory",
    ]


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (binding("web") | {"apiVersion": "work.karmada.io/v1alpha1"}, "must be work.karmada.io/v1alpha2"),
        (policy("p") | {"kind": "PropogationPolicy"}, "did you mean PropagationPolicy?"),
        (cluster("a") | {"kind": " Cluster "}, "' Cluster ' is not a valid kind"),
        (deployment("web") | {"apiVersion": "apps/v1\xa0"}, r"'apps/v1\xa0' is not a valid apiVersion"),
        (cluster("a") | {"metadata": {}}, "metadata.name: is required"),
        (cluster("a") | {"metadata": "a"}, "metadata: must be a mapping"),
        ({"apiVersion": "v1", "items": [cluster("a")]}, "cut short"),
        (as_list() | {"items": {}}, "items: must be a list"),
        (as_list(7), "expected a Kubernetes object"),
    ],
)
def test_an_object_that_would_otherwise_be_lost_is_a_fault(load, body, fault):
    (only,) = load(body).faults
    assert fault in only


def test_a_file_past_the_size_limit_is_refused_unread(load):
    Path("huge.yaml").touch()
    os.truncate("huge.yaml", files.MAX_BYTES + 1)
    assert load(paths=["huge.yaml"]).faults == ["huge.yaml: larger than the limit of 2 GiB"]


def test_of_two_objects_with_one_name_the_later_counts(load):
    first, second = save("1.yaml", cluster("a", region="old")), save("2.yaml", cluster("a", region="new"))
    assert load(paths=[first, first]).notices == []
    loaded = load(paths=[first, second])
    assert loaded.clusters["a"].region == "new"
    assert loaded.notices == ["2.yaml:1: Cluster a: replaces a different object of the same name in 1.yaml"]


def test_a_written_cluster_edits_a_stored_one(load):
    edit = {**untyped(cluster("a")), "metadata": {"name": "a", "labels": {"tier": "gold", "old": None}}, "status": {}}
    loaded = load(stored(cluster("a", labels={"env": "prod", "old": "x"}, region="eu")), cluster("a") | edit)
    edited = loaded.clusters["a"]
    assert (edited.labels, edited.region, loaded.notices) == ({"env": "prod", "tier": "gold"}, "eu", [])
    assert edited.apis


def test_an_object_without_a_namespace_takes_the_given_one(load):
    loaded = load(deployment("web", namespace=None), policy("p"), namespace="shop")
    assert loaded.bindings["web-deployment"]["metadata"]["namespace"] == "shop"


def test_the_api_servers_defaults_are_applied(load):
    loaded = load(cluster("a", zone="z1"), binding("web", scheduling={"replicaDivisionPreference": "Aggregated"}))
    assert loaded.clusters["a"].zones == ("z1",)
    scheduling = loaded.bindings["web-deployment"]["spec"]["placement"]["replicaScheduling"]
    assert scheduling["replicaSchedulingType"] == "Divided"


@pytest.mark.parametrize(
    ("objects", "notice"),
    [
        ([cluster("new") | {"status": None}], "Cluster new: no status.apiEnablements"),
        ([{"apiVersion": "moorage/v1alpha1", "kind": "SchedulerConfiguration"}], "name it with --config"),
        ([cluster("a") | {"kind": "Member"}], "not used"),
        ([cluster("a", labels={"env": "prod "})], "metadata.labels.env: 'env=prod ' is not a valid label"),
        ([cluster("a", zones=["eu\u2011a"])], r"spec.zones: 'eu\u2011a' has characters"),
        (
            [deployment("web"), policy("p", placement={"clusterAffinity": {"exclude": ["spar"]}})],
            "spec.placement.clusterAffinity.exclude[0]: there is no cluster 'spar'; did you mean spare?",
        ),
    ],
)
def test_a_likely_slip_is_mentioned(load, objects, notice):
    (only,) = load(*objects).notices
    assert notice in only


@pytest.mark.parametrize("namespace", ["SHOP", " shop ", "shop.", "x" * 64])
def test_a_namespace_that_cannot_exist_is_mentioned(load, namespace):
    notices = load(deployment("web", namespace=namespace)).notices
    assert any(f"metadata.namespace: {namespace!r} is not a valid namespace" in each for each in notices)


def test_an_unknown_field_of_resources_is_refused_and_no_mapping_is_quoted(load):
    faults = load(deployment("web", replicas={"a": 1}, containers=[{"resources": {"cpu": "1"}}])).faults
    assert [fault.partition("shop/web: ")[2] for fault in faults] == [
        "spec.replicas: must be a whole number, not a mapping",
        "spec.template.spec.containers[0].resources.cpu: unknown field",
    ]
