"""Rows as CSV, with every digit, and with no text that a spreadsheet would run."""

import csv
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

from billing.errors import InputError
from billing.render.figures import heading
from billing.render.report import Report, Value

FORMULA_STARTS = "=+-@\t\r"


def write_main_table(report: Report, path: Path) -> None:
    if not report.tables:
        raise InputError(f"{report.title!r} has no table to write as CSV; export it as .html or .xlsx")
    table = report.tables[0]
    header = [heading(column, report.currency) for column in table.columns]
    # Without the byte order mark, Excel garbles every accent.
    write_rows([header, *table.rows], path, "utf-8-sig")


def write_rows(rows: Iterable[Iterable[Value]], path: Path, encoding: str) -> None:
    with path.open("w", encoding=encoding, errors="replace", newline="") as stream:
        csv.writer(stream).writerows(map(_cell, row) for row in rows)


def _cell(value: Value) -> str | int | None:
    if isinstance(value, str):
        return "'" + value if value.lstrip(" ").startswith(tuple(FORMULA_STARTS)) else value
    if isinstance(value, Decimal):
        return format(value if value else value.copy_abs(), "f")
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    return value.isoformat() if isinstance(value, date) else value
