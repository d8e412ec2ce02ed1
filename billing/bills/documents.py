"""Whatever the user gives as an invoice or a usage export: files, pages and frames."""

import os
import re
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nanoarrow

from billing.bills.formats import format_of_sheet
from billing.bills.lines import Export
from billing.bills.overlap import check_pages
from billing.bills.pages import pages_in, read_page
from billing.bills.request_charges import RequestCharges
from billing.bills.sheets import BillSheet, is_invoice_header
from billing.errors import InputError, quoted
from billing.logs.priced import PricedLog
from billing.meters import GROUPS
from billing.money import ZERO, add_up
from billing.reading.database import Database
from billing.reading.inputs import Input, examine, find_files, nameless_file
from billing.reading.sheets import Sheet, find_sheets, open_sheets
from billing.reading.written_times import DateOrder

_HAS_MORE = re.compile(rb'"has_more"\s*:\s*true')


def documents_in(sources: object, what: str) -> list[Any]:
    """Each file, page or frame in `sources`, with folders and patterns opened up."""
    given = sources if isinstance(sources, list | tuple) else [sources]
    names = [each for each in given if isinstance(each, str | os.PathLike)]
    others = [each for each in given if not isinstance(each, str | os.PathLike)]
    for each in others:
        if not (isinstance(each, dict) or hasattr(each, "model_dump") or hasattr(each, "columns")):
            raise InputError(f"{what} is a path, a page of a report or a data frame, not {quoted(each)}")
    if not given:
        raise InputError(f"give {what}: the list is empty")
    return [*others, *(find_files(names) if names else ())]


def usage_exports_in(
    document: Any, number: int, db: Callable[[], Database], order: DateOrder | None
) -> list[Export]:
    """A vendor's totals of usage; none if the document is a log of requests."""

    def is_usage(names: Collection[str]) -> bool:
        return any(mark in names for mark in format_of_sheet(names).usage_marks)

    def is_header(names: Collection[str]) -> bool:
        return is_usage(names) or (format_of_sheet(names).usage is not None and is_invoice_header(names))

    # A pipe can be read only once, so it is left for the reader of logs.
    file = examine(document) if isinstance(document, Path) and document.is_file() else None
    if not file or file.kind not in ("text", "workbook"):
        return [read_page(name, page, is_usage=True) for name, page in pages_in(file or document, number)]
    try:
        first, _ = next(find_sheets(file, is_header, "totals"))
    except InputError:
        return []
    if not is_usage(first.columns):
        raise InputError(f"{file.label}: is a provider's cost export, not usage; give it as the invoice")
    sheets = open_sheets(db(), file, is_usage, "totals")
    return [BillSheet(db(), sheet, "UTC", order, is_usage=True).read() for sheet in sheets]


@dataclass
class InvoiceReader:
    """Gives an `Export` for each page and sheet, and adds the rows of statements to `charges`."""

    charges: RequestCharges
    has_requests: bool  # the database holds a log, as the view `requests`
    open_log: Callable[[Path], PricedLog]
    timezone: str
    date_order: DateOrder | None
    notes: list[str] = field(default_factory=list)
    _has_more: dict[str, bool] = field(default_factory=dict)  # for each statement in JSON

    def read(self, documents: Sequence[Any]) -> list[Export]:
        files = [examine(each) if isinstance(each, Path) else each for each in documents]
        exports = [export for number, each in enumerate(files, 1) for export in self._exports(each, number)]
        check_pages(exports)
        if self._has_more and all(self._has_more.values()):
            last = [*self._has_more][-1]
            raise InputError(f"{last}: says has_more, but the last page is missing; fetch every page")
        return exports

    def _exports(self, document: Any, number: int) -> Iterator[Export]:
        if pages := pages_in(document, number):
            return (read_page(name, page, is_usage=False) for name, page in pages)
        if not isinstance(document, Input):
            return map(self._export, self._frame_as_sheets(document))
        if document.kind in ("json", "parquet"):
            return map(self._export, [self._log_as_sheet(document)])
        with document.binary() as stream:
            if stream.read(4) == b"%PDF":
                raise InputError(
                    f"{document.label}: is a PDF, which is not read; export the costs as CSV or JSON"
                )
        return map(self._export, self._sheets(document))

    def _sheets(self, file: Input) -> list[Sheet]:
        return open_sheets(self.charges.db, file, is_invoice_header, "a date and an amount")

    def _frame_as_sheets(self, frame: Any) -> list[Sheet]:
        """It is read as its CSV would be, as a frame that came from a sheet may have its totals rows."""
        with nameless_file() as (_, path), self.charges.db.cursor() as db:
            db.register("invoice", frame).table("invoice").write_csv(str(path), use_tmp_file=False)
            return self._sheets(Input("the frame", path, "text"))

    def _log_as_sheet(self, file: Input) -> Sheet:
        """A statement in JSON or Parquet is a log of requests, each with a stated cost."""
        name, db = f"statement_{uuid.uuid4().hex}", self.charges.db
        with self.open_log(file.path) as log:
            if not log.db.execute("SELECT 1 FROM requests WHERE stated_cost IS NOT NULL LIMIT 1").fetchall():
                raise InputError(
                    f"{file.label}: is neither a page of a cost report nor a list of requests with their"
                    " cost_usd; are the usage and the invoice the wrong way round?"
                )
            outputs = " + ".join(f"q_{meter}" for meter in log.meters if meter in GROUPS["outputs"]) or "NULL"
            cells = {"request_id": "id", "timestamp": "time", "model": "model", "stated_cost": "stated_cost"}
            cells["input_tokens"] = "IF(outcome = 'priced', input_tokens, NULL)"
            cells["output_tokens"] = f"IF(outcome = 'priced', {outputs}, NULL)"
            query = f"""SELECT {", ".join(f"({sql})::VARCHAR AS {column}" for column, sql in cells.items())},
                    row_number() OVER (ORDER BY record) AS _line,
                    IF(id IS NULL AND stated_cost IS NULL, reason, NULL) AS _problem
                FROM requests WHERE part = 0"""
            db.register(name, nanoarrow.Array(log.db.sql(query)))
        self._has_more[file.label] = file.kind == "json" and _says_has_more(file)
        return Sheet(file.label, tuple(cells), sql=name)

    def _export(self, found: Sheet) -> Export:
        sheet = BillSheet(self.charges.db, found, self.timezone, self.date_order)
        total = tolerance = ZERO
        if self.has_requests and self.charges.is_statement(sheet):
            export = self.charges.add(sheet)
            if found.totals:
                total, tolerance = self.charges.last_total()
        else:
            export = sheet.read()
            if sheet.roles.get("id") not in (None, "id"):
                self.notes.append(f"No request id of {found.label} is in the usage, so totals are compared")
        if found.totals and not export.problems:
            total += add_up(line.billed_cost for line in export.lines)
            tolerance += add_up(line.tolerance for line in export.lines)
            export.problems += sheet.check_totals(total, tolerance)
        return export


def _says_has_more(file: Input) -> bool:
    """True of `{"data": [rows], "has_more": true}`, which is too long to parse again for that."""
    with file.binary() as stream:
        start = stream.read(4096)
        stream.seek(max(stream.seek(0, os.SEEK_END) - 4096, 0))
        return _HAS_MORE.search(start + stream.read()) is not None
