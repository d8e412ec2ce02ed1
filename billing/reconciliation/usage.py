"""Whatever the user gives as usage: a log of requests, or a provider's totals."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from billing.errors import InputError, UnpricedError
from billing.logs.log import price_log, reading_options
from billing.logs.priced import PricedLog
from billing.pricing.book import PriceBook
from billing.reading.database import Database, connect
from billing.reading.sql_cells import DateOrder
from billing.reading.times import day_or_iso
from billing.reconciliation.invoices import expanded
from billing.reconciliation.lines import Export
from billing.reconciliation.logged import Logged
from billing.reconciliation.names import resolve_names
from billing.reconciliation.overlap import Span, check_pages, combine, span_at
from billing.reconciliation.pages import as_page, first_bytes, holds_pages, pages_in
from billing.reconciliation.usage_exports import (
    Totals,
    may_hold_totals,
    price_totals,
    read_usage_page,
    usage_exports_in,
)

_COST_EXPORT = re.compile(rb"[^{\n]*(amount_value\W+amount_currency|usage_date_utc.*token_type.*cost_usd)")


@dataclass
class Usage:
    """Either `logged.log` or `rows` holds it."""

    db: Database
    logged: Logged
    providers: list[str]
    rows: list[Totals] = field(default_factory=list)


def open_usage(book: PriceBook, sources: Any, stack: ExitStack, **options: Any) -> Usage:
    """`options` are those of `price_log`. Whatever is opened here is closed with `stack`."""
    if isinstance(sources, PricedLog):
        return _of_log(sources if sources.book is book else stack.enter_context(sources.repriced(book)))
    checked = reading_options(provider=None, **options)
    given = expanded(sources, "the usage")
    db = cache(lambda: stack.enter_context(connect()))
    found = [_totals_in(source, number, db, checked.date_order) for number, source in enumerate(given, 1)]
    exports = [export for some in found for export in some]
    if not exports:
        return _of_log(stack.enter_context(price_log(book, sources, all_tags=False, **options)))
    if not all(found):
        raise InputError(
            f"{exports[0].name} is a provider's totals, and other usage is a log of requests. The same"
            " requests may be in both, so give one kind or the other"
        )
    return _of_exports(book, db(), exports)


def _totals_in(
    source: object, number: int, db: Callable[[], Database], order: DateOrder | None
) -> list[Export]:
    if (page := as_page(source)) is not None:
        return [read_usage_page(f"page {number}", page)]
    if not isinstance(source, Path) or not source.is_file():
        return []
    if holds_pages(source):
        return [read_usage_page(*page) for page in pages_in(source, str(source))]
    if _COST_EXPORT.match(first_bytes(source)):
        raise InputError(f"{source}: is a provider's cost export, not usage; give it as the invoice")
    return usage_exports_in(db(), source, order) if may_hold_totals(source) else []


def _of_log(log: PricedLog) -> Usage:
    return Usage(log.db, Logged(log), sorted({card.provider for card in log.cards}))


def _of_exports(book: PriceBook, db: Database, exports: Sequence[Export]) -> Usage:
    check_pages(exports)
    logged = Logged(None, problems=[problem for export in exports for problem in export.problems])
    for export in exports:
        resolve_names(book, export.lines, None, ())
    rows = [line for line in combine(exports, logged.notes) if isinstance(line, Totals)]
    if logged.problems and not rows:
        raise InputError(logged.problems[0])
    return Usage(db, logged, sorted({export.provider for export in exports if export.provider}), rows)


def price_rows(book: PriceBook, usage: Usage, providers: Sequence[str], scope: Sequence[Span]) -> list[Span]:
    """Price a provider's totals. Returns their spans within `scope`, which no bucket may cut."""
    logged, spans = usage.logged, []
    unpriced: dict[str, list[Totals]] = {}
    for row in usage.rows:
        inside = row.item.provider in providers and span_at(scope, row.start)
        if row.item.provider in providers and inside != span_at(scope, row.end - 1):
            raise InputError(
                f"{row.place} covers {day_or_iso(row.start)} up to {day_or_iso(row.end)}, which the invoice's"
                " period cuts; export the usage in smaller buckets"
            )
        spans += [(row.start, row.end)] if inside else []
        try:
            logged.parts += price_totals(book, row)
        except UnpricedError as error:
            if inside:
                unpriced.setdefault(str(error), []).append(row)
                logged.unpriced_models.add(row.item.model)
    for reason, rows in unpriced.items():
        logged.problems.append(
            f"{rows[0].place}{f' and {len(rows) - 1:,} more' if rows[1:] else ''}: {reason}"
        )
    return spans
