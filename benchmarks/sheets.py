"""Opening CSV files and reading their cells, against DuckDB's own typed read of the same file."""

import tempfile
from pathlib import Path

from benchmarks.harness import duration, print_table, scaled, side_by_side
from billing.reading import sql_cells as cells
from billing.reading.database import connect, file_literal
from billing.reading.sheets import open_sheet

ROWS = scaled(1_000_000)
COUNTS = ("input_tokens", "cache_read_tokens", "output_tokens")


def write_log(path: Path, time_format: str) -> None:
    counts = ", ".join(f"hash(n, '{name}') % 100000 AS {name}" for name in COUNTS)
    with connect() as db:
        db.execute(
            f"""COPY (SELECT 'req-' || md5(n::VARCHAR) AS id, 'model-' || n % 7 AS model, {counts},
                strftime(TIMESTAMP '2026-11-13' + to_seconds(n), '{time_format}') AS timestamp
                FROM range({ROWS}) t(n)) TO {file_literal(path)}"""
        )


def bare(path: Path) -> object:
    sums = ", ".join(f"sum({name})" for name in COUNTS)
    with connect() as db:
        return db.execute(
            f"SELECT count(DISTINCT id), max(model), max(epoch(timestamp)), {sums} FROM {file_literal(path)}"
        ).fetchall()


def ours(path: Path) -> object:
    with connect() as db:
        sheet = open_sheet(db, path, lambda names: "model" in names)
        mark = cells.decimal_mark(db, sheet.sql, *COUNTS)
        time = cells.instant("timestamp", order=cells.date_order(db, sheet.sql, "timestamp")).value
        sums = ", ".join(f"sum({cells.count(name, mark).value})" for name in COUNTS)
        return db.execute(
            f"SELECT count(DISTINCT id), max(model), max({time}), {sums} FROM {sheet.sql}"
        ).fetchall()


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        clean, local, totalled = (Path(folder, name) for name in ("clean.csv", "local.csv", "totalled.csv"))
        write_log(clean, "%Y-%m-%dT%H:%M:%SZ")
        write_log(local, "%m/%d/%Y %I:%M:%S %p")
        totalled.write_bytes(clean.read_bytes() + b"\nTotal,,1,2,3,\n")
        assert bare(clean) == ours(clean) == ours(local) == ours(totalled)
        jobs = {
            "DuckDB alone, clean file": lambda: bare(clean),
            "Clean file": lambda: ours(clean),
            "Times as 11/13/2026 03:04:05 PM": lambda: ours(local),
            "An empty row and a totals row": lambda: ours(totalled),
        }
        times = side_by_side(jobs, rounds=3)
    base = next(iter(times.values()))
    rows = [(name, duration(seconds), f"{seconds / base:.1f}×") for name, seconds in times.items()]
    print_table(f"Reading {ROWS:,} rows of CSV", ["File", "Time", "Against DuckDB"], rows)
