import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.cli.groups import gates


def test_defaults_are_karmadas():
    assert gates.parse([""]) == {
        "ContextualLogging",
        "ControllerPriorityQueue",
        "CustomizedClusterResourceModeling",
        "GracefulEviction",
        "LoggingBetaOptions",
        "PropagateDeps",
    }


def test_the_list_in_karmadas_manifests_turns_everything_on():
    assert gates.parse(["AllAlpha=true,AllBeta=true"]) == gates.KNOWN.keys()


def test_blanks_and_empty_entries_are_allowed():
    assert "WorkloadAffinity" in gates.parse([", WorkloadAffinity = T ,"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("workloadaffinity=true", "did you mean WorkloadAffinity"),
        ("Failover", "write Failover=true or Failover=false"),
        ("Failover=yes", "expected true or false"),
    ],
)
def test_a_bad_entry_says_what_to_write(text, message):
    with pytest.raises(ValueError, match=message):
        gates.parse([text])


@given(st.lists(st.tuples(st.sampled_from([*gates.KNOWN, "AllAlpha", "AllBeta"]), st.booleans())))
def test_a_named_gate_beats_its_stage_wherever_it_stands(entries):
    expected = set(gates.DEFAULT)
    for name, on in sorted(entries, key=lambda entry: entry[0] in gates.KNOWN):
        affected = {gate for gate, known in gates.KNOWN.items() if name in (gate, f"All{known.stage}")}
        expected = expected | affected if on else expected - affected
    texts = [f"{name}={on}" for name, on in entries]
    assert gates.parse(texts) == gates.parse([",".join(texts)]) == expected


@given(st.lists(st.text() | st.sampled_from(["=", ",", "true", "AllAlpha", "Failover"])).map("".join))
def test_any_text_gives_known_gates_or_an_error(text):
    try:
        enabled = gates.parse([text])
    except ValueError as error:
        assert str(error).startswith(("unknown feature gate", "write ", "expected true or false"))
    else:
        assert enabled <= gates.KNOWN.keys()
