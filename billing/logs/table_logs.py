"""Loading tables: CSV files, workbooks, Parquet files and data frames."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

from billing.errors import InputError
from billing.logs.dialects import COUNTS, NAMES
from billing.logs.fields import Cell, Fields, plain_name, refuse_totals
from billing.logs.json_logs import load_json
from billing.logs.rare_lines import PROBLEM
from billing.logs.responses import USAGE_ROOTS
from billing.logs.store import FILE_SHIFT, File, Jumps, Options, Store
from billing.reading import sql_cells as text_cells
from billing.reading.database import Database, file_literal, identifier, literal
from billing.reading.inputs import Input
from billing.reading.queries import NULL, Steps, aliased
from billing.reading.sheets import Sheet, open_sheets
from billing.reading.sql_cells import DateOrder, DecimalMark

_RESPONSE_ROOTS = {*USAGE_ROOTS, "response", "result"}
# Columns that may hold objects in which there is something to price or to group by.
OBJECT_COLUMNS = {
    *(name.partition("/")[0] for names in NAMES.values() for name in names if "/" in name),
    *(_RESPONSE_ROOTS | {"request", "tags", "extra"}),
}
_NESTED = ("STRUCT", "MAP", "JSON", "VARIANT")
_EXPECTED = "a model and token counts (--map names other columns)"


class Table:
    """Cells by column. `source` has them as c0, c1, ..., so that no user's name meets one of ours."""

    def __init__(
        self, db: Database, source: str, types: Mapping[str, str], label: str, also: Sequence[str] = ()
    ) -> None:
        self.db, self.label = db, label
        self.usual_mark: DecimalMark | None = "."
        renamed = [f"{identifier(name)} AS c{place}" for place, name in enumerate(types)]
        self.source = f"(SELECT {', '.join([*renamed, *also])} FROM {source})"
        self.cells: dict[str, Cell] = {}
        for place, (name, kind) in enumerate(types.items()):
            self.cells.setdefault(plain_name(name), Cell(f"c{place}", name, kind))

    def find(self, name: str) -> Cell | None:
        cell = self.cells.get(plain_name(name))
        return None if cell is None or _is_nested(cell) else cell

    def others(self) -> Mapping[str, str]:
        return {name.removeprefix("tags_"): name for name in self.cells if name and self.find(name)}

    def date_order(self, cell: str) -> DateOrder | None:
        return text_cells.date_order(self.db, self.source, cell) if cell[0] == "c" else None

    def decimal_mark(self, cells: Collection[str]) -> DecimalMark | None:
        return text_cells.decimal_mark(self.db, self.source, *(cell for cell in cells if cell[0] == "c"))

    def objects(self, options: Options) -> list[Cell]:
        """The columns that hold objects which matter, as structs or as JSON text."""
        roots = {*OBJECT_COLUMNS, *(theirs.split(".")[0] for theirs in options.columns.values())}
        found = [cell for root in roots if (cell := self.cells.get(plain_name(root)))]
        return [cell for cell in found if _is_nested(cell) or self.holds_json(cell)]

    def holds_json(self, cell: Cell) -> bool:
        if cell.type != "VARCHAR":
            return False
        filled = f"SELECT {cell.sql} FROM {self.source} WHERE {cell.sql} NOT IN ('', '{{}}', '[]') LIMIT 100"
        query = (
            f"SELECT 1 FROM ({filled}) WHERE {cell.sql} SIMILAR TO '(?s)\\s*(\\[\\s*)?\\{{\\s*\".*' LIMIT 1"
        )
        return bool(self.db.execute(query).fetchall())


def load_sheets(store: Store, source: Input, options: Options) -> None:
    sheets = open_sheets(store.db, source, partial(_is_header, options), _EXPECTED)
    for sheet in sheets:
        label = sheet.label if len(sheets) == 1 else f"{sheet.label}, sheet {sheet.worksheet}"
        table = Table(store.db, sheet.sql, dict.fromkeys(sheet.columns, "VARCHAR"), label, [PROBLEM])
        for name, heading in sheet.columns.items():
            table.cells[plain_name(name)] = table.cells[plain_name(name)]._replace(label=heading)
        _load(store, table, options, PROBLEM, partial(_sheet_jumps, store.db, sheet))
        for line, _ in sheet.totals:
            store.notes[f"{sheet.place(line)} is a total, not a request, and is left out."] = None


def load_frame(store: Store, frame: Any, options: Options) -> None:
    """`frame` is an Arrow table."""
    if not frame.num_columns:
        raise InputError(f"the frame needs {_EXPECTED}; it has no columns")
    name = store.spare_name()
    store.db.register(name, frame)
    _load(store, Table(store.db, name, _types(store.db, name), "the frame"), options)
    store.db.unregister(name)


def load_parquet(store: Store, sources: Sequence[Input], options: Options) -> None:
    """Columns that need no parsing stay in their files, which are as quick to scan as a table."""
    files = ", ".join(file_literal(source.path) for source in sources)
    scan = f"read_parquet([{files}], union_by_name = true, hive_types_autocast = false)"
    types = _types(store.db, scan)
    file = f"({len(store.files)} + file_index)::BIGINT"
    place = {"record": f"({file} << {FILE_SHIFT}) + file_row_number", "file": f"{file}::INTEGER"}
    table = Table(store.db, scan, types, sources[0].label, [aliased(place)])
    if _needs_json(table, options) or not {"file_index", "file_row_number"}.isdisjoint(types):
        for source in sources:
            scan = f"read_parquet({file_literal(source.path)}, hive_types_autocast = false)"
            _load(store, Table(store.db, scan, _types(store.db, scan), source.label), options)
        return
    steps = Steps()
    fields = _fields(table, options, steps)
    columns = {**fields.columns(), "record": "record", "file": "file"}
    query = steps.select(columns, table.source)
    store.add(f"FROM {store.keep(query)}" if fields.reads_text else query, columns, fields)
    for source in sources:
        store.files.append(File(source.label, store.next_record))


def _load(
    store: Store, table: Table, options: Options, problem: str = NULL, jumps: Callable[[], Jumps] = tuple
) -> None:
    if _needs_json(table, options):
        load_json(store, [_as_json(store, table, options, problem)], options, jumps)
        return
    steps = Steps()
    fields = _fields(table, options, steps)
    columns = {**fields.columns(problem=problem), "file": f"{len(store.files)}"}
    kept = store.keep(steps.select(columns, table.source))
    store.add(f"SELECT rowid + {store.next_record} AS record, * FROM {kept}", ["record", *columns], fields)
    store.files.append(File(table.label, store.next_record, jumps))


def _fields(table: Table, options: Options, steps: Steps) -> Fields:
    refuse_totals(table, table.label)
    if not _is_header(options, list(table.cells)):
        names = ", ".join(name[:30] for name in list(table.cells)[:20])
        raise InputError(f"{table.label}: needs {_EXPECTED}; it has: {names}")
    return Fields(table, options, steps)


def _is_header(options: Options, names: list[str]) -> bool:
    def has(field: str) -> bool:
        spellings = [options.columns[field]] if field in options.columns else NAMES[field]
        return any(plain_name(name) in names or plain_name(name.split(".")[0]) in names for name in spellings)

    holders = (*_RESPONSE_ROOTS, "attributes", "span_attributes")
    is_raw = any(name == root or name.startswith(f"{root}_") for root in holders for name in names)
    return (has("model") and any(map(has, COUNTS))) or (is_raw and len(names) > 1) or names == ["response"]


def _types(db: Database, source: str) -> dict[str, str]:
    return {name: kind for name, kind, *_ in db.execute(f"DESCRIBE FROM {source}").fetchall()}


def _is_nested(cell: Cell) -> bool:
    return cell.type.startswith(_NESTED) or cell.type.endswith("]")


def _needs_json(table: Table, options: Options) -> bool:
    is_flattened = any(
        cell.label.split(".")[0] in _RESPONSE_ROOTS and "." in cell.label for cell in table.cells.values()
    )
    return is_flattened or bool(table.objects(options))


def _as_json(store: Store, table: Table, options: Options, problem: str) -> Input:
    """A table with responses in it is written as JSON Lines, for the one reader of those."""
    tree: dict[str, Any] = {} if problem == NULL else {PROBLEM: problem}
    for cell in table.cells.values():
        # pandas.json_normalize writes `usage.input_tokens`.
        *within, key = cell.label.split(".") if "gen_ai" not in cell.label else [cell.label]
        holder = tree
        for outer in within:
            if not isinstance(holder.get(outer), dict):
                holder[outer] = {}
            holder = holder[outer]
        as_json = f"coalesce(try_cast({cell.sql} AS JSON), to_json({cell.sql}))"
        holder.setdefault(key, as_json if table.holds_json(cell) else _without_nan(cell))
    copy = store.spare_path()
    store.db.execute(
        f"COPY (SELECT {_json_object(tree)} FROM {table.source}) TO {literal(str(copy))} "
        "(FORMAT csv, HEADER false, QUOTE '', ESCAPE '')"
    )
    return Input(table.label, copy, "json")


def _without_nan(cell: Cell) -> str:
    if cell.type in ("DOUBLE", "FLOAT"):
        return f"IF(isnan({cell.sql}), NULL, {cell.sql})"
    return cell.text if cell.type == "BLOB" or cell.type.startswith("DECIMAL") else cell.sql


def _json_object(tree: Mapping[str, Any]) -> str:
    members = (
        f"{literal(key)}, {sql if isinstance(sql, str) else _json_object(sql)}" for key, sql in tree.items()
    )
    return f"json_object({', '.join(members)})"


def _sheet_jumps(db: Database, sheet: Sheet) -> Jumps:
    numbered = f"SELECT row_number() OVER () - 1 AS place, _line FROM {sheet.sql}"
    return db.execute(f"SELECT min(place), min(_line) FROM ({numbered}) GROUP BY _line - place").fetchall()
