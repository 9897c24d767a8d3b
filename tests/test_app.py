import json
import subprocess
import sys

import pytest

from moorage import Plugin, app, testing


class OnlyB(Plugin):
    def filter(self, cycle, cluster):
        return None if cluster.name == "b" else "cluster(s) were not b"

    def reserve(self, cycle, targets):
        raise SystemExit("a plan reserves nothing")

    pre_bind = bind = post_bind = reserve


@pytest.fixture
def run(capsys, monkeypatch):
    # The command's logging would outlive this test's streams.
    monkeypatch.setattr("moorage.runtime.logs.configure", lambda *_: None)

    def call(*argv, plugins=(OnlyB,)):
        with pytest.raises(SystemExit) as ended:
            app.main(plugins, argv=argv, program="mine")
        return ended.value.code, *capsys.readouterr()

    return call


def test_plugins_passed_in_code_are_on_by_default_and_the_flag_turns_them_off(run, tmp_path):
    objects = [testing.cluster("a"), testing.cluster("b"), testing.binding(replicas=2)]
    (tmp_path / "all.json").write_text("\n".join(map(json.dumps, objects)))
    assert "web-deployment  b (2)" in run("plan", "-f", str(tmp_path))[1]
    assert "web-deployment  a (1), b (1)" in run("plan", "-f", str(tmp_path), "--plugins=*,-OnlyB")[1]


@pytest.mark.parametrize("name", ["OnlyB", "TaintToleration", "Extender"])
def test_a_name_clash_is_an_error(run, name):
    status, _, said = run("plugins", plugins=[OnlyB, type(name, (OnlyB,), {})])
    assert status == 2
    assert said.startswith(f"mine plugins: plugin {name} is registered twice")


def test_flags_without_a_command_are_the_schedulers(run):
    assert run("--plugins=*,OnlyC")[::2] == (
        2,
        "mine scheduler: --plugins: no plugin is named 'OnlyC'; did you mean OnlyB?\n",
    )


def test_the_help_lists_the_plugin(run):
    assert "OnlyB" in run("scheduler", "--help")[1]


def test_an_instance_in_place_of_a_class_is_refused():
    with pytest.raises(TypeError, match="passed as its class"):
        testing.Scheduler(plugins=[OnlyB()])


def test_importing_the_package_is_enough_to_reach_its_public_modules():
    script = "import moorage; moorage.testing.cluster('a'); moorage.app.main([], argv=['version'], program='mine')"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_lone_class_is_told_to_come_in_a_list():
    with pytest.raises(TypeError, match=r"main\(\[Plugin\]\)"):
        app.main(Plugin)
