"""`billing statement`."""

from typing import Annotated

import typer

from billing.cli.log_options import with_shared_options
from billing.cli.options import load_catalog
from billing.cli.report_options import PERIOD, ReportOptions

app = typer.Typer()


@app.command()
@with_shared_options
def statement(
    shared: ReportOptions,
    period: Annotated[str, PERIOD],
    by: Annotated[
        str | None, typer.Option(metavar="TAG", help="One statement for each value. Default: the contract's.")
    ] = None,
    account: Annotated[
        str | None, typer.Option(metavar="VALUE", help="Give only this one's statement.")
    ] = None,
    currency: Annotated[str | None, typer.Option(metavar="CODE", help="Bill in another currency.")] = None,
    rate: Annotated[
        str | None,
        typer.Option(metavar="NUMBER", help="How much of it one unit of the usage's currency buys."),
    ] = None,
    rate_date: Annotated[str | None, typer.Option(metavar="DATE", help="The date of that rate.")] = None,
) -> None:
    """A period's bill for each customer or team, with markup, fees, credits and tax."""
    from billing.statements.terms import StatementTerms

    catalog = load_catalog(shared.tables)
    log = shared.log_for(catalog, period, StatementTerms(catalog, by).by)
    closed = catalog.statement(
        log, period, by, currency=currency, rate=rate, rate_date=rate_date, where=shared.wanted
    )
    shared.show(closed if account is None else closed.only(account))
