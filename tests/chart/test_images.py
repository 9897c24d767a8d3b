import subprocess

import pytest

from tests.chart.tools import run
from tests.support.processes import free_port

pytestmark = pytest.mark.timeout(900)  # The first test waits for the build.


def files_in(root):
    return {
        path.relative_to(root): path.stat().st_size
        for path in root.rglob("*")
        if not path.is_symlink() and path.is_file()
    }


def test_the_runtime_image_adds_under_150_mb_of_compiled_code_and_no_build_tools(images):
    base = files_in(images.root(images.base))
    added = {path: size for path, size in files_in(images.root(images.runtime)).items() if base.get(path) != size}
    assert 50e6 < sum(added.values()) < 150e6
    assert not {"pip", "setuptools", "hatchling", "pip.conf", "pip-ca"} & {
        part for path in added for part in path.parts
    }
    compiled = {(path.parent.parent, path.name.split(".cpython")[0]) for path in added if path.suffix == ".pyc"}
    assert [path for path in added if path.suffix == ".py" and (path.parent, path.stem) not in compiled] == []


@pytest.mark.parametrize(
    ("program", "karmadas"),
    [
        ("scheduler", "/bin/karmada-scheduler"),
        ("descheduler", "/bin/karmada-descheduler"),
        ("estimator", "/bin/karmada-scheduler-estimator"),
    ],
)
def test_an_image_starts_its_program_by_its_entry_point_and_by_karmadas_command(images, program, karmadas):
    image = getattr(images, program)
    config = images.config(image)
    assert config["User"] == "65532:65532"
    assert config["Labels"]["org.opencontainers.image.title"] == f"moorage-{program}"
    version = config["Labels"]["org.opencontainers.image.version"]
    assert run(*images.command(image, args=["version"])).startswith(f"moorage {version} (")
    assert f"Usage: moorage {program} " in run(*images.command(image, command=[karmadas], args=["--help"]))


def test_the_check_of_helm_test_fails_when_a_program_does_not_answer(images):
    url = f"http://127.0.0.1:{free_port()}/readyz"
    argv = images.command(images.scheduler, command=["await-ready", url], env={"AWAIT_SECONDS": "0"})
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stdout.startswith(f"{url}: NOT READY")
