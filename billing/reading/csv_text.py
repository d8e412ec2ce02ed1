"""Delimited text, as records with their line numbers."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import chain
from typing import NamedTuple, TextIO

from billing.errors import InputError
from billing.reading.inputs import Input

LONGEST_LINE = 8 * 2**20
TOTAL_WORD = "totals?|grand totals?|invoice totals?|sub-? ?totals?|sum|summe|gesamt"

_BLOCK, _LINES_A_BLOCK = 2**17, 1_000
_BROKEN_QUOTE = (
    'a quoted cell is not closed, or has text after its closing quote; write a quote inside one as ""'
)


class SheetRow(NamedTuple):
    """A row's cells and the line it starts on. One that cannot be split has a `problem` and no cells."""

    line: int
    cells: list[str]
    problem: str = ""


class RegularLines(NamedTuple):
    """Lines from `line` on, each a row of data with the header's number of cells. They need no mending."""

    line: int
    lines: int
    text: bytes


def lines_of(text: TextIO, label: str) -> Iterator[str]:
    while line := text.readline(LONGEST_LINE):
        if len(line) == LONGEST_LINE:
            raise InputError(f"{label}: has a line of over {LONGEST_LINE >> 20} MiB; is it really a table?")
        yield line.replace("\0", "")


def rows_in(
    lines: Iterable[str], separator: str, line: int = 1, header: tuple[str, ...] = ()
) -> Iterator[tuple[SheetRow | RegularLines, int]]:
    """Each row, blank ones too, and the line to go on from, or 0 if later lines have been taken already.

    A stray quote spoils its own line and no other. Only with a `header` are any lines given as regular.
    """
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    split = partial(csv.reader, delimiter=separator, skipinitialspace=True, strict=True)
    taken: list[str] = []
    again: list[str] = []
    recorded = (taken.append(text) or text for text in lines)  # type: ignore[func-returns-value]
    while True:
        try:
            for cells in split(chain(again, recorded)):
                yield SheetRow(line, cells), (line := line + len(taken))
                taken.clear()
            return
        except csv.Error:
            # The open quote swallowed lines, up to one that may itself start a sound row.
            again = [taken.pop()] if len(taken) > 1 else []
            after = 0 if again else line + len(taken)
            for start in [0, *range(1, len(taken), _LINES_A_BLOCK)]:
                some = taken[start : start + _LINES_A_BLOCK if start else 1]
                if header and (regular := _regular("".join(some), line, separator, header)):
                    yield regular, after
                else:
                    yield from ((_alone(text, n, separator), after) for n, text in enumerate(some, line))
                line += len(some)
            taken[:] = again


def _alone(text: str, line: int, separator: str) -> SheetRow:
    unpadded = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', text)
    try:
        return SheetRow(
            line, next(csv.reader([unpadded], delimiter=separator, skipinitialspace=True, strict=True))
        )
    except csv.Error:
        return SheetRow(line, [], _BROKEN_QUOTE)


def body_of(
    file: Input, separator: str, header: tuple[str, ...], line: int
) -> Iterator[SheetRow | RegularLines]:
    """The file from `line` on. Only a block with an irregular line in it is read row by row."""
    with file.text() as text:
        rest = lines_of(text, file.label)
        for _ in range(1, line):
            next(rest, "")
        while block := text.read(_BLOCK):
            block = block.replace("\0", "") + next(rest, "")
            if regular := _regular(block, line, separator, header):
                yield regular
                line += regular.lines
                continue
            # The last row of the block may go on past it.
            lines = re.findall(".*\n|.+", block)
            end = line + len(lines)
            for row, after in rows_in(chain(lines, rest), separator, line, header):
                yield row
                if (line := after) >= end:
                    break


def _regular(text: str, line: int, separator: str, header: tuple[str, ...]) -> RegularLines | None:
    others, quoted_cell, not_data = _patterns(separator, header)
    data = f"\n{text.removesuffix(chr(10))}\n".encode()
    lines = data.count(b"\n") - 1
    bare = quoted_cell.sub(b"", data) if b'"' in data else data
    marks = b"\n" + (separator.encode() * (len(header) - 1) + b"\n") * lines
    is_regular = bare.translate(None, others) == marks and not not_data.search(data.lower())
    return RegularLines(line, lines, data[1:]) if is_regular else None


@cache
def _patterns(separator: str, header: tuple[str, ...]) -> tuple[bytes, re.Pattern[bytes], re.Pattern[bytes]]:
    """The bytes that do not shape a row; a sound quoted cell; and the start of a line that may be no data."""
    mark = re.escape(separator)
    others = bytes(set(range(256)).difference(f'{separator}\n"'.encode()))
    quoted_cell = rf'"(?<=[{mark}\n]")[^"\n]*+(?:""[^"\n]*+)*+"(?=[{mark}\n])'
    headings = ("[^a-z0-9\n]*".join(re.findall("[a-z0-9]+", heading.lower())) for heading in header)
    words = "|".join([TOTAL_WORD, *filter(None, headings)])
    not_data = rf'\n[ \t{mark}"\x80-\xff]*+(?:\n|(?:{words})\b(?![-_]))'
    return others, re.compile(quoted_cell.encode()), re.compile(not_data.encode())
