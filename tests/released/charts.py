"""The last released chart, packaged, with the values of its examples."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.chart.tools import all_values
from tests.released.record import FOLDER

PACKAGE = FOLDER / "chart.tgz"
_EXAMPLES = FOLDER / "chart-examples.json"


def keep(release):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["helm", "package", release / "charts/moorage", "--destination", folder], check=True)
        shutil.move(next(Path(folder).iterdir()), PACKAGE)
    shipped = {
        str(path.parent.relative_to(release / "examples")): yaml.safe_load(path.read_text())
        for path in sorted(release.glob("examples/**/values.yaml"))
    }
    _EXAMPLES.write_text(json.dumps(all_values(release) | shipped, indent=1) + "\n")


def examples():
    """Values by name."""
    return json.loads(_EXAMPLES.read_text())
