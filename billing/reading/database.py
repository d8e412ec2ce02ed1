"""A DuckDB connection that stays offline and within its memory, and text made safe for its SQL."""

import glob
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path

import duckdb

Database = duckdb.DuckDBPyConnection

# DuckDB counts only its own buffers. The rest of 2 GiB is for Python, Arrow and the file readers.
MEMORY_LIMIT = "1200MB"
_REMOVE_AT_END_OF_INPUT = "import sys; sys.stdin.read(); import shutil; shutil.rmtree(sys.argv[1], True)"


def open_database() -> Database:
    """An in-memory database in UTC, which spills to a private folder that goes when it does.

    >>> open_database().sql("SELECT current_setting('TimeZone')").fetchall()
    [('UTC',)]
    """
    folder = tempfile.mkdtemp(prefix="billing-")
    db = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "memory_limit": MEMORY_LIMIT,
            # Tables are compressed at a checkpoint, which pays only when memory runs short.
            "checkpoint_threshold": "512MB",
            "temp_directory": folder,
            # A join that DuckDB guesses to be small would otherwise compare every pair of rows.
            "asof_loop_join_threshold": 0,
        }
    )
    weakref.finalize(db, shutil.rmtree, folder, ignore_errors=True)
    # The calendar follows the locale otherwise, and a Thai one is 543 years ahead.
    db.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
    return _without_bar(db)


def new_connection(db: Database) -> Database:
    """Another connection to the same tables, with temporary ones of its own."""
    return _without_bar(db.cursor())


def remove_spill_at_exit(db: Database) -> None:
    """Have another process remove what the database spills to disk, even if this one is killed."""
    [(folder,)] = db.execute("SELECT current_setting('temp_directory')").fetchall()
    if not getattr(sys, "frozen", False):
        command = [sys.executable, "-ISc", _REMOVE_AT_END_OF_INPUT, folder]
        waiting = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        weakref.finalize(db, _stop, waiting)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with process:
        process.kill()


def _without_bar(db: Database) -> Database:
    # In a notebook without ipywidgets the bar is off already, and DuckDB refuses to be told so.
    with suppress(duckdb.InvalidInputException):
        db.execute("SET enable_progress_bar = false")
    return db


@contextmanager
def connect() -> Iterator[Database]:
    """`with connect() as db:` gives `open_database()`, and closes it afterwards."""
    with open_database() as db:
        yield db


def identifier(name: str) -> str:
    '''A name as SQL: `identifier('a "b"')` is `"a ""b"""`.'''
    return '"' + name.replace("\0", "").replace('"', '""') + '"'


def literal(value: str | int | Decimal | None) -> str:
    """A value as SQL: `literal("it's")` is `'it''s'`, and `literal(None)` is `NULL`."""
    if value is None:
        return "NULL"
    if isinstance(value, str):
        quoted = "'" + value.replace("'", "''") + "'"
        return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in value else quoted
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def file_literal(path: str | Path) -> str:
    """One local file as SQL, never a pattern or a URL: `file_literal("/a[1].csv")` is `'/a[[]1].csv'`."""
    return literal(glob.escape(str(Path(path).absolute())))
