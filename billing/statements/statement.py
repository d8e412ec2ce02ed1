"""A period's bill for each customer, team or other tag."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from itertools import groupby
from typing import Any

from billing.analyses.groups import grouped, names, requests_in
from billing.analyses.list_price import list_rates
from billing.analyses.traffic import Where, select_traffic
from billing.errors import InputError, UnpricedError, quoted
from billing.logs.results import Slice
from billing.meters import METERS, Quantity
from billing.money import ONE, ZERO, add_up, exact, minor_places, plain, rounded, shown, to_decimal
from billing.pricing.book import PriceBook
from billing.pricing.card import STANDARD, RateCard
from billing.reading.periods import Period, day_of, to_day
from billing.rounding import round_together, share_out
from billing.statements.result import Exchange, Statement, StatementLine, Statements
from billing.statements.terms import AccountTerms, StatementTerms, statement_terms

# From an amount in a currency (None for that of the usage) to the amount in the statement's.
_Convert = Callable[[Decimal, str | None], Decimal]


@exact
def statement(
    book: PriceBook,
    usage: Any,
    period: str | Period,
    by: str | None = None,
    *,
    currency: str | None = None,
    rate: str | Decimal | None = None,
    rate_date: str | date | None = None,
    where: Where = None,
    timezone: str | None = None,
) -> Statements:
    """One statement for each value of the tag `by`, with the contract's markup, fees, credits and tax.

    `catalog.statement("usage.csv", "2026-11", by="customer")["acme"].total` is `Decimal("1250.31")`.
    `rate` is how much of `currency` one unit of the usage's currency buys. Raises `UnpricedError` if any
    usage of the period has no price.
    """
    if not isinstance(by, str | None) or len(names(by)) > 1:
        raise InputError(f"statements are by one tag, such as customer, not {quoted(by)}")
    traffic = select_traffic(book, usage, period or "", names(statement_terms(book, by).by), where, timezone)
    if unpriced := traffic.unpriced():
        raise UnpricedError(f"{traffic.period} cannot be closed: {unpriced}")
    book = traffic.log.book
    terms = statement_terms(book, by)
    slices = traffic.slices(names(terms.by))
    source = traffic.currency(slices)
    exchange = _exchange(source, str(currency or terms.currency or source).strip().upper(), rate, rate_date)
    currency = exchange.target if exchange else source
    drafts = _drafts(book, slices, terms, traffic.period, _converter(source, exchange), currency)
    places = minor_places(currency)
    totals = round_together([draft.exact for draft in drafts], places)
    closed = [_rounded(draft, total, places) for draft, total in zip(drafts, totals, strict=True)]
    chosen = [
        f"Only usage with {name} {' or '.join(wanted)} is included." for name, wanted in traffic.where.items()
    ]
    return Statements(
        period=traffic.period,
        by=terms.by,
        currency=currency,
        exchange=exchange,
        issuer=terms.issuer,
        tables=book.fingerprint,
        statements=tuple(closed),
        warnings=(*traffic.warnings(), *terms.warnings, *chosen),
        notes=(*_coverage(slices, traffic.period), *traffic.notes(slices)),
    )


def _exchange(source: str, target: str, rate: object, day: str | date | None) -> Exchange | None:
    if not (len(target) == 3 and target.isascii() and target.isalpha()):
        raise InputError(f"a currency is a code of three letters, such as EUR, not {quoted(target)}")
    if target == source:
        if rate is not None or day is not None:
            raise InputError(f"the usage is already in {source}; name the rate's currency with --currency")
        return None
    if rate is None or day is None:
        raise InputError(
            f"a statement in {target} needs your exchange rate and its date: "
            f"--rate ({target} for 1 {source}) and --rate-date"
        )
    if (number := to_decimal(rate, "the exchange rate")) <= 0:
        raise InputError(f"the exchange rate must be above 0, not {plain(number)}")
    return Exchange(source, target, number, to_day(day, "the rate's date"))


def _converter(source: str, exchange: Exchange | None) -> _Convert:
    rates = {source: exchange.rate, exchange.target: ONE} if exchange else {source: ONE}

    def convert(amount: Decimal, currency: str | None) -> Decimal:
        if (currency or source) not in rates:
            raise InputError(f"the contract's fees and credits are in {currency}; use --currency {currency}")
        return amount * rates[currency or source]

    return convert


def _drafts(
    book: PriceBook,
    slices: Sequence[Slice],
    terms: StatementTerms,
    period: Period,
    convert: _Convert,
    currency: str,
) -> list[Statement]:
    """Statements whose amounts are not rounded yet."""
    usage = {
        str(key[0]) if key and key[0] is not None else None: each for key, each in grouped(slices).items()
    }
    list_rate = list_rates(book)
    drafts = []
    for account in terms.accounts(usage if terms.by else [None]):
        own, pieces = terms.of(account, period), usage.get(account, [])
        lines = _usage_lines(pieces, list_rate, convert)
        notes = _add_terms(lines, own, convert, currency)
        name = own.name or account or (f"(no {terms.by})" if terms.by else "All usage")
        if lines or pieces:
            requests = requests_in(pieces)
            assumptions = sorted({note for piece in pieces for note in piece.card.assumptions})
            drafts.append(Statement(account, name, requests, tuple(lines), tuple(notes), tuple(assumptions)))
    return drafts


def _usage_lines(
    slices: Sequence[Slice], list_rate: Callable[[Slice, str], Decimal], convert: _Convert
) -> list[StatementLine]:
    """A line for each meter at each rate, so that its quantity times its rate is its amount."""
    quantities: dict[tuple[str, str, str, str, int, Decimal], Quantity] = defaultdict(int)
    listed: dict[object, Decimal] = defaultdict(Decimal)
    meters = list(METERS)
    for piece in slices:
        card = piece.card
        conditions = _conditions(card)
        for meter, quantity in piece.quantities.items():
            kind = conditions if METERS[meter].is_tokens else ""
            key = card.provider, card.model, card.tier, kind, meters.index(meter), card.rates[meter]
            quantities[key] += quantity
            listed[key] += list_rate(piece, meter) * quantity
    lines = []
    for key in sorted(quantities, key=lambda key: (*key[:2], key[2] != STANDARD, *key[2:])):
        provider, model, tier, kind, index, rate = key
        what, rate = METERS[meters[index]], convert(rate, None)
        served = "" if tier == STANDARD else f", {tier}"
        cost = rate * quantities[key]
        about = provider, model, tier, what.name, convert(listed[key], None)
        description = f"{model}{served}{kind}: {what.label}"
        lines.append(StatementLine("usage", description, cost, cost, quantities[key], rate, *about))
    return lines


def _conditions(card: RateCard) -> str:
    parts = [
        card.band and "long context",
        card.window and f"within {card.window}",
        card.region and f"region {card.region}",
        card.percent_off and f"{plain(card.percent_off)}% off",
        card.prepaid and "paid in advance",
    ]
    return "".join(f", {part}" for part in parts if part)


def _add_terms(
    lines: list[StatementLine], terms: AccountTerms, convert: _Convert, currency: str
) -> list[str]:
    """Add the markup, the fees, the credits and the tax, in that order. Gives notes on unused credit."""

    def add(kind: Any, description: str, amount: Decimal) -> None:
        if amount:
            lines.append(StatementLine(kind, description, amount, amount))

    def so_far() -> Decimal:
        return add_up(line.exact for line in lines)

    add("markup", f"Markup, {plain(terms.markup_percent)}% of usage", so_far() * terms.markup_percent / 100)
    for fee in terms.fees:
        add("fee", fee.description, convert(fee.amount, fee.currency))
    notes = []
    for credit in terms.credits:
        granted = convert(credit.amount, credit.currency)
        used = min(granted, so_far())
        add("credit", credit.description, ZERO - used)
        if used < granted:
            left = shown(rounded(granted - used, minor_places(currency)), currency)
            notes.append(f"{credit.description}: {left} is more than the charges, and is not used.")
    if terms.tax:
        add("tax", f"{terms.tax.name}, {plain(terms.tax.percent)}%", so_far() * terms.tax.percent / 100)
    return notes


def _rounded(draft: Statement, total: Decimal, places: int) -> Statement:
    """Share the total among the kinds of line, then among each kind's lines, so that subtotals hold too."""
    kinds = [list(lines) for _, lines in groupby(draft.lines, key=lambda line: line.kind)]
    subtotals = share_out(total, [add_up(line.exact for line in lines) for lines in kinds], places)
    closed = [
        line._replace(amount=amount)
        for lines, subtotal in zip(kinds, subtotals, strict=True)
        for line, amount in zip(
            lines, share_out(subtotal, [line.exact for line in lines], places), strict=True
        )
    ]
    return replace(draft, lines=tuple(closed))


def _coverage(slices: Sequence[Slice], period: Period) -> list[str]:
    if not slices:
        return ["No request was logged in this period."]
    first = day_of(min(piece.first for piece in slices), period.timezone)
    last = day_of(max(piece.last for piece in slices), period.timezone)
    whole = (first, last) == (period.first, period.last)
    return [] if whole else [f"The first request of the period is on {first}, and the last on {last}."]
