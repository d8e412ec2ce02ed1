"""Compare an invoice with the usage behind it, and explain every cent of the difference."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from billing.bills.documents import documents_in, read_invoice
from billing.bills.lines import UNDATED
from billing.bills.request_charges import RequestCharges
from billing.bills.spans import Span, whole_days
from billing.errors import InputError, did_you_mean, quoted
from billing.money import add_up, exact
from billing.pricing.book import PriceBook
from billing.reading.periods import Period, to_period
from billing.reading.queries import failing_as
from billing.reading.times import DAY, as_datetime, zone
from billing.reading.written_times import DateOrder
from billing.reconciliation.audit import Audit
from billing.reconciliation.by_request import pair_requests
from billing.reconciliation.causes.fees_and_credits import set_apart_declared
from billing.reconciliation.causes.order import CAUSES
from billing.reconciliation.export_prices import headroom, price_export
from billing.reconciliation.findings import comparison_of, findings_of
from billing.reconciliation.grid import Grid, Tolerance, add_up_pairs, buckets_of, comparable
from billing.reconciliation.invoice import Invoice
from billing.reconciliation.log_queries import bucket_sql, parts_by
from billing.reconciliation.pairs import Pair, Part, requests_in, value_of
from billing.reconciliation.records import Finding, OutsideUsage
from billing.reconciliation.result import Reconciliation
from billing.reconciliation.suggestions import contract_of
from billing.reconciliation.usage import LoggedUsage, open_usage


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
    if provider and (provider := book.provider_name(provider)) not in book.providers:
        raise InputError(f"unknown provider {quoted(provider)}.{did_you_mean(provider, book.providers)}")
    documents = documents_in(invoice, "an invoice")
    with ExitStack() as stack, failing_as("the invoice cannot be reconciled"):
        ours = open_usage(book, usage, stack, timezone=timezone, columns=columns, date_order=date_order)
        charges = RequestCharges(ours.db, has_requests=ours.log is not None)
        stack.callback(charges.close)
        theirs = Invoice(charges)
        theirs.take(
            book, read_invoice(book, documents, charges, str(days), date_order), provider, ours.providers
        )
        if asked:
            theirs.limit_to((asked.start, asked.end))
        elif not theirs.scope and ours.log:
            theirs.scope = [whole_days(*(ours.log.span or (0, 0)), days)]
        return _compare(book, ours, theirs, [provider] if provider else _providers(theirs, ours), allowed)


def _providers(invoice: Invoice, usage: LoggedUsage) -> list[str]:
    named = sorted(invoice.providers)
    if not named and invoice.charges.labels and len(usage.providers) > 1:
        named = invoice.charges.providers()
    if not named and len(usage.providers) > 1:
        raise InputError(
            f"the invoice does not say whose it is, and the usage is from {' and '.join(usage.providers)};"
            " name one with --provider"
        )
    return named or usage.providers or ["unknown"]


def _compare(
    book: PriceBook, usage: LoggedUsage, invoice: Invoice, providers: list[str], tolerance: Tolerance | None
) -> Reconciliation:
    start, end = span = invoice.scope[0][0], invoice.scope[-1][1]
    usage.note_gaps(providers, invoice.scope)
    if usage.log and invoice.charges.labels:
        grid = None
        pairs, outside = pair_requests(invoice.charges, usage.log, providers, invoice.scope, tolerance)
    else:
        grid, outside = _pair_totals(book, usage, invoice, providers)
        pairs = grid.pairs
    others = [
        replace(line, start=start, end=end) if line.start == UNDATED else line
        for line in invoice.lines
        if line.category != "usage"
    ]
    currency = _currency(invoice, pairs)
    requests = requests_in(part for pair in pairs for part in pair.parts if part.group.charged)
    declared = set_apart_declared(pairs, others)
    add_up_pairs(pairs, tolerance)
    lowest = add_up([*(pair.computed for pair in pairs), *declared.values()])
    highest = lowest + add_up(headroom(pair.parts) for pair in pairs)

    audit = Audit(book, usage, providers, span, currency, tolerance, pairs, grid, others, declared)
    for cause in CAUSES:
        cause(audit)
    findings = findings_of(audit)
    return Reconciliation(
        billed=add_up(pair.billed for pair in audit.pairs),
        computed=add_up(pair.computed for pair in audit.pairs),
        computed_range=(lowest, highest) if highest > lowest else None,
        currency=currency,
        providers=tuple(providers),
        start=as_datetime(start),
        end=as_datetime(end),
        requests=requests,
        grain=grid.grain if grid else ("request",),
        tables=book.fingerprint,
        findings=findings,
        matches=tuple(map(comparison_of, audit.pairs)),
        problems=(*invoice.problems, *usage.problems),
        notes=(*invoice.notes, *_hints(audit, invoice, findings, outside), *usage.notes),
        outside=tuple(_outside(outside, providers, span)),
        suggested_contract=contract_of(finding.suggestion for finding in findings),
    )


def _pair_totals(
    book: PriceBook, usage: LoggedUsage, invoice: Invoice, providers: Sequence[str]
) -> tuple[Grid, list[Part]]:
    """The grid, and the usage that lies outside it."""
    lines = invoice.usage_lines
    parts, spans = price_export(book, usage, providers, invoice.scope)
    buckets = buckets_of(invoice.scope, [*((line.start, line.end) for line in lines), *spans])
    if usage.log:
        parts = parts_by(usage.log, bucket_sql(buckets))
    grid = Grid(buckets, comparable(lines, parts, providers))
    return grid, grid.place(parts, providers)


def _currency(invoice: Invoice, pairs: Sequence[Pair]) -> str:
    ours = {part.group.card.currency for pair in pairs for part in pair.parts}
    signs = {"$": "USD", "¥": "JPY" if "JPY" in ours else "CNY"}
    written = invoice.charges.currencies | {line.currency for line in invoice.lines if line.currency}
    theirs = {signs.get(name, name.upper()) for name in written}
    if len(ours | theirs) > 1:
        raise InputError(
            f"the invoice is in {' and '.join(sorted(theirs)) or 'no stated currency'} and the prices are in"
            f" {' and '.join(sorted(ours or theirs))}; currencies are never converted, so reconcile"
            " one at a time, with a price table in that currency"
        )
    return next(iter(ours | theirs), "USD")


def _hints(
    audit: Audit, invoice: Invoice, findings: Sequence[Finding], outside: Sequence[Part]
) -> Iterator[str]:
    start, end = audit.span
    if end - start < 2 * DAY and any(part.group.card.provider in audit.providers for part in outside):
        month = f"{as_datetime(start):%Y-%m}"
        yield f"The invoice has one date, so one day was compared. For a month, give --period {month}"
    like_a_surcharge = ("quantity", "rate", "unexplained")
    higher = {each.model for each in findings if each.amount > 0 and each.cause in like_a_surcharge}
    for model in sorted(filter(None, invoice.unbanded & higher)):
        yield (
            f"The invoice lists long-context usage of {model} apart, but our price has no such band. A"
            " surcharge on those lines would show as another quantity or rate."
        )


def _outside(parts: Sequence[Part], providers: Sequence[str], span: Span) -> Iterator[OutsideUsage]:
    groups = defaultdict(list)
    for part in sorted(parts, key=lambda part: part.group.first):
        card, at = part.group.card, part.group.first
        when = "before" if at < span[0] else "after" if at >= span[1] else "in a gap of"
        reason = f"{when} the invoice's period" if card.provider in providers else "another provider"
        if part.group.charged:
            groups[reason, card.provider, card.currency].append(part)
    for reason, provider, currency in sorted(groups, key=lambda key: (key[1] not in providers, key[1])):
        own = groups[reason, provider, currency]
        yield OutsideUsage(reason, provider, requests_in(own), value_of(own), currency)
