"""Each released chart, packaged, with the values of its examples."""

import json
import subprocess

import yaml

from tests.chart.tools import all_values
from tests.released.record import FOLDER


def keep(release):
    subprocess.run(["helm", "package", release / "charts/moorage", "--destination", FOLDER], check=True)
    version = yaml.safe_load((release / "charts/moorage/Chart.yaml").read_text())["version"]
    examples = {
        str(path.parent.relative_to(release / "examples")): yaml.safe_load(path.read_text())
        for path in sorted(release.glob("examples/**/values.yaml"))
    }
    (FOLDER / f"moorage-{version}.json").write_text(json.dumps(all_values(release) | examples, indent=1) + "\n")


def kept():
    """Each package, with its values by name."""
    return {path: json.loads(path.with_suffix(".json").read_text()) for path in sorted(FOLDER.glob("*.tgz"))}
