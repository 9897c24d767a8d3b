import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.schema import durations

UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0", 0),
        ("-0", 0),
        ("+5s", 5),
        ("-5s", -5),
        ("500ms", 0.5),
        ("1m30s", 90),
        ("30s1m", 90),
        (".5h", 1800),
        ("5.s", 5),
        ("1.004s", 1.004),
        ("0.9ns", 0),
        ("2562047h47m16.854775807s", (2**63 - 1) / 10**9),
    ],
)
def test_reads_what_go_reads(text, seconds):
    assert durations.parse(text) == seconds


@pytest.mark.parametrize(
    "text",
    ["", "3", "-", "s", ".", ".s", "1d", "1 s", " 1s", "1s ", "1S", "1e3s", "1.2.3s", "1m-3s", "٣s", "2562048h", "00"],
)
def test_refuses_what_go_refuses(text):
    with pytest.raises(ValueError, match="duration"):
        durations.parse(text)


@given(st.lists(st.tuples(st.integers(0, 10**5), st.sampled_from(sorted(UNITS))), min_size=1, max_size=6))
def test_terms_add_up_exactly(terms):
    text = "".join(f"{count}{unit}" for count, unit in terms)
    assert durations.parse(text) == sum(count * UNITS[unit] for count, unit in terms) / 10**9


@given(st.integers(-(10**15), 10**15))
def test_what_is_shown_reads_back(nanoseconds):
    assert durations.parse(durations.show(nanoseconds / 10**9)) == nanoseconds / 10**9


@given(st.text() | st.text("0123456789.+-nsumh"))
def test_any_text_is_a_duration_or_a_clear_error(text):
    try:
        seconds = durations.parse(text)
    except ValueError as error:
        assert "duration" in str(error)
    else:
        assert abs(seconds) <= 2**63 / 10**9
