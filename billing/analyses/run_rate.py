"""Where a month's cost will end."""

from datetime import date
from functools import partial
from itertools import accumulate
from typing import Any

from billing.analyses.analysis import Analysis
from billing.analyses.cents import with_running_balance
from billing.analyses.forecast import BASELINE_DAYS, Forecast
from billing.analyses.groups import cost_of, share
from billing.analyses.traffic import Where, select_traffic
from billing.money import exact, rounded
from billing.pricing.book import PriceBook
from billing.reading.periods import Period, month_of, to_day
from billing.render.report import Column, Figure, Report, Table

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
    traffic = select_traffic(book, usage, period, (), where, timezone, allow_future=True)
    if period is None:
        last = traffic.period.last if as_of is None else to_day(as_of, "the last whole day")
        traffic = traffic.during(month_of(last, traffic.period.timezone))
    forecast = Forecast(traffic, as_of, baseline_days)
    running = list(accumulate(day.cost for day in forecast.days))
    spent = cost_of(forecast.spent)
    rows = [
        (day.date, "forecast" if day.is_forecast else "actual", day.cost, total)
        for day, total in zip(forecast.days, running, strict=True)
    ]
    about = rounded(running[-1], 0 if running[-1] >= 100 else 2)
    title = f"{traffic.period} comes to about {about:,f} {forecast.currency}"
    report = Report(
        "Run rate",
        traffic.describe(),
        forecast.currency,
        summary=[
            Figure("Spent", spent, "money"),
            Figure("Still to come", running[-1] - spent, "money"),
            Figure("Projected", running[-1], "money"),
            Figure("Daily average", share(running[-1], len(running)), "money"),
        ],
        tables=[Table("By day", _COLUMNS, rows)],
        charts=[forecast.chart(title, running, "Spent")],
        warnings=forecast.warnings,
        notes=forecast.notes(),
    )
    rounding = partial(with_running_balance, sign=1, sums=[("Spent", "Still to come", "Projected")])
    return forecast.traffic.analysis(report, forecast.slices, rounding)
