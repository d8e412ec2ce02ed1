"""Pieces of SQL, and moving small tables into the database."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import duckdb

from billing.errors import InputError
from billing.reading.database import Database, literal

_FILE = re.compile(r' in file "[^"]*"')
# Whatever DuckDB wraps it in, the system's own words come last.
_DISK_CAUSE = re.compile(r'Could not \w+ file \\?".*": ([^"]+)')


def aliased(columns: Mapping[str, str]) -> str:
    return ", ".join(f"{sql} AS {name}" for name, sql in columns.items())


def trimmed(text: str) -> str:
    """`trim` is ten times slower than the search that shows it to be needless."""
    return f"IF(contains({text}, ' '), trim({text}), {text})"


def listed(values: Iterable[str | int | None]) -> str:
    return f"({', '.join(map(literal, values))})"


def load_table(
    db: Database,
    name: str,
    types: Mapping[str, str],
    rows: Iterable[Sequence[object]],
    temporary: bool = True,
) -> None:
    """As one JSON literal: bound parameters would import a library that is slow to load."""
    text = json.dumps(list(rows), default=str, ensure_ascii=False).encode(errors="replace").decode()
    columns = {column: f"cells[{place}]::{kind}" for place, (column, kind) in enumerate(types.items(), 1)}
    source = f"""(SELECT unnest(from_json({literal(text)}, '[["VARCHAR"]]')) AS cells)"""
    db.execute(
        f"CREATE OR REPLACE {'TEMP' * temporary} TABLE {name} AS SELECT {aliased(columns)} FROM {source}"
    )


@contextmanager
def failing_as(subject: str) -> Iterator[None]:
    """Turn what the database or the disk refuses into an `InputError` that starts with `subject`."""
    try:
        yield
    except RuntimeError as error:
        # DuckDB reports Ctrl-C as this.
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise
    except (duckdb.Error, OSError, EOFError) as error:
        cause = str(error).partition("\n")[0].rpartition(" Error: ")[2]
        if refusal := _DISK_CAUSE.search(cause):
            cause = refusal[1]
        # The file that DuckDB names may be a temporary copy.
        raise InputError(f"{subject}: {_FILE.sub('', cause)[:300]}") from None
