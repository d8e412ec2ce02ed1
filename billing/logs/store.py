"""The rows of a log, from all its files, under one set of column names."""

import shutil
import tempfile
import weakref
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from billing.meters import BY_COLUMN
from billing.reading.database import Database, identifier, open_database
from billing.reading.queries import aliased
from billing.reading.sql_cells import DateOrder

if TYPE_CHECKING:
    from billing.logs.fields import Fields

# A record is a row's number, counted on from its file's number shifted left by this.
FILE_SHIFT = 40
MOST_PIECES = 32

INCOMPLETE, REJECTED = 1, 2
# Besides these, the rows have a column for each count and each tag that some file has.
TYPES = {
    "record": "BIGINT",
    "part": "INTEGER",
    "file": "INTEGER",
    "time": "BIGINT",
    "standing": "TINYINT",  # INCOMPLETE, REJECTED or NULL
    **dict.fromkeys(
        ("id", "model", "provider", "host", "service_tier", "requested_tier", "region"), "VARCHAR"
    ),
    **dict.fromkeys(("completion_window", "project", "status", "stated_cost", "problem"), "VARCHAR"),
    "input_tokens": "BIGINT",
    "output_tokens": "BIGINT",
}

Watcher = Callable[[str, Database], None]
# Each place in a file at which a row is not on the line after the last row: its index, and its line.
Jumps = Sequence[tuple[int, int]]


class Options(NamedTuple):
    """How the caller wants the files read."""

    timezone: str = "UTC"
    date_order: DateOrder | None = None
    columns: Mapping[str, str] = {}
    provider: str | None = None
    tags: Sequence[str] = ()
    all_tags: bool = True


@dataclass
class File:
    """Lines are worked out only when one is needed, as that takes another pass over the file."""

    label: str
    first_record: int
    find_jumps: Callable[[], Jumps] = tuple

    @cached_property
    def jumps(self) -> Jumps:
        return sorted({0: 1, **dict(self.find_jumps())}.items())

    def line(self, record: int) -> int:
        index = record - self.first_record
        start, line = self.jumps[bisect_right(self.jumps, index, key=lambda jump: jump[0]) - 1]
        return line + index - start


@dataclass
class Store:
    """A database in which the view `logged` has every row, once `finish` has been called."""

    watcher: Watcher | None = None
    db: Database = field(default_factory=open_database)
    files: list[File] = field(default_factory=list)
    columns: set[str] = field(default_factory=set)
    tags: dict[str, None] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    paths: list[Path] = field(default_factory=list)
    mapped: set[str] = field(default_factory=set)  # the caller's names that some file has
    deduplicate: bool = True
    has_duplicates: bool | None = None  # None until they have been sought

    def __post_init__(self) -> None:
        self._pieces: list[str] = []
        self._merged: list[str] = []
        self._numbers = count()

    @cached_property
    def _folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="billing-")
        self._remove_folder = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def spare_path(self) -> Path:
        return self._folder / self.spare_name()

    def spare_name(self) -> str:
        return f"piece_{next(self._numbers)}"

    def connection(self) -> Database:
        """Another connection to the same rows, with temporary tables of its own."""
        cursor = self.db.cursor()
        if cursor.execute("SELECT current_setting('enable_progress_bar')").fetchall() == [(True,)]:
            cursor.execute("SET enable_progress_bar = false")
        return cursor

    def announce(self, step: str, db: Database | None = None) -> None:
        if self.watcher:
            self.watcher(step, db or self.db)

    @property
    def counts(self) -> list[str]:
        return [name for name in BY_COLUMN if name in self.columns or name in TYPES]

    @property
    def next_record(self) -> int:
        return len(self.files) << FILE_SHIFT

    def keep(self, query: str) -> str:
        """The name of a new table of the query's rows, in whose `rowid` their order is kept."""
        name = self.spare_name()
        # The optimiser turns a long IN list into a join, after which the rows come in any order.
        try:
            self.db.execute(f"SET disabled_optimizers = 'in_clause'; CREATE TABLE {name} AS {query}")
        finally:
            self.db.execute("RESET disabled_optimizers")
        return name

    def add(self, query: str, columns: Iterable[str], fields: "Fields") -> None:
        self.columns.update(columns)
        self.tags.update(dict.fromkeys(fields.tags))
        self.notes.update(dict.fromkeys(fields.notes))
        self.mapped.update(fields.mapped)
        self._pieces.append(query)
        # Planning a query over thousands of small files would take longer than running it.
        if len(self._pieces) == MOST_PIECES:
            self._merged.append(f"FROM {self.keep(_union(self._pieces))}")
            self._pieces.clear()

    def finish(self) -> None:
        pieces = [*self._merged, *self._pieces] or ["SELECT 0 AS record WHERE false"]
        self.columns.add("record")
        absent = {name: f"NULL::{kind}" for name, kind in TYPES.items() if name not in self.columns}
        if "part" in self.columns:
            source = f"SELECT * REPLACE (coalesce(part, 0) AS part) FROM ({_union(pieces)})"
        else:
            source, absent["part"] = _union(pieces), "0"
        self.db.execute(f"CREATE VIEW logged AS SELECT *, {aliased(absent)} FROM ({source})")

    def place(self, record: int) -> tuple[str, int]:
        file = self.files[bisect_right(self.files, record, key=lambda file: file.first_record) - 1]
        return file.label, file.line(record)

    def close(self) -> None:
        self.db.close()
        if "_folder" in vars(self):
            self._remove_folder()


def tag_column(tag: str) -> str:
    return identifier(f"tag:{tag}")


def _union(queries: Iterable[str]) -> str:
    return " UNION ALL BY NAME ".join(f"({query})" for query in queries)
