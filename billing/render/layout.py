"""A table's values as aligned text, which the terminal and the page both show."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from billing.render.figures import heading, places, written
from billing.render.report import Column, Table, Value

_READY_MADE_FIGURE = re.compile(r" *[-+−]?(\$|[A-Z]{3} )?[\d,.]+%?( .*)?|[-–]?")


class ShownColumn(NamedTuple):
    """`texts` holds the heading, each row and any total.

    `gaps` holds, for each text, the blank places after it that bring the decimal points into line.
    """

    texts: list[str]
    gaps: list[int]
    is_right: bool


def shown_columns(table: Table, currency: str) -> list[ShownColumn]:
    rows = [*table.rows, *([table.total] if table.total else [])]
    return [
        _shown(column, [row[index] for row in rows], currency) for index, column in enumerate(table.columns)
    ]


def _shown(column: Column, values: Sequence[Value], currency: str) -> ShownColumn:
    if column.kind == "exact":
        texts = [written(value, "exact", places([value], "exact", currency)) for value in values]
        gaps = _gaps(values, texts)
    else:
        decimals = places(values, column.kind, currency)
        texts = [written(value, column.kind, decimals) for value in values]
        gaps = [0] * len(texts)
    if column.kind == "text":
        is_right = any(texts) and all(map(_READY_MADE_FIGURE.fullmatch, texts))
    else:
        is_right = column.kind not in ("date", "instant")
    return ShownColumn([heading(column, currency), *texts], [0, *gaps], is_right)


def _gaps(values: Sequence[Value], texts: Sequence[str]) -> list[int]:
    fractions = {
        row: len(text.lstrip("−0123456789,"))
        for row, text in enumerate(texts)
        if isinstance(values[row], int | Decimal)
    }
    longest = max(fractions.values(), default=0)
    return [longest - fractions.get(row, longest) for row in range(len(texts))]
