"""What was spent, by any key and by day."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from typing import Any

from billing.analyses.analysis import Analysis
from billing.analyses.groups import By, cost_of, grouped, key_label, names, requests_in, share, table_by
from billing.analyses.list_price import list_rates
from billing.analyses.traffic import Traffic, Where, select_traffic
from billing.logs.keys import BUILT_IN, key_name
from billing.logs.results import Slice
from billing.meters import METERS, Quantity
from billing.money import EXACT, add_up, exact
from billing.pricing.book import PriceBook
from billing.reading.periods import Period
from billing.render.report import Chart, Column, Figure, FocusRow, Point, Report, Value

_COLUMNS = (
    *(Column(name, "count") for name in ("Requests", "Input tokens", "Output tokens")),
    Column("Cost", "money"),
    Column("Share", "percent"),
)


@exact
def spend(
    book: PriceBook,
    usage: Any,
    period: str | Period | None = None,
    by: By = "model",
    *,
    where: Where = None,
    timezone: str | None = None,
) -> Analysis:
    """Requests, tokens and cost for each value of `by`, the highest cost first.

    `billing.spend("usage.csv", "2026-11", by="team").rows[0]` is `{"team": "research", "cost": ..., ...}`.
    """
    by = names(by) or ["model"]
    traffic = select_traffic(book, usage, period, by, where, timezone)
    daily = traffic.slices([*by, "day"])
    currency = traffic.currency(daily)
    groups = grouped(daily, 0, -1)
    costs = {key: cost_of(pieces) for key, pieces in groups.items()}
    order = list(costs) if by[0] in ("hour", "day", "month") else sorted(costs, key=lambda key: -costs[key])
    cost = add_up(costs.values())
    title = f"Cost by {' and '.join(by)}"
    rows = [(key, _row(groups[key], costs[key], cost)) for key in order]
    bars = [Point(key_label(key), costs[key]) for key in order]
    columns = [
        Point(date.fromisoformat(day), cost_of(of_day), key_label(key))
        for key in order
        for (day,), of_day in grouped(groups[key], -1).items()
    ]
    report = Report(
        "Spend",
        traffic.describe(),
        currency,
        summary=[Figure("Cost", cost, "money"), Figure("Requests", requests_in(daily), "count")],
        tables=[table_by(title, by, _COLUMNS, rows, _row(daily, cost, cost))],
        charts=[
            Chart("bars", f"{title}, {traffic.period}", bars, unit=currency),
            Chart("columns", f"Daily {title.lower()}", columns, unit=currency),
        ],
        charges=lambda: _charges(traffic, daily, by),
    )
    return traffic.analysis(report, daily)


def _row(slices: Sequence[Slice], cost: Decimal, whole: Decimal) -> tuple[Value, ...]:
    counts: dict[str, Quantity] = defaultdict(int)
    for piece in slices:
        for meter, quantity in piece.quantities.items():
            counts[METERS[meter].kind] += quantity
    return requests_in(slices), counts["input"], counts["output"], cost, share(cost, whole)


def _charges(traffic: Traffic, daily: Sequence[Slice], by: Sequence[str]) -> Iterator[FocusRow]:
    """A day's charges for each key and meter."""
    listed = list_rates(traffic.log.book, daily)
    for (*key, written_day), pieces in grouped(daily).items():
        day = date.fromisoformat(written_day)
        start, end = Period(day, day, traffic.period.timezone).moments
        named = zip(by, key, strict=True)
        tags = {name: value for name, value in named if value and key_name(name) not in BUILT_IN}
        for piece in sorted(pieces, key=lambda piece: (piece.first, piece.card.model, piece.cost)):
            card = piece.card
            for meter, cost in piece.amounts.items():
                quantity = piece.quantities[meter]
                yield FocusRow(
                    *(start, end, card.provider, f"{card.model}: {METERS[meter].label}", cost),
                    list_cost=EXACT.multiply(listed[card][meter], quantity),
                    model=card.model,
                    meter=meter,
                    tier=card.tier,
                    quantity=quantity,
                    tags=tags,
                )
