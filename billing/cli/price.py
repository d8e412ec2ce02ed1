"""`billing price`: the cost of a log."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from billing.cli.log_options import (
    DateOrderOption,
    LogAt,
    Map,
    Provider,
    Timezone,
    open_log,
)
from billing.cli.options import Json, Tables, load_catalog, print_json
from billing.errors import InputError
from billing.render.text import report_text

app = typer.Typer()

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
            all_tags=False,
            watcher=watcher,
        )
        if not log.counts.rows:
            raise InputError(f"{', '.join(files)}: there are no rows to price")
        summary = log.to_dict(names) if as_json else None
        report = None if as_json else log.to_report(names or ["model"])
        if output:
            log.write(output)
    if report:
        print(report_text(report))
    else:
        print_json(summary)
    raise typer.Exit(0 if log.complete else 1)
