"""The recipes of docs/placements.md, from chart values through helm to `moorage plan`."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from moorage import testing
from moorage.cli.main import main
from tests.plugins.placements import binding

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples/placements"
PAGE = (ROOT / "docs/placements.md").read_text()
RECIPES = sorted(path.parent.name for path in EXAMPLES.glob("*/values.yaml"))
SHOWN = dict(re.findall(r"examples/placements/([\w-]+)\) \| `(.*?)`", PAGE))


def section(title):
    return re.search(rf"^#+ {title}\n(.*?)^#", PAGE, re.MULTILINE | re.DOTALL | re.IGNORECASE)[1]


def yaml_blocks(text):
    return [yaml.safe_load(block) for block in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)]


def rendered(values):
    """The scheduler's --plugins flag if it has one, and its configuration files."""
    if not shutil.which("helm"):
        pytest.skip("helm is not on PATH")
    command = ["helm", "template", "moorage", ROOT / "charts/moorage", "-f", values]
    manifests = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    objects = [each for each in yaml.load_all(manifests, yaml.CSafeLoader) if each]
    texts = [text for each in objects if each["kind"] == "ConfigMap" for text in each["data"].values()]
    files = [yaml.safe_load(text) for text in texts if "kind: SchedulerConfiguration" in text]
    return re.findall(r"--plugins=[^\s\"']+", manifests), files


def test_the_page_and_the_examples_have_the_same_recipes():
    assert sorted(SHOWN) == RECIPES


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_gives_the_result_that_the_page_shows(name, capsys, monkeypatch):
    monkeypatch.chdir(EXAMPLES / name)
    plugins, files = rendered("values.yaml")
    configs = list(Path().glob("config.yaml"))
    assert files == [yaml.safe_load(path.read_text()) for path in configs]

    plan = ["plan", "-f", "../clusters.yaml", "-f", "workload.yaml"]
    for settings in ([*plugins, *(f"--config={path}" for path in configs)], ["--values", "values.yaml"]):
        assert main([*plan, *settings]) == 0
        assert SHOWN[name] in capsys.readouterr().out
    main(plan if plugins else [*plan, "--preset=karmada"])
    assert SHOWN[name] not in capsys.readouterr().out, "the recipe would work without its plugins"


def test_the_pages_named_instances_each_give_a_score():
    [values] = yaml_blocks(section("ClusterProperty"))
    fleet = list(yaml.safe_load_all((EXAMPLES / "clusters.yaml").read_text()))
    outcome = testing.decide(binding(10, "Aggregated"), fleet, config=values["scheduler"]["config"])
    assert outcome.scores["ClusterProperty/cost"]["onprem"] == outcome.scores["ClusterProperty/room"]["cloud-a"] == 100
    assert outcome.targets == {"cloud-b": 10}
