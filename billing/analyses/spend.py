"""What was spent, by any key and by day."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from billing.analyses.analysis import Analysis
from billing.analyses.list_price import list_rates
from billing.analyses.traffic import (
    By,
    Key,
    Traffic,
    Where,
    grouped,
    key_cells,
    key_columns,
    key_label,
    names,
    share,
    total_cells,
    traffic,
)
from billing.logs.keys import BUILT_IN, key_name
from billing.logs.results import Slice
from billing.meters import METERS, Quantity
from billing.money import EXACT, add_up, exact
from billing.pricing.book import PriceBook
from billing.reading.periods import Period
from billing.render.report import Chart, Column, Figure, FocusRow, Point, Report, Table

_COLUMNS = (
    *(Column(name, "count") for name in ("Requests", "Input tokens", "Output tokens")),
    Column("Cost", "money"),
    Column("Share", "percent"),
)


class _Sums(NamedTuple):
    requests: int
    input_tokens: Quantity
    output_tokens: Quantity
    cost: Decimal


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
    """Requests, tokens and cost for each value of `by`, the dearest first.

    `billing.spend("usage.csv", "2026-11", by="team").rows[0]` is `{"team": "research", "cost": ..., ...}`.
    """
    keys = names(by) or ["model"]
    scope = traffic(book, usage, period, keys, where, timezone)
    daily = scope.slices([*keys, "day"])
    currency = scope.currency(daily)
    groups = grouped(replace(piece, key=piece.key[:-1]) for piece in daily)
    sums = {key: _sums(pieces) for key, pieces in groups.items()}
    order = (
        list(sums) if keys[0] in ("hour", "day", "month") else sorted(sums, key=lambda key: -sums[key].cost)
    )
    whole = _sums(daily)
    title = f"Cost by {' and '.join(keys)}"
    rows = [(*key_cells(key), *sums[key], share(sums[key].cost, whole.cost)) for key in order]
    total = (*total_cells(keys), *whole, share(whole.cost, whole.cost))
    bars = [Point(key_label(key), sums[key].cost) for key in order]
    report = Report(
        "Spend",
        scope.scope(),
        currency,
        summary=[Figure("Cost", whole.cost, "money"), Figure("Requests", whole.requests, "count")],
        tables=[Table(title, [*key_columns(keys), *_COLUMNS], rows, total)],
        charts=[
            Chart("bars", f"{title}, {scope.period}", bars, unit=currency),
            Chart("columns", f"Daily {title.lower()}", _by_day(daily, order), unit=currency),
        ],
        charges=lambda: _charges(scope, daily, keys),
    )
    return scope.analysis(report, daily)


def _sums(slices: Sequence[Slice]) -> _Sums:
    counts: dict[str, Quantity] = defaultdict(int)
    for piece in slices:
        for meter, quantity in piece.quantities.items():
            counts[METERS[meter].kind] += quantity
    requests = sum(piece.requests for piece in slices)
    return _Sums(requests, counts["input"], counts["output"], add_up(piece.cost for piece in slices))


def _by_day(daily: Sequence[Slice], order: Sequence[Key]) -> list[Point]:
    costs: dict[Key, dict[str, Decimal]] = {key: defaultdict(Decimal) for key in order}
    for piece in daily:
        costs[piece.key[:-1]][piece.key[-1]] += piece.cost
    return [
        Point(date.fromisoformat(day), cost, key_label(key))
        for key, days in costs.items()
        for day, cost in sorted(days.items())
    ]


def _charges(scope: Traffic, daily: Sequence[Slice], keys: Sequence[str]) -> Iterator[FocusRow]:
    """A day's charges for each key and meter."""
    list_rate = list_rates(scope.log.book)
    for (*key, written_day), pieces in grouped(daily).items():
        day = date.fromisoformat(written_day)
        start, end = Period(day, day, scope.period.timezone).moments
        named = zip(keys, key, strict=True)
        tags = {name: value for name, value in named if value and key_name(name) not in BUILT_IN}
        for piece in sorted(pieces, key=lambda piece: (piece.first, piece.card.model, piece.cost)):
            card = piece.card
            for meter, cost in piece.amounts.items():
                quantity = piece.quantities[meter]
                yield FocusRow(
                    *(start, end, card.provider, f"{card.model}: {METERS[meter].label}", cost),
                    list_cost=EXACT.multiply(list_rate(piece, meter), quantity),
                    model=card.model,
                    meter=meter,
                    tier=card.tier,
                    quantity=quantity,
                    tags=tags,
                )
