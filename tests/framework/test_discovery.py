"""Plugins from installed packages and from `--plugin-dir`."""

import sys
from pathlib import Path

import pytest
import structlog

from moorage import Plugin, testing

CLUSTERS = [testing.cluster("a"), testing.cluster("b")]
ONLY_B = """
import moorage

class OnlyB(moorage.Plugin):
    def filter(self, cycle, cluster):
        return None if cluster.name == "b" else "cluster(s) were not b"
"""


@pytest.fixture(autouse=True)
def own_imports(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__file__", "")).startswith(str(tmp_path)):
            del sys.modules[name]


def write(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory


def package(name, source, entry="OnlyB"):
    """The files that pip would install."""
    return {
        f"{name}.py": source,
        f"{name}-1.0.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{name}-1.0.dist-info/RECORD": f"{name}.py,,\n",
        f"{name}-1.0.dist-info/entry_points.txt": f"[moorage.plugins]\n{entry} = {name}:OnlyB\n",
    }


@pytest.fixture
def install(tmp_path):
    sys.path.insert(0, str(tmp_path / "site"))
    return lambda files: write(tmp_path / "site", files)


def placed(*flags, **options):
    return list(testing.decide(testing.binding(replicas=2), CLUSTERS, flags=flags, **options).targets)


def test_an_installed_plugin_is_not_even_imported_until_it_is_named(install):
    install(package("only_b", ONLY_B))
    assert placed() == ["a", "b"]
    assert "only_b" not in sys.modules
    assert placed("--plugins=*,OnlyB") == ["b"]


@pytest.mark.parametrize("source", ["import sys; sys.exit(3)", "import cuda_toolkit", "def (", "OnlyB = 5", ""])
def test_a_broken_plugin_harms_nobody_until_it_is_named(install, source):
    install(package("broken", source))
    assert placed() == ["a", "b"]
    with pytest.raises(testing.ConfigurationError, match="plugin OnlyB"):
        placed("--plugins=*,OnlyB")


@pytest.mark.parametrize("entry", ["no good name", "TaintToleration", "line without a value\nOnlyB"])
def test_an_entry_point_that_cannot_be_used_is_warned_of(install, entry):
    install(package("odd", ONLY_B, entry))
    with structlog.testing.capture_logs() as logged:
        assert placed() == ["a", "b"]
    assert "passed over" in logged[0]["event"]


def test_a_name_that_two_packages_claim_is_an_error_once_it_is_used(install):
    install(package("one", ONLY_B) | package("two", ONLY_B))
    assert placed() == ["a", "b"]
    with pytest.raises(testing.ConfigurationError, match=r"OnlyB is registered twice: (one|two) 1.0, and (one|two)"):
        placed("--plugins=*,OnlyB")


def test_a_built_in_that_is_off_never_silently_takes_the_place_of_an_installed_plugin(install):
    install(package("mine", ONLY_B, "CapacityFit"))
    with pytest.raises(testing.ConfigurationError, match=r"registered twice: built-in, and mine 1\.0"):
        placed("--plugins=*,CapacityFit")


def test_an_installed_plugin_may_also_be_passed_in_code_but_another_of_its_name_may_not(install):
    install(package("only_b", ONLY_B))
    from only_b import OnlyB

    assert placed(plugins=[OnlyB]) == ["b"]
    with pytest.raises(testing.ConfigurationError, match="registered twice"):
        placed(plugins=[type("OnlyB", (Plugin,), {"filter": OnlyB.filter})])


@pytest.mark.parametrize(
    "files",
    [
        {"only_b.py": ONLY_B},
        {"only-b.py": ONLY_B},
        {"only.b.py": ONLY_B},
        {"queue.py": ONLY_B},
        {"ours/__init__.py": ONLY_B},
        {"json/__init__.py": "", "json/b.py": f"from . import other\n{ONLY_B}", "json/other.py": ""},
        {"b.py": "\ufeff" + ONLY_B.replace("\n", "\r\n")},
        {"b.py": ONLY_B.replace("import moorage", "from moorage import Plugin as P").replace("moorage.Plugin", "P")},
        {"base.py": ONLY_B.replace("OnlyB", "_Base"), "b.py": "import base\nclass OnlyB(base._Base): ..."},
        {"b.py": ONLY_B.replace("class OnlyB", "N = 'OnlyB'\nclass Other") + "    name = N\n"},
        {"b.py": ONLY_B, "bad.py": "def (", "raises.py": "raise SystemExit", "notes.txt": "class"},
        package("only_b", ONLY_B),
    ],
    ids=lambda files: "+".join(files)[:40],
)
def test_a_plugin_in_a_directory_is_off_until_it_is_named(tmp_path, files):
    flag, before = f"--plugin-dir={write(tmp_path, files)}", list(sys.path)
    assert placed(flag) == ["a", "b"]
    assert sys.path == before
    assert placed(flag, "--plugins=*,OnlyB") == placed(flag, flag, "--plugins=*,OnlyB") == ["b"]
    with pytest.raises(testing.ConfigurationError, match="no plugin is named 'OnlyB'"):
        placed("--plugins=*,OnlyB")


def test_a_mounted_config_map_holds_each_plugin_once(tmp_path):
    write(tmp_path, {"..2026_01_01/only_b.py": ONLY_B})
    (tmp_path / "..data").symlink_to("..2026_01_01")
    (tmp_path / "only_b.py").symlink_to("..data/only_b.py")
    assert placed(f"--plugin-dir={tmp_path}", "--plugins=*,OnlyB") == ["b"]


def test_modules_of_one_name_in_two_directories_stay_apart(tmp_path):
    first = write(tmp_path / "1", {"plugin.py": ONLY_B})
    second = write(tmp_path / "2", {"plugin.py": ONLY_B.replace("OnlyB", "OnlyA").replace('"b"', '"a"')})
    assert placed(f"--plugin-dir={first}", f"--plugin-dir={second}", "--plugins=*,OnlyB,OnlyA") == []


def test_a_library_in_the_directory_never_replaces_the_schedulers_own(tmp_path):
    write(tmp_path, {"colorsys.py": "raise SystemExit", "only_b.py": f"import colorsys\n{ONLY_B}"})
    sys.modules.pop("colorsys", None)
    assert placed(f"--plugin-dir={tmp_path}", "--plugins=*,OnlyB") == ["b"]


def test_a_package_in_the_directory_is_never_silently_swapped_for_an_installed_copy(tmp_path, install):
    install({"only_b.py": ONLY_B})
    with pytest.raises(testing.ConfigurationError, match="only_b is also installed outside"):
        placed(f"--plugin-dir={write(tmp_path / 'dir', package('only_b', ONLY_B))}", "--plugins=*,OnlyB")


def test_a_missing_directory_is_an_error_and_an_empty_one_a_warning(tmp_path):
    with pytest.raises(testing.ConfigurationError, match=r"--plugin-dir: .*: cannot be read: No such file"):
        placed(f"--plugin-dir={Path(tmp_path, 'gone')}")
    with structlog.testing.capture_logs() as logged:
        placed(f"--plugin-dir={tmp_path}")
    assert "holds no plugin" in logged[0]["event"]
