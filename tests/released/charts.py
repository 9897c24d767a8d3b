"""Each released chart, packaged, with the values of its examples."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.chart.tools import all_values
from tests.released.record import FOLDER


def keep(release):
    """By number, since two releases may have one version."""
    package = FOLDER / f"chart-{len(kept()) + 1}.tgz"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["helm", "package", release / "charts/moorage", "--destination", folder], check=True)
        shutil.move(next(Path(folder).iterdir()), package)
    examples = {
        str(path.parent.relative_to(release / "examples")): yaml.safe_load(path.read_text())
        for path in sorted(release.glob("examples/**/values.yaml"))
    }
    package.with_suffix(".json").write_text(json.dumps(all_values(release) | examples, indent=1) + "\n")


def kept():
    """Each package, with its values by name."""
    return {path: json.loads(path.with_suffix(".json").read_text()) for path in sorted(FOLDER.glob("*.tgz"))}
