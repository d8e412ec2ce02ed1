"""The pricing rules as pictures, each drawn from the prices that the tables give."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import time, timedelta
from functools import reduce
from operator import add

from billing.errors import NotOfferedError
from billing.estimates.schedule import week
from billing.money import EXACT
from billing.pricing.book import PriceBook
from billing.pricing.card import STANDARD
from billing.reading.times import When, iso, to_instant
from billing.render.charts import Picture, picture
from billing.render.report import Chart, Point

WITHOUT_A_BAND = 200_000


def cost_curve(
    book: PriceBook,
    model: str,
    tiers: Sequence[str] = (STANDARD,),
    output_tokens: int = 1_000,
    at: When = None,
) -> Picture:
    """A request's cost as its input grows: `cost_curve(catalog, "gpt-5.6-sol")` jumps at the band."""
    tariff, when = book.tariff(model), iso(to_instant(at))
    longest = 2 * max(tariff.thresholds, default=WITHOUT_A_BAND)
    longest = min(longest, tariff.model.context_window or longest)
    sizes = sorted({0, longest, *(above + step for above in tariff.thresholds for step in (0, 1))})
    currency = book.price(model, at=when).currency
    points = []
    for tier in tiers:
        book.price(model, tier=tier, at=when)
        for size in sizes:
            # A tier may have no price above a band, where its line then ends.
            with suppress(NotOfferedError):
                cost = book.price(model, input_tokens=size, output_tokens=output_tokens, tier=tier, at=when)
                points.append(Point(size, cost.total, tier.capitalize() if len(tiers) > 1 else ""))
    bands = " and ".join(f"{above:,}" for above in tariff.thresholds)
    title = (tariff.model.name or model) + (f": the price jumps above {bands} input tokens" if bands else "")
    label = f"Input tokens, with {output_tokens:,} of output"
    return picture(Chart("lines", title, points, label, "Cost of one request", currency))


def week_map(book: PriceBook, model: str, at: When = None, timezone: str | None = None) -> Picture:
    """The discount for each hour of seven days: `week_map(catalog, "z-ai/glm-5.3-flash-ultrafast")`."""
    schedule = week(book, model, at=at, timezone=timezone)
    points, percents = [], schedule.grid[time()]
    for start in sorted({*schedule.grid, *map(time, range(24))}):
        percents = schedule.grid.get(start, percents)
        for days, percent in enumerate(percents):
            day = schedule.now + timedelta(days)
            if percent is not None:
                points.append(
                    Point(f"{start:%H:%M}", EXACT.scaleb(percent, -2), f"{day:%a} {day.day} {day:%b}")
                )
    title = f"{book.tariff(model).model.name or model}: the week's discounts"
    return picture(
        Chart("heatmap", title, points, f"Time in {schedule.now.tzinfo}", "Off the list price", "%")
    )


def tier_bars(
    book: PriceBook,
    models: Sequence[str],
    tiers: Sequence[str] = (STANDARD, "fast"),
    input_tokens: int = 20_000,
    output_tokens: int = 2_000,
    at: When = None,
) -> Picture:
    """A thousand like requests on each model and tier: `tier_bars(catalog, ["gpt-5.6-sol", "gpt-5.5"])`."""
    costs = {}
    for model in models:
        for tier in tiers:
            with suppress(NotOfferedError):
                costs[model, tier] = book.price(
                    model, input_tokens=input_tokens, output_tokens=output_tokens, tier=tier, at=at
                )
    if not costs:
        raise NotOfferedError(f"none of these models is offered on {' or '.join(tiers)}")
    currency = reduce(add, costs.values()).currency  # costs refuse to be added across currencies
    points = [
        Point(model, EXACT.multiply(cost.total, 1_000), tier.capitalize())
        for (model, tier), cost in costs.items()
    ]
    title = f"1,000 requests of {input_tokens:,} input and {output_tokens:,} output tokens"
    return picture(Chart("bars", title, points, unit=currency))
