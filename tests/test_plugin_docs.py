"""The reference pages say what the code has."""

import dataclasses
import inspect
import re
from pathlib import Path

import pytest
import yaml

import moorage
from moorage import app, placing, plugins, testing
from moorage.cli.groups import config_keys
from moorage.framework import points

DOCS = Path(__file__).parent.parent / "docs"
REFERENCE = (DOCS / "plugin-api.md").read_text()
CONFIGURATION = (DOCS / "configuration.md").read_text()


def attributes(name):
    """Those in the first column of the table under a class's heading."""
    section = re.search(rf"^### `{name}`\n(.*?)(?=^#|\Z)", REFERENCE, re.M | re.S)[1]
    return {found for cell in re.findall(r"^\| (`.*?) \|", section, re.M) for found in re.findall(r"`(\w+)", cell)}


@pytest.fixture(scope="module")
def objects():
    seen = {}

    class Looks(moorage.Plugin):
        def __init__(self, handle):
            seen["Handle"] = handle

        def select(self, cycle, candidates):
            seen.update(Cycle=cycle, Candidates=candidates, Fleet=cycle.fleet, Cluster=candidates.clusters[0])
            seen.update(Binding=cycle.binding, Placement=cycle.placement)
            return candidates

    with testing.Scheduler([testing.cluster("a")], plugins=[Looks]) as scheduler:
        seen.update(Outcome=scheduler.decide(testing.binding()), Scheduler=scheduler)
    return seen


def test_the_reference_mentions_every_public_name_and_hook():
    names = [*moorage.__all__, *app.__all__, *placing.__all__, *testing.__all__, *points.HOOKS]
    names += [*inspect.signature(testing.cluster).parameters, *inspect.signature(testing.binding).parameters]
    names += [field.name for field in dataclasses.fields(moorage.Bounds)]
    assert [name for name in names if not re.search(rf"`(async )?{name}[`(]", REFERENCE)] == []


@pytest.mark.parametrize("name", ["Cycle", "Candidates", "Fleet", "Handle", "Scheduler", "Outcome"])
def test_the_reference_lists_exactly_these_classes_attributes(objects, name):
    assert attributes(name) == {each for each in dir(objects[name]) if not each.startswith("_")}


@pytest.mark.parametrize("name", ["Cluster", "Binding", "Placement"])
def test_the_attributes_that_it_makes_public_of_these_exist(objects, name):
    assert set() < attributes(name) <= set(dir(objects[name]))


def test_the_configuration_page_has_every_setting_and_its_file_is_valid():
    assert [key for _, keys in config_keys.SECTIONS.values() for key in keys if f"`{key}`" not in CONFIGURATION] == []
    testing.Scheduler(config=re.search(r"```yaml\n(.*?)```", CONFIGURATION, re.S)[1]).close()


def test_the_faults_that_the_configuration_page_shows_are_those_of_its_file_when_damaged():
    text = re.search(r"```yaml\n(.*?)```", CONFIGURATION, re.S)[1]
    with pytest.raises(testing.ConfigurationError) as raised:
        testing.Scheduler(config=text.replace("leaseDuration", "leaseduration").replace("weight: 2", "weight: -2"))
    shown = re.findall(r"^moorage plugins: scheduler\.yaml(.*)", CONFIGURATION, re.M)
    assert str(raised.value).splitlines() == [f"config{line}" for line in shown]


@pytest.mark.parametrize(
    ("purpose", "expression"),
    re.findall(r"^\| (.*) \| `(.*)` \|$", CONFIGURATION.partition("| For | Write |")[2], re.M),
)
def test_the_expressions_on_the_configuration_page_run_on_a_bare_cluster(purpose, expression):
    args = {"ClusterExpression": {"score" if "score" in purpose else "filter": expression.replace(r"\|", "|")}}
    outcome = testing.decide(
        testing.binding(), [testing.cluster("a")], flags=["--plugins=ClusterExpression"], args=args
    )
    assert outcome.reason in ("Success", "NoClusterFit")


def test_one_table_has_every_built_in_plugin_and_marks_those_of_the_recommended_values():
    table = CONFIGURATION.partition("## Built-in plugins")[2].partition("\n## ")[0]
    rows = [line.split(" | ") for line in table.splitlines() if line.startswith(("| `", "| [`"))]
    states = {name: state for names, state, _ in rows for name in re.findall(r"`(\w+)`", names)}
    assert {name: state.partition(",")[0] for name, state in states.items()} == {
        each.name: "core" if each.core else "default" if each.on_by_default else "off" for each in plugins.BUILT_IN
    }
    values = yaml.safe_load((DOCS.parent / "examples/values/recommended.yaml").read_text())
    assert {"*", *(name for name in states if "recommended" in states[name])} == set(values["scheduler"]["plugins"])
