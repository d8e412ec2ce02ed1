"""Writing every row of a priced log."""

from billing.errors import InputError
from billing.logs.dialects import NAMES
from billing.logs.store import INCOMPLETE, REJECTED, Store, tag_column
from billing.reading.database import Database, identifier, literal
from billing.reading.files import PathLike, refuse_to_overwrite, replacing
from billing.reading.queries import aliased, failing_as, listed, load_table
from billing.reading.sql_cells import spreadsheet_safe
from billing.sources.formats import REJECTED_STATUSES

_FORMATS = {".csv": "csv", ".csv.gz": "csv, COMPRESSION gzip", ".parquet": "parquet"}
# The rows are themselves a flat log, which prices the same again.
_BEFORE_COUNTS = {
    **{name: name for name in ("file", "line", "part")},
    "id": "IF(part > 0, id || '#' || part, id)",
    "timestamp": "to_timestamp(time)",
    **{name: name for name in ("provider", "model")},
    "service_tier": "tier",
    **{name: name for name in ("requested_tier", "region", "completion_window", "project")},
    "status": f"""CASE standing WHEN {INCOMPLETE} THEN 'incomplete'
        WHEN {REJECTED} THEN IF(status IN {listed([*map(str, REJECTED_STATUSES)])}, status, 'rejected')
        ELSE nullif(status, 'incomplete') END""",
}
_AFTER_COUNTS = {
    **{name: name for name in ("band", "discount")},
    "price_version": "version",
    **{name: name for name in ("outcome", "cost", "currency", "stated_cost")},
    "unpriced": "reason",
}


def export_format(path: PathLike) -> str:
    """Call it before the slow work, as it refuses a name that says no format."""
    for suffix, options in _FORMATS.items():
        if str(path).lower().endswith(suffix):
            return options
    raise InputError(f"{path}: rows are written as .csv, .csv.gz or .parquet; end the name with one of these")


def write_rows(db: Database, store: Store, path: PathLike) -> None:
    options = export_format(path)
    refuse_to_overwrite(path, store.paths)
    columns = {**_BEFORE_COUNTS, **{name: f"logged_{name}" for name in store.counts}, **_AFTER_COUNTS}
    for tag in store.tags:
        columns[f"tags.{tag}" if tag in columns or tag in NAMES else tag] = tag_column(tag)
    with failing_as(f"{path}: cannot be written"), replacing(path) as draft:
        starts = ((file.first_record + index, line) for file in store.files for index, line in file.jumps)
        load_table(db, "lines", {"since": "BIGINT", "first_line": "BIGINT"}, dict(starts).items())
        numbered = """(SELECT requests.*, first_line + record - since AS line
            FROM requests ASOF JOIN lines ON record >= since)"""
        rows = f"SELECT {aliased({identifier(name): sql for name, sql in columns.items()})} FROM {numbered}"
        if options != "parquet":
            kinds = dict(row[:2] for row in db.execute(f"DESCRIBE {rows}").fetchall())
            texts = {identifier(name): _as_text(sql, kinds[name], name) for name, sql in columns.items()}
            rows = f"SELECT {aliased(texts)} FROM {numbered}"
        target = literal(str(draft))
        db.execute(f"COPY ({rows} ORDER BY record, part) TO {target} (FORMAT {options}, USE_TMP_FILE false)")


def _as_text(sql: str, kind: str, name: str) -> str:
    if kind.startswith("TIMESTAMP"):
        return "strftime(make_timestamp(time * 1000000), '%Y-%m-%dT%H:%M:%SZ')"
    if kind.startswith("DECIMAL"):
        return f"rtrim(rtrim(({sql})::VARCHAR, '0'), '.')"
    return spreadsheet_safe(sql) if kind == "VARCHAR" and name != "stated_cost" else sql
