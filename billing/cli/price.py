"""`billing price`: the cost of a log."""

import sys
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from billing.cli.log_options import (
    DateOrderOption,
    LogAt,
    Map,
    Provider,
    Timezone,
    open_log,
    print_accounting,
)
from billing.cli.options import Json, Tables, load_catalog, print_json, print_table
from billing.errors import InputError
from billing.money import plain, shown
from billing.render.display import printable, text_table

if TYPE_CHECKING:
    from billing.logs.priced import PricedLog
    from billing.logs.results import Group

app = typer.Typer()

# Rich takes half a millisecond a row.
MOST_STYLED_ROWS = 200

Files = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="Files, folders or patterns; - is standard input.")
]
By = Annotated[
    list[str] | None,
    typer.Option(
        "--by", metavar="KEYS", help="Any of model, provider, tier, band, meter, hour, day, month or a tag."
    ),
]
Rows = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write each row's cost to .csv or .parquet."),
]


@app.command()
def price(
    files: Files,
    by: By = None,
    at: LogAt = None,
    output: Rows = None,
    timezone: Timezone = None,
    mapping: Map = None,
    provider: Provider = None,
    date_order: DateOrderOption = None,
    tables: Tables = None,
    as_json: Json = False,
) -> None:
    """Price logs of requests: JSON Lines, JSON, CSV, TSV, Parquet or xlsx. Exits 1 if a row has no price."""
    from billing.cli.progress import progress_bar
    from billing.logs.row_export import export_format

    names = list(dict.fromkeys(name.strip() for text in by or () for name in text.split(",") if name.strip()))
    if output:
        export_format(output)
    catalog = load_catalog(tables)
    with progress_bar(sys.stderr) as watcher:
        log = open_log(
            catalog,
            files,
            at=at,
            timezone=timezone,
            mapping=mapping,
            provider=provider,
            date_order=date_order,
            tags=names,
            all_tags=output is not None,
            watcher=watcher,
        )
        if not log.counts.rows:
            raise InputError(f"{', '.join(files)}: there are no rows to price")
        summary = log.to_dict(names) if as_json else None
        groups = [] if as_json else log.groups(names or ["model"])
        if output:
            log.write(output)
    if summary:
        print_json(summary)
    else:
        _print_groups(log, names or ["model"], groups)
        print_accounting(log)
    raise typer.Exit(0 if log.complete else 1)


def _print_groups(log: "PricedLog", names: Sequence[str], groups: Sequence["Group"]) -> None:
    """A table for each currency, with every digit of each cost and their decimal points in line."""
    for currency, total in log.totals.items():
        own = [group for group in groups if group.currency == currency]
        costs = [shown(amount, currency) for amount in (*(group.cost for group in own), total)]
        point = max(cost.index(".") for cost in costs) + 1
        costs = [" " * (point - cost.index(".")) + cost for cost in costs]
        by_meter = any(group.quantity is not None for group in own)
        figures = [[group.quantity] if by_meter else group[2:5] for group in own]
        sums = [""] if by_meter else [f"{sum(column):,}" for column in zip(*figures, strict=True)]
        rows = (
            [*map(_cell, names, group.key), *map(_number, numbers), cost]
            for group, numbers, cost in zip(own, figures, costs, strict=False)
        )
        header = ["Quantity"] if by_meter else ["Requests", "Input tokens", "Output tokens"]
        label = "Total" if log.complete else "Partial total"
        header = [*(_heading(name, log.timezone) for name in names), *header, " Cost"]
        footer = [label, *[""] * (len(names) - 1), *sums, costs[-1]]
        if len(own) > MOST_STYLED_ROWS:
            print(text_table(header, ([*map(printable, row)] for row in (*rows, footer))))
        else:
            print_table(header, rows, footer=footer)
        print()


def _heading(name: str, timezone: str) -> str:
    heading = name.replace("_", " ").capitalize()
    return f"{heading} ({timezone})" if heading in ("Minute", "Hour", "Day", "Month") else heading


def _cell(name: str, value: object) -> str:
    if value is None:
        return "-"
    if name.lower() == "band":
        return f"above {value:,}"
    return f"{plain(value)}%" if isinstance(value, Decimal) else str(value)


def _number(value: int | Decimal | None) -> str:
    return f"{Decimal(plain(value)):,f}" if isinstance(value, Decimal) else f"{value:,}"
