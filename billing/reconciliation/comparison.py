"""Both sides, once read, taken through matching and the causes to a result."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from billing.errors import InputError
from billing.logs.priced import PricedLog
from billing.money import add_up
from billing.pricing.book import PriceBook
from billing.reading.times import DAY, as_datetime
from billing.reconciliation import causes, leftovers
from billing.reconciliation.adjustments import adjustment_cells, set_apart_percentages
from billing.reconciliation.cells import Cell, Part, value_of
from billing.reconciliation.findings import findings_of, grain_of, matches_of
from billing.reconciliation.invoices import Invoice
from billing.reconciliation.logged import bucket_sql, note_gaps, parts_by
from billing.reconciliation.matching import Grid, Tolerance, close_cells, drop_unshared_projects
from billing.reconciliation.overlap import Span
from billing.reconciliation.pairing import pair
from billing.reconciliation.periods import buckets_of
from billing.reconciliation.records import Finding, OutsideUsage
from billing.reconciliation.result import Reconciliation
from billing.reconciliation.suggestions import contract_of
from billing.reconciliation.transfers import adopt_unknowns
from billing.reconciliation.usage import Usage, price_rows

_LIKE_A_SURCHARGE = ("quantity", "rate", "unexplained")
_ADOPTED = (
    "The usage export does not split its totals as the invoice does, by band or tier, so that split is the"
    " invoice's own. The totals and the rates were checked."
)


@dataclass
class Matched:
    """`explain` settles quantities in the way that this kind of match allows, and returns the cells then."""

    cells: list[Cell]
    outside: list[Part]
    grain: tuple[str, ...]
    explain: Callable[[], list[Cell]]


def _by_request(
    log: PricedLog, usage: Usage, invoice: Invoice, providers: list[str], tolerance: Tolerance | None
) -> Matched:
    pairing = pair(invoice.statement, log, providers, invoice.scope, buckets_of(invoice.scope, ()), tolerance)
    return Matched(pairing.cells, pairing.outside, ("request",), lambda: pairing.explain(usage.logged))


def _by_bucket(book: PriceBook, usage: Usage, invoice: Invoice, providers: list[str]) -> Matched:
    logged = usage.logged
    lines = [line for line in invoice.lines if line.kind == "usage"]
    for line in lines if len(providers) == 1 else ():
        line.item = line.item._replace(provider=providers[0])
    spans = price_rows(book, usage, providers, invoice.scope)
    buckets = buckets_of(invoice.scope, [*((line.start, line.end) for line in lines), *spans])
    parts = parts_by(logged, bucket_sql(buckets)) if logged.log else logged.parts
    drop_unshared_projects(lines, [part for part in parts if part.lot.card.provider in providers])
    grid = Grid(buckets, lines)
    outside = grid.place(parts, providers)

    def explain() -> list[Cell]:
        if adopt_unknowns(book, grid.cells):
            logged.notes.append(_ADOPTED)
        causes.explain_quantities(book, grid, logged, providers)
        return grid.cells

    return Matched(grid.cells, outside, grain_of(grid.cells, buckets), explain)


def compare(
    book: PriceBook, usage: Usage, invoice: Invoice, providers: list[str], tolerance: Tolerance | None
) -> Reconciliation:
    logged, log = usage.logged, usage.logged.log
    span = invoice.scope[0][0], invoice.scope[-1][1]
    if log:
        note_gaps(logged, providers, invoice.scope)
    if log and invoice.statement.labels:
        matched = _by_request(log, usage, invoice, providers, tolerance)
    else:
        matched = _by_bucket(book, usage, invoice, providers)
    currency = _currency(invoice, matched.cells)
    lots = {part.lot for cell in matched.cells for part in cell.parts if part.lot.charged}
    others = [line for line in invoice.lines if line.kind != "usage"]
    declared = set_apart_percentages(matched.cells, others)
    close_cells(matched.cells, tolerance)
    lowest = add_up([*(cell.computed for cell in matched.cells), *declared.values()])
    highest = lowest + add_up(leftovers.headroom(cell.parts) for cell in matched.cells)

    cells = sorted(matched.explain(), key=lambda cell: (cell.start, [str(part or "") for part in cell.item]))
    causes.explain_rates(book, cells, currency)
    every = [*cells, *adjustment_cells(others, declared, cells, span, tolerance)]
    leftovers.settle_rest(every, logged, currency)
    if not invoice.statement.labels:
        leftovers.name_single_requests(cells, logged, providers)
    findings = findings_of(every, log, providers, span, currency)
    return Reconciliation(
        billed=add_up(cell.billed for cell in every),
        computed=add_up(cell.computed for cell in every),
        computed_range=(lowest, highest) if highest > lowest else None,
        currency=currency,
        providers=tuple(providers),
        start=as_datetime(span[0]),
        end=as_datetime(span[1]),
        requests=sum(lot.requests for lot in lots),
        grain=matched.grain,
        tables=book.fingerprint,
        findings=findings,
        matches=matches_of(every),
        problems=(*invoice.problems, *logged.problems),
        notes=(
            *invoice.notes,
            *_single_date_note(invoice, matched.outside, providers),
            *_band_notes(invoice, findings),
            *logged.notes,
        ),
        outside=_outside(matched.outside, providers, span),
        suggested_contract=contract_of(finding.suggestion for finding in findings),
    )


def _currency(invoice: Invoice, cells: Sequence[Cell]) -> str:
    ours = {part.lot.card.currency for cell in cells for part in cell.parts}
    signs = {"$": "USD", "¥": "JPY" if "JPY" in ours else "CNY"}
    theirs = {signs.get(name, name.upper()) for name in invoice.currencies}
    if len(ours | theirs) > 1:
        raise InputError(
            f"the invoice is in {' and '.join(sorted(theirs)) or 'no stated currency'} and the prices are in"
            f" {' and '.join(sorted(ours or theirs))}; currencies are never converted, so reconcile"
            " one at a time, with a price table in that currency"
        )
    return next(iter(ours | theirs), "USD")


def _single_date_note(invoice: Invoice, outside: Sequence[Part], providers: Sequence[str]) -> list[str]:
    one_day = invoice.scope[-1][1] - invoice.scope[0][0] < 2 * DAY
    if one_day and any(part.lot.card.provider in providers for part in outside):
        month = as_datetime(invoice.scope[0][0]).strftime("%Y-%m")
        return [
            f"The invoice has one date, so one day was compared. If it is for a month, give --period {month}"
        ]
    return []


def _band_notes(invoice: Invoice, findings: Sequence[Finding]) -> list[str]:
    unbanded = {line.item.model for line in invoice.lines if line.unknown_band}
    higher = {each.model for each in findings if each.amount > 0 and each.cause in _LIKE_A_SURCHARGE}
    return [
        f"The invoice lists long-context usage of {model} apart, but our price has no such band. A surcharge"
        " on those lines would show as another quantity or rate."
        for model in sorted(filter(None, unbanded & higher))
    ]


def _outside(parts: Sequence[Part], providers: Sequence[str], span: Span) -> tuple[OutsideUsage, ...]:
    def in_order(group: tuple[tuple[str, str, str], list[Part]]) -> tuple[bool, str, int]:
        (_, provider, _), own = group
        return provider not in providers, provider, min(part.lot.first for part in own)

    groups = defaultdict(list)
    for part in parts:
        card, at = part.lot.card, part.lot.first
        when = "before" if at < span[0] else "after" if at >= span[1] else "in a gap of"
        reason = f"{when} the invoice's period" if card.provider in providers else "another provider"
        if part.lot.charged:
            groups[reason, card.provider, card.currency].append(part)
    return tuple(
        OutsideUsage(
            reason, provider, sum(lot.requests for lot in {part.lot for part in own}), value_of(own), currency
        )
        for (reason, provider, currency), own in sorted(groups.items(), key=in_order)
    )
