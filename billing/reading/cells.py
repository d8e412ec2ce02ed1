"""Columns of a DuckDB relation, read as times, counts and amounts.

A value in the plainest spelling is cast by DuckDB. Any other goes through the Python parser, once for each
distinct value.
"""

import uuid
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from billing.errors import InputError
from billing.meters import MAX_COUNT
from billing.reading.arrays import Array, register
from billing.reading.database import Database, literal
from billing.reading.numbers import (
    FRACTION_PLACES,
    PLAIN_AMOUNT,
    DecimalMark,
    currency_of,
    decimal_mark_of,
    proof_of,
    read_amount,
    read_count,
)
from billing.reading.times import FIRST_SECOND, LAST_SECOND, read_time, zone
from billing.reading.written_times import DateOrder, DayAndMonth, date_order_of, day_and_month_in

FRACTION = f"DECIMAL(18, {FRACTION_PLACES})"
NO_PROBLEM = "NULL::VARCHAR"

_ISO = r"20\d\d-\d\d-\d\d([T ]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?)?"
_ISO_WITH_OFFSET = _ISO.removesuffix("?") + r"(Z|[-+](0\d|1[0-4])(:[0-5]\d)?)"
_WHOLE_TYPES = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT")
_BATCH = 100_000


class Parsed(NamedTuple):
    """Two SQL expressions. Both are NULL for an absent cell, and an unreadable one has only a `problem`."""

    value: str
    problem: str


class Cells:
    """`Cells(db, sheet.sql).times("day").value` is SQL for the Unix seconds of each row's day.

    Each method takes SQL for a cell of `source`, and its type. It scans that column once.
    """

    def __init__(self, db: Database, source: str) -> None:
        self.db, self.source = db, source
        self.dates: set[DayAndMonth] = set()  # what `times` has seen of the order of day and month
        self.order: DateOrder | None = None  # and the order that it went by
        self.has_lookups = False  # whether some values come from the parser, which takes a join

    def times(
        self, cell: str, timezone: str = "UTC", order: DateOrder | None = None, kind: str = "VARCHAR"
    ) -> Parsed:
        """With no `order`, the column's own dates settle whether 03/04/2026 is in March or April."""

        def local(timestamp: str) -> str:
            return timestamp if timezone == "UTC" else f"timezone({literal(timezone)}, {timestamp})"

        if kind in (*_WHOLE_TYPES, "DOUBLE"):
            seconds = f"try_cast({cell if kind != 'DOUBLE' else f'floor({cell})'} AS BIGINT)"
        elif kind == "DATE" or kind.startswith("TIMESTAMP"):
            seconds = f"epoch_us({cell if 'ZONE' in kind else local(f'{cell}::TIMESTAMP')}) // 1000000"
        else:
            text = f"{cell}::VARCHAR"
            seconds = f"""CASE
                WHEN {_matches(text, _ISO_WITH_OFFSET)}
                    THEN epoch_us(try_cast({text} AS TIMESTAMPTZ)) // 1000000
                WHEN {_matches(text, "[1-3][0-9]{9}")} THEN {text}::BIGINT
                WHEN {_matches(text, _ISO)}
                    THEN epoch_us({local(f"try_cast({text} AS TIMESTAMP)")}) // 1000000 END"""
        is_text = seconds.startswith("CASE")
        plain = (
            seconds if is_text else f"IF({seconds} BETWEEN {FIRST_SECOND} AND {LAST_SECOND}, {seconds}, NULL)"
        )
        others = self._others(cell, plain)
        if not order:
            self.dates |= day_and_month_in(self._texts(others))
            order = date_order_of(self.dates)
        self.order = order
        return self._parsed(
            cell, plain, others, "BIGINT", partial(read_time, timezone=zone(timezone), order=order)
        )

    def counts(
        self, cell: str, mark: DecimalMark | None = None, fractional: bool = False, kind: str = "VARCHAR"
    ) -> Parsed:
        result = FRACTION if fractional else "BIGINT"
        if kind in (*_WHOLE_TYPES, "DOUBLE") and not fractional:
            is_plain = f"{cell} BETWEEN 0 AND {MAX_COUNT}" + f" AND {cell} = trunc({cell})" * (
                kind == "DOUBLE"
            )
        else:
            mark = mark if kind == "VARCHAR" else "."
            decimals = "" if mark == "," else r"(\.\d{1,9})?" if fractional else r"(\.00?)?"
            is_plain = _matches(f"{cell}::VARCHAR", rf"\d{{1,{9 if fractional else 15}}}{decimals}")
        plain = f"IF({is_plain}, {cell}::{result}, NULL)"
        parse = partial(read_count, mark=mark if kind == "VARCHAR" else ".", fractional=fractional)
        return self._parsed(cell, plain, self._others(cell, plain), result, parse)

    def amounts(self, cell: str, mark: DecimalMark | None = None) -> Parsed:
        """The value is text for `Decimal`, with the digits written: '($1,234.50)' gives '-1234.50'."""
        pattern = PLAIN_AMOUNT if mark == "." else r"-?\d{1,30}"
        plain = f"IF({_matches(cell, pattern)}, {cell}, NULL)"
        return self._parsed(
            cell, plain, self._others(cell, plain), "VARCHAR", partial(read_amount, mark=mark)
        )

    def currencies(self, cell: str) -> str:
        """SQL for the currency written beside each amount."""
        words = f"nullif(regexp_replace({cell}, '[\\d.,]+', '0', 'g'), '0')"
        return self._parsed(words, "NULL", self._others(words, "NULL"), "VARCHAR", currency_of).value

    def date_order(self, *cells: str) -> DateOrder | None:
        """The order that the dates of several columns prove together."""
        dates = (f"regexp_extract({cell}, '^\\s*\\d\\d?\\D+\\d+\\D+\\d+')" for cell in cells)
        return date_order_of(
            day_and_month_in(text for date in dates for text in self._texts(self._others(date, "NULL")))
        )

    def decimal_mark(self, *cells: str) -> DecimalMark | None:
        """The mark that the numbers of these columns prove together."""
        texts: list[str] = []
        marked = " OR ".join(f"contains({cell}, '{mark}')" for cell in cells for mark in ".,") or "false"
        for cell in (
            cells if self.db.execute(f"SELECT 1 FROM {self.source} WHERE {marked} LIMIT 1").fetchall() else ()
        ):
            # Only a number with a comma, or with several points, can show that the mark is no point.
            has_comma = f"contains({cell}, ',') OR {cell} LIKE '%.%.%'"
            texts += self._texts(
                self._others(f"IF({has_comma}, translate({cell}, '23456789', '11111111'), NULL)", "NULL")
            )
            shows_point = (
                f"contains({cell}, '.') AND NOT contains({cell}, ',') AND {_matches(cell, proof_of('.'))}"
            )
            texts += (
                text
                for (text,) in self.db.execute(
                    f"SELECT {cell} FROM {self.source} WHERE {shows_point} LIMIT 1"
                ).fetchall()
            )
        return decimal_mark_of(texts)

    def _others(self, cell: str, plain: str) -> str | None:
        """A table of the distinct values that are not plain, if there are any."""
        table = f"others_{uuid.uuid4().hex}"
        [(size,)] = self.db.execute(
            f"CREATE TABLE {table} AS SELECT DISTINCT {cell}::VARCHAR AS written FROM {self.source} "
            f"WHERE {cell} IS NOT NULL AND ({plain}) IS NULL"
        ).fetchall()
        return table if size else None

    def _texts(self, table: str | None) -> Iterator[str]:
        return (text for batch in self._batches(table) for text in batch)

    def _batches(self, table: str | None) -> Iterator[list[str]]:
        start = 0
        while table:
            rows = f"rowid >= {start} AND rowid < {start + _BATCH}"
            [(texts,)] = self.db.execute(f"SELECT list(written) FROM {table} WHERE {rows}").fetchall()
            if not texts:
                return
            yield texts
            start += _BATCH

    def _parsed(
        self, cell: str, plain: str, others: str | None, kind: str, parse: Callable[[str], object]
    ) -> Parsed:
        if others is None:
            return Parsed(f"({plain})::{kind}", NO_PROBLEM)
        table, has_problems, self.has_lookups = f"parsed_{others}", False, True
        self.db.execute(f"CREATE TABLE {table} (_written VARCHAR, _value {kind}, _problem VARCHAR)")
        for texts in self._batches(others):
            values, problems = [""] * len(texts), [""] * len(texts)
            for place, text in enumerate(texts):
                try:
                    values[place] = "" if (value := parse(text)) is None else str(value)
                except InputError as error:
                    problems[place], has_problems = str(error), True
            columns = {"a": texts, "b": values, "c": problems}
            register(
                self.db, "batch", {name: Array(is_text=True).extend(each) for name, each in columns.items()}
            )
            self.db.execute(f"INSERT INTO {table} SELECT a, nullif(b, ''), nullif(c, '') FROM batch")
        self.db.execute(f"DROP VIEW batch; DROP TABLE {others}")
        found = f"FROM {table} WHERE _written = {cell}::VARCHAR"
        problem = f"(SELECT _problem {found} AND _problem IS NOT NULL)" if has_problems else NO_PROBLEM
        return Parsed(f"coalesce({plain}, (SELECT _value {found}))", problem)


def _matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"
