"""Whatever the user gives as an invoice or a usage export: files, pages and frames."""

import os
import uuid
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import nanoarrow

from billing.bills.formats import format_of_sheet
from billing.bills.lines import Export
from billing.bills.overlap import check_pages
from billing.bills.pages import read_pages
from billing.bills.request_charges import RequestCharges
from billing.bills.sheets import BillSheet, is_invoice_header
from billing.errors import InputError, quoted
from billing.logs.log import price_log
from billing.logs.store import FILE_SHIFT
from billing.meters import GROUPS
from billing.pricing.book import PriceBook
from billing.reading.database import Database
from billing.reading.inputs import Input, examine, find_files, nameless_file
from billing.reading.sheets import Sheet, find_sheets, open_sheets
from billing.reading.written_times import DateOrder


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


def usage_exports_in(document: Any, number: int, db: Database, order: DateOrder | None) -> list[Export]:
    """A vendor's totals of usage; none if the document is a log of requests."""

    def is_usage(names: Collection[str]) -> bool:
        return any(mark in names for mark in format_of_sheet(names).usage_marks)

    def is_header(names: Collection[str]) -> bool:
        return is_usage(names) or (format_of_sheet(names).usage is not None and is_invoice_header(names))

    # A pipe can be read only once, so it is left for the reader of logs.
    file = examine(document) if isinstance(document, Path) and document.is_file() else None
    if not file or file.kind not in ("text", "workbook"):
        return read_pages(db, file or document, number, is_usage=True)
    try:
        first, _ = next(find_sheets(file, is_header, "totals"))
    except InputError:
        return []
    if not is_usage(first.columns):
        raise InputError(f"{file.label}: is a provider's cost export, not usage; give it as the invoice")
    sheets = open_sheets(db, file, is_usage, "totals")
    return [BillSheet(db, sheet, "UTC", order, is_usage=True).read() for sheet in sheets]


def read_invoice(
    book: PriceBook, documents: Sequence[Any], charges: RequestCharges, timezone: str, order: DateOrder | None
) -> list[Export]:
    """An `Export` for each page and sheet. The rows of per-request statements are added to `charges`."""
    db, exports, sheets, logs = charges.db, [], [], []
    for number, given in enumerate(documents, 1):
        document = examine(given) if isinstance(given, Path) else given
        pages = read_pages(db, document, number, is_usage=False)
        exports += pages
        if isinstance(document, Input) and document.kind in ("json", "parquet"):
            # A page with nothing in it may be the last of a statement.
            logs += [] if any(page.spans for page in pages) else [document]
        elif not pages:
            sheets += _sheets_in(db, document)
    check_pages(exports)
    sheets += _logs_as_sheets(book, db, logs, timezone) if logs else ()
    return [*exports, *charges.read([BillSheet(db, sheet, timezone, order) for sheet in sheets])]


def _sheets_in(db: Database, document: Any) -> list[Sheet]:
    if not isinstance(document, Input):
        # A frame is read as its CSV would be, as one that came from a sheet may have its totals rows.
        with nameless_file() as (_, path), db.cursor() as cursor:
            cursor.register("invoice", document).table("invoice").write_csv(str(path), use_tmp_file=False)
            return _sheets_in(db, Input("the frame", path, "text"))
    with document.binary() as stream:
        if stream.read(4) == b"%PDF":
            raise InputError(
                f"{document.label}: is a PDF, which is not read; export the costs as CSV or JSON"
            )
    return open_sheets(db, document, is_invoice_header, "a date and an amount")


def _logs_as_sheets(book: PriceBook, db: Database, files: Sequence[Input], timezone: str) -> Iterator[Sheet]:
    """Statements in JSON or Parquet are logs with stated costs. Read as one, they show a missing page."""
    with price_log(book, [file.path for file in files], timezone=timezone, all_tags=False) as log:
        cells = {"request_id": "id", "timestamp": "time", "model": "model", "stated_cost": "stated_cost"}
        outputs = " + ".join(f"q_{meter}" for meter in log.meters if meter in GROUPS["outputs"]) or "NULL"
        cells["input_tokens"] = "IF(outcome = 'priced', input_tokens, NULL)"
        cells["output_tokens"] = f"IF(outcome = 'priced', {outputs}, NULL)"
        columns = ", ".join(f"({sql})::VARCHAR AS {column}" for column, sql in cells.items())
        for number, file in enumerate(files):
            rows = f"FROM requests WHERE part = 0 AND record >> {FILE_SHIFT} = {number}"
            facts = f"SELECT count(*) > 0 AND count(stated_cost) = 0, min_by(reason, record) {rows}"
            [(lacks_costs, reason)] = log.db.execute(facts).fetchall()
            if lacks_costs:
                raise InputError(
                    f"{file.label}: is neither a page of a cost report nor a list of requests with their"
                    f" cost_usd{f' ({reason})' if reason else ''}; are the usage and the invoice the wrong"
                    " way round?"
                )
            query = f"""SELECT {columns}, row_number() OVER (ORDER BY record) AS _line,
                IF(id IS NULL AND stated_cost IS NULL, reason, NULL) AS _problem {rows}"""
            db.register(name := f"statement_{uuid.uuid4().hex}", nanoarrow.Array(log.db.sql(query)))
            yield Sheet(file.label, tuple(cells), sql=name)
