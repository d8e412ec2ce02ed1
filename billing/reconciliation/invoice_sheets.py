"""Invoices in CSV files and workbooks: the providers' own exports, and plain tables."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from billing.errors import InputError
from billing.money import ZERO, add_up, exact, plain, to_decimal
from billing.reading import sql_cells as cells
from billing.reading.database import Database, literal
from billing.reading.times import zone
from billing.reconciliation.columns import Columns
from billing.reconciliation.line_items import Item, adjustment_named, meter_named
from billing.reconciliation.lines import (
    OWNERS,
    Export,
    Line,
    describe,
    fill_defaults,
    half_unit,
    places_of,
    served_tier,
    set_context_window,
    set_quantity,
    set_tolerances,
)
from billing.reconciliation.pages import name_anthropic_cost
from billing.reconciliation.periods import make_ends_exclusive, month_named, set_ends

Row = Mapping[str, Any]

MOST_LINES = 1_000_000
UNDATED = -1


def rows_of(
    db: Database, columns: Columns, figures: Mapping[str, cells.Reading], where: str
) -> Iterator[Row]:
    """Each row's text by role, with `figures` and times read as `NAME_value` and `NAME_problem`."""
    selected = {role: columns.text(role) for role in columns.roles}
    readings = {"start": columns.instant("start"), "end": columns.instant("end"), **figures}
    selected |= {f"{name}_value": reading.value for name, reading in readings.items()}
    selected |= {"line": "_line", "problem": "_problem"}
    if "amount" in columns.roles:
        selected["currency"] = columns.currency
    rows = _select(db, columns, selected, where)
    # The SQL that says why a cell is unreadable is long, and most files have no such cell.
    sources = {name: columns.roles.get(name, name) for name in readings}
    doubtful = [name for name in readings if any(row[f"{name}_value"] is None for row in rows)]
    reasons = {
        f"{name}_problem": readings[name].problem
        for name in doubtful
        if sources[name] in columns.sheet.columns
    }
    problems = _select(db, columns, reasons, where) if reasons else [{}] * len(rows)
    return (row | problem for row, problem in zip(rows, problems, strict=True))


def _select(db: Database, columns: Columns, selected: Mapping[str, str], where: str) -> list[dict[str, Any]]:
    query = f"SELECT {', '.join(selected.values())} FROM {columns.sheet.sql} WHERE {where} ORDER BY _line"
    rows = db.execute(f"{query} LIMIT {MOST_LINES + 1}").fetchall()
    if len(rows) > MOST_LINES:
        raise InputError(f"{columns.sheet.label}: has over {MOST_LINES:,} lines; export it in coarser groups")
    return [dict(zip(selected, row, strict=True)) for row in rows]


def read_invoice_sheet(db: Database, columns: Columns, where: str = "true") -> Export:
    """The lines of a sheet. One that cannot be read becomes a problem, and the rest are kept."""
    sheet = columns.sheet
    export = Export(sheet.label + (f", sheet {sheet.worksheet}" if sheet.worksheet else ""), columns.maker)
    figures = {role: columns.figure(role) for role in ("amount", "quantity", "input", "output")}
    dated = []
    for row in rows_of(db, columns, figures, where):
        if row["start_value"] is None and adjustment_named(row.get("start") or ""):
            # A tax or a fee below the table has its name in the first column.
            row = {**row, "text": row["start"], "start": None, "start_problem": None}
        try:
            line = _invoice_line(row, columns)
        except InputError as error:
            export.problems.append(f"{sheet.place(row['line'])}: {error}")
            continue
        if line.start != UNDATED:
            dated.append((line, row))
        if row["amount_value"] is not None:
            export.lines.append(line)
    set_spans(export, dated, columns)
    for line in export.lines:
        line.end = line.start + 1 if line.start == UNDATED else line.end
    fill_defaults(export.lines, always=columns.maker == "openai")
    set_tolerances(export.lines)
    return export


def start_line(row: Row, columns: Columns) -> Line:
    """What rows of costs and rows of usage have in common."""
    month = month_named(row["start"], columns.timezone) if 6 < len(row.get("start") or "") < 15 else None
    unread = (text for name, text in row.items() if name.endswith("problem") and text)
    if problem := next((text for text in unread if not (month and text == row.get("start_problem"))), None):
        raise InputError(problem)
    start, end = month or (row["start_value"] or UNDATED, row["end_value"] or UNDATED)
    if end != UNDATED and end < start:
        raise InputError("it ends before it starts")
    tier = row.get("usage_type") if columns.maker == "anthropic" else row.get("tier")
    item = Item(
        provider=row.get("provider") or columns.maker,
        tier=served_tier("standard" if tier == "message" else tier, row.get("speed")),
        region=row.get("region"),
        window=row.get("window"),
        project=row.get("project"),
    )
    line = Line(start, end, item, ZERO, columns.sheet.place(row["line"]), owner=tuple(map(row.get, OWNERS)))
    set_context_window(line, row.get("band"))
    return line


def _invoice_line(row: Row, columns: Columns) -> Line:
    line = start_line(row, columns)
    if row["amount_value"] is None:
        if line.start == UNDATED or any(row.get(role) for role in ("model", "meter", "text", "quantity")):
            raise InputError("it has no amount")
        return line  # an idle day
    line.amount, line.currency = to_decimal(row["amount_value"]), row["currency"]
    if columns.maker == "anthropic":
        name_anthropic_cost(line, row.get("model"), row.get("cost_type"), row.get("meter"))
    else:
        _name(line, row)
    set_quantity(line, _quantity(row), row.get("unit"))
    if line.start == UNDATED and line.kind == "usage":
        raise InputError("it has no date")
    return line


def _name(line: Line, row: Row) -> None:
    """A fee's or a credit's name may stand in any of the columns that name usage."""
    model, meter, text = row.get("model"), row.get("meter"), row.get("text")
    known = meter_named(meter or "") or meter_named(model or "")
    if known or (model and text and not meter):
        line.item = line.item._replace(model=None if meter_named(model or "") else model, meter=known)
        describe(line, text or ", ".join(filter(None, (model, meter))))
    else:
        describe(line, ", ".join(filter(None, (model, meter))) or text or "")
        if meter and line.kind == "usage" and not line.item.meter:
            line.kind = "other"


def _quantity(row: Row) -> Decimal | str | None:
    if row["input_value"] is not None and row["output_value"] is not None and row["quantity_value"] is None:
        return add_up(map(to_decimal, (row["input_value"], row["output_value"])))
    written: str | None = row["quantity_value"]
    return written


def set_spans(export: Export, dated: list[tuple[Line, Row]], columns: Columns) -> None:
    """Give each line its end, and the export the time from its first row of usage to its last."""
    timezone = zone(columns.timezone)
    open_ended = [(line, row["start"]) for line, row in dated if line.end == UNDATED]
    make_ends_exclusive([line for line, row in dated if row["end_value"] is not None], timezone)
    set_ends([line for line, _ in open_ended], (text for _, text in open_ended), timezone)
    used = [line for line, _ in dated if line.kind in ("usage", "other")] or [line for line, _ in dated]
    if used:
        export.spans.append((min(line.start for line in used), max(line.end for line in used)))


@exact
def check_totals(db: Database, columns: Columns, total: Decimal, tolerance: Decimal) -> list[str]:
    """A problem if the sheet has totals rows, and the last is neither its lines' sum nor a subtotal."""
    column = columns.roles["amount"]
    written = [(line, row[column]) for line, row in columns.sheet.totals if column in row]
    if not written:
        return []
    mark = columns.mark or columns.sheet.usual_mark
    query = ", ".join(cells.amount(literal(text), mark).value for _, text in written[-100:])
    stated = [to_decimal(text) for text in db.execute(f"SELECT {query}").fetchall()[0] if text]
    slack = tolerance + add_up(half_unit(places_of(figure)) for figure in stated)
    if not stated or any(abs(figure - total) <= slack for figure in (*stated, add_up(stated))):
        return []
    place = columns.sheet.place(written[-1][0])
    return [f"{place}: the total is {plain(stated[-1])}, but the lines add up to {plain(total)}"]
