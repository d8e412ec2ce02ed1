"""Where a month's cost will end."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from functools import partial
from itertools import accumulate
from typing import Any

from billing.analyses.analysis import Analysis
from billing.analyses.forecast import BASELINE_DAYS, Day, forecast
from billing.analyses.printed import with_running_balance
from billing.analyses.traffic import Where, share, traffic
from billing.money import add_up, exact, rounded
from billing.pricing.book import PriceBook
from billing.reading.periods import Period, month_of, to_day
from billing.render.report import Chart, Column, Figure, Point, Report, Table

_COLUMNS = (Column("Day", "date"), Column("Basis"), Column("Cost", "money"), Column("Cumulative", "money"))


@exact
def run_rate(
    book: PriceBook,
    usage: Any,
    period: str | Period | None = None,
    *,
    as_of: str | date | None = None,
    baseline_days: int = BASELINE_DAYS,
    where: Where = None,
    timezone: str | None = None,
) -> Analysis:
    """The cost of each day so far and a forecast for the rest, by default of the log's last month.

    `billing.run_rate("usage.csv", as_of="2026-12-17").summary["projected"]` is December's expected cost.
    `as_of` is the last whole day of usage; anything later is left out.
    """
    scope = traffic(book, usage, period, (), where, timezone, may_be_ahead=True)
    if period is None:
        last = scope.period.last if as_of is None else to_day(as_of, "the last whole day")
        scope = scope.during(month_of(last, scope.period.timezone))
    outlook = forecast(scope, as_of, baseline_days)
    running = list(accumulate(day.cost for day in outlook.days))
    spent = add_up(piece.cost for piece in outlook.spent)
    rows = [
        (day.date, "forecast" if day.is_forecast else "actual", day.cost, total)
        for day, total in zip(outlook.days, running, strict=True)
    ]
    points = lines(outlook.days, running, "Spent")
    about = rounded(running[-1], 0 if running[-1] >= 100 else 2)
    title = f"{scope.period} comes to about {about:,f} {outlook.currency}"
    report = Report(
        "Run rate",
        scope.scope(),
        outlook.currency,
        summary=[
            Figure("Spent", spent, "money"),
            Figure("Still to come", running[-1] - spent, "money"),
            Figure("Projected", running[-1], "money"),
            Figure("Daily average", share(running[-1], len(running)), "money"),
        ],
        tables=[Table("By day", _COLUMNS, rows)],
        charts=[Chart("lines", title, points, unit=outlook.currency, dashed=["Forecast"])],
        warnings=outlook.warnings,
        notes=outlook.notes,
    )
    printed = partial(with_running_balance, sign=1, sums=[("Spent", "Still to come", "Projected")])
    return outlook.scope.analysis(report, outlook.slices, printed)


def lines(days: Sequence[Day], levels: Sequence[Decimal], name: str) -> list[Point]:
    """A line for the days that are known, and one for the forecast that starts where that ends."""
    known = sum(not day.is_forecast for day in days)
    points = [Point(day.date, level, name) for day, level in zip(days, levels, strict=True)]
    ahead = points[max(known - 1, 0) :] if known < len(days) else []
    return [*points[:known], *(point._replace(series="Forecast") for point in ahead)]
