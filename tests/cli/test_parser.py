import dataclasses
import re
from pathlib import Path
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.cli.flags import declare, parser
from moorage.cli.flags.declare import Flags, argument, flag, group
from moorage.cli.flags.values import Duration, Repeated
from moorage.cli.groups import service
from moorage.errors import UsageError


class Daemon(service.Service):
    name: str = flag("default", "A name.")
    plugins: tuple[str, ...] = flag(("*",), "A comma list.")
    scale: Repeated = flag((), "A list that is not split.")
    files: tuple[Path, ...] = flag((), "Files.", name="filename", short="f")
    config: Path | None = flag(None, "A file.")
    limit: int | None = flag(None, "A number.")
    everywhere: bool = flag(False, "A switch.", short="A")
    timeout: Duration = flag(3.0, "A duration.")
    output: Literal["table", "json"] = flag("table", "A choice.", short="o")
    election: service.LeaderElection = group(leader_elect_resource_name="other")
    endpoints: service.Endpoints = group(health_probe_bind_address=":10358")

    def problems(self):
        if not self.name:
            yield "--name should not be empty"


class Tool(Flags):
    target: str = argument("NAME", "Required.")
    rest: tuple[Path, ...] = argument("PATH", "Optional.", default=())
    quiet: bool = flag(False, "A switch.")


def parse(*argv):
    return parser.parse(Daemon, argv)


def test_a_program_can_change_a_groups_defaults():
    settings = parse()
    assert settings.election.leader_elect_resource_name == "other"
    assert (settings.endpoints.metrics_bind_address, settings.endpoints.health_probe_bind_address) == (
        ":8080",
        ":10358",
    )


def test_settings_are_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        parse().name = "other"


@pytest.mark.parametrize("argv", ["-v=4", "-v4", "-v 4", "--v 4", "--v=4", "-Av4", "-v=1 -v=4", "-v=0x4", "-v=04"])
def test_every_spelling_of_verbosity(argv):
    assert parse(*argv.split()).logging.v == 4


@pytest.mark.parametrize(
    ("argv", "field", "value"),
    [
        (["--everywhere"], "everywhere", True),
        (["--everywhere", "--everywhere=F"], "everywhere", False),
        (["-A=false"], "everywhere", False),
        (["--name", "--timeout"], "name", "--timeout"),
        (["--name=a=b_c"], "name", "a=b_c"),
        (["--plugins=A,B", "--plugins", "-C"], "plugins", ("A", "B", "-C")),
        (["--plugins="], "plugins", ()),
        (['--plugins="A,B",C'], "plugins", ("A,B", "C")),
        (["--scale=a,b", "--scale=c"], "scale", ("a,b", "c")),
        (["-f", "-", "-fa,b"], "files", (Path("-"), Path("a,b"))),
        (["--config="], "config", None),
        (["--limit=010"], "limit", 8),
        (["--timeout", "1m30s"], "timeout", 90),
        (["-ojson"], "output", "json"),
    ],
)
def test_values_are_read_as_pflag_reads_them(argv, field, value):
    assert getattr(parse(*argv), field) == value


def test_an_underscore_reads_as_a_hyphen():
    assert parse("--leader_elect=false").election.leader_elect is False


def test_repeated_feature_gates_merge():
    gates = parse("--feature-gates=AllAlpha=true", "--feature-gates=WorkloadAffinity=false").feature_gates
    assert "PriorityBasedScheduling" in gates
    assert "WorkloadAffinity" not in gates


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ("--leader-elec", "unknown flag --leader-elec; did you mean --leader-elect?"),
        ("-kubeconfig=x", "unknown flag -kubeconfig; did you mean --kubeconfig?"),
        ("--name", "--name needs a value"),
        ("--name=", "--name should not be empty"),
        ("--leader-elect false", 'unexpected argument "false" (a switch takes its value after ='),
        ("--everywhere=no", 'invalid value "no" for --everywhere: expected true or false'),
        ("--timeout=5 --timeout=5s", 'invalid value "5" for --timeout'),
        ("--limit=1.5", "expected a whole number"),
        ("--limit=9223372036854775808", "out of range"),
        ("--kube-api-qps=nan", "expected a finite number"),
        ("-o jsno", "did you mean json?"),
        ('--plugins="A', "quotes closed"),
        ("--metrics-bind-address=8080", '--metrics-bind-address: "8080" is not an address'),
        ("--health-probe-bind-address=:65536", "is not an address"),
        ("--leader-elect-lease-duration=10s", "must be greater than --leader-elect-renew-deadline"),
        ("--leader-elect-retry-period=9s", "more than 1.2 times"),
        ("--leader-elect-retry-period=0", "must be greater than 0"),
        ("--leader-elect-resource-name=a/b", "not a valid name for a Lease"),
        ("--leader-elect-resource-namespace=", "not a valid name for a namespace"),
        ("--logging-format=json --feature-gates=AllBeta=false", "needs the feature gate LoggingBetaOptions"),
        ("--logging-format=json --vmodule=a=1", "only with --logging-format=text"),
        ("--log-text-split-stream", "need the feature gate LoggingAlphaOptions"),
        ("--log-flush-frequency=0", "must be greater than 0"),
        ("-v=-1", "must not be negative"),
    ],
)
def test_a_fault_is_named(argv, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        parse(*argv.split())


def test_election_timings_do_not_matter_without_an_election():
    assert parse("--leader-elect=false", "--leader-elect-retry-period=0").election.leader_elect_retry_period == 0


def test_the_faults_of_every_group_are_reported_together():
    with pytest.raises(UsageError) as raised:
        parse("--name=", "-v=-1", "--log-json-split-stream")
    assert len(raised.value.args) == 3


@pytest.mark.parametrize(
    ("text", "address"),
    [(":80", ("", 80)), ("[::1]:80", ("::1", 80)), ("[10.0.0.1]:80", ("10.0.0.1", 80)), ("0", None)],
)
def test_listen_addresses(text, address):
    assert service.listen_address(text) == address


def test_arguments_mix_with_flags_until_a_double_hyphen():
    settings = parser.parse(Tool, ["web", "--quiet", "a", "--", "--b"])
    assert (settings.target, settings.rest, settings.quiet) == ("web", (Path("a"), Path("--b")), True)


def test_a_missing_argument_is_named():
    with pytest.raises(UsageError, match="NAME is missing"):
        parser.parse(Tool, [])


def test_a_file_fills_in_only_what_the_command_line_left_out():
    election = parse("--leader-elect=true").election
    merged = election.underlay(leader_elect=False, leader_elect_resource_name="file", leader_elect_retry_period=None)
    assert (merged.leader_elect, merged.leader_elect_resource_name, merged.leader_elect_retry_period) == (
        True,
        "file",
        2,
    )
    with pytest.raises(UsageError, match="lease-duration"):
        election.underlay(leader_elect_lease_duration=1)


def test_a_flag_declared_twice_is_caught():
    class Clash(service.Service):
        master: str = flag("", "Again.")

    with pytest.raises(TypeError, match="--master twice"):
        parser.parse(Clash, [])


NAMES = [option.name for option in declare.options(Daemon)]
TEXTS = st.text(max_size=8) | st.sampled_from(["true", "0", "1s", "-1", "json", '"', "a\nb", "\0", "9" * 5000])
WORDS = st.one_of(
    TEXTS,
    TEXTS.map("-{}".format),
    st.sampled_from(NAMES).map("--{}".format),
    st.builds("--{}={}".format, st.sampled_from(NAMES), TEXTS),
)


@given(st.lists(WORDS, max_size=4))
def test_any_command_line_gives_settings_or_a_usage_error(argv):
    try:
        settings = parse(*argv)
    except UsageError as error:
        assert all(error.args)
    else:
        assert isinstance(settings, Daemon)


@given(st.text(min_size=1))
def test_a_value_arrives_unchanged_in_both_spellings(text):
    assert parse("--name", text) == parse(f"--name={text}")
    assert parse("--name", text).name == text
