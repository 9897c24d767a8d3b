import re
from pathlib import Path

import pytest

from moorage.cli.main import main

FILES = sorted((Path(__file__).parent / "previews").glob("*.yaml"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_plan_exits_as_its_file_says(file):
    text = file.read_text()
    flags, status = re.search(r"moorage plan -f THIS(.*)", text)[1], re.search(r"Expected: exit (\d)", text)[1]
    assert main(["plan", "-f", str(file), *flags.split()]) == int(status)
