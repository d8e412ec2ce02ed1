"""`billing prices import`."""

from pathlib import Path
from typing import Annotated

import typer

from billing.cli.options import Json, Tables, print_json
from billing.cli.prices import print_report

app = typer.Typer()


@app.command("import")
def import_(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="genai-prices or litellm.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")],
    file: Annotated[
        Path | None,
        typer.Option("--file", metavar="JSON", help="The source's JSON file, in place of its package."),
    ] = None,
    tables: Tables = None,
    as_json: Json = False,
) -> None:
    """Convert another project's prices into tables. Run again, it adds what changed and keeps the past."""
    from billing.upkeep.importers.importing import import_prices

    imported = import_prices(source, output, file)
    if as_json:
        print_json(imported.to_dict())
    else:
        print_report(imported)
        print(f"Use the tables with --tables {output}, or set BILLING_TABLES.")
