"""Providers' usage exports, which give totals by bucket and so do not say which requests were long."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from billing.errors import InputError, UnpricedError
from billing.meters import BY_COLUMN, METERS, Quantity, split, to_count
from billing.pricing.book import PriceBook
from billing.pricing.card import RateCard
from billing.pricing.cost import Charge, Cost
from billing.reading.database import Database
from billing.reading.sheets import open_sheets
from billing.reading.sql_cells import DateOrder
from billing.reconciliation.cells import Lot, Part
from billing.reconciliation.columns import Columns, columns_of
from billing.reconciliation.invoice_sheets import UNDATED, rows_of, set_spans, start_line
from billing.reconciliation.lines import Export, Line
from billing.reconciliation.logged import parts_of
from billing.reconciliation.names import NO_WINDOW
from billing.reconciliation.pages import (
    Result,
    first_bytes,
    is_cost,
    line_of,
    read_page,
    text_of,
)

_ANTHROPIC_WRITES_1H = "cache_creation_ephemeral_1h_input_tokens usage_input_tokens_cache_write_1h"
_ANTHROPIC_WRITES = (
    f"cache_creation_ephemeral_5m_input_tokens usage_input_tokens_cache_write_5m {_ANTHROPIC_WRITES_1H}"
)
_ANTHROPIC_READS = "cache_read_input_tokens usage_input_tokens_cache_read"

# Each of our counts is the sum of these fields. OpenAI's input includes the cache; Anthropic's does not.
_COUNTS = {
    "input_tokens": "input_tokens uncached_input_tokens usage_input_tokens_no_cache"
    f" {_ANTHROPIC_READS} {_ANTHROPIC_WRITES}",
    "cache_read_tokens": f"input_cached_tokens {_ANTHROPIC_READS}",
    "cache_write_tokens": f"input_cache_write_tokens {_ANTHROPIC_WRITES}",
    "cache_write_1h_tokens": _ANTHROPIC_WRITES_1H,
    "cache_write_12h_tokens": "input_cache_write_12h_tokens",
    "audio_input_tokens": "input_audio_tokens",
    "image_input_tokens": "input_image_tokens",
    "audio_cache_read_tokens": "input_cached_audio_tokens",
    "image_cache_read_tokens": "input_cached_image_tokens",
    "output_tokens": "output_tokens usage_output_tokens",
    "audio_output_tokens": "output_audio_tokens",
    "image_output_tokens": "output_image_tokens",
    "web_searches": "num_requests server_tool_use_web_search_requests web_search_count",
    "images": "images",
    "characters": "characters",
    "audio_seconds": "seconds",
}
_FIELDS = {name for names in _COUNTS.values() for name in names.split()} | {"num_model_requests"}
_SIGNATURES = {"num_model_requests", "usage_input_tokens_no_cache"}
_SIGNATURE = re.compile(rb"num.?model.?requests|usage.?input.?tokens.?no.?cache", re.IGNORECASE)


@dataclass(slots=True)
class Totals(Line):
    """A row of usage. Its `amount` is its size in units, by which overlapping exports are compared."""

    counts: dict[str, Quantity] = field(default_factory=dict)
    requests: int = 0


def may_hold_totals(path: Path) -> bool:
    start = first_bytes(path)
    return start.startswith(b"PK") or (_SIGNATURE.search(start) is not None and b"{" not in start[:8])


def usage_exports_in(db: Database, path: Path, order: DateOrder | None) -> list[Export]:
    """The sheets of totals in a CSV file or a workbook; none if it is a log of requests."""
    try:
        sheets = open_sheets(db, path, lambda names: bool(_SIGNATURES.intersection(names)), "totals")
    except InputError:
        return []
    numbers = [[name for name in sheet.columns if name in _FIELDS] for sheet in sheets]
    return [
        _read_sheet(db, columns_of(db, sheet, "UTC", order, names), names)
        for sheet, names in zip(sheets, numbers, strict=True)
    ]


def read_usage_page(name: str, page: Any) -> Export:
    return read_page(name, page, _read_result)


def _read_result(export: Export, result: Result, start: int, end: int, place: str) -> None:
    if is_cost(result):
        raise InputError("is a cost, not usage; give this file as the invoice")
    fields = dict(result)
    for name, inner in result.items():
        if isinstance(inner, dict):
            fields |= {f"{name}_{key}": value for key, value in inner.items()}
    export.subject = text_of(result, "object") or "usage"
    line = line_of(export, result, start, end, place, Decimal(0))
    _add(export, line, fields, text_of(result, "model"), result.get("batch"))


def _read_sheet(db: Database, columns: Columns, names: Sequence[str]) -> Export:
    export = Export(columns.sheet.label, columns.maker, subject="usage")
    dated = []
    for row in rows_of(db, columns, {name: columns.count(name) for name in names}, "true"):
        try:
            line = start_line(row, columns)
            if line.start == UNDATED:
                raise InputError("it has no date")
            fields = {name: row[f"{name}_value"] for name in names}
            dated.append((_add(export, line, fields, row.get("model"), row.get("batch")), row))
        except InputError as error:
            export.problems.append(f"{columns.sheet.place(row['line'])}: {error}")
    set_spans(export, dated, columns)
    return export


def _add(export: Export, line: Line, fields: Mapping[str, Any], model: str | None, batch: object) -> Line:
    counts = {
        column: sum(to_count(fields.get(name) or 0, BY_COLUMN[column]) for name in names.split())
        for column, names in _COUNTS.items()
    }
    if "file_search" in export.subject:
        counts["file_searches"] = counts.pop("web_searches")
    quantities = split(counts)
    if not quantities:
        return line
    only_fee = len(quantities) == 1 and export.provider == "openai" and not counts["input_tokens"]
    meter = next(iter(quantities)) if only_fee and not counts["output_tokens"] else "input"
    tier = "batch" if str(batch).lower() in ("true", "1") else line.item.tier
    item = line.item._replace(model=model, tier=tier, meter=meter)
    requests = to_count(fields.get("num_model_requests") or 0, METERS["request"]) if meter == "input" else 0
    size = Decimal(sum(quantities.values()))
    row = Totals(line.start, line.end, item, size, line.place, counts=counts, requests=int(requests))
    row.owner, row.threshold = line.owner, line.threshold
    export.lines.append(row)
    return row


def price_totals(book: PriceBook, row: Totals) -> list[Part]:
    """The row at its cheapest card, with the dearest noted. It is never priced as one long request."""
    item, total = row.item, int(row.counts["input_tokens"])
    if item.model is None:
        raise UnpricedError("the usage has no model; export it grouped by model")
    tariff = book.tariff(item.model, item.provider)
    sizes = [0, *(above + 1 for above in tariff.thresholds if total > above)]
    if item.long is not None:
        sizes = sizes[1:] or [total] if item.long else [0]
    elif row.requests == 1:
        sizes = [total]
    quantities = split(row.counts)
    window = None if item.window == NO_WINDOW else item.window
    offers: list[tuple[Decimal, int, RateCard]] = []
    for at in (row.start, *tariff.edges(row.start, row.end)):
        for size in sizes:
            try:
                card = tariff.card(at, size, item.tier, item.region, window, item.project)
                offers.append((_cost(card, quantities, at), at, card))
            except UnpricedError:
                if size == sizes[0]:
                    raise
    (_, at, cheapest), (_, _, dearest) = (pick(offers, key=lambda offer: offer[0]) for pick in (min, max))
    unknown = {name for name in ("tier", "region", "window") if getattr(item, name) is None}
    lot = Lot(cheapest, at, at, row.requests, item.project, dearest=dearest)
    lot.unknown = frozenset(unknown | ({"long"} if dearest.band != cheapest.band else set()))
    return parts_of(book, lot, quantities, None)


def _cost(card: RateCard, quantities: Mapping[str, Quantity], at: int) -> Decimal:
    return Cost([Charge(card, quantities, at)]).total
