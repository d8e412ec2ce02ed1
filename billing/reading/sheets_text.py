"""Delimited text: its records with their line numbers, and whether DuckDB can read it unaided."""

import codecs
import csv
import gzip
import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial
from io import BufferedReader, TextIOWrapper
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TextIO

from billing.errors import InputError
from billing.reading.database import file_literal, literal

SEPARATORS = ",;\t|"
LONGEST_LINE = 8 * 2**20

_BROKEN_QUOTE = (
    'a quoted cell is not closed, or has text after its closing quote; write a quote inside one as ""'
)


class Record(NamedTuple):
    """A row's cells and the line it starts on. One that cannot be split has a `problem` and no cells."""

    line: int
    cells: list[str]
    problem: str = ""


class Survey(NamedTuple):
    lines: int  # the number of the last line that is not empty
    plain: bool  # nothing below the first line needs trimming
    padded_quotes: bool  # DuckDB would take such quotes for text


def separators(path: Path, label: str) -> str:
    """The separators worth trying: the one that a first line such as `sep=;` declares, or the usual ones."""
    with _opened(path, label) as stream:
        first = stream.readline(32).decode("utf-8-sig", "replace").splitlines()
    declared = first[0].strip('"').lower() if first else ""
    return declared[4] if declared.startswith("sep=") and declared[4:5].strip('"') else SEPARATORS


def records(path: Path, label: str, separator: str) -> Generator[Record, None, None]:
    """Every record of the file, blank ones too. A stray quote spoils its own line and no other."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    split = partial(csv.reader, delimiter=separator, skipinitialspace=True, strict=True)
    padding = re.compile(rf'" +(?={re.escape(separator)}|\r?$)')
    taken: list[str] = []
    again: list[str] = []
    line = 1
    with _opened(path, label) as stream, TextIOWrapper(stream, "utf-8-sig", newline="") as text:
        lines = _lines(text, label, taken)
        while True:
            try:
                for cells in split(chain(again, lines)):
                    yield Record(line, cells)
                    line += len(taken)
                    taken.clear()
                return
            except csv.Error:
                # The open quote swallowed lines, up to one that may itself start a sound record.
                again = [taken.pop()] if len(taken) > 1 else []
                for swallowed in taken:
                    try:
                        yield Record(line, next(split([padding.sub('"', swallowed)])))
                    except csv.Error:
                        yield Record(line, [], _BROKEN_QUOTE)
                    line += 1
                taken[:] = again


def survey(path: Path, label: str) -> Survey:
    """One quick pass over the bytes, which also checks that they are UTF-8."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    ends, last, plain, padded = 0, b"", True, False
    with _opened(path, label) as stream:
        # The header may hold spaces and a byte order mark where the data has none.
        for block in chain([stream.readline(2**18)], iter(partial(stream.read, 2**18), b"")):
            decoder.decode(block)
            plain = plain and (not last or (block.isascii() and b" " not in block and b"\0" not in block))
            padded = padded or (not plain and b'"' in block and b'  "' in last[-2:] + block)
            ends += block.count(b"\n")
            last = block
    return Survey(ends - last[len(last.rstrip(b"\r\n")) :].count(b"\n") + 1, plain, padded)


def scan(path: Path, separator: str, width: int, skip: int = 0, options: str = "") -> str:
    """SQL that reads the file as text columns c0, c1, ..., and fails on any line that does not fit."""
    columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(width))
    return f"""read_csv({file_literal(path)}, compression = '{"gzip" if _is_gzip(path) else "none"}',
        columns = {{{columns}}}, delim = {literal(separator)}, quote = '"', escape = '"', skip = {skip},
        header = false, auto_detect = false, hive_partitioning = false{options})"""


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


@contextmanager
def _opened(path: Path, label: str) -> Iterator[gzip.GzipFile | BufferedReader]:
    try:
        with gzip.open(path) if _is_gzip(path) else path.open("rb") as stream:
            yield stream
    except UnicodeDecodeError:
        raise InputError(f'{label}: is not UTF-8 text; save it as "CSV UTF-8"') from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{label}: the gzip data is cut short or damaged; fetch the file again") from None


def _lines(text: TextIO, label: str, taken: list[str]) -> Iterator[str]:
    while line := text.readline(LONGEST_LINE):
        if len(line) == LONGEST_LINE:
            raise InputError(f"{label}: has a line of over {LONGEST_LINE >> 20} MiB; is it really a table?")
        taken.append(line)
        yield line
