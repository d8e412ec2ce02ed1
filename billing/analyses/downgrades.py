"""How many of the requests that asked for a faster tier were served on a slower one."""

from collections import Counter
from collections.abc import Iterable
from datetime import date
from typing import Any

from billing.analyses.analysis import Analysis
from billing.analyses.traffic import (
    By,
    Key,
    Where,
    grouped,
    key_cells,
    key_columns,
    names,
    share,
    total_cells,
    traffic,
)
from billing.errors import InputError
from billing.pricing.book import PriceBook
from billing.pricing.card import STANDARD
from billing.pricing.cost import is_downgrade
from billing.reading.periods import Period
from billing.render.report import Chart, Column, Figure, Point, Report, Table

_COLUMNS = (Column("Fast requests", "count"), Column("Downgraded", "count"), Column("Share", "percent"))


def downgrades(
    book: PriceBook,
    usage: Any,
    period: str | Period | None = None,
    by: By = "model",
    *,
    where: Where = None,
    timezone: str | None = None,
) -> Analysis:
    """Of the requests that asked for a fast tier, the share that was served and billed on a slower one.

    `billing.downgrades("usage.csv", "2026-12").summary["share"]` is `Decimal("0.04")` for 4%.
    """
    keys = names(by) or ["model"]
    scope = traffic(book, usage, period, keys, where, timezone)
    asked: Counter[Key] = Counter()
    slowed: Counter[Key] = Counter()
    unrecorded = 0
    slices = scope.slices([*keys, "day", "requested_tier"])
    for (*key, requested), pieces in grouped(slices).items():
        for piece in pieces:
            if _is_fast(requested):
                asked[tuple(key)] += piece.requests
                slowed[tuple(key)] += piece.requests * is_downgrade(requested, piece.card.tier)
            elif requested is None and _is_fast(piece.card.tier):
                unrecorded += piece.requests
    if unrecorded and not asked:
        raise InputError(
            "the usage does not say which tier was asked for, so its downgrades are unknown; "
            "log `requested_tier`, or each request beside its response"
        )
    totals = asked.total(), slowed.total(), share(slowed.total(), asked.total())
    groups = _shares(asked, slowed, slice(-1))
    days = sorted(_shares(asked, slowed, slice(-1, None)))
    rows = [(*key_cells(key), *figures) for key, *figures in groups]
    points = [Point(date.fromisoformat(day), part) for (day,), _, _, part in days]
    left_out = f"{unrecorded:,} requests served fast are left out: the tier they asked for is not logged."
    report = Report(
        "Downgraded requests",
        scope.scope(),
        "",
        summary=[Figure(each.name, value, each.kind) for each, value in zip(_COLUMNS, totals, strict=True)],
        tables=[Table("Downgrades", [*key_columns(keys), *_COLUMNS], rows, (*total_cells(keys), *totals))],
        charts=[Chart("columns", "Share of fast requests downgraded", points, unit="%")],
        warnings=[left_out] if unrecorded else [],
        notes=["A downgraded request is billed at the tier that served it."],
    )
    return scope.analysis(report, slices)


def _is_fast(tier: str | None) -> bool:
    return is_downgrade(tier, STANDARD)


def _shares(asked: Counter[Key], slowed: Counter[Key], part: slice) -> Iterable[tuple[Key, int, int, Any]]:
    sums: dict[Key, tuple[int, int]] = {}
    for key in asked:
        requests, downgraded = sums.get(key[part], (0, 0))
        sums[key[part]] = requests + asked[key], downgraded + slowed[key]
    return [(key, whole, some, share(some, whole)) for key, (whole, some) in sums.items()]
