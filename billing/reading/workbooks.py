"""Workbooks: each visible worksheet's rows, with every cell as text."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from pathlib import Path

import python_calamine as calamine

from billing.errors import InputError
from billing.reading.csv_text import SheetRow

LARGEST_UNPACKED = 2**30


def worksheets(path: Path, label: str) -> Iterator[tuple[str, Iterator[SheetRow]]]:
    """The name and the rows of each worksheet that a person opening the file would see."""
    with _explained(label):
        if zipfile.is_zipfile(path) and _unpacked_size(path) > LARGEST_UNPACKED:
            raise InputError(f"{label}: the workbook unpacks to over 1 GiB; save it as CSV")
    with _explained(label), path.open("rb") as stream, calamine.load_workbook(stream) as book:
        for about in book.sheets_metadata:
            if (
                about.typ == calamine.SheetTypeEnum.WorkSheet
                and about.visible == calamine.SheetVisibleEnum.Visible
            ):
                yield about.name, _rows(book.get_sheet_by_name(about.name, load_merged_cells=False), label)


def _unpacked_size(path: Path) -> int:
    with zipfile.ZipFile(path) as archive:
        return sum(part.file_size for part in archive.infolist())


def _rows(sheet: calamine.CalamineSheet, label: str) -> Iterator[SheetRow]:
    if sheet.start is not None:
        with _explained(label):
            rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
            for number, row in enumerate(rows, 1):
                yield SheetRow(number, [cell if type(cell) is str else _text(cell) for cell in row])


def _text(cell: object) -> str:
    if isinstance(cell, float):
        # A spreadsheet shows 15 digits. The rest is the noise of binary arithmetic, as in 0.1 + 0.2.
        return str(int(cell)) if cell.is_integer() else format(Decimal(f"{cell:.15g}"), "f")
    if isinstance(cell, date):
        return cell.isoformat()
    if isinstance(cell, calamine.CellError):
        return cell.value
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


@contextmanager
def _explained(label: str) -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError:
        raise InputError(f"{label}: the workbook has a password; save a copy without one") from None
    except (calamine.CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise InputError(
            f"{label}: cannot be read as a workbook ({error}); save it again as xlsx or CSV"
        ) from None
