"""CSV files and workbooks as people save them, opened as relations of text.

A regular CSV file is left where it is, for DuckDB to scan. Any other is read once in Python, which knows
the line of every record, and loaded into a table.
"""

import csv
import re
import tempfile
import unicodedata
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import duckdb

from billing.errors import InputError
from billing.reading import sheets_text
from billing.reading.database import Database, identifier, literal
from billing.reading.sheets_text import Record
from billing.reading.sql_cells import DecimalMark

HeaderTest = Callable[[list[str]], bool]

HEADER_WITHIN = 100
MOST_COLUMNS = 2_000

_SUFFIX = re.compile(r"\.((csv|tsv|tab|txt)(\.gz)?|xls[xmb]?|ods)$", re.IGNORECASE)
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TOTAL_WORD = r"(grand |invoice |sub-? ?)?totals?|sum|summe|gesamt"
_TOTAL = re.compile(rf"({_TOTAL_WORD})( due| amount| cost| for .*| \(.*\)| [a-z]{{3}})? ?:?", re.IGNORECASE)
_FIGURE = re.compile(r"([A-Z]{3}(?!\S))?\W{0,4}(\d[\d.,'\s]*+([eE][-+]?\d+)?\W{0,3}([A-Z]{3})?)?")


@dataclass(frozen=True)
class Sheet:
    """A table found in a file: `db.sql(f"SELECT _line, model FROM {sheet.sql}")`.

    `sql` has a trimmed text column for each key of `columns`, NULL where a cell is empty. `_line` is the
    row's place in the file; selecting it makes the scan sequential. A line that cannot be read is a row
    with a `_problem` and no cells. Totals rows are kept apart, in `totals`.
    """

    label: str
    columns: dict[str, str]
    sql: str = ""
    totals: list[tuple[int, dict[str, str]]] = field(default_factory=list)
    worksheet: str | None = None
    usual_mark: DecimalMark | None = "."

    def place(self, line: int) -> str:
        """`sheet.place(7)` is "usage.csv, line 7", or "book.xlsx, sheet Data, row 7"."""
        if self.worksheet is None:
            return f"{self.label}, line {line}"
        return f"{self.label}, sheet {self.worksheet}, row {line}"


def is_sheet(path: str | Path) -> bool:
    """Whether the name is that of a CSV file or a workbook: true of "usage.CSV.gz"."""
    return _SUFFIX.search(str(path)) is not None


def column_name(heading: str) -> str:
    """One spelling for a heading: "Input Tokens " and "inputTokens" are both "input_tokens"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFKC", heading))
    return re.sub(r"[\W_]+", "_", words.lower()).strip("_")


def open_sheet(
    db: Database,
    path: str | Path,
    is_header: HeaderTest,
    expected: str = "the columns needed",
    label: str | None = None,
) -> Sheet:
    """The file's one table: `open_sheet(db, "usage.csv", lambda names: "model" in names, "a model")`."""
    first, *others = open_sheets(db, path, is_header, expected, label)
    if others:
        names = ", ".join(str(sheet.worksheet) for sheet in (first, *others))
        raise InputError(f"{first.label}: several sheets have {expected} ({names}); keep only one")
    return first


def open_sheets(
    db: Database,
    path: str | Path,
    is_header: HeaderTest,
    expected: str = "the columns needed",
    label: str | None = None,
) -> list[Sheet]:
    """As `open_sheet`, with a table for each visible worksheet that has such a header."""
    path, label = Path(path), label or str(path)
    passed_over: list[list[str]] = []
    try:
        with path.open("rb") as stream:
            is_workbook = stream.read(4) in _WORKBOOK_STARTS
        sheets = list(
            (_open_workbook if is_workbook else _open_text)(db, path, label, is_header, passed_over)
        )
    except OSError as error:
        raise InputError(f"{label}: cannot be read: {error.strerror or error}") from None
    if sheets:
        return sheets
    if not passed_over:
        raise InputError(f"{label}: the file is empty; export it again")
    # Only short cells are quoted, as a file with no header may start with a prompt.
    names = [name if len(name) <= 30 else "..." for name in max(passed_over, key=len)[:20]]
    raise InputError(
        f"{label}: found no header row with {expected} in the first {HEADER_WITHIN} rows; "
        f"the likeliest has: {', '.join(names)}"
    )


def _open_workbook(
    db: Database, path: Path, label: str, is_header: HeaderTest, passed_over: list[list[str]]
) -> Iterator[Sheet]:
    from billing.reading.workbooks import worksheets

    for name, rows in worksheets(path, label):
        if header := _find_header(rows, is_header, passed_over):
            yield _loaded(db, Sheet(label, _columns(header, label), worksheet=name), header, rows)


def _open_text(
    db: Database, path: Path, label: str, is_header: HeaderTest, passed_over: list[list[str]]
) -> Iterator[Sheet]:
    headers = {}
    for separator in sheets_text.separators(path, label):
        with closing(sheets_text.records(path, label, separator)) as rows:
            if found := _find_header(rows, is_header, passed_over):
                headers[separator] = found
    if not headers:
        return
    separator, header = max(headers.items(), key=lambda pair: len(pair[1].cells))
    sheet = Sheet(label, _columns(header, label), usual_mark=None if separator == ";" else ".")
    with closing(sheets_text.records(path, label, separator)) as rows:
        sample = [row for row in islice(rows, 2 * HEADER_WITHIN) if row.line > header.line]
    scan = sheets_text.scan(path, separator, len(header.cells), skip=header.line)
    survey = sheets_text.survey(path, label)
    if not survey.padded_quotes and _is_regular(db, scan, header, sample, survey.lines - header.line):
        cells = f"{_cells(sheet, header, survey.plain)}, ordinality + {header.line} AS _line"
        yield replace(sheet, sql=f"(SELECT {cells}, NULL::VARCHAR AS _problem FROM {scan} WITH ORDINALITY)")
    else:
        with closing(sheets_text.records(path, label, separator)) as rows:
            yield _loaded(db, sheet, header, (row for row in rows if row.line > header.line))


def _find_header(
    rows: Iterator[Record], is_header: HeaderTest, passed_over: list[list[str]]
) -> Record | None:
    """Reads up to the header, and returns it without its empty cells on the right."""
    for row in islice(rows, HEADER_WITHIN):
        cells = [cell.strip() for cell in row.cells]
        while cells and not cells[-1]:
            cells.pop()
        names = [column_name(cell[:200]) for cell in cells[:MOST_COLUMNS] if cell]
        if names and is_header(names):
            return Record(row.line, cells)
        if names:
            passed_over.append(names)
    return None


def _columns(header: Record, label: str) -> dict[str, str]:
    if len(header.cells) > MOST_COLUMNS:
        raise InputError(f"{label}: has over {MOST_COLUMNS:,} columns; keep only those needed")
    columns: dict[str, str] = {}
    for position, heading in enumerate(header.cells, 1):
        if heading:
            name = base = column_name(heading) or f"column_{position}"
            repeat = 1
            while name in columns:
                repeat += 1
                name = f"{base}_{repeat}"
            columns[name] = heading
    return columns


def _named(header: Record) -> list[int]:
    return [index for index, heading in enumerate(header.cells) if heading]


def _cells(sheet: Sheet, header: Record, plain: bool = False) -> str:
    named = zip(_named(header), sheet.columns, strict=True)
    cells = {name: f"c{index}" for index, name in named}
    return ", ".join(
        f"{cell if plain else _tidy(cell)} AS {identifier(name)}" for name, cell in cells.items()
    )


def _tidy(cell: str) -> str:
    # Trimming costs ten times as much as seeing that there is nothing to trim.
    plain = f"{cell} >= '!' AND strlen({cell}) = length({cell}) AND NOT suffix({cell}, ' ')"
    trimmed = f"nullif(nfc_normalize(trim(replace({cell}, chr(0), ''))), '')"
    return f"IF({plain} AND NOT contains({cell}, chr(0)), {cell}, {trimmed})"


def _is_regular(db: Database, scan: str, header: Record, sample: list[Record], lines: int) -> bool:
    """Whether each line below the header is one row of data, so that `_data_rows` would change nothing.

    An empty row, a totals row or another header shows in the fullest column, or before it.
    """
    width = len(header.cells)
    full = [row.cells for row in sample if len(row.cells) >= width]
    filled = max(_named(header), key=lambda index: sum(bool(cells[index].strip()) for cells in full))
    headings = "|".join(re.sub(r"[^a-zA-Z0-9]+", ".*", cell) for cell in header.cells if cell)
    words = literal(rf"(?i)^\W*(({_TOTAL_WORD})\b|({headings})\W*$)")
    odd = " OR ".join(f"regexp_matches(c{index}, {words})" for index in range(filled + 1))
    cell = f"c{filled}"
    blank = rf"IF({cell} BETWEEN '!' AND '~', false, regexp_full_match(coalesce({cell}, ''), '[\s\pZ]*'))"
    check = f"SELECT count(*), count_if({blank} OR {odd}) FROM {scan}"
    try:
        return db.execute(check).fetchall() == [(lines, 0)]
    except duckdb.InvalidInputException:
        return False


def _loaded(db: Database, sheet: Sheet, header: Record, rows: Iterable[Record]) -> Sheet:
    width, table = len(header.cells), f"sheet_{uuid.uuid4().hex}"
    with tempfile.TemporaryDirectory(prefix="billing-") as folder:
        path = Path(folder, "rows.csv")
        with path.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, quoting=csv.QUOTE_ALL).writerows(_data_rows(sheet, header, rows))
        longest = min(path.stat().st_size + 1024, 8 * sheets_text.LONGEST_LINE)
        options = (
            rf", new_line = '\r\n', parallel = false, max_line_size = {longest}, buffer_size = {longest}"
        )
        db.execute(
            f"CREATE TABLE {table} AS SELECT {_cells(sheet, header)}, c{width}::BIGINT AS _line, "
            f"c{width + 1} AS _problem FROM {sheets_text.scan(path, ',', width + 2, options=options)}"
        )
    return replace(sheet, sql=f"(FROM {table})")


def _data_rows(sheet: Sheet, header: Record, rows: Iterable[Record]) -> Iterator[list[str | int]]:
    """Each row's cells, line and problem. Empty rows and repeated headers go; totals go to `sheet.totals`."""
    width = len(header.cells)
    headings = {heading.lower() for heading in header.cells if heading}
    for line, cells, problem in rows:
        first = next(filter(None, map(str.strip, cells)), "")
        if not (first or problem):
            continue
        if first.strip('\ufeff"').lower() in headings and _repeats_header(sheet, header, line, cells):
            continue
        if _TOTAL.fullmatch(first) and _only_figures(cells, first):
            named = zip(sheet.columns, _named(header), strict=True)
            filled = {name: "".join(cells[index : index + 1]).strip() for name, index in named}
            sheet.totals.append((line, {name: text for name, text in filled.items() if text}))
            continue
        # Beside a worksheet's table a cell is a remark. In text, it means that the cells have shifted.
        if sheet.worksheet is None and not problem and (len(cells) < width or "".join(cells[width:]).strip()):
            problem = _ragged(len(cells), width)
        yield [*([""] * width if problem else cells[:width]), line, problem]


def _repeats_header(sheet: Sheet, header: Record, line: int, cells: list[str]) -> bool:
    names, known = ([column_name(cell) for cell in row if cell.strip()] for row in (cells, header.cells))
    if names != known and len(set(names) & set(known)) > max(1, len(names) // 2):
        raise InputError(
            f"{sheet.place(line)}: a second header has other columns than the first; "
            "save each table as its own file"
        )
    return names == known


def _only_figures(cells: list[str], label: str) -> bool:
    return all(_FIGURE.fullmatch(cell) for cell in map(str.strip, cells) if cell != label)


def _ragged(found: int, width: int) -> str:
    advice = "is it cut short?" if found < width else "put quotes around a cell that holds the separator"
    return f"the line has {found} {'cell' if found == 1 else 'cells'} where the header has {width}; {advice}"
