from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import billing
from billing.money import rounded
from billing.reading.periods import Period, to_period
from billing.rounding import round_steps, round_together


@pytest.mark.parametrize(
    ("text", "first", "last", "previous"),
    [
        ("2026-11", "2026-11-01", "2026-11-30", "October 2026"),
        (" 2028/3 ", "2028-03-01", "2028-03-31", "February 2028"),
        ("2026-q1", "2026-01-01", "2026-03-31", "2025-10-01 to 2025-12-31"),
        ("November 2026", "2026-11-01", "2026-11-30", "October 2026"),
        ("11/2026", "2026-11-01", "2026-11-30", "October 2026"),
        ("Nov-2026", "2026-11-01", "2026-11-30", "October 2026"),
        ("nov  2026", "2026-11-01", "2026-11-30", "October 2026"),
        ("SEP 2026 to Q4 2026", "2026-09-01", "2026-12-31", "2026-05-01 to 2026-08-31"),
        ("2026", "2026-01-01", "2026-12-31", "2025-01-01 to 2025-12-31"),
        ("2026-11-09", "2026-11-09", "2026-11-09", "2026-11-08"),
        ("2026-11-09..2026-11-15", "2026-11-09", "2026-11-15", "2026-11-02 to 2026-11-08"),
        ("2026-10..2027-09", "2026-10-01", "2027-09-30", "2025-10-01 to 2026-09-30"),
    ],
)
def test_periods(text, first, last, previous):
    period = to_period(text)
    assert (period.first, period.last) == (date.fromisoformat(first), date.fromisoformat(last))
    assert str(period.previous()) == previous


@pytest.mark.parametrize(
    "text", ["", "13/2026", "Movember 2026", "2026-13", "2026-02-30", "2026-12..2026-11", "9999", None]
)
def test_what_is_not_a_period_is_refused(text):
    with pytest.raises(billing.InputError, match="period"):
        to_period(text)


@given(st.lists(st.dates(date(1971, 1, 1), date(2199, 12, 31)), min_size=2, max_size=2).map(sorted))
def test_a_period_is_read_as_it_is_printed(days):
    for period in (Period(*days), to_period(f"{days[0]:%Y-%m}")):
        assert to_period(str(period)) == period


def test_a_month_follows_the_clock_of_its_zone():
    period = to_period("2026-11", "America/New_York")
    assert period.end - period.start == 30 * 86_400 + 3_600


@given(st.lists(st.decimals(-1000, 1000, places=5), max_size=12), st.sampled_from([0, 2, 3]))
def test_rounded_parts_add_up_and_none_moves_by_a_whole_unit(parts, places):
    shares = round_together(parts, places)
    assert sum(shares) == rounded(sum(parts, Decimal(0)), places)
    for part, share in zip(parts, shares, strict=True):
        assert share == rounded(share, places)
        assert abs(share - part) < Decimal(10) ** -places


def test_the_largest_remainder_goes_up():
    parts = [Decimal("0.003"), Decimal("5.00"), Decimal("0.004")]
    assert round_together(parts, 2) == [0, 5, Decimal("0.01")]


def test_on_a_tie_the_earlier_part_goes_up():
    assert list(map(str, round_together([Decimal("0.333")] * 3, 2))) == ["0.34", "0.33", "0.33"]


@given(st.lists(st.decimals(-1000, 1000, places=4), min_size=1, max_size=8))
def test_rounded_steps_lead_from_the_start_to_the_end(amounts):
    exact = [*amounts, sum(amounts)]
    *steps, end = cents = round_steps(exact, 2)
    assert (steps[0], sum(steps), end) == (rounded(exact[0], 2), end, rounded(exact[-1], 2))
    assert all(abs(one - other) < Decimal("0.01") for one, other in zip(cents, exact, strict=True))
