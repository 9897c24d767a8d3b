"""Runs a page of the manual as its reader would.

A block with `file=NAME` is saved. In a `console` block each `$` line is run, and must print the lines below it, in
which `...` stands for anything. It must exit with 0, unless it ends in `# exits with N` or `# until Ctrl-C`.
"""

import re
import subprocess
from pathlib import Path

from tests.support.processes import eventually

ROOT = Path(__file__).parents[2]


def follow(page, folder, environment, wait=lambda condition: eventually(condition, timeout=120)):
    """Returns how many commands it ran. `wait` polls a condition, and may keep other things going meanwhile."""
    for name in ("examples", "charts", "pyproject.toml"):
        if not (folder / name).exists():
            (folder / name).symlink_to(ROOT / name)
    count = 0
    for language, file, text in re.findall(
        r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S
    ):
        assert file or language in ("console", "yaml"), f"{page} has a {language} block that nothing runs"
        if file:
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_text(text)
        for step in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.M)[1:] if language == "console" else ():
            command, *shown = step.splitlines()
            _run(command, shown, folder, environment, wait)
            count += 1
    return count


def _run(command, shown, folder, environment, wait):
    log = folder / "printed.log"

    def unprinted():
        patterns = {line: " +".join(map(re.escape, line.split())).replace(re.escape("..."), ".*") for line in shown}
        return [line for line, pattern in patterns.items() if not re.search(pattern, log.read_text())]

    with log.open("w") as output:
        process = subprocess.Popen(
            ["bash", "-c", f"exec {command}"], cwd=folder, env=environment, stdout=output, stderr=output
        )
    try:
        if command.endswith("# until Ctrl-C"):
            wait(lambda: process.poll() is not None or not unprinted())
        else:
            wait(lambda: process.poll() is not None)
            expected = re.search(r"# exits with (\d+)$", command)
            assert process.returncode == int(expected[1] if expected else 0), f"{command}\n{log.read_text()}"
        assert unprinted() == [], f"{command}\n{log.read_text()}"
    finally:
        process.kill()
        process.wait()
