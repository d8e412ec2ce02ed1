"""A period's bill for each customer, team or other tag."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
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
from billing.money import ONE, add_up, exact, minor_places, plain, to_decimal
from billing.pricing.book import PriceBook
from billing.pricing.card import STANDARD, RateCard
from billing.reading.periods import Period, day_of, to_day
from billing.rounding import round_together, share_out
from billing.statements.result import Exchange, Statement, StatementLine, Statements
from billing.statements.terms import StatementTerms
from billing.tables.records import ByMeter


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
    traffic = select_traffic(book, usage, period or "", names(StatementTerms(book, by).by), where, timezone)
    if unpriced := traffic.unpriced():
        raise UnpricedError(f"{traffic.period} cannot be closed: {unpriced}")
    book = traffic.log.book
    terms = StatementTerms(book, by)
    slices = traffic.slices(names(terms.by))
    source = traffic.currency(slices)
    exchange = _exchange(source, str(currency or terms.currency or source).strip().upper(), rate, rate_date)
    currency = exchange.target if exchange else source
    exchange_rate = exchange.rate if exchange else ONE
    rates = {None: exchange_rate, source: exchange_rate, currency: ONE}
    listed = list_rates(book, slices)
    used = {str(key[0]) if key and key[0] is not None else None: own for key, own in grouped(slices).items()}
    drafts = []  # their amounts are not rounded yet
    for account in terms.accounts(used if terms.by else [None]):
        pieces = used.get(account, [])
        lines = _usage_lines(pieces, listed, exchange_rate)
        notes = tuple(terms.add_lines(lines, account, traffic.period, rates, currency))
        if lines or pieces:
            assumptions = tuple(sorted({note for piece in pieces for note in piece.card.assumptions}))
            name = terms.name(account)
            drafts.append(Statement(account, name, requests_in(pieces), tuple(lines), notes, assumptions))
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


def _usage_lines(
    slices: Sequence[Slice], listed: Mapping[RateCard, ByMeter], exchange_rate: Decimal
) -> list[StatementLine]:
    """A line for each meter at each rate, so that its quantity times its rate is its amount."""
    quantities: dict[tuple[str, str, str, str, int, Decimal], Quantity] = defaultdict(int)
    list_costs: dict[object, Decimal] = defaultdict(Decimal)
    meters = list(METERS)
    for piece in slices:
        card = piece.card
        conditions = _conditions(card)
        for meter, quantity in piece.quantities.items():
            kind = "" if METERS[meter].kind == "fee" else conditions
            key = card.provider, card.model, card.tier, kind, meters.index(meter), card.rates[meter]
            quantities[key] += quantity
            list_costs[key] += listed[card][meter] * quantity
    lines = []
    for key in sorted(quantities, key=lambda key: (*key[:2], key[2] != STANDARD, *key[2:])):
        provider, model, tier, kind, index, rate = key
        what, rate = METERS[meters[index]], rate * exchange_rate
        served = "" if tier == STANDARD else f", {tier}"
        cost = rate * quantities[key]
        about = provider, model, tier, what.name, list_costs[key] * exchange_rate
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


def _rounded(draft: Statement, total: Decimal, places: int) -> Statement:
    """Share the total among the kinds of line, then among each kind's lines, so that subtotals hold too."""
    kinds = [list(lines) for _, lines in groupby(draft.lines, key=lambda line: line.kind)]
    subtotals = share_out(total, [add_up(line.exact for line in lines) for lines in kinds], places)
    closed = []
    for lines, subtotal in zip(kinds, subtotals, strict=True):
        amounts = share_out(subtotal, [line.exact for line in lines], places)
        closed += [line._replace(amount=amount) for line, amount in zip(lines, amounts, strict=True)]
    return replace(draft, lines=tuple(closed))


def _coverage(slices: Sequence[Slice], period: Period) -> list[str]:
    if not slices:
        return ["No request was logged in this period."]
    first = day_of(min(piece.first for piece in slices), period.timezone)
    last = day_of(max(piece.last for piece in slices), period.timezone)
    whole = (first, last) == (period.first, period.last)
    return [] if whole else [f"The first request of the period is on {first}, and the last on {last}."]
