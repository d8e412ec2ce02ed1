"""The options that commands share, and the two ways in which they print."""

import json
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import typer

from billing.catalog import Catalog
from billing.money import plain
from billing.render.display import figure_columns, printable

Tables = Annotated[
    list[Path] | None,
    typer.Option("--tables", metavar="PATH", help="Your own table, contract or folder of them. Repeatable."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, with amounts as decimal strings.")]
At = Annotated[
    str | None,
    typer.Option("--at", metavar="TIME", help="A date, or a time with an offset. The default is now."),
]


def load_catalog(tables: Sequence[Path] | None) -> Catalog:
    return Catalog.load(*tables or ())


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=_json_text))


def print_table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    title: str | None = None,
    footer: Sequence[object] | None = None,
) -> None:
    """Cells stay text, whatever markup or control characters they hold, and no figure is ever cut."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    body = [[printable(cell) for cell in row] for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, right in zip(header, figure_columns(header, body), strict=True):
        table.add_column(
            Text(printable(name)), justify="right" if right else "left", no_wrap=right, overflow="fold"
        )
    for row in body:
        table.add_row(*map(Text, row))
    if footer:
        table.add_section()
        table.add_row(*(Text(printable(cell)) for cell in footer), style="bold")
    console = Console(highlight=False)
    needed = console.measure(table, options=console.options.update_width(10_000))
    console.width = max(console.width, needed.minimum) if console.is_terminal else needed.maximum
    if title:
        console.print(Text(printable(title), style="bold"), soft_wrap=True)
    console.print(table)


def _json_text(value: object) -> str:
    if isinstance(value, Decimal):
        return plain(value)
    if isinstance(value, date):
        return value.isoformat()
    raise TypeError(f"{type(value).__name__} has no JSON form")
