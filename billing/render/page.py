"""A report as one HTML file, which has no script and fetches nothing."""

from base64 import b64encode
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from billing.render.charts import picture
from billing.render.display import html_notes
from billing.render.figures import heading, places, written
from billing.render.report import Figure, Report, Table

MOST_ROWS = 1_000
MOST_ROWS_IN_A_NOTEBOOK = 60


def write_page(report: Report, path: Path) -> None:
    path.write_bytes(_rendered(report, MOST_ROWS, whole_page=True).encode(errors="replace"))


def fragment(report: Report) -> str:
    """HTML for a notebook cell, without the charts: `fragment(report)` is "<div ...>...</div>"."""
    return _rendered(report, MOST_ROWS_IN_A_NOTEBOOK, whole_page=False)


def _rendered(report: Report, most_rows: int, whole_page: bool) -> str:
    pictures = [picture(chart) for chart in report.charts if whole_page]
    return _template().render(
        report=report,
        whole_page=whole_page,
        figures=[_figure(figure, report.currency) for figure in report.summary],
        charts=[(each.title, b64encode(each.svg.encode()).decode()) for each in pictures],
        tables=[_table(table, report.currency, most_rows) for table in report.tables],
    )


@cache
def _template() -> jinja2.Template:
    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(source)


def _figure(figure: Figure, currency: str) -> dict[str, Any]:
    text = written(figure.value, figure.kind, places([figure.value], figure.kind, currency))
    is_money = figure.kind in ("money", "exact") and figure.value is not None
    return {"label": figure.label, "text": text or "–", "unit": currency if is_money else ""}


def _table(table: Table, currency: str, most_rows: int) -> dict[str, Any]:
    rows = [*table.rows[:most_rows], *([table.total] if table.total else [])]
    columns = []
    for index, column in enumerate(table.columns):
        values = [row[index] for row in rows]
        decimals = places(values, column.kind, currency)
        texts = [written(value, column.kind, decimals) for value in values]
        style: str = column.kind if column.kind in ("text", "date", "instant", "exact") else "number"
        if style == "text" and any(len(text) > 45 for text in texts):
            style = "prose"
        columns.append([(text, style) for text in (heading(column, currency), *texts)])
    header, *body = zip(*columns, strict=True)
    return {
        "title": table.title,
        "note": table.note,
        "header": header,
        "total": body.pop() if table.total else None,
        "rows": body,
        "left_out": f"{len(table.rows) - most_rows:,}" if len(table.rows) > most_rows else "",
    }


def notebook_html(report: Report) -> str:
    """With the notes folded away, as each report in a notebook repeats those about the log."""
    notes = f"<details><summary>Notes and assumptions</summary>{html_notes(report.notes)}</details>"
    return fragment(replace(report, notes=())) + notes
