import importlib.metadata
import os
import subprocess
import sys
import types

import pytest

from moorage.cli import main
from moorage.cli.flags import declare
from moorage.cli.flags.command import Command
from moorage.cli.groups import service
from moorage.runtime import logs


class Named(declare.Flags):
    name: str = declare.argument("NAME", "What to look at.")


@pytest.fixture
def calls(monkeypatch):
    """Adds the commands `serve` and `look`, and records their runs."""
    seen = []
    monkeypatch.setattr(logs, "configure", lambda *_: None)
    for name, settings in (("serve", service.Service), ("look", Named)):
        command = Command(
            settings=settings,
            run=lambda *call: seen.append(call) or 7,
            epilogue=lambda invocation: f"{len(invocation.plugins)} extra plugins",
        )
        monkeypatch.setitem(sys.modules, f"fake_{name}", types.SimpleNamespace(COMMAND=command))
        monkeypatch.setitem(main.COMMANDS, name, main.Listing(f"fake_{name}", "A summary."))
    return seen


def test_a_command_gets_its_settings_the_programs_name_and_the_plugins(calls):
    assert main.main(["serve", "-v4"], program="ours", plugins=[dict]) == 7
    [(settings, invocation)] = calls
    assert (settings.logging.v, invocation.program, invocation.plugins) == (4, "ours", (dict,))


@pytest.mark.parametrize(
    ("argv", "line"),
    [
        (["sreve"], 'moorage: unknown command "sreve"; did you mean serve?'),
        (["serve", "--mastr"], "moorage serve: unknown flag --mastr; did you mean --master?"),
        (["serve", "a\x1b\n"], 'moorage serve: unexpected argument "a\\x1b\\n"'),
        (["version", "now"], 'moorage: unexpected argument "now"'),
    ],
)
def test_a_usage_error_is_one_line_and_exits_2(calls, capsys, argv, line):
    assert main.main(argv) == 2
    assert capsys.readouterr() == ("", line + "\n")
    assert not calls


@pytest.mark.parametrize("argv", [["version"], ["--version"], ["serve", "version"], ["serve", "--v=4", "version"]])
def test_version_works_before_and_after_a_command(calls, capsys, argv):
    assert main.main(argv) == 0
    assert capsys.readouterr().out.startswith(f"moorage {importlib.metadata.version('moorage')} (")


def test_an_argument_may_be_called_version(calls):
    main.main(["look", "version"])
    assert calls[0][0].name == "version"


@pytest.mark.parametrize("argv", [["help", "serve"], ["serve", "help"], ["serve", "-h"], ["serve", "-v=-1", "--help"]])
def test_help_groups_the_flags_and_shows_defaults(calls, capsys, argv):
    assert main.main(argv, program="ours", plugins=[dict]) == 0
    text = capsys.readouterr().out
    for expected in ("Usage: ours serve [flags]", "\nLogging:\n  -v, --v INT", "Default: :8080", "1 extra plugins"):
        assert expected in text


@pytest.mark.parametrize("name", list(main.COMMANDS))
def test_every_listed_command_describes_itself(capsys, name):
    assert main.main([name, "--help"]) == 0
    assert f"Usage: moorage {name}" in capsys.readouterr().out


def test_the_overview_loads_no_heavy_library_and_limits_numpys_threads():
    code = (
        "import os, sys; from moorage.cli.main import main; main(['--help']);"
        "print({'numpy', 'aiohttp', 'grpc', 'kubernetes'} & sys.modules.keys(), os.environ['OPENBLAS_NUM_THREADS'])"
    )
    env = {name: value for name, value in os.environ.items() if name != "OPENBLAS_NUM_THREADS"}
    assert subprocess.check_output([sys.executable, "-c", code], text=True, env=env).endswith("set() 1\n")


@pytest.mark.parametrize(
    ("words", "expected"),
    [("sched", "scheduler"), ("scheduler --kubec", "--kubeconfig"), ("scheduler --logging-format j", "json")],
)
def test_bash_completes_commands_flags_and_choices(words, expected):
    script = f"""
        moorage() {{ "$PYTHON" -m moorage "$@"; }}
        eval "$(moorage completion bash)"
        COMP_WORDS=(moorage {words}) COMP_CWORD={len(words.split())}
        _moorage && echo "${{COMPREPLY[*]}}"
    """
    env = os.environ | {"PYTHON": sys.executable}
    assert subprocess.check_output(["bash", "-c", script], text=True, env=env).strip() == expected


PLAN = "plan -f examples/fleet -f examples/workloads"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("version >/dev/full", "moorage: cannot write the output: No space left on device\n"),
        ("version >&-", "moorage: cannot write the output: Bad file descriptor\n"),
        ("plugins >/dev/full", "moorage plugins: cannot write the output: No space left on device\n"),
        (f"{PLAN} -o json >/dev/full", "moorage plan: cannot write the output: No space left on device\n"),
        (f"{PLAN} >/dev/full 2>&1", ""),
        ("plan --nonsense 2>&-", ""),
        ("plan -f - <&-", "moorage plan: <stdin>: standard input is closed\n"),
    ],
)
def test_a_full_disk_or_a_closed_stream_exits_2(pytestconfig, line, complaint):
    shell = ["sh", "-c", f'"$0" -m moorage {line}', sys.executable]
    done = subprocess.run(shell, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.endswith(complaint)
    assert "Traceback" not in done.stderr
