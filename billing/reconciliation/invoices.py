"""Whatever the user gives as the invoice, read and combined into one."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from billing.errors import InputError, quoted
from billing.logs.log import price_log
from billing.money import ZERO, add_up
from billing.pricing.book import PriceBook
from billing.reading.database import Database, identifier
from billing.reading.inputs import Input, examine, find_files
from billing.reading.sheets import Sheet, open_sheets
from billing.reading.sql_cells import DateOrder
from billing.reading.times import day_or_iso, zone
from billing.reconciliation.columns import Columns, columns_of, is_invoice_header
from billing.reconciliation.invoice_sheets import UNDATED, check_totals, read_invoice_sheet
from billing.reconciliation.lines import Export, Line
from billing.reconciliation.names import find_tariff, name_totals, resolve_names
from billing.reconciliation.overlap import Span, check_pages, combine, merged
from billing.reconciliation.pages import (
    as_page,
    first_bytes,
    holds_pages,
    pages_in,
    read_cost_page,
    says_has_more,
)
from billing.reconciliation.periods import day_of
from billing.reconciliation.statements import Statement, for_one_request, is_statement


@dataclass
class Invoice:
    """`lines` and the `statement` together are all that was billed; `scope` is the time that they cover."""

    statement: Statement
    lines: list[Line] = field(default_factory=list)
    scope: list[Span] = field(default_factory=list)
    providers: set[str] = field(default_factory=set)
    currencies: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    statement_pages: dict[str, bool] = field(default_factory=dict)  # whether each says that more follow


@dataclass(frozen=True)
class InvoiceReader:
    book: PriceBook
    db: Database
    has_requests: bool  # the database holds a log, as the view `requests`
    timezone: str
    date_order: DateOrder | None

    def read(
        self, invoice: Invoice, sources: Sequence[Any], provider: str | None, sellers: Sequence[str]
    ) -> None:
        with tempfile.TemporaryDirectory(prefix="billing-") as folder:
            exports = [
                export
                for number, source in enumerate(sources, 1)
                for export in self._exports(invoice, source, number, Path(folder, str(number)))
            ]
        exports = self._of_provider(exports, provider, invoice.notes) if provider else exports
        check_pages(exports)
        if invoice.statement_pages and all(invoice.statement_pages.values()):
            last = [*invoice.statement_pages][-1]
            raise InputError(f"{last}: says has_more, but the last page is missing; fetch every page")
        invoice.scope = merged(span for export in exports for span in export.spans)
        for export in exports:
            self._check_providers(export, provider, invoice.notes)
            resolve_names(self.book, export.lines, provider, sellers)
            if export.provider is None and not invoice.statement.labels:
                name_totals(export.lines)
            invoice.problems += export.problems
            invoice.providers.update(filter(None, [export.provider]))
        invoice.lines = combine(exports, invoice.notes)
        invoice.providers.update(line.item.provider for line in invoice.lines if line.item.provider)
        invoice.currencies.update(line.currency for line in invoice.lines if line.currency)
        totals = next((line for line in invoice.lines if line.kind == "usage"), None)
        if totals and invoice.statement.labels:
            raise InputError(
                f"{invoice.statement.labels[0]} bills by request and {totals.place} by period, perhaps"
                " for the same usage; reconcile one at a time"
            )
        if not invoice.scope and not invoice.statement.labels:
            reason = invoice.problems[0] if invoice.problems else f"{exports[0].name}: has no dated lines"
            raise InputError(f"{reason}. No line of the invoice could be read")

    def _of_provider(self, exports: list[Export], provider: str, notes: list[str]) -> list[Export]:
        """Another provider's own export is left out, unless `provider` sells its models too."""

        def is_foreign(export: Export) -> bool:
            if export.provider in (None, provider):
                return False
            models = {line.item.model for line in export.lines if line.item.model}
            return bool(models) and not any(find_tariff(self.book, model, [provider]) for model in models)

        own = []
        for export in exports:
            if is_foreign(export):
                notes.append(f"{export.name} is from {export.provider}, and was left out")
            else:
                own.append(export)
        if not own:
            raise InputError(
                f"{exports[0].name} is from {exports[0].provider}, not {provider}; leave out --provider"
            )
        return own

    def _check_providers(self, export: Export, provider: str | None, notes: list[str]) -> None:
        """A provider column may name one that we do not know, or others than the one asked for."""
        known = set(self.book.providers)
        named = {line.item.provider: line for line in export.lines if line.item.provider != export.provider}
        for name, line in named.items():
            if name and name.lower() not in known and not provider:
                raise InputError(f"{line.place}: unknown provider {quoted(name)}; name it with --provider")
        others = {name for name in named if name and provider and name.lower() in known - {provider}}
        if others:
            export.lines = [line for line in export.lines if line.item.provider not in others]
            notes.append(f"The lines of {export.name} for {' and '.join(sorted(others))} were left out")

    def _exports(self, invoice: Invoice, given: Any, number: int, spare: Path) -> Iterator[Export]:
        if (page := as_page(given)) is not None:
            yield read_cost_page(f"page {number}", page)
            return
        if not isinstance(given, Path):
            self._write_frame(given, spare)
            file = Input("the frame", spare, "text")
        else:
            file = examine(given)
        label, path, kind = file.label, file.path, file.kind
        if first_bytes(path).startswith(b"%PDF"):
            raise InputError(f"{label}: is a PDF, which is not read; export the costs as CSV or JSON")
        if kind == "json" and holds_pages(path):
            yield from (read_cost_page(name, page) for name, page in pages_in(path, label))
        elif kind in ("json", "parquet"):
            yield self._sheet(invoice, self._log_as_sheet(path, label))
            invoice.statement_pages[label] = kind == "json" and says_has_more(path)
        else:
            for sheet in open_sheets(self.db, file, is_invoice_header, "a date and an amount"):
                yield self._sheet(invoice, sheet)

    def _write_frame(self, frame: Any, path: Path) -> None:
        self.db.register("invoice_frame", frame)
        try:
            self.db.table("invoice_frame").write_csv(str(path))
        finally:
            self.db.unregister("invoice_frame")

    def _log_as_sheet(self, path: Path, label: str) -> Sheet:
        """A statement in JSON or Parquet is a log of requests, each with a stated cost."""
        with price_log(self.book, path, timezone=self.timezone, all_tags=False) as log:
            outputs = " + ".join(f"q_{meter}" for meter in log.meters if "output" in meter) or "NULL"
            named = {"request_id": "id", "timestamp": "time", "model": "model", "stated_cost": "stated_cost"}
            counts = {"input_tokens": "input_tokens", "output_tokens": outputs}
            named |= {name: f"IF(outcome = 'priced', {count}, NULL)" for name, count in counts.items()}
            columns = ", ".join(f"({value})::VARCHAR AS {name}" for name, value in named.items())
            line = "row_number() OVER (ORDER BY record) AS _line"
            unread = "IF(id IS NULL AND stated_cost IS NULL, reason, NULL) AS _problem"
            table = log.db.sql(f"SELECT {columns}, {line}, {unread} FROM requests WHERE part = 0")
            rows = table.to_arrow_table()
        if rows["stated_cost"].null_count == len(rows):
            raise InputError(
                f"{label}: is neither a page of a cost report nor a list of requests with their cost_usd;"
                " are the usage and the invoice the wrong way round?"
            )
        name = f"invoice_{os.urandom(8).hex()}"
        self.db.register(name, rows)
        return Sheet(label, tuple(named), sql=identifier(name))

    def _sheet(self, invoice: Invoice, sheet: Sheet) -> Export:
        columns = columns_of(self.db, sheet, self.timezone, self.date_order)
        if is_statement(self.db, columns, self.has_requests):
            export, total, slack = self._statement(invoice, columns)
        else:
            export, total, slack = read_invoice_sheet(self.db, columns), ZERO, ZERO
            if columns.roles.get("id") not in (None, "id"):
                invoice.notes.append(
                    f"No request id of {sheet.label} is in the usage, so totals are compared"
                )
        if not export.problems:
            total += add_up(line.amount for line in export.lines)
            slack += add_up(line.tolerance for line in export.lines)
            export.problems += check_totals(self.db, columns, total, slack)
        return export

    def _statement(self, invoice: Invoice, columns: Columns) -> tuple[Export, Decimal, Decimal]:
        """The rows that are not for a request; and the sum of those that are, with its tolerance."""
        has_others, first, last, currencies = invoice.statement.add(columns)
        invoice.currencies.update(currencies)
        export = Export(columns.sheet.label, columns.maker)
        if has_others:
            export = read_invoice_sheet(self.db, columns, f"NOT {for_one_request(columns)}")
            for line in export.lines:
                line.kind = "other" if line.kind == "usage" else line.kind
        if first is not None and last is not None:
            timezone = zone(self.timezone)
            export.spans = [(day_of(first, timezone)[0], day_of(last, timezone)[1])]
        else:
            export.spans = []
        return export, *(invoice.statement.last_total() if columns.sheet.totals else (ZERO, ZERO))


def expanded(sources: object, what: str) -> list[Any]:
    """Each file, page or frame in `sources`, with folders and patterns opened up."""
    found: list[Any] = []
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        if isinstance(source, str | os.PathLike):
            found += (path for path in find_files(source) if not any(_same(path, other) for other in found))
        elif isinstance(source, dict) or hasattr(source, "model_dump") or hasattr(source, "columns"):
            found.append(source)
        else:
            raise InputError(f"{what} is a path, a page of a report or a data frame, not {quoted(source)}")
    if not found:
        raise InputError(f"give {what}: the list is empty")
    return found


def _same(path: Path, other: object) -> bool:
    return isinstance(other, Path) and path == other


def limit_to(invoice: Invoice, period: Span) -> None:
    """Make `period` the scope. An invoice with a single date is taken to cover all of it."""
    usage = [line for line in invoice.lines if line.kind == "usage"]
    start, end = period
    covered, invoice.scope = invoice.scope, [period]
    if len({(line.start, line.end) for line in usage}) == 1 and usage[0].end - usage[0].start <= 90_000:
        for line in invoice.lines:
            line.start, line.end = period
        return
    if covered and not any(first < end and start < last for first, last in covered):
        raise InputError(
            f"the invoice covers {day_or_iso(covered[0][0])} up to {day_or_iso(covered[-1][1])}, and"
            " has nothing in the period; check --period"
        )
    if cut := next(
        (line for line in usage if line.start < start < line.end or line.start < end < line.end), None
    ):
        raise InputError(
            f"{cut.place} covers {day_or_iso(cut.start)} up to {day_or_iso(cut.end)}, which the period cuts;"
            " give a period of whole lines"
        )
    before = len(invoice.lines)
    by_request = invoice.statement.count_outside(period)
    # A tax or a credit is often dated after the period, so it goes only along with other periods' usage.
    if by_request or any(not start <= line.start < end for line in usage):
        invoice.lines = [line for line in invoice.lines if start <= line.start < end or line.start == UNDATED]
        left_out = before - len(invoice.lines) + by_request
        invoice.notes.append(f"{left_out:,} invoice lines outside the period were left out")
