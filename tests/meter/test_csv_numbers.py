"""The compiled number formatting against Python's."""

from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nad_agent.outputs.csv_text import csv_lines


def cells(values):
    return csv_lines([np.array(values)]).decode().splitlines()


@given(st.lists(st.integers(-(2**53), 2**53), min_size=1))
def test_whole_numbers_are_exact(values):
    assert cells(values) == list(map(str, values))


@settings(max_examples=500)
@given(st.floats(1e-6, 1e300), st.sampled_from([1, -1]))
def test_fractions_keep_twelve_digits(size, sign):
    (cell,) = cells([sign * size])
    exact = Decimal(sign * size)
    last_digit = Decimal(1).scaleb(exact.adjusted() - 11)
    assert abs(Decimal(cell) - exact) <= last_digit * Decimal("0.501")


@pytest.mark.parametrize(
    "value", [0.5, 1 / 3, 0.05, 2e-4, 0.9999999999999, 99999.99999999, 1234.5678]
)
def test_text_equals_pythons(value):
    assert cells([value]) == [f"{value:.12g}"]


@given(st.lists(st.integers(-(2**62), 2**62), min_size=1))
def test_times_equal_numpys(microseconds):
    times = np.array(microseconds, "datetime64[us]")
    assert cells(times) == [text.replace("T", " ") for text in np.datetime_as_string(times)]


def test_mixed_columns():
    times = np.array([0, 1_767_323_045_000_001], "datetime64[us]")
    lines = csv_lines([np.array([b"a", b"::1"]), times, np.array([np.nan, 2.5])])
    assert lines == b"a,1970-01-01 00:00:00.000000,\n::1,2026-01-02 03:04:05.000001,2.5\n"
