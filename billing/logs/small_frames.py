"""A small frame in the plainest form, priced row by row: starting a database would take far longer.

Nothing is decided here. At the first cell that needs reading or judging, the frame goes the usual way.
"""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import pyarrow as pa

from billing.errors import BillingError
from billing.logs import dialects
from billing.logs.fields import CENTURY, KNOWN_NAMES, plain_name
from billing.logs.resolution import USUAL_PLACES
from billing.logs.table_logs import OBJECT_COLUMNS
from billing.logs.verdicts import PRICED
from billing.meters import BY_COLUMN
from billing.money import EXACT
from billing.pricing.book import PriceBook
from billing.reading.times import as_datetime, to_instant

MOST_ROWS = 5_000

# By column, the parameter of `price` that takes it.
_TEXTS = {
    **{name: name for name in ("model", "provider", "region", "project", "requested_tier")},
    "service_tier": "tier",
}
_COUNTS = {column for column, meter in BY_COLUMN.items() if not meter.fractional}
_PLAIN = {"timestamp", "id", "status", *_TEXTS, *_COUNTS}
_MEANINGFUL = {*KNOWN_NAMES, *map(plain_name, OBJECT_COLUMNS), dialects.GATEWAY_ID, dialects.TOTALS_MARK}
_SERVED = {None, 200, *dialects.SERVED_WORDS}
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_LAST_PLACE = Decimal((0, (1,), -USUAL_PLACES))


class _NotPlain(Exception):
    pass


def price_singly(
    book: PriceBook, table: pa.Table, at: int | None, deduplicate: bool
) -> dict[str, Any] | None:
    """The added columns, or None if the frame is not one for this."""
    names = table.column_names
    if not 0 < table.num_rows <= MOST_ROWS or len(set(names)) < len(names):
        return None
    if any("." in name or plain_name(name) in _MEANINGFUL for name in names if name not in _PLAIN):
        return None
    try:
        columns = {name: table[name] for name in names if name in _PLAIN}
        times = _times(columns.pop("timestamp", None), table.num_rows, at)
        cells = {name: column.to_pylist() for name, column in columns.items()}
        _check(cells, deduplicate)
        arguments = {_TEXTS.get(name, name): values for name, values in cells.items()}
        costs = [book.price(at=time, **row) for time, row in zip(times, _rows(arguments), strict=True)]
        totals = [EXACT.quantize(cost.total, _LAST_PLACE) for cost in costs]
    except (_NotPlain, BillingError, ArithmeticError, TypeError):
        return None
    return {
        "cost": totals,
        "currency": [cost.currency for cost in costs],
        "unpriced": [None] * len(costs),
        "outcome": [PRICED] * len(costs),
    }


def _check(cells: dict[str, list[Any]], deduplicate: bool) -> None:
    """Takes out `id` and `status`, which must be such as to change nothing."""
    ids = [str(each).strip() for each in cells.pop("id", ()) if each is not None]
    has_repeats = deduplicate and len(set(ids)) < len(ids)
    has_counts = all(None not in cells.get(name, [None]) for name in ("input_tokens", "output_tokens"))
    texts = {text for name in _TEXTS for text in cells.get(name, ()) if text is not None}
    are_names = all(type(text) is str and text.strip().lower() not in dialects.ABSENT_WORDS for text in texts)
    are_numbers = {type(count) for name in _COUNTS for count in cells.get(name, ())} <= {
        int,
        float,
        type(None),
    }
    if has_repeats or not (
        has_counts and are_names and are_numbers and set(cells.pop("status", ())) <= _SERVED
    ):
        raise _NotPlain


def _times(column: pa.ChunkedArray | None, rows: int, at: int | None) -> list[Any]:
    times: list[Any]
    if column is None:
        times = [at] * rows
    elif pa.types.is_timestamp(column.type):
        per_second = _PER_SECOND[column.type.unit]
        times = [tick // per_second for tick in column.cast(pa.int64()).to_pylist()]
    else:
        times = [to_instant(text) if type(text) is str else text for text in column.to_pylist()]
    if not all(type(time) is int and time in CENTURY for time in times):
        raise _NotPlain
    return [as_datetime(time) for time in times]


def _rows(columns: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    for row in zip(*columns.values(), strict=True):
        yield {name: value for name, value in zip(columns, row, strict=True) if value is not None}
