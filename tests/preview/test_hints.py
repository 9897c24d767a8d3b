"""`explain` names the plugin that would help, and `plan` reads labels from the manifests."""

import json
from pathlib import Path

import pytest

from moorage import testing
from tests.framework.test_metadata import DEPLOYMENTS, FLEET, PCI, WEB, PciOnly
from tests.plugins.placements import binding, cluster, fleet
from tests.recorded import suites
from tests.support.objects import SETTLED

POD = {"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "1"}}}]}}
SPEC = {"spec": {"replicas": 1, "template": POD}}


def hints(moorage, name, *arguments):
    return json.loads(moorage("explain", name, "-o", "json", *arguments).out)["hints"]


@pytest.mark.parametrize("name", [name for name in suites.NAMES if name.startswith("remedies/")])
def test_each_fault_of_karmada_gets_the_name_of_its_remedy(moorage, name):
    suite = suites.read(name)
    *gates, plugins = suite["flags"]
    arguments, plugin = (
        [f"deployment/{suite['cases'][0]['name']}", *suites.objects(suite), *gates, "--preset=karmada"],
        plugins.split(",")[1],
    )
    assert any(f"The plugin {plugin} " in each for each in hints(moorage, *arguments))
    assert not any(plugin in each for each in hints(moorage, *arguments, plugins))


def test_a_plain_decision_gets_no_hint(moorage):
    assert hints(moorage, "deployment/web", *fleet(a=9, b=3), binding(4)) == []


def test_scores_that_changed_nothing_are_pointed_out(moorage):
    Path("config.json").write_text(
        config(profiles=[{"pluginConfig": [{"name": "ClusterProperty", "args": {"label": "cost"}}]}])
    )
    objects = cluster("a", 9, labels={"cost": "2"}), cluster("b", 5, labels={"cost": "1"}), binding(4, "Aggregated")
    said = moorage("explain", "deployment/web", *objects, "--config=config.json", "--plugins=*,ClusterProperty").out
    assert "Hint: The scores changed nothing" in said
    assert "With it, it would run on b (4)." in " ".join(said.split())
    assert not hints(
        moorage, "deployment/web", *objects, "--config=config.json", "--plugins=*,ClusterProperty,PreferHighScore"
    )


def config(**content):
    return json.dumps({"apiVersion": "moorage/v1alpha1", "kind": "SchedulerConfiguration", **content})


def test_a_plan_shows_the_move_that_a_new_label_brings(placed):
    Path("config.json").write_text(config(**DEPLOYMENTS))
    written = PCI | SPEC | {"metadata": {"name": "web", "labels": {"pci": "true"}}}
    settled = WEB | {"status": SETTLED}
    assert placed(*FLEET, settled, testing.workload(WEB) | SPEC, PciOnly, "--config=config.json") == {
        "web": {"open": 1}
    }
    assert placed(*FLEET, settled, written, PciOnly, "--config=config.json") == {"web": {"pci": 1}}


def test_a_plan_fails_like_the_scheduler_when_the_kind_is_not_named(moorage):
    said = moorage("plan", *FLEET, testing.binding(), PCI | SPEC, PciOnly).out
    assert "to metadataOf" in " ".join(said.split())
