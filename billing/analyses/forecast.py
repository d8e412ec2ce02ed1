"""What each day of a period has cost, and what the days to come will if the traffic stays as it is."""

import time
from collections import Counter
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from billing.analyses.groups import cost_of, grouped
from billing.analyses.scenario import Scenario
from billing.analyses.traffic import Traffic
from billing.errors import InputError, UnpricedError
from billing.logs.results import Slice
from billing.money import ZERO, rounded
from billing.reading.periods import DAY, Period, day_of, to_day
from billing.render.report import Point

BASELINE_DAYS = 14
FORECAST_PLACES = 6
LONGEST_PERIOD = 3_700


class DailyCost(NamedTuple):
    date: date
    cost: Decimal
    is_forecast: bool


class Forecast(NamedTuple):
    """`spent` is the logged part. `traffic` and `slices` cover every request that the figures rest on."""

    days: list[DailyCost]
    spent: list[Slice]
    slices: list[Slice]
    currency: str
    traffic: Traffic
    warnings: list[str]
    notes: list[str]

    def lines(self, levels: Sequence[Decimal], name: str) -> list[Point]:
        """A line for the days that are known, and one for the forecast that starts where that ends."""
        known = sum(not day.is_forecast for day in self.days)
        points = [Point(day.date, level, name) for day, level in zip(self.days, levels, strict=True)]
        ahead = points[max(known - 1, 0) :] if known < len(points) else []
        return [*points[:known], *(point._replace(series="Forecast") for point in ahead)]


def forecast_of(traffic: Traffic, as_of: str | date | None, baseline_days: int) -> Forecast:
    """Take the usage up to `as_of`, and repeat its last days, by weekday, at each later day's prices."""
    period, logged = traffic.period, traffic.logged
    if (period.last - period.first).days > LONGEST_PERIOD:
        raise InputError(f"a forecast covers at most ten years, not {period}")
    if not isinstance(baseline_days, int) or baseline_days < 1:
        raise InputError("the forecast needs a baseline of one day or more")
    known = min(_last_whole_day(period, logged, as_of), period.last)
    length = min(baseline_days, (known - logged.first).days + 1)
    baseline = Period(known - DAY * (length - 1), known, period.timezone)
    first = period.first if known == period.last else min(period.first, baseline.first)
    read = traffic.during(Period(first, known if as_of else period.last, period.timezone))
    slices = read.slices(["day"])
    by_day = {date.fromisoformat(day): pieces for (day,), pieces in grouped(slices).items()}
    repeated = _Baseline(traffic, {day: by_day.get(day, []) for day in baseline.days})
    days = []
    for day in period.days:
        cost = cost_of(by_day.get(day, ()))
        days.append(DailyCost(day, max(cost, repeated.cost(day)) if day > known else cost, day > known))
    spent = [piece for day in period.days for piece in by_day.get(day, ())]
    late_start = f"The usage starts on {logged.first}; no earlier cost is counted."
    warnings = [late_start] if logged.first > period.first else []
    notes = repeated.notes(baseline) if known < period.last else []
    return Forecast(days, spent, slices, traffic.currency(slices), read, warnings, notes)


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


class _Baseline:
    """The last days of usage. A later day costs the mean of those on its weekday, or else of them all."""

    def __init__(self, traffic: Traffic, days: dict[date, list[Slice]]) -> None:
        self._book, self._timezone, self._days = traffic.log.book, traffic.period.timezone, days
        self._weekdays = Counter(day.weekday() for day in days)
        models = sorted({(piece.card.model, piece.card.provider) for each in days.values() for piece in each})
        self._tariffs = [self._book.tariff(*model) for model in models]
        self._costs: dict[object, Decimal] = {}
        self._stale: set[str] = set()

    def cost(self, day: date) -> Decimal:
        at = Period(day, day, self._timezone).start + 12 * 3600  # noon
        weekday = day.weekday() if day.weekday() in self._weekdays else None
        key = weekday, *(tariff.version(at) and tariff.terms(at) for tariff in self._tariffs)
        if key not in self._costs:
            alike = [slices for each, slices in self._days.items() if weekday in (None, each.weekday())]
            total = self._repriced([piece for slices in alike for piece in slices], at)
            self._costs[key] = rounded(Fraction(total) / len(alike), FORECAST_PLACES)
        return self._costs[key]

    def notes(self, baseline: Period) -> list[str]:
        stale = ", ".join(sorted(self._stale))
        return [
            f"The forecast repeats the traffic of {baseline}, weekday by weekday, with no growth. "
            "Each day has the prices and contract terms that the tables give for it.",
            *([f"Where the tables have no later price, the last one is kept: {stale}."] if stale else []),
        ]

    def _repriced(self, slices: Sequence[Slice], at: int) -> Decimal:
        scenario, total = Scenario(self._book, at=at), ZERO
        for piece in slices:
            try:
                total += scenario.cost(piece, piece.card.project)
            except UnpricedError:
                total += piece.cost
                self._stale.add(piece.card.model)
        return total
