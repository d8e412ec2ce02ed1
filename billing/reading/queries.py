"""Building SQL in steps, and moving small tables into the database."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import duckdb

from billing.errors import InputError
from billing.reading.database import Database, literal

NULL = "NULL"
_FILE = re.compile(r' in file "[^"]*"')
# Whatever DuckDB wraps it in, the system's own words come last.
_DISK_CAUSE = re.compile(r'Could not \w+ file \\?".*": ([^"]+)')


class Steps:
    """Named expressions, each worked out once for a row. One may use any that came before it."""

    def __init__(self) -> None:
        self._layers: list[dict[str, str]] = []
        self._names: dict[str, str] = {}

    def let(self, sql: str) -> str:
        if sql in (NULL, "false", "true") or sql in self._names.values():
            return sql
        if sql not in self._names:
            depth = max(
                (place + 1 for place, layer in enumerate(self._layers) if any(name in sql for name in layer)),
                default=0,
            )
            self._layers += [{}] * (depth == len(self._layers))
            self._names[sql] = name = f"_step{len(self._names)}_"
            self._layers[depth][name] = sql
        return self._names[sql]

    def select(self, columns: Mapping[str, str], source: str) -> str:
        for layer in self._layers:
            source = f"(SELECT *, {aliased(layer)} FROM {source})"
        return f"SELECT {aliased(columns)} FROM {source}"


def aliased(columns: Mapping[str, str]) -> str:
    return ", ".join(f"{sql} AS {name}" for name, sql in columns.items())


def first_of(*options: str) -> str:
    """`coalesce`, without the options that are known to be NULL."""
    given = list(dict.fromkeys(option for option in options if option != NULL))
    return f"coalesce({', '.join(given)})" if len(given) > 1 else given[0] if given else NULL


def any_of(conditions: Iterable[str]) -> str:
    given = list(dict.fromkeys(condition for condition in conditions if condition != "false"))
    return f"({' OR '.join(given)})" if given else "false"


def is_given(sql: str) -> str:
    return "false" if sql == NULL else f"({sql} IS NOT NULL)"


def cases(branches: Iterable[tuple[str, str]], otherwise: str = NULL) -> str:
    """`CASE`, without the branches that are known never to be taken or to make no difference."""
    live = [(condition, value) for condition, value in branches if condition != "false"]
    while live and live[-1][1] == otherwise:
        live.pop()
    whens = " ".join(f"WHEN {condition} THEN {value}" for condition, value in live)
    return f"(CASE {whens} ELSE {otherwise} END)" if live else otherwise


def trimmed(text: str) -> str:
    """`trim` is ten times slower than the search that shows it to be needless."""
    return f"IF(contains({text}, ' '), trim({text}), {text})"


def listed(values: Iterable[str | int | None]) -> str:
    return f"({', '.join(map(literal, values))})"


def load_table(db: Database, name: str, types: Mapping[str, str], rows: Iterable[Sequence[object]]) -> None:
    """As one JSON literal: bound parameters and Arrow would each import a library that is slow to load."""
    text = json.dumps(list(rows), default=str, ensure_ascii=False).encode(errors="replace").decode()
    columns = {column: f"cells[{place}]::{kind}" for place, (column, kind) in enumerate(types.items(), 1)}
    source = f"""(SELECT unnest(from_json({literal(text)}, '[["VARCHAR"]]')) AS cells)"""
    db.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS SELECT {aliased(columns)} FROM {source}")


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
