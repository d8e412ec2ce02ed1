"""A report as plain text."""

from collections.abc import Sequence

from billing.render.display import printable, text_table
from billing.render.figures import heading, places, written
from billing.render.report import Figure, Report, Table


def report_text(report: Report) -> str:
    """The title, any warnings, the headline figures, each table and the notes."""
    blocks = [
        [f"{report.title}: {report.subtitle}", *report.warnings],
        _figures(report.summary, report.currency),
        *(table_lines(table, report.currency) for table in report.tables if table.rows),
        list(report.notes),
    ]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)


def _figures(figures: Sequence[Figure], currency: str) -> list[str]:
    texts = [
        written(each.value, each.kind, places([each.value], each.kind, currency)) or "–" for each in figures
    ]
    width = (
        max((len(each.label) + len(text) for each, text in zip(figures, texts, strict=True)), default=0) + 2
    )
    return [
        f"{each.label}{text:>{width - len(each.label)}}{f' {currency}' if each.kind == 'money' else ''}"
        for each, text in zip(figures, texts, strict=True)
    ]


def table_lines(table: Table, currency: str) -> list[str]:
    rows = [*table.rows, *([table.total] if table.total else [])]
    columns = []
    for column, values in zip(table.columns, zip(*rows, strict=True), strict=True):
        decimals = places(values, column.kind, currency)
        columns.append([written(value, column.kind, decimals) for value in values])
    header = [heading(column, currency) for column in table.columns]
    lines = text_table(header, zip(*columns, strict=True)).split("\n")
    return [line for line in (table.title, *lines, table.note) if line]
