import contextlib
import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.schema.quantity import Quantity, format_amount

SUFFIXES = {"": 1, "m": Fraction(1, 1000), "n": Fraction(1, 10**9), "k": 1000, "G": 10**9, "Ki": 1024, "Ei": 2**60}


@pytest.mark.parametrize(
    ("text", "units", "milli"),
    [
        ("500m", 1, 500),
        ("1.5", 2, 1500),
        ("-1.5", -2, -1500),
        (".5Ki", 512, 512_000),
        ("1.", 1, 1000),
        ("+2e3", 2000, 2_000_000),
        ("1E", 10**18, 10**21),
        ("1E3", 1000, 10**6),
        ("1n", 1, 1),
        ("1e-999", 1, 1),
        (0.25, 1, 250),
        ("0", 0, 0),
    ],
)
def test_amounts_round_away_from_zero(text, units, milli):
    assert (Quantity(text).units, Quantity(text).milli) == (units, milli)


@pytest.mark.parametrize(
    "text", ["", ".", "Gi", "1gi", "1K", "1 Gi", "1_000", "NaN", "1e", "1e1.5", "\u0661", "9" * 65]
)
def test_what_kubernetes_refuses_is_refused(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        Quantity(text)


def test_spellings_of_one_amount_are_equal():
    assert len({Quantity("1Gi"), Quantity("1024Mi"), Quantity(1073741824)}) == 1


def test_a_vast_exponent_is_merely_very_large():
    assert 10**100 < Quantity("1e999999999999").units < 10**200


@given(st.integers(0, 10**12), st.integers(0, 999), st.sampled_from(sorted(SUFFIXES)))
def test_parsing_is_exact(whole, thousandths, suffix):
    exact = (whole + Fraction(thousandths, 1000)) * SUFFIXES[suffix]
    assert Quantity(f"{whole}.{thousandths:03}{suffix}").milli == math.ceil(exact * 1000)


@given(st.text("0123456789.+-eEimkKMG _", max_size=12) | st.text())
def test_any_text_is_refused_or_reads_back_the_same(text):
    with contextlib.suppress(ValueError):
        assert Quantity(str(Quantity(text))) == Quantity(text)


@pytest.mark.parametrize(
    ("resource", "amount", "text"),
    [
        ("cpu", 1500, "1500m"),
        ("cpu", 8000, "8"),
        ("cpu", 129_957, "129.9"),
        ("memory", 3 * 2**29, "1.5Gi"),
        ("pods", 2048, "2048"),
    ],
)
def test_amounts_are_shown_as_people_write_them(resource, amount, text):
    assert format_amount(resource, amount) == text
