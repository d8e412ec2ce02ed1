"""`billing reconcile`: an invoice against the usage behind it."""

from typing import TYPE_CHECKING, Annotated, cast

import typer
from typer import Option

from billing.cli.log_options import DateOrderOption, Map, Timezone, parse_mapping
from billing.cli.options import Json, Tables, load_catalog, print_json
from billing.cli.report_options import Output, save

if TYPE_CHECKING:
    from billing.reading.written_times import DateOrder

app = typer.Typer()

_USAGE = Option(metavar="FILE", help="A log of requests, or the provider's usage export. Repeatable.")
_INVOICE = Option(metavar="FILE", help="A cost report, a statement, or a CSV or xlsx invoice. Repeatable.")
_PROVIDER = Option(metavar="NAME", help="Whose invoice it is, if it does not say.")
_PERIOD = Option(
    "--period",
    metavar="PERIOD",
    help="2026-11, 2026-Q4 or 2026-11-05..2026-11-18. By default, the invoice's.",
)
_TOLERANCE = Option(
    metavar="AMOUNT", help="For each line, as 0.01 or 0.5%. The default comes from its digits."
)
_ZONE = Option(metavar="ZONE", help="The zone of a plain invoice's dates.")
_ALL = Option("--all", help="List every finding, with all its evidence.")


@app.command()
def reconcile(
    usage: Annotated[list[str], _USAGE],
    invoice: Annotated[list[str], _INVOICE],
    provider: Annotated[str | None, _PROVIDER] = None,
    period: Annotated[str | None, _PERIOD] = None,
    tolerance: Annotated[str | None, _TOLERANCE] = None,
    invoice_timezone: Annotated[str, _ZONE] = "UTC",
    timezone: Timezone = None,
    date_order: DateOrderOption = None,
    mapping: Map = None,
    everything: Annotated[bool, _ALL] = False,
    output: Output = None,
    tables: Tables = None,
    as_json: Json = False,
) -> None:
    """Check an invoice against your usage, and explain every cent of the difference.

    Exits with 0 if it reconciles, 1 if it does not, and 2 if a file cannot be used.
    """
    result = load_catalog(tables).reconcile(
        usage,
        invoice,
        provider=provider,
        period=period,
        tolerance=tolerance,
        invoice_timezone=invoice_timezone,
        timezone=timezone,
        date_order=cast("DateOrder | None", date_order),
        columns=parse_mapping(mapping),
    )
    save(result, output, [*usage, *invoice])
    if as_json:
        print_json(result.to_dict())
    else:
        print(result.to_text(everything))
    raise typer.Exit(0 if result.reconciled else 1)
