"""Compare an invoice with the usage behind it, and explain every cent of the difference."""

from collections.abc import Mapping
from contextlib import ExitStack
from decimal import Decimal
from typing import Any

from billing.errors import InputError, did_you_mean, quoted
from billing.money import exact
from billing.pricing.book import PriceBook
from billing.reading.periods import Period, to_period
from billing.reading.queries import failing_as
from billing.reading.sql_cells import DateOrder
from billing.reading.times import zone
from billing.reconciliation.comparison import compare
from billing.reconciliation.invoice_sheets import UNDATED
from billing.reconciliation.invoices import Invoice, InvoiceReader, expanded, limit_to
from billing.reconciliation.matching import Tolerance
from billing.reconciliation.periods import day_of
from billing.reconciliation.result import Reconciliation
from billing.reconciliation.statements import Statement
from billing.reconciliation.usage import Usage, open_usage


@exact
def reconcile(
    book: PriceBook,
    usage: Any,
    invoice: Any,
    *,
    provider: str | None = None,
    period: str | Period | None = None,
    tolerance: str | Decimal | None = None,
    invoice_timezone: str = "UTC",
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    columns: Mapping[str, str] | None = None,
) -> Reconciliation:
    """Say whether `invoice` is what `usage` should cost, and why not.

    `usage` is anything that `price_log` reads, or a provider's usage exports. `invoice` is one or more
    files, pages of a cost report, or a data frame. `provider` and `period` (`2026-11`) set the scope where
    the invoice does not. `tolerance` (`0.01` or `0.5%`) replaces the one implied by its digits. `timezone`
    and `columns` are those of `price_log`.

    >>> result = billing.reconcile("examples/month/usage.jsonl", "examples/month/invoice.csv")
    >>> result.status, sum(finding.amount for finding in result.findings) == result.billed - result.computed
    ('differences', True)
    """
    allowed = None if tolerance is None else Tolerance.parse(tolerance)
    days = zone(invoice_timezone)
    asked = None if period is None else to_period(period, invoice_timezone)
    provider = provider and _known_provider(book, provider)
    documents = expanded(invoice, "an invoice")
    with ExitStack() as stack, failing_as("the invoice cannot be reconciled"):
        ours = open_usage(book, usage, stack, timezone=timezone, columns=columns, date_order=date_order)
        theirs = Invoice(Statement(ours.db))
        stack.callback(theirs.statement.close)
        reader = InvoiceReader(book, ours.db, ours.logged.log is not None, str(days), date_order)
        reader.read(theirs, documents, provider, ours.providers)
        if asked:
            limit_to(theirs, (asked.start, asked.end))
        elif not theirs.scope and ours.logged.log:
            first, last = ours.logged.log.span or (0, 0)
            theirs.scope = [(day_of(first, days)[0], day_of(last, days)[1])]
        for line in (line for line in theirs.lines if line.start == UNDATED):
            line.start, line.end = theirs.scope[0][0], theirs.scope[-1][1]
        return compare(book, ours, theirs, [provider] if provider else _providers(theirs, ours), allowed)


def _known_provider(book: PriceBook, provider: str) -> str:
    name = str(provider).strip().lower()
    if name not in book.providers:
        raise InputError(f"unknown provider {quoted(provider)}.{did_you_mean(name, book.providers)}")
    return name


def _providers(invoice: Invoice, usage: Usage) -> list[str]:
    named = sorted(invoice.providers)
    if not named and invoice.statement.labels and len(usage.providers) > 1:
        named = invoice.statement.providers()
    if not named and len(usage.providers) > 1:
        raise InputError(
            f"the invoice does not say whose it is, and the usage is from {' and '.join(usage.providers)};"
            " name one with --provider"
        )
    return named or usage.providers or ["unknown"]
