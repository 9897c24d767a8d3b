from collections.abc import Mapping
from typing import Annotated, Literal

import hypothesis
import msgspec
import pytest
from hypothesis import strategies as st

from moorage import Args, LabelSelector, Quantity
from moorage.schema import decoding


class Rule(Args, frozen=True):
    name: str
    share: Annotated[int, msgspec.Meta(ge=0, le=100)] = 0


class Fixed(Args, frozen=True, tag="fixed"):
    count: int = 0


class Ranged(Args, frozen=True, tag="ranged"):
    low: int = 0
    high: int = 0

    def __post_init__(self):
        if self.high < self.low:
            raise ValueError("high: is below low\nthe range is empty")


class Sample(Args, frozen=True):
    rules: tuple[Rule, ...] = ()
    by_team: Mapping[str, list[int]] = {}
    mode: Literal["pack", "spread"] = "pack"
    reserve: Quantity | None = None
    selector: LabelSelector | None = None
    limit: int | None = 5
    size: Fixed | Ranged | None = None
    zones: str | list[str] = ""


def faults(value):
    return list(map(str, decoding.decode(value, Sample).faults))


def test_sound_input_is_decoded():
    written = {"rules": [{"name": "a"}], "byTeam": {"x": [1]}, "reserve": "1Gi", "size": {"type": "fixed", "count": 2}}
    decoded = decoding.decode(written, Sample)
    assert decoded.faults == []
    assert decoded.value == Sample((Rule("a"),), {"x": [1]}, reserve=Quantity("1Gi"), size=Fixed(2))


@pytest.mark.parametrize(
    ("written", "fault"),
    [
        ({"by_team": {}}, "by_team: unknown field; did you mean byTeam?"),
        ({"rules": [{"name": "a", "x": 1}]}, "rules[0].x: unknown field; the fields are name, share"),
        ({"rules": [{}]}, "rules[0].name: is required"),
        ({"rules": [{"name": None}]}, "rules[0].name: is required"),
        ({"rules": [{"Name": "a"}]}, "rules[0].Name: unknown field; did you mean name?"),
        ({"rules": [{"name": True}]}, "rules[0].name: must be text, not true; put it in quotes"),
        ({"rules": ["a"]}, "rules[0]: must be a mapping, not 'a'; write {name: 'a'}"),
        ({"rules": {"name": "a"}}, "rules: must be a list, not a mapping"),
        ({"rules": [{"name": "a", "share": 101}]}, "rules[0].share: must be a whole number <= 100, not 101"),
        ({"byTeam": {"a.b/c": [1, 1.5]}}, "byTeam[a.b/c][1]: must be a whole number, not 1.5"),
        ({"mode": "tight"}, "mode: must be pack or spread, not 'tight'"),
        ({"reserve": "1GB"}, "reserve: '1GB' is not a quantity such as 500m, 2 or 4Gi"),
        ({"selector": {"matchLabel": {}}}, "selector.matchLabel: unknown field; did you mean matchLabels?"),
        ({"size": {"type": "fixed", "cont": 1}}, "size.cont: unknown field; did you mean count?"),
        ({"zones": ["a", 1]}, "zones[1]: must be text, not 1; put it in quotes"),
        ([], "must be a mapping, not a list"),
    ],
)
def test_a_fault_has_its_path_and_says_what_is_wanted(written, fault):
    assert faults(written) == [fault]


def test_a_structs_own_check_can_give_several_faults_and_name_their_keys():
    assert faults({"size": {"type": "ranged", "low": 2, "high": 1}}) == [
        "size.high: is below low",
        "size: the range is empty",
    ]


def test_a_structs_own_check_does_not_complain_of_a_part_that_was_left_out():
    (found,) = faults({"size": {"type": "ranged", "low": 2, "high": "3"}})
    assert found == "size.high: must be a whole number, not '3'; remove the quotes"


def test_null_leaves_a_field_out_unless_it_may_be_none():
    assert decoding.decode({"rules": None, "mode": None, "limit": None}, Sample).value == Sample(limit=None)


def test_the_sound_parts_are_kept_and_their_paths_lead_back_to_the_input():
    decoded = decoding.decode({"rules": [1, {"name": "a", "share": -1}, {}, {"name": "b"}], "mode": 2}, Sample)
    assert len(decoded.faults) == 4
    assert decoded.value == Sample((Rule("a"), Rule("b")))
    assert decoded.as_written(("rules", 1, "name")) == ("rules", 3, "name")


WORDS = st.sampled_from(
    [*Sample.__struct_encode_fields__, "name", "share", "type", "fixed", "ranged", "low", "high", "pack", "1Gi"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | WORDS | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=10,
)


@hypothesis.settings(max_examples=200)
@hypothesis.given(st.dictionaries(WORDS, VALUES, max_size=3))
def test_whatever_is_written_each_key_gets_the_faults_that_it_would_get_alone(written):
    decoded = decoding.decode(written, Sample)
    assert decoded.value is not None
    assert faults(written) == [fault for key, value in written.items() for fault in faults({key: value})]
