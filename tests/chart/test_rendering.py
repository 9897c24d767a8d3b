"""What GitOps relies on. The flags themselves are asserted by the suites in charts/moorage/tests."""

import re

import pytest
import yaml

from tests.chart.tools import CHART, all_values, objects_in, of_kind, render, rendered, run, template


@pytest.mark.parametrize("name", all_values())
def test_helm_3_and_4_render_the_same_objects(name):
    assert render(all_values()[name], helm="helm3") == rendered(name)


def test_the_two_helms_are_3_and_4():
    assert [run(helm, "version", "--short")[:3] for helm in ("helm3", "helm")] == ["v3.", "v4."]


def test_the_same_values_render_the_same_bytes():
    assert len({template(all_values()["everything-values"]) for _ in range(4)}) == 1


def test_nothing_depends_on_the_cluster_the_clock_or_chance():
    for path in CHART.glob("templates/**/*.*"):
        actions = " ".join(re.findall(r"{{(?!-? ?/\*)(.*?)}}", path.read_text(), re.DOTALL))
        assert not re.findall(r"\b(?:lookup|now|rand\w+|uuidv4|gen[A-Z]\w+|Capabilities|Revision)\b", actions), path


def test_the_only_hook_is_the_test_and_nothing_is_mounted_by_subpath():
    text = template(all_values()["everything-values"])
    assert re.findall(r"helm.sh/hook: (.*)", text) == ["test"]
    assert "subPath" not in text


def test_a_deployments_selector_is_the_same_under_any_values_and_matches_only_its_own_pods():
    selectors = {}
    for name in all_values():
        deployments = of_kind("Deployment", rendered(name))
        pods = [each["spec"]["template"] for each in deployments] + of_kind("Pod", rendered(name))
        for deployment in deployments:
            selector = deployment["spec"]["selector"]["matchLabels"]
            assert selectors.setdefault(deployment["metadata"]["name"], selector) == selector
            matched = [pod for pod in pods if selector.items() <= pod["metadata"]["labels"].items()]
            assert matched == [deployment["spec"]["template"]]


def test_a_change_of_configuration_or_of_a_plugins_source_rolls_the_pods_that_read_it():
    def pods(profile="a", limit=1, source="import moorage"):
        values = {
            "scheduler": {
                "config": {"profiles": [{"pluginConfig": [{"name": profile}]}]},
                "pluginSources": [{"name": "ours", "files": {"ours.py": source}}],
            },
            "descheduler": {"enabled": True, "config": {"limits": {"maxMoving": limit}}},
            "schedulerEstimator": {"allMembers": {"enabled": True}},
        }
        return {each["metadata"]["name"]: each["spec"]["template"] for each in of_kind("Deployment", render(values))}

    def rolled(after):
        return {name for name in after if after[name] != before[name]}

    before = pods()
    assert rolled(pods(profile="b")) == rolled(pods(source="# b")) == {"moorage-scheduler", "moorage-descheduler"}
    assert rolled(pods(limit=2)) == {"moorage-descheduler"}


ODD = [
    "true",
    "no",
    "010",
    "1e3",
    "~",
    "",
    "*",
    "a: b",
    "- x",
    "# y",
    " z ",
    "{{ .Release.Name }}",
    'q"\\',
    "1\n---\n2",
    "\tif x:\r\n  é = 1\r\n",
    "  a\n\n\n",
]


@pytest.mark.parametrize("helm", ["helm", "helm3"])
def test_odd_strings_stay_strings(helm):
    mapping = {f"k{index}": text for index, text in enumerate(ODD)}
    values = {
        "fullnameOverride": "true",
        "global": {"commonLabels": {"on": "null"}, "imagePullSecrets": ["1e3"]},
        "scheduler": {
            "schedulerName": 'a: "b" $(POD_IP) #c',
            "kubeconfig": "123",
            "kubeconfigKey": "0x10",
            "priorityClassName": "off",
            "extraArgs": ODD,
            "extraEnv": [{"name": name, "value": text} for name, text in mapping.items()],
            "podAnnotations": mapping,
            "config": {"profiles": [{"pluginConfig": [{"name": "Odd", "args": {"odd": ODD}}]}]},
            "pluginSources": [{"name": "odd", "files": mapping}],
            "extraContainers": [{"name": "odd", "image": "1e3", "args": ODD}],
        },
        "extraObjects": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "odd"}, "stringData": mapping}],
    }
    objects = render(values, helm=helm)
    pod = of_kind("Deployment", objects)[0]["spec"]["template"]
    container, extra = pod["spec"]["containers"]
    assert [extra] == values["scheduler"]["extraContainers"]
    assert container["args"][-len(ODD) :] == ODD
    assert '--scheduler-name=a: "b" $$(POD_IP) #c' in container["args"]
    assert container["env"][1:] == values["scheduler"]["extraEnv"]
    assert mapping.items() <= pod["metadata"]["annotations"].items()
    assert pod["metadata"]["labels"]["on"] == "null"
    assert [pod["spec"][key] for key in ("serviceAccountName", "priorityClassName")] == ["true", "off"]
    assert pod["spec"]["imagePullSecrets"] == [{"name": "1e3"}]
    assert pod["spec"]["volumes"][0]["secret"] == {
        "secretName": "123",
        "items": [{"key": "0x10", "path": "kubeconfig"}],
    }
    configuration, source = of_kind("ConfigMap", objects)
    assert (
        yaml.safe_load(configuration["data"]["scheduler.yaml"])["profiles"] == values["scheduler"]["config"]["profiles"]
    )
    assert source["data"] == mapping
    assert of_kind("Secret", objects) == values["extraObjects"]


def test_every_value_that_may_be_null_can_be():
    def optional(schema):
        return {
            key: optional(child) if key in schema.get("required", []) else None
            for key, child in schema["properties"].items()
            if (key != "enabled" and key not in schema.get("required", [])) or "properties" in child
        }

    values = optional(yaml.safe_load((CHART / "values.schema.json").read_text()))
    values["descheduler"]["enabled"] = True
    values["schedulerEstimator"]["memberClusters"] = [{"clusterName": "a"}]
    text = template(values)
    assert len(of_kind("Deployment", objects_in(text))) == 3
    assert not re.findall(r".*(?:<nil>|<no value>|%!|=null).*", text)


def test_the_longest_release_names_give_valid_names_that_differ():
    def services(release):
        return {each["metadata"]["name"] for each in of_kind("Service", render(values, release=release))}

    values = {"descheduler": {"enabled": True}}
    names = services("a" * 52 + "1") | services("a" * 52 + "2")
    assert len(names) == 4
    assert max(map(len, names)) <= 63
