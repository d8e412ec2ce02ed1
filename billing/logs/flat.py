"""A request as one row of the flat usage log."""

from decimal import Decimal
from typing import Any

from billing.money import plain
from billing.pricing.usage import Usage
from billing.reading.times import iso


def flat_row(usage: Usage) -> dict[str, Any]:
    """The row that `price_log` reads back as this usage, ready for `json.dumps`.

    >>> flat_row(Usage("gpt-5.6-sol", {"input_tokens": 9, "web_searches": 0}, at=0))
    {'timestamp': '1970-01-01T00:00:00Z', 'model': 'gpt-5.6-sol', 'input_tokens': 9, 'output_tokens': 0}
    """
    fields = {
        "timestamp": None if usage.at is None else iso(usage.at),
        "id": usage.id,
        "provider": usage.provider,
        "model": usage.model,
        "service_tier": usage.tier,
        "requested_tier": usage.requested_tier,
        "region": usage.region,
        "completion_window": usage.window,
        "project": usage.project,
        "status": "rejected" if usage.rejected else "incomplete" if usage.incomplete else None,
        "stated_cost": None if usage.stated_cost is None else plain(usage.stated_cost),
    }
    row: dict[str, Any] = {name: value for name, value in fields.items() if value}
    row.update(input_tokens=0, output_tokens=0)
    for column, count in usage.counts.items():
        if count:
            row[column] = plain(count) if isinstance(count, Decimal) else count
    if usage.extra:
        # A part would inherit the row's tier, where the usage says that it has none.
        parts = (extra.replace(tier=extra.tier or "auto") for extra in usage.extra)
        row["extra"] = [flat_row(part) for part in parts]
    return row
