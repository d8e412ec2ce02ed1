"""What each day of a period has cost, and what the days to come will if the traffic stays as it is."""

import time
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

from billing.analyses.groups import cost_of, grouped
from billing.analyses.scenario import Scenario
from billing.analyses.traffic import Traffic
from billing.errors import InputError
from billing.logs.results import Slice
from billing.money import ZERO, add_up, rounded
from billing.reading.periods import DAY, Period, day_of, to_day
from billing.render.report import Chart, Point

BASELINE_DAYS = 14
FORECAST_PLACES = 6
LONGEST_PERIOD = 3_700


class DailyCost(NamedTuple):
    date: date
    cost: Decimal
    is_forecast: bool


class Forecast:
    """The usage up to `as_of`, and then its last days repeated, by weekday, at each later day's prices.

    `spent` is the logged part of the period. `traffic` and `slices` cover all that the figures rest on.
    """

    def __init__(self, traffic: Traffic, as_of: str | date | None, baseline_days: int) -> None:
        period, logged = traffic.period, traffic.logged
        if (period.last - period.first).days > LONGEST_PERIOD:
            raise InputError(f"a forecast covers at most ten years, not {period}")
        if not isinstance(baseline_days, int) or baseline_days < 1:
            raise InputError("the forecast needs a baseline of one day or more")
        known = min(_last_whole_day(period, logged, as_of), period.last)
        length = min(baseline_days, (known - logged.first).days + 1)
        self._baseline = Period(known - DAY * (length - 1), known, period.timezone)
        first = period.first if known == period.last else min(period.first, self._baseline.first)
        self.traffic = traffic.during(Period(first, known if as_of else period.last, period.timezone))
        self.slices = self.traffic.slices(["day"])
        self.currency = traffic.currency(self.slices)
        by_day = {date.fromisoformat(day): pieces for (day,), pieces in grouped(self.slices).items()}
        self.spent = [piece for day in period.days for piece in by_day.get(day, ())]
        self._stale: set[str] = set()  # models with no later price
        later = [day for day in period.days if day > known]
        expected = self._expected({day: by_day.get(day, []) for day in self._baseline.days}, later)
        self.days = [
            DailyCost(day, max(cost_of(by_day.get(day, ())), expected.get(day, ZERO)), day in expected)
            for day in period.days
        ]
        late_start = f"The usage starts on {logged.first}; no earlier cost is counted."
        self.warnings = [late_start] if logged.first > period.first else []

    def chart(self, title: str, levels: Sequence[Decimal], name: str, *more: Point) -> Chart:
        """A line for the days that are known, and one for the forecast that starts where that ends."""
        known = sum(not day.is_forecast for day in self.days)
        points = [Point(day.date, level, name) for day, level in zip(self.days, levels, strict=True)]
        ahead = points[max(known - 1, 0) :] if known < len(points) else []
        points = [*points[:known], *(point._replace(series="Forecast") for point in ahead), *more]
        return Chart("lines", title, points, unit=self.currency, dashed=["Forecast"])

    def notes(self) -> list[str]:
        if not self.days[-1].is_forecast:
            return []
        stale = ", ".join(sorted(self._stale))
        return [
            f"The forecast repeats the traffic of {self._baseline}, weekday by weekday, with no growth. "
            "Each day has the prices and contract terms that the tables give for it.",
            *([f"Where the tables have no later price, the last one is kept: {stale}."] if stale else []),
        ]

    def _expected(self, baseline: dict[date, list[Slice]], later: Sequence[date]) -> dict[date, Decimal]:
        """A later day costs the mean of the baseline's days on its weekday, or else of them all."""
        book = self.traffic.log.book
        tariffs = {book.tariff(piece.card.model, piece.card.provider) for piece in chain(*baseline.values())}
        means, expected = {}, {}
        for day in later:
            noon = Period(day, day, self._baseline.timezone).start + 12 * 3600
            alike = tuple(each for each in baseline if each.weekday() == day.weekday()) or tuple(baseline)
            key = alike, *(tariff.version(noon) and tariff.terms(noon) for tariff in tariffs)
            if key not in means:
                scenario = Scenario(book, at=noon)
                pieces = chain(*(baseline[each] for each in alike))
                outcomes = [scenario.outcome(piece, piece.card.project) for piece in pieces]
                self._stale.update(each.piece.card.model for each in outcomes if each.not_moved)
                total = add_up(each.cost for each in outcomes)
                means[key] = rounded(Fraction(total) / len(alike), FORECAST_PLACES)
            expected[day] = means[key]
        return expected


def _last_whole_day(period: Period, logged: Period, as_of: str | date | None) -> date:
    """A log is taken to stop in the middle of its last day, unless that ends a period that is over."""
    if as_of is None:
        over = logged.last == period.last < day_of(int(time.time()), period.timezone)
        known = logged.last if over else logged.last - DAY
    elif (known := to_day(as_of, "the last whole day")) > logged.last:
        raise InputError(f"the usage ends on {logged.last}, so it cannot be known as of {known}")
    if known < logged.first:
        raise InputError(
            f"a forecast needs a whole day of usage, which starts on {logged.first}; "
            f"if that day is whole, give --as-of {logged.first}"
        )
    return known
