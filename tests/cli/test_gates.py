import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.cli.flags import parser
from moorage.cli.groups.features import Features
from moorage.config import gates
from moorage.errors import UsageError


def parse(texts, *flags):
    return parser.parse(Features, [*(f"--feature-gates={text}" for text in texts), *flags]).feature_gates


def test_defaults_are_karmadas():
    assert parse([""]) == {
        "ContextualLogging",
        "ControllerPriorityQueue",
        "CustomizedClusterResourceModeling",
        "GracefulEviction",
        "LoggingBetaOptions",
        "PropagateDeps",
    }


def test_the_list_in_karmadas_manifests_turns_everything_on():
    assert parse(["AllAlpha=true,AllBeta=true"]) == gates.KNOWN.keys()


def test_blanks_and_empty_entries_are_allowed():
    assert "WorkloadAffinity" in parse([", WorkloadAffinity = T ,"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("workloadaffinity=true", "did you mean WorkloadAffinity"),
        ("Failover", "write Failover=true or Failover=false"),
        ("Failover=yes", "expected true or false"),
    ],
)
def test_a_bad_entry_says_what_to_write(text, message):
    with pytest.raises(UsageError, match=message):
        parse([text])


@given(st.lists(st.tuples(st.sampled_from([*gates.KNOWN, "AllAlpha", "AllBeta"]), st.booleans())))
def test_a_named_gate_beats_its_stage_wherever_it_stands(entries):
    expected = set(parse([]))
    for name, on in sorted(entries, key=lambda entry: entry[0] in gates.KNOWN):
        affected = {gate for gate, known in gates.KNOWN.items() if name in (gate, f"All{known.stage}")}
        expected = expected | affected if on else expected - affected
    texts = [f"{name}={on}" for name, on in entries]
    assert parse(texts) == parse([",".join(texts)]) == expected


@given(st.lists(st.text() | st.sampled_from(["=", ",", "true", "AllAlpha", "Failover"])).map("".join))
def test_any_text_gives_known_gates_or_an_error(text):
    try:
        enabled = parse([text])
    except UsageError as error:
        assert any(words in str(error) for words in ("unknown feature gate", "write ", "expected true or false"))
    else:
        assert enabled <= gates.KNOWN.keys()


@pytest.mark.parametrize(
    ("version", "text", "on", "off"),
    [
        ("1.16", "AllAlpha=true", "PriorityBasedScheduling", "WorkloadAffinity"),
        ("1.17", "AllAlpha=true", "WorkloadAffinity", "SchedulingOvercommitProtection"),
        ("1.17", "SchedulingOvercommitProtection=true", "SchedulingOvercommitProtection", "WorkloadAffinity"),
        ("1.18", "AllBeta=true", "Failover", "PriorityBasedScheduling"),
        ("1.19", "AllAlpha=false", "PriorityBasedScheduling", "WorkloadAffinity"),
        ("1.19", "AllAlpha=true,AllBeta=false", "WorkloadAffinity", "PriorityBasedScheduling"),
        ("1.25", "", "PriorityBasedScheduling", "Failover"),
    ],
)
def test_stages_and_defaults_are_those_of_the_version(version, text, on, off):
    assert parse([text], f"--karmada-version={version}") & {on, off} == {on}
