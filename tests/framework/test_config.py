"""The `--config` file, from its bytes to the scheduler's settings."""

import copy
import json
import subprocess
import sys
from pathlib import Path

import hypothesis
import jsonschema
import pytest
import structlog
import yaml
from hypothesis import strategies as st

from moorage import Args, Plugin, errors, testing
from moorage.cli import main
from moorage.cli.flags import declare
from moorage.cli.flags.command import Invocation
from moorage.cli.groups import decision_flags

ROOT = Path(__file__).parents[2]
HEADER = "apiVersion: moorage/v1alpha1\nkind: SchedulerConfiguration\n"
SCHEMA = json.loads((ROOT / "docs/scheduler-configuration.schema.json").read_text())
EXAMPLES = sorted([*ROOT.glob("examples/config/*.yaml"), ROOT / "examples/extender/scheduler.yaml"])


class ShareArgs(Args, frozen=True):
    max_share: int
    teams: tuple[str, ...] = ()


class Share(Plugin):
    def __init__(self, args: ShareArgs): ...
    def score(self, cycle, cluster): ...


@pytest.fixture
def written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(content):
        Path("s.yaml").write_bytes(content if isinstance(content, bytes) else (HEADER + content).encode())
        return "--config=s.yaml"

    return write


def configured(*argv, plugins=()):
    settings = main.load("scheduler").parse(argv)
    return decision_flags.configure(settings, Invocation(plugins=plugins))


def faults(*argv, plugins=()):
    with pytest.raises(errors.UsageError) as raised:
        configured(*argv, plugins=plugins)
    return list(raised.value.args)


def names(profile, point):
    return [each.name for each in profile.points[point]]


def test_every_fault_is_reported_at_once_with_its_line_and_path(written):
    file = written("""\
leaderElection: {leaseDuration: 5s}
clientConection: {}
estimator: {timeout: 3}
profiles:
  - schedulerName: a
    plugins:
      score:
        enabled:
          - ClusterLocality
          - {name: Shar, weight: -1}
    pluginConfig:
      - name: Share
        args: {maxShare: lots, team: []}
  - schedulerName: b
    schedulerName: a
    pluginConfig: [{name: Share, args: {}}]
""")
    assert faults(file, "--plugins=*,Nope", plugins=[Share]) == [
        "--plugins: no plugin is named 'Nope'; `moorage plugins` lists them",
        "s.yaml:3: leaderElection.leaseDuration: must be greater than renewDeadline",
        "s.yaml:4: clientConection: unknown field; did you mean clientConnection?",
        "s.yaml:5: estimator.timeout: expected a duration such as 500ms or 1m30s "
        "(the units are ns, us, ms, s, m and h)",
        "s.yaml:11: profiles[0].plugins.score.enabled[0]: must be a mapping, not 'ClusterLocality'; "
        "write {name: 'ClusterLocality'}",
        "s.yaml:12: profiles[0].plugins.score.enabled[1].weight: must be a whole number >= 0, not -1",
        "s.yaml:12: profiles[0].plugins.score.enabled[1].name: no plugin is named 'Shar'; did you mean Share?",
        "s.yaml:15: profiles[0].pluginConfig[0].args.maxShare: must be a whole number, not 'lots'",
        "s.yaml:15: profiles[0].pluginConfig[0].args.team: unknown field; did you mean teams?",
        "s.yaml:17: profiles[1].schedulerName: an earlier profile is also named 'a'",
        "s.yaml:17: key 'schedulerName' is repeated",
        "s.yaml:18: profiles[1].pluginConfig[0].args.maxShare: is required",
    ]


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (b"# nothing\n", "s.yaml: is empty; it needs at least `apiVersion: moorage/v1alpha1` and `kind: Scheduler"),
        (b"kind: SchedulerConfiguration\n", "s.yaml:1: apiVersion: is required"),
        (b"- a\n", "s.yaml:1: must be a mapping"),
        (b"apiVersion: v1\nkind: ConfigMap\ndata: {}\n", "s.yaml:2: kind: must be SchedulerConfiguration, not 'Conf"),
        (b"apiVersion: moorage/v1alpha1\nkind: DeschedulerConfiguration\nlimits: {}\n", "s.yaml:2: kind: must be Sch"),
        (f"{HEADER}---\n{HEADER}".encode(), "s.yaml:4: a second document starts here"),
        (f"{HEADER}profiles: [\n".encode(), "s.yaml:"),
        (b"#" * (2**20 + 1), "s.yaml: is larger than the limit of 1 MiB"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_file_that_is_no_configuration_gets_one_fault_that_names_the_cause(written, content, fault):
    (found,) = faults(written(content))
    assert found.startswith(fault)


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    assert faults(f"--config={tmp_path}") == [f"{tmp_path}: cannot be read: Is a directory"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_means_the_same(written, encoding):
    text = f"---\n{HEADER}profiles:\n  - schedulerName: batch\n    plugins:\n---\n".replace("\n", "\r\n")
    assert [each.scheduler_name for each in configured(written(text.encode(encoding)))[1].profiles] == ["batch"]


def test_the_files_settings_replace_the_defaults_and_given_flags_replace_those(written):
    file = written("""\
leaderElection: {leaderElect: false, leaseDuration: 1m, resourceName: mine}
clientConnection: {qps: 200, burst: 300}
estimator: {enabled: true, timeout: 500ms}
""")
    settings, _ = configured(file, "--leader-elect=true", "--kube-api-qps=40")
    election, api, estimators = settings.election, settings.api, settings.estimators
    assert (election.leader_elect, election.leader_elect_lease_duration) == (True, 60)
    assert (election.leader_elect_resource_name, election.leader_elect_renew_deadline) == ("mine", 10)
    assert (api.kube_api_qps, api.kube_api_burst) == (40, 300)
    assert (estimators.enable_scheduler_estimator, estimators.scheduler_estimator_timeout) == (True, 0.5)


@pytest.mark.parametrize(
    "form",
    ["{%s,}", "{%s # mine\n}", "{%s}\n# mine\n", "{%s, profiles: []}", "--- {%s}", "--- !!map\n{%s}", "\t{\n\t%s\n}"],
)
def test_a_file_that_starts_like_json_may_be_json_or_any_yaml(written, form):
    fields = '"apiVersion":"moorage/v1alpha1","kind":"SchedulerConfiguration","clientConnection":{"qps":7}'
    assert configured(written((form % fields).encode()))[0].api.kube_api_qps == 7


def test_flags_that_are_valid_only_together_with_the_file_are_accepted(written):
    file = written("leaderElection: {leaseDuration: 1m}\nestimator: {enabled: true, caFile: ca, keyFile: key}\n")
    settings, _ = configured(file, "--leader-elect-renew-deadline=40s", "--scheduler-estimator-cert-file=crt")
    assert settings.election.leader_elect_renew_deadline == 40


def test_flags_that_the_file_does_not_mend_are_still_refused(written):
    assert faults(written(""), "--leader-elect-renew-deadline=40s") == faults("--leader-elect-renew-deadline=40s")


def test_the_flag_decides_whether_estimators_are_used(written):
    file = written("estimator: {enabled: true}\n")
    assert "SchedulerEstimator" in names(configured(file)[1].profiles[0], "estimate")
    without = configured(file, "--enable-scheduler-estimator=false")[1].profiles[0]
    assert names(without, "estimate") == ["ClusterCapacity", "ExactCapacity", "NodePools"]


@pytest.mark.parametrize(
    "content",
    ["estimator: {enabled: true}", "profiles: [{plugins: {estimate: {enabled: [{name: SchedulerEstimator}]}}}]"],
)
def test_a_preview_takes_a_file_with_estimators_and_says_that_it_does_not_ask_them(written, content):
    settings = main.load("plan").parse(["-f=fleet", written(content)])
    with structlog.testing.capture_logs() as logged:
        setup = settings.deciding.setup(Invocation(), settings)
    assert names(setup.profiles[0], "estimate") == ["ClusterCapacity", "ExactCapacity", "NodePools"]
    assert "does not ask them" in logged[0]["event"]


def test_the_scheduler_name_flag_names_a_lone_profile_and_must_otherwise_be_among_them(written):
    assert configured(written("profiles: [{}]"), "--scheduler-name=x")[1].profiles[0].scheduler_name == "x"
    file = written("profiles: [{schedulerName: a}, {schedulerName: b}]")
    assert len(configured(file)[1].profiles) == len(configured(file, "--scheduler-name=b")[1].profiles) == 2
    assert faults(file, "--scheduler-name=default-scheduler") == [
        "--scheduler-name: s.yaml has no profile named 'default-scheduler'; its profiles are a, b"
    ]


def test_the_plugins_flag_sets_the_defaults_that_each_profile_merges_with(written):
    file = written("""\
profiles:
  - schedulerName: a
  - schedulerName: b
    plugins: {multiPoint: {enabled: [{name: ClusterEviction}], disabled: [{name: APIEnablement}]}}
""")
    with structlog.testing.capture_logs() as logged:
        _, setup = configured(file, "--plugins=ClusterAffinity,APIEnablement", "--disable-plugins=ClusterEviction")
    assert [names(each, "filter") for each in setup.profiles] == [
        ["APIEnablement", "ClusterAffinity"],
        ["ClusterAffinity", "ClusterEviction"],
    ]
    assert "ClusterEviction stays on" in logged[0]["event"]


def test_the_arguments_of_a_built_in_are_checked_even_when_it_is_off(written):
    (found,) = faults(written("profiles: [{pluginConfig: [{name: Extender, args: {scoreURL: 'http://x', x: 1}}]}]"))
    assert "profiles[0].pluginConfig[0].args.x: unknown field" in found


def test_a_plugin_whose_arguments_are_missing_says_where_they_go():
    assert faults(plugins=[Share]) == ["Share needs arguments under pluginConfig in --config: maxShare: is required"]


def test_the_descheduler_spells_the_flag_differently():
    spelt = [option.name for option in declare.options(decision_flags.SchedulerDecisionFlags)]
    assert "scheduler-config" in spelt
    assert "config" not in spelt


def test_the_published_schema_is_that_of_the_code():
    subprocess.run([sys.executable, ROOT / "hack/config-schema", "--check"], check=True)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_examples_pass_the_scheduler_and_the_schema(path):
    assert configured(f"--config={path}")[1].decider().profiles
    jsonschema.validate(yaml.safe_load(path.read_text()), SCHEMA)


@pytest.mark.parametrize(
    "content",
    [
        "profile: []",
        "leaderElection: {leaseDuration: 15}",
        "profiles: [{plugins: {score: {enabled: [{name: ClusterLocality, weight: -1}]}}}]",
        "profiles: [{pluginConfig: [{name: Extender/a, args: {url: x}}]}]",
        "profiles: [{pluginConfig: [{name: TaintToleration, args: {x: 1}}]}]",
    ],
)
def test_the_schema_refuses_what_the_scheduler_refuses(written, content):
    assert faults(written(content))
    assert not jsonschema.Draft202012Validator(SCHEMA).is_valid(yaml.safe_load(HEADER + content))


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


SEEDS = [yaml.safe_load(path.read_text()) for path in EXAMPLES]
ODD = [
    None,
    True,
    -1,
    2**70,
    1.5,
    "",
    "*",
    "/",
    "Extender",
    "a\nb",
    "\x00",
    "é" * 300,
    [],
    [[]],
    [None],
    {},
    {"name": 1},
]


@hypothesis.settings(max_examples=150)
@hypothesis.given(st.data())
def test_a_damaged_file_is_accepted_or_refused_with_its_name_but_never_crashes(data):
    document = copy.deepcopy(data.draw(st.sampled_from(SEEDS)))
    for _ in range(data.draw(st.integers(1, 3))):
        spots = list(places(document))
        owner, key = spots[data.draw(st.integers(0, len(spots) - 1))]
        other, other_key = spots[data.draw(st.integers(0, len(spots) - 1))]
        owner[key] = copy.deepcopy(data.draw(st.sampled_from([other[other_key], *ODD])))
    try:
        testing.Scheduler(config=json.dumps(document)).close()
    except testing.ConfigurationError as error:
        assert str(error).startswith("config:")
