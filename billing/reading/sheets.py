"""CSV files and workbooks as people save them, loaded into tables of text."""

import csv
import io
import re
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice, zip_longest

from billing.errors import InputError
from billing.reading.csv_text import (
    TOTAL_WORD,
    RegularLines,
    SheetRow,
    body_of,
    lines_of,
    rows_in,
)
from billing.reading.database import Database, file_literal, identifier, literal
from billing.reading.files import PathLike
from billing.reading.headings import plain_name
from billing.reading.inputs import Input, examine, nameless_file
from billing.reading.numbers import DecimalMark

HeaderTest = Callable[[list[str]], bool]
Body = Iterable[SheetRow | RegularLines]

HEADER_WITHIN = 100
MOST_COLUMNS = 2_000

_SEPARATORS = ",;\t|"
_BYTES_A_LOAD = 32 * 2**20
_TOTAL = re.compile(rf"({TOTAL_WORD})( due| amount| cost| for .*| \(.*\)| [a-z]{{3}})? ?:?", re.IGNORECASE)
_FIGURE = re.compile(r"([A-Z]{3}(?!\S))?\W{0,4}(\d[\d.,'\s]*+([eE][-+]?\d+)?\W{0,3}([A-Z]{3})?)?")


@dataclass(frozen=True)
class Sheet:
    """A table found in a file: `db.sql(f"SELECT _line, model FROM {sheet.sql}")`.

    `sql` has a trimmed text column for each key of `columns`, NULL where a cell is empty. `_line` is the
    row's place in the file. A line that cannot be read is a row with a `_problem` and no cells. Totals rows
    are kept apart, in `totals`.
    """

    label: str
    header: tuple[str, ...]
    separator: str = ","
    worksheet: str | None = None
    sql: str = ""
    totals: list[tuple[int, dict[str, str]]] = field(default_factory=list)

    @property
    def positions(self) -> dict[str, int]:
        """The plain name of each column that has a heading. One that is used twice becomes `name_2`."""
        positions: dict[str, int] = {}
        for position, heading in enumerate(self.header):
            name = base = plain_name(heading) or f"column_{position + 1}"
            repeat = 1
            while name in positions:
                name = f"{base}_{(repeat := repeat + 1)}"
            if heading:
                positions[name] = position
        return positions

    @property
    def columns(self) -> dict[str, str]:
        """For each plain name, the heading as it is written."""
        return {name: self.header[position] for name, position in self.positions.items()}

    @property
    def usual_mark(self) -> DecimalMark | None:
        return None if self.separator == ";" else "."

    def place(self, line: int) -> str:
        """`sheet.place(7)` is "usage.csv, line 7", or "book.xlsx, sheet Data, row 7"."""
        if self.worksheet is None:
            return f"{self.label}, line {line}"
        return f"{self.label}, sheet {self.worksheet}, row {line}"


def open_sheets(db: Database, file: Input | PathLike, is_header: HeaderTest, expected: str) -> list[Sheet]:
    """The table of a CSV file, or one for each visible worksheet that has such a header.

    `open_sheets(db, "usage.csv", lambda names: "model" in names, "a model")`
    """
    sheets = []
    for sheet, body in find_sheets(file if isinstance(file, Input) else examine(file), is_header, expected):
        table = SheetTable(db, sheet, sheet.columns)
        table.add(sheet, body)
        sheets.append(replace(sheet, sql=table.finish()))
    return sheets


def find_sheets(file: Input, is_header: HeaderTest, expected: str) -> Iterator[tuple[Sheet, Body]]:
    """Each table's header, and what lies below it, which must be read before the next table is asked for."""
    passed_over: list[list[str]] = []

    def header_of(row: SheetRow) -> tuple[str, ...]:
        cells = [cell.strip() for cell in row.cells]
        while cells and not cells[-1]:
            cells.pop()
        names = [plain_name(cell[:200]) for cell in cells[:MOST_COLUMNS] if cell]
        if not (names and is_header(names)):
            passed_over.extend([names] if names else [])
            return ()
        if len(cells) > MOST_COLUMNS:
            raise InputError(f"{file.label}: has over {MOST_COLUMNS:,} columns; keep only those needed")
        return tuple(cells)

    is_found = False
    for found in (_worksheets if file.kind == "workbook" else _delimited)(file, header_of):
        is_found = True
        yield found
    if not is_found and not passed_over:
        raise InputError(f"{file.label}: the file is empty; export it again")
    if not is_found:
        # Only short cells are quoted, as a file with no header may start with a prompt.
        names = [name if len(name) <= 30 else "..." for name in max(passed_over, key=len)[:20]]
        raise InputError(
            f"{file.label}: found no header row with {expected} in the first {HEADER_WITHIN} rows; "
            f"the likeliest has: {', '.join(names)}"
        )


def _worksheets(
    file: Input, header_of: Callable[[SheetRow], tuple[str, ...]]
) -> Iterator[tuple[Sheet, Body]]:
    from billing.reading.workbooks import worksheets

    for name, rows in worksheets(file.path, file.label):
        if header := next(filter(None, map(header_of, islice(rows, HEADER_WITHIN))), None):
            yield Sheet(file.label, header, worksheet=name), rows


def _delimited(file: Input, header_of: Callable[[SheetRow], tuple[str, ...]]) -> Iterator[tuple[Sheet, Body]]:
    """The header is the first row that is one under some separator, and the separator gives it most cells."""
    with file.text() as text:
        head = list(islice(lines_of(text, file.label), 2 * HEADER_WITHIN))
    declared = re.match(r'"?sep=([!#-~])', "".join(head[:1]), re.IGNORECASE)
    separators = declared[1] if declared else _SEPARATORS
    readings = zip_longest(*(rows_in(head, each) for each in separators), fillvalue=(SheetRow(0, []), 0))
    for rows in islice(readings, HEADER_WITHIN):
        found = [
            (header_of(row), each, after)
            for (row, after), each in zip(rows, separators, strict=True)
            if isinstance(row, SheetRow)
        ]
        header, separator, after = max(found, key=lambda each: len(each[0]))
        if header:
            yield Sheet(file.label, header, separator), body_of(file, separator, header, after)
            return


class SheetTable:
    """The rows of sheets that have one header and separator. Only the columns in `wanted` are kept.

    DuckDB is given only mended lines, each behind a number that, with its row, makes its `_line`.
    """

    def __init__(self, db: Database, like: Sheet, wanted: Collection[str]) -> None:
        self._db, self._like, self._name = db, like, f"sheet_{uuid.uuid4().hex}"
        self._wanted = {name: place for name, place in like.positions.items() if name in wanted}
        self._pending: list[bytes] = []
        self._rows = self._loaded = self._bytes = 0
        columns = "".join(f", {identifier(name)} VARCHAR" for name in self._wanted)
        db.execute(f"CREATE TABLE {self._name} (_ahead BIGINT, _problem VARCHAR{columns})")

    def add(self, sheet: Sheet, body: Body, lines_before: int = 0) -> None:
        """Empty rows and repeated headers go, and totals go to `sheet.totals`."""
        separator, width = sheet.separator, len(sheet.header)
        with closing(io.StringIO()) as written:
            write = csv.writer(written, delimiter=separator, lineterminator="\n").writerow
            for piece in body:
                ahead = lines_before + piece.line - self._rows
                if isinstance(piece, RegularLines):
                    start = f"{ahead}{separator * 2}".encode()
                    self._keep(start + piece.text.replace(b"\n", b"\n" + start, piece.lines - 1), piece.lines)
                elif _is_data(sheet, piece):
                    problem = piece.problem or _misfit(sheet, piece.cells)
                    cells = [] if problem else piece.cells[:width]
                    write([ahead, problem, *cells, *[""] * (width - len(cells))])
                    self._keep(written.getvalue().replace("\r", "").encode(errors="replace"), 1)
                    written.seek(0)
                    written.truncate()

    def finish(self) -> str:
        """SQL for the rows."""
        self._load()
        return f"(SELECT * EXCLUDE _ahead, rowid + _ahead AS _line FROM {self._name})"

    def drop(self) -> None:
        self._db.execute(f"DROP TABLE {self._name}")

    def _keep(self, text: bytes, rows: int) -> None:
        self._pending.append(text)
        self._rows, self._bytes = self._rows + rows, self._bytes + len(text)
        if self._bytes >= _BYTES_A_LOAD:
            self._load()

    def _load(self) -> None:
        is_trim = all(text.isascii() and b" " not in text and b"\t" not in text for text in self._pending)
        cells = "".join(f", {f'c{n}' if is_trim else _trimmed(f'c{n}')}" for n in self._wanted.values())
        columns = "".join(f", c{place}: 'VARCHAR'" for place in range(len(self._like.header)))
        longest = max([2**21, *map(len, self._pending)]) + 1
        # DuckDB's threads guess where a row starts, which a line break inside a cell could mislead.
        has_breaks = sum(text.count(b"\n") for text in self._pending) > self._rows - self._loaded
        with nameless_file() as (file, path):
            file.writelines(self._pending)
            file.seek(0)
            self._db.execute(
                f"""INSERT INTO {self._name} SELECT ahead, problem{cells} FROM read_csv({file_literal(path)},
                columns = {{ahead: 'BIGINT', problem: 'VARCHAR'{columns}}}, header = false,
                auto_detect = false, delim = {literal(self._like.separator)}, quote = '"', escape = '"',
                new_line = '\\n', max_line_size = {longest}, buffer_size = {4 * longest},
                parallel = {not has_breaks})"""
            )
        self._pending, self._bytes, self._loaded = [], 0, self._rows


def _trimmed(cell: str) -> str:
    # Trimming costs ten times as much as seeing that there is nothing to trim.
    is_trim = f"{cell} >= '!' AND strlen({cell}) = length({cell}) AND NOT suffix({cell}, ' ')"
    return f"IF({is_trim}, {cell}, nullif(nfc_normalize(trim({cell})), ''))"


def _is_data(sheet: Sheet, row: SheetRow) -> bool:
    line, cells, problem = row
    first = next(filter(None, map(str.strip, cells)), "")
    if not first:
        return bool(problem)
    if first.strip('\ufeff"').lower() in map(str.lower, sheet.header) and _repeats_header(sheet, row):
        return False
    if _TOTAL.fullmatch(first) and all(
        _FIGURE.fullmatch(cell) for cell in map(str.strip, cells) if cell != first
    ):
        filled = {name: "".join(cells[place : place + 1]).strip() for name, place in sheet.positions.items()}
        sheet.totals.append((line, {name: text for name, text in filled.items() if text}))
        return False
    return True


def _repeats_header(sheet: Sheet, row: SheetRow) -> bool:
    names, known = (
        [plain_name(cell) for cell in cells if cell.strip()] for cells in (row.cells, sheet.header)
    )
    if names != known and len(set(names) & set(known)) > max(1, len(names) // 2):
        raise InputError(
            f"{sheet.place(row.line)}: a second header has other columns than the first; "
            "save each table as its own file"
        )
    return names == known


def _misfit(sheet: Sheet, cells: list[str]) -> str:
    """Beside a worksheet's table a cell is a remark. In text, it means that the cells have shifted."""
    found, width = len(cells), len(sheet.header)
    if sheet.worksheet is not None or (found >= width and not "".join(cells[width:]).strip()):
        return ""
    advice = "is it cut short?" if found < width else "put quotes around a cell that holds the separator"
    return f"the line has {found} {'cell' if found == 1 else 'cells'} where the header has {width}; {advice}"
